package engine

import "github.com/towline-mq/towline/internal/broker"

// fewSubscriptions is how many of a topic's are counted in one go.
const fewSubscriptions = TurnSize / 16

// Inventory finds the Contents of a destination, in slices if it is a topic with many subscriptions.
//
// Those take two passes. The first finds the last message and subscription, and the second counts.
// So all that a deletion may take, which is nothing later than those, was there to be counted.
type Inventory struct {
	Contents
	bounds, counts Pass
}

// TakeInventory does a slice, and reports whether more remain.
func (e *Engine) TakeInventory(kind broker.Kind, name string, inventory *Inventory) (more bool, err *broker.Error) {
	found, err := e.catalog.named(kind, name)
	if err != nil {
		return false, err
	}
	if kind != broker.Topic || e.catalog.subscribers.count(name) <= fewSubscriptions {
		inventory.Contents = e.contentsOf(found)
		return false, nil
	}
	if subject := e.subjectOf(found); inventory.Subject != subject {
		*inventory = Inventory{Contents: Contents{Subject: subject}}
		inventory.addLogBounds(e.catalog.logOf(found))
	}
	current, add := &inventory.counts, inventory.addCounts
	if !inventory.bounds.Done {
		current, add = &inventory.bounds, inventory.addBounds
	}
	for each := range e.slice(current) {
		if each.Kind == broker.Subscription && each.Topic == name {
			e.meter.spend(statusCost)
			add(each.asBacklog())
		}
	}
	if inventory.counts.Done {
		inventory.addLogCounts(e.catalog.logOf(found))
	}
	return !inventory.counts.Done, nil
}
