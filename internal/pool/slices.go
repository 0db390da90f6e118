// Package pool lends memory by size, so that a connection holds about what it needs at the moment and
// nothing of an earlier burst. What is given back is the collector's to free.
package pool

import (
	"math/bits"
	"sync"
	"unsafe"
)

const (
	// Capacities are powers of two. Longer slices than the last class are not pooled.
	classes = 21
	// leastGrown is the least capacity that Grow gives.
	leastGrown = 8
)

// Slices pools slices of one type. The zero value is ready, and any goroutine may use it.
type Slices[T any] struct {
	// Each pool holds pointers to first elements, which unlike slices need no allocation.
	byClass [classes]sync.Pool
}

// Bytes is the pool of all buffers.
var Bytes Slices[byte]

func classOf(capacity int) int { return bits.Len(uint(max(capacity, 1) - 1)) }

// Get returns an empty slice with at least a capacity, and less than twice that.
func (p *Slices[T]) Get(capacity int) []T {
	class := classOf(capacity)
	if class >= classes {
		return make([]T, 0, capacity)
	}
	if first, ok := p.byClass[class].Get().(*T); ok {
		return unsafe.Slice(first, 1<<class)[:0] //nolint:gosec // Put took it with this capacity.
	}
	return make([]T, 0, 1<<class)
}

// Put gives back a slice, which may be nil. Elements that point at something must be cleared first.
func (p *Slices[T]) Put(unused []T) {
	if class := classOf(cap(unused)); class < classes && cap(unused) == 1<<class {
		p.byClass[class].Put(&unused[:1][0])
	}
}

// Recycle clears a slice and gives it back. It returns nil, to take the slice's place.
func (p *Slices[T]) Recycle(unused []T) []T {
	clear(unused)
	p.Put(unused)
	return nil
}

// Grow returns a slice with room for count more elements. If that is another, the first is recycled.
func (p *Slices[T]) Grow(full []T, count int) []T {
	if cap(full)-len(full) >= count {
		return full
	}
	return p.move(full, count)
}

func (p *Slices[T]) move(full []T, count int) []T {
	grown := append(p.Get(max(len(full)+count, 2*len(full), leastGrown)), full...)
	p.Recycle(full)
	return grown
}

// Append is append for a list that is soon recycled. That grows fourfold, so that little is copied.
func (p *Slices[T]) Append(to []T, added T) []T {
	if len(to) == cap(to) {
		to = p.move(to, max(3*len(to), 1))
	}
	return append(to, added)
}

// Memory returns the bytes that a slice's capacity takes.
func Memory[T any](of []T) int {
	var element T
	return cap(of) * int(unsafe.Sizeof(element))
}
