package admin

import (
	"cmp"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// maxLabelled bounds the queues, and the topics, that have series of their own.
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
	// others has those of the destinations that may yet get a label.
	others     map[uint64]core.Counters
	shown, sum core.Counters
}

// read returns the labelled series and then the sum of the rest.
func (l *ledger) read(operator core.Operator, kind broker.Kind) ([]core.Status, core.Traffic) {
	chosen, rest := l.assign(operator.AppendStatuses(nil, kind, operator.Names(kind)))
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
	total := traffic.Topics
	if kind == broker.Queue {
		total = traffic.Messages()
	}
	rest.Counters = l.remainder(series, total)
	return append(series, rest), traffic
}

// assign gives the free labels to the deepest destinations, and then the
// busiest. It returns those that have one, and the others' gauges.
func (l *ledger) assign(all []core.Status) (chosen []*core.Status, rest core.Status) {
	rest.Name = everything
	var waiting []*core.Status
	for index := range all {
		each := &all[index]
		_, labelled := l.labelled[each.ID]
		switch {
		case !each.Durable || isBacklog(each.Name):
			addGauges(&rest, each)
		case labelled:
			chosen = append(chosen, each)
		default:
			waiting = append(waiting, each)
		}
	}
	free := min(maxLabelled-len(chosen), len(waiting))
	if free > 0 {
		slices.SortFunc(waiting, func(a, b *core.Status) int {
			return cmp.Or(cmp.Compare(b.Queue.Depth(), a.Queue.Depth()), cmp.Compare(b.Counters.Published, a.Counters.Published), cmp.Compare(a.Name, b.Name))
		})
	}
	if l.labelled == nil {
		l.labelled = map[uint64]core.Counters{}
	}
	for _, each := range waiting[:free] {
		// What the sum has counted for it stays there.
		l.labelled[each.ID] = l.others[each.ID]
	}
	l.others = make(map[uint64]core.Counters, len(waiting)-free)
	for _, each := range waiting[free:] {
		l.others[each.ID] = each.Counters
		addGauges(&rest, each)
	}
	return append(chosen, waiting[:free]...), rest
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
	if sum.Oldest == 0 || (state.Oldest != 0 && state.Oldest < sum.Oldest) {
		sum.Oldest = state.Oldest
	}
}
