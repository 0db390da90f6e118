package amqp

import (
	"slices"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/transport"
)

// eager is a handler that answers with whatever its choices say, and checks the promises of Handler.
type eager struct {
	t       *testing.T
	conn    *Conn
	choices []byte
	turn    int
	later   []func()

	links    map[*Link]bool // true while the link lives
	sessions map[*Session]bool
	closed   bool
	tokens   uint64
	open     map[uint64]bool // deliveries that have not ended
	hooks    int
}

func (e *eager) choose(n int) int {
	e.turn++
	if len(e.choices) == 0 {
		return 0
	}
	return int(e.choices[e.turn%len(e.choices)]) % n
}

func (e *eager) nowOrLater(answer func()) {
	if e.choose(2) == 0 {
		answer()
	} else {
		e.later = append(e.later, answer)
	}
}

// heard checks that l lives, and now and then ends something from within the call.
func (e *eager) heard(l *Link) {
	equal(e.t, e.links[l], true)
	switch e.choose(64) {
	case 61:
		l.Detach(true, nil)
	case 62:
		l.Session().End(nil)
	case 63:
		e.conn.Close(nil)
	}
}

func (e *eager) ended(token uint64) {
	equal(e.t, e.open[token], true)
	delete(e.open, token)
}

func (e *eager) Release(uint64) { e.hooks-- }

func (e *eager) OnOpen(*Open) { e.nowOrLater(func() { _ = e.conn.Open(Open{}) }) }

func (e *eager) OnBegin(s *Session, _ *Begin) { e.sessions[s] = true }

func (e *eager) OnAttach(l *Link, attach *Attach) {
	e.links[l] = true
	e.heard(l)
	e.nowOrLater(func() {
		if l.Accept(attach.Answer()) != nil {
			l.Refuse(nil)
		}
		l.SetCredit(3)
	})
}

func (e *eager) OnFlow(l *Link) {
	e.heard(l)
	for range 2 {
		e.tokens++
		delivery := &Delivery{Token: e.tokens, Settled: e.choose(2) == 1, Head: make([]byte, 300*e.choose(5)), Release: e}
		var err error
		if e.choose(4) == 3 {
			_, err = l.SendStream(delivery)
		} else {
			err = l.Send(delivery)
		}
		if err == nil {
			e.open[e.tokens] = true
			e.hooks++
		}
	}
	if e.choose(2) == 1 {
		l.RecallUncovered(e.ended)
	}
	ticket := l.DrainTicket()
	e.nowOrLater(func() { l.Drained(ticket) })
}

func (e *eager) OnStreamReady(l *Link, stream *Stream) {
	e.heard(l)
	for _, last := range []bool{false, true} {
		if stream.Feed(make([]byte, 700), last, e) == nil {
			e.hooks++
		}
	}
	e.nowOrLater(func() {
		if e.choose(2) == 1 && stream.Abort() {
			delete(e.open, stream.Token()) // the peer may have settled it meanwhile
		}
	})
}

func (e *eager) OnTransfer(l *Link, in *Incoming) {
	e.heard(l)
	in.Token++
	if !in.More || e.choose(4) == 3 {
		id := in.ID
		e.nowOrLater(func() { l.Settle(id, accepted) })
	}
}

func (e *eager) OnDisposition(l *Link, update *Update) {
	e.heard(l)
	if l.Role() == Sender && (update.Settled || !l.detachSent) {
		l.Settle(update.ID, update.State)
		e.ended(update.Token)
	}
}

func (e *eager) OnLateOutcome([]byte) {}

func (e *eager) OnSent(l *Link, token uint64) {
	e.heard(l)
	e.ended(token)
}

func (e *eager) OnAbandoned(l *Link, token uint64, _ bool) {
	e.heard(l)
	e.ended(token)
}

func (e *eager) OnDetach(l *Link, ending Ending) {
	e.heard(l)
	e.links[l] = false
	e.nowOrLater(func() { l.Detach(ending.Closed, ending.Error) })
}

func (e *eager) OnEnd(s *Session, ending Ending) {
	equal(e.t, e.sessions[s], true)
	e.sessions[s] = false
	e.nowOrLater(func() { s.End(ending.Error) })
}

func (e *eager) OnClose(ending Ending) {
	equal(e.t, e.closed, false)
	e.closed = true
	e.nowOrLater(func() { e.conn.Close(ending.Error) })
}

// checkOrder fails if frames use a channel or handle that is not in use, or follow close.
func checkOrder(t *testing.T, frames []Frame) {
	sessions := map[uint16]map[uint32]bool{}
	for i, frame := range frames {
		links, ok := sessions[frame.Channel], true
		switch p := frame.Body.(type) {
		case *Begin:
			ok, sessions[frame.Channel] = links == nil, map[uint32]bool{}
		case *Attach:
			if ok = links != nil && !links[p.Handle]; ok {
				links[p.Handle] = true
			}
		case *Flow:
			ok = links != nil && (!p.HasHandle || links[p.Handle])
		case *Transfer:
			ok = links[p.Handle]
		case *Disposition:
			ok = len(links) > 0
		case *Detach:
			ok = links[p.Handle]
			delete(links, p.Handle)
		case *End:
			ok = links != nil
			delete(sessions, frame.Channel)
		case *Close:
			ok = i == len(frames)-1
		}
		if !ok {
			t.Fatalf("frame %d is out of place: %s", i, describe(frame))
		}
	}
}

