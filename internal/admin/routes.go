package admin

import (
	_ "embed"
	"net/http"
	"slices"
	"strings"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
)

//go:embed openapi.json
var openAPI []byte

// route is one operation of openapi.json.
type route struct {
	pattern string
	// allow runs first. Lists, and routes with a second destination, check more as they go.
	allow      permission
	handler    handler
	parameters []string
}

func routes() []route {
	const queue, topic = "/api/v1/queues/{name}", "/api/v1/topics/{name}"
	manage, browse := named(auth.Manage), named(auth.Browse)
	paged := func(others ...string) []string { return append(others, "after", "limit", "search") }
	return []route{
		{"GET /metrics", wholeBroker, stream(serveMetrics).as(scraping).which(prefersBroker), nil},
		{"GET /api/v1/openapi.json", anyUser, stream(serveOpenAPI), nil},
		{"GET /api/v1/user", anyUser, answer(showUser).which(needsNoBroker), nil},
		{"GET /api/v1/status", wholeBroker, answer(showStatus).as(listing), nil},
		{"GET /api/v1/history", wholeBroker, answer(showHistory), nil},
		{"GET /api/v1/backup", wholeBroker, stream(downloadBackup), nil},

		{"GET /api/v1/queues", anyUser, answer(listQueues).as(listing), paged("kind", "topic", "dead_letters", "sort")},
		{"GET " + queue, visible, answer(showQueue).as(listing), nil},
		{"PUT " + queue, mayCreateQueue, accept(createQueue), nil},
		{"DELETE " + queue, manage, accept(deleteDestination(broker.Queue)), nil},
		{"GET " + queue + "/history", visible, answer(showQueueHistory), nil},
		{"POST " + queue + "/pause", manage, accept(pauseQueue(true)), nil},
		{"POST " + queue + "/resume", manage, accept(pauseQueue(false)), nil},
		{"PUT " + queue + "/filter", manage, accept(setFilter), nil},
		{"GET " + queue + "/why", visible, answer(explainWait).as(browsing), []string{"message"}},
		{"GET " + queue + "/consumers", visible, answer(listConsumers).as(listing), paged()},
		{"GET " + queue + "/groups", visible, answer(listGroups).as(listing), paged("kind")},
		{"POST " + queue + "/groups/{group}/retry", manage, accept(resumeGroup(false)), nil},
		{"POST " + queue + "/groups/{group}/skip", manage, accept(resumeGroup(true)), nil},
		{"GET " + queue + "/messages", browse, answer(browseMessages).as(browsing), []string{"after", "limit", "filter"}},
		{"POST " + queue + "/messages", maySend(broker.Queue), accept(sendTo(broker.Queue)), nil},
		{"GET " + queue + "/messages/{id}", browse, answer(showMessage).as(browsing), nil},
		{"GET " + queue + "/messages/{id}/body", browse, stream(downloadBody), nil},
		{"POST " + queue + "/purge", manage, accept(purgeMessages).as(surveying), nil},
		{"POST " + queue + "/move", manage, accept(moveMessages).as(surveying), nil},
		{"POST " + queue + "/retry", manage, accept(retryMessages).as(surveying), nil},
		{"POST " + queue + "/rewind", manage, accept(rewindQueue).as(surveying), nil},

		{"GET /api/v1/topics", anyUser, answer(listTopics).as(listing), paged()},
		{"GET " + topic, visible, answer(showTopic).as(listing), nil},
		{"PUT " + topic, named(auth.Create), answer(createTopic), nil},
		{"DELETE " + topic, manage, accept(deleteDestination(broker.Topic)), nil},
		{"POST " + topic + "/messages", maySend(broker.Topic), accept(sendTo(broker.Topic)), nil},
		{"GET " + topic + "/messages", browse, answer(browseRetained).as(browsing), []string{"after", "limit", "filter", "since", "until", "state"}},
		{"GET " + topic + "/messages/{id}", browse, answer(showRetained).as(browsing), nil},
		{"GET " + topic + "/messages/{id}/body", browse, stream(downloadRetained), nil},
		{"POST " + topic + "/purge", manage, accept(purgeRetained).as(surveying), nil},

		{"GET /api/v1/schedules", anyUser, answer(listSchedules).as(browsing), paged()},
		{"DELETE /api/v1/schedules/{id}", anyUser, answer(deleteSchedule).as(surveying), nil},

		{"GET /api/v1/consumers", anyUser, answer(listConsumers).as(listing), paged()},
		{"GET /api/v1/connections", wholeBroker, answer(listConnections).as(listing), paged()},
		{"DELETE /api/v1/connections/{id}", wholeBroker, answer(closeConnection), nil},
		{"GET /api/v1/transactions", wholeBroker, answer(listTransactions).as(listing), paged()},
		{"GET /api/v1/transactions/{id}", wholeBroker, answer(showTransaction), nil},
		{"POST /api/v1/transactions/{id}/commit", wholeBroker, answer(decideTransaction(true)), nil},
		{"POST /api/v1/transactions/{id}/rollback", wholeBroker, answer(decideTransaction(false)), nil},
		{"GET /api/v1/routes", wholeBroker, answer(showRouting).as(listing), nil},
		{"POST /api/v1/filter/test", anyUser, accept(testFilter).as(browsing), nil},

		{"GET /api/v1/cluster", wholeBroker, answer(showCluster).which(needsNoBroker), nil},
		{"POST /api/v1/cluster/members", wholeBroker, accept(addMember).which(needsNoBroker), nil},
		{"DELETE /api/v1/cluster/members/{name}", wholeBroker, answer(removeMember).which(needsNoBroker), []string{"id"}},
		{"POST /api/v1/cluster/transfer", wholeBroker, accept(transferLead).which(needsNoBroker), nil},
	}
}

