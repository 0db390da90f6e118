package amqpfront_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/policy"
)

// largeText does not repeat, so a piece out of place shows.
func largeText(size int) string {
	text := make([]byte, size)
	must(rand.NewChaCha8([32]byte{}).Read(text))
	return string(text)
}

// expectNoBlobs waits until no file of a large message exists or, where the system tells, is open.
func (b *testBroker) expectNoBlobs() {
	b.t.Helper()
	eventually(b.t, "the large messages' files are gone", func() bool {
		descriptors, _ := filepath.Glob("/proc/self/fd/*")
		return len(b.blobs()) == 0 && !slices.ContainsFunc(descriptors, func(path string) bool {
			target, _ := os.Readlink(path)
			return strings.HasPrefix(target, b.directory) && strings.Contains(target, "blob")
		})
	})
}

func TestSizesAroundTheThresholdArriveWhole(t *testing.T) {
	const threshold = 100 << 10
	b := start(t, setup{})
	p := b.peer()
	handle, overhead := p.sender("q"), len(encode(largeText(1000)))-1000
	var texts []string
	for _, size := range []int{threshold - 1, threshold, threshold + 1, 65532 * 2, 65532*2 + 9, 5 << 20} {
		text := largeText(size - overhead)
		texts = append(texts, text, text)
		wire, before := encode(text), len(b.blobs())
		p.expectAccepted(p.outcome(p.send(amqp.Transfer{Handle: handle}, wire)))
		id := p.send(amqp.Transfer{Handle: handle, More: true}, nil)
		for _, cut := range []int{1, 5, 4, 1, 70_000} {
			p.resume(amqp.Transfer{Handle: handle, More: true}, wire[:cut])
			wire = wire[cut:]
		}
		p.resume(amqp.Transfer{Handle: handle}, wire)
		p.expectAccepted(p.outcome(id))
		if files := len(b.blobs()) - before; (files == 2) != (size > threshold) {
			t.Errorf("two messages of %d bytes made %d files", size, files)
		}
	}
	b.expectQueue("q", texts...)
	b.expectNoBlobs()
}

func TestLinkKeepsItsOrderAcrossSizes(t *testing.T) {
	b := start(t, setup{Options: gateway.Options{LargeMessageSize: 1000}})
	p := b.peer()
	handle := p.sender("q")
	var texts []string
	for index := range 60 {
		texts = append(texts, largeText(index+index%3*900))
		p.send(amqp.Transfer{Handle: handle}, encode(texts[index]))
	}
	p.frame(&amqp.Detach{Handle: handle, Closed: true})
	p.outcomes(len(texts))
	expect[*amqp.Detach](p)
	b.expectQueue("q", texts...)
}

func TestUnfinishedUploadsLeaveNothing(t *testing.T) {
	wire := encode(largeText(1 << 20))
	for name, end := range map[string]func(*peer){
		"abort":      func(p *peer) { p.resume(amqp.Transfer{Aborted: true}, nil) },
		"detach":     func(p *peer) { p.frame(&amqp.Detach{Closed: true}) },
		"end":        func(p *peer) { p.frame(&amqp.End{}) },
		"close":      func(p *peer) { p.frame(&amqp.Close{}) },
		"disconnect": func(p *peer) { check(p.socket.Close()) },
		"link fault": func(p *peer) { p.send(amqp.Transfer{}, nil) },
		"short body": func(p *peer) {
			p.resume(amqp.Transfer{}, nil)
			p.expectCondition(p.outcome(0).Error, amqp.ConditionDecodeError, "whole sections")
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := start(t, setup{})
			p := b.peer()
			handle := p.sender("q")
			p.sender("other")
			p.send(amqp.Transfer{Handle: handle, More: true}, wire[:600<<10])
			eventually(t, "the upload has a file", func() bool { return len(b.blobs()) == 1 })
			end(p)
			b.expectNoBlobs()
			b.expectQueue("q")
		})
	}
}

