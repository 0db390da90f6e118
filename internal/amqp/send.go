package amqp

import "errors"

// Delivery is a message to send.
type Delivery struct {
	// Token is the application's name for the delivery, and comes back in the handler's calls.
	Token uint64
	// Settled sends it without awaiting an outcome. It matters only on a link in SendMixed mode.
	Settled bool
	// Format is the message format, zero for a standard message.
	Format uint32
	// TxnID, unless it is nil, makes the send a part of that transaction. It is copied.
	TxnID []byte
	// Head is the start of the message, such as a rewritten header, or all of it. It is copied.
	Head []byte
	// Payload is the rest of the message, in order. It must not change until Release is called.
	Payload [3][]byte
	// Release, unless it is nil, is called exactly once if Send succeeds.
	Release Releaser
}

var (
	errNotSender = errors.New("the link is not a sender")
	errTxnIDSize = errors.New("transaction id is longer than 32 bytes")
)

// outgoing is a queued delivery.
type outgoing struct {
	next    *outgoing
	token   uint64
	id      DeliveryID // zero until the first frame
	parts   [4][]byte  // what is left to send: of head, then of the payload
	size    int        // of parts
	head    []byte     // keeps its room from one use to the next
	release Releaser
	stream  *Stream
	format  uint32
	settled bool
	inTxn   bool
	txnSize uint8
	txnID   [MaxTxnIDSize]byte
	// headRoom is where head starts out, and holds a usual header.
	headRoom [32]byte
	// chainSize is roughly the bytes of it and those behind it, while it is a spare.
	chainSize int
}

func (d *outgoing) started() bool { return d.id != 0 }

// sendQueue holds a sender's deliveries until their last frame. Only the first can have started.
type sendQueue struct {
	first, last *outgoing
	waiting     int    // those that have not started
	size        int    // their bytes, and what is left of the first
	started     uint64 // over the link's life
}

// Send queues a delivery. It goes out behind the link's earlier ones, when there is credit and the
// session's window is open. The queue has no limit of its own: see Credit and QueuedSize.
func (l *Link) Send(delivery *Delivery) error {
	switch {
	case l.role != Sender:
		return errNotSender
	case l.ended():
		return ErrEnded
	case len(delivery.TxnID) > MaxTxnIDSize:
		return errTxnIDSize
	}
	d := l.session.conn.spares.get()
	d.token, d.format, d.release, d.id = delivery.Token, delivery.Format, delivery.Release, 0
	d.settled = l.sendMode == SendSettled || l.sendMode == SendMixed && delivery.Settled
	d.inTxn, d.txnSize = delivery.TxnID != nil, uint8(copy(d.txnID[:], delivery.TxnID))
	d.head = append(d.head[:0], delivery.Head...)
	d.parts[0], d.parts[1], d.parts[2], d.parts[3] = d.head, delivery.Payload[0], delivery.Payload[1], delivery.Payload[2]
	d.size = len(d.parts[0]) + len(d.parts[1]) + len(d.parts[2]) + len(d.parts[3])

	q := &l.queue
	if q.last != nil {
		q.last.next = d
	} else {
		q.first = d
	}
	q.last = d
	q.waiting++
	l.addQueuedSize(d.size)
	if q.first == d {
		l.schedule()
	}
	return nil
}

// Queued returns how many of a sender's deliveries are not yet wholly in an Output.
func (l *Link) Queued() int {
	if first := l.queue.first; first != nil && first.started() {
		return l.queue.waiting + 1
	}
	return l.queue.waiting
}

// QueuedSize returns the payload bytes of a sender that are not yet in an Output.
func (l *Link) QueuedSize() int { return l.queue.size }

// WaitsForWindow reports whether a sender has deliveries that the peer's closed session window holds back.
func (l *Link) WaitsForWindow() bool { return l.queue.first != nil && l.session.peerWindow == 0 }

func (l *Link) addQueuedSize(size int) {
	l.queue.size += size
	l.session.conn.queuedSize += size
}

// Recall takes back every queued delivery that has not started, and passes recalled their tokens in order.
func (l *Link) Recall(recalled func(token uint64)) { l.recall(0, recalled) }

// RecallUncovered is Recall for only the deliveries that the credit does not cover. There are some when
// the peer has lowered it, as go-amqp does to drain.
func (l *Link) RecallUncovered(recalled func(token uint64)) { l.recall(l.credit, recalled) }

func (l *Link) recall(keep uint32, recalled func(token uint64)) {
	q := &l.queue
	if uint64(q.waiting) <= uint64(keep) {
		return
	}
	q.waiting, q.last = int(keep), nil
	cut := &q.first
	for d := *cut; d.started() || keep > 0; d = *cut {
		if !d.started() {
			keep--
		}
		q.last, cut = d, &d.next
	}
	d := *cut
	*cut = nil
	for d != nil {
		token, next := d.token, d.next
		l.dropPayload(d)
		l.session.conn.spares.put(d)
		recalled(token)
		d = next
	}
	l.schedule()
}

// dropPayloads lets go of the queued bytes. The deliveries stay, so that abandon can name them.
func (l *Link) dropPayloads() {
	l.unschedule()
	for d := l.queue.first; d != nil; d = d.next {
		l.dropPayload(d)
	}
}

func (l *Link) dropPayload(d *outgoing) {
	c := l.session.conn
	l.addQueuedSize(-d.size)
	d.parts, d.size = [4][]byte{}, 0
	c.releases = d.takeRelease(c.releases)
	if stream := d.stream; stream != nil {
		for _, p := range stream.pieces {
			l.addQueuedSize(-len(p.data))
			d.release = p.release
			c.releases = d.takeRelease(c.releases)
		}
		stream.pieces, stream.delivery = nil, nil
	}
}

func (d *outgoing) takeRelease(releases []release) []release {
	if d.release != nil {
		releases, d.release = releasePool.Append(releases, release{d.release, d.token}), nil
	}
	return releases
}

// pop removes the first delivery, which has no payload left.
func (l *Link) pop() {
	q := &l.queue
	d := q.first
	q.first = d.next
	if q.first == nil {
		q.last = nil
	}
	l.session.conn.spares.put(d)
}

// abandon reports the deliveries that a sender leaves unfinished.
func (l *Link) abandon() {
	handler := l.session.conn.handler
	l.dropPayloads()
	l.noteAbandoned()
	l.session.sent.removeAll(l, func(token uint64) { handler.OnAbandoned(l, token, true) })
	if d := l.queue.first; d != nil && d.started() {
		token, unreported := d.token, d.settled && (d.stream == nil || !d.stream.aborted)
		l.pop()
		if unreported {
			handler.OnAbandoned(l, token, true)
		}
	}
	l.Recall(func(token uint64) { handler.OnAbandoned(l, token, false) })
}
