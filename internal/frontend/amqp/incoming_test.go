package amqpfront_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/gateway"
)

// The share of incoming messages is 2 MiB under smallMemory.
const smallMemory, smallShare = 16 << 20, 2 << 20

// halfSend is a message that stops in the middle.
type halfSend struct {
	peer *peer
	rest []byte
}

// frames returns a link's first delivery, in frames of a size.
func frames(wire []byte, size int) (data []byte) {
	for len(wire) > 0 {
		count := min(len(wire), size)
		transfer := &amqp.Transfer{HasDeliveryID: true, HasMessageFormat: true, More: count < len(wire)}
		data = must(amqp.AppendFrame(data, amqp.Frame{Body: transfer, Payload: wire[:count]}))
		wire = wire[count:]
	}
	return data
}

func (b *testBroker) senders(count int, address string) (all []*peer) {
	for range count {
		p := b.peer()
		p.sender(address)
		all = append(all, p)
	}
	return all
}

func stopInside(senders []*peer, data []byte) (stopped []halfSend) {
	sent := len(data) - 5000
	for _, p := range senders {
		p.write(data[:sent])
		stopped = append(stopped, halfSend{p, data[sent:]})
	}
	return stopped
}

func (b *testBroker) expectNothingCharged(kind budget.Kind) {
	b.t.Helper()
	eventually(b.t, "nothing is charged as "+kind.String(), func() bool { return b.core.Memory().Used(kind) == 0 })
}

func TestClientsThatStopInsideAMessageStopNoOther(t *testing.T) {
	const count = 40
	text, longer := largeText(90<<10), largeText(300<<10)
	property := strings.Repeat("x", 90<<10)
	for _, each := range []struct {
		name, text string
		data       []byte
	}{
		{"in a frame", text, frames(encode(text), 120<<10)},
		{"between frames", text, frames(encode(text), 2<<10)},
		{"in a head", "short", frames(encode("short", "long", property), 2<<10)},
		{"in an upload with a long head", longer, frames(encode(longer, "long", property), 32<<10)},
	} {
		t.Run(each.name, func(t *testing.T) {
			onAFakeClock(t, setup{memory: smallMemory}, func(t *testing.T, b *testBroker) {
				stopped := stopInside(b.senders(count, "q"), each.data)
				synctest.Wait()
				// Readers race for the memory, so now and then every one of the messages goes to disk.
				used, files := b.core.Memory().Used(budget.Incoming), len(b.blobs())
				if (used == 0 && files < count) || used > smallShare/2 {
					t.Errorf("the stopped clients hold %d bytes, and %d files", used, files)
				}
				b.put("other", "short", text, longer)
				b.expectQueue("other", "short", text, longer)
				for _, half := range stopped {
					half.peer.write(half.rest)
				}
				for _, half := range stopped {
					half.peer.expectAccepted(half.peer.outcome(0))
				}
				receiver := b.receiver("q", nil)
				for range count {
					check(receiver.AcceptMessage(b.context(), b.take(receiver, each.text, 0)))
				}
				b.expectNothingCharged(budget.Incoming)
				b.expectNoBlobs()
			})
		})
	}
}

func TestStoppedMessagesAreCountedAsTheHeapGrows(t *testing.T) {
	const count, size = 30, 90 << 10
	for name, frameSize := range map[string]int{"in a frame": 120 << 10, "between frames": 2 << 10} {
		t.Run(name, func(t *testing.T) {
			onAFakeClock(t, setup{}, func(t *testing.T, b *testBroker) {
				senders, data := b.senders(count, "q"), frames(encode(largeText(size)), frameSize)
				budgettest.Compare(t, b.core.Memory(), budget.Incoming, func() {
					stopInside(senders, data)
					synctest.Wait()
				})
				for _, p := range senders {
					check(p.socket.Close())
				}
				b.expectNothingCharged(budget.Incoming)
			})
		})
	}
}

func TestAStashedMessageTimesOutAndLeavesNothing(t *testing.T) {
	with := setup{memory: smallMemory, Options: gateway.Options{UploadTimeout: time.Second}}
	onAFakeClock(t, with, func(t *testing.T, b *testBroker) {
		stopped := stopInside(b.senders(20, "q"), frames(encode(largeText(90<<10)), 2<<10))
		synctest.Wait()
		if len(b.blobs()) == 0 {
			t.Fatal("nothing was stashed")
		}
		for _, half := range stopped {
			half.peer.expectCondition(expect[*amqp.Detach](half.peer).Error, amqp.ConditionResourceLimitExceeded, "limits.upload_timeout")
			check(half.peer.socket.Close())
		}
		b.expectNothingCharged(budget.Incoming)
		b.expectNoBlobs()
		b.expectQueue("q")
	})
}

func TestAStoppedClientIsToldIfTheDiskIsFullToo(t *testing.T) {
	onAFakeClock(t, setup{memory: smallMemory, disk: 8 << 20}, func(_ *testing.T, b *testBroker) {
		senders := b.senders(20, "q")
		filler := b.sender("full")
		// A refusal starts a compaction, which may win room back. The disk is full when a second refusal follows that.
		for refusals := 0; refusals < 2; synctest.Wait() {
			refusals++
			if filler.Send(b.context(), durable(make([]byte, 60<<10)), nil) == nil {
				refusals = 0
			}
		}
		stopInside(senders[:1], frames(encode(largeText(90<<10)), 120<<10))
		synctest.Wait()
		stopInside(senders[1:10], frames(encode(largeText(90<<10)), 120<<10))
		first := senders[0]
		first.expectCondition(expect[*amqp.Close](first).Error, amqp.ConditionResourceLimitExceeded, "limits.memory")
	})
}

func TestOneConnectionsManyUnfinishedMessagesGoToFiles(t *testing.T) {
	const count = 60
	onAFakeClock(t, setup{memory: smallMemory}, func(t *testing.T, b *testBroker) {
		p, text := b.peer(), largeText(90<<10)
		wire := encode(text)
		for range count {
			p.send(amqp.Transfer{Handle: p.sender("q"), More: true}, wire[:80<<10])
		}
		synctest.Wait()
		if used := b.core.Memory().Used(budget.Incoming); used > smallShare/2 {
			t.Errorf("the unfinished messages hold %d bytes", used)
		}
		for handle := range uint32(count) {
			p.resume(amqp.Transfer{Handle: handle}, wire[80<<10:])
		}
		for _, state := range p.outcomes(count) {
			p.expectAccepted(state)
		}
		receiver := b.receiver("q", nil)
		for range count {
			check(receiver.AcceptMessage(b.context(), b.take(receiver, text, 0)))
		}
	})
}

func TestOneConnectionsUnfinishedHeadsAreRefusedAtItsPartOfTheMemory(t *testing.T) {
	onAFakeClock(t, setup{memory: smallMemory}, func(_ *testing.T, b *testBroker) {
		p, wire := b.peer(), encode("short", "long", strings.Repeat("x", 120<<10))
		for range 13 {
			p.send(amqp.Transfer{Handle: p.sender("q"), More: true}, wire[:100<<10])
		}
		p.expectCondition(expect[*amqp.Detach](p).Error, amqp.ConditionResourceLimitExceeded, "limits.memory")
	})
}
