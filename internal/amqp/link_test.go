package amqp

import (
	"errors"
	"math"
	"strings"
	"testing"
)

func TestFramesForALinkThatIsNotYetAnswered(t *testing.T) {
	s := openServer(t, Config{})
	flow := s.linkFlow(0, 0, 2)
	flow.HasDeliveryCount, flow.Echo = false, true
	s.send(attachFrame(0, Receiver), flow)
	s.expectEvents("attach a", "flow a")
	l := s.links[0]
	equal(t, l.Credit(), 2)
	s.queue(l, 1, 1)
	s.expectFrames()
	succeed(t, l.Accept(s.attaches[0].Answer()))
	s.expectFrames("attach a", "flow h0 count=0 credit=2", "transfer h0 #0")
}

func TestDetachThatOvertakesTheAnswer(t *testing.T) {
	s := openServer(t, Config{})
	s.send(attachFrame(0, Sender), &Detach{}, attachFrame(0, Sender), &Detach{Closed: true})
	s.expectEvents("attach a", "link a detached", "attach a", "link a detached")
	succeed(t, s.links[0].Accept(s.attaches[0].Answer()))
	s.links[0].SetCredit(5)
	s.links[0].Detach(false, nil)
	s.links[1].Detach(false, nil)
	s.expectFrames("attach a", "detach h0", "attach a refused", "detach h1 closed")
	failWith(t, s.links[1].Accept(Attach{}), ErrEnded)
	equal(t, s.conn.linkCount, 0)
}

func TestRefusalReachesAClient(t *testing.T) {
	server, client := newSide(t, NewServer, Config{}), newSide(t, NewClient, Config{})
	succeed(t, errors.Join(client.conn.Open(Open{}), server.conn.Open(Open{})))
	session, err := client.conn.Begin()
	succeed(t, err)
	// Proton gives a sender and a receiver one name.
	sender, err := session.Attach(*attachFrame(0, Sender))
	succeed(t, err)
	receiver, err := session.Attach(*attachFrame(0, Receiver))
	succeed(t, err)
	receiver.SetCredit(3)
	client.queue(sender, 1, 7)
	exchange(client, server)
	client.events = nil

	succeed(t, server.links[1].Accept(server.attaches[1].Answer()))
	server.links[0].Refuse(Errorf(ConditionNotFound, "no such queue"))
	exchange(client, server)
	client.expectEvents("attach a", "attach a", "7 abandoned", "link a detached amqp:not-found")
	equal(t, client.links[0] == receiver && !client.attaches[0].Refused(), true)
	equal(t, client.links[1] == sender && client.attaches[1].Refused(), true)
	equal(t, server.links[1].Credit(), 3)
}

func TestAnAnswerTooLargeForTheFrameCanBeRefused(t *testing.T) {
	s := openServer(t, Config{MaxFrameSize: MinFrameSize})
	s.send(attachFrame(0, Sender))
	var e *Error
	equal(t, errors.As(s.links[0].Accept(Attach{Target: &Target{Address: strings.Repeat("a", 512)}}), &e), true)
	s.links[0].Refuse(e)
	s.expectFrames("attach a refused", "detach h0 closed amqp:frame-size-too-small")
}

func TestLinksBeyondTheLimitAreRefused(t *testing.T) {
	s := openServer(t, Config{MaxLinks: 1})
	s.producer(1)
	s.send(attachFrame(1, Sender))
	s.expectFrames("attach b refused", "detach h1 closed amqp:resource-limit-exceeded")
	s.send(&Detach{Handle: 1})
	s.expectEvents()

	s.send(&End{})
	s.sessions[0].End(nil)
	s.send(&Begin{HandleMax: 1000}, attachFrame(0, Sender))
	s.expectEvents("link a ended", "session ended", "begin", "attach a")
	for handle := range uint32(refusalAllowance + 1) {
		s.send(attachFrame(1+handle, Sender))
	}
	equal(t, s.events[len(s.events)-1], "connection failed amqp:resource-limit-exceeded")
}

func TestALongLinkNameIsRefused(t *testing.T) {
	s := openServer(t, Config{})
	name := strings.Repeat("n", MaxLinkNameSize+1)
	s.send(&Attach{Name: name})
	s.expectFrames("attach "+name+" refused", "detach h0 closed amqp:invalid-field")
	s.expectEvents()
}

