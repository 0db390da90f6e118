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
	// maxReaders bounds the reads under way, each of which takes a buffer and a thread.
	maxReaders = 16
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
	// lent is set instead while it counts as the cache's, and only others refer to it.
	lent bool
}

// cache pools buffers, and keeps those recently written or read. Its limit covers
// those that it holds, those that are pooled, and those that are lent: being read
// into, or evicted and still referred to. The others are their takers' to count.
type cache struct {
	limit int64
	// spare is the part of the limit that is kept for the pool.
	spare   int64
	readers chan struct{}

	mutex          sync.Mutex
	oldest, newest *buffer
	held, lent     int64
	free           [bufferClasses][]*buffer
	pooled         int64
}

// configure sets the limit, for buffers that are mostly of bufferSize.
func (c *cache) configure(limit, bufferSize int64) {
	c.limit = limit
	c.spare = max(limit/8, bufferSize)
	c.readers = make(chan struct{}, min(max(limit/2/bufferSize, 1), maxReaders))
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
		b = c.unpool(class)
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
	c.setLent(b, false)
	if class := classOf(len(b.bytes)); class < bufferClasses && c.pooled <= c.limit/2 {
		c.free[class] = append(c.free[class], b)
		c.pooled += int64(len(b.bytes))
		c.trimPool(class)
	}
}

// unpool returns a pooled buffer of a class, or nil.
func (c *cache) unpool(class int) *buffer {
	last := len(c.free[class]) - 1
	if last < 0 {
		return nil
	}
	b := c.free[class][last]
	c.free[class][last] = nil
	c.free[class] = c.free[class][:last]
	c.pooled -= int64(len(b.bytes))
	return b
}

// trimPool drops what the limit has no room for. The class that is in use goes last.
func (c *cache) trimPool(inUse int) {
	for step := 1; step <= bufferClasses; step++ {
		class := (inUse + step) % bufferClasses
		for c.held+c.lent+c.pooled > c.limit && len(c.free[class]) > 0 {
			c.unpool(class)
		}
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
	c.setLent(b, false)
	b.file = f
	b.references.Add(1)
	f.windows = slices.Insert(f.windows, windowsUpTo(f, b.offset), b)
	c.link(b)
	c.held += int64(len(b.bytes))
	c.makeRoom(b)
}

// lend counts a buffer that is taken for a read.
func (c *cache) lend(b *buffer) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.setLent(b, true)
	c.makeRoom(b)
}

func (c *cache) setLent(b *buffer, lent bool) {
	switch {
	case b.lent == lent:
	case lent:
		c.lent += int64(len(b.bytes))
	default:
		c.lent -= int64(len(b.bytes))
	}
	b.lent = lent
}

// makeRoom brings the cache back within its limit, for a buffer that it has gained.
func (c *cache) makeRoom(gained *buffer) {
	for c.held+c.lent > c.limit-c.spare && c.oldest != nil && c.oldest != gained {
		c.evict(c.oldest)
	}
	c.trimPool(classOf(len(gained.bytes)))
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

// share adds a reference to a buffer that has one, and returns where its valid bytes end in a file.
func (c *cache) share(f *file, b *buffer) (end int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	b.references.Add(1)
	switch {
	case f.image == b:
		return int64(len(b.bytes))
	case b.file == f:
		return b.offset + int64(b.length)
	default:
		// It has been evicted.
		return b.offset
	}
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
	return c.held + c.lent + c.pooled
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
	last := b.references.Add(-1) == 0
	c.setLent(b, !last)
	return last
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
