package engine_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

// network is brokers whose routes are played by the test, a message at a time.
type network struct {
	testing.TB
	random  *rand.Rand
	brokers []*rig
	wires   []*wire
}

// wire is one route's connection. What is on it is lost when it is cut.
type wire struct {
	from, to          *rig
	sender, receiver  *engine.Client
	up, dead          bool
	lanes             []*wireLane
	fromSide, farSide mailbox
}

type mailbox struct{ events []engine.Event }

func (m *mailbox) Post(events []engine.Event) []engine.Event {
	m.events = append(m.events, events...)
	return events
}

type wireLane struct {
	lane     *engine.Lane
	consumer *engine.Consumer
	producer *engine.Producer
	closed   bool
}

// newNetwork takes routes as "a>b".
func newNetwork(t testing.TB, seed uint64, maxBacklog int64, routes ...string) *network {
	n := &network{TB: t, random: rand.New(rand.NewPCG(seed, 2))}
	for _, each := range routes {
		from, to, _ := strings.Cut(each, ">")
		for _, name := range []string{from, to} {
			if n.broker(name) == nil {
				n.brokers = append(n.brokers, &rig{
					TB: t, name: name, disk: simdisk.New(seed), rules: policy.Default(), now: startTime,
					routing: engine.Routing{Topics: []string{"#"}, ErrorQueue: "errors"},
				})
			}
		}
		source := n.broker(from)
		source.routing.Targets = append(source.routing.Targets, engine.Target{Name: to, MaxBacklog: maxBacklog})
		n.wires = append(n.wires, &wire{from: source, to: n.broker(to)})
	}
	for _, each := range n.brokers {
		each.boot()
	}
	return n
}

func (n *network) broker(name string) *rig {
	for _, each := range n.brokers {
		if each.name == name {
			return each
		}
	}
	return nil
}

func (w *wire) cut() {
	if w.sender != nil {
		w.from.Disconnect(w.sender, engine.Orderly)
		w.to.Disconnect(w.receiver, engine.Orderly)
		w.from.step()
		w.to.step()
	}
	for index := range w.fromSide.events {
		w.fromSide.events[index].Body.Release()
	}
	w.sender, w.lanes, w.fromSide.events, w.farSide.events = nil, nil, nil, nil
}

func (n *network) crash(broker *rig) {
	survivor := broker.disk.Crash(n.random.Uint64())
	for _, each := range n.wires {
		if each.from == broker || each.to == broker {
			each.cut()
		}
	}
	broker.disk = survivor
	broker.boot()
}

func (n *network) setDead(name string, dead bool) {
	for _, each := range n.wires {
		if each.from.name == name || each.to.name == name {
			each.cut()
			each.dead = dead
		}
	}
}

// carry moves up to limit events each way, and reports whether any moved.
func (w *wire) carry(limit int) (moved bool) {
	if w.dead {
		return false
	}
	if w.sender == nil {
		w.sender, _ = w.from.Connect(engine.ClientOptions{ID: "route", Sink: &w.fromSide})
		w.receiver, _ = w.to.Connect(engine.ClientOptions{ID: "route", Sink: &w.farSide})
		w.to.Watch(w.receiver, nil)
		w.up = false
		w.advertise()
		moved = true
	}
	for ; limit > 0 && len(w.fromSide.events)+len(w.farSide.events) > 0; limit-- {
		moved = true
		if len(w.farSide.events) > 0 {
			w.answer(&w.farSide.events[0])
			w.farSide.events = w.farSide.events[1:]
		}
		if len(w.fromSide.events) > 0 {
			w.send(&w.fromSide.events[0])
			w.fromSide.events = w.fromSide.events[1:]
		}
	}
	return moved
}

// advertise sends an advert once it is stored, as the gateway does, so that no crash takes one back.
func (w *wire) advertise() { w.to.Barrier(w.receiver, w.to.Advert(), 0) }

func (w *wire) send(event *engine.Event) {
	var err *broker.Error
	if event.Kind == engine.Pending {
		link := &wireLane{lane: event.Link.(*engine.Lane)}
		link.consumer, err = w.from.OpenLane(w.sender, link.lane, link)
		if err != nil && link.lane.IsDeleted() {
			return
		}
		w.from.allow(err)
		link.producer, err = w.to.OpenRouteProducer(w.receiver, link, link.lane.Address)
		w.from.allow(err)
		w.from.grant(link.consumer, 1<<40)
		return
	}
	link := event.Link.(*wireLane)
	if event.Kind == engine.Evicted {
		link.closed = true
	} else if !link.closed {
		bytes, failure := event.Body.Bytes()
		w.from.must(failure)
		w.to.Send(link.producer, &engine.Send{
			Token: event.Delivery.Position, Wire: bytes, Size: int64(len(bytes)), Durable: event.Delivery.Durable, Route: event.AppendRouteHeader(nil),
		})
	}
	event.Body.Release()
}

