package amqp

import (
	"io"
	"net"

	"github.com/towline-mq/towline/internal/pool"
)

// copyLimit is the largest part of a payload that is copied. Above it, a vector of its own is cheaper.
const copyLimit = 4 << 10

// Releaser is told that a payload is no longer referenced, whether it was written or dropped. It is called
// from Output.Release, so without the driver's mutex.
type Releaser interface{ Release(token uint64) }

type release struct {
	releaser Releaser
	token    uint64
}

// Output is one round of bytes for the peer. It belongs to the writer, which needs no mutex for its
// methods, and reuses it. The zero value is ready to use.
type Output struct {
	bytes    pool.Gather // frames and copied payloads, and between them the payloads that are referenced
	control  *buffer     // which bytes refers to, or nil
	releases []release
	writing  net.Buffers
}

var releasePool pool.Slices[release]

// Vectors returns the bytes to write, in order. A protocol header is always a vector of its own.
func (o *Output) Vectors() [][]byte { return o.bytes.Vectors() }

// Size returns how many bytes there are to write.
func (o *Output) Size() int { return o.bytes.Size() }

// Memory returns what o holds until Release, without the payloads that it refers to.
func (o *Output) Memory() int {
	memory := o.bytes.Memory() + pool.Memory(o.releases)
	if o.control != nil {
		memory += cap(o.control.b)
	}
	return memory
}

// WriteTo writes the vectors, in one system call if w is a socket, and uses them up.
func (o *Output) WriteTo(w io.Writer) (int64, error) {
	o.writing = o.Vectors()
	if len(o.writing) == 1 {
		n, err := w.Write(o.writing[0])
		return int64(n), err
	}
	return o.writing.WriteTo(w)
}

// Release empties o, and runs the release hooks of the payloads that the connection has finished with.
func (o *Output) Release() {
	for _, r := range o.releases {
		r.releaser.Release(r.token)
	}
	o.releases = releasePool.Recycle(o.releases)
	o.bytes.Release()
	putOutputBuffer(o.control)
	o.control, o.writing = nil, nil
}

// beginFrame returns the buffer with the start of a frame. The caller puts it back in bytes.Tail.
func (o *Output) beginFrame(channel uint16) (b []byte, start int) {
	const longestFlowOrTransfer = 128
	o.bytes.Reserve(longestFlowOrTransfer)
	return beginFrame(o.bytes.Tail, channel), len(o.bytes.Tail)
}

// takeControl adds the frames that wait in a control buffer, which may be nil.
func (o *Output) takeControl(control *buffer) {
	switch {
	case control == nil:
	case len(control.b) > copyLimit:
		o.control = control
		o.bytes.Refer(control.b)
	default:
		o.bytes.Copy(control.b)
		putOutputBuffer(control)
	}
}

// Pending reports whether Output has work to do.
func (c *Conn) Pending() bool {
	if len(c.handshake) > 0 || len(c.releases) > 0 || c.overflowed {
		return true
	}
	return c.speaking() && (c.control != nil || c.disposition.session != nil || c.ready.first != nil ||
		len(c.linkFlows) > 0 || len(c.sessionFlows) > 0 || c.heartbeatDue)
}

// speaking reports whether the frames after open may go out.
func (c *Conn) speaking() bool { return c.openSent && (c.openReceived || c.closeSent) }

// Output moves what is pending into out: every control frame, and transfers up to Config.RoundSize.
// The round before must have been written and released.
func (c *Conn) Output(out *Output) {
	c.checkOverflow()
	for _, b := range c.handshake {
		out.bytes.Refer(b)
	}
	c.handshake = nil
	if c.speaking() && c.Pending() {
		c.flushDisposition()
		c.checkOverflow()
		out.takeControl(c.control)
		c.control = nil
		c.writeFlows(out)
		c.writeTransfers(out)
		if c.heartbeatDue && out.Size() == 0 {
			b, start := out.beginFrame(0)
			endFrame(b, start, 0)
			out.bytes.Tail = b
		}
		c.heartbeatDue = false
	}
	out.releases = append(releasePool.Grow(out.releases, len(c.releases)), c.releases...)
	c.releases = releasePool.Recycle(c.releases)
	c.spares.giveUp()
	if out.Size() > 0 {
		c.timers.gaveOutput = true
	}
}

// writeLateControl writes the frames that the handler queued during this Output, since the next transfer
// may depend on them. It reports false if some were lost, which ends the connection.
func (c *Conn) writeLateControl(out *Output) bool {
	if c.control != nil || c.disposition.session != nil {
		c.flushDisposition()
		out.bytes.Copy(c.control.b)
		c.discardControl()
	}
	return !c.overflowed
}

func (c *Conn) writeFlows(out *Output) {
	for _, l := range c.linkFlows {
		l.flowQueued = false
		if l.flowDue && l.usable() {
			l.writeFlow(out, l.role == Receiver && l.draining)
		}
	}
	for _, s := range c.sessionFlows {
		s.flowQueued = false
		if s.flowDue && !s.endSent && !s.finished {
			s.writeFlow(out, &Flow{})
		}
	}
	clear(c.linkFlows)
	clear(c.sessionFlows)
	c.linkFlows, c.sessionFlows = c.linkFlows[:0], c.sessionFlows[:0]
}

// writeTransfers gives the links a turn each, round after round. A turn is one frame, or as many small
// ones as make turnSize, so no link waits for more than that of each other one.
func (c *Conn) writeTransfers(out *Output) {
	const turnSize = 16 << 10
	limit := out.Size() + c.config.RoundSize
	for c.ready.first != nil && out.Size() < limit {
		l := c.ready.first
		l.unschedule()
		l.takeTurn(out, min(limit, out.Size()+turnSize))
	}
}
