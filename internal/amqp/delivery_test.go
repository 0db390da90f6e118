package amqp

import (
	"bytes"
	"math"
	"slices"
	"testing"
)

func TestPayloadsAreNotCopied(t *testing.T) {
	s := openServer(t, Config{})
	s.producer(1)
	transfer := message(0, 0)
	b, err := AppendFrame(nil, Frame{Body: &transfer, Payload: []byte("x")})
	succeed(t, err)
	s.input(b)
	equal(t, &s.incoming[0].Payload[0] == &b[len(b)-1], true)

	s.events = nil
	l, head, large := s.consumer(1), []byte("head"), pattern(copyLimit+1)
	succeed(t, l.Send(&Delivery{Head: head, Payload: [3][]byte{[]byte("small"), large}, Release: s.recorder}))
	clear(head)
	s.conn.Output(&s.out)
	vectors := s.out.Vectors()
	equal(t, len(vectors), 2)
	equal(t, bytes.HasSuffix(vectors[0], []byte("headsmall")), true)
	equal(t, &vectors[1][0] == &large[0], true)
	equal(t, len(s.released), 0)
	s.out.Release()
	equal(t, len(s.released), 1)
}

func TestPiecesOfInterleavedMessages(t *testing.T) {
	s := openServer(t, Config{})
	a, _ := s.producer(5), s.producer(5)
	s.onTransfer = func(_ *Link, in *Incoming) {
		if in.First {
			in.Token = uint64(uint32(in.ID)) + 10
		}
	}
	start := firstPiece(0, 1)
	start.State.TxnID = []byte("t")
	s.transfer(start, "a1")
	s.transfer(firstPiece(1, 2), "b1")
	s.transfer(firstPiece(0, 1), "a2")
	s.transfer(Transfer{Handle: 1, More: true, Aborted: true}, "junk")
	s.transfer(Transfer{Settled: true}, "a3")
	s.transfer(Transfer{Handle: 1, HasDeliveryID: true, DeliveryID: 3, Aborted: true}, "junk")
	s.expectEvents(`transfer a "a1" first more`, `transfer b "b1" first more`, `transfer a "a2" more`,
		`transfer b "" aborted settled`, `transfer a "a3" settled`, `transfer b "" first aborted settled`)
	last := s.incoming[4]
	equal(t, []any{last.ID, last.Size, last.Token, string(last.TxnID)}, []any{s.incoming[0].ID, uint64(6), uint64(11), "t"})
	a.Settle(last.ID, accepted)
	s.expectFrames()
	equal(t, s.sessions[0].received.live, 0)
}

func TestAnEarlyRefusalWaitsForTheLastFrame(t *testing.T) {
	s := openServer(t, Config{})
	l := s.producer(5)
	s.transfer(firstPiece(0, 0), "1")
	l.Settle(s.incoming[0].ID, State{Outcome: Rejected})
	s.transfer(Transfer{More: true}, "2")
	s.expectFrames()
	s.transfer(Transfer{}, "3")
	s.expectFrames("disposition 0-0 rejected settled")
	s.expectEvents(`transfer a "1" first more`)
}

func TestTheWindowReopensInTheMiddleOfAMessage(t *testing.T) {
	s := openServer(t, Config{SessionWindow: 4})
	s.producer(1)
	s.flow.NextOutgoingID = math.MaxUint32
	s.send(&s.flow)
	s.transfer(firstPiece(0, 0), "")
	s.expectFrames()
	s.transfer(Transfer{More: true}, "")
	s.expectFrames("flow next=1 window=4")

	s.sessions[0].HoldWindow(true)
	for range 4 {
		s.transfer(Transfer{More: true}, "")
	}
	s.expectFrames()
	s.sessions[0].HoldWindow(false)
	s.expectFrames("flow next=5 window=4")
}

func TestLinksTakeTurnsInANarrowWindow(t *testing.T) {
	s := openServer(t, Config{MaxFrameSize: 512})
	a, b := s.consumer(5), s.consumer(5)
	const start = math.MaxUint32 - 1
	s.sessions[0].nextOutgoingID = start
	s.queue(a, 1200, 1)
	s.queue(b, 10, 2, 3)
	for i, want := range []string{"transfer h0 #0 more", "transfer h1 #1", "transfer h0 #0 more", "transfer h1 #2", "transfer h0 #0", ""} {
		s.window(start+uint32(i), 1)
		s.expectFrames(want)
	}
}

