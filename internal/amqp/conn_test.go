package amqp

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/towline-mq/towline/internal/transport"
)

func TestProtocolHeaders(t *testing.T) {
	optional := Config{Mechanisms: []Mechanism{Anonymous()}}
	required := Config{Mechanisms: optional.Mechanisms, RequireSASL: true}
	for name, known := range map[string]struct {
		config Config
		header string
		answer []string
		event  string
	}{
		"plain":         {Config{}, HeaderAMQP, []string{"AMQP"}, ""},
		"SASL":          {optional, HeaderSASL, []string{"SASL", "saslmechanisms"}, ""},
		"SASL skipped":  {optional, HeaderAMQP, []string{"AMQP"}, ""},
		"SASL required": {required, HeaderAMQP, []string{"SASL"}, "connection failed amqp:unauthorized-access"},
		"SASL unknown":  {Config{}, HeaderSASL, []string{"AMQP"}, "connection failed amqp:unauthorized-access"},
		"AMQP 0-9-1":    {Config{}, "AMQP\x00\x00\x09\x01", []string{"AMQP"}, "connection failed amqp:connection:framing-error"},
		"HTTP":          {optional, "GET / HTTP/1.1\r\n", []string{"SASL"}, "connection failed amqp:connection:framing-error"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSide(t, NewServer, known.config)
			s.input([]byte(known.header))
			s.expectFrames(known.answer...)
			s.expectEvents(known.event)
			equal(t, s.conn.Done(), known.event != "")
		})
	}
}

// scripted returns a mechanism that expects and gives the listed data in turn.
func scripted(identity string, moves ...[2]string) Mechanism {
	return Mechanism{Name: "SCRIPT", Start: func() Exchange {
		left := moves
		return func(data []byte) (Step, error) {
			move := left[0]
			left = left[1:]
			if string(data) != move[0] {
				return Step{}, errors.New("wrong word")
			}
			return Step{Data: []byte(move[1]), Done: len(left) == 0, Identity: identity}, nil
		}
	}}
}

func TestAuthentication(t *testing.T) {
	offer := []Mechanism{scripted("ann", [2]string{"hello", "nonce"}, [2]string{"proof", "signature"}), Anonymous()}
	client := func(proof, signature string) Mechanism {
		return scripted("", [2]string{"", "hello"}, [2]string{"nonce", proof}, [2]string{signature, ""})
	}
	const refused = "connection failed amqp:unauthorized-access"
	for name, known := range map[string]struct {
		mechanism      Mechanism
		identity       string
		server, client string
	}{
		"challenge":     {client("proof", "signature"), "ann", "open client", "open server"},
		"anonymous":     {Anonymous(), "", "open client", "open server"},
		"wrong proof":   {client("guess", "signature"), "", refused, refused},
		"wrong server":  {client("proof", "other"), "ann", "", refused},
		"nothing alike": {PlainClient("ann", "secret"), "", "", refused},
	} {
		t.Run(name, func(t *testing.T) {
			server := newSide(t, NewServer, Config{ContainerID: "server", Mechanisms: offer, RequireSASL: true})
			client := newSide(t, NewClient, Config{ContainerID: "client", Mechanisms: []Mechanism{known.mechanism}})
			succeed(t, errors.Join(client.conn.Open(Open{}), server.conn.Open(Open{})))
			exchange(client, server)
			server.expectEvents(known.server)
			client.expectEvents(known.client)
			identity, _ := server.conn.Identity()
			equal(t, identity, known.identity)
			equal(t, client.conn.Done(), known.client == refused)
		})
	}
}

func TestPlainClientSendsItsCredentials(t *testing.T) {
	s := newSide(t, NewClient, Config{Hostname: "hub", Mechanisms: []Mechanism{PlainClient("ann", "secret"), Anonymous()}})
	s.input([]byte(HeaderSASL))
	s.send(&SASLMechanisms{[]Symbol{"ANONYMOUS", "PLAIN"}})
	s.expectFrames("SASL", "saslinit")
	equal(t, body[*SASLInit](s, 0), &SASLInit{"PLAIN", []byte("\x00ann\x00secret"), "hub"})
}

