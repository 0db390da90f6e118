package admin

import (
	"cmp"
	"slices"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
)

// maxLabelled bounds the queues, and the topics, that have series of their own.
const maxLabelled = 500

// ledger bounds the metrics' labels. A destination keeps its label for as long
// as it exists. The others, and all temporary ones, are summed under "#", which
// is no destination's name.
type ledger struct {
	labelled map[string]bool
	// The sum's counters grow by what each of the others has gained since it
	// was last read, so they do not fall when one is deleted.
	sum    engine.Counters
	others map[string]engine.Counters
}

func (l *ledger) read(running *core.Core, kind engine.Kind) []engine.Status {
	names := namesOf(running, kind)
	all := make([]engine.Status, 0, len(names))
	visit(running, kind, names, func(_ *engine.Engine, status *engine.Status) { all = append(all, *status) })
	return l.fold(all)
}

// fold returns the labelled destinations and the sum of the others.
func (l *ledger) fold(all []engine.Status) (series []engine.Status) {
	l.assign(all)
	rest, others := engine.Status{Name: everything}, make(map[string]engine.Counters, len(all)-len(l.labelled))
	for index := range all {
		each := &all[index]
		if l.labelled[each.Name] {
			series = append(series, *each)
			continue
		}
		addIncrease(&l.sum, l.others[each.Name], &each.Counters)
		addGauges(&rest, each)
		others[each.Name] = each.Counters
	}
	l.others, rest.Counters = others, l.sum
	return append(series, rest)
}

// assign gives the free labels to the deepest destinations, and then the busiest.
func (l *ledger) assign(all []engine.Status) {
	kept := map[string]bool{}
	var waiting []*engine.Status
	for index := range all {
		switch each := &all[index]; {
		case !each.Durable || isBacklog(each.Name):
		case l.labelled[each.Name]:
			kept[each.Name] = true
		default:
			waiting = append(waiting, each)
		}
	}
	if l.labelled = kept; len(kept) == maxLabelled {
		return
	}
	slices.SortFunc(waiting, func(a, b *engine.Status) int {
		return cmp.Or(cmp.Compare(depthOf(&b.Queue), depthOf(&a.Queue)), cmp.Compare(b.Counters.Published, a.Counters.Published), cmp.Compare(a.Name, b.Name))
	})
	for _, each := range waiting[:min(len(waiting), maxLabelled-len(kept))] {
		kept[each.Name] = true
	}
}

func addIncrease(sum *engine.Counters, before engine.Counters, now *engine.Counters) {
	sum.Published += increase(before.Published, now.Published)
	sum.Unrouted += increase(before.Unrouted, now.Unrouted)
	sum.Duplicates += increase(before.Duplicates, now.Duplicates)
	sum.Refused += increase(before.Refused, now.Refused)
	sum.Enqueued += increase(before.Enqueued, now.Enqueued)
	sum.FilterFailures += increase(before.FilterFailures, now.FilterFailures)
	for reason := range sum.Removed {
		sum.Removed[reason] += increase(before.Removed[reason], now.Removed[reason])
	}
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
