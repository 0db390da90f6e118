package gateway

import (
	"sync"

	"github.com/towline-mq/towline/internal/engine"
)

// mailbox holds the engine's events until the writer takes them. Its slices go round between the three.
type mailbox struct {
	mutex  sync.Mutex
	events []engine.Event
	bell   chan struct{}
}

// Post implements engine.Outlet.
func (m *mailbox) Post(events []engine.Event) (spare []engine.Event) {
	m.mutex.Lock()
	first := len(m.events) == 0
	if first {
		m.events, events = events, m.events
	} else {
		m.events = append(m.events, events...)
		clear(events)
	}
	m.mutex.Unlock()
	if first {
		m.wake()
	}
	return events[:0]
}

// wake has the writer make another round.
func (m *mailbox) wake() {
	select {
	case m.bell <- struct{}{}:
	default:
	}
}

// take returns the events, in exchange for those that the writer has finished with.
func (m *mailbox) take(used []engine.Event) []engine.Event {
	clear(used)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	events := m.events
	m.events = used[:0]
	return events
}

// peek visits the events and leaves them.
func (m *mailbox) peek(visit func(*engine.Event)) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for index := range m.events {
		visit(&m.events[index])
	}
}

// trim gives back the room that a burst took.
func (m *mailbox) trim() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if len(m.events) == 0 {
		m.events = nil
	}
}