func serveOpenAPI(_ *call, w http.ResponseWriter) error {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(openAPI)
	return nil
}

// newMux takes patterns with methods, and answers other methods and paths in JSON.
func newMux(handlers map[string]http.Handler) *http.ServeMux {
	mux, methods := http.NewServeMux(), map[string][]string{}
	for pattern, each := range handlers {
		mux.Handle(pattern, each)
		method, path, _ := strings.Cut(pattern, " ")
		methods[path] = append(methods[path], method)
	}
	for path, allowed := range methods {
		slices.Sort(allowed)
		list := strings.Join(allowed, ", ")
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Allow", list)
			writeError(w, fail(http.StatusMethodNotAllowed, "%s takes %s, not %.20s", path, list, r.Method))
		})
	}
	mux.HandleFunc("/", unknownRoute)
	return mux
}

func unknownRoute(w http.ResponseWriter, r *http.Request) {
	writeError(w, fail(http.StatusNotFound, "there is no route %.200q; names must be path-escaped, and /api/v1/openapi.json lists the routes", r.URL.EscapedPath()))
}

func health(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) }

// NoteRecovery takes the progress of reading the data directory, for /readyz.
func (s *Server) NoteRecovery(phase string, done, total int64) {
	s.recovery.Store(&api.Recovery{Phase: phase, DoneBytes: done, TotalBytes: total})
}

// ready stays 200 while sends are refused, because only consumers can end that.
func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	attached, stopping := s.enter()
	status, state := http.StatusServiceUnavailable, api.Readiness{State: "starting"}
	switch recovery := s.recovery.Load(); {
	case attached != nil:
		totals, usage := attached.totals()
		attached.users.Done()
		status, state = http.StatusOK, api.Readiness{State: "ready", DiskFull: usage.Full}
		if totals.Refusal != nil {
			state.State = "refusing"
		}
	case s.cluster != nil:
		state = s.cluster.Readiness()
		if state.Cause == "" {
			status = http.StatusOK
		}
	case stopping:
		state.State = "stopping"
	case recovery != nil:
		state = api.Readiness{State: "recovering", Recovery: recovery}
	}
	api.Write(w, status, state)
}
