package store

import (
	"errors"
	"fmt"
	"io"

	"github.com/towline-mq/towline/internal/store/disk"
)

const readStep = 2 << 20

// segmentReader is a window that slides over one segment at a time.
type segmentReader struct {
	file   *file
	handle disk.File
	memory []byte
	window []byte
	offset int64
}

func (r *segmentReader) open(f *file) (err error) {
	if r.file == f {
		return nil
	}
	r.closeFile()
	if r.handle, err = f.store.directory.Open(f.name(), disk.Direct); err != nil {
		return f.store.readError(f.name(), 0, err)
	}
	r.file = f
	return nil
}

func (r *segmentReader) closeFile() {
	if r.file != nil {
		_ = r.handle.Close()
	}
	r.file, r.window, r.offset = nil, nil, 0
}

func (r *segmentReader) close() {
	r.closeFile()
	discardMemory(r.memory)
}

// view returns whole blocks of the segment, or nil if it ends before they do.
func (r *segmentReader) view(offset int64, size int) ([]byte, error) {
	end := offset + int64(size)
	if end > r.file.size {
		return nil, nil
	}
	windowEnd := r.offset + int64(len(r.window))
	if offset < r.offset || end > windowEnd {
		var kept []byte
		if offset >= r.offset && offset < windowEnd {
			kept = r.window[offset-r.offset:]
		}
		length := int(min(int64(max(size, readStep)), r.file.size-offset))
		if length > len(r.memory) {
			r.memory = alignedBytes(length)
		}
		r.window, r.offset = r.memory[:length], offset
		at := copy(r.window, kept)
		count, err := r.handle.ReadAt(r.window[at:], offset+int64(at))
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		clear(r.window[at+count:])
	}
	return r.window[offset-r.offset:][:size], nil
}

// header returns the header at an offset, if this store wrote it for that very place.
func (r *recovery) header(f *file, offset int64) (header frameHeader, ok bool, err error) {
	if err := r.reader.open(f); err != nil {
		return header, false, err
	}
	block, err := r.reader.view(offset, blockSize)
	header, ok = decodeFrameHeader(block)
	ok = ok && header.salt == r.store.identity.salt() && header.segment == f.number && header.offset == offset
	return header, ok, err
}

// replay applies frames until none follows, and then judges the end.
func (r *recovery) replay() error {
	s := r.store
	first := r.segments[r.at.segment]
	if first == nil || first.missing {
		return s.damage(fileName(kindJournal, r.at.segment), 0, "the file is missing")
	}
	if first.size < r.at.offset {
		return s.damage(first.name(), first.size, "the file ends too soon")
	}
	for report := r.journalProgress(); ; report() {
		replayed, err := r.replayFrame(r.segments[r.at.segment], r.at.offset)
		if next := r.segments[r.at.segment+1]; err == nil && !replayed && next != nil {
			replayed, err = r.replayFrame(next, 0)
		}
		if err != nil {
			return err
		}
		if !replayed {
			return r.judgeEnd()
		}
	}
}

// replayFrame applies the frame at an offset, if it is whole and is the next.
func (r *recovery) replayFrame(f *file, offset int64) (replayed bool, err error) {
	s := r.store
	header, ok, err := r.header(f, offset)
	if err != nil || !ok || header.run < r.at.run || (f.number != r.at.segment && header.previousEnd != r.at.offset) {
		return false, err
	}
	block, err := r.frameBytes(f, header)
	if block == nil {
		return false, err
	}
	switch {
	case header.kind < frameEntries || header.kind > frameAbandoned || header.index != r.at.index || header.synced > offset:
		err = s.damage(f.name(), offset, "a frame is out of order or of an unknown kind")
	case header.kind >= frameReplicated:
		err = r.replayReplicated(f, header, block)
	default:
		err = r.replayRecords(f, offset, block)
	}
	if err == nil {
		r.at, r.last = header.end(), header
	}
	return err == nil, err
}

func (r *recovery) replayRecords(f *file, offset int64, block []byte) error {
	s := r.store
	var e entry
	for end := frameHeaderSize; end < len(block); r.entries++ {
		start := offset + int64(end)
		size := e.decode(block[end:])
		if size == 0 {
			return s.damage(f.name(), start, reasonMalformed)
		}
		end += size
		if e.blob != 0 {
			r.blob(e.blob, e.blobLength)
		}
		if err := s.apply(&e, 0, f, offset+int64(end)); err != nil {
			return fmt.Errorf("replaying the record at offset %d of %s: %w", start, s.pathOf(f.name()), err)
		}
	}
	return nil
}

// frameBytes returns a frame without its padding, or nil if it is not sound.
func (r *recovery) frameBytes(f *file, header frameHeader) ([]byte, error) {
	block, err := r.viewFrame(f, header)
	if block == nil || checksum(block[frameHeaderSize:]) == header.sum {
		return block, err
	}
	if !r.examining() {
		return nil, nil
	}
	// If the journal could end before the frame, it was never synced.
	trial := recovery{store: r.store, segments: r.segments, at: position{segment: f.number, offset: header.offset, run: header.run}}
	defer trial.reader.close()
	if err := trial.judgeEnd(); !errors.Is(err, ErrDamaged) || !r.excuse(f, header, block[frameHeaderSize:]) {
		return nil, nil
	}
	return block, nil
}

func (r *recovery) viewFrame(f *file, header frameHeader) ([]byte, error) {
	if err := r.reader.open(f); err != nil {
		return nil, err
	}
	block, err := r.reader.view(header.offset, header.size())
	if block == nil {
		return nil, err
	}
	return block[:frameHeaderSize+header.length], nil
}

// judgeEnd tells a torn tail from damage. Unsynced blocks reach the disk in any
// order, so a frame beyond the end proves nothing by itself; one that says
// that more had been synced does.
func (r *recovery) judgeEnd() error {
	s, current := r.store, r.segments[r.at.segment]
	r.lastRun = r.at.run
	const lost = "synced records are unreadable, as a later write proves"
	offset := r.at.offset
	for _, f := range append([]*file{current}, r.laterSegments()...) {
		for ; offset < f.size; offset += blockSize {
			header, ok, err := r.header(f, offset)
			if err != nil {
				return err
			}
			if !ok || header.run < r.at.run {
				continue
			}
			r.torn, r.lastRun = true, max(r.lastRun, header.run)
			next := current.number + 1
			switch {
			case f == current && header.synced > r.at.offset, f.number == next && header.previousEnd > r.at.offset:
				return s.damage(current.name(), r.at.offset, lost)
			case f.number > next && r.segments[next] == nil:
				return s.damage(fileName(kindJournal, next), 0, "the file is missing")
			case f.number > next, f.number == next && header.synced > 0:
				return s.damage(fileName(kindJournal, next), 0, lost)
			}
		}
		offset = 0
	}
	return nil
}
