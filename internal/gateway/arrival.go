package gateway

import (
	"bytes"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/message"
)

// buffer holds a message that must outlive the read that brought it.
type buffer struct{ bytes []byte }

var bufferPool = sync.Pool{New: func() any { return new(buffer) }}

func newBuffer() *buffer {
	spare, _ := bufferPool.Get().(*buffer)
	return spare
}

func (b *buffer) recycle() {
	if b != nil && cap(b.bytes) <= 256<<10 {
		b.bytes = b.bytes[:0]
		bufferPool.Put(b)
	}
}

// arrival is a message that is large, or comes in several frames. It gathers in a buffer until it is both
// over the threshold and past its head; from then on its body goes to an upload. After a fault, the rest
// is discarded.
type arrival struct {
	received
	sections sectionScanner
	memory   int // counted in the connection's arrivingSize
	paced    bool
	movedAt  time.Time
	grace    *time.Timer
}

func (p *producer) receivePiece(in *amqp.Incoming) {
	c := p.connection
	if in.First {
		p.arrival = &arrival{received: received{id: in.ID, buffer: newBuffer()}}
		c.arriving[p] = struct{}{}
	}
	a := p.arrival
	if a == nil {
		return // it was cut off
	}
	a.settled, a.size, a.movedAt = in.Settled, int64(in.Size), c.now
	var fault *broker.Error
	if in.First || (in.TxnID != nil && a.transaction == nil) {
		if a.transaction, fault = p.admit(in); a.transaction != nil {
			a.transaction.arriving++
		}
	}
	if in.Aborted {
		p.dropArrival()
		p.answered(1)
		return
	}
	if p.inlet != nil && fault == nil {
		if fault = p.resume(); fault != nil {
			p.spoilArrival(fault)
		}
	}
	if a.fault == nil {
		if broken := p.keep(in); fault == nil {
			fault = broken
		}
	}
	if fault != nil {
		p.spoilArrival(fault)
	}
	if !in.More {
		p.finishArrival()
	}
}

// keep stores a piece of the arrival, or says why the message cannot be taken.
func (p *producer) keep(in *amqp.Incoming) *broker.Error {
	c, a := p.connection, p.arrival
	body := in.Payload
	if a.upload == nil {
		gathered := len(a.buffer.bytes)
		a.buffer.bytes = append(a.buffer.bytes, in.Payload...)
		a.wire = a.buffer.bytes
		head, complete, err := message.HeadLength(a.wire)
		switch {
		case err != nil:
			return refuse(broker.Malformed, "%v", err)
		case int64(head) > c.options.MaxHeaderSize:
			return c.errHeaderSize()
		case a.size > c.options.MaxMessageSize:
			return c.errMessageSize()
		case a.size <= c.options.LargeMessageSize || !complete:
			return p.reserve(cap(a.wire), in.More)
		}
		if fault := c.describe(&engine.Send{Wire: a.wire[:head]}, p.anonymous); fault != nil {
			return fault
		}
		// What came before this piece is written from the buffer, which is then recycled.
		a.upload, a.sections.size = new(upload), int64(head)
		earlier := a.wire[head:max(head, gathered)]
		body = in.Payload[max(head-gathered, 0):]
		a.sections.scan(earlier)
		c.addFileWork(fileWork{producer: p, upload: a.upload, data: earlier, buffer: a.buffer})
		if a.wire, a.buffer = bytes.Clone(a.wire[:head]), nil; p.inlet != nil {
			p.track(a.wire)
		}
		if fault := p.reserve(head+uploadMemory, in.More); fault != nil {
			return fault
		}
	}
	switch a.sections.scan(body); {
	case max(a.size, a.sections.size) > c.options.MaxMessageSize:
		return c.errMessageSize()
	case a.sections.broken || (!in.More && !a.sections.complete()):
		return refuse(broker.Malformed, "%v: the body is not a sequence of whole sections", message.ErrMalformed)
	}
	c.addFileWork(fileWork{producer: p, upload: a.upload, data: body})
	if c.spool.active && a.size > minPacedSize {
		sessionOf(p.link).pacer.pace(a, len(body), max(len(body), in.LongFrameSize), c.now)
	}
	return nil
}