// drive passes input to a connection in pieces, then aborts it and checks that everything ended once.
func drive(t *testing.T, input, choices []byte, server bool) {
	construct := NewClient
	if server {
		construct = NewServer
	}
	e := &eager{t: t, choices: choices, links: map[*Link]bool{}, sessions: map[*Session]bool{}, open: map[uint64]bool{}}
	e.conn = construct(Config{
		Mechanisms: []Mechanism{Anonymous()}, MaxFrameSize: 1024, SessionWindow: 8, MaxLinks: 4, MaxControlSize: 1024, RoundSize: 1000,
	}, e)
	s := &side{t: t, conn: e.conn}
	var in transport.ReadBuffer
	defer in.Free()
	var output []byte
	for len(input) > 0 {
		n := copy(in.Space(), input[:min(len(input), 30+e.choose(100))])
		in.Feed(e.conn, n)
		input = input[n:]
		if e.choose(4) != 3 {
			for len(e.later) > 0 {
				answer := e.later[0]
				e.later = e.later[1:]
				answer()
			}
		}
		if e.choose(4) != 3 {
			e.conn.Tick(time.Time{})
			output = append(output, s.round()...)
		}
	}
	output = append(output, s.output()...)
	s.parse(output)
	checkOrder(t, s.frames)
	e.conn.Abort(nil)
	s.round()
	equal(t, e.closed && e.conn.Done(), true)
	equal(t, []int{len(e.open), e.hooks, e.conn.QueuedSize()}, []int{0, 0, 0})
	for _, lives := range e.links {
		equal(t, lives, false)
	}
	for _, lives := range e.sessions {
		equal(t, lives, false)
	}
}

var openingFrames = encodeFrames(0, &Open{MaxFrameSize: 512, IdleTimeoutMillis: 1}, &Begin{IncomingWindow: 3, HandleMax: 9},
	attachFrame(0, Sender), attachFrame(1, Receiver))

// FuzzConnBytes tries any bytes on either role.
func FuzzConnBytes(f *testing.F) {
	first := firstPiece(0, 0)
	frames := slices.Concat([]byte(HeaderAMQP), openingFrames, encodeFrames(0,
		&Flow{IncomingWindow: 9, HasHandle: true, Handle: 1, HasLinkCredit: true, LinkCredit: 3, Drain: true}, &first, &Transfer{},
		&Disposition{Role: Receiver, Last: 1, Settled: true, State: accepted}, &Detach{Handle: 1}, &End{}, &Close{}))
	f.Add(frames, []byte{}, true)
	f.Add(slices.Concat([]byte(HeaderSASL), encodeFrames(0, &SASLInit{Mechanism: "ANONYMOUS"}), frames), []byte{1, 2, 3}, true)
	f.Add(slices.Concat([]byte(HeaderSASL), encodeFrames(0, &SASLMechanisms{[]Symbol{"ANONYMOUS"}}, &SASLOutcome{}), frames), []byte{0}, false)
	f.Fuzz(drive)
}

// FuzzConnFrames turns its input into well-formed frames, and so reaches states that raw bytes seldom do.
func FuzzConnFrames(f *testing.F) {
	for seed := range 200 {
		script := make([]byte, 120)
		for i := range script {
			script[i] = byte((seed + 1) * (i*i + 7*i + 3) >> 3)
		}
		f.Add(script, script[:1+seed%13])
	}
	f.Fuzz(func(t *testing.T, script, choices []byte) {
		input := append([]byte(HeaderAMQP), openingFrames...)
		var nextID uint32
		for step := range slices.Chunk(script[:len(script)&^1], 2) {
			bit := func(n int) bool { return step[1]>>n&1 == 1 }
			handle, small := uint32(step[0]>>7), uint32(step[1]>>5)
			var frames []Performative
			switch kind := step[0] & 31; {
			case kind < 9:
				nextID++
				frames = append(frames, &Transfer{
					DeliveryID: nextID, HasDeliveryID: true, More: bit(0), Settled: bit(1),
				})
				if bit(0) {
					frames = append(frames, &Transfer{More: step[1] > 250, Aborted: bit(2), Settled: bit(3)})
				}
			case kind < 19:
				frames = append(frames, &Flow{
					IncomingWindow: uint32(step[1]), HasHandle: true, Handle: 1 - handle&small&1,
					HasLinkCredit: true, LinkCredit: 2 * small, Drain: bit(0), Echo: bit(1),
				})
			case kind < 28:
				frames = append(frames, &Disposition{Role: Role(handle == 0), First: small, Last: small + uint32(step[1]&3), Settled: bit(2), State: accepted})
			case kind < 31:
				attach := attachFrame(handle, handle == 1)
				attach.ReceiverSettleMode = ReceiverSettleMode(small & 1)
				frames = append(frames, &Detach{Handle: handle, Closed: bit(0)}, attach)
			default:
				frames = append(frames, &End{}, &Begin{IncomingWindow: small, HandleMax: 9}, attachFrame(0, Sender), attachFrame(1, Receiver))
			}
			input = append(input, encodeFrames(0, frames...)...)
		}
		drive(t, input, choices, true)
	})
}
