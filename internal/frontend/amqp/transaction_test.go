package amqpfront_test

import (
	"bytes"
	"testing"

	"github.com/towline-mq/towline/internal/amqp"
)

func (p *peer) coordinator(name string) uint32 {
	p.t.Helper()
	handle, _ := p.attach(amqp.Attach{Name: name, Coordinator: &amqp.Coordinator{}})
	return handle
}

func (p *peer) declare(coordinator uint32) amqp.State {
	p.t.Helper()
	declared := p.outcome(p.send(amqp.Transfer{Handle: coordinator}, amqp.AppendDeclare(nil)))
	if declared.Outcome != amqp.Declared {
		p.t.Fatalf("got %+v", declared)
	}
	return amqp.State{TxnID: declared.TxnID}
}

func (p *peer) discharge(coordinator uint32, within amqp.State, fail bool) (id uint32) {
	return p.send(amqp.Transfer{Handle: coordinator}, amqp.AppendDischarge(nil, within.TxnID, fail))
}

func accepting(within amqp.State) amqp.State {
	within.Outcome = amqp.Accepted
	return within
}

func TestTransactionsInterleaveOnOneLink(t *testing.T) {
	b := start(t, setup{})
	p := b.peer()
	control, sender := p.coordinator(""), p.sender("q")
	kept, dropped := p.declare(control), p.declare(control)
	sent := map[uint32]amqp.State{}
	for _, each := range []struct {
		text   string
		within amqp.State
	}{{"one", kept}, {"never", dropped}, {"plain", amqp.State{}}, {"two", kept}, {largeText(200 << 10), kept}, {"three", kept}} {
		sent[p.send(amqp.Transfer{Handle: sender, State: each.within}, encode(each.text))] = each.within
	}
	sent[p.discharge(control, dropped, true)] = amqp.State{}
	sent[p.discharge(control, kept, false)] = amqp.State{}
	for id, state := range p.outcomes(len(sent)) {
		p.expectAccepted(state)
		if !bytes.Equal(state.TxnID, sent[id].TxnID) {
			t.Errorf("the answer to %d names the transaction %x, want %x", id, state.TxnID, sent[id].TxnID)
		}
	}
	b.expectQueue("q", "plain", "one", "two", largeText(200<<10), "three")
}

func TestCommitFailsAfterARefusedSend(t *testing.T) {
	b := start(t, setup{})
	p := b.peer()
	sender := p.sender("q")
	for name, condition := range map[string]amqp.Symbol{
		"txn-ctrl": amqp.ConditionTransactionRollback, "qpid-jms:coordinator:ID:1": amqp.ConditionPreconditionFailed,
	} {
		control := p.coordinator(name)
		within := p.declare(control)
		p.send(amqp.Transfer{Handle: sender, State: within}, encode("good"))
		p.send(amqp.Transfer{Handle: sender, State: within}, []byte("garbage"))
		commit := p.discharge(control, within, false)
		p.expectCondition(p.outcomes(3)[commit].Error, condition, "malformed")
	}
	b.expectQueue("q")
}

func TestCommitWaitsForAMessageThatIsArriving(t *testing.T) {
	b := start(t, setup{})
	p := b.peer()
	control, sender, wire := p.coordinator(""), p.sender("q"), encode(largeText(300<<10))
	within := p.declare(control)
	p.send(amqp.Transfer{Handle: sender, State: within, More: true}, wire[:200<<10])
	commit := p.discharge(control, within, false)
	p.resume(amqp.Transfer{Handle: sender}, wire[200<<10:])
	p.expectAccepted(p.outcomes(2)[commit])

	within = p.declare(control)
	p.outcome(p.send(amqp.Transfer{Handle: sender, State: within}, encode("half of the work")))
	p.send(amqp.Transfer{Handle: sender, State: within, More: true}, wire[:200<<10])
	p.frame(&amqp.Detach{Handle: sender, Closed: true})
	expect[*amqp.Detach](p)
	p.expectCondition(p.outcome(p.discharge(control, within, false)).Error, amqp.ConditionTransactionRollback, "middle of a message")
	b.expectQueue("q", largeText(300<<10))
}

