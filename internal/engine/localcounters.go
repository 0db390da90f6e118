package engine

import "github.com/towline-mq/towline/internal/queue"

// localCounters is one destination's counters. Each count also goes to the sum for the destination's
// kind, and lists the destination as active, so that neither the broker's totals nor its rates
// need a visit to a destination where nothing happens.
type localCounters struct {
	own Counters
	// sum is a part of the broker's Traffic.
	sum *Counters
	// broker is nil in an absent topic, and once the destination is gone.
	broker *brokerCounters
	id     uint64

	// active says that the id is in broker.active.
	active bool
	// sampledIn and sampledOut are the counts at the last sample.
	sampledIn, sampledOut uint64
	rates                 Rates

	// selectorFailures is the part of FilterFailures that the queue has reported.
	selectorFailures uint64
}

func (c *localCounters) addPublished() {
	c.own.Published++
	c.sum.Published++
	c.activate()
}

func (c *localCounters) addEnqueued() {
	c.own.Enqueued++
	c.sum.Enqueued++
	c.activate()
}

func (c *localCounters) addRemoved(reason queue.Reason) {
	c.own.Removed[reason]++
	c.sum.Removed[reason]++
	c.activate()
}

// addPassed counts retained messages that a reader has finished or passed over.
func (c *localCounters) addPassed(reason queue.Reason, count uint64) {
	c.own.Removed[reason] += count
	c.sum.Removed[reason] += count
	c.activate()
}

func (c *localCounters) addUnrouted() {
	c.own.Unrouted++
	c.sum.Unrouted++
}

func (c *localCounters) addDuplicate() {
	c.own.Duplicates++
	c.sum.Duplicates++
}

func (c *localCounters) addRefused() {
	c.own.Refused++
	c.sum.Refused++
}

func (c *localCounters) addFilterFailures(count uint64) {
	c.own.FilterFailures += count
	c.sum.FilterFailures += count
}

// setSelectorFailures takes the queue's own count, which only grows.
func (c *localCounters) setSelectorFailures(total uint64) {
	if total != c.selectorFailures {
		c.addFilterFailures(total - c.selectorFailures)
		c.selectorFailures = total
	}
}

func (c *localCounters) activate() {
	if !c.active && c.broker != nil {
		c.active = true
		c.broker.active.Put(c.id, struct{}{})
	}
}
