// Package towline embeds the Towline message broker in a Go program or test.
//
// A Broker is what "towline serve" runs. One process can hold several, each
// with a data directory of its own.
package towline

import (
	"cmp"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/towline-mq/towline/internal/admin"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/route"
	"github.com/towline-mq/towline/internal/transport"
)

// Options says how to start a broker. A field that is set beats the
// configuration file, which beats the default.
type Options struct {
	// ConfigFile is the path of a TOML file.
	ConfigFile string
	// Data is the data directory; the default is "towline-data".
	Data string
	// AMQP and HTTP are each a HOST:PORT, where port 0 picks a free one. The
	// defaults are 127.0.0.1:5672 and 127.0.0.1:8672.
	AMQP, HTTP string
	// Name is the broker's name; the default is the host's.
	Name string
	// AllowAnonymous lets a broker without users listen beyond loopback.
	AllowAnonymous bool
	// Logger takes the broker's log; the default is slog.Default().
	Logger *slog.Logger
}

// Broker is a running broker.
type Broker struct {
	options    Options
	logger     *slog.Logger
	settings   atomic.Pointer[settings]
	authority  *auth.Authority
	ports      ports
	webSockets atomic.Pointer[transport.WebSocketListener]
	web        *http.Server
	admin      *admin.Server
	core       *core.Core
	gateway    *gateway.Gateway
	routes     *route.Manager

	// reloading orders reloads, and the stop after them.
	reloading sync.Mutex
	stopping  bool

	serving  sync.WaitGroup
	stop     chan struct{}
	stopOnce sync.Once
	done     chan struct{}
	err      error
}

// Start opens the listeners and the data directory, and returns once clients
// are served.
func Start(options Options) (*Broker, error) {
	read, err := readConfig(options)
	if err != nil {
		return nil, err
	}
	settings, err := prepare(read)
	if err != nil {
		return nil, err
	}
	logger := cmp.Or(options.Logger, slog.Default())
	b := &Broker{admin: admin.New(settings.Name, logger), stop: make(chan struct{}), done: make(chan struct{})}
	b.options, b.logger, b.authority = options, logger, auth.NewAuthority(settings.access, logger)
	b.settings.Store(settings)
	settings.warn(logger)
	// The ports come first, so that one in use leaves the disk untouched.
	if err := b.ports.open(&settings.Config); err != nil {
		b.ports.close()
		return nil, err
	}
	b.serveHTTP()

	limits := settings.Limits
	b.core, err = core.Open(core.Options{
		Directory: settings.Data, Logger: logger, Name: settings.Name, Settings: settings.core,
		Memory: limits.Memory, Disk: limits.Disk, MaxTransactionMessages: limits.MaxTransactionMessages,
		Progress: b.admin.NoteRecovery,
	})
	if err != nil {
		b.closeListeners()
		return nil, err
	}
	b.gateway = gateway.New(gateway.Options{
		Core: b.core, Logger: logger, Name: settings.Name, Authority: b.authority,
		MaxConnections: limits.MaxConnections, MaxSessions: limits.MaxSessions, MaxLinks: limits.MaxLinks,
		MaxMessageSize: limits.MaxMessageSize, LargeMessageSize: limits.LargeMessageSize, MaxHeaderSize: limits.MaxHeaderSize,
		IdleTimeout: limits.IdleTimeout, UploadTimeout: limits.UploadTimeout,
	})
	b.serveAMQP()
	b.startRoutes(settings.Routing.Targets)
	b.attachAdmin(&limits)
	go b.supervise()
	var ready []any
	for _, each := range b.ports.each(settings.Listen) {
		ready = append(ready, each.key, addressOf(*each.listener))
	}
	logger.Info("ready", append(ready, "name", settings.Name, "data", settings.Data)...)
	return b, nil
}

func (b *Broker) supervise() {
	select {
	case <-b.stop:
	case <-b.core.Failed():
	}
	b.reloading.Lock()
	b.stopping = true
	b.reloading.Unlock()
	b.admin.Detach()
	b.routes.Close()
	b.gateway.Close()
	b.closeListeners()
	b.err = b.core.Close()
	close(b.done)
}

// AMQPAddress returns the HOST:PORT that clients connect to.
func (b *Broker) AMQPAddress() string { return addressOf(b.ports.amqp) }

// HTTPAddress returns the HOST:PORT of the health checks and the operator's API.
func (b *Broker) HTTPAddress() string { return addressOf(b.ports.http) }

// AMQPSAddress is AMQPAddress for TLS, or "" if listen.amqps is not set.
func (b *Broker) AMQPSAddress() string { return addressOf(b.ports.amqps) }

// HTTPSAddress is HTTPAddress for TLS, or "" if listen.https is not set.
func (b *Broker) HTTPSAddress() string { return addressOf(b.ports.https) }

// Done is closed once the broker has stopped: after Close, or by itself because
// its disk failed.
func (b *Broker) Done() <-chan struct{} { return b.done }

// Close disconnects the clients, stores what is pending, and releases the data
// directory. It returns the error that stopped the broker, if one did, and may
// be called again.
func (b *Broker) Close() error {
	b.stopOnce.Do(func() { close(b.stop) })
	<-b.done
	return b.err
}
