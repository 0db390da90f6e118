package store

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

const (
	// Buffers come in powers of two from one block up. Larger ones are not pooled.
	bufferClasses = 12
	// A read that continues no other starts this small.
	firstReadSize = 8 << 10
	// A read this close behind a window continues it, and doubles the read-ahead.
	sequentialGap = 32 << 10
)

// buffer mirrors a range of a file.
type buffer struct {
	bytes      []byte
	references atomic.Int32

	// Fixed while anyone refers to the buffer.
	offset int64
	// trusted bytes were never on disk, and need no verifying.
	trusted bool

	// Guarded by the cache's mutex, and set while the cache holds the buffer.
	file         *file
	length       int
	older, newer *buffer
}

// cache pools buffers, and keeps those recently written or read. The memory
// is the collector's, so a reference that is never released costs only reuse.
type cache struct {
	limit int64

	mutex          sync.Mutex
	oldest, newest *buffer
	held           int64
	free           [bufferClasses][]*buffer
	pooled         int64
}

func classOf(size int) int { return bits.Len(uint(max(size, 1)-1) / blockSize) }

func classSize(size int) int { return blockSize << classOf(size) }

// alignedBytes returns memory that direct I/O accepts.
func alignedBytes(size int) []byte {
	misalignment := func(memory []byte) int {
		return int(-uintptr(unsafe.Pointer(unsafe.SliceData(memory))) % blockSize) //nolint:gosec // Only the address is read.
	}
	memory := make([]byte, size)
	if misalignment(memory) != 0 {
		memory = make([]byte, size+blockSize)
		memory = memory[misalignment(memory):]
	}
	return memory[:size:size]
}

// take returns a buffer of at least size bytes, with one reference.
func (c *cache) take(size int, offset int64, trusted bool) *buffer {
	var b *buffer
	if class := classOf(size); class < bufferClasses {
		size = blockSize << class
		c.mutex.Lock()
		if last := len(c.free[class]) - 1; last >= 0 {
			b, c.free[class][last] = c.free[class][last], nil
			c.free[class] = c.free[class][:last]
			c.pooled -= int64(size)
		}
		c.mutex.Unlock()
	}
	if b == nil {
		b = &buffer{bytes: alignedBytes(alignUp(size))}
	}
	b.offset, b.trusted = offset, trusted
	b.references.Store(1)
	return b
}

func (c *cache) release(b *buffer) {
	if b.references.Add(-1) == 0 {
		c.mutex.Lock()
		c.pool(b)
		c.mutex.Unlock()
	}
}

func (c *cache) pool(b *buffer) {
	if class := classOf(len(b.bytes)); class < bufferClasses && c.pooled <= c.limit/2 && c.held+c.pooled <= c.limit+c.limit/4 {
		c.free[class] = append(c.free[class], b)
		c.pooled += int64(len(b.bytes))
	}
}

// publish offers the first length bytes of a buffer to readers of a file.
func (c *cache) publish(f *file, b *buffer, length int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	b.length = length
	if b.file != nil {
		return
	}
	b.file = f
	b.references.Add(1)
	f.windows = slices.Insert(f.windows, windowsUpTo(f, b.offset), b)
	c.link(b)
	c.held += int64(len(b.bytes))
	for c.held > c.limit && c.oldest != b {
		c.evict(c.oldest)
	}
}

// setImage names the buffer that stands for the whole of a file, outside the
// cache's limit. The caller keeps a reference until it sets nil.
func (c *cache) setImage(f *file, b *buffer) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	f.image = b
}

// windowsUpTo counts a file's windows that start at or before offset.
func windowsUpTo(f *file, offset int64) int {
	low, high := 0, len(f.windows)
	for low < high {
		if middle := (low + high) / 2; f.windows[middle].offset <= offset {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// find returns a reference to a buffer that holds a range of a file, or else
// how much is worth reading there.
func (c *cache) find(f *file, offset, end int64) (b *buffer, readSize int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if f.image != nil {
		f.image.references.Add(1)
		return f.image, 0
	}
	count := windowsUpTo(f, offset)
	if count == 0 {
		return nil, firstReadSize
	}
	b = f.windows[count-1]
	switch held := b.offset + int64(b.length); {
	case offset > held+sequentialGap:
		return nil, firstReadSize
	case end > held:
		return nil, 2 * len(b.bytes)
	}
	if b != c.newest {
		c.unlink(b)
		c.link(b)
	}
	b.references.Add(1)
	return b, 0
}

// drop evicts the windows of a file that start within a range.
func (c *cache) drop(f *file, from, to int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for at := windowsUpTo(f, to) - 1; at >= 0 && f.windows[at].offset >= from; at-- {
		c.evict(f.windows[at])
	}
}

// empty gives all unreferenced memory back to the system.
func (c *cache) empty() {
	c.mutex.Lock()
	var unused []*buffer
	for c.oldest != nil {
		if b := c.oldest; c.detach(b) {
			unused = append(unused, b)
		}
	}
	for class := range c.free {
		unused = append(unused, c.free[class]...)
		c.free[class] = nil
	}
	c.pooled = 0
	c.mutex.Unlock()
	for _, b := range unused {
		discardMemory(b.bytes)
	}
}

func (c *cache) size() int64 {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.held + c.pooled
}

func (c *cache) evict(b *buffer) {
	if c.detach(b) {
		c.pool(b)
	}
}

// detach reports whether the cache's reference was the last.
func (c *cache) detach(b *buffer) bool {
	at := slices.Index(b.file.windows, b)
	b.file.windows = slices.Delete(b.file.windows, at, at+1)
	b.file = nil
	c.unlink(b)
	c.held -= int64(len(b.bytes))
	return b.references.Add(-1) == 0
}

func (c *cache) link(b *buffer) {
	if b.older = c.newest; b.older != nil {
		b.older.newer = b
	} else {
		c.oldest = b
	}
	c.newest = b
}

func (c *cache) unlink(b *buffer) {
	if b.older != nil {
		b.older.newer = b.newer
	} else {
		c.oldest = b.newer
	}
	if b.newer != nil {
		b.newer.older = b.older
	} else {
		c.newest = b.older
	}
	b.older, b.newer = nil, nil
}