func TestUploadTimesOutOnlyWhenItStalls(t *testing.T) {
	const timeout = 400 * time.Millisecond
	onAFakeClock(t, setup{Options: gateway.Options{UploadTimeout: timeout}}, func(_ *testing.T, b *testBroker) {
		p := b.peer()
		handle, wire := p.sender("q"), encode(largeText(1<<20))
		id := p.send(amqp.Transfer{Handle: handle, More: true}, wire[:200<<10])
		rest := wire[200<<10:]
		for began := time.Now(); time.Since(began) < 2*timeout; rest = rest[1:] {
			p.resume(amqp.Transfer{Handle: handle, More: true}, rest[:1])
			time.Sleep(timeout / 20)
		}
		p.resume(amqp.Transfer{Handle: handle}, rest)
		p.expectAccepted(p.outcome(id))

		p.send(amqp.Transfer{Handle: handle, More: true}, wire[:200<<10])
		p.expectCondition(expect[*amqp.Detach](p).Error, amqp.ConditionResourceLimitExceeded, "upload_timeout")
		b.expectQueue("q", largeText(1<<20))
		b.expectNoBlobs()
	})
}

func TestOversizedMessageIsRefusedAndTheConnectionLives(t *testing.T) {
	b := start(t, setup{Options: gateway.Options{MaxMessageSize: 1 << 20}})
	p := b.peer()
	handle := p.sender("q")
	sections := slices.Repeat(dataSection(largeText(100<<10)), 12)
	p.expectCondition(p.outcome(p.send(amqp.Transfer{Handle: handle}, sections)).Error, amqp.ConditionMessageSizeExceeded, "1048576")
	huge := encode("", "padding", strings.Repeat("h", 300<<10))
	p.expectCondition(p.outcome(p.send(amqp.Transfer{Handle: handle}, huge)).Error, amqp.ConditionMessageSizeExceeded, "max_header_size")

	// This one announces its size and never ends.
	p.send(amqp.Transfer{Handle: handle, More: true}, encode(largeText(2 << 20))[:110<<10])
	p.expectCondition(expect[*amqp.Detach](p).Error, amqp.ConditionMessageSizeExceeded, "max_message_size")
	p.expectAccepted(p.outcome(p.send(amqp.Transfer{Handle: p.sender("q")}, encode("small"))))
	b.expectNoBlobs()
	b.expectQueue("q", "small")
}

func TestLargeMessagesThatAreNotStoredLeaveNoFile(t *testing.T) {
	b := start(t, setup{disk: 96 << 20, policy: func(p *policy.Policy) { p.MaxBytes = 1 << 20 }})
	sender := b.sender("q")
	expectError(t, sender.Send(b.context(), durable(make([]byte, 2<<20)), nil), "max_bytes")
	check(b.sender("topic://unheard").Send(b.context(), durable(make([]byte, 2<<20)), nil))
	expectError(t, sender.Send(b.context(), durable(make([]byte, 97<<20)), nil), "amqp:resource-limit-exceeded", "disk")
	b.expectNoBlobs()
	b.expectQueue("q")
}

func TestAConnectionsUnfinishedMessagesAreBounded(t *testing.T) {
	b := start(t, setup{Options: gateway.Options{LargeMessageSize: 1 << 10}})
	p := b.peer()
	wire := encode(largeText(4 << 10))
	for range maxReceivingSize / uploadWeight {
		p.send(amqp.Transfer{Handle: p.sender("q"), More: true}, wire[:3<<10])
	}
	p.expectCondition(expect[*amqp.Detach](p).Error, amqp.ConditionResourceLimitExceeded, "32 MiB")
}

func TestSmallMessagesPassALargeOneBothWays(t *testing.T) {
	b := start(t, setup{})
	p := b.dial()
	p.window = 4
	p.open(amqp.Open{ContainerID: "both"}).begin()
	large, small, wire := p.sender("large"), p.sender("small"), encode(largeText(4<<20))
	id := p.send(amqp.Transfer{Handle: large, More: true}, wire[:1<<20])
	p.expectAccepted(p.outcome(p.send(amqp.Transfer{Handle: small}, dataSection("passing"))))
	p.resume(amqp.Transfer{Handle: large}, wire[1<<20:])
	p.expectAccepted(p.outcome(id))

	smallReceiver := p.receiver("small", 0)
	p.receiver("large", 1)
	for range p.window {
		expect[*amqp.Transfer](p)
	}
	for passed := false; !passed; {
		p.frame(p.flow(smallReceiver, 0, 1, false))
		for range p.window {
			transfer, payload := expectFrame[*amqp.Transfer](p)
			if slices.Equal(payload, dataSection("passing")) {
				passed = true
			} else if !transfer.More {
				t.Fatal("the small message waited for the large one")
			}
		}
	}

	// The interrupted delivery comes again whole.
	check(p.socket.Close())
	receiver := b.receiver("large", nil)
	check(receiver.AcceptMessage(b.context(), b.take(receiver, largeText(4<<20), 1)))
	b.expectNoBlobs()
}

