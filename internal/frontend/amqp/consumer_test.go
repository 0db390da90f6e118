package amqpfront_test

import (
	"strconv"
	"strings"
	"testing"

	goamqp "github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/amqp"
)

func TestOutcomes(t *testing.T) {
	b := start(t, setup{})
	b.put("q", "first", "second")
	ctx := b.context()
	receiver := b.receiver("q", &goamqp.ReceiverOptions{Credit: -1, SettlementMode: goamqp.ReceiverSettleModeSecond.Ptr()})
	take := func(text string, count uint32) *goamqp.Message {
		check(receiver.IssueCredit(1))
		return b.take(receiver, text, count)
	}
	check(receiver.ReleaseMessage(ctx, take("first", 0)))
	check(receiver.ModifyMessage(ctx, take("first", 0), &goamqp.ModifyMessageOptions{DeliveryFailed: true}))
	check(receiver.ModifyMessage(ctx, take("first", 1), &goamqp.ModifyMessageOptions{UndeliverableHere: true}))
	check(receiver.RejectMessage(ctx, take("second", 0), nil))

	b.take(b.receiver("q", nil), "first", 1)
	if reason := b.take(b.receiver("DLQ", nil), "second", 0).ApplicationProperties["TOWLINE_DEAD_REASON"]; reason != "rejected" {
		t.Errorf("got the reason %v", reason)
	}
}

func TestSettlingWithoutStateTakesTheDefaultOutcome(t *testing.T) {
	b := start(t, setup{})
	b.put("q", "m")
	p := b.peer()
	p.receiver("q", 1)
	p.settle(p.expectText("m"), true, amqp.State{})
	handle, _ := p.attach(amqp.Attach{
		Role: amqp.Receiver, Source: &amqp.Source{Address: "q", DefaultOutcome: amqp.State{Outcome: amqp.Modified, DeliveryFailed: true}},
	})
	p.frame(p.flow(handle, 0, 1, false))
	p.settle(p.expectText("m"), true, amqp.State{Outcome: amqp.Received})
	b.take(b.receiver("q", nil), "m", 1)
}

func TestOnlyLostConnectionsCountDeliveries(t *testing.T) {
	b := start(t, setup{})
	b.put("q", "m")
	for _, leave := range []func(*peer){
		func(p *peer) { p.frame(&amqp.Detach{Closed: true}); expect[*amqp.Detach](p) },
		func(p *peer) { p.frame(&amqp.End{}); expect[*amqp.End](p) },
		func(p *peer) { p.frame(&amqp.Close{}); expect[*amqp.Close](p) },
		func(p *peer) { p.frame(&amqp.Close{Error: amqp.Errorf(amqp.ConditionInternalError, "crashed")}) },
		func(p *peer) { p.write([]byte("not a frame")) },
		func(p *peer) { check(p.socket.Close()) },
	} {
		p := b.peer()
		p.receiver("q", 1)
		p.expectText("m")
		leave(p)
	}
	b.take(b.receiver("q", nil), "m", 3)
}

func TestDrain(t *testing.T) {
	b := start(t, setup{})
	b.put("q", "a", "b", "c")
	p := b.peer()
	handle := p.receiver("q", 0)
	p.frame(p.flow(handle, 0, 0, true))
	p.expectDrained(0)
	p.frame(p.flow(handle, 0, 1, true))
	p.expectText("a")
	p.expectDrained(1)
	p.frame(p.flow(handle, 1, 10, true))
	p.expectText("b")
	p.expectText("c")
	p.expectDrained(11)

	b.put("q", "d", "e")
	p.frame(p.flow(handle, 11, 1, true))
	p.expectText("d")
	p.expectDrained(12)
	b.expectQueue("q", "e")
}

func TestDrainOutlastsTheWindow(t *testing.T) {
	b := start(t, setup{})
	text := strings.Repeat("w", 64<<10)
	const count = 3 * consumerWindow / (64 << 10)
	sender := b.sender("q")
	for range count {
		check(sender.Send(b.context(), goamqp.NewMessage([]byte(text)), nil))
	}
	p := b.peer()
	p.frame(p.flow(p.receiver("q", 0), 0, 1000, true))
	for range count {
		p.expectText(text)
	}
	p.expectDrained(1000)
}

