package amqp

import (
	"io"
	"net"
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
	vectors  [][]byte
	size     int     // of the vectors
	buffer   *buffer // frames and copied payloads
	sealed   int     // how much of the buffer is in vectors
	releases []release
	writing  net.Buffers
}

// Vectors returns the bytes to write, in order. A protocol header is always a vector of its own.
func (o *Output) Vectors() [][]byte { return o.vectors }

// Size returns how many bytes there are to write.
func (o *Output) Size() int { return o.size }

// WriteTo writes the vectors, in one system call if w is a socket, and uses them up.
func (o *Output) WriteTo(w io.Writer) (int64, error) {
	if len(o.vectors) == 1 {
		n, err := w.Write(o.vectors[0])
		return int64(n), err
	}
	o.writing = o.vectors
	return o.writing.WriteTo(w)
}

// Release empties o, and runs the release hooks of the payloads that the connection has finished with.
func (o *Output) Release() {
	for _, r := range o.releases {
		r.releaser.Release(r.token)
	}
	clear(o.releases)
	clear(o.vectors)
	putOutputBuffer(o.buffer)
	*o = Output{vectors: o.vectors[:0], releases: o.releases[:0]}
}

func (o *Output) filled() int { return o.size + len(o.buffer.b) - o.sealed }

func (o *Output) addVector(b []byte) {
	o.vectors = append(o.vectors, b)
	o.size += len(b)
}

// seal makes a vector of what was appended since the last one. If the buffer moves later, the vector
// keeps the old array, whose bytes are still right.
func (o *Output) seal() {
	if b := o.buffer.b; len(b) > o.sealed {
		o.addVector(b[o.sealed:len(b):len(b)])
		o.sealed = len(b)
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
		out.addVector(b)
	}
	c.handshake = nil
	if c.speaking() && c.Pending() {
		c.flushDisposition()
		c.checkOverflow()
		out.buffer, c.control = c.controlBuffer(), nil
		c.writeFlows(out)
		c.writeTransfers(out)
		if c.heartbeatDue && out.filled() == 0 {
			out.buffer.b = beginFrame(out.buffer.b, 0)
			endFrame(out.buffer.b, 0, 0)
		}
		c.heartbeatDue = false
		out.seal()
	}
	out.releases, c.releases = append(out.releases, c.releases...), nil
	if out.size > 0 {
		c.timers.gaveOutput = true
	}
}

// writeLateControl writes the frames that the handler queued during this Output, since the next transfer
// may depend on them. It reports false if some were lost, which ends the connection.
func (c *Conn) writeLateControl(out *Output) bool {
	if c.control != nil || c.disposition.session != nil {
		c.flushDisposition()
		out.buffer.b = append(out.buffer.b, c.control.b...)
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
	limit := out.filled() + c.config.RoundSize
	for c.ready.first != nil && out.filled() < limit {
		l := c.ready.first
		l.unschedule()
		l.takeTurn(out, min(limit, out.filled()+turnSize))
	}
}
