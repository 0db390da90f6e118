package gateway

import (
	"io"
	"math/bits"
	"time"

	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/store"
)

const (
	// streamMemory is about what a stream and its source take.
	streamMemory = 1 << 10
	// maxRereads bounds the pieces of a body that is read whole for each of them.
	maxRereads = 64
)

// stream is the body of a delivery that goes out a few pieces a round: one that has a blob, or for which
// the budget has no room at once. Between rounds it holds nothing of the store's but the blob's file.
type stream struct {
	source io.ReadCloser
	// conversion is the source, if the consumer converts. It has conversionMemory of memory.
	conversion       Conversion
	conversionMemory int
	// blob is the reader behind the source, or nil.
	blob      *store.BlobReader
	unread    int64 // negative if it is not known
	exhausted bool
	// A round reads up to wanted pieces of pieceSize.
	wanted, pieceSize int
	pieces            []*outBuffer
	touchedAt         time.Time
	// memory is counted in holdings.
	memory   int
	holdings *holdings
}

func (h *holdings) newStream() *stream {
	s := &stream{holdings: h}
	s.hold(streamMemory)
	return s
}

func (s *stream) hold(bytes int) {
	s.memory += bytes
	s.holdings.loaded += bytes
}

// plan sets what the next round reads of a body: about share, in pieces that fit room. It returns how much.
func (s *stream) plan(body *store.Body, share, room int) int {
	if body.BlobSize() > 0 {
		s.pieceSize = min(floorToPowerOfTwo(room), store.BlobPieceSize)
	} else {
		s.pieceSize = floorToPowerOfTwo(max(min(room, body.Len()), body.Len()/maxRereads, leastRound))
	}
	s.wanted = max(share/s.pieceSize, 1)
	return s.wanted * s.pieceSize
}

// floorToPowerOfTwo gives a size that wastes nothing of a pooled buffer.
func floorToPowerOfTwo(size int) int { return 1 << (bits.Len(uint(size)) - 1) }

// read reads the round's pieces. The last may be empty.
func (s *stream) read(as form) error {
	defer s.park()
	for len(s.pieces) < s.wanted && !s.exhausted {
		next := s.holdings.newBuffer(s.pieceSize)
		s.pieces = append(s.pieces, next)
		// A blob gives one stored piece to a read, without a copy. A content gives what it has at hand.
		least := 1
		if as == contentForm || s.conversion != nil {
			least = s.pieceSize / 2
		}
		size, err := readAtLeast(s.source, next.bytes[:s.pieceSize], least)
		next.bytes = next.bytes[:size]
		s.unread -= int64(size)
		s.exhausted = s.unread == 0 || (s.unread < 0 && err == io.EOF) //nolint:errorlint // A wrapped one is a fault.
		if err != nil && !s.exhausted {
			return err
		}
	}
	return nil
}

// park gives back the store's buffer before a wait.
func (s *stream) park() {
	if s.blob != nil {
		s.blob.Park()
	}
}

// readAtLeast is io.ReadAtLeast, but tells the source's end from an io.ErrUnexpectedEOF of its own.
func readAtLeast(source io.Reader, room []byte, least int) (size int, err error) {
	for size < least && err == nil {
		var count int
		count, err = source.Read(room[size:])
		size += count
	}
	return size, err
}

func (s *stream) close() {
	for _, each := range s.pieces {
		each.Release(0)
	}
	if s.source != nil {
		_ = s.source.Close()
	}
	s.hold(-s.memory)
}

// rereader is the source of a body that has no blob. It gets the body from the store for each Read.
type rereader struct {
	body *store.Body
	form form
	// It gives length bytes, of the content or else of the stored message's end.
	offset, length int64
}

func (r *rereader) Read(target []byte) (count int, err error) {
	if r.offset == r.length {
		return 0, io.EOF
	}
	defer r.body.Unpin()
	wire, err := r.body.Bytes()
	if err != nil {
		return 0, err
	}
	target = target[:min(int64(len(target)), r.length-r.offset)]
	if r.form == storedForm {
		count = copy(target, wire[int64(len(wire))-r.length+r.offset:])
	} else {
		count, err = readContent(wire, r.offset, target)
	}
	r.offset += int64(count)
	return count, err
}

func (*rereader) Close() error { return nil }

// readContent fills target from an offset in a message's content.
func readContent(wire []byte, offset int64, target []byte) (int, error) {
	var view message.View
	if err := view.Reset(wire); err != nil {
		return 0, err
	}
	content, err := message.OpenBody(&view, message.Blob{})
	if err != nil {
		return 0, err
	}
	defer content.Close()
	if _, err := io.CopyN(io.Discard, content, offset); err != nil {
		return 0, err
	}
	return io.ReadFull(content, target)
}
