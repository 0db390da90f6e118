package simulation

import (
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

// route is the connection from the edge to the hub. What is on it is lost when it is cut.
type route struct {
	to                *node
	sender, receiver  *engine.Client
	nearSide, farSide mailbox
	// After a refusal it pauses until the next tick.
	refusedAt int64
}

type mailbox struct{ events []engine.Event }

// Post frees a blob at once, since that event may come after the route is cut.
func (m *mailbox) Post(events []engine.Event) []engine.Event {
	for _, event := range events {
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
}

func (w *world) cutRoute() {
	r := w.route
	if w.route = nil; r == nil {
		return
	}
	if w.edge.alive() {
		w.edge.engine.Disconnect(r.sender, engine.Orderly)
		w.edge.step()
	}
	if r.to.alive() {
		r.to.engine.Disconnect(r.receiver, engine.Orderly)
		r.to.step()
	}
	for _, event := range r.nearSide.events {
		event.Body.Release()
	}
}

// carry moves up to limit events each way, and reports whether any moved.
func (w *world) carry(limit int) (moved bool) {
	edge, hub := w.edge, w.server()
	if !edge.alive() || !edge.serving || hub == nil {
		return false
	}
	if w.route == nil {
		r := &route{to: hub}
		r.sender, _ = edge.engine.Connect(engine.ClientOptions{ID: "route", Outlet: &r.nearSide})
		r.receiver, _ = hub.engine.Connect(engine.ClientOptions{ID: "route", Outlet: &r.farSide})
		hub.engine.Watch(r.receiver, nil)
		w.allow(edge.engine.Learn("hub", hub.engine.Advert()))
		edge.engine.RouteUp("hub", r.sender)
		w.route, moved = r, true
	}
	for r := w.route; limit > 0 && r.refusedAt != w.now && edge.alive() && hub.alive() && len(r.nearSide.events)+len(r.farSide.events) > 0; limit-- {
		if event, found := r.farSide.take(); found {
			w.answerRoute(&event)
		}
		if event, found := r.nearSide.take(); found {
			w.forward(&event)
		}
		moved = true
	}
	edge.step()
	hub.step()
	return moved
}

func (w *world) forward(event *engine.Event) {
	edge, r := w.edge.engine, w.route
	var err *engine.Error
	if event.Kind == engine.Pending {
		link := &lane{lane: event.Link.(*engine.Lane)}
		link.consumer, err = edge.OpenLane(r.sender, link.lane, link)
		w.allow(err)
		link.producer, err = r.to.engine.OpenRouteProducer(r.receiver, link, link.lane.Address)
		w.allow(err)
		edge.Flow(link.consumer, queue.Grant{Messages: 1 << 40, Window: 1 << 60}, 0)
		return
	}
	defer event.Body.Release()
	if link := event.Link.(*lane); !link.closed {
		m, failure := w.read(&event.Body)
		if w.edge.fail(failure); failure == nil {
			w.count("forwarded")
			send := w.prepare(r.to, m)
			send.Token, send.Durable, send.Route = event.Delivery.Position, event.Delivery.Durable, event.AppendRouteHeader(nil)
			r.to.engine.Send(link.producer, send)
		}
	}
}

func (w *world) answerRoute(event *engine.Event) {
	edge := w.edge.engine
	link, _ := event.Link.(*lane)
	switch {
	case event.Kind == engine.Changed:
		w.allow(edge.Learn("hub", w.route.to.engine.Advert()))
	case link.closed:
	case event.Kind == engine.Confirmed:
		for position := range uint64(event.Count) {
			edge.Settle(link.consumer, event.Token+position, engine.Settlement{})
		}
	case event.Err.Passing():
		link.closed, w.route.refusedAt = true, w.now
		edge.Stall(link.lane, event.Err.Text)
		w.allow(edge.CloseConsumer(link.consumer, false))
	default:
		w.violate("the hub refused a routed message for good: %v", event.Err)
	}
}
