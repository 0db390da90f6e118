package admin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"testing"

	"github.com/towline-mq/towline/internal/admin/api"
)

func serverWithQueues(t testing.TB, count int) (server *Server, names []string) {
	options := coreOptions(t.TempDir())
	for index := range count {
		names = append(names, fmt.Sprint("orders.", index))
	}
	options.Settings.Queues = names
	return attach(t, options), slices.Sorted(slices.Values(names))
}

func TestPagesOfManyQueuesHaveEachOnceAndInOrder(t *testing.T) {
	server, want := serverWithQueues(t, 2500)
	for _, query := range []string{"sort=name", "sort=depth", "dead_letters=false"} {
		var got []string
		for next, more := "", true; more; more = next != "" {
			var page api.Page[api.Queue]
			_, body := get(server, "/api/v1/queues?limit=700&"+query+"&after="+url.QueryEscape(next))
			equal(t, "decoding", json.Unmarshal([]byte(body), &page), nil)
			equal(t, "the total", page.Total, len(want))
			for _, each := range page.Items {
				got = append(got, each.Name)
			}
			next = page.Next
		}
		equal(t, "the queues with "+query, got, want)
	}
}

// allocatedBy returns the least of a few tries, since the broker's own goroutines allocate too.
func allocatedBy(t *testing.T, server *Server, path string) uint64 {
	var tries []uint64
	for range 3 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		status, _ := get(server, path)
		runtime.ReadMemStats(&after)
		equal(t, "the status of "+path, status, http.StatusOK)
		tries = append(tries, after.TotalAlloc-before.TotalAlloc)
	}
	return slices.Min(tries)
}

func TestAnAnswersMemoryDoesNotGrowWithTheQueues(t *testing.T) {
	const few, many = 3000, 30_000
	small, _ := serverWithQueues(t, few)
	large, _ := serverWithQueues(t, many)
	for _, path := range []string{
		"/api/v1/status", "/api/v1/queues?limit=10", "/api/v1/queues?limit=10&sort=depth&dead_letters=false",
		"/api/v1/topics", "/api/v1/consumers", "/api/v1/routes",
	} {
		// A list of the names alone would take 16 bytes for each.
		less, more := allocatedBy(t, small, path), allocatedBy(t, large, path)
		if more > less+8*(many-few) {
			t.Errorf("%s allocates %d bytes with %d queues, and %d with %d", path, less, few, more, many)
		}
	}
}
