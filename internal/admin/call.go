package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"reflect"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/filter"
)

// writeTimeout is how long a client may take over one answer, or one piece of a download.
const writeTimeout = time.Minute

// call is one request to the API.
type call struct {
	*attachment
	server  *Server
	request *http.Request
	// ctx ends with the request or the broker.
	ctx   context.Context
	user  *auth.User
	name  string
	query url.Values
	body  []byte
	// notes go into a command's line in the log.
	notes []any
	// leave gives up the call's place at a gate. It is nil while the call has none.
	leave func()
}

// handler is the work of a route, with the types that openapi.json must match.
type handler struct {
	takes, gives reflect.Type
	needs        need
	load         load
	// run returns a nil answer if it has written its own.
	run func(*call, http.ResponseWriter) (any, error)
}

// need is what a handler needs of the attached broker.
type need uint8

const (
	needsBroker need = iota
	prefersBroker
	// needsNoBroker lets a call outlast the broker, which it may itself detach.
	needsNoBroker
)

func (h handler) which(needs need) handler {
	h.needs = needs
	return h
}

func (h handler) as(sort load) handler {
	h.load = sort
	return h
}

func answer[Out any](run func(*call) (Out, error)) handler {
	return handler{gives: reflect.TypeFor[Out](), run: func(c *call, _ http.ResponseWriter) (any, error) {
		if err := decode(c.body, new(api.Empty)); err != nil {
			return nil, err
		}
		return run(c)
	}}
}

func accept[In, Out any](run func(*call, *In) (Out, error)) handler {
	return handler{takes: reflect.TypeFor[In](), gives: reflect.TypeFor[Out](), run: func(c *call, _ http.ResponseWriter) (any, error) {
		var given In
		if err := decode(c.body, &given); err != nil {
			return nil, err
		}
		return run(c, &given)
	}}
}

func stream(run func(*call, http.ResponseWriter) error) handler {
	return handler{run: func(c *call, w http.ResponseWriter) (any, error) { return nil, run(c, w) }}
}

func (s *Server) serve(to route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := &call{server: s, request: r, user: auth.UserOf(r.Context()), name: r.PathValue("name")}
		w.Header().Set("Cache-Control", "no-store")
		defer c.leaveGate()
		result, err := c.perform(to, w)
		if r.Method != http.MethodGet && r.Method != http.MethodHead && to.handler.gives != reflect.TypeFor[api.FilterResult]() {
			c.log(err)
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
		if err != nil {
			writeError(w, err)
		} else if result != nil {
			api.Write(w, http.StatusOK, result)
		}
	})
}

func (c *call) perform(to route, w http.ResponseWriter) (result any, err error) {
	if err := to.allow(c); err != nil {
		return nil, err
	}
	c.query, err = readQuery(c.request, to.parameters)
	if err != nil {
		return nil, err
	}
	release, err := c.readBody(w)
	if err != nil {
		return nil, err
	}
	defer release()
	// The body comes first, so that a request that stops inside it takes no place.
	if err := c.enterGate(to.handler.load); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(c.request.Context())
	defer cancel()
	c.ctx = ctx
	if to.handler.needs != needsNoBroker {
		c.attachment, _ = c.server.enter()
	}
	if c.attachment != nil {
		defer c.users.Done()
		defer context.AfterFunc(c.life, cancel)()
	} else if to.handler.needs == needsBroker {
		return nil, c.server.unavailable()
	}
	if c.attachment != nil && c.findWidened() {
		if err := to.allow(c); err != nil {
			return nil, err
		}
	}
	return to.handler.run(c, w)
}

func (c *call) note(pairs ...any) { c.notes = append(c.notes, pairs...) }

func (c *call) log(err error) {
	level := slog.LevelInfo
	if err != nil {
		level = slog.LevelWarn
		c.note("failure", err.Error())
	}
	r := c.request
	who := []any{"user", c.user.Name(), "from", r.RemoteAddr, "method", r.Method, "path", fmt.Sprintf("%.4000s", r.URL.EscapedPath())}
	c.server.logger.Log(r.Context(), level, "operator's command", append(who, c.notes...)...)
}

// failure is an error with its HTTP status.
type failure struct {
	status int
	text   string
}

func (f *failure) Error() string { return f.text }

func fail(status int, format string, arguments ...any) error {
	return &failure{status, fmt.Sprintf(format, arguments...)}
}

func invalid(format string, arguments ...any) error {
	return fail(http.StatusBadRequest, format, arguments...)
}

func statusOf(code broker.Code) int {
	switch code {
	case broker.NotFound, broker.Deleted:
		return http.StatusNotFound
	case broker.Unauthorized:
		return http.StatusForbidden
	case broker.InUse, broker.OutOfOrder:
		return http.StatusConflict
	case broker.TooLarge:
		return http.StatusRequestEntityTooLarge
	case broker.LimitExceeded:
		return http.StatusInsufficientStorage
	case broker.Internal:
		return http.StatusInternalServerError
	default:
		return http.StatusBadRequest
	}
}

func writeError(w http.ResponseWriter, err error) {
	status, body := http.StatusInternalServerError, api.Error{Error: err.Error()}
	if known, is := errors.AsType[*failure](err); is {
		status = known.status
	} else if refusal, is := errors.AsType[*broker.Error](err); is {
		status = statusOf(refusal.Code)
	} else if mistake, is := errors.AsType[*filter.Error](err); is {
		status, body.Column = http.StatusBadRequest, mistake.Column
	} else if errors.Is(err, context.Canceled) || errors.Is(err, core.ErrStopped) {
		status, body.Error = http.StatusServiceUnavailable, "the broker is stopping: "+body.Error
	}
	api.Write(w, status, body)
}
