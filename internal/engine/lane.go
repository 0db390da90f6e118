package engine

import (
	"cmp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

// Lane is the messages for one destination that wait for one target. They go
// in order, whatever their priority, group or delay.
type Lane struct {
	// Address is the destination's. Its Kind is Queue or Topic.
	Address broker.Address

	self  *destination
	route *route
	// offered is set from Pending until its consumer closes.
	offered bool
	// screen has passed the messages before this position.
	screened uint64
	bytes    int64
	// Why the target takes nothing for now, and since when.
	cause string
	since int64
	// refusal is set while Refuse settles a message.
	refusal string
}

func laneName(target string, relay *destination) string {
	return routePrefix + ":" + target + broker.GroupSeparator + relay.carries.Prefixed(relay.topic)
}

func (e *Engine) laneFor(relay *destination, via *route) *destination {
	found := relay.relay.lanes[via]
	if found == nil || found.deleted {
		name := laneName(via.Name, relay)
		if found = e.queues[name]; found == nil {
			found = e.create(definition{kind: broker.Outbox, name: name, topic: relay.topic, carries: relay.carries, target: via.Name}, nil, true)
		}
		relay.relay.lanes[via] = found
	}
	return found
}

// lanePolicy keeps of a destination's policy what applies on the way.
func lanePolicy(rules policy.Policy) policy.Policy {
	kept := policy.Policy{ExpiryQueue: rules.ExpiryQueue, OnFull: rules.OnFull, OrderingWindow: 1}
	if rules.OnFull == policy.DropOldest {
		kept.MaxMessages, kept.MaxBytes = rules.MaxMessages, rules.MaxBytes
	}
	return kept
}

// reviewLane keeps the route's account, and offers the lane to its connection.
func (e *Engine) reviewLane(lane *Lane) {
	messages, bytes := lane.self.queue.Depth()
	lane.route.bytes += bytes - lane.bytes
	if lane.bytes = bytes; messages == 0 {
		lane.cause = ""
	}
	if client := lane.route.client; client != nil && !lane.offered && lane.self.queue.HasReady() && e.screen(lane) {
		lane.offered, lane.screened = true, 0
		if lane.cause == reasonUnheard {
			lane.cause = ""
		}
		e.emit(client, lane).Kind = Pending
	}
}

// ceiling returns the bytes past which a drop-oldest lane sheds.
func (l *Lane) ceiling() int64 {
	return max(l.route.MaxBacklog-(l.route.bytes-l.bytes), l.route.MaxBacklog/laneShare)
}

// OpenLane attaches the one consumer of a lane that was Pending. Settle takes
// Accept once the target has a message. After a refusal that may pass, Stall and
// CloseConsumer return the rest in order, and the lane is Pending again.
func (e *Engine) OpenLane(client *Client, lane *Lane, link any) (*Consumer, *broker.Error) {
	if lane.self.deleted || lane.self.consumers > 0 || client.gone || lane.route.client != client {
		return nil, broker.Refuse(broker.Deleted, "the backlog %q is gone or in use", lane.self.name)
	}
	return e.attach(client, lane.self, &ConsumerOptions{Link: link}), nil
}

// Stall records why the target takes nothing from a lane for now; "" clears it.
func (e *Engine) Stall(lane *Lane, cause string) {
	if lane.cause == "" {
		lane.since = e.now
	}
	lane.cause = cause
}

func (l *Lane) describeTarget() string {
	if l.self.isReplyCarrier() {
		return "the requester's broker"
	}
	return l.route.Name
}

// Refuse settles a lane's message that the target will never take.
func (e *Engine) Refuse(consumer *Consumer, position uint64, cause string) {
	lane := consumer.source.lane
	name := lane.describeTarget()
	if lane.route.heard() {
		name = cmp.Or(lane.route.nodes[0].name, name)
	}
	lane.refusal = "refused by " + name + ": " + abridged(cause)
	e.Settle(consumer, position, Settlement{Outcome: queue.Reject})
}
