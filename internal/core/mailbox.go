package core

import "sync"

// Mailbox holds a client's events until its writer takes them. Two sets of slices go round between the
// core and the writer, so that a post allocates nothing.
type Mailbox struct {
	bell signal

	mutex  sync.Mutex
	posted posts

	taken posts // the writer's alone
}

type posts struct {
	events []Event
	routes []byte // that the events point into
}

// NewMailbox returns an empty mailbox.
func NewMailbox() *Mailbox { return &Mailbox{bell: make(signal, 1)} }

// Bell rings after a post to an empty mailbox, and after Ring.
func (m *Mailbox) Bell() <-chan struct{} { return m.bell }

// Ring wakes the writer. It never blocks.
func (m *Mailbox) Ring() { m.bell.raise() }

// Take returns the events, which last until the next Take. Only one goroutine may call it.
func (m *Mailbox) Take() []Event {
	clear(m.taken.events)
	spare := posts{m.taken.events[:0], m.taken.routes[:0]}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.taken = m.posted
	m.posted = spare
	return m.taken.events
}

// Trim gives back the room that a burst took.
func (m *Mailbox) Trim() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if len(m.posted.events) == 0 {
		m.posted = posts{}
	}
}

// post lets fill add events.
func (m *Mailbox) post(fill func(*posts)) {
	m.mutex.Lock()
	first := len(m.posted.events) == 0
	fill(&m.posted)
	m.mutex.Unlock()
	if first {
		m.Ring()
	}
}

func (m *Mailbox) postOne(event Event) {
	m.post(func(to *posts) { to.events = append(to.events, event) })
}

// peek visits the events that are not yet taken, and leaves them.
func (m *Mailbox) peek(visit func(*Event)) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for index := range m.posted.events {
		visit(&m.posted.events[index])
	}
}