func TestAuthenticationCannotBeSkippedOrDrawnOut(t *testing.T) {
	endless := Mechanism{Name: "MORE", Start: func() Exchange { return func([]byte) (Step, error) { return Step{}, nil } }}
	for name, input := range map[string][]byte{
		"open":              encodeFrames(0, &Open{MaxFrameSize: 512}),
		"header":            []byte(HeaderAMQP),
		"response first":    encodeFrames(0, &SASLResponse{}),
		"own outcome":       encodeFrames(0, &SASLOutcome{}),
		"unknown mechanism": encodeFrames(0, &SASLInit{Mechanism: "ANONYMOUS"}),
		"large frame":       encodeFrames(0, &SASLInit{Mechanism: "MORE", InitialResponse: make([]byte, MaxSASLFrameSize)}),
		"endless":           append(encodeFrames(0, &SASLInit{Mechanism: "MORE"}), bytes.Repeat(encodeFrames(0, &SASLResponse{}), MaxSASLSteps)...),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSide(t, NewServer, Config{Mechanisms: []Mechanism{endless}, RequireSASL: true})
			s.input(append([]byte(HeaderSASL), input...))
			s.input(append([]byte(HeaderAMQP), encodeFrames(0, &Open{MaxFrameSize: 512})...))
			s.output()
			equal(t, len(s.events), 1)
			equal(t, s.ending.Cause, Failed)
			equal(t, s.conn.Done(), true)
		})
	}
}

func pipelinedServer(t *testing.T) *side {
	s := newSide(t, NewServer, Config{Mechanisms: []Mechanism{Anonymous()}})
	s.input(bytes.Join([][]byte{
		[]byte(HeaderSASL), encodeFrames(0, &SASLInit{Mechanism: "ANONYMOUS"}), []byte(HeaderAMQP),
		encodeFrames(0, &Open{ContainerID: "peer", MaxFrameSize: 512}, &Begin{HandleMax: 9}, attachFrame(0, Sender)),
	}, nil))
	s.expectEvents("open peer", "begin", "attach a")
	succeed(t, s.links[0].Accept(s.attaches[0].Answer()))
	s.links[0].SetCredit(1)
	s.expectFrames("SASL", "saslmechanisms", "outcome 0", "AMQP")
	return s
}

func TestAnswersToAPipelinedClientWaitForOpen(t *testing.T) {
	s := pipelinedServer(t)
	succeed(t, s.conn.Open(Open{}))
	s.expectFrames("open", "begin", "attach a", "flow h0 count=0 credit=1")
}

func TestCloseBeforeOpenRefusesTheConnection(t *testing.T) {
	s := pipelinedServer(t)
	s.conn.Close(Errorf(ConditionInvalidField, "the container id is in use"))
	s.expectFrames("open", "close amqp:invalid-field")
	equal(t, body[*Open](s, 0).Properties, Fields{PropertyEstablishmentFailed: true})
	equal(t, s.conn.Done(), false)
	s.send(&Close{})
	s.expectEvents("link a closed", "session closed", "connection closed")
	equal(t, s.conn.Done(), true)
}

func TestClientChecksEarlyFramesAgainstTheServersLimits(t *testing.T) {
	for frameSize, want := range map[uint32][]string{512: {"close amqp:frame-size-too-small"}, 1024: {"begin", "attach " + strings.Repeat("n", 600)}} {
		s := newSide(t, NewClient, Config{})
		succeed(t, s.conn.Open(Open{}))
		session, err := s.conn.Begin()
		succeed(t, err)
		_, err = session.Attach(Attach{Name: strings.Repeat("n", 600), Target: &Target{}})
		succeed(t, err)
		s.expectFrames("AMQP", "open")
		s.input([]byte(HeaderAMQP))
		s.send(&Open{MaxFrameSize: frameSize})
		s.expectFrames(want...)
	}
}

func TestEndingsAreAnsweredLater(t *testing.T) {
	s := openServer(t, Config{})
	first, second := s.producer(1), s.producer(1)
	s.transfer(message(0, 0), "x")
	s.transfer(message(1, 1), "y")
	s.events = nil
	s.send(&Detach{Closed: true}, &End{}, &Close{})
	s.expectEvents("link a detached", "link b ended", "session ended", "connection closed")
	s.expectFrames()

	first.Settle(s.incoming[0].ID, accepted)
	first.Detach(false, nil)
	second.Settle(s.incoming[1].ID, accepted)
	second.Detach(true, nil)
	s.sessions[0].End(nil)
	s.expectFrames("disposition 0-0 accepted settled", "detach h0 closed", "end")
	equal(t, s.conn.Done(), false)
	s.conn.Close(nil)
	s.expectFrames("close")
	equal(t, s.conn.Done(), true)
	s.conn.Abort(nil)
	s.expectEvents()
}

