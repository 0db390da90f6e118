package engine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func (r *rig) bundle(client *engine.Client, link any, text string, prefetch int) *engine.Consumer {
	r.Helper()
	address := r.address("queue://" + text)
	opened, refusal := r.OpenConsumer(client, engine.ConsumerOptions{
		Link: link, Address: address, Parts: address.Parts(), Prefetch: prefetch, MayRead: func(string) bool { return true },
	})
	r.allow(refusal)
	return opened
}

func (r *rig) declareMany(count int) {
	for index := range count {
		r.allow(r.Declare(broker.Queue, fmt.Sprint("p.", index)))
	}
	r.settle()
}

// bundleLink is the other end of a bundle, which checks each delivery against what it has allowed.
type bundleLink struct {
	consumer           *engine.Consumer
	prefetch           int
	granted, delivered uint64
	draining           bool
	// held has a copy's name by its position.
	held map[uint64]string
}

// bundleModel has two links that compete for the queues p.0 to p.3.
type bundleModel struct {
	*rig
	random *rand.Rand
	client *engine.Client
	links  [2]*bundleLink
	// left has the copies that are not acknowledged, and positions what each was first delivered as.
	left      map[string]bool
	positions map[string]uint64
	sent      int
}

func (m *bundleModel) open(index int) {
	link := &bundleLink{prefetch: m.random.IntN(4), held: map[uint64]string{}}
	link.consumer = m.bundle(m.client, link, [...]string{"p.*", "p.0,p.1,p.>"}[index], link.prefetch)
	m.links[index] = link
}

func (m *bundleModel) hear(events []engine.Event) {
	for index := range events {
		event := &events[index]
		link, _ := event.Link.(*bundleLink)
		switch {
		case link == nil || !slices.Contains(m.links[:], link):
			event.Body.Release()
		case event.Kind == engine.Delivered:
			m.receive(link, event)
		case event.Kind == engine.Drained:
			link.draining = false
			link.granted = link.delivered
		default:
			m.Fatalf("an event of kind %d: %v", event.Kind, event.Err)
		}
	}
}

func (m *bundleModel) receive(link *bundleLink, event *engine.Event) {
	name, position := fmt.Sprint(m.numberOf(event), " in ", event.Source.Name), event.Delivery.Position
	link.delivered++
	earlier, seen := m.positions[name]
	switch {
	case link.delivered > link.granted || event.Delivery.Number != link.delivered:
		m.Fatalf("delivery %d has the number %d, and %d are granted", link.delivered, event.Delivery.Number, link.granted)
	case link.prefetch > 0 && len(link.held) == link.prefetch:
		m.Fatalf("%s passes the prefetch", name)
	case !m.left[name] || link.held[position] != "" || (seen && earlier != position):
		m.Fatalf("%s comes as %d, which was %d, beside %v", name, position, earlier, link.held)
	}
	link.held[position] = name
	m.positions[name] = position
}

func (m *bundleModel) send() {
	m.sent++
	first := m.random.IntN(4)
	names := []string{fmt.Sprint("p.", first), fmt.Sprint("p.", (first+1)%4)}
	send := m.numbered(m.sent, "red", 10)
	send.Durable = m.random.IntN(2) == 0
	m.Send(m.producer(m.client, "queue://"+names[0]+","+names[1]), send)
	for _, name := range names {
		m.left[fmt.Sprint(m.sent, " in ", name)] = true
	}
}

func (m *bundleModel) end(link *bundleLink, position uint64, outcome queue.Outcome) {
	m.Settle(link.consumer, position, engine.Settlement{Outcome: outcome})
	if outcome == queue.Accept {
		delete(m.left, link.held[position])
	}
	delete(link.held, position)
}

func (m *bundleModel) act(token uint64) {
	index := m.random.IntN(2)
	link := m.links[index]
	switch roll := m.random.IntN(20); {
	case roll < 3:
		m.send()
	case roll < 7 && !link.draining:
		link.granted += uint64(1 + m.random.IntN(5))
		link.draining = m.random.IntN(4) == 0
		m.Flow(link.consumer, queue.Grant{Messages: link.granted, Window: 1 << 60, Drain: link.draining}, token)
	case roll < 14 && len(link.held) > 0:
		position := slices.Sorted(maps.Keys(link.held))[m.random.IntN(len(link.held))]
		m.end(link, position, [...]queue.Outcome{queue.Accept, queue.Accept, queue.Unseen}[m.random.IntN(3)])
	case roll == 14:
		m.allow(m.CloseConsumer(link.consumer, false))
		m.open(index)
	case roll < 17:
		m.Step()
		m.hear(m.take())
	default:
		m.hear(m.settle())
		m.requireRest()
	}
}

