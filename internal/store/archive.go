package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// A backup is a line, a salt, and pieces like a checkpoint's.
const (
	backupVersion = 1
	backupTitle   = "towline backup format "
	// In a piece's length, this says that the piece is why the backup failed.
	failureBit = 1 << 31
)

// What the pieces hold: bodies, and last the machine's snapshot.
const (
	itemBody       = iota + 1 // id, length, bytes
	itemBlob                  // a body, then its blob's number, length and bytes
	itemSharedBlob            // a body, then the number of a blob that came before
	itemSnapshot
)

func backupLine() string { return fmt.Sprintf("%s%d\n", backupTitle, backupVersion) }

// writeFailure ends a backup with the reason why it is not whole.
func (w *pieceWriter) writeFailure(cause error) {
	text := []byte(cause.Error())
	text = text[:min(len(text), pieceSize)]
	piece := binary.LittleEndian.AppendUint32(nil, uint32(len(text))|failureBit)
	piece = binary.LittleEndian.AppendUint32(piece, checksum(text)^placeMask(w.salt, w.offset))
	_, _ = w.target.Write(append(piece, text...))
}

// backupReader hands out only verified bytes, and io.EOF only at the end marker.
type backupReader struct {
	source io.Reader
	salt   uint64
	start  int64 // of the pieces
	offset int64
	piece  []byte
	verified
}

func newBackupReader(source io.Reader) (*backupReader, error) {
	line := []byte(backupLine())
	header := make([]byte, len(line)+8)
	count, err := io.ReadFull(source, header)
	r := &backupReader{source: source, start: int64(len(header)), piece: make([]byte, pieceSize)}
	switch known := min(count, len(line)); {
	case bytes.Equal(header[:known], line[:known]):
	case bytes.HasPrefix(header, []byte(backupTitle)):
		return nil, fmt.Errorf("the backup is damaged, or from a newer Towline: this one reads format %d", backupVersion)
	default:
		return nil, errors.New("this is not a Towline backup")
	}
	if err != nil {
		return nil, cutShort(int64(count), err)
	}
	r.salt = binary.LittleEndian.Uint64(header[len(line):])
	return r, nil
}

func cutShort(length int64, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the backup is cut short: it ends after %d bytes, without its end marker", length)
	}
	return fmt.Errorf("the backup is cut short after %d bytes: %w", length, err)
}

func (r *backupReader) Read(target []byte) (int, error) { return r.take(target, r.readPiece) }

func (r *backupReader) readPiece() error {
	at := r.start + r.offset
	var header [pieceHeaderSize]byte
	if count, err := io.ReadFull(r.source, header[:]); err != nil {
		return cutShort(at+int64(count), err)
	}
	length := binary.LittleEndian.Uint32(header[:])
	size := length &^ failureBit
	if size > pieceSize || length == failureBit {
		return &DamageError{File: "the backup", Offset: at, Reason: "a piece has an impossible length"}
	}
	piece := r.piece[:size]
	if count, err := io.ReadFull(r.source, piece); err != nil {
		return cutShort(at+pieceHeaderSize+int64(count), err)
	}
	if binary.LittleEndian.Uint32(header[4:]) != checksum(piece)^placeMask(r.salt, r.offset) {
		return &DamageError{File: "the backup", Offset: at, Reason: "a piece fails its checksum"}
	}
	r.offset += pieceHeaderSize + int64(size)
	switch {
	case length&failureBit != 0:
		return fmt.Errorf("the broker could not finish the backup: %.1000s", piece)
	case size > 0:
		r.unread = piece
		return nil
	}
	if count, _ := io.ReadFull(r.source, header[:1]); count > 0 {
		return &DamageError{File: "the backup", Offset: r.start + r.offset, Reason: "bytes follow its end marker"}
	}
	return io.EOF
}

// CheckBackup reads a backup to its end, and fails unless it is whole and sound.
func CheckBackup(source io.Reader) error {
	pieces, err := newBackupReader(source)
	if err == nil {
		_, err = io.Copy(io.Discard, pieces)
	}
	return err
}
