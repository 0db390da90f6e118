package admin

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/queue"
)

// sampledQueues stands in for a core.
type sampledQueues struct {
	depths  map[string]int64
	busy    []string
	traffic core.Traffic
	// asked counts the statuses that were read.
	asked int
}

func (q *sampledQueues) Sample(_ context.Context, _ float32, limit int) ([]string, error) {
	return q.busy[:min(len(q.busy), limit)], nil
}

func (q *sampledQueues) Traffic() core.Traffic { return q.traffic }

func (q *sampledQueues) status(name string) *core.Status {
	return &core.Status{Name: name, Queue: queue.Status{Ready: q.depths[name]}, Rates: core.Rates{In: 1.0 / 3}}
}

func (q *sampledQueues) AppendStatuses(statuses []core.Status, _ broker.Kind, names []string) []core.Status {
	q.asked += len(names)
	for _, name := range names {
		if _, exists := q.depths[name]; exists {
			statuses = append(statuses, *q.status(name))
		}
	}
	return statuses
}

func TestRatesAndHistory(t *testing.T) {
	queues := &sampledQueues{depths: map[string]int64{"work": 100}, busy: []string{"work"}}
	s, now := newSampler(queues), time.Unix(1_700_000_000, 0)
	next := func(rounds int) {
		for range rounds {
			now = now.Add(2 * time.Second)
			s.sample(t.Context(), now)
		}
	}
	counters := &queues.traffic.Queues
	counters.Enqueued = 100
	next(1)
	equal(t, "the rates of the first round", s.brokerRates(), api.Rates{})
	counters.Enqueued, counters.Removed[queue.Acknowledged] = 120, 5
	next(1)
	equal(t, "the broker's rates", s.brokerRates(), api.Rates{InRate: 10, OutRate: 2.5})
	equal(t, "the broker's latest sample", s.brokerHistory().Samples[1], api.Sample{Time: now.UTC(), Depth: 115, Rates: api.Rates{InRate: 10, OutRate: 2.5}})

	next(2 * historyLength)
	samples := s.queueHistory(queues.status("work")).Samples
	equal(t, "the history's length", len(samples), historyLength)
	equal(t, "its end", samples[historyLength-1], api.Sample{Time: now.UTC(), Depth: 100, Rates: api.Rates{InRate: 0.33}})

	for index := range 2 * maxHistories {
		queues.busy = append(queues.busy, fmt.Sprint(index))
		queues.depths[fmt.Sprint(index)] = 1
	}
	next(1)
	equal(t, "the histories of busy queues", len(s.queues), maxHistories/2)
	equal(t, "samples of a queue past the cap", len(s.queueHistory(queues.status(fmt.Sprint(2*maxHistories-1))).Samples), 1)
	delete(queues.depths, "work")
	next(1)
	equal(t, "the history of a queue that is gone", s.queues["work"], nil)

	queues.busy = nil
	next(historyLength + 1)
	equal(t, "histories once all queues are idle", len(s.queues), 0)
	queues.asked = 0
	next(1)
	equal(t, "statuses read of idle queues", queues.asked, 0)
}
