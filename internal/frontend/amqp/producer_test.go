package amqpfront_test

import (
	"strconv"
	"strings"
	"testing"

	goamqp "github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/policy"
)

func TestAnonymousRelayRoutesByAddressAndKind(t *testing.T) {
	b := start(t, setup{})
	subscriber, relay := b.receiver("topic://news", nil), b.sender("")
	send := func(text, to string, kind int8) error {
		sent := durable([]byte(text))
		sent.Properties, sent.Annotations = &goamqp.MessageProperties{To: &to}, goamqp.Annotations{"x-opt-jms-dest": kind}
		return relay.Send(b.context(), sent, nil)
	}
	check(send("for the queue", "news", 0))
	check(send("for the topic", "news", 1))
	check(send("by prefix", "queue://news", 1))
	expectError(t, send("nowhere", "", 0), "amqp:invalid-field", "no address")
	expectError(t, send("badly", "queue://a::b", 0), "amqp:invalid-field", "consumer groups")
	expectError(t, send("late reply", "$temp.gone", 2), "amqp:not-found")
	b.take(subscriber, "for the topic", 0)
	b.expectQueue("queue://news", "for the queue", "by prefix")
}

func TestBadMessagesAreRejectedWithTheReason(t *testing.T) {
	b := start(t, setup{Options: gateway.Options{MaxMessageSize: 5000, MaxHeaderSize: 1000}})
	p := b.peer()
	handle := p.sender("q")
	for _, each := range []struct {
		format    uint32
		wire      []byte
		condition amqp.Symbol
		text      string
	}{
		{0, []byte("garbage"), amqp.ConditionDecodeError, "malformed"},
		{0, encode("cut short")[:15], amqp.ConditionDecodeError, "malformed"},
		{0, encode("", "JMSXGroupID", int32(7)), amqp.ConditionInvalidField, "JMSXGroupID"},
		{0, encode("", "JBM_ORDERING_GROUP_ID", strings.Repeat("g", 257)), amqp.ConditionInvalidField, "256"},
		{0, encode("", "padding", strings.Repeat("h", 1000)), amqp.ConditionMessageSizeExceeded, "max_header_size"},
		{0, encode(strings.Repeat("b", 5000)), amqp.ConditionMessageSizeExceeded, "5000 bytes (limits.max_message_size)"},
		{0x80013700, encode("batch"), amqp.ConditionNotImplemented, "format"},
	} {
		p.expectCondition(p.outcome(p.send(amqp.Transfer{Handle: handle, MessageFormat: each.format}, each.wire)).Error, each.condition, each.text)
		// The same in two frames.
		id := p.send(amqp.Transfer{Handle: handle, MessageFormat: each.format, More: true}, each.wire[:3])
		p.resume(amqp.Transfer{Handle: handle}, each.wire[3:])
		p.expectCondition(p.outcome(id).Error, each.condition, each.text)
	}
	p.expectAccepted(p.outcome(p.send(amqp.Transfer{Handle: handle}, encode("good"))))
	b.expectQueue("q", "good")
}

func TestRefusalDetachesWhenNoOutcomeCanCarryIt(t *testing.T) {
	b := start(t, setup{})
	p := b.peer()
	handle := p.sender("q")
	earlier := p.send(amqp.Transfer{Handle: handle}, encode("earlier"))
	p.send(amqp.Transfer{Handle: handle, Settled: true}, []byte("garbage"))
	p.expectAccepted(p.outcome(earlier))
	p.expectCondition(expect[*amqp.Detach](p).Error, amqp.ConditionDecodeError, "")

	handle, _ = p.attach(amqp.Attach{Source: &amqp.Source{Outcomes: []amqp.Symbol{amqp.Accepted.Symbol()}}, Target: &amqp.Target{Address: "q"}})
	p.send(amqp.Transfer{Handle: handle}, []byte("garbage"))
	p.expectCondition(expect[*amqp.Detach](p).Error, amqp.ConditionDecodeError, "")
}

