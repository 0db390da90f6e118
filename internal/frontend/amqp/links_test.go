package amqpfront_test

import (
	"math"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
)

// widePeer has room for many sessions and links.
func (b *testBroker) widePeer() *peer {
	p := b.dial()
	p.write([]byte(amqp.HeaderAMQP))
	p.frame(&amqp.Open{ContainerID: "wide", MaxFrameSize: 1 << 20, ChannelMax: math.MaxUint16})
	p.header(amqp.HeaderAMQP)
	expect[*amqp.Open](p)
	p.beginOn(0)
	return p
}

func (p *peer) beginOn(channel uint16) {
	begin := &amqp.Begin{IncomingWindow: p.window, OutgoingWindow: math.MaxInt32, HandleMax: math.MaxUint16}
	p.write(must(amqp.AppendFrame(nil, amqp.Frame{Channel: channel, Body: begin})))
	expect[*amqp.Begin](p)
}

func receiverOf(address string) amqp.Attach {
	return amqp.Attach{Role: amqp.Receiver, Source: &amqp.Source{Address: address}}
}

func TestSessionsLinksAndTransactionsAreCountedAsTheHeapGrows(t *testing.T) {
	// So many keep the heap's noise of some 300 KB small beside them.
	const count = 4000
	for name, add := range map[string]func(p *peer, coordinator uint32, index int){
		"sessions":     func(p *peer, _ uint32, index int) { p.beginOn(uint16(index + 1)) },
		"producers":    func(p *peer, _ uint32, _ int) { p.sender("q") },
		"consumers":    func(p *peer, _ uint32, _ int) { p.receiver("q", 10) },
		"transactions": func(p *peer, coordinator uint32, _ int) { p.declare(coordinator) },
	} {
		t.Run(name, func(t *testing.T) {
			onAFakeClock(t, setup{}, func(t *testing.T, b *testBroker) {
				p := b.widePeer()
				p.sender("q")
				coordinator := p.coordinator("c")
				budgettest.Compare(t, b.core.Memory(), budget.Links, func() {
					for index := range count {
						add(p, coordinator, index)
					}
					synctest.Wait()
				})
				check(p.socket.Close())
				b.expectNothingCharged(budget.Links)
			})
		})
	}
}

// fillWithConsumers attaches until one is refused, and returns how many were not.
func (p *peer) fillWithConsumers() (count int) {
	for ; ; count++ {
		if handle, answer := p.attach(receiverOf("q")); answer.Refused() {
			p.expectCondition(expect[*amqp.Detach](p).Error, amqp.ConditionResourceLimitExceeded, "limits.memory")
			p.frame(&amqp.Detach{Handle: handle, Closed: true})
			return count
		}
	}
}

func TestLinksBeyondTheMemoryAreRefusedAndOthersGoOn(t *testing.T) {
	onAFakeClock(t, setup{memory: 4 << 20}, func(t *testing.T, b *testBroker) {
		p, memory := b.widePeer(), b.core.Memory()
		coordinator := p.coordinator("c")
		count := p.fillWithConsumers()
		if used := memory.Used(budget.Links); count < 100 || used > memory.Share(budget.Links) {
			t.Errorf("%d consumers took %d bytes", count, used)
		}
		p.declare(coordinator)
		b.put("other", "passes")
		b.expectQueue("other", "passes")

		for handle := range uint32(20) {
			p.frame(&amqp.Detach{Handle: coordinator + 1 + handle, Closed: true})
			expect[*amqp.Detach](p)
		}
		if _, answer := p.attach(receiverOf("q")); answer.Refused() {
			t.Error("closing links made no room")
		}
	})
}

func TestSessionsBeyondTheMemoryAreRefused(t *testing.T) {
	onAFakeClock(t, setup{memory: 4 << 20}, func(_ *testing.T, b *testBroker) {
		p := b.widePeer()
		p.fillWithConsumers()
		for channel := range uint16(8) {
			p.write(must(amqp.AppendFrame(nil, amqp.Frame{Channel: channel + 1, Body: &amqp.Begin{}})))
		}
		for {
			if end, ok := p.next().Body.(*amqp.End); ok {
				p.expectCondition(end.Error, amqp.ConditionResourceLimitExceeded, "limits.memory")
				return
			}
		}
	})
}

func TestAPeerThatIgnoresRefusalsForMemoryIsDisconnected(t *testing.T) {
	onAFakeClock(t, setup{memory: 4 << 20}, func(_ *testing.T, b *testBroker) {
		p := b.widePeer()
		var attaches []amqp.Performative
		for handle := range 1000 {
			attach := receiverOf("q")
			attach.Name, attach.Handle = strconv.Itoa(handle), uint32(handle)
			attaches = append(attaches, &attach)
		}
		p.frame(attaches...)
		for {
			if closing, ok := p.next().Body.(*amqp.Close); ok {
				p.expectCondition(closing.Error, amqp.ConditionResourceLimitExceeded, "limits.memory")
				return
			}
		}
	})
}
