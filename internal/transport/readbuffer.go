package transport

import (
	"math/bits"
	"sync"
)

const (
	minReadSize   = 2 << 10
	burstReadSize = 64 << 10
	maxReadSize   = 256 << 10
)

// readPools holds spare read buffers, by the logarithm of their size.
var readPools [32]sync.Pool

type readBlock struct{ b []byte }

// Parser takes bytes, and returns how many it used. The rest comes again, with what follows.
type Parser interface{ Input(data []byte) (used int) }

// ReadBuffer is a reader's buffer. It keeps the start of a frame until the rest arrives, and follows the
// traffic in size: 2 KiB on a quiet connection, 256 KiB on a busy one, and for a larger frame less than
// four times what has really arrived. The zero value is ready to use.
type ReadBuffer struct {
	buffer     *readBlock
	start, end int // the bytes that Input has not taken
	wanted     int // the size that suits the last read
}

// Space returns where to read into. It ends the life of the payloads that the last Feed reported.
func (r *ReadBuffer) Space() []byte {
	size := max(r.wanted, 2*(r.end-r.start), minReadSize)
	old := r.buffer
	if old == nil || size > len(old.b) || size <= len(old.b)/8 {
		r.buffer = getReadBuffer(size)
	}
	if old != nil && (old != r.buffer || r.start > 0) {
		r.start, r.end = 0, copy(r.buffer.b, old.b[r.start:r.end])
	}
	if old != r.buffer {
		putReadBuffer(old)
	}
	return r.buffer.b[r.end:]
}

// Feed passes c the n bytes that were read into the last Space, and returns how many bytes c took.
func (r *ReadBuffer) Feed(c Parser, n int) (taken int) {
	r.end += n
	r.wanted = min(2*n, maxReadSize)
	if r.end == len(r.buffer.b) {
		r.wanted = min(max(4*n, burstReadSize), maxReadSize)
	}
	taken = c.Input(r.buffer.b[r.start:r.end])
	r.start += taken
	return taken
}

// Free gives up the buffer's memory.
func (r *ReadBuffer) Free() {
	putReadBuffer(r.buffer)
	*r = ReadBuffer{}
}

func getReadBuffer(size int) *readBlock {
	class := bits.Len(uint(size - 1))
	if spare, ok := readPools[class].Get().(*readBlock); ok {
		return spare
	}
	return &readBlock{b: make([]byte, 1<<class)}
}

func putReadBuffer(spare *readBlock) {
	if spare != nil {
		readPools[bits.Len(uint(len(spare.b)-1))].Put(spare)
	}
}
