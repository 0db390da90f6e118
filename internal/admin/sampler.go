package admin

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

const (
	sampleInterval = 2 * time.Second
	historyLength  = 150
	// A queue has a history while it is busy or looked at, for about 4 KiB. Busy
	// ones may take only half of these, so that there is one for whoever looks.
	maxHistories = 1024
)

// sampler has the core renew its rates, and keeps short histories. Its cost follows the
// traffic, and not the number of destinations.
type sampler struct {
	operator sampled

	// Only sample uses these.
	sampledAt time.Time
	// The broker's highest totals. That of In falls if a relay passes a message to no lane.
	in, out  uint64
	statuses []core.Status

	mutex sync.Mutex
	round int64
	// latest is when the last round began, in epoch milliseconds.
	latest int64
	whole  history
	queues map[string]*history
}

// sampled is the part of core.Operator that a sampler needs.
type sampled interface {
	Sample(ctx context.Context, perSecond float32, limit int) (busy []string, err error)
	AppendStatuses(statuses []core.Status, kind broker.Kind, names []string) []core.Status
	Traffic() core.Traffic
}

type history struct {
	points []point
	// wanted is the round in which the queue was last busy or looked at.
	wanted int64
}

type point struct {
	time, depth int64
	rates       core.Rates
}

func describeRates(rates core.Rates) api.Rates {
	round := func(rate float32) float64 { return math.Round(float64(rate)*100) / 100 }
	return api.Rates{InRate: round(rates.In), OutRate: round(rates.Out)}
}

func newSampler(operator sampled) *sampler {
	return &sampler{operator: operator, queues: map[string]*history{}}
}

func (s *sampler) run(ctx context.Context) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		s.sample(ctx, time.Now())
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (s *sampler) sample(ctx context.Context, now time.Time) {
	var perSecond float32 // the first round only sets the baseline
	if !s.sampledAt.IsZero() {
		perSecond = float32(1 / max(now.Sub(s.sampledAt), time.Millisecond).Seconds())
	}
	s.sampledAt = now
	busy, err := s.operator.Sample(ctx, perSecond, maxHistories)
	if err != nil {
		return
	}
	watched := s.beginRound(s.readWhole(now, perSecond), busy)
	s.statuses = s.operator.AppendStatuses(s.statuses[:0], broker.Queue, watched)
	s.endRound(watched, s.statuses)
}

func (s *sampler) readWhole(now time.Time, perSecond float32) point {
	traffic := s.operator.Traffic()
	messages := traffic.Messages()
	in, out := max(s.in, messages.Enqueued), max(s.out, messages.Out())
	rates := core.Rates{In: float32(in-s.in) * perSecond, Out: float32(out-s.out) * perSecond}
	s.in, s.out = in, out
	return point{time: now.UnixMilli(), depth: int64(messages.In() - messages.Out()), rates: rates}
}

// beginRound returns the queues that have a history.
func (s *sampler) beginRound(whole point, busy []string) (watched []string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.round++
	s.latest = whole.time
	s.whole.add(whole)
	for _, name := range busy {
		s.want(name, maxHistories/2)
	}
	maps.DeleteFunc(s.queues, func(_ string, each *history) bool { return s.round-each.wanted > historyLength })
	return slices.Collect(maps.Keys(s.queues))
}

// endRound takes the statuses, in order, of those of the watched queues that still exist.
func (s *sampler) endRound(watched []string, statuses []core.Status) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, name := range watched {
		if len(statuses) == 0 || statuses[0].Name != name {
			delete(s.queues, name)
			continue
		}
		s.queues[name].add(s.pointOf(&statuses[0]))
		statuses = statuses[1:]
	}
}

func (s *sampler) pointOf(status *core.Status) point {
	return point{time: s.latest, depth: status.Queue.Depth(), rates: status.Rates}
}

// want keeps a queue's history going, or starts one if there are fewer than limit. It may return nil.
func (s *sampler) want(name string, limit int) *history {
	found := s.queues[name]
	if found == nil && len(s.queues) >= limit {
		return nil
	}
	if found == nil {
		found = new(history)
		s.queues[name] = found
	}
	found.wanted = s.round
	return found
}

func (h *history) add(latest point) {
	switch count := len(h.points); {
	case count == 0:
		h.points = make([]point, 0, historyLength)
	case h.points[count-1].time == latest.time:
		// Whoever started the history during this round has added the round's point.
		h.points = h.points[:count-1]
	case count == historyLength:
		h.points = slices.Delete(h.points, 0, 1)
	}
	h.points = append(h.points, latest)
}

func describeHistory(points []point) api.History {
	described := api.History{IntervalSeconds: sampleInterval.Seconds(), Samples: make([]api.Sample, 0, len(points))}
	for _, each := range points {
		described.Samples = append(described.Samples, api.Sample{Time: timeOf(each.time), Depth: each.depth, Rates: describeRates(each.rates)})
	}
	return described
}

func (s *sampler) brokerRates() api.Rates {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.whole.points) == 0 {
		return api.Rates{}
	}
	return describeRates(s.whole.points[len(s.whole.points)-1].rates)
}

func (s *sampler) brokerHistory() api.History {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return describeHistory(s.whole.points)
}

// queueHistory starts a history with the queue's present state, if it has none.
func (s *sampler) queueHistory(status *core.Status) api.History {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	found := s.want(status.Name, maxHistories)
	if found == nil {
		return describeHistory(nil)
	}
	if len(found.points) == 0 && s.round > 0 {
		found.add(s.pointOf(status))
	}
	return describeHistory(found.points)
}
