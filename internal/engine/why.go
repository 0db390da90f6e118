package engine

import (
	"cmp"
	"fmt"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
)

// Explanation says why a message has not been delivered or finished.
type Explanation struct {
	// Message is 0 if the queue has none.
	Message uint64
	Cause   queue.Cause
	// Summary and Remedy are sentences for an operator.
	Summary, Remedy string
	// What blocks it, where that applies.
	Blocker  uint64
	Consumer *ConsumerStatus
	Group    string
	// Transaction is the name of a prepared one.
	Transaction string
	// Since and Until are epoch milliseconds; Until may be 0.
	Since, Until int64
}

// SeekWaiting does a slice of the search that Why makes for position 0, since millions in flight may
// come first. It returns the position to give to Why, or with more set the next from.
func (e *Engine) SeekWaiting(name string, from uint64) (position uint64, more bool) {
	found, missing := e.catalog.namedBacklog(name)
	if missing != nil || found.asLane() != nil || found.asTimetable() != nil {
		return 0, false
	}
	return found.queue.SeekWaiting(from, surveySlice)
}

// Why explains the wait of one message, or with position 0 of the oldest that
// waits, or failing that of the oldest in flight.
func (e *Engine) Why(name string, position uint64) (Explanation, *broker.Error) {
	if e.catalog.pullGroups[name] != nil {
		return e.whyUnfinished(name, position)
	}
	found, err := e.catalog.namedBacklog(name)
	if transit := e.catalog.transitFor(broker.Queue, name); found == nil && transit != nil {
		found, err = e.outboundBacklog(transit), nil
	}
	if explanation, scheduled := e.whyScheduled(name, found, position); scheduled {
		return explanation, nil
	}
	if err != nil {
		return Explanation{}, err
	}
	lane := found.asLane()
	if position == 0 && lane != nil {
		// A stalled lane tries its oldest message again and again, and that is still the one that waits.
		for position = range found.queue.States(0) {
			break
		}
	}
	wait, present := found.queue.Why(position)
	switch {
	case !present && position != 0:
		return Explanation{}, broker.Refuse(broker.NotFound, "the %s has no message %d", found, position)
	case !present && found.staging.messages > 0:
		wait.Cause = queue.OpenTransaction
	case wait.Cause == queue.Paused || !present:
	case found.asTransit() != nil:
		wait.Cause = queue.NoHost
	case lane != nil && lane.route.client == nil:
		wait.Cause = queue.RouteDown
		wait.Since = max(wait.Since, lane.route.since)
	case lane != nil && lane.cause != "":
		wait.Cause = queue.RemoteFull
		wait.Since = lane.since
	case lane != nil:
		wait.Cause = queue.Forwarding
	}
	explanation := Explanation{
		Message: wait.Position, Cause: wait.Cause, Blocker: wait.Blocker, Consumer: describeConsumer(wait.Consumer),
		Group: wait.Group, Since: wait.Since, Until: wait.Until,
	}
	e.namePrepared(&explanation, found)
	explanation.Summary, explanation.Remedy = found.describeWait(&explanation)
	if found.rewind != nil && wait.Cause != queue.Paused && (!present || found.queue.IsWaiting(wait.Position)) {
		found.rewind.explain(&explanation)
	}
	return explanation, nil
}

// namePrepared finds the prepared transaction that is behind a wait, if one is.
func (e *Engine) namePrepared(x *Explanation, in *backlog) {
	if x.Cause != queue.PreparedTransaction && (x.Cause != queue.OpenTransaction || x.Message != 0) {
		return
	}
	holder := e.inDoubt.holderOf(in, cmp.Or(x.Blocker, x.Message))
	switch {
	case holder != nil:
		x.Cause, x.Transaction, x.Since = queue.PreparedTransaction, holder.Name, max(x.Since, holder.Time)
	case x.Cause == queue.PreparedTransaction:
		// It has been decided, and that is being carried out.
		x.Cause = queue.OpenTransaction
	}
}

