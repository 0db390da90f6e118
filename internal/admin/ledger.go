package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// maxLabelled bounds the queues, the topics and the pull groups that each have series of their own.
const maxLabelled = 500

// ledger bounds the metrics' labels. A destination keeps its label for as long
// as it exists. All else is summed under "#", which is no destination's name.
//
// The sum's counters are the broker's totals less what the labelled series have
// shown. So they miss nothing that is hidden, or that came and went between two
// scrapes, and do not fall when a destination is deleted.
type ledger struct {
	// labelled has each labelled destination's counters as last shown, by its id.
	labelled map[uint64]core.Counters
	// lastID is the highest id of a destination at the last scrape.
	lastID     uint64
	shown, sum core.Counters
}

// read returns the labelled series and then the sum of the rest.
func (l *ledger) read(ctx context.Context, operator core.Operator, kind broker.Kind) ([]core.Status, core.Traffic, error) {
	chosen, rest, err := l.assign(func(use func(*core.Status)) error {
		return eachStatus(ctx, operator, kind, func(each *core.Status) {
			// Pull groups are listed with the queues, and have a ledger of their own.
			if kind != broker.Queue || each.Kind != broker.PullGroup {
				use(each)
			}
		})
	})
	if err != nil {
		return nil, core.Traffic{}, err
	}
	var names []string
	ids := make(map[uint64]bool, len(chosen))
	for _, each := range chosen {
		names = append(names, each.Name)
		ids[each.ID] = true
	}
	// The labelled counters and the totals must be of one moment.
	traffic, series := operator.TrafficWith(kind, names)
	// A namesake that was made meanwhile does not inherit the label.
	series = slices.DeleteFunc(series, func(each core.Status) bool { return !ids[each.ID] })
	var total core.Counters
	switch kind {
	case broker.Queue:
		total = traffic.Messages()
	case broker.PullGroup:
		total = traffic.PullGroups
	default:
		total = traffic.Topics
	}
	rest.Counters = l.remainder(series, total)
	return append(series, rest), traffic, nil
}

// assign gives the free labels to the deepest destinations, and then the busiest, in one pass over
// them. It returns those that have one, and the others' gauges.
func (l *ledger) assign(pass func(use func(*core.Status)) error) (chosen []core.Status, rest core.Status, err error) {
	rest.Name = everything
	// waiting has the best claims so far. The gauges of those that drop out go to the rest.
	var waiting []core.Status
	var trimmed bool
	trim := func(limit int) {
		slices.SortFunc(waiting, func(a, b core.Status) int { return compareClaims(&a, &b) })
		for len(waiting) > limit {
			addGauges(&rest, &waiting[len(waiting)-1])
			waiting = waiting[:len(waiting)-1]
		}
	}
	lastID := l.lastID
	err = pass(func(each *core.Status) {
		lastID = max(lastID, each.ID)
		_, labelled := l.labelled[each.ID]
		switch {
		case labelled:
			chosen = append(chosen, *each)
		case !each.Durable || isBacklog(each.Name), trimmed && compareClaims(each, &waiting[maxLabelled-1]) > 0:
			addGauges(&rest, each)
		default:
			waiting = append(waiting, *each)
		}
		if len(waiting) == 2*maxLabelled {
			trim(maxLabelled)
			trimmed = true
		}
	})
	if err != nil {
		return nil, rest, err
	}
	trim(maxLabelled - len(chosen))
	l.label(waiting)
	l.lastID = lastID
	return append(chosen, waiting...), rest, nil
}

// compareClaims puts first the destination that has the better claim to a label.
func compareClaims(a, b *core.Status) int {
	return cmp.Or(cmp.Compare(b.Queue.Depth(), a.Queue.Depth()), cmp.Compare(b.Counters.Published, a.Counters.Published), cmp.Compare(a.Name, b.Name))
}

func (l *ledger) label(added []core.Status) {
	if l.labelled == nil {
		l.labelled = map[uint64]core.Counters{}
	}
	for _, each := range added {
		var inSum core.Counters
		if each.ID <= l.lastID {
			// The sum has counted for it at earlier scrapes, and keeps all that it has done without a label.
			inSum = each.Counters
		}
		l.labelled[each.ID] = inSum
	}
}

// remainder returns the part of total that the labelled series have not shown.
func (l *ledger) remainder(series []core.Status, total core.Counters) core.Counters {
	less := func(own, other uint64) uint64 { return own - min(own, other) }
	labelled := make(map[uint64]core.Counters, len(series))
	for _, each := range series {
		gain, before := each.Counters, l.labelled[each.ID]
		gain.Combine(&before, less)
		l.shown.Add(&gain)
		labelled[each.ID] = each.Counters
	}
	l.labelled = labelled
	total.Combine(&l.shown, less)
	l.sum.Combine(&total, func(before, now uint64) uint64 { return max(before, now) })
	return l.sum
}

func addGauges(rest, each *core.Status) {
	sum, state := &rest.Queue, &each.Queue
	rest.BlockedSends += each.BlockedSends
	sum.Ready += state.Ready
	sum.Blocked += state.Blocked
	sum.Delayed += state.Delayed
	sum.Held += state.Held
	sum.InFlight += state.InFlight
	sum.Bytes += state.Bytes
	sum.Consumers += state.Consumers
	sum.RunnableGroups += state.RunnableGroups
	keepEarlier(&sum.Oldest, state.Oldest)
	kept := &rest.Retention
	kept.Messages += each.Retention.Messages
	kept.Bytes += each.Retention.Bytes
	kept.Unfinished += each.Retention.Unfinished
	kept.Delayed += each.Retention.Delayed
	keepEarlier(&kept.Oldest, each.Retention.Oldest)
}

// keepEarlier takes times of which 0 is none.
func keepEarlier(kept *int64, other int64) {
	if *kept == 0 || (other != 0 && other < *kept) {
		*kept = other
	}
}
