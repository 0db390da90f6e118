package load

import (
	"context"
	"fmt"
	"time"
)

// tally is the progress of all connections.
type tally struct {
	attached, finishedProducers, drained, closed int

	sent                           []int64 // by producer
	totalSent, confirmed, received int64
	lastAt                         time.Duration // of a confirmation or an arrival

	ledger                 ledger
	confirmation, endToEnd latencies
}

func newTally(producers int) tally {
	return tally{sent: make([]int64, producers), confirmation: newLatencies(), endToEnd: newLatencies()}
}

// steps grows whenever anything happens.
func (t *tally) steps() int64 {
	return int64(t.attached+t.drained+t.closed) + t.totalSent + t.confirmed + t.received
}

// update changes the tally, and ends a wait that the change fulfils.
func (r *run) update(change func(*tally)) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	change(&r.tally)
	if r.awaited != nil && r.awaited(&r.tally) {
		r.awaited = nil
		close(r.reached)
	}
}

// await returns once the condition holds or the run has failed. If nothing happens for too long, explain says why.
func (r *run) await(ctx context.Context, condition func(*tally) bool, explain func(*tally) error) error {
	reached := make(chan struct{})
	r.update(func(*tally) { r.awaited, r.reached = condition, reached })
	patience := r.Stall
	if r.Rate > 0 {
		patience += time.Duration(float64(time.Second) / r.Rate)
	}
	ticker := time.NewTicker(max(r.Stall/8, time.Millisecond))
	defer ticker.Stop()
	steps, movedAt := int64(0), r.clock()
	for {
		select {
		case <-reached:
			return context.Cause(ctx)
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
		r.update(func(t *tally) {
			now := r.clock()
			if t.steps() != steps {
				steps, movedAt = t.steps(), now
			} else if now-movedAt >= patience {
				r.fail(explain(t))
			}
		})
	}
}

func (r *run) complete(t *tally) bool {
	if r.Producers == 0 {
		return t.received == r.Count
	}
	return t.finishedProducers == r.Producers && t.confirmed == t.totalSent && (r.Consumers == 0 || t.received >= t.totalSent)
}

func (r *run) whyIncomplete(t *tally) error {
	switch {
	case r.Producers == 0:
		return r.stalled("only %d of %d messages have arrived", t.received, r.Count)
	case t.confirmed < t.totalSent:
		return r.stalled("the broker has confirmed %d of %d messages, and delivered %d", t.confirmed, t.totalSent, t.received)
	case t.finishedProducers < r.Producers:
		return r.stalled("the broker gives no credit after confirming %d messages, and has delivered %d", t.confirmed, t.received)
	}
	return fmt.Errorf("%w, and %d of %d are missing after %v", r.findLoss(t), t.totalSent-t.received, t.totalSent, r.Stall)
}

// findLoss names a confirmed message that has not arrived. The count alone would let an invented one stand in for it.
func (r *run) findLoss(t *tally) error {
	for producer, sent := range t.sent {
		from := origin{r.id, uint32(producer)}
		if missing := t.ledger.firstMissing(from); missing < sent && r.Consumers > 0 {
			return fmt.Errorf("lost: %v was confirmed but has not arrived", stamp{origin: from, sequence: uint32(missing)})
		}
	}
	return nil
}

func (r *run) stalled(format string, arguments ...any) error {
	return fmt.Errorf("stalled for %v: %s", r.Stall, fmt.Sprintf(format, arguments...))
}