func TestSmallMessagesPassALargeOneInCappedRounds(t *testing.T) {
	s := openServer(t, Config{})
	large, small := s.consumer(1), s.consumer(1)
	s.queue(large, 4<<20, 1)
	if size := len(s.round()); size < DefaultRoundSize || size >= DefaultRoundSize+DefaultMaxFrameSize {
		t.Fatalf("a round has %d bytes", size)
	}
	s.queue(small, 10, 2)
	equal(t, s.parse(s.round()), []string{"transfer h0 #0 more", "transfer h1 #1", "transfer h0 #0 more"})
	equal(t, s.released, []uint64{2})
	equal(t, large.Queued(), 1)
	equal(t, s.conn.QueuedSize(), large.QueuedSize())
}

func TestIDsAreGivenAtTheFirstFrame(t *testing.T) {
	s := openServer(t, Config{})
	waiting, ready := s.consumer(0), s.consumer(1)
	s.queue(waiting, 1, 1)
	s.queue(ready, 1, 2)
	s.expectFrames("transfer h1 #0")
	s.send(s.linkFlow(0, 0, 1))
	s.expectFrames("transfer h0 #1")
	transfer := body[*Transfer](s, 0)
	equal(t, transfer.HasMessageFormat && len(transfer.DeliveryTag) > 0, true)
}

func TestTheSettleModeOverridesTheDelivery(t *testing.T) {
	for mode, want := range map[SenderSettleMode][]string{
		SendUnsettled: {"transfer h0 #0", "transfer h0 #1"},
		SendSettled:   {"transfer h0 #0 settled", "transfer h0 #1 settled"},
		SendMixed:     {"transfer h0 #0", "transfer h0 #1 settled"},
	} {
		s := openServer(t, Config{})
		l := s.attach(Sender, func(a *Attach) { a.SenderSettleMode = mode })
		s.send(s.linkFlow(0, 0, 2))
		succeed(t, l.Send(&Delivery{}))
		succeed(t, l.Send(&Delivery{Settled: true}))
		s.expectFrames(want...)
	}
}

func TestALinkAcceptedDuringOutputIsAttachedBeforeItSends(t *testing.T) {
	s := openServer(t, Config{})
	first := s.consumer(1)
	s.send(attachFrame(1, Receiver), s.linkFlow(1, 0, 1))
	s.onSent = func() {
		succeed(t, s.links[1].Accept(s.attaches[1].Answer()))
		s.queue(s.links[1], 1, 2)
	}
	succeed(t, first.Send(&Delivery{Settled: true}))
	s.expectFrames("transfer h0 #0 settled", "attach b", "transfer h1 #1")
}

func TestStream(t *testing.T) {
	s := openServer(t, Config{})
	l := s.consumer(0)
	stream, err := l.SendStream(&Delivery{Token: 1, Head: []byte("head ")})
	succeed(t, err)
	s.queue(l, 0, 2)
	s.expectFrames()
	s.expectEvents()
	s.send(s.linkFlow(0, 0, 5))
	s.expectFrames()
	s.expectEvents("flow a", "1 ready")

	succeed(t, stream.Feed([]byte("one"), false, s.recorder))
	s.expectFrames("transfer h0 #0 more", "transfer h0 #0 more")
	equal(t, string(slices.Concat(s.frames[0].Payload, s.frames[1].Payload)), "head one")
	equal(t, s.released, []uint64{1})
	succeed(t, stream.Feed(nil, true, s.recorder))
	s.expectFrames("transfer h0 #0", "transfer h0 #1")
	equal(t, s.released, []uint64{1, 1, 2})
	equal(t, stream.Abort(), false)
	s.expectEvents()
}

