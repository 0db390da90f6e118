package amqp

// idSpan is the delivery ids from first to last. The zero value is empty.
type idSpan struct{ first, last DeliveryID }

// noteAbandoned widens the session's span of abandoned deliveries to cover a sender's unsettled ones.
func (l *Link) noteAbandoned() {
	if l.unsettled == 0 {
		return
	}
	s := l.session
	first, last := s.sent.entries[l.firstTracked].id, s.sent.entries[l.lastTracked].id
	if s.abandoned.first == 0 || first < s.abandoned.first {
		s.abandoned.first = first
	}
	s.abandoned.last = max(s.abandoned.last, last)
}

// namesAbandoned reports whether a range may have a delivery that its link left unsettled. One that was
// settled in between those, and is named again, counts too.
func (s *Session) namesAbandoned(first, last DeliveryID) bool {
	first, last = max(first, s.abandoned.first), min(last, s.abandoned.last)
	if first > last {
		return false
	}
	table, next := &s.sent, first
	for i := table.nextLive(table.seek(first)); next <= last && i < len(table.entries) && table.entries[i].id == next; i = table.nextLive(i + 1) {
		next++
	}
	return next <= last
}