func TestAbortEndsEverythingAndReleasesThePayloads(t *testing.T) {
	s := openServer(t, Config{})
	l := s.consumer(1)
	s.queue(l, 10, 1, 2)
	s.output()
	s.conn.Abort(io.ErrUnexpectedEOF)
	s.expectEvents("1 abandoned started", "2 abandoned", "link a lost amqp:connection:forced",
		"session lost amqp:connection:forced", "connection lost amqp:connection:forced")
	s.expectFrames()
	equal(t, s.released, []uint64{1, 2})
	equal(t, s.conn.Done(), true)
	failWith(t, l.Send(&Delivery{}), ErrEnded)
	_, err := s.conn.Begin()
	failWith(t, err, ErrEnded)
}

func TestConnectionFaults(t *testing.T) {
	const framing, decode, illegal = "amqp:connection:framing-error", "amqp:decode-error", "amqp:illegal-state"
	deep := Encoded(append(unhex("c1 ff 02 a30161"), nested(MaxDepth)...))
	deep[1] = byte(len(deep) - 2)
	longID := Described{DescriptorTransactionalState, []any{make([]byte, 33)}}
	for name, known := range map[string]struct {
		input     []byte
		condition string
	}{
		"oversized frame":    {unhex("7fffffff 02000000"), framing},
		"undersized frame":   {unhex("00000004 02000000"), framing},
		"offset in header":   {unhex("00000008 01000000"), framing},
		"SASL frame":         {encodeFrames(0, &SASLResponse{}), framing},
		"high channel":       {encodeFrames(4, &Begin{}), framing},
		"high handle":        {encodeFrames(0, attachFrame(4, Sender)), framing},
		"no descriptor":      {unhex("00000009 02000000 45"), decode},
		"unknown descriptor": {rawFrame(uint64(0x99)), decode},
		"size that lies":     {unhex("0000000e 02000000 005314 c0 7f 01"), decode},
		"missing field":      {rawFrame(DescriptorTransfer), decode},
		"wrong type":         {rawFrame(DescriptorDisposition, true, "one"), decode},
		"long transaction":   {rawFrame(DescriptorDisposition, true, uint32(0), nil, nil, longID), decode},
		"deep nesting":       {rawFrame(DescriptorClose, Described{DescriptorError, []any{Symbol("x"), nil, deep}}), decode},
		"huge performative":  {rawFrame(DescriptorTransfer, uint32(0), nil, make([]byte, MaxPerformativeSize)), decode},
		"second open":        {encodeFrames(0, &Open{MaxFrameSize: 512}), illegal},
		"channel in use":     {encodeFrames(0, &Begin{}), illegal},
		"no session":         {encodeFrames(1, &Flow{}), illegal},
		"answer to nothing":  {encodeFrames(1, &Begin{HasRemoteChannel: true}), illegal},
	} {
		t.Run(name, func(t *testing.T) {
			s := openServer(t, Config{ChannelMax: 3, HandleMax: 3, MaxFrameSize: 1 << 20})
			s.input(known.input)
			s.expectFrames("close " + known.condition)
			s.expectEvents("session failed "+known.condition, "connection failed "+known.condition)
			equal(t, s.conn.Done(), true)
		})
	}
}

func TestFaultsBeforeOpenStillGetAnError(t *testing.T) {
	for condition, first := range map[string]Performative{"amqp:illegal-state": &Begin{}, "amqp:invalid-field": &Open{MaxFrameSize: 511}} {
		s := newSide(t, NewServer, Config{})
		s.input([]byte(HeaderAMQP))
		s.send(first)
		s.expectFrames("AMQP", "open", "close "+condition)
	}
}