func TestLinkFaultsSpareTheSession(t *testing.T) {
	for name, known := range map[string]struct {
		transfers []Transfer
		condition string
	}{
		"no credit":      {[]Transfer{{HasDeliveryID: true, Settled: true}, {HasDeliveryID: true, DeliveryID: 1, Settled: true}, message(0, 2), message(0, 3)}, "amqp:link:transfer-limit-exceeded"},
		"never settled":  {[]Transfer{message(0, 0), message(0, 1), message(0, 2)}, "amqp:resource-limit-exceeded"},
		"too large":      {[]Transfer{firstPiece(0, 0), {More: true}, {More: true}}, "amqp:link:message-size-exceeded"},
		"no id":          {[]Transfer{{}}, "amqp:invalid-field"},
		"mixed messages": {[]Transfer{firstPiece(0, 0), message(0, 1)}, "amqp:invalid-field"},
	} {
		t.Run(name, func(t *testing.T) {
			s := openServer(t, Config{MaxUnsettled: 2})
			s.producer(3).maxMessageSize = 5
			s.producer(1)
			for _, transfer := range known.transfers {
				equal(t, s.ending.Cause, 0)
				s.transfer(transfer, "ab")
			}
			s.expectFrames("detach h0 closed " + known.condition)
			equal(t, s.events[len(s.events)-1], "link a failed "+known.condition)
			s.events = nil
			s.transfer(message(0, 8), "late")
			s.send(&Detach{})
			s.transfer(message(1, 9), "ok")
			s.expectEvents(`transfer b "ok" first`)
			s.expectFrames()
		})
	}
}

func TestATransferFromTheReceiverFailsTheLink(t *testing.T) {
	s := openServer(t, Config{})
	s.consumer(1)
	s.transfer(message(0, 0), "")
	s.expectFrames("detach h0 closed amqp:not-allowed")
}

func TestSessionFaultsSpareTheConnection(t *testing.T) {
	first, again := message(0, 5), message(0, 5)
	for name, known := range map[string]struct {
		frames    []Performative
		condition string
	}{
		"transfer without link": {[]Performative{&Transfer{Handle: 3}}, "amqp:session:unattached-handle"},
		"flow without link":     {[]Performative{&Flow{HasHandle: true, Handle: 3}}, "amqp:session:unattached-handle"},
		"detach without link":   {[]Performative{&Detach{Handle: 3}}, "amqp:session:unattached-handle"},
		"handle in use":         {[]Performative{attachFrame(0, Sender)}, "amqp:session:handle-in-use"},
		"repeated id":           {[]Performative{&first, &again}, "amqp:invalid-field"},
		"backward range":        {[]Performative{&Disposition{First: 5, Last: 3}}, "amqp:invalid-field"},
		"closed window":         {[]Performative{&Transfer{HasDeliveryID: true, More: true}, &Transfer{More: true}, &Transfer{}}, "amqp:session:window-violation"},
	} {
		t.Run(name, func(t *testing.T) {
			s := openServer(t, Config{SessionWindow: 2})
			s.producer(5)
			s.send(known.frames...)
			s.expectFrames("end " + known.condition)
			s.events = s.events[len(s.events)-2:]
			s.expectEvents("link a failed "+known.condition, "session failed "+known.condition)
			s.send(attachFrame(1, Sender), &Transfer{Handle: 7}, &End{}, &Begin{})
			s.expectEvents("begin")
			s.expectFrames("begin")
		})
	}
}

