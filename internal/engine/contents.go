package engine

import "github.com/towline-mq/towline/internal/broker"

// Contents is all that goes with a destination when it is deleted. A topic's is
// that of its subscriptions and its log.
type Contents struct {
	Subject
	// Messages includes InFlight.
	Messages, InFlight int64
	// Staged counts the sends that open transactions hold for it.
	Staged        int64
	Consumers     int
	Subscriptions int
	// Retained and Delayed count the messages of a topic's log, which are no part of Messages.
	Retained, Delayed int64
	PullGroups        int
	// The highest message position, and id of a subscription or a pull group, among them. Whatever
	// comes later has a higher one.
	LastMessage, LastSubscription uint64
}

// Contents describes what deleting a destination would take, in one go: see Inventory.
func (e *Engine) Contents(kind broker.Kind, name string) (Contents, *broker.Error) {
	found, err := e.catalog.named(kind, name)
	if err != nil {
		return Contents{}, err
	}
	return e.contentsOf(found), nil
}

func (e *Engine) contentsOf(found *destination) Contents {
	if group := found.asPullGroup(); group != nil {
		return e.contentsOfGroup(group)
	}
	contents := Contents{Subject: e.subjectOf(found)}
	parts, log := e.catalog.backlogsOf(found), e.catalog.logOf(found)
	contents.addLogBounds(log)
	for _, each := range parts {
		contents.addBounds(each)
	}
	for _, each := range parts {
		contents.addCounts(each)
	}
	contents.addLogCounts(log)
	return contents
}

func (c *Contents) addBounds(part *backlog) {
	c.LastMessage = max(c.LastMessage, part.queue.Last())
	if part.ID != c.ID {
		c.LastSubscription = max(c.LastSubscription, part.ID)
	}
}

// addCounts follows addBounds for all the parts.
func (c *Contents) addCounts(part *backlog) {
	// What is on its way is not counted, and a later message may have passed it in another subscription.
	if part.expectsMessages() {
		c.LastMessage = min(c.LastMessage, part.queue.Last())
	}
	state := part.queue.Status()
	c.Messages += state.Depth()
	c.InFlight += state.InFlight
	c.Staged += part.staging.messages
	c.Consumers += state.Consumers
	if part.ID != c.ID {
		c.Subscriptions++
	}
}

// Delete removes a destination with its messages; a topic takes its subscriptions along.
func (e *Engine) Delete(kind broker.Kind, name string) *broker.Error {
	found, err := e.catalog.named(kind, name)
	if err != nil {
		return err
	}
	return e.deleteUnlessNeeded(found)
}

func (e *Engine) deleteUnlessNeeded(doomed *destination) *broker.Error {
	err := e.inDoubt.checkDeletion(doomed)
	if err == nil {
		e.deleter.delete(doomed)
	}
	return err
}

// DeleteShown is Delete, unless that would take anything besides what was shown.
func (e *Engine) DeleteShown(kind broker.Kind, name string, shown Contents) *broker.Error {
	found, err := e.shown(kind, name, shown.Subject)
	if err != nil {
		return err
	}
	if gain := e.gainSince(found, &shown); gain != "" {
		return broker.Refuse(broker.OutOfOrder, "the %s has gained %s since it was shown, so nothing was deleted; look again", found, gain)
	}
	return e.deleteUnlessNeeded(found)
}

// gainSince names something that a destination has and that was not shown, or returns "".
func (e *Engine) gainSince(found *destination, shown *Contents) string {
	if group := found.asPullGroup(); group != nil {
		return e.gainOfGroup(group, shown)
	}
	now := e.contentsOf(found)
	if now.LastSubscription > shown.LastSubscription {
		newest, _ := e.catalog.byID.Get(now.LastSubscription)
		return "a " + newest.Kind.String()
	}
	if e.catalog.logOf(found).hasGained(shown.LastMessage) {
		return "messages"
	}
	for _, each := range e.catalog.backlogsOf(found) {
		if each.hasMessagesAfter(shown.LastMessage) {
			return "messages"
		}
	}
	switch {
	case now.Staged > shown.Staged:
		return "sends in an open transaction"
	case now.Consumers > shown.Consumers:
		return "a consumer"
	default:
		return ""
	}
}

// hasMessagesAfter includes those whose records are appended and not yet
// applied, since they would enter before a deletion that is appended now.
func (b *backlog) hasMessagesAfter(position uint64) bool {
	for range b.queue.States(position + 1) {
		return true
	}
	return b.expectsMessages()
}

func (b *backlog) expectsMessages() bool {
	return b.coming.messages > b.staging.messages || b.awaitsTransfer()
}