func TestSettledRetirementComesBackAfterRollback(t *testing.T) {
	b := start(t, setup{})
	b.put("q", "m")
	p := b.peer()
	control := p.coordinator("")
	p.receiver("q", 1)
	id := p.expectText("m")
	within := p.declare(control)
	p.settle(id, true, accepting(within))
	p.expectAccepted(p.outcome(p.discharge(control, within, true)))

	p.receiver("q", 1)
	id = p.expectText("m")
	p.settle(id, true, accepting(p.declare(control)))
	p.frame(&amqp.Detach{Handle: control, Closed: true})
	expect[*amqp.Detach](p)
	b.take(b.receiver("q", nil), "m", 2)
}

func TestUnsettledRetirement(t *testing.T) {
	b := start(t, setup{})
	b.put("q", "kept", "let go")
	p := b.peer()
	control := p.coordinator("")
	p.receiver("q", 2)
	kept, letGo := p.expectText("kept"), p.expectText("let go")
	within := p.declare(control)
	p.settle(kept, false, accepting(within))
	p.settle(letGo, false, accepting(within))
	p.settle(letGo, true, accepting(within))
	p.expectAccepted(p.outcome(p.discharge(control, within, true)))
	other := b.receiver("q", nil)
	check(other.AcceptMessage(b.context(), b.take(other, "let go", 1)))
	check(other.Close(b.context()))

	within = p.declare(control)
	p.settle(kept, false, accepting(within))
	commit := p.discharge(control, within, false)
	if settled := expect[*amqp.Disposition](p); settled.Role != amqp.Sender || settled.First != kept || !settled.Settled {
		t.Fatalf("got %+v, want the delivery settled", settled)
	}
	p.expectAccepted(p.outcome(commit))
	check(p.socket.Close())
	b.expectQueue("q")
}

func TestUnknownTransactionsAndBadRequests(t *testing.T) {
	b := start(t, setup{})
	b.put("held", "m")
	p := b.peer()
	control, sender, unknown := p.coordinator(""), p.sender("q"), amqp.State{TxnID: []byte("nonsense")}
	p.expectCondition(p.outcome(p.discharge(control, unknown, false)).Error, amqp.ConditionTransactionUnknownID, "")
	p.expectCondition(p.outcome(p.send(amqp.Transfer{Handle: sender, State: unknown}, encode("m"))).Error, amqp.ConditionTransactionUnknownID, "")
	p.expectCondition(p.outcome(p.send(amqp.Transfer{Handle: control}, encode("m"))).Error, amqp.ConditionDecodeError, "")
	p.receiver("held", 1)
	p.settle(p.expectText("m"), true, accepting(unknown))
	p.expectCondition(expect[*amqp.Detach](p).Error, amqp.ConditionTransactionUnknownID, "")
	b.take(b.receiver("held", nil), "m", 1)
	b.expectQueue("q")
}

func TestOpenTransactionsAreBounded(t *testing.T) {
	p := start(t, setup{}).peer()
	control := p.coordinator("")
	for range maxTransactions / 16 {
		for range 16 {
			p.send(amqp.Transfer{Handle: control}, amqp.AppendDeclare(nil))
		}
		p.outcomes(16)
	}
	p.expectCondition(p.outcome(p.send(amqp.Transfer{Handle: control}, amqp.AppendDeclare(nil))).Error, amqp.ConditionResourceLimitExceeded, "8192")
}

