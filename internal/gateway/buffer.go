package gateway

import (
	"math/bits"

	"github.com/towline-mq/towline/internal/pool"
)

// bufferSize returns the capacity that pool.Bytes gives for so many bytes.
func bufferSize(size int) int { return 1 << bits.Len(uint(max(size, 1)-1)) }

// newBuffer returns a pooled copy of data, for bytes that must outlive the read that brought them.
func newBuffer(data []byte) []byte { return resized(nil, data, len(data)) }

// resized returns a pooled copy of data with room for size bytes, and gives back the buffer that data lay in.
func resized(buffer, data []byte, size int) []byte {
	moved := append(pool.Bytes.Get(bufferSize(size)), data...)
	pool.Bytes.Put(buffer)
	return moved
}

// appendPooled is append for a pooled buffer.
func appendPooled(buffer, data []byte) []byte {
	if size := len(buffer) + len(data); size > cap(buffer) {
		buffer = resized(buffer, buffer, size)
	}
	return append(buffer, data...)
}
