package amqp

import "errors"

// ErrEnded is returned for a use of a link, session or connection that either side has ended.
var ErrEnded = errors.New("the link, session or connection has ended")

// Handler is the application's side of a Conn. It is called only from Input, Output, Tick and Abort, so
// under the driver's mutex, and may call any method but those four.
//
// An Open, Begin or Attach is the handler's to keep. An Incoming or Update is reused after the call.
//
// Every Send ends in exactly one of: OnSent, an OnDisposition that is settled, OnAbandoned, or the
// application's own Settle, Recall or Stream.Abort.
type Handler interface {
	// OnOpen reports the peer's open. Frames that the peer sent right behind it are reported without
	// waiting for Conn.Open, though no answer goes out before it.
	OnOpen(open *Open)
	// OnBegin reports a session that the peer began, which is already answered, or the answer to Conn.Begin.
	OnBegin(s *Session, begin *Begin)
	// OnAttach reports a link that the peer attached, or the answer to Session.Attach, which may be Refused.
	OnAttach(l *Link, attach *Attach)
	// OnFlow reports that a link's credit or drain state may have changed. It can precede Link.Accept.
	OnFlow(l *Link)
	// OnTransfer reports a message, or a piece of one.
	OnTransfer(l *Link, in *Incoming)
	// OnDisposition reports the peer's word on one unsettled delivery, sent or received as l.Role says.
	OnDisposition(l *Link, update *Update)
	// OnLateOutcome reports that the peer gave a transaction a delivery that OnAbandoned has reported.
	OnLateOutcome(txnID []byte)
	// OnSent reports that the last frame of a pre-settled delivery is in an Output.
	OnSent(l *Link, token uint64)
	// OnStreamReady reports, once, that a stream is first in its link's queue, has credit and was not yet fed.
	OnStreamReady(l *Link, stream *Stream)
	// OnAbandoned reports, just before OnDetach and in the order of sending, each delivery that the link
	// leaves unfinished. If started is false, the peer has seen nothing of it.
	OnAbandoned(l *Link, token uint64, started bool)
	// OnDetach is the last call for a link, and comes exactly once. A message that was arriving is lost.
	OnDetach(l *Link, ending Ending)
	// OnEnd is the last call for a session, and comes exactly once, after OnDetach for its links.
	OnEnd(s *Session, ending Ending)
	// OnClose is the last call of all, and comes exactly once, after OnEnd for the sessions.
	OnClose(ending Ending)
}

// Cause is what ended a link, session or connection.
type Cause uint8

// The causes. The first three are the peer's frames, whether they ask or answer: the application replies
// at that scope, and what lies within it needs no reply. The others need none at all.
const (
	PeerDetached Cause = iota + 1
	PeerEnded
	PeerClosed
	Failed // this side found a fault, and has told the peer if it could
	Lost   // the driver called Abort
)

// Ending says how a link, session or connection ended.
type Ending struct {
	Cause  Cause
	Closed bool   // the peer's detach closed the link, and did not only suspend it
	Error  *Error // never nil if the cause is Failed or Lost
}

// NopHandler ignores everything. Embed it to implement a part of Handler.
type NopHandler struct{}

// OnOpen does nothing.
func (NopHandler) OnOpen(*Open) {}

// OnBegin does nothing.
func (NopHandler) OnBegin(*Session, *Begin) {}

// OnAttach does nothing.
func (NopHandler) OnAttach(*Link, *Attach) {}

// OnFlow does nothing.
func (NopHandler) OnFlow(*Link) {}

// OnTransfer does nothing.
func (NopHandler) OnTransfer(*Link, *Incoming) {}

// OnDisposition does nothing.
func (NopHandler) OnDisposition(*Link, *Update) {}

// OnLateOutcome does nothing.
func (NopHandler) OnLateOutcome([]byte) {}

// OnSent does nothing.
func (NopHandler) OnSent(*Link, uint64) {}

// OnStreamReady does nothing.
func (NopHandler) OnStreamReady(*Link, *Stream) {}

// OnAbandoned does nothing.
func (NopHandler) OnAbandoned(*Link, uint64, bool) {}

// OnDetach does nothing.
func (NopHandler) OnDetach(*Link, Ending) {}

// OnEnd does nothing.
func (NopHandler) OnEnd(*Session, Ending) {}

// OnClose does nothing.
func (NopHandler) OnClose(Ending) {}
