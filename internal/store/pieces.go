package store

import (
	"encoding/binary"
	"io"

	"github.com/towline-mq/towline/internal/store/disk"
)

// A checkpoint is a run of pieces, each a length, a checksum and that many
// bytes. An empty piece ends it.
const (
	pieceHeaderSize = 8
	pieceSize       = 256 << 10
)

type pieceWriter struct {
	target io.Writer
	salt   uint64
	offset int64
	piece  []byte
	// between runs after each full piece.
	between func()
}

func (w *pieceWriter) Write(data []byte) (written int, err error) {
	for written < len(data) {
		count := min(len(data)-written, pieceSize)
		if err := w.writePiece(data[written : written+count]); err != nil {
			return written, err
		}
		written += count
		w.between()
	}
	return written, nil
}

func (w *pieceWriter) writePiece(data []byte) error {
	w.piece = binary.LittleEndian.AppendUint32(w.piece[:0], uint32(len(data)))
	w.piece = binary.LittleEndian.AppendUint32(w.piece, checksum(data)^placeMask(w.salt, w.offset))
	w.piece = append(w.piece, data...)
	w.offset += int64(len(w.piece))
	_, err := w.target.Write(w.piece)
	return err
}

// verified is the rest of a piece that has passed its checksum, or the first error.
type verified struct {
	unread []byte
	err    error
}

// take calls refill, which sets unread, when the piece is used up.
func (v *verified) take(target []byte, refill func() error) (int, error) {
	if len(v.unread) == 0 && v.err == nil {
		v.err = refill()
	}
	if v.err != nil {
		return 0, v.err
	}
	count := copy(target, v.unread)
	v.unread = v.unread[count:]
	return count, nil
}

// pieceReader reads a checkpoint.
type pieceReader struct {
	store  *Store
	handle disk.File
	offset int64
	piece  []byte
	verified
}

func (r *pieceReader) Read(target []byte) (int, error) { return r.take(target, r.readPiece) }

func (r *pieceReader) readPiece() error {
	s := r.store
	var header [pieceHeaderSize]byte
	if count, err := r.handle.ReadAt(header[:], r.offset); count < len(header) {
		return s.readError(checkpointName, r.offset, err)
	}
	size := binary.LittleEndian.Uint32(header[:])
	if size > pieceSize {
		return s.damage(checkpointName, r.offset, "a piece has an impossible length")
	}
	if int(size) > cap(r.piece) {
		r.piece = make([]byte, size)
	}
	piece := r.piece[:size]
	if count, err := r.handle.ReadAt(piece, r.offset+pieceHeaderSize); count < len(piece) {
		return s.readError(checkpointName, r.offset, err)
	}
	if binary.LittleEndian.Uint32(header[4:]) != checksum(piece)^placeMask(s.identity.salt(), r.offset) {
		return s.damage(checkpointName, r.offset, reasonBadPiece)
	}
	if size == 0 {
		return io.EOF
	}
	r.offset += pieceHeaderSize + int64(size)
	r.unread = piece
	return nil
}