func TestWithdrawnCreditGivesDeliveriesBackInOrder(t *testing.T) {
	b := start(t, setup{})
	var texts []string
	for index := range 20 {
		texts = append(texts, strconv.Itoa(index))
	}
	b.put("q", texts...)
	p := b.dial()
	p.window = 1
	p.open(amqp.Open{ContainerID: "narrow"}).begin()
	handle := p.receiver("q", 20)
	p.expectText("0")
	p.window = 1000
	p.frame(p.flow(handle, 1, 2, true))
	p.expectText("1")
	p.expectText("2")
	p.expectDrained(3)
	p.frame(p.flow(handle, 3, 1, false))
	p.expectText("3")
	b.expectQueue("q", texts[4:]...)
}

func TestOrderSurvivesCreditThatComesAndGoes(t *testing.T) {
	b := start(t, setup{})
	const count = 2000
	p := b.peer()
	sender := p.sender("q")
	for index := range count {
		p.send(amqp.Transfer{Handle: sender, Settled: true}, encode(strconv.Itoa(index)))
	}
	handle := p.receiver("q", 0)
	for index := range uint32(count) {
		p.frame(p.flow(handle, index, 50, false))
		p.frame(p.flow(handle, index, 0, false))
		p.frame(p.flow(handle, index, 1, false))
		p.expectText(strconv.Itoa(int(index)))
	}
}

func TestFiltersAreAppliedAndEchoed(t *testing.T) {
	b := start(t, setup{})
	p := b.peer()
	sender := p.sender("q")
	p.outcome(p.send(amqp.Transfer{Handle: sender}, encode("blue", "colour", "blue")))
	p.outcome(p.send(amqp.Transfer{Handle: sender}, encode("red", "colour", "red")))
	handle, answer := p.attach(amqp.Attach{Role: amqp.Receiver, Source: &amqp.Source{Address: "q", Filter: amqp.Fields{
		"any key":  amqp.Described{Descriptor: amqp.Symbol("apache.org:selector-filter:string"), Value: "colour = 'red'"},
		"no-local": amqp.Described{Descriptor: amqp.DescriptorNoLocalFilter, Value: "x"},
		"unknown":  amqp.Described{Descriptor: uint64(0x999), Value: "x"},
	}}})
	if filters := answer.Source.Filter; len(filters) != 1 || filters["any key"] == nil {
		t.Errorf("got the filters %v", filters)
	}
	p.frame(p.flow(handle, 0, 5, true))
	p.expectText("red")
	p.expectDrained(5)

	_, err := b.session(nil).NewReceiver(b.context(), "q", &goamqp.ReceiverOptions{Filters: []goamqp.LinkFilter{goamqp.NewSelectorFilter("a == 1")}})
	expectError(t, err, "amqp:invalid-field", "Description: invalid filter")
}

func TestSelectorMayBeLongerThanTheReceiversFrames(t *testing.T) {
	b := start(t, setup{})
	p := b.peer()
	sender := p.sender("q")
	p.outcome(p.send(amqp.Transfer{Handle: sender}, encode("other", "code", "w1")))
	p.outcome(p.send(amqp.Transfer{Handle: sender}, encode("listed", "code", "v9999")))
	selector := []byte("code IN ('v0'")
	for index := 1; index < 10_000; index++ {
		selector = append(selector, ",'v"+strconv.Itoa(index)+"'"...)
	}
	filters := []goamqp.LinkFilter{goamqp.NewSelectorFilter(string(selector) + ")")}
	b.take(b.receiver("q", &goamqp.ReceiverOptions{Filters: filters}), "listed", 0)
}

