package store

import (
	"fmt"
	"slices"
)

const (
	// Of the buffers last written, the older ones are reused as soon as their
	// bodies are gone. A consumer that keeps up then cycles through a few
	// buffers that the processor still caches.
	recentBuffers    = 16
	protectedBuffers = 3
)

// frame is one write, built in place in a buffer to which it holds a reference.
type frame struct {
	frameHeader
	file   *file
	buffer *buffer
	blobs  []*file // that its records name, in a cluster
}

func (f *frame) bytes() []byte { return f.buffer.bytes[f.offset-f.buffer.offset:][:f.size()] }

func (f *frame) payload() []byte { return f.bytes()[frameHeaderSize:][:f.length] }

// head is the end of the journal, where records get their place as they are appended.
type head struct {
	segment     *file
	offset      int64 // where the next frame starts, once the open one is closed
	previousEnd int64
	index       uint64
	run         uint32
	spares      []*file // the segments that follow, in order

	buffer *buffer
	limit  int64 // the offset at which the buffer or the segment ends
	recent []writtenBuffer
	frames []frame // not yet taken by Flush
	open   bool    // the last frame takes more entries

	// These tell small writes from large, since the last spare was made.
	frameCount, frameBytes int64
}

type writtenBuffer struct {
	file          *file
	offset        int64
	lowID, highID uint64
	lastSequence  uint64
}

// writer is the state of whoever is flushing.
type writer struct {
	segment  *file
	written  int64
	synced   int64
	unproven bool // no later frame shows that the last entries were synced
	frames   []frame
}

// extendJournal returns room for an entry in the open frame.
func (s *Store) extendJournal(size int, id uint64) []byte {
	h := &s.head
	if !h.open || h.offset+int64(frameHeaderSize+h.frames[len(h.frames)-1].length+size) > h.limit {
		s.openFrame(frameEntries, size)
	}
	f := &h.frames[len(h.frames)-1]
	start := int(f.offset-f.buffer.offset) + frameHeaderSize + f.length
	f.length += size
	f.count++
	h.index++
	written := &h.recent[len(h.recent)-1]
	written.lastSequence = s.log.appended
	if id != 0 {
		written.lowID, written.highID = min(written.lowID, id), max(written.highID, id)
	}
	return f.buffer.bytes[start : start+size]
}

func (s *Store) openFrame(kind frameKind, firstEntry int) {
	h := &s.head
	h.closeFrame()
	stamp := 0
	if s.replica != nil && !kind.isMarker() {
		stamp = stampSize
	}
	size := int64(alignUp(frameHeaderSize + stamp + firstEntry))
	if h.offset+size > h.segment.size && h.offset > 0 {
		s.nextSegment()
	}
	if size > h.segment.size {
		s.space.grow(size - h.segment.size)
		h.segment.size = size
	}
	if h.buffer == nil || h.offset+size > h.limit {
		s.nextBuffer(int(size))
	}
	h.buffer.references.Add(1)
	h.frames = append(h.frames, frame{file: h.segment, buffer: h.buffer, frameHeader: frameHeader{
		kind: kind, salt: s.identity.salt(), segment: h.segment.number, offset: h.offset,
		length: stamp, previousEnd: h.previousEnd, run: h.run, index: h.index,
	}})
	h.open = true
}

func (h *head) closeFrame() {
	if h.open {
		size := int64(h.frames[len(h.frames)-1].size())
		h.offset += size
		h.frameCount++
		h.frameBytes += size
		h.open = false
	}
}

func (s *Store) nextBuffer(size int) {
	h := &s.head
	s.dropBuffer()
	for at := len(h.recent) - protectedBuffers - 1; at >= 0; at-- {
		written := h.recent[at]
		id, _, found := s.bodies.Seek(written.lowID)
		if written.lastSequence <= s.log.applied && (!found || id > written.highID) {
			s.cache.drop(written.file, written.offset, written.offset)
			h.recent = slices.Delete(h.recent, at, at+1)
		}
	}
	if len(h.recent) == recentBuffers {
		h.recent = slices.Delete(h.recent, 0, 1)
	}
	h.recent = append(h.recent, writtenBuffer{file: h.segment, offset: h.offset, lowID: ^uint64(0)})
	h.buffer = s.cache.take(max(size, s.bufferSize), h.offset, true)
	h.limit = min(h.offset+int64(len(h.buffer.bytes)), h.segment.size)
}

