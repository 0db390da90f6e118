package amqpfront_test

import (
	"crypto/rand"
	"fmt"
	"math"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
)

// stalls has the session window of each kind of consumer that takes nothing. One with an open window does not read.
func stalls() map[string]uint32 {
	return map[string]uint32{"a closed window": 0, "an unread socket": math.MaxInt32}
}

// stalled attaches a receiver with credit, over a pipe that holds no bytes of its own.
func (b *testBroker) stalled(window uint32, source amqp.Source) *peer {
	near, far := net.Pipe()
	b.listener.Admit(far)
	b.t.Cleanup(func() { _ = near.Close() })
	check(near.SetDeadline(time.Now().Add(time.Hour)))
	p := &peer{t: b.t, socket: near, window: window}
	p.open(amqp.Open{ContainerID: rand.Text()}).begin()
	handle, _ := p.attach(amqp.Attach{Role: amqp.Receiver, Source: &source})
	p.frame(p.flow(handle, 0, math.MaxInt32, false))
	return p
}

func (p *peer) openWindow() {
	p.window = math.MaxInt32
	p.frame(&amqp.Flow{NextIncomingID: p.received, HasNextIncomingID: true, IncomingWindow: p.window, NextOutgoingID: p.sent})
}

// expectWhole receives a message in any number of frames.
func (p *peer) expectWhole(text string) {
	p.t.Helper()
	var wire []byte
	for more := true; more; {
		transfer, payload := expectFrame[*amqp.Transfer](p)
		wire, more = append(wire, payload...), transfer.More
	}
	if !strings.HasSuffix(string(wire), string(dataSection(text))) {
		p.t.Fatalf("got %d bytes, %.60q, want %.20q", len(wire), wire, text)
	}
}

func numbered(index int, filler string) string { return fmt.Sprint(index, ":", filler) }

// publish sends numbered messages, and waits until they are accepted.
func (p *peer) publish(handle uint32, count int, filler string) {
	p.t.Helper()
	const atOnce = 100
	for first := 0; first < count; first += atOnce {
		last := min(first+atOnce, count)
		for index := first; index < last; index++ {
			p.send(amqp.Transfer{Handle: handle}, encode(numbered(index, filler)))
		}
		for _, state := range p.outcomes(last - first) {
			p.expectAccepted(state)
		}
	}
}

func TestStalledSubscribersStayWithinTheBudgetAndMissNothing(t *testing.T) {
	const subscribers = 24
	for name, window := range stalls() {
		for size, count := range map[int]int{1: 2000, 1 << 10: 1000, 90 << 10: 20, 300 << 10: 6} {
			t.Run(fmt.Sprint(name, "/", size), func(t *testing.T) {
				onAFakeClock(t, setup{memory: smallMemory}, func(t *testing.T, b *testBroker) {
					topic, filler, memory := amqp.Source{Address: "topic://news"}, largeText(size), b.core.Memory()
					var all []*peer
					for range subscribers {
						all = append(all, b.stalled(window, topic))
					}
					healthy, publisher := b.receiver(topic.Address, &goamqp.ReceiverOptions{Credit: 100}), b.peer()
					share := memory.Share(budget.Outgoing)
					publisher.publish(publisher.sender(topic.Address), count, filler)
					for index := range count {
						check(healthy.AcceptMessage(b.context(), b.take(healthy, numbered(index, filler), 0)))
					}
					synctest.Wait()
					if used := memory.Used(budget.Outgoing); used <= 0 || used > share+subscribers*budget.Allowance {
						t.Errorf("the stalled subscribers hold %d bytes, of a share of %d", used, share)
					}
					for _, p := range all {
						p.openWindow()
						for index := range count {
							p.expectWhole(numbered(index, filler))
						}
					}
					b.expectNothingCharged(budget.Outgoing)
				})
			})
		}
	}
}