func TestACommitFailsWithoutAnAcknowledgementThatItWasGiven(t *testing.T) {
	for name, interfere := range map[string]func(p *peer, control, receiver, id uint32){
		"the link is detached": func(p *peer, _, receiver, _ uint32) {
			p.frame(&amqp.Detach{Handle: receiver})
			expect[*amqp.Detach](p)
		},
		"the link is closed": func(p *peer, _, receiver, _ uint32) {
			p.frame(&amqp.Detach{Handle: receiver, Closed: true})
			expect[*amqp.Detach](p)
		},
		"the link is stolen": func(p *peer, _, _, _ uint32) {
			p.frame(&amqp.Attach{Name: "link-1", Handle: 2, Role: amqp.Receiver, Source: &amqp.Source{Address: "q"}})
			expect[*amqp.Detach](p)
			expect[*amqp.Attach](p)
		},
		"another transaction has it": func(p *peer, control, _, id uint32) {
			other := p.declare(control)
			other.Outcome = amqp.Released
			p.settle(id, false, other)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := start(t, setup{})
			b.put("q", "m")
			p := b.peer()
			control := p.coordinator("")
			within := p.declare(control)
			receiver := p.receiver("q", 1)
			id := p.expectText("m")
			interfere(p, control, receiver, id)
			p.settle(id, true, accepting(within))
			p.expectCondition(p.outcome(p.discharge(control, within, false)).Error, amqp.ConditionTransactionRollback, "it settled a message")
		})
	}
}

func TestACommitFailsIfAFaultEndedTheSessionOfItsAcknowledgement(t *testing.T) {
	b := start(t, setup{})
	b.put("q", "m")
	p := b.peer()
	control := p.coordinator("")
	within := p.declare(control)
	onSecondSession := func(data []byte, bodies ...amqp.Performative) []byte {
		for _, body := range bodies {
			data = must(amqp.AppendFrame(data, amqp.Frame{Channel: 1, Body: body}))
		}
		return data
	}
	credit := &amqp.Flow{IncomingWindow: 10, HasHandle: true, LinkCredit: 1, HasLinkCredit: true}
	p.write(onSecondSession(nil, &amqp.Begin{IncomingWindow: 10}, &amqp.Attach{Name: "r", Role: amqp.Receiver, Source: &amqp.Source{Address: "q"}}, credit))
	expect[*amqp.Begin](p)
	expect[*amqp.Attach](p)
	p.expectText("m")

	backwards := &amqp.Disposition{Role: amqp.Receiver, First: 2, Last: 1}
	data := onSecondSession(nil, backwards, &amqp.Disposition{Role: amqp.Receiver, Settled: true, State: accepting(within)})
	commit := &amqp.Transfer{Handle: control, DeliveryID: p.nextDelivery, HasDeliveryID: true, HasMessageFormat: true}
	p.write(must(amqp.AppendFrame(data, amqp.Frame{Body: commit, Payload: amqp.AppendDischarge(nil, within.TxnID, false)})))
	expect[*amqp.End](p)
	p.expectCondition(p.outcome(commit.DeliveryID).Error, amqp.ConditionTransactionRollback, "broke the protocol")
}

func TestALinksEndSparesWhatATransactionHasAndWhatOtherLinksGiveIt(t *testing.T) {
	b := start(t, setup{})
	p := b.peer()
	control, leaving := p.coordinator(""), p.receiver("leaving", 3)
	p.receiver("staying", 1)
	within := p.declare(control)
	receive := func(address, text string) uint32 {
		b.put(address, text)
		return p.expectText(text)
	}
	receive("leaving", "prefetched")
	between, taken := receive("staying", "between"), receive("leaving", "taken")
	late := receive("leaving", "prefetched too")
	p.settle(taken, true, accepting(within))
	p.frame(&amqp.Detach{Handle: leaving})
	expect[*amqp.Detach](p)
	p.settle(late, true, amqp.State{Outcome: amqp.Released})
	p.settle(between, true, accepting(within))
	p.expectAccepted(p.outcome(p.discharge(control, within, false)))
	b.expectQueue("leaving", "prefetched", "prefetched too")
}

func TestATransactionsIDMeansNothingOnAnotherConnection(t *testing.T) {
	b := start(t, setup{})
	b.put("q", "m")
	one, other := b.peer(), b.peer()
	foreign := one.declare(one.coordinator(""))
	other.declare(other.coordinator(""))
	other.receiver("q", 1)
	other.settle(other.expectText("m"), true, accepting(foreign))
	other.expectCondition(expect[*amqp.Detach](other).Error, amqp.ConditionTransactionUnknownID, "")
}
