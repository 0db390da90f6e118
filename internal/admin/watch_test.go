package admin

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func get(server *Server, path string) (status int, body string) {
	request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	server.ServeHTTP(response, request.WithContext(auth.WithUser(request.Context(), auth.Everyone())))
	return response.Code, strings.TrimSpace(response.Body.String())
}

func coreOptions(directory string) core.Options {
	return core.Options{
		Directory: directory, Logger: slog.New(slog.DiscardHandler), Memory: 1 << 30,
		Settings: core.Settings{Queues: []string{"work"}, Settings: engine.Settings{
			Policy: func(string) policy.Policy { return policy.Default() }, TakesLetters: func(string) bool { return false },
		}},
	}
}

func open(t testing.TB, options core.Options) *core.Core {
	t.Helper()
	running, err := core.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = running.Close() })
	return running
}

func TestReadinessFollowsTheBrokersLife(t *testing.T) {
	options := coreOptions(t.TempDir())
	equal(t, "closing the first run", open(t, options).Close(), nil)
	server := New("test", options.Logger)
	probe := func(path string) string {
		status, body := get(server, path)
		return fmt.Sprint(status, " ", body)
	}
	equal(t, "at first", probe("/readyz"), `503 {"state":"starting","disk_full":false}`)

	reports := 0
	options.Progress = func(phase string, done, total int64) {
		server.NoteRecovery(phase, done, total)
		reports++
		if done < 0 || done > total {
			t.Errorf("%d of %d bytes of the %s", done, total, phase)
		}
		equal(t, "during recovery", probe("/readyz"),
			fmt.Sprintf(`503 {"state":"recovering","disk_full":false,"recovery":{"phase":%q,"done_bytes":%d,"total_bytes":%d}}`, phase, done, total))
		equal(t, "health during recovery", probe("/healthz"), "200 ok")
		equal(t, "the API during recovery", probe("/api/v1/queues")[:3], "503")
	}
	server.Attach(Broker{Core: open(t, options)})
	equal(t, "whether progress was reported", reports > 0, true)
	equal(t, "once attached", probe("/readyz"), `200 {"state":"ready","disk_full":false}`)
	server.Detach()
	equal(t, "once detached", probe("/readyz"), `503 {"state":"stopping","disk_full":false}`)
}

func passOver(all []core.Status) func(func(*core.Status)) error {
	return func(use func(*core.Status)) error {
		for index := range all {
			use(&all[index])
		}
		return nil
	}
}

func TestLedgerLabelsTheDeepestOfManyAndSumsTheRest(t *testing.T) {
	const count = 10 * maxLabelled
	var all []core.Status
	for index := range int64(count) {
		// A prime puts each depth from 0 to count-1 in a scattered place.
		all = append(all, core.Status{ID: uint64(index + 1), Name: fmt.Sprint("q", index), Durable: true, Queue: queue.Status{Ready: index * 7919 % count}})
	}
	series, rest, err := new(ledger).assign(passOver(all))
	equal(t, "the error", err, nil)
	equal(t, "labelled series", len(series), maxLabelled)
	const others = count - maxLabelled
	equal(t, "the depths of all the shallower ones", rest.Queue.Ready, others*(others-1)/2)
}

func TestLedgerBoundsLabelsAndKeepsItsSumRising(t *testing.T) {
	var all []core.Status
	for depth := range int64(maxLabelled + 2) {
		all = append(all, core.Status{
			ID: uint64(depth + 1), Name: fmt.Sprint("q", depth), Durable: true, Queue: queue.Status{Ready: depth}, Counters: core.Counters{Enqueued: 10},
		})
	}
	all = append(all, core.Status{ID: 1000, Name: "$temp.1", Queue: queue.Status{Ready: 5000}, Counters: core.Counters{Enqueued: 5000}})
	var l ledger
	total := core.Counters{Enqueued: 10*(maxLabelled+2) + 5000}
	rest := func(all []core.Status) []int64 {
		series, sum, err := l.assign(passOver(all))
		equal(t, "the error", err, nil)
		equal(t, "labelled series", len(series), maxLabelled)
		equal(t, "the sum's name", sum.Name, "#")
		return []int64{sum.Queue.Ready, int64(l.remainder(series, total).Enqueued)}
	}
	equal(t, "the two shallowest and the temporary one", rest(all), []int64{5001, 5020})
	all[0].Queue.Ready, all[0].Counters.Enqueued = 9000, 9010
	total.Enqueued += 9000
	equal(t, "after one has grown, and the temporary one has gone", rest(all[:len(all)-1]), []int64{9001, 14020})
	equal(t, "after a label has become free for it", rest(all[:len(all)-2]), []int64{1, 14020})
	total.Enqueued += 7
	equal(t, "after a labelled one has gained 7 and gone", rest(all[:len(all)-3]), []int64{0, 14027})
}

func BenchmarkTenThousandQueues(b *testing.B) {
	server, _ := serverWithQueues(b, 10_000)
	attached, _ := server.enter()
	defer attached.users.Done()
	for name, path := range map[string]string{"page": "/api/v1/queues?limit=100&sort=depth", "status": "/api/v1/status", "metrics": "/metrics"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if status, body := get(server, path); status != http.StatusOK {
					b.Fatal(body)
				}
			}
		})
	}
	b.Run("sample", func(b *testing.B) {
		for s := newSampler(attached.operator); b.Loop(); {
			s.sample(b.Context(), time.Now())
		}
	})
}