func TestLongHeadsOfStalledSubscribersAreBoundedAndStopNoOtherMessage(t *testing.T) {
	const subscribers, headSize, count = 120, 100 << 10, 2
	for _, size := range []int{10, 300 << 10} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			onAFakeClock(t, setup{memory: smallMemory}, func(t *testing.T, b *testBroker) {
				topic, filler, memory := amqp.Source{Address: "topic://news"}, largeText(size), b.core.Memory()
				var all []*peer
				for range subscribers {
					all = append(all, b.stalled(math.MaxInt32, topic))
				}
				healthy, publisher := b.receiver("q", nil), b.peer()
				handle := publisher.sender(topic.Address)
				for index := range count {
					long := goamqp.NewMessage([]byte(numbered(index, filler)))
					long.ApplicationProperties = map[string]any{"long": strings.Repeat("h", headSize)}
					check(b.sender(topic.Address).Send(b.context(), long, nil))
				}
				publisher.publish(handle, 1, "short")
				synctest.Wait()
				if used := memory.Used(budget.Outgoing); used > memory.Share(budget.Outgoing)+memory.Limit/16+subscribers*budget.Allowance {
					t.Errorf("the stalled subscribers hold %d bytes", used)
				}
				publisher.publish(publisher.sender("q"), 1, filler)
				b.take(healthy, numbered(0, filler), 0)
				var readers sync.WaitGroup
				for _, p := range all {
					readers.Go(func() {
						for index := range count {
							p.expectWhole(numbered(index, filler))
						}
						p.expectWhole(numbered(0, "short"))
					})
				}
				readers.Wait()
				b.expectNothingCharged(budget.Outgoing)
			})
		})
	}
}

func TestWaitingDeliveriesAreCountedAsTheHeapGrows(t *testing.T) {
	const browsers = 30
	for name, window := range stalls() {
		for size, count := range map[int]int{1: 1000, 1 << 10: 400, 60 << 10: 8} {
			t.Run(fmt.Sprint(name, "/", size), func(t *testing.T) {
				onAFakeClock(t, setup{memory: 1 << 30}, func(t *testing.T, b *testBroker) {
					publisher := b.peer()
					publisher.publish(publisher.sender("q"), count, largeText(size))
					// Browsers take nothing but what waits to be written.
					var all []*peer
					for range browsers {
						p := b.stalled(window, amqp.Source{Address: "empty"})
						p.attach(amqp.Attach{Role: amqp.Receiver, Source: &amqp.Source{Address: "q", DistributionMode: "copy"}})
						all = append(all, p)
					}
					budgettest.Compare(t, b.core.Memory(), budget.Outgoing, func() {
						for _, p := range all {
							p.frame(p.flow(1, 0, math.MaxInt32, false))
						}
						synctest.Wait()
					})
				})
			})
		}
	}
}

func TestAStalledConsumerPinsNeitherBuffersNorSegments(t *testing.T) {
	// Four times the disk passes through, and each trickled message lies in a buffer and a segment of its own.
	const disk, count, between = 16 << 20, 64, 16
	for name, window := range stalls() {
		t.Run(name, func(t *testing.T) {
			onAFakeClock(t, setup{memory: smallMemory, disk: disk}, func(t *testing.T, b *testBroker) {
				stalled := b.stalled(window, amqp.Source{Address: "trickle"})
				trickle, busy, drain := b.sender("trickle"), b.sender("busy"), b.receiver("busy", nil)
				filler := largeText(64 << 10)
				for index := range count {
					check(trickle.Send(b.context(), durable([]byte(numbered(index, "small"))), nil))
					for range between {
						check(busy.Send(b.context(), durable([]byte(filler)), nil))
						check(drain.AcceptMessage(b.context(), b.take(drain, filler, 0)))
					}
					synctest.Wait()
				}
				if cached := b.core.Usage().CacheBytes; cached > b.core.Memory().Bodies {
					t.Errorf("the cache has %d bytes", cached)
				}
				if used := b.core.Memory().Used(budget.Outgoing); used > 4*budget.Allowance {
					t.Errorf("the stalled consumer holds %d bytes", used)
				}
				stalled.openWindow()
				for index := range count {
					stalled.expectText(numbered(index, "small"))
				}
			})
		})
	}
}

func TestADrainAndABrowserFinishWhileOthersHoldTheBudget(t *testing.T) {
	const count = 2000
	onAFakeClock(t, setup{memory: smallMemory}, func(_ *testing.T, b *testBroker) {
		publisher := b.peer()
		publisher.publish(publisher.sender("q"), count, "")
		for b.core.Memory().Room(budget.Outgoing, budget.Allowance) > budget.Allowance {
			b.stalled(math.MaxInt32, amqp.Source{Address: "q", DistributionMode: "copy"})
			synctest.Wait()
		}
		for _, mode := range []amqp.Symbol{"copy", "move"} {
			p := b.peer()
			handle, _ := p.attach(amqp.Attach{Role: amqp.Receiver, Source: &amqp.Source{Address: "q", DistributionMode: mode}})
			p.frame(p.flow(handle, 0, count+1, true))
			for index := range count {
				p.expectText(numbered(index, ""))
			}
			p.expectDrained(count + 1)
		}
	})
}