// noteAlias keeps a recent buffer cached for a body that lives on under a new id.
func (h *head) noteAlias(f *file, offset int64, id uint64) {
	for at := len(h.recent) - 1; at >= 0; at-- {
		if written := &h.recent[at]; written.file == f && written.offset <= offset {
			written.highID = max(written.highID, id)
			return
		}
	}
}

func (s *Store) dropBuffer() {
	if s.head.buffer != nil {
		s.cache.release(s.head.buffer)
		s.head.buffer = nil
	}
}

// takeFrames moves the pending frames to the writer.
func (s *Store) takeFrames() []frame {
	s.head.closeFrame()
	s.log.unflushed = 0
	s.writer.frames, s.head.frames = s.head.frames, s.writer.frames[:0]
	return s.writer.frames
}

func (s *Store) releaseFrames(frames []frame) {
	for i := range frames {
		s.cache.release(frames[i].buffer)
	}
	clear(frames)
}

// Flush is one group commit: it writes and syncs all pending records, and then
// applies them. An error is final. The caller must not hold the lock.
func (s *Store) Flush() (worked bool, err error) {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	if err := s.failed(); err != nil {
		return false, err
	}
	s.lock.Lock()
	frames := s.takeFrames()
	if len(frames) == 0 {
		worked = s.volatileLeads()
		s.ApplyVolatile()
		s.lock.Unlock()
		return worked, s.failed()
	}
	s.lock.Unlock()
	defer s.releaseFrames(frames)
	if err := s.writeFrames(frames); err != nil {
		return false, err
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	if err := s.applyFrames(frames); err != nil {
		return false, s.fail(err)
	}
	return true, nil
}

// mark writes a frame without entries, unless records are about to follow anyway.
func (s *Store) mark(kind frameKind) error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	if err := s.failed(); err != nil || (kind == frameMarker && !s.writer.unproven) {
		return err
	}
	s.lock.Lock()
	if len(s.head.frames) > 0 {
		s.lock.Unlock()
		return nil
	}
	s.openFrame(kind, 0)
	frames := s.takeFrames()
	s.lock.Unlock()
	defer s.releaseFrames(frames)
	if err := s.writeFrames(frames); err != nil {
		return err
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	s.coverIdle(frames[0].end())
	return nil
}

// coverIdle moves past a frame that has nothing to apply, unless an entry before it waits for its commit.
func (s *Store) coverIdle(end position) {
	if s.replica == nil || len(s.replica.pending) == 0 {
		s.cover(end)
	}
}

func (s *Store) writeFrames(frames []frame) error {
	for i := range frames {
		if err := s.writeFrame(&frames[i]); err != nil {
			return s.fail(fmt.Errorf("writing %s: %w", s.pathOf(frames[i].file.name()), err))
		}
	}
	if err := s.syncJournal(); err != nil {
		return err
	}
	for i := range frames {
		f := &frames[i]
		end := f.end().offset
		f.file.readable.Store(end)
		s.cache.publish(f.file, f.buffer, int(end-f.buffer.offset))
	}
	// A sync that failed elsewhere may have taken this one's data with it.
	return s.failed()
}

func (s *Store) writeFrame(f *frame) error {
	w := &s.writer
	if f.file != w.segment {
		// A frame in a segment proves that the segment before it is whole.
		if err := s.syncJournal(); err != nil {
			return err
		}
		w.segment.closeHandle()
		if err := s.prepare(f.file); err != nil {
			return err
		}
		w.segment, w.written, w.synced = f.file, 0, 0
	}
	block, payload := f.bytes(), f.payload()
	clear(block[frameHeaderSize+f.length:])
	if f.kind == frameEntries {
		sealBodies(payload, f.segment, f.offset+frameHeaderSize)
	}
	f.sum, f.synced = checksum(payload), w.synced
	f.encode(block)
	w.written, w.unproven = f.end().offset, !f.kind.isMarker()
	return s.withReserve(func() error {
		_, err := f.file.handle.WriteAt(block, f.offset)
		return err
	})
}

func (s *Store) syncJournal() error {
	w := &s.writer
	if w.synced == w.written {
		return nil
	}
	if err := s.sync(w.segment.handle); err != nil {
		return err
	}
	w.synced = w.written
	return nil
}
