package gateway

import (
	"errors"
	"sync/atomic"
	"time"
)

const (
	// shortHead is the longest head that goes out whatever the budget says.
	shortHead = 4 << 10
	// longHeadsDivisor is the part of limits.memory that long heads may take beyond the budget's room.
	longHeadsDivisor = 16
	// headCopies is how many times a head may be held: as it is loaded, converted and framed.
	headCopies = 3
	// headRetry is how often a writer looks whether its long head has room.
	headRetry = 20 * time.Millisecond
)

// errLongHead says that a delivery's head has been measured, and must be admitted before it is loaded.
var errLongHead = errors.New("the message's head needs room")

// longHeads bounds the heads that are on their way out although the budget had no room for them. A body
// can go in pieces of any size, but a head is loaded whole. They have a bound of their own, so that one
// waits only for other long heads, and not for every client that has stopped reading.
type longHeads struct {
	limit int64
	held  atomic.Int64
}

// take is true of any size while none is held.
func (h *longHeads) take(size int) bool {
	weight := headCopies * int64(size)
	after := h.held.Add(weight)
	if after > h.limit && after > weight {
		h.giveBack(size)
		return false
	}
	return true
}

func (h *longHeads) giveBack(size int) { h.held.Add(-headCopies * int64(size)) }

// admitHead reports whether a delivery may be staged in a round with so much room. If not, the writer is woken again soon.
func (o *outbox) admitHead(d *Delivery, room int) bool {
	if int(d.headSize) <= room || d.headAdmitted {
		return true
	}
	d.headAdmitted = o.client.gateway.longHeads.take(int(d.headSize))
	if !d.headAdmitted && !time.Now().Before(o.retryAt) {
		o.retryAt = time.Now().Add(headRetry)
		time.AfterFunc(headRetry, o.client.mailbox.Ring)
	}
	return d.headAdmitted
}

// giveBackHeads follows a write. The front end still has queued bytes, which may be those of a head.
func (o *outbox) giveBackHeads(queued int) {
	if written := o.passedHeads - queued; written > 0 {
		o.passedHeads -= written
		o.client.gateway.longHeads.giveBack(written)
	}
}

// measureHead returns errLongHead, once, for a message whose head is longer than the round's room.
func (l *loader) measureHead(d *Delivery, wire []byte) error {
	longest := max(l.room, shortHead)
	if d.headSize > 0 || len(wire) <= longest || l.view.Reset(wire) != nil || l.view.BodyOffset() <= longest {
		return nil
	}
	d.headSize = int32(l.view.BodyOffset())
	return errLongHead
}

// postpone puts back a delivery whose head has been measured.
func (k *Consumer) postpone(d *Delivery) {
	d.stream.close()
	d.stream = nil
	d.err = nil
	if k.stopped || k.credit.skipping {
		k.returnUnsent(d)
	} else {
		k.waiting.pushFront(d)
	}
}
