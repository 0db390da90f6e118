package engine

import (
	"math"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
)

const (
	// leastResults is room for several scans' results, so that one scan does not call for trimming.
	leastResults = 256 << 10
	// pressureRetryMillis is how often a queue whose selectors wait for memory looks whether others have freed some.
	pressureRetryMillis = 1000
)

// selectorKeeper charges the queues' selectors and their results, and keeps the results within an allowance.
//
// The allowance is half of the memory that nothing else uses, so results give way as the broker fills, and
// sends never wait for them. They can always be had again by a scan.
//
//	results take       then
//	half               idle selectors are dropped, and only those scan whose consumers have credit
//	three quarters     only those scan that have few results
//	all of it          the selectors with the most results lose their last ones, down to three quarters
type selectorKeeper struct {
	clock     *clock
	memory    *memoryBudget
	meter     *meter
	jobs      *jobs
	scheduler *scheduler

	// holders has the backlogs with selectors, and idle those of them with one that has no consumer.
	holders, idle ordered.Table[*backlog]
	lastKey       uint64

	// relieving says that the keeper is among the jobs.
	relieving bool
	trim      trim
	// untrimmable is what the last trim had to leave above its goal, or less if results have left since.
	untrimmable int64
}

// trim is a series of passes over the holders, each of which keeps half as much of a view as the one before.
type trim struct {
	active bool
	next   uint64 // the key of the holder whose turn it is
	// keep is how many pages a view keeps in this pass, and most is the most that one has been left.
	keep, most int
}

// selectorCharge is what the budget has been charged for one backlog's selectors.
type selectorCharge struct {
	keeper           *selectorKeeper
	key              uint64
	results, filters int64
}

func (k *selectorKeeper) allowance() int64 {
	unused := k.memory.Free() + k.memory.Used(budget.Selectors)
	return max(unused/2, k.memory.Capacity/64, leastResults)
}

func (k *selectorKeeper) pressure() queue.Pressure {
	used, allowance := k.memory.Used(budget.Selectors), k.allowance()
	switch {
	case used < allowance/2:
		return queue.Ample
	case used < allowance-allowance/4:
		return queue.Short
	default:
		return queue.Scarce
	}
}

// review follows any change to a backlog. One without selectors matters too, since it takes from the allowance.
func (k *selectorKeeper) review(b *backlog) {
	if b.selectors != nil || b.queue.FilterMemory() > 0 {
		k.charge(b)
		b.queue.SetPressure(k.pressure())
		if b.queue.AwaitsMemory() {
			k.scheduler.wakeBy(b, k.clock.now+pressureRetryMillis)
		}
	}
	if k.holders.Len() > 0 && !k.relieving && (k.mustDropIdle() || k.mustTrim()) {
		k.relieving = true
		k.jobs.add(k)
	}
}

func (k *selectorKeeper) charge(b *backlog) {
	if b.role == nil {
		// A placeholder ends with its last browser, and has no results to keep.
		b.queue.DropIdleSelectors()
	}
	if b.selectors == nil {
		k.lastKey++
		b.selectors = &selectorCharge{keeper: k, key: k.lastKey}
		k.holders.Put(k.lastKey, b)
	}
	b.selectors.set(b.queue.ResultMemory(), b.queue.FilterMemory())
	switch {
	case b.selectors.filters == 0:
		b.releaseSelectors()
	case b.queue.HasIdleSelectors():
		k.idle.Put(b.selectors.key, b)
	default:
		k.idle.Delete(b.selectors.key)
	}
}

func (c *selectorCharge) set(results, filters int64) {
	memory := c.keeper.memory
	memory.recharge(budget.Selectors, &c.results, results)
	memory.selectorFilters += filters - c.filters
	memory.addFilters(filters - c.filters)
	c.filters = filters
}

// releaseSelectors ends the charge of a backlog that has no selectors left, or is dismantled.
func (b *backlog) releaseSelectors() {
	if charge := b.selectors; charge != nil {
		charge.set(0, 0)
		charge.keeper.holders.Delete(charge.key)
		charge.keeper.idle.Delete(charge.key)
		b.selectors = nil
	}
}

// mustDropIdle also keeps idle selectors' filters from taking the room of others.
func (k *selectorKeeper) mustDropIdle() bool {
	return k.idle.Len() > 0 && (k.pressure() > queue.Ample || k.memory.selectorFilters > k.allowance()/4)
}

func (k *selectorKeeper) mustTrim() bool {
	used, allowance := k.memory.Used(budget.Selectors), k.allowance()
	k.untrimmable = min(k.untrimmable, used)
	return used > max(allowance, k.untrimmable+allowance/4)
}

// advance implements job.
func (k *selectorKeeper) advance(limit int) (more bool) {
	end := k.meter.total + uint64(limit)
	for k.relieving && k.meter.total < end {
		k.meter.spend(1)
		switch {
		case k.mustDropIdle():
			k.dropIdle()
		case k.trim.active:
			k.trimNext(int(end - min(k.meter.total, end-1)))
		case k.mustTrim():
			// The first pass keeps all. It frees what dropped selectors have left, and measures the rest.
			k.trim = trim{active: true, keep: math.MaxInt}
		default:
			k.relieving = false
		}
	}
	return k.relieving
}

func (k *selectorKeeper) dropIdle() {
	key, b, _ := k.idle.Seek(0)
	k.idle.Delete(key)
	if !b.deleted {
		b.queue.DropIdleSelectors()
		k.charge(b)
		b.wake()
	}
}

func (k *selectorKeeper) trimNext(limit int) {
	key, b, found := k.holders.Seek(k.trim.next)
	switch {
	case k.pressure() < queue.Scarce:
		k.trim, k.untrimmable = trim{}, 0
	case !found && k.trim.most <= queue.KeptPages:
		k.trim, k.untrimmable = trim{}, k.memory.Used(budget.Selectors)
	case !found:
		k.trim = trim{active: true, keep: max(k.trim.most/2, queue.KeptPages)}
	case b.deleted:
		k.trim.next = key + 1
	default:
		before := b.queue.ResultMemory()
		if !b.queue.TrimResults(k.trim.keep, limit) {
			k.trim.next = key + 1
		}
		k.trim.most = max(k.trim.most, min(b.queue.MostPages(), k.trim.keep))
		k.charge(b)
		if b.queue.ResultMemory() != before {
			b.wake()
		}
	}
}
