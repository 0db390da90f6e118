package admin

import (
	"context"
	"maps"
	"math"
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

// sampler turns the core's counters into rates and short histories.
type sampler struct {
	operator core.Operator
	// readings is the buffer of sample, which one goroutine calls.
	readings []core.Reading
	// enqueued is the broker's highest total, which falls if a relay passes a message to no lane.
	enqueued uint64

	mutex     sync.Mutex
	meters    map[meterKey]*meter
	histories int
	round     int64
	sampledAt time.Time
}

// meterKey has the kind Topic or Queue. The zero key is the whole broker.
type meterKey struct {
	kind broker.Kind
	name string
}

type meter struct {
	in, out uint64
	latest  point
	history []point
	// The rounds in which it last existed, and was last busy or looked at.
	seen, wanted int64
}

type point struct {
	time, depth int64
	in, out     float32
}

func (p point) rates() api.Rates {
	round := func(rate float32) float64 { return math.Round(float64(rate)*100) / 100 }
	return api.Rates{InRate: round(p.in), OutRate: round(p.out)}
}

func newSampler(operator core.Operator) *sampler {
	return &sampler{operator: operator, meters: map[meterKey]*meter{{}: {}}}
}

func (s *sampler) run(ctx context.Context) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		s.sample()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (s *sampler) sample() {
	s.readings = s.operator.AppendReadings(s.readings[:0])
	traffic := s.operator.Traffic()
	messages := traffic.Messages()
	s.enqueued = max(s.enqueued, messages.Enqueued)
	whole := core.Reading{In: s.enqueued, Out: messages.Out()}
	for _, each := range s.readings {
		whole.Depth += each.Depth
	}
	s.readings = append(s.readings, whole)
	s.record(time.Now(), s.readings)
}

// increase takes a counter that fell for one that has started again.
func increase(before, now uint64) uint64 {
	if now < before {
		return now
	}
	return now - before
}

func (s *sampler) record(now time.Time, readings []core.Reading) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var perSecond float32 // the first round only sets the baseline
	s.round++
	if s.round > 1 {
		perSecond = float32(1 / max(now.Sub(s.sampledAt), time.Millisecond).Seconds())
	}
	s.sampledAt = now
	s.want(s.meters[meterKey{}], math.MaxInt)
	s.meters[meterKey{}].seen = s.round
	for _, read := range readings {
		key := meterKey{read.Kind, read.Name}
		each := s.meters[key]
		if each == nil {
			each = new(meter)
			s.meters[key] = each
		}
		in, out := increase(each.in, read.In), increase(each.out, read.Out)
		if read.Kind == broker.Queue && in+out > 0 {
			s.want(each, maxHistories/2)
		}
		each.in, each.out, each.seen = read.In, read.Out, s.round
		each.add(point{now.UnixMilli(), read.Depth, float32(in) * perSecond, float32(out) * perSecond})
	}
	maps.DeleteFunc(s.meters, func(_ meterKey, each *meter) bool {
		if each.history != nil && (each.seen != s.round || s.round-each.wanted > historyLength) {
			each.history = nil
			s.histories--
		}
		return each.seen != s.round
	})
}

// want keeps a meter's history going, or starts one if there are fewer than limit.
func (s *sampler) want(each *meter, limit int) {
	each.wanted = s.round
	if each.history != nil || s.histories >= limit {
		return
	}
	s.histories++
	each.history = make([]point, 0, historyLength)
	if each.latest.time != 0 {
		each.history = append(each.history, each.latest)
	}
}

func (m *meter) add(latest point) {
	m.latest = latest
	if len(m.history) == historyLength {
		m.history = m.history[:copy(m.history, m.history[1:])]
	}
	if m.history != nil {
		m.history = append(m.history, latest)
	}
}

func (s *sampler) rates(kind broker.Kind, name string) api.Rates {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if found := s.meters[meterKey{kind, name}]; found != nil {
		return found.latest.rates()
	}
	return api.Rates{}
}

func (s *sampler) history(kind broker.Kind, name string) api.History {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	history := api.History{IntervalSeconds: sampleInterval.Seconds(), Samples: []api.Sample{}}
	if found := s.meters[meterKey{kind, name}]; found != nil {
		s.want(found, maxHistories)
		for _, each := range found.history {
			history.Samples = append(history.Samples, api.Sample{Time: timeOf(each.time), Depth: each.depth, Rates: each.rates()})
		}
	}
	return history
}
