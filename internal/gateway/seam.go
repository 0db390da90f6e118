package gateway

import (
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/transport"
)

// Conn is a protocol's front end for one client. It does no I/O and has no lock: the gateway calls it
// under the client's mutex, apart from Release, and it calls the Client only from within such a call.
type Conn interface {
	// Input handles what it can of the peer's bytes, and returns how many it used. The rest comes again,
	// with what follows. The used ones stay as they are until the call's commands have been submitted.
	Input(data []byte) (used int)
	// Congested reports whether the peer must read, or be answered, before more of its input is taken.
	Congested() bool
	// Kept returns about the memory of its notes on the peer's frames, and on deliveries that await an outcome.
	Kept() (frames, deliveries int)
	// Multiplexes reports whether other deliveries can go out in the middle of a large one. If not, a
	// streamed delivery is the only one that is sent until it ends.
	Multiplexes() bool
	// Interleaves reports whether the peer has other traffic that should not wait behind a large message.
	Interleaves() bool

	// Pending reports whether Output has work to do.
	Pending() bool
	// QueuedSize returns the bytes of all consumers' deliveries that are not yet in an Output.
	QueuedSize() int
	// Output returns the next bytes for the peer, which last until Release.
	Output() [][]byte
	// OutputMemory returns what that Output takes until Release, without the bytes of deliveries that it refers to.
	OutputMemory() int
	// Release follows each Output, once that is written or dropped. The writer calls it without the mutex.
	Release()

	// Tick is called every TickInterval, for heart-beats and timeouts.
	Tick(now time.Time)
	TickInterval() time.Duration
	// Touch counts as input for the peer's idle timeout: its silence is the broker's doing.
	Touch()

	// Depart is the last chance to tell the core something, before the client is disconnected.
	Depart(orderly bool)
	// Close says goodbye, with a cause or nil. With nil, all that the client did is stored.
	Close(cause *broker.Error)
	// Abort says that the socket has ended. The front end then has the client leave, if it has not.
	Abort(cause error)

	// Count returns how many sessions and links the client has, for an operator.
	Count() (sessions, links int)
}

// Carrier moves a client's bytes and keeps its time. Only Write may block.
type Carrier interface {
	// Write writes all of the vectors, and may use them up. Only the writer calls it.
	Write(vectors [][]byte, now time.Time) error
	// LimitUnsent keeps a large message from filling the socket ahead of small ones. Only the writer calls it.
	LimitUnsent()
	// TickIn has the next Tick come after a delay, in place of the one that is planned.
	TickIn(delay time.Duration)
	// HangUp closes the socket soon, which frees the reader and the writer from a peer that does not.
	HangUp()
	// Drop closes the socket now.
	Drop()
}

// Peer describes the other end of a client.
type Peer struct {
	transport.Origin
	// Protocol is the front end's name.
	Protocol string
	// Since is when the socket was accepted.
	Since time.Time
	// Dialled says that this broker made the connection, so the peer is no user and takes no seat.
	Dialled bool
}

// Login returns the peer as the authority sees it.
func (p Peer) Login() auth.Peer {
	return auth.Peer{Address: p.Address, Transport: p.Transport(), Certificate: p.Certificate}
}

// IsWebSocket reports whether the peer may be a browser.
func (p Peer) IsWebSocket() bool { return p.Scheme == "ws" || p.Scheme == "wss" }

// Transport names the way in, as the scheme of a URL: ws, wss, or the protocol's name, with an s for TLS.
func (p Peer) Transport() string {
	return strings.Replace(p.Scheme, "amqp", p.Protocol, 1)
}