func TestNothingIsSentForADetachedLink(t *testing.T) {
	s := openServer(t, Config{})
	receiver, sender := s.producer(5), s.consumer(5)
	s.transfer(message(0, 0), "")
	s.queue(sender, 1, 1, 2)
	s.output()
	s.queue(sender, 1, 3)
	s.drain(1, 0, 5)
	sender.Drained(sender.DrainTicket())
	receiver.SetCredit(9)
	receiver.Detach(true, nil)
	sender.Detach(true, nil)
	receiver.Settle(s.incoming[0].ID, accepted)
	s.expectFrames("detach h0 closed", "detach h1 closed")

	s.events = nil
	echo := s.linkFlow(1, 0, 9)
	echo.Echo = true
	s.send(echo, &Disposition{Role: Receiver, State: accepted})
	sender.Settle(s.updates[0].ID, accepted)
	s.send(&Detach{Handle: 1}, &Disposition{Role: Receiver, First: 1, Last: 1, Settled: true, State: State{Outcome: Released}})
	s.expectEvents("1 accepted", "1 abandoned started", "2 abandoned started", "3 abandoned", "link b detached")
	s.expectFrames()
	equal(t, s.released, []uint64{1, 2, 3})
}

func TestCreditCountsWhatIsOnItsWay(t *testing.T) {
	s := openServer(t, Config{})
	l := s.attach(Sender)
	const start = math.MaxUint32 - 1
	l.deliveryCount = start
	s.send(s.linkFlow(0, start, 3))
	s.queue(l, 1, 1, 2, 3, 4)
	equal(t, l.Credit(), 0)
	s.expectFrames("transfer h0 #0", "transfer h0 #1", "transfer h0 #2")
	s.send(s.linkFlow(0, start, 1))
	s.expectFrames()
	s.send(s.linkFlow(0, start+1, 5))
	equal(t, l.Credit(), 2)
	equal(t, l.Limit(), 6)
	s.expectFrames("transfer h0 #3")
	s.send(s.linkFlow(0, 2, math.MaxUint32))
	equal(t, l.Credit(), math.MaxUint32)
}

func TestDrainIsAnsweredBehindTheTransfers(t *testing.T) {
	s := openServer(t, Config{})
	l := s.consumer(0)
	s.window(0, 1)
	s.drain(0, 0, 10)
	equal(t, l.Draining(), true)
	s.queue(l, 1, 1, 2)
	l.Drained(l.DrainTicket())
	equal(t, l.Credit(), 0)
	equal(t, l.Limit(), 2)
	s.expectFrames("transfer h0 #0")
	s.window(1, 1)
	s.expectFrames("transfer h0 #1", "flow h0 count=10 credit=0 drain")
	equal(t, l.Draining(), false)
}

func TestDrainWithoutCreditIsAnswered(t *testing.T) {
	s := openServer(t, Config{})
	l := s.consumer(5)
	s.queue(l, 1, 1)
	s.output()
	s.queue(l, 1, 2, 3)
	s.drain(0, 0, 0)
	l.Drained(l.DrainTicket())
	s.expectFrames("flow h0 count=1 credit=0 drain")

	s.send(s.linkFlow(0, 1, 1))
	var recalled []uint64
	l.RecallUncovered(func(token uint64) { recalled = append(recalled, token) })
	equal(t, recalled, []uint64{3})
	s.expectFrames("transfer h0 #1")
}

func TestALaterFlowOvertakesADrain(t *testing.T) {
	s := openServer(t, Config{})
	l := s.consumer(0)
	s.drain(0, 0, 1)
	stale := l.DrainTicket()
	flow := s.linkFlow(0, 0, 7)
	flow.Drain, flow.Echo = true, true
	s.send(flow)
	l.Drained(stale)
	s.expectFrames()
	l.Drained(l.DrainTicket())
	s.expectFrames("flow h0 count=7 credit=0 drain")
}

func TestReceiverDrains(t *testing.T) {
	s := openServer(t, Config{})
	l := s.producer(5, func(a *Attach) { a.InitialDeliveryCount = 100 })
	l.RequestDrain()
	s.expectFrames("flow h0 count=100 credit=5 drain")
	s.transfer(message(0, 0), "")
	s.send(s.linkFlow(0, 100, 5))
	equal(t, l.Draining(), true)
	equal(t, l.Credit(), 4)
	s.drain(0, 105, 0)
	equal(t, l.Draining(), false)
	l.SetCredit(1)
	l.SetCredit(2)
	s.expectFrames("flow h0 count=105 credit=2")
}

func TestMessagesAllowedBeforeCreditFellAreTaken(t *testing.T) {
	s := openServer(t, Config{})
	s.producer(1).SetCredit(0)
	s.transfer(message(0, 0), "x")
	s.expectEvents(`transfer a "x" first`)
}
