package admin

import (
	"cmp"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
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
	labelled map[uint64]engine.Counters
	// others has those of the destinations that may yet get a label.
	others     map[uint64]engine.Counters
	shown, sum engine.Counters
}

func (l *ledger) read(running *core.Core, kind broker.Kind) (series []engine.Status, traffic engine.Traffic) {
	names := namesOf(running, kind)
	all := make([]engine.Status, 0, len(names))
	visit(running, kind, names, func(_ *engine.Engine, status *engine.Status) { all = append(all, *status) })
	chosen, rest := l.assign(all)
	// The labelled counters and the totals must be of one moment.
	running.Do(func(e *engine.Engine) {
		for _, each := range chosen {
			status, missing := e.Status(kind, each.Name)
			if missing == nil && status.ID == each.ID {
				series = append(series, status)
			}
		}
		traffic = e.Traffic()
	})
	total := traffic.Topics
	if kind == broker.Queue {
		total = traffic.Messages()
	}
	rest.Counters = l.remainder(series, total)
	return append(series, rest), traffic
}

// assign gives the free labels to the deepest destinations, and then the
// busiest. It returns those that have one, and the others' gauges.
func (l *ledger) assign(all []engine.Status) (chosen []*engine.Status, rest engine.Status) {
	rest.Name = everything
	var waiting []*engine.Status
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
		slices.SortFunc(waiting, func(a, b *engine.Status) int {
			return cmp.Or(cmp.Compare(b.Queue.Depth(), a.Queue.Depth()), cmp.Compare(b.Counters.Published, a.Counters.Published), cmp.Compare(a.Name, b.Name))
		})
	}
	if l.labelled == nil {
		l.labelled = map[uint64]engine.Counters{}
	}
	for _, each := range waiting[:free] {
		// What the sum has counted for it stays there.
		l.labelled[each.ID] = l.others[each.ID]
	}
	l.others = make(map[uint64]engine.Counters, len(waiting)-free)
	for _, each := range waiting[free:] {
		l.others[each.ID] = each.Counters
		addGauges(&rest, each)
	}
	return append(chosen, waiting[:free]...), rest
}

// remainder returns the part of total that the labelled series have not shown.
func (l *ledger) remainder(series []engine.Status, total engine.Counters) engine.Counters {
	less := func(own, other uint64) uint64 { return own - min(own, other) }
	labelled := make(map[uint64]engine.Counters, len(series))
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

func addGauges(rest, each *engine.Status) {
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
