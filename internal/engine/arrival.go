package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
)

// arrivals is the state of a producer that is another broker's lane.
type arrivals struct {
	// replies says that the lane is for temporary destinations.
	replies bool
	plans   plans
	stream  *stream
	// Set by a refusal that may pass. All later sends get it too, so that none
	// overtakes the refused one, until the lane opens a new producer.
	stall *broker.Error
}

// OpenRouteProducer attaches a lane of another broker, for a queue or a topic.
// Its sends have a Route, and create no destination.
func (e *Engine) OpenRouteProducer(client *Client, link any, address broker.Address) (*Producer, *broker.Error) {
	if (address.Kind != broker.Queue && address.Kind != broker.Topic) || address.Group != "" {
		return nil, broker.Refuse(broker.Invalid, "a route's link must name a queue or a topic")
	}
	state := &arrivals{replies: address.Kind == broker.Queue && IsReplyLane(address.Name)}
	if err := checkDeclared(address.Kind, address.Name); err != nil && !state.replies {
		return nil, err
	}
	return &Producer{client: client, link: link, address: address, arrivals: state}, nil
}

// arrive is Send for a message from another broker.
func (e *Engine) arrive(producer *Producer, send *Send) {
	state, address := producer.arrivals, producer.address
	fields := decoder{rest: send.Route}
	send.hop, send.Transaction = fields.hop(e.trails), nil
	send.Due, send.Expires = send.hop.due, routedExpiry(send)
	from := send.hop.trail
	switch {
	case state.stall != nil:
		e.refuseSend(producer, nil, send, state.stall)
		return
	case send.Fault != nil:
		e.refuseSend(producer, nil, send, send.Fault)
		return
	case fields.err != nil || from == nil || send.hop.number == 0:
		e.refuseSend(producer, nil, send, broker.Refuse(broker.Malformed, "the message's route header is malformed"))
		return
	case state.replies:
		// A reply takes one path, and may have to come back if that breaks.
	case from.passed(e.self) && address.Kind == broker.Queue:
		e.refuseSend(producer, nil, send, broker.Refuse(broker.NotFound, "no broker on its way hosts the queue, and it has been here before"))
		return
	case from.passed(e.self):
		e.dismiss(producer, send)
		return
	}
	key := streamKey{from.path[0], address.Kind, address.Name}
	if err := e.memoryRoom(); err != nil && e.streams[key] == nil {
		e.refuseSend(producer, nil, send, err)
		return
	}
	if state.stream == nil || state.stream.origin != key.origin {
		state.stream = e.stream(key)
	}
	switch flow := state.stream; {
	case flow.claimed.has(send.hop.number) && !from.passed(e.self):
		e.counters.repeats++
		e.dismiss(producer, send)
	case e.mustWait(flow, from):
		e.refuseSend(producer, nil, send, broker.Refuse(broker.OutOfOrder, "earlier messages are on their way by another path"))
	default:
		e.admitArrival(producer, send)
	}
}

// routedExpiry takes the later of the sender's expiry and that of the message's
// remaining ttl, so that a sender's slow clock drops nothing.
func routedExpiry(send *Send) int64 {
	if send.hop.expires == 0 {
		return 0
	}
	return max(send.hop.expires, send.Expires)
}

func (e *Engine) admitArrival(producer *Producer, send *Send) {
	switch to, err := e.arrivalTarget(producer, send); {
	case err != nil:
		e.refuseSend(producer, nil, send, err)
	case to == nil:
		e.dropReply(producer, send)
	default:
		e.stampOrdering(to, send)
		e.offer(producer, to, send)
	}
}

func (e *Engine) mustWait(flow *stream, from *trail) bool {
	if flow.claimed.highest() >= from.after || !slices.Contains(from.waiters, e.self) {
		return false
	}
	if flow.waitingSince == 0 {
		flow.waitingSince = e.now
	}
	if e.now-flow.waitingSince < joinPatienceMillis {
		return true
	}
	e.Logger.Warn("no longer waiting for earlier messages on another path", "destination", flow.name, "origin", from.names[0])
	return false
}

// arrivalTarget returns nil only for a reply whose temporary destination is gone.
func (e *Engine) arrivalTarget(producer *Producer, send *Send) (*destination, *broker.Error) {
	address, from := producer.address, send.hop.trail
	if producer.arrivals.replies {
		return e.replyTarget(address.Name, send)
	}
	if address.Kind == broker.Topic {
		if found := e.topics[address.Name]; found != nil {
			return found, nil
		}
		if producer.target == nil || producer.target.kind != broker.Topic {
			producer.target = e.absentTopic(address.Name)
		}
		return producer.target, nil
	}
	if e.planFor(&producer.arrivals.plans, broker.Queue, address.Name, from).action == deliverHere {
		hosted := e.queues[address.Name]
		e.raiseStanding(hosted, unclaimed)
		return hosted, nil
	}
	if producer.target == nil || producer.target.deleted {
		relay, err := e.limitedRelay(address.Name)
		if err != nil {
			return nil, err
		}
		producer.target = relay
	}
	return producer.target, nil
}

// absentTopic stands in for a topic that does not exist here. Wildcard
// subscriptions still get its messages, and so do the targets.
func (e *Engine) absentTopic(name string) *destination {
	rules := e.Policy(name)
	rules.DuplicateWindow = 0
	return &destination{definition: definition{kind: broker.Topic, name: name}, engine: e, policy: rules, durable: true, counters: &e.counters.absentTopics}
}

// noteArrival adds to the publication of a routed send what is logged of its way.
func (e *Engine) noteArrival(producer *Producer, send *Send, p *publication) {
	if producer.arrivals.stream.claimed.doubts(send.hop.number) {
		p.message.Attempts.Deliveries = 1
	}
	producer.claimArrival(send, p)
	// The record of a message that is not durable is lost in a crash. A copy that
	// came afterwards would pass for new, so its arrival is stored before any consumer sees it.
	if !p.message.Durable && slices.ContainsFunc(e.targets, func(each *destination) bool { return each.relay == nil && each.owner == nil }) {
		e.appendSeen(producer, send, true)
	}
}

func (e *Engine) appendSeen(producer *Producer, send *Send, durable bool) {
	seen := &e.seen
	producer.claimArrival(send, seen)
	e.append(e.begin(recordSeen).publication(seen), durable)
}

// claimArrival notes that a routed send is stored, or needs no storing.
func (producer *Producer) claimArrival(send *Send, p *publication) {
	flow := producer.arrivals.stream
	flow.claimed.add(send.hop.number)
	flow.waitingSince = 0
	p.hop, p.streamKind = hop{trail: send.hop.trail, number: send.hop.number}, flow.kind
	p.streamName = append(p.streamName[:0], flow.name...)
}