func TestBrowserAndPresettledReceiver(t *testing.T) {
	b := start(t, setup{})
	b.put("q", "a", "b")
	p := b.peer()
	for _, each := range []amqp.Attach{
		{SenderSettleMode: amqp.SendUnsettled, Source: &amqp.Source{Address: "q", DistributionMode: amqp.DistributionCopy}},
		{SenderSettleMode: amqp.SendSettled, Source: &amqp.Source{Address: "q"}},
	} {
		each.Role = amqp.Receiver
		handle, _ := p.attach(each)
		p.frame(p.flow(handle, 0, 1, true))
		transfer := expect[*amqp.Transfer](p)
		if transfer.Settled != (each.SenderSettleMode == amqp.SendSettled) {
			t.Errorf("got %+v in the mode %d", transfer, each.SenderSettleMode)
		}
		p.settle(transfer.DeliveryID, true, amqp.State{Outcome: amqp.Accepted})
		p.expectDrained(1)
	}
	b.expectQueue("q", "b")
}

func TestMessageOverTheReceiversLimitIsLeftToOthers(t *testing.T) {
	b := start(t, setup{})
	big := strings.Repeat("x", 2000)
	b.put("q", "before", big, "after", largeText(200<<10), "last")
	limited := b.receiver("q", &goamqp.ReceiverOptions{Credit: 10, MaxMessageSize: 1000})
	for _, text := range []string{"before", "after", "last"} {
		check(limited.AcceptMessage(b.context(), b.take(limited, text, 0)))
	}
	check(limited.Close(b.context()))
	b.expectQueue("q", big, largeText(200<<10))
}

func durableSubscriber(name string) amqp.Attach {
	return amqp.Attach{Name: name, Role: amqp.Receiver, Source: &amqp.Source{
		Address: "news", Durable: amqp.DurableUnsettledState, DistributionMode: amqp.DistributionCopy, Capabilities: []amqp.Symbol{amqp.CapabilityTopic},
	}}
}

func TestDurableSubscriptionLastsUntilUnsubscribed(t *testing.T) {
	b := start(t, setup{})
	p := b.peer()
	detach := func(handle uint32, closed bool) {
		p.frame(&amqp.Detach{Handle: handle, Closed: closed})
		if answer := expect[*amqp.Detach](p); answer.Error != nil || answer.Closed != closed {
			t.Fatalf("got %+v", answer)
		}
	}
	handle, _ := p.attach(durableSubscriber("daily"))
	detach(handle, false)
	b.put("topic://news", "kept")
	handle, _ = p.attach(durableSubscriber("daily"))
	p.frame(p.flow(handle, 0, 1, false))
	p.expectText("kept")
	detach(handle, false)

	handle, answer := p.attach(amqp.Attach{Name: "daily", Role: amqp.Receiver})
	if answer.Source == nil || answer.Source.Address != "news" {
		t.Fatalf("got the source %+v", answer.Source)
	}
	detach(handle, true)
	if _, answer = p.attach(amqp.Attach{Name: "daily", Role: amqp.Receiver}); !answer.Refused() {
		t.Fatal("the subscription is still there")
	}
	p.expectCondition(expect[*amqp.Detach](p).Error, amqp.ConditionNotFound, "daily")
}

func TestLinksAreStolen(t *testing.T) {
	b := start(t, setup{})
	old := b.dial().open(amqp.Open{ContainerID: "app"}).begin()
	handle, _ := old.attach(durableSubscriber("daily"))
	old.frame(old.flow(handle, 0, 1, false))
	b.put("topic://news", "m")
	old.expectText("m")

	p := b.dial().open(amqp.Open{ContainerID: "app"}).begin()
	handle, _ = p.attach(durableSubscriber("daily"))
	old.expectCondition(expect[*amqp.Detach](old).Error, amqp.ConditionStolen, "")
	old.frame(&amqp.Detach{Closed: true})
	p.frame(p.flow(handle, 0, 1, false))
	p.expectText("m")

	for _, attach := range []amqp.Attach{
		{Name: "same", Target: &amqp.Target{Address: "q"}},
		{Name: "same", Role: amqp.Receiver, Source: &amqp.Source{Address: "q"}},
	} {
		_, first := p.attach(attach)
		attach.Handle = 100 + p.links
		p.frame(&attach)
		detach := expect[*amqp.Detach](p)
		p.expectCondition(detach.Error, amqp.ConditionStolen, "")
		if detach.Handle != first.Handle || expect[*amqp.Attach](p).Refused() {
			t.Fatal("the wrong link ended")
		}
	}
}
