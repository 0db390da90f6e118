package engine_test

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// judge runs the engine until it rests. Every delivery must be allowed, and no
// allowed one may be left undone.
func (s *simulation) judge() {
	s.Helper()
	for flushed := false; ; flushed = true {
		s.stored(flushed)
		s.step()
		s.judgeEvents()
		if !s.flush() {
			break
		}
	}
	s.stored(true)
	s.judgeProgress()
	for _, m := range s.messages {
		m.fresh = false
	}
	status, err := s.Status(broker.Queue, s.name)
	s.allow(err)
	if q := status.Queue; int(q.Ready+q.Blocked+q.Delayed+q.Held+q.InFlight) != len(s.messages) {
		s.Fatalf("the queue has %+v, want %d messages", q, len(s.messages))
	}
}

func (s *simulation) judgeEvents() {
	events := s.take()
	for index := range events {
		event := &events[index]
		c, _ := event.Link.(*modelConsumer)
		switch event.Kind {
		case engine.Delivered:
			s.delivered = append(s.delivered, s.judgeDelivery(c, event))
		case engine.Drained:
			s.drained = append(s.drained, c)
		case engine.Evicted:
			s.Fatal(event.Err)
		default:
		}
	}
}

func (s *simulation) judgeDelivery(c *modelConsumer, event *engine.Event) *modelMessage {
	number, delivery := s.numberOf(event), event.Delivery
	index := slices.IndexFunc(s.messages, func(m *modelMessage) bool { return m.number == number })
	if index < 0 {
		s.Fatalf("message %d was delivered, and is not in the queue", number)
	}
	m := s.messages[index]
	if obstacle := s.obstacle(m, c, s.now); obstacle != "" {
		s.Fatalf("%+v was delivered, though %s", m, obstacle)
	}
	if count := int(delivery.Deliveries); count < m.deliveries || (m.exact && count != m.deliveries) {
		s.Fatalf("%+v was delivered with the count %d", m, count)
	}
	if m.group != "" && s.knowsOwner(m.group) && s.owners[m.group] == nil && !delivery.FirstOfGroup {
		s.Fatalf("%+v is the first after a binding, and does not say so", m)
	}
	s.unsure[m.group] = s.closed[m.group]
	if m.group != "" && !s.closed[m.group] {
		s.owners[m.group] = c
	}
	m.at, m.position, m.deliveries, m.exact = c, delivery.Position, int(delivery.Deliveries), true
	c.total++
	c.credit--
	return m
}

func (s *simulation) judgeProgress() {
	defer func() {
		for _, c := range s.drained {
			c.credit, c.stopped = 0, true
		}
		s.delivered, s.drained = nil, nil
		clear(s.closed)
	}()
	s.judgeOrder()
	// A suspect holds up its consumer for a while, which empty outwaits.
	if slices.ContainsFunc(s.messages, func(m *modelMessage) bool { return m.losses > 0 }) {
		return
	}
	for _, m := range s.messages {
		able := 0
		for _, c := range s.consumers {
			if s.obstacle(m, c, s.now) == "" {
				able++
			}
		}
		ownerKnown := m.group == "" || s.knowsOwner(m.group) || s.owners[m.group] != nil
		moving := slices.ContainsFunc(s.messages, func(other *modelMessage) bool { return other.group == m.group && other.at != nil })
		if able > 0 && (ownerKnown || (able == len(s.consumers) && !moving)) {
			s.Fatalf("%+v could be delivered, and is not", m)
		}
	}
}

// judgeOrder checks that no consumer was given a message while a better one
// that it could have had, outside any group, was left waiting.
func (s *simulation) judgeOrder() {
	for _, taken := range s.delivered {
		for index, left := range s.messages {
			free := left.at == nil && left.group == "" && left.ordering == "" && left.due <= s.now && !left.fresh
			better := left.priority > taken.priority || (left.priority == taken.priority && index < slices.Index(s.messages, taken))
			if free && better && taken.at.accepts(left) {
				s.Fatalf("%+v was delivered before %+v", taken, left)
			}
		}
	}
}
