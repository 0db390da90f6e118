package simulation

import (
	"bytes"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

// route is the connection that the edge makes to the hub. Replies come back along it. What is on it is lost when it is cut.
type route struct {
	edge, hub routeEnd
	// After a refusal it pauses until the next tick.
	refusedAt int64
}

type routeEnd struct {
	mailbox
	node       *node
	connection *engine.Client
}

type mailbox struct {
	events []engine.Event
	// tally is that of the run at this end of a route.
	tally *tally
}

// Post frees a blob and counts a confirmation at once, since those events may come after the route is cut.
func (m *mailbox) Post(events []engine.Event) []engine.Event {
	for _, event := range events {
		if link, isLane := event.Link.(*lane); isLane && event.Kind == engine.Confirmed {
			for position := range uint64(event.Count) {
				link.noteConfirmed(m.tally, event.Token+position)
			}
		}
		if event.Kind == engine.Abandoned {
			event.Blob.Abort()
		} else {
			m.events = append(m.events, event)
		}
	}
	return events
}

func (m *mailbox) take() (event engine.Event, found bool) {
	if found = len(m.events) > 0; found {
		event, m.events = m.events[0], m.events[1:]
	}
	return event, found
}

type lane struct {
	lane     *engine.Lane
	consumer *engine.Consumer
	producer *engine.Producer
	closed   bool
	// carried is by position.
	carried map[uint64]passage
}

// passage is one crossing of the route.
type passage struct {
	message *message
	// repeat says that the other end may have had it before, and unwanted that it is a reply whose requester has gone.
	repeat, unwanted bool
}

func (l *lane) noteConfirmed(receiver *tally, position uint64) {
	carried := l.carried[position]
	if r := carried.message.asReply; r != nil {
		r.noteArrival(receiver, carried)
	} else {
		receiver.noteConfirmed(l.lane.Address.Name, carried.repeat)
	}
}

func (w *world) openRoute(hub *node) {
	r := &route{edge: routeEnd{node: w.edge}, hub: routeEnd{node: hub}}
	for _, end := range []*routeEnd{&r.edge, &r.hub} {
		end.tally = w.tallies[end.node]
		end.connection, _ = end.node.engine.Connect(engine.ClientOptions{ID: "route", Sink: &end.mailbox})
	}
	hub.engine.Watch(r.hub.connection, nil)
	w.advertise(hub)
	w.edge.engine.RouteUp("hub", r.edge.connection)
	paths, err := engine.ReadReturnPaths(w.edge.engine.ReturnPaths())
	w.allow(err)
	w.allow(hub.engine.LearnReturnPaths(r.hub.connection, paths))
	w.route = r
}

func (w *world) advertise(hub *node) {
	heard, err := engine.ReadAdvert(hub.engine.Describe().Advert())
	w.allow(err)
	w.allow(w.edge.engine.Learn("hub", heard))
}

func (w *world) cutRoute() {
	r := w.route
	if r == nil {
		return
	}
	w.route = nil
	for _, end := range []*routeEnd{&r.edge, &r.hub} {
		if end.node.alive() {
			end.node.engine.Disconnect(end.connection, engine.Orderly)
			end.node.step()
		}
		for _, event := range end.events {
			event.Body.Release()
		}
	}
}

// carry moves up to limit events each way, and reports whether any moved.
func (w *world) carry(limit int) (moved bool) {
	edge, hub := w.edge, w.server()
	if !edge.alive() || !edge.serving || hub == nil || w.outage {
		return false
	}
	if w.route == nil {
		w.openRoute(hub)
		moved = true
	}
	for r := w.route; limit > 0 && r.refusedAt != w.now && edge.alive() && hub.alive() && len(r.edge.events)+len(r.hub.events) > 0; limit-- {
		w.cross(&r.hub, &r.edge)
		w.cross(&r.edge, &r.hub)
		moved = true
	}
	edge.step()
	hub.step()
	return moved
}

// cross takes one end's next event, if it has any, to the other end.
func (w *world) cross(from, to *routeEnd) {
	event, found := from.take()
	if !found {
		return
	}
	defer event.Body.Release()
	link, _ := event.Link.(*lane)
	switch {
	case event.Kind == engine.Changed:
		w.advertise(from.node)
	case event.Kind == engine.Pending:
		w.openLane(event.Link.(*engine.Lane), from, to)
	case link.closed:
	case event.Kind == engine.Evicted && event.Err.Code == broker.Deleted:
		w.count("empty lane deleted")
		link.closed = true
	case event.Kind == engine.Delivered:
		w.forward(link, &event, from.node, to.node)
	case event.Kind == engine.Confirmed:
		for position := range uint64(event.Count) {
			to.node.engine.Settle(link.consumer, event.Token+position, engine.Settlement{})
			to.tally.forwarded++
		}
	case event.Err.Passing():
		link.closed, w.route.refusedAt = true, w.now
		to.node.engine.Stall(link.lane, event.Err.Text)
		w.allow(to.node.engine.CloseConsumer(link.consumer, false))
	default:
		w.violate("%s ended a lane for good: %v", from.node.name, event.Err)
	}
}

func (w *world) openLane(pending *engine.Lane, from, to *routeEnd) {
	if from.node != w.edge && !engine.IsReplyLane(pending.Address.Name) {
		w.violate("the hub has opened a lane for %v to the edge, which takes only replies", pending.Address)
	}
	link := &lane{lane: pending, carried: map[uint64]passage{}}
	var err *broker.Error
	link.consumer, err = from.node.engine.OpenLane(from.connection, pending, link)
	if err != nil && w.routingShare != 0 {
		// Its messages may have expired, and it has then been deleted. A lane that is left behind fails the audit.
		return
	}
	w.allow(err)
	link.producer, err = to.node.engine.OpenRouteProducer(to.connection, link, pending.Address)
	w.allow(err)
	from.node.engine.Flow(link.consumer, queue.Grant{Messages: 1 << 40, Window: 1 << 60}, 0)
}

func (w *world) forward(link *lane, event *engine.Event, from, to *node) {
	m, err := w.read(&event.Body)
	if err != nil {
		from.fail(err)
		return
	}
	w.count("forwarded")
	m.forwards++
	link.carried[event.Delivery.Position] = passage{message: m, repeat: m.forwards > 1, unwanted: m.asReply != nil && m.asReply.to.gone()}
	// A reply's address is in the bytes that its broker has stored.
	wire, err := event.Body.Bytes()
	w.must(err)
	send := w.prepare(to, m)
	send.Wire, send.Size = bytes.Clone(wire), event.Delivery.Size
	send.Token, send.Durable, send.Route = event.Delivery.Position, event.Delivery.Durable, event.AppendRouteHeader(nil)
	to.engine.Send(link.producer, send)
}
