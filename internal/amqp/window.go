package amqp

// WaitsForWindow reports whether a sender has deliveries that the peer's closed session window holds back.
func (l *Link) WaitsForWindow() bool { return l.queue.first != nil && l.session.peerWindow == 0 }
