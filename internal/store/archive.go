package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// A backup is a line, a salt, and pieces like a checkpoint's.
const (
	backupTitle = "towline backup format "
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

func backupLine(format Format) string { return fmt.Sprintf("%s%d\n", backupTitle, format) }

// backupSalt depends on the format, so that a damaged digit does not pass for another format.
func backupSalt(random []byte, format Format) uint64 {
	return binary.LittleEndian.Uint64(random) + uint64(format-Format1)
}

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
	format Format
	salt   uint64
	start  int64 // of the pieces
	offset int64
	piece  []byte
	verified
}

func newBackupReader(source io.Reader) (*backupReader, error) {
	lineSize := len(backupLine(NewestFormat))
	header := make([]byte, lineSize+8)
	count, readErr := io.ReadFull(source, header)
	format, err := backupFormat(header[:count])
	if err != nil {
		return nil, err
	}
	if readErr != nil {
		return nil, cutShort(int64(count), readErr)
	}
	return &backupReader{
		source: source, format: format, salt: backupSalt(header[lineSize:], format),
		start: int64(len(header)), piece: make([]byte, pieceSize),
	}, nil
}

// backupFormat judges the start of a backup, as far as it goes.
func backupFormat(start []byte) (Format, error) {
	for format := Format1; format <= NewestFormat; format++ {
		line := []byte(backupLine(format))
		if bytes.HasPrefix(start, line) || bytes.HasPrefix(line, start) {
			return format, nil
		}
	}
	rest, titled := bytes.CutPrefix(start, []byte(backupTitle))
	if !titled {
		return 0, errors.New("this is not a Towline backup")
	}
	digits, _, _ := bytes.Cut(rest, []byte("\n"))
	claimed, err := strconv.ParseUint(string(digits), 10, 32)
	if err != nil || Format(claimed) <= NewestFormat {
		return 0, &DamageError{File: "the backup", Offset: int64(len(backupTitle)), Reason: "its first line names no format"}
	}
	return 0, fmt.Errorf("the backup was %w", newerFormatError(Format(claimed)))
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