// describePrepared puts the wait for a prepared transaction into words.
func describePrepared(x *Explanation) (summary, remedy string) {
	switch {
	case x.Message == 0:
		summary = "The prepared transaction " + x.Transaction + " has messages for the queue, and is in doubt."
	case x.Blocker != 0:
		summary = fmt.Sprintf("Message %d of its group %q was consumed in the prepared transaction %s, which is in doubt.", x.Blocker, x.Group, x.Transaction)
	default:
		summary = "It was consumed in the prepared transaction " + x.Transaction + ", which is in doubt."
	}
	return summary, "Let its transaction manager recover. If that cannot, run towline transaction commit " + x.Transaction + ", or rollback."
}

// outboundBacklog returns where the messages for a queue that is hosted elsewhere
// wait: in the first lane that has any, or else in its transit queue.
func (e *Engine) outboundBacklog(transit *backlog) *backlog {
	for _, target := range sortedKeys(e.routes.byName) {
		if lane := e.catalog.backlogs[laneName(target, transit.carried())]; lane != nil && lane.depth().messages > 0 {
			return lane
		}
	}
	return transit
}

// describeWait puts a cause into words.
func (b *backlog) describeWait(x *Explanation) (summary, remedy string) {
	lane := b.asLane()
	consumer := "a consumer"
	if x.Consumer != nil {
		consumer = x.Consumer.inWords()
	}
	until := timeText(x.Until)
	if x.Consumer != nil && x.Consumer.HasQueue {
		summary, remedy = describeExclusiveWait(x.Cause, consumer)
	}
	if summary != "" {
		return summary, remedy
	}
	switch x.Cause {
	case queue.NoConsumer:
		return "The queue has no consumer.", "Start a consumer."
	case queue.NoCredit:
		return "Each consumer that could take it has no credit, such as " + consumer + ".", "Let the consumers settle what they have, raise their prefetch, or add one."
	case queue.SessionWindowClosed:
		return "Nothing can be sent to " + consumer + ", because its client has closed the session's incoming window.",
			"Have the client settle its oldest deliveries or enlarge its session's buffer; more credit does not help. Or close the connection."
	case queue.NotReading:
		return "The client of " + consumer + " is not reading what has been sent to it, or reads it slowly.",
			"Look for a hung client or a slow network; more credit does not help. Add a consumer, or close the connection."
	case queue.TooManyUnsettled:
		return "Unsettled deliveries take their share of the memory (limits.memory), so " + consumer + " gets no more for now.",
			"Let the consumers acknowledge or commit in smaller batches, or raise limits.memory; more credit does not help."
	case queue.Returning:
		return "The queue is taking back many messages or groups, after a rollback or from a consumer that has left.", "Wait."
	case queue.OutgoingMemory:
		return "Deliveries that wait to be written fill their share of limits.memory, so " + consumer + " gets more only as it reads what it has.",
			"Look for clients that do not read: towline status names those that hold the memory. Close them, or raise limits.memory."
	case queue.NoSelector:
		if x.Group != "" && x.Consumer != nil {
			return fmt.Sprintf("Its group %q belongs to %s, which does not accept the group's next message: "+
					"its selector excludes that, or it declared that undeliverable.", x.Group, consumer),
				"Close that consumer so that the group moves, or move or delete that message."
		}
		return "No consumer that may take it accepts it: selectors exclude it, it is above their max-message-size, or it was declared undeliverable.",
			"Start a consumer that accepts it, or move or delete the message."
	case queue.OwnerBusy:
		return fmt.Sprintf("Its group %q belongs to %s, which cannot take it now.", x.Group, consumer),
			"Let that consumer settle what it has, or close it so that the group moves; hold_limit does that unaided."
	case queue.Predecessor:
		return fmt.Sprintf("It waits for message %d of its group %q.", x.Blocker, x.Group), fmt.Sprintf("Ask why message %d is not finished.", x.Blocker)
	case queue.PredecessorInFlight:
		return fmt.Sprintf("Message %d of its group %q is with %s.", x.Blocker, x.Group, consumer),
			"Let that consumer acknowledge or commit, or close it; hold_limit does that unaided."
	case queue.GroupHeld:
		return fmt.Sprintf("Its ordering group %q is held, because message %d failed too often.", x.Group, x.Blocker),
			"Mend the consumer and retry the group, or skip its head."
	case queue.RetryDelay:
		return "It failed, and is tried again at " + until + ".", "Wait, or lower retry_delay."
	case queue.Scheduled:
		return "Its sender scheduled it for " + until + ".", "Wait."
	case queue.OpenTransaction:
		if x.Message == 0 {
			return fmt.Sprintf("Open transactions hold %d messages for the queue.", b.staging.messages), "Have the senders commit."
		}
		return "It was consumed by " + consumer + ", in a transaction that is still open.", "Have the client commit or roll back, or close its connection."
	case queue.PreparedTransaction:
		return describePrepared(x)
	case queue.InFlight:
		return "It is with " + consumer + ".", "Let that consumer settle it, or close it; hold_limit does that unaided."
	case queue.Paused:
		return "An operator has paused the queue.", "Resume the queue."
	case queue.Isolated:
		return "Connections were lost with messages on them, so " + consumer + " gets them singly.", "Wait: this ends when the culprit is found."
	case queue.Evaluating:
		return "A new selector is still passing over the backlog.", "Wait."
	case queue.SelectorPaused:
		return "The selector of " + consumer + " has not reached it, because the results for earlier messages fill the memory that selectors have (limits.memory).",
			"Let the earlier messages be acknowledged, use fewer distinct selectors, or raise limits.memory."
	case queue.Dispatching:
		return "It is about to be delivered.", "None is needed."
	case queue.NoHost:
		return "It waits to be forwarded: " + cmp.Or(b.asTransit().reason, "its turn has not come") + ".", "Bring the targets up, or create the queue on the broker that should host it."
	case queue.RouteDown:
		if !lane.route.configured {
			return "Its target, " + b.Target + ", is no longer configured.", "Add the target again, or retry these messages so that they take the present routes."
		}
		return "The route to " + lane.describeTarget() + " is down: " + cmp.Or(lane.route.cause, "connecting") + ".", "Bring the target or the network back; the route reconnects unaided."
	case queue.RemoteFull:
		return "The target " + b.Target + " takes nothing for now: " + lane.cause + ".", "Consume from the remote queue or raise its limit; forwarding resumes unaided."
	case queue.Forwarding:
		return "It is being forwarded to " + lane.describeTarget() + ".", "None is needed."
	default:
		return "No message waits.", "None is needed."
	}
}

func (c *ConsumerStatus) inWords() string {
	rank := ""
	if c.Exclusive {
		rank = "exclusive, "
	}
	if c.Priority != 0 {
		rank += fmt.Sprintf("priority %d, ", c.Priority)
	}
	return fmt.Sprintf("consumer %d of the client %q (%s%d unsettled)", c.ID, c.ClientID, rank, c.Unsettled)
}

// describeExclusiveWait has words for the causes whose usual remedy, another consumer, would not help.
func describeExclusiveWait(cause queue.Cause, holder string) (summary, remedy string) {
	switch cause {
	case queue.HandingOver:
		return "The queue was exclusive to " + holder + ". To keep the order, it passes on only when that has nothing unsettled.",
			"Let that consumer acknowledge, commit or roll back, or close its connection."
	case queue.NoCredit:
		return "The queue is exclusive to " + holder + ", which has no credit.",
			"Let that consumer settle what it has, raise its prefetch, or close it so that the next takes over."
	case queue.NoSelector:
		return "The queue is exclusive to " + holder + ", which does not accept it: its selector excludes it, " +
				"it is above its max-message-size, or it was declared undeliverable.",
			"Close that consumer so that the next takes over, or move or delete the message."
	default:
		return "", ""
	}
}
