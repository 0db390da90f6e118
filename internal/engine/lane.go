package engine

import (
	"cmp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/topology"
)

// Lane is the messages for one destination that wait for one target. They go
// in order, whatever their priority, group or delay. Its stored kind, which
// operators see, is broker.Outbox.
type Lane struct {
	// Address is the destination's. Its Kind is Queue or Topic.
	Address broker.Address

	backlog *backlog
	route   *route
	// offered is set from Pending until its consumer closes. It counts only while offeredTo is the route's connections.
	offered   bool
	offeredTo uint64
	// screened is the position before which laneKeeper.screen has passed the messages.
	screened uint64
	// bytes is its part of the route's.
	bytes int64
	// cause is why the target takes nothing for now, and since when it has not.
	cause string
	since int64
}

func laneName(target string, carried broker.Address) string {
	return routePrefix + ":" + target + broker.GroupSeparator + carried.Kind.Prefixed(carried.Name)
}

// OpenLane attaches the one consumer of a lane that was Pending. Settle takes
// Accept once the target has a message. After a refusal that may pass, Stall and
// CloseConsumer return the rest in order, and the lane is Pending again.
func (e *Engine) OpenLane(client *Client, lane *Lane, link any) (*Consumer, *broker.Error) {
	source := lane.backlog
	if source.deleted || source.consumers > 0 || client.gone || lane.route.client != client {
		return nil, broker.Refuse(broker.Deleted, "the backlog %q is gone or in use", source.Name)
	}
	return e.consumers.attach(client, source, &ConsumerOptions{Link: link}), nil
}

// Stall records why the target takes nothing from a lane for now; "" clears it.
func (e *Engine) Stall(lane *Lane, cause string) { lane.setCause(cause, e.clock.now) }

// Refuse settles a lane's message that the target will never take.
func (e *Engine) Refuse(consumer *Consumer, position uint64, cause string) {
	source := consumer.source
	if source.deleted {
		return
	}
	lane := source.asLane()
	name := cmp.Or(lane.route.brokerName(), lane.describeTarget())
	source.wake()
	source.queue.Reject(consumer.at, position, queue.Rejection{Description: "refused by " + name + ": " + abridged(cause)}, e.clock.now)
}

func (l *Lane) setCause(cause string, now int64) {
	if l.cause == "" {
		l.since = now
	}
	l.cause = cause
}

func (l *Lane) isOffered() bool { return l.offered && l.offeredTo == l.route.connections }

// ceiling returns the bytes past which a drop-oldest lane sheds.
func (l *Lane) ceiling() int64 {
	otherLanes := l.route.bytes - l.bytes
	return max(l.route.MaxBacklog-otherLanes, l.route.MaxBacklog/laneShare)
}

func (l *Lane) describeTarget() string {
	if l.backlog.carriesReplies() {
		return "the requester's broker"
	}
	return l.route.Name
}

// laneKeeper offers the lanes that have messages to their routes' connections.
type laneKeeper struct {
	clock     *clock
	meter     *meter
	notifier  *notifier
	scheduler *scheduler
	routes    *routeTable
	mover     *mover
}

// review takes a lane that has changed.
func (k *laneKeeper) review(lane *Lane, limit int) {
	depth := lane.backlog.depth()
	lane.route.bytes += depth.bytes - lane.bytes
	lane.bytes = depth.bytes
	if depth.messages == 0 {
		lane.cause = ""
	}
	client := lane.route.client
	if client == nil || lane.isOffered() || !lane.backlog.queue.HasReady() || !k.screen(lane, limit) {
		return
	}
	lane.offered = true
	lane.offeredTo = lane.route.connections
	lane.screened = 0
	if lane.cause == topology.ReasonUnheard {
		lane.cause = ""
	}
	k.notifier.emit(client, lane, Pending)
}

// screen reports whether a lane may be opened. Its messages that have no host
// entered it on older news of the target. If the target turns out not to take
// those, they go to the error queue here, a slice at a time.
func (k *laneKeeper) screen(lane *Lane, limit int) (passed bool) {
	source, network, target := lane.backlog, k.routes.network, lane.route.target()
	if lane.Address.Kind != broker.Queue || source.carriesReplies() || network.TakesUnhosted(target) {
		return true
	}
	k.meter.spend(planWork)
	ahead := network.Reach(lane.Address, nil, target)
	if ahead.Host(lane.Address.Name) != nil {
		return true
	}
	unhosted, more := k.nextUnhosted(lane, limit)
	if len(unhosted) > 0 && !ahead.Complete() {
		lane.screened = unhosted[0]
		lane.setCause(topology.ReasonUnheard, k.clock.now)
		k.scheduler.stall(source)
		return false
	}
	for _, position := range unhosted {
		durable := source.queue.Claim(position)
		k.mover.giveUp(source, position, topology.ReasonUnhosted, durable)
	}
	if more {
		source.listIn(&k.scheduler.unfinished)
	}
	return !more
}

// nextUnhosted advances screened by a slice, and returns the messages in it that have no host.
func (k *laneKeeper) nextUnhosted(l *Lane, limit int) (unhosted []uint64, more bool) {
	looked := 0
	for position := range l.backlog.queue.Waiting(l.screened) {
		if looked == limit {
			return unhosted, true
		}
		looked++
		k.meter.spend(1)
		l.screened = position + 1
		if trail := l.backlog.hopAt(position).Trail; trail != nil && trail.Host.IsZero() {
			unhosted = append(unhosted, position)
		}
	}
	return unhosted, false
}
