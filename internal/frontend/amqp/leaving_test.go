package amqpfront_test

import (
	"io"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/policy"
)

func heldKinds() []budget.Kind {
	return []budget.Kind{budget.Blocked, budget.Incoming, budget.Outgoing, budget.Unsettled, budget.Links, budget.Staged}
}

const (
	hoarded = 300
	// hoardLinks counts the links of a hoarder.
	hoardLinks = 7
)

// hoarder returns a client that holds some of each of heldKinds. It has stopped taking deliveries, by its
// session window or by not reading.
func (b *testBroker) hoarder(window uint32) *peer {
	filler := b.peer()
	filler.publish(filler.sender("full"), hoarded, "")
	filler.publish(filler.sender("q"), hoarded, largeText(20<<10))
	filler.publish(filler.sender("large"), 1, largeText(4<<20))
	check(filler.socket.Close())

	p := b.dial()
	p.window = window
	p.open(amqp.Open{ContainerID: "hoarder"}).begin()
	within := p.declare(p.coordinator("c"))
	full, other, half, upload := p.sender("full"), p.sender("other"), p.sender("other"), p.sender("other")
	small, _ := p.attach(receiverOf("q"))
	large, _ := p.attach(receiverOf("large"))
	p.outcome(p.send(amqp.Transfer{Handle: other, State: within}, encode("staged")))
	p.frame(p.flow(small, 0, hoarded, false), p.flow(large, 0, 1, false))
	p.settle(expect[*amqp.Transfer](p).DeliveryID, true, accepting(within))
	p.send(amqp.Transfer{Handle: full}, encode("blocked"))
	p.send(amqp.Transfer{Handle: half, More: true}, encode(largeText(90 << 10))[:80<<10])
	p.send(amqp.Transfer{Handle: upload, More: true}, encode(largeText(300 << 10))[:200<<10])
	time.Sleep(100 * time.Millisecond)
	synctest.Wait()
	for _, kind := range heldKinds() {
		if b.core.Memory().Used(kind) <= 0 {
			b.t.Fatalf("the client holds nothing as %s", kind)
		}
	}
	return p
}

// discardInput reads until the broker hangs up.
func (p *peer) discardInput() { go func() { _, _ = io.Copy(io.Discard, p.socket) }() }

func TestAClientThatLeavesInAnyMannerLeavesNothingCharged(t *testing.T) {
	with := setup{policy: func(p *policy.Policy) { p.MaxMessages = hoarded }, Options: gateway.Options{IdleTimeout: 10 * time.Second}}
	for manner, leave := range map[string]func(*testBroker, *peer){
		"dies":               func(_ *testBroker, p *peer) { check(p.socket.Close()) },
		"closes":             func(_ *testBroker, p *peer) { p.frame(&amqp.Close{}); p.discardInput() },
		"closes unread":      func(_ *testBroker, p *peer) { p.frame(&amqp.Close{}) },
		"falls silent":       func(*testBroker, *peer) {},
		"breaks the framing": func(_ *testBroker, p *peer) { p.write(make([]byte, 8)) },
		"is closed by an operator": func(b *testBroker, _ *peer) {
			b.gateway.CloseConnection(b.gateway.Connections()[0].ID)
		},
		"is stopped with the broker": func(b *testBroker, _ *peer) { b.listener.Close() },
		"loses its queues and dies": func(b *testBroker, p *peer) {
			for _, name := range []string{"q", "large", "full", "other"} {
				check(b.core.Operator().Delete(b.context(), broker.Queue, name))
			}
			check(p.socket.Close())
		},
	} {
		for stall, window := range map[string]uint32{"a closed window": 3, "an unread socket": math.MaxInt32} {
			t.Run(manner+"/"+stall, func(t *testing.T) {
				onAFakeClock(t, with, func(_ *testing.T, b *testBroker) {
					leave(b, b.hoarder(window))
					eventually(b.t, "the client has gone", func() bool { return b.connections() == 0 })
					for _, kind := range heldKinds() {
						b.expectNothingCharged(kind)
					}
				})
			})
		}
	}
}

func TestAConnectionKeepsNothingOfTheLinksThatItHasEnded(t *testing.T) {
	with := setup{policy: func(p *policy.Policy) { p.MaxMessages = hoarded }}
	for manner, end := range map[string]func(*peer){
		"ends its session": func(p *peer) { p.frame(&amqp.End{}) },
		"detaches": func(p *peer) {
			for handle := range uint32(hoardLinks) {
				p.frame(&amqp.Detach{Handle: handle, Closed: true})
			}
		},
	} {
		for stall, window := range map[string]uint32{"a closed window": 3, "an unread socket": math.MaxInt32} {
			t.Run(manner+"/"+stall, func(t *testing.T) {
				onAFakeClock(t, with, func(t *testing.T, b *testBroker) {
					p := b.hoarder(window)
					end(p)
					p.discardInput()
					for _, kind := range heldKinds() {
						if kind != budget.Links {
							b.expectNothingCharged(kind)
						}
					}
					if used := b.core.Memory().Used(budget.Links); used > budget.Allowance/4 || b.connections() != 1 {
						t.Errorf("%d connections keep %d bytes for links", b.connections(), used)
					}
				})
			})
		}
	}
}