func TestSessionWindowNarrowsWhileALargeMessageSharesItsConnection(t *testing.T) {
	b := start(t, setup{})
	p := b.peer()
	p.sender("other")
	handle, wire := p.sender("q"), encode(largeText(8<<20))
	id := p.send(amqp.Transfer{Handle: handle, More: true}, wire[:2<<20])
	if window := expect[*amqp.Flow](p).IncomingWindow; window > 64 {
		t.Fatalf("the window is %d frames", window)
	}
	// This peer ignores the window, as those that miscount do.
	p.resume(amqp.Transfer{Handle: handle}, wire[2<<20:])
	p.expectAccepted(p.outcome(id))
	p.frame(&amqp.Flow{IncomingWindow: p.window, NextOutgoingID: p.sent, Handle: 0, HasHandle: true, Echo: true})
	if flow := p.expectCredit(0); flow.IncomingWindow != amqp.DefaultSessionWindow {
		t.Errorf("the window stays at %d frames", flow.IncomingWindow)
	}

	// This one keeps to it, as far as it can count.
	session := b.session(nil)
	must(session.NewSender(b.context(), "other", nil))
	check(must(session.NewSender(b.context(), "q", nil)).Send(b.context(), durable([]byte(largeText(12<<20))), nil))
	b.expectQueue("q", largeText(8<<20), largeText(12<<20))
}

func TestSlowDeliveryOutlastsTheHoldLimitAndTheIdleTimeout(t *testing.T) {
	const limit = 500 * time.Millisecond
	onAFakeClock(t, setup{Options: gateway.Options{IdleTimeout: limit}, policy: func(p *policy.Policy) { p.HoldLimit = limit }}, func(_ *testing.T, b *testBroker) {
		b.put("q", largeText(4<<20))
		p := b.dial()
		p.window = 1
		p.open(amqp.Open{ContainerID: "slow"}).begin()
		handle := p.receiver("q", 1)
		for expect[*amqp.Transfer](p).More {
			time.Sleep(limit / 25)
			p.frame(p.flow(handle, 1, 0, false))
		}
		p.settle(0, true, amqp.State{Outcome: amqp.Accepted})
		b.expectNoBlobs()
	})
}

func TestDamagedFileIsSetAside(t *testing.T) {
	flip := func(offset int64) func(string) {
		return func(path string) {
			file := must(os.OpenFile(path, os.O_WRONLY, 0))
			must(file.WriteAt([]byte("damage"), offset))
			check(file.Close())
		}
	}
	for name, each := range map[string]struct {
		damage   func(path string)
		detaches bool
	}{
		"missing":      {func(path string) { check(os.Remove(path)) }, false},
		"at its start": {flip(10), false},
		"near its end": {flip(900 << 10), true},
	} {
		t.Run(name, func(t *testing.T) {
			b := start(t, setup{})
			b.put("q", largeText(1<<20))
			each.damage(b.blobs()[0])
			receiver := b.receiver("q", &goamqp.ReceiverOptions{Credit: 1})
			b.put("q", "next")
			if each.detaches {
				_, err := receiver.Receive(b.context(), nil)
				expectError(t, err, "amqp:internal-error", "damaged")
				receiver = b.receiver("q", nil)
			}
			check(receiver.AcceptMessage(b.context(), b.take(receiver, "next", 0)))
			b.expectNoBlobs()
			if !b.log.Contains("set a damaged message aside") {
				t.Error("the damage is not logged")
			}
		})
	}
}