func TestLongErrorsAreCutToTheFrameSize(t *testing.T) {
	s := openServer(t, Config{MaxFrameSize: MinFrameSize})
	l := s.producer(1)
	s.transfer(message(0, 0), "")
	e := &Error{ConditionNotAllowed, "\xff" + strings.Repeat("€", 500), Fields{"detail": make([]byte, 600)}}
	l.Settle(s.incoming[0].ID, State{Outcome: Rejected, Error: e, TxnID: make([]byte, MaxTxnIDSize)})
	l.Detach(true, e)
	s.sessions[0].End(e)
	s.conn.Close(e)
	s.expectFrames("disposition 0-0 rejected txn settled", "detach h0 closed amqp:not-allowed", "end amqp:not-allowed", "close amqp:not-allowed")
	text := body[*Close](s, 3).Error.Description
	equal(t, utf8.ValidString(text) && strings.HasPrefix(text, "\uFFFD€€€"), true)
}

func TestAPeerThatNeverReadsCostsBoundedMemory(t *testing.T) {
	const limit = 4096
	s := openServer(t, Config{MaxControlSize: limit})
	echo := Flow{Echo: true}
	for range limit {
		s.send(&echo)
	}
	equal(t, s.conn.Congested(), false)

	warned := false
	for i := 0; i < limit && s.ending.Cause != Failed; i++ {
		warned = warned || s.conn.Congested()
		s.input(encodeFrames(1, &Begin{}, &End{}))
		s.sessions[len(s.sessions)-1].End(nil)
	}
	equal(t, warned, true)
	b := s.output()
	frames := s.parse(b)
	equal(t, frames[len(frames)-1], "close amqp:resource-limit-exceeded")
	equal(t, len(b) < limit+MinFrameSize, true)
}

func TestHeartbeatsFillOnlySilence(t *testing.T) {
	s := newSide(t, NewServer, Config{IdleTimeout: time.Minute})
	s.input([]byte(HeaderAMQP))
	s.send(&Open{MaxFrameSize: 512, IdleTimeoutMillis: 8000})
	succeed(t, s.conn.Open(Open{}))
	s.expectFrames("AMQP", "open")
	equal(t, body[*Open](s, 0).IdleTimeoutMillis, 30000)
	equal(t, s.conn.TickInterval(), 2*time.Second)
	for i, want := range []string{"", "heartbeat", "", "heartbeat"} {
		s.conn.Tick(time.Unix(int64(2*i), 0))
		s.expectFrames(want)
	}
}

func TestTimeouts(t *testing.T) {
	// endsAt ticks each second, and returns the one at which the connection ends, or zero.
	endsAt := func(s *side, each func(second int64)) int64 {
		for second := range int64(100) {
			each(second)
			s.conn.Tick(time.Unix(second, 0))
			if s.ending.Cause == Failed {
				equal(t, s.ending.Error.Condition, ConditionResourceLimitExceeded)
				return second
			}
		}
		return 0
	}
	silent := func(int64) {}
	config := Config{IdleTimeout: 10 * time.Second}
	equal(t, endsAt(newSide(t, NewServer, config), silent), 10)
	equal(t, endsAt(openServer(t, config), silent), 10)

	slow := openServer(t, config)
	frame := rawFrame(DescriptorClose, make([]byte, 100))
	equal(t, endsAt(slow, func(second int64) {
		if second <= 50 {
			equal(t, slow.conn.Input(frame[:second]), 0)
		}
	}), 60)

	paused := openServer(t, config)
	equal(t, endsAt(paused, func(int64) { paused.conn.Touch() }), 0)

	for timeout, want := range map[time.Duration]int64{0: 0, 40 * time.Second: 40} {
		config.OpenTimeout = timeout
		unused := newSide(t, NewServer, config)
		unused.input([]byte(HeaderAMQP))
		equal(t, endsAt(unused, silent), want)
	}
}

func TestReadBufferFollowsTheTraffic(t *testing.T) {
	const minReadSize = 2 << 10
	s := openServer(t, Config{MaxFrameSize: 4 << 20})
	s.producer(10)
	var in transport.ReadBuffer
	defer in.Free()
	feed := func(b []byte) {
		for len(b) > 0 {
			n := copy(in.Space(), b)
			in.Feed(s.conn, n)
			b = b[n:]
		}
	}
	selector := strings.Repeat("x", 3<<20)
	frame := encodeFrames(0, selectingAttach(1, selector))

	feed(frame[:100])
	equal(t, cap(in.Space()), minReadSize-100)
	feed(frame[100:])
	equal(t, s.attaches[1].Source.Filter["selector"].(Described).Value == selector, true)
	feed(encodeFrames(0, nil))
	equal(t, cap(in.Space()), minReadSize)
}
