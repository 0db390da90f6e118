package store

import (
	"encoding/binary"
	"hash/crc32"
	"iter"

	"github.com/towline-mq/towline/internal/store/disk"
)

const (
	blockSize       = disk.BlockSize
	frameHeaderSize = 64
	checksumSize    = 4

	// MaxRecordSize bounds a record's data and body together.
	MaxRecordSize = 1<<30 - 1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// placeMask is XORed into a checksum, which then fits only one place in one
// file: stale or misdirected bytes do not pass.
func placeMask(number uint64, offset int64) uint32 {
	return uint32((number*0x9e3779b97f4a7c15 + uint64(offset) + 1) * 0xbf58476d1ce4e5b9 >> 32)
}

func alignUp[T int | int64](size T) T { return (size + blockSize - 1) &^ (blockSize - 1) }

type frameKind uint8

const (
	frameEntries frameKind = iota + 1
	// A marker has no entries. It proves that what precedes it was synced.
	frameMarker
	frameClosed
	// A member of a cluster writes these in the place of frameEntries.
	frameReplicated
	frameRoster
	frameVote
	// The records of a leader that lost its place before it could propose them.
	frameAbandoned
)

func (k frameKind) isMarker() bool { return k == frameMarker || k == frameClosed }

// position is a place between frames.
type position struct {
	segment uint64
	offset  int64
	index   uint64 // of the next entry
	// These are as in the frame before.
	previousEnd int64
	run         uint32
}

// frameHeader starts each write to the journal, on a block boundary.
type frameHeader struct {
	kind    frameKind
	salt    uint64
	segment uint64
	offset  int64
	length  int    // of the payload
	sum     uint32 // the payload's checksum
	// synced is how much of this segment was durable when the frame was
	// written, and previousEnd is where the segment before it ends.
	synced      int64
	previousEnd int64
	// run counts the store's starts. It tells a frame from what an earlier
	// run left beyond its torn tail.
	run   uint32
	term  uint64
	index uint64 // of the first entry
	count int
}

func (h *frameHeader) size() int { return alignUp(frameHeaderSize + h.length) }

func (h *frameHeader) end() position {
	return position{
		segment: h.segment, offset: h.offset + int64(h.size()), index: h.index + uint64(h.count),
		previousEnd: h.previousEnd, run: h.run,
	}
}

func (h *frameHeader) encode(block []byte) {
	order := binary.LittleEndian
	order.PutUint32(block[4:], h.sum)
	order.PutUint64(block[8:], h.salt)
	order.PutUint64(block[16:], h.segment)
	order.PutUint32(block[24:], uint32(h.offset))
	order.PutUint32(block[28:], uint32(h.length))
	order.PutUint32(block[32:], uint32(h.synced))
	order.PutUint32(block[36:], uint32(h.previousEnd))
	order.PutUint64(block[40:], h.term)
	order.PutUint64(block[48:], h.index)
	order.PutUint32(block[56:], h.run)
	order.PutUint32(block[60:], uint32(h.count)<<8|uint32(h.kind))
	order.PutUint32(block, checksum(block[4:frameHeaderSize]))
}

func decodeFrameHeader(block []byte) (header frameHeader, ok bool) {
	order := binary.LittleEndian
	if len(block) < frameHeaderSize || order.Uint32(block) != checksum(block[4:frameHeaderSize]) {
		return header, false
	}
	return frameHeader{
		sum:         order.Uint32(block[4:]),
		salt:        order.Uint64(block[8:]),
		segment:     order.Uint64(block[16:]),
		offset:      int64(order.Uint32(block[24:])),
		length:      int(order.Uint32(block[28:])),
		synced:      int64(order.Uint32(block[32:])),
		previousEnd: int64(order.Uint32(block[36:])),
		term:        order.Uint64(block[40:]),
		index:       order.Uint64(block[48:]),
		run:         order.Uint32(block[56:]),
		kind:        frameKind(block[60]),
		count:       int(order.Uint32(block[60:]) >> 8),
	}, true
}

// Each kind of entry extends the header of the one before.
const (
	entryPlain = iota + 1
	entryBody
	entryBlob

	plainHeaderSize = 1 + 4
	bodyHeaderSize  = plainHeaderSize + 8 + 4
	blobHeaderSize  = bodyHeaderSize + 8 + 8
)

// entry is a record as it is stored: header, data, the body's checksum, body.
type entry struct {
	data       []byte
	id         uint64
	body       []byte
	blob       uint64
	blobLength int64
}

func (e *entry) size() int {
	switch {
	case e.id == 0:
		return plainHeaderSize + len(e.data)
	case e.blob == 0:
		return bodyHeaderSize + len(e.data) + checksumSize + len(e.body)
	}
	return blobHeaderSize + len(e.data) + checksumSize + len(e.body)
}

// encode leaves the body's checksum to sealBodies, which runs without the lock.
func (e *entry) encode(target []byte) {
	order := binary.LittleEndian
	kind, at := byte(entryPlain), plainHeaderSize
	order.PutUint32(target[1:], uint32(len(e.data)))
	if e.id != 0 {
		kind, at = entryBody, bodyHeaderSize
		order.PutUint64(target[5:], e.id)
		order.PutUint32(target[13:], uint32(len(e.body)))
		if e.blob != 0 {
			kind, at = entryBlob, blobHeaderSize
			order.PutUint64(target[17:], e.blob)
			order.PutUint64(target[25:], uint64(e.blobLength))
		}
		copy(target[at+len(e.data)+checksumSize:], e.body)
	}
	target[0] = kind
	copy(target[at:], e.data)
}

// decode reads the first entry of source and returns its size, or zero if it
// is malformed.
func (e *entry) decode(source []byte) int {
	if len(source) == 0 || source[0] < entryPlain || source[0] > entryBlob {
		return 0
	}
	order := binary.LittleEndian
	kind := source[0]
	at := [...]uint64{entryPlain: plainHeaderSize, entryBody: bodyHeaderSize, entryBlob: blobHeaderSize}[kind]
	if uint64(len(source)) < at {
		return 0
	}
	*e = entry{}
	dataEnd := at + uint64(order.Uint32(source[1:]))
	bodyStart, end := dataEnd, dataEnd
	if kind != entryPlain {
		e.id = order.Uint64(source[5:])
		bodyStart += checksumSize
		end = bodyStart + uint64(order.Uint32(source[13:]))
	}
	if kind == entryBlob {
		e.blob, e.blobLength = order.Uint64(source[17:]), int64(order.Uint64(source[25:]))
	}
	if end > uint64(len(source)) {
		return 0
	}
	e.data = source[at:dataEnd:dataEnd]
	if kind != entryPlain {
		e.body = source[bodyStart:end:end]
	}
	return int(end)
}

// entriesOf yields entries, up to the first that is malformed.
func entriesOf(source []byte) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		var e entry
		for len(source) > 0 {
			size := e.decode(source)
			if source = source[size:]; size == 0 || !yield(&e) {
				return
			}
		}
	}
}

// sealBodies fills in the checksums of entries that lie at offset in a file.
func sealBodies(entries []byte, number uint64, offset int64) {
	var e entry
	for end := 0; end < len(entries); {
		end += e.decode(entries[end:])
		if e.id != 0 {
			at := end - len(e.body) - checksumSize
			binary.LittleEndian.PutUint32(entries[at:], checksum(e.body)^placeMask(number, offset+int64(at)))
		}
	}
}