func (w *wire) answer(event *engine.Event) {
	link, _ := event.Link.(*wireLane)
	switch {
	case event.Kind == engine.Changed:
		w.advertise()
	case event.Kind == engine.Stored:
		w.from.allow(w.from.Learn(w.to.name, event.Link.([]byte)))
		if !w.up {
			w.up = true
			w.from.RouteUp(w.to.name, w.sender)
		}
	case link.closed:
	case event.Kind == engine.Confirmed:
		for position := range uint64(event.Count) {
			w.from.Settle(link.consumer, event.Token+position, engine.Settlement{})
		}
	case event.Err.Passing():
		link.closed = true
		w.from.Stall(link.lane, event.Err.Text)
		w.from.allow(w.from.CloseConsumer(link.consumer, false))
	default:
		w.from.Refuse(link.consumer, event.Token, event.Err.Text)
	}
}

// run carries until the network is quiet, or for some rounds, and reports which.
func (n *network) run(rounds int) (quiet bool) {
	for ; rounds > 0 && !quiet; rounds-- {
		quiet = true
		for _, each := range n.brokers {
			each.events = each.settle()
		}
		for _, each := range n.wires {
			quiet = !each.carry(1000) && quiet
		}
	}
	return quiet
}

func (n *network) rest() {
	n.Helper()
	if !n.run(500) {
		n.Fatal("the links do not go quiet")
	}
}

// wait lets time pass on every broker.
func (n *network) wait(millis int64) {
	n.Helper()
	for _, each := range n.brokers {
		each.advance(millis)
	}
	n.rest()
}

// stumble does one random step, which may be a fault.
func (n *network) stumble() {
	broker, link := pick(n.random, n.brokers...), pick(n.random, n.wires...)
	switch roll := n.random.IntN(100); {
	case roll < 2:
		n.crash(broker)
	case roll < 5:
		link.cut()
	case roll < 8:
		broker.tidy()
	case roll < 9:
		broker.store.Idle()
	case roll < 35:
		broker.flush()
		broker.step()
	case roll < 50:
		broker.step()
	default:
		link.carry(n.random.IntN(8))
	}
}

// sendNumbers sends the numbers in [first, last], and returns the first refusal.
func (r *rig) sendNumbers(address string, first, last int, edit func(*engine.Send)) *broker.Error {
	r.Helper()
	client := r.connect("sender")
	defer r.Disconnect(client, engine.Orderly)
	producer := r.producer(client, address)
	for number := first; number <= last; number++ {
		send := r.numbered(number, "", 1000)
		if edit != nil {
			edit(send)
		}
		r.Send(producer, send)
		for _, event := range r.settle() {
			if event.Kind == engine.Refused {
				return event.Err
			}
		}
	}
	return nil
}

func (r *rig) expect(address string, first, last int) {
	r.Helper()
	var want []int
	for number := first; number <= last; number++ {
		want = append(want, number)
	}
	if got := r.drain(address); !slices.Equal(got, want) {
		r.Fatalf("%s on %s has %v, want %d to %d", address, r.name, got, first, last)
	}
}

func (r *rig) why(name string, position uint64, want queue.Cause) engine.Explanation {
	r.Helper()
	r.events = r.settle()
	explanation, err := r.Why(name, position)
	r.allow(err)
	if explanation.Cause != want || explanation.Summary == "" || explanation.Remedy == "" {
		r.Fatalf("got %+v, want the cause %q", explanation, want)
	}
	return explanation
}

// Advert, Learn and LearnReturnPaths each do at once what the engine's owner does in steps.

func (r *rig) Advert() []byte { return r.Describe().Advert() }

func (r *rig) Learn(target string, advert []byte) *broker.Error {
	heard, err := engine.ReadAdvert(advert)
	if err != nil {
		return err
	}
	return r.Engine.Learn(target, heard)
}

func (r *rig) LearnReturnPaths(client *engine.Client, listed []byte) *broker.Error {
	heard, err := engine.ReadReturnPaths(listed)
	if err != nil {
		return err
	}
	return r.Engine.LearnReturnPaths(client, heard)
}
