package amqpfront_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	goamqp "github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func orderlyEndings() map[string]func(*peer) {
	return map[string]func(*peer){
		"detach": func(p *peer) { p.frame(&amqp.Detach{Closed: true}); expect[*amqp.Detach](p) },
		"end":    func(p *peer) { p.frame(&amqp.End{}); expect[*amqp.End](p) },
		"close":  func(p *peer) { p.frame(&amqp.Close{}); expect[*amqp.Close](p) },
	}
}

// narrowReceiver attaches to "q" in a session whose window closes after one frame.
func (b *testBroker) narrowReceiver(attach amqp.Attach, credit uint32) *peer {
	p := b.dial()
	p.window = 1
	p.open(amqp.Open{ContainerID: "narrow"}).begin()
	attach.Role = amqp.Receiver
	if attach.Source == nil {
		attach.Source = &amqp.Source{Address: "q"}
	}
	handle, _ := p.attach(attach)
	p.frame(p.flow(handle, 0, credit, false))
	return p
}

// awaitCause waits until why gives this cause for the message of "q" at an index.
func (b *testBroker) awaitCause(index int, cause queue.Cause) (why core.Explanation) {
	b.t.Helper()
	eventually(b.t, "the cause is "+string(cause), func() bool {
		page, _ := b.core.Operator().Messages("q", 0, index+1)
		if len(page) > index {
			why, _ = b.core.Operator().Why("q", page[index].Position)
		}
		for each := range page {
			page[each].Body.Release()
		}
		return why.Cause == cause
	})
	return why
}

func TestTheDefaultOutcomeCountsWhatWasSentAndFailsNothing(t *testing.T) {
	for name, leave := range orderlyEndings() {
		for _, outcome := range []amqp.State{{Outcome: amqp.Modified, DeliveryFailed: true}, {Outcome: amqp.Rejected}, {Outcome: amqp.Accepted}} {
			t.Run(name+" "+outcome.Outcome.String(), func(t *testing.T) {
				b := start(t, setup{policy: func(rules *policy.Policy) { rules.MaxDeliveries = 1 }})
				b.put("q", "sent", "unsent")
				for range 3 {
					p := b.narrowReceiver(amqp.Attach{Source: &amqp.Source{Address: "q", DefaultOutcome: outcome}}, 2)
					p.expectText("sent")
					leave(p)
				}
				receiver := b.receiver("q", &goamqp.ReceiverOptions{Credit: 2})
				b.take(receiver, "sent", 3)
				b.take(receiver, "unsent", 0)
			})
		}
	}
}

func TestAPresettledDeliveryThatNeverStartedStaysInItsQueue(t *testing.T) {
	endings := orderlyEndings()
	endings["a broken socket"] = func(p *peer) { check(p.socket.Close()) }
	endings["withdrawn credit"] = func(p *peer) {
		p.window = 0
		p.frame(p.flow(0, 1, 0, false))
	}
	endings["a stolen link"] = func(p *peer) {
		p.frame(&amqp.Attach{Name: "link-0", Handle: 1, Role: amqp.Receiver, Source: &amqp.Source{Address: "q"}})
	}
	for name, leave := range endings {
		t.Run(name, func(t *testing.T) {
			b := start(t, setup{})
			b.put("q", "sent", "a", largeText(200<<10), "b")
			p := b.narrowReceiver(amqp.Attach{SenderSettleMode: amqp.SendSettled}, 4)
			p.expectText("sent")
			b.awaitCause(2, queue.SessionWindowClosed)
			leave(p)
			eventually(t, "all are back", func() bool {
				status, _ := b.core.Operator().Status(broker.Queue, "q")
				return status.Queue.Ready == 3
			})
			b.expectQueue("q", "a", largeText(200<<10), "b")
		})
	}
}

func TestAPresettledLargeMessageThatWasCutOffStaysInItsQueue(t *testing.T) {
	b := start(t, setup{})
	b.put("q", largeText(3<<20))
	p := b.narrowReceiver(amqp.Attach{SenderSettleMode: amqp.SendSettled}, 1)
	expect[*amqp.Transfer](p)
	orderlyEndings()["detach"](p)
	b.expectQueue("q", largeText(3<<20))
}

func TestWhyTellsAClosedSessionWindowFromALackOfCredit(t *testing.T) {
	b := start(t, setup{})
	b.put("q", "sent", "unsent", "waiting")
	p := b.narrowReceiver(amqp.Attach{}, 2)
	p.expectText("sent")
	if why := b.awaitCause(2, queue.SessionWindowClosed); !strings.Contains(why.Remedy, "settle its oldest") || why.Consumer.ClientID != "narrow" {
		t.Errorf("got %+v", why)
	}
	b.awaitCause(1, queue.SessionWindowClosed)
	b.awaitCause(0, queue.InFlight)

	p.window = 10
	p.frame(p.flow(0, 1, 1, false))
	p.expectText("unsent")
	b.awaitCause(1, queue.InFlight)
	b.awaitCause(2, queue.NoCredit)
}

func TestWhyTellsAnUnreadSocketFromALackOfCredit(t *testing.T) {
	// The credit runs out before the link's window does, and after it.
	const size, count = 64 << 10, 3 * consumerWindow / (64 << 10)
	for _, credit := range []uint32{consumerWindow / size / 2, count} {
		t.Run(strconv.Itoa(int(credit)), func(t *testing.T) {
			b := start(t, setup{inMemory: true})
			p := b.peer()
			sender := p.sender("q")
			for range count {
				p.outcome(p.send(amqp.Transfer{Handle: sender}, dataSection(strings.Repeat("x", size))))
			}
			p.receiver("q", credit)
			if why := b.awaitCause(count-1, queue.NotReading); !strings.Contains(why.Remedy, "hung client") {
				t.Errorf("got %+v", why)
			}
		})
	}
}

func TestAPresettledMessageThatCannotBeReadForNowStaysInItsQueue(t *testing.T) {
	b := start(t, setup{})
	b.put("q", largeText(1<<20), "next")
	path := b.blobs()[0]
	check(os.Rename(path, path+".aside"))
	// A link to itself fails to open, and does not pass for a missing file.
	if err := os.Symlink(path, path); err != nil {
		t.Skip(err)
	}
	receiver := b.receiver("q", &goamqp.ReceiverOptions{Credit: 1, RequestedSenderSettleMode: goamqp.SenderSettleModeSettled.Ptr()})
	_, err := receiver.Receive(b.context(), nil)
	expectError(t, err, "amqp:internal-error", "cannot read a message now")
	check(os.Rename(path+".aside", path))
	b.expectQueue("q", largeText(1<<20), "next")
}
