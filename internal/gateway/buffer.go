package gateway

import (
	"math/bits"
	"sync"
)

const (
	minBufferSize = 256
	// maxPooledSize is the largest read. A larger buffer is rare, and left to the collector.
	maxPooledSize = 256 << 10
)

// buffer holds input: a read's, or a message that must outlive the read that brought it.
type buffer struct{ bytes []byte }

// bufferPools has spare buffers by the logarithm of their size, so that a short message never takes a large one.
var bufferPools [32]sync.Pool

// bufferSize returns the capacity of a buffer for so many bytes.
func bufferSize(size int) int {
	if size > maxPooledSize {
		return (size + maxPooledSize - 1) / maxPooledSize * maxPooledSize
	}
	return 1 << bits.Len(uint(max(size, minBufferSize)-1))
}

// emptyBuffer returns a buffer with room for size bytes.
func emptyBuffer(size int) *buffer {
	size = bufferSize(size)
	if size <= maxPooledSize {
		if spare, ok := bufferPools[bits.Len(uint(size))].Get().(*buffer); ok {
			return spare
		}
	}
	return &buffer{make([]byte, 0, size)}
}

// newBuffer returns a buffer with a copy of data.
func newBuffer(data []byte) *buffer {
	made := emptyBuffer(len(data))
	made.bytes = append(made.bytes, data...)
	return made
}

// capacity is 0 for a nil buffer.
func (b *buffer) capacity() int {
	if b == nil {
		return 0
	}
	return cap(b.bytes)
}

// resize moves the bytes into room for size of them.
func (b *buffer) resize(size int) {
	other := emptyBuffer(size)
	other.bytes, b.bytes = b.bytes, append(other.bytes, b.bytes...)
	other.recycle()
}

func (b *buffer) append(data []byte) {
	if size := len(b.bytes) + len(data); size > cap(b.bytes) {
		b.resize(size)
	}
	b.bytes = append(b.bytes, data...)
}

func (b *buffer) recycle() {
	if b != nil && cap(b.bytes) <= maxPooledSize {
		b.bytes = b.bytes[:0]
		bufferPools[bits.Len(uint(cap(b.bytes)))].Put(b)
	}
}
