package admin

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/gateway"
)

func TestAGateLeavesPlacesForOtherUsers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, leaves := newGate(3, 2), make(chan func(), 10)
		ctx, cancel := context.WithCancel(t.Context())
		ask := func(user string, count int) {
			for range count {
				go func() {
					if leave, err := g.enter(ctx, user); err == nil {
						leaves <- leave
					}
				}()
			}
			synctest.Wait()
		}
		ask("greedy", 5)
		equal(t, "the requests of one user that are in", len(leaves), 2)
		ask("modest", 2)
		equal(t, "with another user's", len(leaves), 3)
		(<-leaves)()
		synctest.Wait()
		equal(t, "once one has left", len(leaves), 3)

		cancel()
		synctest.Wait()
		for len(leaves) > 0 {
			(<-leaves)()
		}
		equal(t, "the users and places that remain", len(g.users)+len(g.places), 0)
	})
}

// heldWriter is a client that reads its answer only when it is told to.
type heldWriter struct {
	*httptest.ResponseRecorder
	writing, proceed chan struct{}
}

func (w heldWriter) Write(data []byte) (int, error) {
	select {
	case w.writing <- struct{}{}:
		<-w.proceed
	case <-w.proceed:
	}
	return w.ResponseRecorder.Write(data)
}

func attach(t testing.TB, options core.Options) *Server {
	server, running := New("test", slog.New(slog.DiscardHandler)), open(t, options)
	server.Attach(Broker{Core: running, Gateway: gateway.New(gateway.Options{Core: running})})
	t.Cleanup(server.Detach)
	return server
}

func TestUnreadAnswersKeepTheirPlacesAndDelayNoOtherSort(t *testing.T) {
	const path = "/api/v1/queues/work/messages"
	server := attach(t, coreOptions(t.TempDir()))
	ctx := auth.WithUser(t.Context(), auth.Everyone())
	writing, proceed, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	width := server.gates[browsing].userWidth
	for range width {
		go func() {
			server.ServeHTTP(heldWriter{httptest.NewRecorder(), writing, proceed}, httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil))
			done <- struct{}{}
		}()
		<-writing
	}
	equal(t, "the places that are taken", len(server.gates[browsing].places), width)
	status, _ := get(server, "/api/v1/status")
	equal(t, "the status meanwhile", status, http.StatusOK)

	close(proceed)
	for range width {
		<-done
	}
	equal(t, "the places that stay taken", len(server.gates[browsing].places), 0)
}