func TestAbortedStreams(t *testing.T) {
	s := openServer(t, Config{})
	l := s.consumer(5)
	started, err := l.SendStream(&Delivery{Token: 1})
	succeed(t, err)
	waiting, err := l.SendStream(&Delivery{Token: 2})
	succeed(t, err)
	succeed(t, started.Feed([]byte("one"), false, nil))
	s.output()
	succeed(t, started.Feed([]byte("two"), false, s.recorder))
	equal(t, waiting.Abort() && started.Abort(), true)
	failWith(t, started.Feed(nil, true, nil), ErrEnded)
	s.queue(l, 1, 3)
	s.expectFrames("transfer h0 #0 aborted", "transfer h0 #1")
	equal(t, s.released, []uint64{3, 1})
	s.send(&Detach{})
	s.expectEvents("3 abandoned started", "link a detached")
}

func TestEqualOutcomesShareAFrame(t *testing.T) {
	s := openServer(t, Config{})
	a, b := s.producer(20), s.producer(20)
	inTxn := func(id string) State { return State{Outcome: Accepted, TxnID: []byte(id)} }
	states := []State{
		accepted, accepted, accepted, accepted, inTxn("t"), inTxn("t"), inTxn("u"),
		{Outcome: Modified}, {Outcome: Modified, DeliveryFailed: true}, {}, {Outcome: Modified, DeliveryFailed: true},
	}
	for i, state := range states {
		s.transfer(message(uint32(i%2), math.MaxUint32-1+uint32(i)), "")
		if !state.IsZero() {
			l := []*Link{a, b}[i%2]
			l.Settle(s.incoming[i].ID, state)
			l.Settle(s.incoming[i].ID, State{Outcome: Released})
			clear(state.TxnID)
		}
	}
	s.expectFrames("disposition 4294967294-4294967295 accepted settled", "disposition 0-1 accepted settled",
		"disposition 2-3 accepted txn settled", "disposition 4-4 accepted txn settled",
		"disposition 5-5 modified settled", "disposition 6-6 modified settled", "disposition 8-8 modified settled")
	equal(t, string(body[*Disposition](s, 3).State.TxnID), "u")
}

func TestRangesSpanLinksHolesAndTheWrap(t *testing.T) {
	s := openServer(t, Config{})
	links := []*Link{s.consumer(9), s.consumer(9)}
	s.sessions[0].nextSentID += math.MaxUint32 - 1
	for token := range uint64(5) {
		s.queue(links[token%2], 1, token)
		s.output()
	}
	settle := func(first, last uint32) {
		s.send(&Disposition{Role: Receiver, First: first, Last: last, Settled: true, State: accepted})
	}
	settle(0, 0)
	settle(3, 1<<30)
	settle(math.MaxUint32, 1)
	s.expectEvents("2 accepted settled", "1 accepted settled", "3 accepted settled")
	settle(3<<30+1, 1<<30)
	s.expectEvents("0 accepted settled", "4 accepted settled")
}

func TestReceiverSettlesSecond(t *testing.T) {
	s := openServer(t, Config{})
	l := s.producer(5, func(a *Attach) { a.ReceiverSettleMode = ReceiveSecond })
	s.onTransfer = func(_ *Link, in *Incoming) { in.Token = 42 }
	s.transfer(message(0, 0), "")
	s.transfer(Transfer{HasDeliveryID: true, DeliveryID: 1, HasReceiverSettleMode: true}, "")
	l.Report(s.incoming[0].ID, State{Outcome: Received})
	l.Settle(s.incoming[0].ID, accepted)
	l.Settle(s.incoming[1].ID, accepted)
	s.expectFrames("disposition 0-0 received", "disposition 0-0 accepted", "disposition 1-1 accepted settled")
	equal(t, l.Unsettled(), 1)
	s.events = nil
	s.send(&Disposition{Role: Sender, Settled: true})
	s.expectEvents("42 none settled")
	equal(t, l.Unsettled(), 0)
}

func TestSenderSettlesAfterTheOutcome(t *testing.T) {
	s := openServer(t, Config{})
	l := s.consumer(5)
	s.queue(l, 1, 7)
	s.output()
	s.send(&Disposition{Role: Receiver, State: State{Outcome: Accepted, TxnID: []byte("t")}})
	s.expectEvents("7 accepted")
	equal(t, string(s.updates[0].State.TxnID), "t")
	l.Settle(s.updates[0].ID, accepted)
	s.expectFrames("disposition 0-0 accepted settled")
	equal(t, body[*Disposition](s, 0).Role, Sender)
	equal(t, l.Unsettled(), 0)
}
