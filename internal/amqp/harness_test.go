package amqp

import (
	"fmt"
	"strings"
)

// recorder is a handler that writes down what it hears, and answers only if a test tells it to.
type recorder struct {
	events   []string
	sessions []*Session
	links    []*Link
	attaches []*Attach
	incoming []Incoming // with the payloads uncopied
	updates  []Update
	released []uint64
	ending   Ending // the latest, at any scope

	onTransfer func(*Link, *Incoming)
	onSent     func()
	confirms   bool // settles when the peer reports an outcome
}

func (r *recorder) note(format string, args ...any) {
	r.events = append(r.events, fmt.Sprintf(format, args...))
}

func (r *recorder) noteEnding(what string, ending Ending) {
	r.ending = ending
	causes := map[Cause]string{PeerDetached: "detached", PeerEnded: "ended", PeerClosed: "closed", Failed: "failed", Lost: "lost"}
	r.note("%s %s%s", what, causes[ending.Cause], describeError(ending.Error))
}

func (r *recorder) Release(token uint64) { r.released = append(r.released, token) }
func (r *recorder) OnOpen(open *Open)    { r.note("open %s", open.ContainerID) }
func (r *recorder) OnFlow(l *Link)       { r.note("flow %s", l.Name()) }

func (r *recorder) OnBegin(s *Session, _ *Begin) {
	r.sessions = append(r.sessions, s)
	r.note("begin")
}

func (r *recorder) OnAttach(l *Link, attach *Attach) {
	r.links, r.attaches = append(r.links, l), append(r.attaches, attach)
	r.note("attach %s", l.Name())
}

func (r *recorder) OnTransfer(l *Link, in *Incoming) {
	if r.onTransfer != nil {
		r.onTransfer(l, in)
	}
	r.incoming = append(r.incoming, *in)
	r.note("transfer %s %.20q%s", l.Name(), in.Payload, flags("first more aborted settled", in.First, in.More, in.Aborted, in.Settled))
}

func (r *recorder) OnDisposition(l *Link, update *Update) {
	if r.confirms {
		l.Settle(update.ID, update.State)
	}
	r.updates = append(r.updates, *update)
	r.note("%d %s%s", update.Token, update.State.Outcome, flags("settled", update.Settled))
}

func (r *recorder) OnLateOutcome(txnID []byte) { r.note("late outcome in %x", txnID) }

func (r *recorder) OnSent(_ *Link, token uint64) {
	r.note("%d sent", token)
	if r.onSent != nil {
		r.onSent()
	}
}

func (r *recorder) OnStreamReady(_ *Link, stream *Stream) { r.note("%d ready", stream.Token()) }

func (r *recorder) OnAbandoned(_ *Link, token uint64, started bool) {
	r.note("%d abandoned%s", token, flags("started", started))
}

func (r *recorder) OnDetach(l *Link, ending Ending) { r.noteEnding("link "+l.Name(), ending) }
func (r *recorder) OnEnd(_ *Session, ending Ending) { r.noteEnding("session", ending) }
func (r *recorder) OnClose(ending Ending)           { r.noteEnding("connection", ending) }

func flags(names string, set ...bool) (text string) {
	for i, name := range strings.Fields(names) {
		if set[i] {
			text += " " + name
		}
	}
	return text
}

func describeError(e *Error) string {
	if e == nil {
		return ""
	}
	return " " + string(e.Condition)
}

// describe gives the part of a frame that tests compare.
func describe(frame Frame) string {
	switch p := frame.Body.(type) {
	case nil:
		return "heartbeat"
	case *Attach:
		return "attach " + p.Name + flags("refused", p.Source == nil && p.Target == nil && p.Coordinator == nil)
	case *Flow:
		if !p.HasHandle {
			return fmt.Sprintf("flow next=%d window=%d", p.NextIncomingID, p.IncomingWindow)
		}
		return fmt.Sprintf("flow h%d count=%d credit=%d%s", p.Handle, p.DeliveryCount, p.LinkCredit, flags("drain", p.Drain))
	case *Transfer:
		return fmt.Sprintf("transfer h%d #%d%s", p.Handle, p.DeliveryID, flags("more aborted settled", p.More, p.Aborted, p.Settled))
	case *Disposition:
		return fmt.Sprintf("disposition %d-%d %s%s", p.First, p.Last, p.State.Outcome, flags("txn settled", p.State.Transactional(), p.Settled))
	case *Detach:
		return fmt.Sprintf("detach h%d%s%s", p.Handle, flags("closed", p.Closed), describeError(p.Error))
	case *End:
		return "end" + describeError(p.Error)
	case *Close:
		return "close" + describeError(p.Error)
	case *SASLOutcome:
		return fmt.Sprintf("outcome %d", p.Code)
	}
	return strings.ToLower(strings.TrimPrefix(fmt.Sprintf("%T", frame.Body), "*amqp."))
}

// side is a Conn with its recorder. Tests play its peer by hand, or join it to another side.
type side struct {
	*recorder
	t      failer
	conn   *Conn
	out    Output
	frames []Frame // from the last expectFrames
	flow   Flow    // the session fields of the scripted peer's flows
}

func newSide(t failer, construct func(Config, Handler) *Conn, config Config) *side {
	r := new(recorder)
	return &side{recorder: r, t: t, conn: construct(config, r), flow: Flow{HasNextIncomingID: true, IncomingWindow: 1 << 20}}
}

