package core

import (
	"sync"
	"unsafe"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/pool"
)

// DeliveryMemory is what each Delivered event of a charged Outflow has been charged as budget.Outgoing.
const DeliveryMemory = engine.DeliveryMemory

// eventMemory is what any other event takes, with its part of the slice's spare room.
const eventMemory = int64(unsafe.Sizeof(Event{})) * 3 / 2

var eventPool pool.Slices[Event]

// Mailbox holds a client's events until its writer takes them. Its slices are pooled, so a post allocates
// nothing and an empty mailbox holds nothing.
type Mailbox struct {
	bell signal

	mutex  sync.Mutex
	posted posts

	taken posts // the writer's alone
}

type posts struct {
	events []Event
	routes []byte // that the events point into
	// charged is what account has been charged for the events that are no deliveries.
	charged int64
	account *budget.Account
}

// charge counts events that are no deliveries, until they are taken.
func (p *posts) charge(account *budget.Account, count int) {
	p.account = account
	p.charged += int64(count) * eventMemory
	account.Add(budget.Outgoing, int64(count)*eventMemory)
}

// keepRoute returns a copy of a route header that lasts as long as the events.
func (p *posts) keepRoute(from *engine.Event) []byte {
	if p.routes == nil {
		p.routes = pool.Bytes.Get(64 * cap(p.events))
	}
	start := len(p.routes)
	p.routes = from.AppendRouteHeader(p.routes)
	return p.routes[start:]
}

// NewMailbox returns an empty mailbox.
func NewMailbox() *Mailbox { return &Mailbox{bell: make(signal, 1)} }

// Bell rings after a post to an empty mailbox, and after Ring.
func (m *Mailbox) Bell() <-chan struct{} { return m.bell }

// Ring wakes the writer. It never blocks.
func (m *Mailbox) Ring() { m.bell.raise() }

// Take returns the events, which last until Recycle or the next Take. Only one goroutine may call the two.
func (m *Mailbox) Take() []Event {
	m.Recycle()
	m.mutex.Lock()
	m.taken = m.posted
	m.posted = posts{}
	m.mutex.Unlock()
	if m.taken.charged != 0 {
		m.taken.account.Add(budget.Outgoing, -m.taken.charged)
	}
	return m.taken.events
}

// Recycle gives back the memory of the events that were taken.
func (m *Mailbox) Recycle() {
	if m.taken.events != nil {
		eventPool.Recycle(m.taken.events)
		pool.Bytes.Put(m.taken.routes)
		m.taken = posts{}
	}
}

// post lets fill add up to count events.
func (m *Mailbox) post(count int, fill func(*posts)) {
	m.mutex.Lock()
	first := len(m.posted.events) == 0
	if first {
		m.posted.events = eventPool.Get(count)
	}
	m.posted.events = eventPool.Grow(m.posted.events, count)
	fill(&m.posted)
	m.mutex.Unlock()
	if first {
		m.Ring()
	}
}

func (m *Mailbox) postOne(event Event) {
	m.post(1, func(to *posts) { to.events = append(to.events, event) })
}

// peek visits the events that are not yet taken, and leaves them.
func (m *Mailbox) peek(visit func(*Event)) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for index := range m.posted.events {
		visit(&m.posted.events[index])
	}
}