// reserve sets what the arrival counts against the connection's memory for unfinished messages.
func (p *producer) reserve(memory int, unfinished bool) *broker.Error {
	c, a := p.connection, p.arrival
	c.arrivingSize += memory - a.memory
	if a.memory = memory; unfinished && c.arrivingSize > maxArrivingSize {
		return refuse(broker.LimitExceeded, "the connection's unfinished messages take more than %d MiB of memory", maxArrivingSize>>20)
	}
	return nil
}

// spoilArrival frees all but the head. The refusal waits a moment for the message's end, because a client
// can take an outcome only then, and the alternative costs it the link.
func (p *producer) spoilArrival(fault *broker.Error) {
	c, a := p.connection, p.arrival
	if a.fault != nil {
		return
	}
	a.fault = fault
	sessionOf(p.link).pacer.forget(a)
	p.abortUpload()
	if a.buffer != nil {
		head, complete, _ := message.HeadLength(a.wire)
		if !complete {
			head = 0
		}
		a.wire = bytes.Clone(a.wire[:head])
		a.buffer.recycle()
		a.buffer = nil
	}
	if p.reserve(len(a.wire), true) != nil {
		a.wire = nil
		_ = p.reserve(0, false)
	}
	if p.inlet != nil && !routeFault(fault).Passing() {
		return // a broker takes a detach for a fault that may pass
	}
	a.grace = time.AfterFunc(refusalGrace, func() {
		c.guard(func() {
			c.locked(func() {
				if p.arrival == a && !c.leaving {
					p.cutArrival()
					c.mailbox.wake()
				}
			})
		})
	})
}

// cutArrival refuses a spoilt message that has not ended, by detaching its link.
func (p *producer) cutArrival() {
	p.arrival.settled = true
	p.finishArrival()
}

func (p *producer) checkProgress(now time.Time, listening bool) {
	timeout := p.connection.options.UploadTimeout
	// On a slow path, one frame can take longer than the timeout.
	if trickledAt := p.connection.trickledAt; trickledAt.After(p.arrival.movedAt) {
		p.arrival.movedAt = trickledAt
	}
	if !listening || sessionOf(p.link).pacer.held {
		p.arrival.movedAt = now
	} else if timeout > 0 && now.Sub(p.arrival.movedAt) >= timeout {
		p.spoilArrival(refuse(broker.LimitExceeded, "no more of the message came for %v (limits.upload_timeout)", timeout))
		p.cutArrival()
	}
}

func (p *producer) finishArrival() {
	c, a := p.connection, p.arrival
	if a.upload != nil {
		c.addFileWork(fileWork{producer: p, upload: a.upload, finish: true})
	}
	p.send(&a.received)
	p.endArrival()
}

// loseArrival is for a message that its link did not live to finish.
func (p *producer) loseArrival() {
	if a := p.arrival; a != nil && a.transaction != nil {
		p.connection.failTransaction(a.transaction, refuse(broker.NotAllowed, "a link ended in the middle of a message"))
	}
	p.dropArrival()
}

func (p *producer) dropArrival() {
	if p.arrival != nil {
		p.abortUpload()
		p.arrival.buffer.recycle()
		p.endArrival()
	}
}

func (p *producer) abortUpload() {
	c, a := p.connection, p.arrival
	switch file := a.upload; {
	case file == nil:
	case file.partial != nil && (a.fault == nil || a.fault.Passing()):
		c.workers.Go(func() { c.gateway.keepPartial(file) })
	default:
		c.workers.Go(file.abort)
	}
	a.upload = nil
}

func (p *producer) endArrival() {
	c, a := p.connection, p.arrival
	p.arrival = nil
	c.arrivingSize -= a.memory
	delete(c.arriving, p)
	sessionOf(p.link).pacer.forget(a)
	if a.grace != nil {
		a.grace.Stop()
	}
	if a.transaction != nil {
		a.transaction.arriving--
		a.transaction.proceed()
	}
}
