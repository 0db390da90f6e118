package cluster

import (
	"net"
	"sync/atomic"

	"github.com/towline-mq/towline/internal/pool"
	"github.com/towline-mq/towline/internal/transport"
)

const (
	// Each direction of a relay has a quietBuffer of its own. It borrows a busyBuffer for a burst, and a
	// larger one only for one frame.
	quietBuffer = 2 << 10
	busyBuffer  = 128 << 10
	// maxRelayLoans bounds what all of a member's relays have borrowed.
	maxRelayLoans = 8 << 20
)

// relayLoans lends buffers to a member's relays. A relay that gets none goes on with its own, so none waits
// for another.
type relayLoans struct{ lent atomic.Int64 }

// borrow returns nil if there is no room.
func (l *relayLoans) borrow(size int) []byte {
	if l.lent.Add(int64(size)) > maxRelayLoans {
		l.lent.Add(-int64(size))
		return nil
	}
	return pool.Bytes.Get(size)
}

func (l *relayLoans) repay(loan []byte) {
	l.lent.Add(-int64(cap(loan)))
	pool.Bytes.Put(loan)
}

// pumpBuffer has the bytes that were read, and are not yet passed on.
type pumpBuffer struct {
	loans *relayLoans
	bytes []byte // in quiet, or in a loan
	quiet [quietBuffer]byte
}

func (b *pumpBuffer) isFull() bool { return len(b.bytes) == cap(b.bytes) }

// grow reports whether there was room.
func (b *pumpBuffer) grow() bool {
	loan := b.loans.borrow(max(2*cap(b.bytes), busyBuffer))
	if loan != nil {
		b.moveTo(loan, b.bytes)
	}
	return loan != nil
}

func (b *pumpBuffer) moveTo(room, kept []byte) {
	earlier := b.bytes
	room = append(room, kept...)
	b.bytes = room
	if cap(earlier) > quietBuffer {
		b.loans.repay(earlier)
	}
}

func (b *pumpBuffer) fill(read func([]byte) (int, error)) error {
	count, err := read(b.bytes[len(b.bytes):cap(b.bytes)])
	b.bytes = b.bytes[:len(b.bytes)+count]
	return err
}

// drop removes the first bytes, and repays a loan that the rest does not need.
func (b *pumpBuffer) drop(count int) {
	if rest := b.bytes[count:]; len(rest) < quietBuffer {
		b.moveTo(b.quiet[:0], rest)
	} else if count > 0 {
		b.bytes = append(b.bytes[:0], rest...)
	}
}

// pump gives take what it reads, with what take left the last time, until either fails. take must not leave
// a full buffer unless there is room for more.
func (l *relayLoans) pump(source net.Conn, take func(data []byte, hasRoom bool) (int, error)) {
	reader := transport.NewReader(source)
	buffer := &pumpBuffer{loans: l}
	buffer.bytes = buffer.quiet[:0]
	defer buffer.moveTo(nil, nil)
	for {
		err := buffer.fill(reader.Read)
		if err == nil && len(buffer.bytes) == quietBuffer && buffer.isFull() && buffer.grow() {
			err = buffer.fill(reader.ReadReady)
		}
		taken, failure := take(buffer.bytes, true)
		if failure == nil && taken == 0 && buffer.isFull() && !buffer.grow() {
			taken, failure = take(buffer.bytes, false)
		}
		if err != nil || failure != nil {
			return
		}
		buffer.drop(taken)
	}
}
