package gateway

import (
	"bufio"
	"encoding/binary"
	"math"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

// BenchmarkRelay passes 1 KiB messages from a link to another of one connection, 1,000 at a time. Its
// client allocates nothing per message, so the allocations that it reports are the broker's.
func BenchmarkRelay(b *testing.B) {
	const burst = 1000
	p := start(b, setup{}).peer()
	check(p.socket.SetDeadline(time.Time{}))
	sender := p.sender("q")
	p.receiver("q", math.MaxInt32)
	input, wire := bufio.NewReaderSize(p.socket, 256<<10), encode(largeText(1024))
	transfer := &amqp.Transfer{Handle: sender, HasDeliveryID: true, HasMessageFormat: true}
	accept := &amqp.Disposition{Role: amqp.Receiver, Settled: true, State: amqp.State{Outcome: amqp.Accepted}}
	var output []byte
	b.ReportAllocs()
	b.ResetTimer()
	for sent := 0; sent < b.N; sent += burst {
		for range burst {
			output = must(amqp.AppendFrame(output, amqp.Frame{Body: transfer, Payload: wire}))
			transfer.DeliveryID++
		}
		p.write(output)
		for received := 0; received < burst; {
			size := int(binary.BigEndian.Uint32(must(input.Peek(4))))
			if must(input.Discard(size)); size > len(wire) {
				received++
			}
		}
		accept.First, accept.Last = transfer.DeliveryID-burst, transfer.DeliveryID-1
		output = must(amqp.AppendFrame(output[:0], amqp.Frame{Body: accept}))
	}
}