// requireRest requires that no drain is open, and that no link has room for a copy that waits.
func (m *bundleModel) requireRest() {
	waiting := len(m.left) - len(m.links[0].held) - len(m.links[1].held)
	for _, link := range m.links {
		hasRoom := link.delivered < link.granted && (link.prefetch == 0 || len(link.held) < link.prefetch)
		if link.draining || (hasRoom && waiting > 0) {
			m.Fatalf("%d copies wait, and a link is at rest as %+v", waiting, *link)
		}
	}
}

func TestBundlesKeepToTheirCreditAndMissNothing(t *testing.T) {
	for seed := range uint64(60) {
		m := &bundleModel{
			rig: newRig(t, seed, policy.Default()), random: rand.New(rand.NewPCG(seed, 0)), left: map[string]bool{}, positions: map[string]uint64{},
		}
		m.client = m.connect("client")
		m.open(0)
		m.open(1)
		for token := range uint64(400) {
			m.act(token)
		}
		m.Step()
		m.Disconnect(m.client, engine.Orderly)
		m.links = [2]*bundleLink{}
		m.hear(m.settle())
		if stored := m.StoredMessages(); int(stored) != len(m.left) {
			t.Fatalf("seed %d: %d messages are stored, and %d are not acknowledged", seed, stored, len(m.left))
		}
		if used := m.Memory.Used(budget.Links) + m.Memory.Used(budget.Unsettled); used != 0 {
			t.Fatalf("seed %d: %d bytes are still charged", seed, used)
		}
	}
}

func TestBundleFindsItsMessagesAfterManyRuns(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	for number := range 2 {
		client := r.connect("sender")
		r.Send(r.producer(client, "a"), r.numbered(number, "red", 10))
		r.Disconnect(client, engine.Orderly)
		r.settle()
		for range 600 {
			r.Start()
		}
		r.settle()
	}
	reader := r.bundle(r.connect("reader"), nil, "a,b", 0)
	r.grant(reader, 2)
	for _, event := range r.settle() {
		event.Body.Release()
		r.Settle(reader, event.Delivery.Position, engine.Settlement{})
	}
	r.settle()
	if stored := r.StoredMessages(); stored != 0 {
		t.Errorf("%d messages are left", stored)
	}
}

func TestWildcardJoinsInSlicesAndIsBounded(t *testing.T) {
	r := newMeasuredRig(t, 1<<30)
	r.declareMany(engine.MaxBundleParts)
	client := r.connect("reader")
	budgettest.Compare(t, r.Memory, budget.Links, func() {
		r.bundle(client, nil, "p.*", 0)
		for more := true; more; more = r.Busy() {
			before := r.Work()
			r.Step()
			if work := r.Work() - before; work > 3*engine.TurnSize {
				t.Fatalf("a step took %d units", work)
			}
		}
	})
	r.allow(r.Declare(broker.Queue, "p.more"))
	events := r.settle()
	if len(events) != 1 || events[0].Kind != engine.Evicted || events[0].Err.Code != broker.LimitExceeded {
		t.Fatalf("a further queue brought %+v", events)
	}
	if used := r.Memory.Used(budget.Links); used != 0 {
		t.Errorf("%d bytes are still charged", used)
	}
}

func TestRefusedCompositeMakesNoPart(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	client, refusal := r.Connect(engine.ClientOptions{Sink: r, MayCreate: func(_ broker.Kind, name string) bool { return name == "a" }})
	r.allow(refusal)
	for _, text := range []string{"a,b", "a,T::g", "a,topic://t.*"} {
		if _, refusal := r.OpenProducer(client, nil, r.address(text)); refusal == nil {
			t.Errorf("%s was taken", text)
		}
	}
	if names := r.Names(broker.Queue); len(names) > 0 {
		t.Errorf("the queues %v were made", names)
	}
}
