package engine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// Inspected is one message of a queue. Message.Position is its id there.
type Inspected struct {
	queue.Message
	// State is "ready", "blocked", "delayed", "held" or "in-flight".
	State string
	// Body must be released.
	Body store.Body
}

// Inspect returns up to limit messages of a queue, oldest first, whose
// positions are at least from. Keep limit to about a thousand.
func (e *Engine) Inspect(name string, from uint64, limit int) ([]Inspected, *broker.Error) {
	found, err := e.named(broker.Queue, name)
	if err != nil {
		return nil, err
	}
	var page []Inspected
	for position, state := range found.queue.States(from) {
		if len(page) == limit {
			break
		}
		page = append(page, Inspected{State: state, Body: e.Store.Pin(position)})
		found.queue.Lookup(position, &page[len(page)-1].Message)
	}
	return page, nil
}

// ConsumerStatus describes a consumer.
type ConsumerStatus struct {
	ID       uint64
	Queue    string
	ClientID string
	queue.ConsumerStatus
}

func describeConsumer(at *queue.Consumer) *ConsumerStatus {
	if at == nil {
		return nil
	}
	consumer := consumerOf(at)
	return &ConsumerStatus{consumer.id, consumer.source.name, consumer.client.ID, at.Status()}
}

// Consumers describes a queue's consumers, then its browsers.
func (e *Engine) Consumers(name string) (consumers []ConsumerStatus, err *broker.Error) {
	found, err := e.named(broker.Queue, name)
	if err != nil {
		return nil, err
	}
	for _, each := range found.queue.Consumers() {
		consumers = append(consumers, *describeConsumer(each))
	}
	return consumers, nil
}

// GroupStatus describes a message group or an ordering group.
type GroupStatus struct {
	queue.GroupStatus
	// Owner has the group, or its messages in flight; it may be nil.
	Owner *ConsumerStatus
}

// Groups describes up to limit of a queue's message groups, or its ordering
// groups, whose names come after a name, in order.
func (e *Engine) Groups(name string, ordering bool, after string, limit int) (groups []GroupStatus, err *broker.Error) {
	found, err := e.named(broker.Queue, name)
	if err != nil {
		return nil, err
	}
	for _, each := range found.queue.Groups(ordering, after, limit) {
		groups = append(groups, GroupStatus{each, describeConsumer(each.Consumer)})
	}
	return groups, nil
}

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
	// Since and Until are epoch milliseconds; Until may be 0.
	Since, Until int64
}

// Why explains the wait of one message, or with position 0 of the oldest that
// waits, or failing that of the oldest in flight.
func (e *Engine) Why(name string, position uint64) (Explanation, *broker.Error) {
	found, err := e.named(broker.Queue, name)
	if relay := e.queues[relayName(broker.Queue, name)]; found == nil && relay != nil {
		found, err = e.backlogOf(relay), nil
	}
	if err != nil {
		return Explanation{}, err
	}
	if position == 0 && found.lane != nil {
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
	case found.relay != nil:
		wait.Cause = queue.NoHost
	case found.lane != nil && found.lane.route.client == nil:
		wait.Cause, wait.Since = queue.RouteDown, max(wait.Since, found.lane.route.since)
	case found.lane != nil && found.lane.cause != "":
		wait.Cause, wait.Since = queue.RemoteFull, found.lane.since
	case found.lane != nil:
		wait.Cause = queue.Forwarding
	}
	explanation := Explanation{
		Message: wait.Position, Cause: wait.Cause, Blocker: wait.Blocker, Consumer: describeConsumer(wait.Consumer),
		Group: wait.Group, Since: wait.Since, Until: wait.Until,
	}
	explanation.Summary, explanation.Remedy = found.word(&explanation)
	return explanation, nil
}

// backlogOf returns where the messages for a queue that is hosted elsewhere wait.
func (e *Engine) backlogOf(relay *destination) *destination {
	for _, name := range sortedKeys(e.routes) {
		if lane := e.queues[laneName(name, relay)]; lane != nil {
			if messages, _ := lane.queue.Depth(); messages > 0 {
				return lane
			}
		}
	}
	return relay
}

func (d *destination) word(x *Explanation) (summary, remedy string) {
	consumer := "a consumer"
	if x.Consumer != nil {
		consumer = fmt.Sprintf("consumer %d of the client %q (%d unsettled)", x.Consumer.ID, x.Consumer.ClientID, x.Consumer.Unsettled)
	}
	until := time.UnixMilli(x.Until).UTC().Format(time.RFC3339)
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
			return fmt.Sprintf("Open transactions hold %d messages for the queue.", d.staging.messages), "Have the senders commit."
		}
		return "It was consumed by " + consumer + ", in a transaction that is still open.", "Have the client commit or roll back, or close its connection."
	case queue.InFlight:
		return "It is with " + consumer + ".", "Let that consumer settle it, or close it; hold_limit does that unaided."
	case queue.Paused:
		return "An operator has paused the queue.", "Resume the queue."
	case queue.Isolated:
		return "Connections were lost with messages on them, so " + consumer + " gets them singly.", "Wait: this ends when the culprit is found."
	case queue.Evaluating:
		return "A new selector is still passing over the backlog.", "Wait."
	case queue.Dispatching:
		return "It is about to be delivered.", "None is needed."
	case queue.NoHost:
		return "It waits to be forwarded: " + cmp.Or(d.relay.reason, "its turn has not come") + ".", "Bring the targets up, or create the queue on the broker that should host it."
	case queue.RouteDown:
		if !d.lane.route.configured {
			return "Its target, " + d.target + ", is no longer configured.", "Add the target again, or retry these messages so that they take the present routes."
		}
		return "The route to " + d.lane.describeTarget() + " is down: " + cmp.Or(d.lane.route.cause, "connecting") + ".", "Bring the target or the network back; the route reconnects unaided."
	case queue.RemoteFull:
		return "The target " + d.target + " takes nothing for now: " + d.lane.cause + ".", "Consume from the remote queue or raise its limit; forwarding resumes unaided."
	case queue.Forwarding:
		return "It is being forwarded to " + d.lane.describeTarget() + ".", "None is needed."
	default:
		return "No message waits.", "None is needed."
	}
}