func TestRefusedSendFencesItsOrderingGroup(t *testing.T) {
	b := start(t, setup{Options: gateway.Options{MaxMessageSize: 200 << 10}})
	const ordering = "JBM_ORDERING_GROUP_ID"
	p := b.peer()
	handle := p.sender("q")
	truncated := encode("cut short", ordering, "b")
	p.send(amqp.Transfer{Handle: handle}, encode(largeText(300<<10), ordering, "a"))
	p.send(amqp.Transfer{Handle: handle}, truncated[:len(truncated)-1])
	afterLarge := p.send(amqp.Transfer{Handle: handle}, encode("a2", ordering, "a"))
	afterMalformed := p.send(amqp.Transfer{Handle: handle}, encode("b2", ordering, "b"))
	p.send(amqp.Transfer{Handle: handle}, encode("c1", ordering, "c"))
	states := p.outcomes(5)
	p.expectCondition(states[afterLarge].Error, amqp.ConditionPreconditionFailed, "max_message_size")
	p.expectCondition(states[afterMalformed].Error, amqp.ConditionPreconditionFailed, "malformed")
	b.expectQueue("q", "c1")
}

func TestNumericDuplicateKeysOfOneBatchStayApart(t *testing.T) {
	b := start(t, setup{})
	p := b.peer()
	handle := p.sender("q")
	var batch []byte
	for id, key := range []int64{1, 2, 1, 3} {
		batch = must(amqp.AppendFrame(batch, amqp.Frame{
			Body:    &amqp.Transfer{Handle: handle, DeliveryID: uint32(id), HasDeliveryID: true},
			Payload: encode(strconv.Itoa(id), "_AMQ_DUPL_ID", key),
		}))
	}
	p.write(batch)
	p.outcomes(4)
	b.expectQueue("q", "0", "1", "3")
}

func TestFullDestinationStopsItsProducerByCredit(t *testing.T) {
	b := start(t, setup{policy: func(p *policy.Policy) { p.MaxMessages = 2000 }})
	p := b.peer()
	handle, answer := p.attach(amqp.Attach{SenderSettleMode: amqp.SendMixed, Target: &amqp.Target{Address: "q"}})
	limit := uint32(producerCredit)
	// Credit comes back for the 2,000 that fit, and for no more.
	for p.nextDelivery < limit && limit <= producerCredit+2000 {
		for p.nextDelivery < limit {
			p.send(amqp.Transfer{Handle: handle, Settled: true}, dataSection("m"))
		}
		p.sender("barrier")
		p.frame(&amqp.Flow{IncomingWindow: p.window, NextOutgoingID: p.sent, Handle: handle, HasHandle: true, Echo: true})
		flow := p.expectCredit(answer.Handle)
		limit = flow.DeliveryCount + flow.LinkCredit
	}
	if limit <= producerCredit || limit > producerCredit+2000 {
		t.Fatalf("the producer was allowed %d messages", limit)
	}
	b.receiver("q", &goamqp.ReceiverOptions{Credit: 10000, RequestedSenderSettleMode: goamqp.SenderSettleModeSettled.Ptr()})
	if flow := p.expectCredit(answer.Handle); flow.LinkCredit == 0 {
		t.Fatalf("got %+v, want credit", flow)
	}
}

func TestTemporaryQueueLivesWithItsLink(t *testing.T) {
	b := start(t, setup{})
	owner := b.session(nil)
	replies := must(owner.NewReceiver(b.context(), "", &goamqp.ReceiverOptions{DynamicAddress: true}))
	replier := b.sender(replies.Address())
	check(replier.Send(b.context(), durable([]byte("reply")), nil))
	b.take(replies, "reply", 0)
	_, err := b.session(nil).NewReceiver(b.context(), replies.Address(), nil)
	expectError(t, err, "amqp:not-allowed")
	check(replies.Close(b.context()))
	expectError(t, replier.Send(b.context(), durable([]byte("late")), nil), "amqp:not-found")

	creator := must(owner.NewSender(b.context(), "", &goamqp.SenderOptions{DynamicAddress: true, TargetCapabilities: []string{"temporary-topic"}}))
	first, second := must(owner.NewReceiver(b.context(), creator.Address(), nil)), must(owner.NewReceiver(b.context(), creator.Address(), nil))
	b.put(creator.Address(), "to both")
	b.take(first, "to both", 0)
	b.take(second, "to both", 0)
	check(creator.Close(b.context()))
	_, err = first.Receive(b.context(), nil)
	expectError(t, err, "amqp:resource-deleted")
}
