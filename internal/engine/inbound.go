package engine

import (
	"log/slog"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

// joinPatienceMillis is how long a broker holds a message back for earlier ones on
// another path, with none of them arriving. They are still accepted afterwards.
const joinPatienceMillis = 60_000

// MaxRouteHeader bounds a route header, in bytes.
const MaxRouteHeader = 128 << 10

// inboundLane is the state of a producer that is another broker's lane.
type inboundLane struct {
	// replies says that the lane is for temporary destinations.
	replies bool
	plans   planCache
	// series is that of its latest message.
	series *series
	// stall is a refusal that may pass. All later sends get it too, so that none
	// overtakes the refused one, until the lane opens a new producer.
	stall *broker.Error
}

// OpenRouteProducer attaches a lane of another broker, for a queue or a topic.
// Its sends have a Route, and create no destination but a topic that retains them.
func (e *Engine) OpenRouteProducer(client *Client, link any, address broker.Address) (*Producer, *broker.Error) {
	if (address.Kind != broker.Queue && address.Kind != broker.Topic) || address.Group != "" {
		return nil, broker.Refuse(broker.Invalid, "a route's link must name a queue or a topic")
	}
	lane := &inboundLane{replies: address.Kind == broker.Queue && IsReplyLane(address.Name)}
	if err := checkDeclared(address.Kind, address.Name); err != nil && !lane.replies {
		return nil, err
	}
	return &Producer{client: client, link: link, address: address, inbound: lane}, nil
}

// routeReceiver takes the messages of other brokers. It drops those that have come
// before, refuses those that have overtaken others, and offers the rest to the publisher.
type routeReceiver struct {
	logger    *slog.Logger
	clock     *clock
	counters  *brokerCounters
	catalog   *catalog
	routes    *routeTable
	returns   *returnPaths
	series    *seriesTable
	trails    record.Trails
	standings *standings
	planner   *planner
	resolver  *resolver
	responder *responder
	publisher *publisher
	logs      *logs

	view message.View
}

func (r *routeReceiver) receive(send *submission) {
	if err := r.readHeader(send); err != nil {
		r.responder.refuse(send, nil, err)
		return
	}
	lane, trail := send.producer.inbound, send.hop.Trail
	cameBack := trail.Passed(r.routes.self)
	// A reply takes one path, and may have to come back if that breaks.
	if cameBack && !lane.replies {
		r.endCircle(send)
		return
	}
	if err := r.findSeries(send); err != nil {
		r.responder.refuse(send, nil, err)
		return
	}
	switch {
	case lane.series.has(send.hop.Number) && !cameBack:
		r.counters.repeats++
		r.responder.confirmUnlogged(send)
	case r.mustWait(lane.series, trail):
		r.responder.refuse(send, nil, broker.Refuse(broker.OutOfOrder, "earlier messages are on their way by another path"))
	default:
		r.accept(send)
	}
}

// readHeader gives a send its hop and its times, or returns why it is refused unseen.
func (r *routeReceiver) readHeader(send *submission) *broker.Error {
	hop, err := record.DecodeHeader(send.Route, r.trails)
	stall := send.producer.inbound.stall
	switch {
	case stall != nil:
		return stall
	case send.Fault != nil:
		return send.Fault
	case err != nil || hop.Trail == nil || hop.Number == 0:
		return broker.Refuse(broker.Malformed, "the message's route header is malformed")
	}
	send.hop = hop
	send.Transaction = nil
	send.Due = hop.Due
	if hop.Expires == 0 {
		send.Expires = 0
	} else {
		// The later of the origin's expiry and that of the remaining ttl, so that a slow clock there drops nothing.
		send.Expires = max(hop.Expires, send.Expires)
	}
	return nil
}

// endCircle answers a message that this broker has forwarded before.
func (r *routeReceiver) endCircle(send *submission) {
	if send.producer.address.Kind == broker.Topic {
		r.responder.confirmUnlogged(send)
		return
	}
	r.responder.refuse(send, nil, broker.Refuse(broker.NotFound, "no broker on its way hosts the queue, and it has been here before"))
}

// findSeries points a send's lane at its series, unless that is new and memory is short.
func (r *routeReceiver) findSeries(send *submission) *broker.Error {
	lane, address := send.producer.inbound, send.producer.address
	key := seriesKey{send.hop.Trail.Origin(), address.Kind, address.Name}
	if err := r.series.admit(key); err != nil {
		return err
	}
	if lane.series == nil || lane.series.gone || lane.series.origin != key.origin {
		lane.series = r.series.get(key)
	}
	lane.series.used = true
	return nil
}

// mustWait reports whether a message is held back for earlier ones that took another path.
func (r *routeReceiver) mustWait(of *series, trail *topology.Trail) bool {
	if !slices.Contains(trail.Waiters, r.routes.self) || of.hasReached(trail.After) {
		return false
	}
	if of.waitingSince == 0 {
		of.waitingSince = r.clock.now
	}
	if r.clock.now-of.waitingSince < joinPatienceMillis {
		return true
	}
	r.logger.Warn("no longer waiting for earlier messages on another path", "destination", of.name, "origin", trail.Names[0])
	return false
}

func (r *routeReceiver) accept(send *submission) {
	to, err := r.destinationOf(send)
	switch {
	case err != nil:
		r.responder.refuse(send, nil, err)
	case to == nil:
		r.responder.dropReply(send)
	default:
		r.publisher.stampOrdering(to, send)
		r.publisher.offer(send, to)
	}
}

// destinationOf returns neither only for a reply whose temporary destination is gone.
func (r *routeReceiver) destinationOf(send *submission) (*destination, *broker.Error) {
	producer := send.producer
	switch {
	case producer.inbound.replies:
		return r.replyDestination(send)
	case producer.address.Kind == broker.Topic:
		return r.topicOf(send), nil
	default:
		return r.queueOf(producer, send.hop.Trail)
	}
}

func (r *routeReceiver) topicOf(send *submission) *destination {
	producer := send.producer
	if found := r.catalog.topics[producer.address.Name]; found != nil {
		return found.base()
	}
	if producer.last.to == nil || producer.last.version != r.catalog.version {
		producer.last = resolution{to: r.resolver.absentTopic(producer.address.Name), version: r.catalog.version}
	}
	if r.logs.wantsTopic(producer.last.to, send) {
		return r.resolver.registrar.createNamed(broker.Topic, producer.address.Name, record.Claimed)
	}
	return producer.last.to
}

// queueOf returns the queue if this broker is the message's host, and else its transit queue.
func (r *routeReceiver) queueOf(producer *Producer, trail *topology.Trail) (*destination, *broker.Error) {
	name := producer.address.Name
	if plan := r.planner.plan(&producer.inbound.plans, broker.Queue, name, trail); plan.action == topology.DeliverHere {
		hosted := r.catalog.backlogs[name].base()
		r.standings.raise(hosted, record.Unclaimed)
		return hosted, nil
	}
	if producer.last.to == nil || producer.last.to.deleted {
		transit, err := r.resolver.queueTransit(name)
		if err != nil {
			return nil, err
		}
		producer.last.to = transit
	}
	return producer.last.to, nil
}

// claimNumber notes that another broker's message is stored, or needs no storing,
// and puts its number into the publication that says so.
func (s *submission) claimNumber(published *record.Publication) {
	of := s.producer.inbound.series
	of.claimed.add(s.hop.Number)
	of.waitingSince = 0
	published.Hop = record.Hop{Trail: s.hop.Trail, Number: s.hop.Number}
	published.RoutedKind = of.kind
	published.RoutedName = append(published.RoutedName[:0], of.name...)
}
