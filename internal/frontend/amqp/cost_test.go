package amqpfront_test

import (
	"bufio"
	"encoding/binary"
	"math"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/test/harness"
)

const burst = 1000

// relay returns a function that passes a burst of 1 KiB messages from a link to another of one connection.
// It allocates nothing itself, so the allocations are the broker's.
func relay(t testing.TB) func() {
	p := start(t, setup{}).peer()
	check(p.socket.SetDeadline(time.Time{}))
	sender := p.sender("q")
	p.receiver("q", math.MaxInt32)
	input, wire := bufio.NewReaderSize(p.socket, 256<<10), encode(largeText(1024))
	transfer := &amqp.Transfer{Handle: sender, HasDeliveryID: true, HasMessageFormat: true}
	accept := &amqp.Disposition{Role: amqp.Receiver, Settled: true, State: amqp.State{Outcome: amqp.Accepted}}
	var output []byte
	return func() {
		for range burst {
			output = must(amqp.AppendFrame(output, amqp.Frame{Body: transfer, Payload: wire}))
			transfer.DeliveryID++
		}
		p.write(output)
		for received := 0; received < burst; {
			size := int(binary.BigEndian.Uint32(must(input.Peek(4))))
			must(input.Discard(size))
			if size > len(wire) {
				received++
			}
		}
		accept.First, accept.Last = transfer.DeliveryID-burst, transfer.DeliveryID-1
		output = must(amqp.AppendFrame(output[:0], amqp.Frame{Body: accept}))
	}
}

func BenchmarkRelay(b *testing.B) {
	pass := relay(b)
	b.ReportAllocs()
	b.ResetTimer()
	for sent := 0; sent < b.N; sent += burst {
		pass()
	}
}

func TestAMessageAllocatesNothingFromSocketToSocket(t *testing.T) {
	if harness.Race() {
		t.Skip("the race detector has pools drop some of what they are given")
	}
	pass := relay(t)
	for range 5 {
		pass()
	}
	// Batches, segments and tables' leaves allocate a little.
	if count := testing.AllocsPerRun(30, pass); count > burst/10 {
		t.Fatalf("%v allocations for %d messages", count, burst)
	}
}
