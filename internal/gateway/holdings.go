package gateway

import (
	"sync"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/pool"
)

const (
	// A round loads this part of the budget's room. Its bytes may be held twice, as they are loaded and as
	// they are framed, and its last message may double them.
	roomDivisor = 4
	// leastRound is what a round may load whatever the budget says.
	leastRound = budget.Allowance / roomDivisor
	// sharedBufferSize bounds a buffer that several deliveries share.
	sharedBufferSize = 64 << 10
	// queuedMemory is about what a front end needs for a delivery that it has queued.
	queuedMemory = 320
)

// holdings counts the memory that a client's writer holds, and charges it as budget.Outgoing a few times
// a round. Only the writer uses it.
type holdings struct {
	account *budget.Account
	// loaded is the bytes of buffers and streams, and queued what the front end needs to queue them.
	loaded, queued int
	charged        int
	// finished counts the deliveries that are released, and still charged.
	finished int
}

// roundRoom returns how much the next round may load. The deliveries that wait are left out of what the
// client holds, or they could keep themselves from being written.
func (h *holdings) roundRoom(memory *budget.Budget) int {
	return int(max(memory.Room(budget.Outgoing, int64(h.charged))/roomDivisor, leastRound))
}

// charge brings the account up to date, with bytes that are held until the next call.
func (h *holdings) charge(passing int) {
	held := h.loaded + h.queued + passing
	h.account.Add(budget.Outgoing, int64(held-h.charged-h.finished*core.DeliveryMemory))
	h.charged = held
	h.finished = 0
}

// close clears the account of a client that has gone, even if its core has failed and refunds nothing.
func (h *holdings) close() { h.account.Add(budget.Outgoing, -h.account.Held(budget.Outgoing)) }

// outBuffer holds loaded bytes until they are written: a piece, or the bodies of some deliveries.
type outBuffer struct {
	bytes    []byte
	users    int
	holdings *holdings
}

var outBufferPool = sync.Pool{New: func() any { return new(outBuffer) }}

// newBuffer returns an empty buffer of at least a size, with one user.
func (h *holdings) newBuffer(size int) *outBuffer {
	b, _ := outBufferPool.Get().(*outBuffer)
	*b = outBuffer{bytes: pool.Bytes.Get(size), users: 1, holdings: h}
	h.loaded += cap(b.bytes)
	return b
}

// Release implements Releaser. It does nothing to a nil buffer.
func (b *outBuffer) Release(uint64) {
	if b == nil {
		return
	}
	b.users--
	if b.users == 0 {
		b.holdings.loaded -= cap(b.bytes)
		pool.Bytes.Put(b.bytes)
		*b = outBuffer{}
		outBufferPool.Put(b)
	}
}

// add returns a copy of data, for which the buffer must have room.
func (b *outBuffer) add(data []byte) []byte {
	start := len(b.bytes)
	b.bytes = append(b.bytes, data...)
	return b.bytes[start:len(b.bytes):len(b.bytes)]
}