// openServer returns a server whose scripted client has one session.
func openServer(t failer, config Config) *side {
	s := newSide(t, NewServer, config)
	s.input([]byte(HeaderAMQP))
	s.send(&Open{ContainerID: "peer", MaxFrameSize: 1 << 20, ChannelMax: 9}, &Begin{IncomingWindow: 1 << 20, HandleMax: 1 << 20})
	succeed(t, s.conn.Open(Open{}))
	s.expectFrames("AMQP", "open", "begin")
	s.expectEvents("open peer", "begin")
	return s
}

// attach has the peer attach a link named for its handle, on which this side has role, and accepts it.
func (s *side) attach(role Role, adjust ...func(*Attach)) *Link {
	handle := uint32(len(s.links))
	request := attachFrame(handle, !role)
	for _, f := range adjust {
		f(request)
	}
	s.send(request)
	l := s.links[handle]
	succeed(s.t, l.Accept(s.attaches[handle].Answer()))
	s.expectFrames("attach " + request.Name)
	s.expectEvents("attach " + request.Name)
	return l
}

func attachFrame(handle uint32, role Role) *Attach {
	return &Attach{
		Name: string(rune('a' + handle)), Handle: handle, Role: role, SenderSettleMode: SendMixed,
		Source: &Source{Address: "q"}, Target: &Target{},
	}
}

func (s *side) producer(credit uint32, adjust ...func(*Attach)) *Link {
	l := s.attach(Receiver, adjust...)
	l.SetCredit(credit)
	s.output()
	return l
}

func (s *side) consumer(credit uint32) *Link {
	l := s.attach(Sender)
	s.send(s.linkFlow(l.peerHandle, 0, credit))
	s.expectEvents("flow " + l.Name())
	return l
}

func (s *side) linkFlow(handle, count, credit uint32) *Flow {
	flow := s.flow
	flow.Handle, flow.DeliveryCount, flow.LinkCredit = handle, count, credit
	flow.HasHandle, flow.HasDeliveryCount, flow.HasLinkCredit = true, true, true
	return &flow
}

func (s *side) drain(handle, count, credit uint32) {
	flow := s.linkFlow(handle, count, credit)
	flow.Drain = true
	s.send(flow)
}

func (s *side) window(next, size uint32) {
	s.flow.NextIncomingID, s.flow.IncomingWindow = next, size
	s.send(&s.flow)
}

func (s *side) input(b []byte) {
	s.t.Helper()
	equal(s.t, s.conn.Input(b), len(b))
}

func encodeFrames(channel uint16, performatives ...Performative) (b []byte) {
	for _, p := range performatives {
		var err error
		b, err = AppendFrame(b, Frame{Channel: channel, Body: p})
		if err != nil {
			panic(err)
		}
	}
	return b
}

func (s *side) send(performatives ...Performative) { s.input(encodeFrames(0, performatives...)) }

func (s *side) transfer(transfer Transfer, payload string) {
	b, err := AppendFrame(nil, Frame{Body: &transfer, Payload: []byte(payload)})
	succeed(s.t, err)
	s.input(b)
}

func message(handle, id uint32) Transfer {
	return Transfer{Handle: handle, DeliveryID: id, HasDeliveryID: true}
}

func firstPiece(handle, id uint32) Transfer {
	return Transfer{Handle: handle, DeliveryID: id, HasDeliveryID: true, More: true}
}

func (s *side) queue(l *Link, size int, tokens ...uint64) {
	for _, token := range tokens {
		succeed(s.t, l.Send(&Delivery{Token: token, Payload: [3][]byte{pattern(size)}, Release: s.recorder}))
	}
}

func (s *side) round() (b []byte) {
	s.conn.Output(&s.out)
	for _, vector := range s.out.Vectors() {
		b = append(b, vector...)
	}
	equal(s.t, len(b), s.out.Size())
	s.out.Release()
	return b
}

func (s *side) output() (b []byte) {
	for s.conn.Pending() {
		b = append(b, s.round()...)
	}
	return b
}

func (s *side) parse(b []byte) (described []string) {
	s.frames = nil
	for len(b) > 0 {
		if name, ok := map[string]string{HeaderAMQP: "AMQP", HeaderSASL: "SASL"}[string(b[:headerSize])]; ok {
			described, b = append(described, name), b[headerSize:]
			continue
		}
		frame, rest, err := DecodeFrame(b)
		succeed(s.t, err)
		if size := len(b) - len(rest); s.conn.openReceived && size > s.conn.sendFrameSize && b[5] == frameTypeAMQP {
			s.t.Fatalf("%s has %d bytes", describe(frame), size)
		}
		s.frames, described, b = append(s.frames, frame), append(described, describe(frame)), rest
	}
	return described
}

func (s *side) expectFrames(want ...string) {
	s.t.Helper()
	equal(s.t, strings.Join(s.parse(s.output()), "; "), strings.Join(want, "; "))
}

func (s *side) expectEvents(want ...string) {
	s.t.Helper()
	equal(s.t, strings.Join(s.events, "; "), strings.Join(want, "; "))
	s.events = nil
}

// exchange moves bytes between two sides until both are quiet.
func exchange(a, b *side) {
	for a.conn.Pending() || b.conn.Pending() {
		b.input(a.output())
		a.input(b.output())
	}
}

func body[T Performative](s *side, index int) T {
	p, ok := s.frames[index].Body.(T)
	equal(s.t, ok, true)
	return p
}

var accepted = State{Outcome: Accepted}
