package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/towline-mq/towline/internal/store/disk"
)

const (
	// BlobPieceSize is the size of a stored piece with its checksum. A reader
	// copies nothing if it is given this much room.
	BlobPieceSize = 64 << 10

	pieceContent   = BlobPieceSize - checksumSize
	blobBufferSize = 4 * BlobPieceSize
)

const (
	blobWriting = iota
	blobFinished
	blobAdopted
	blobAborted
)

var errBlobState = errors.New("the blob is finished or aborted")

// Blob is a large body on its way to a file of its own. It is for one
// goroutine at a time, which must not hold the lock.
type Blob struct {
	file   *file
	name   string
	target appender
	buffer *buffer
	filled int // bytes of the buffer, with the checksums of whole pieces
	digest uint64
	state  atomic.Int32
	err    error
	// accepted says that its message has passed the disk limit elsewhere.
	accepted bool
	// courier is set once other members may have a copy.
	courier Courier
}

// CreateBlob starts a blob, which must be appended or aborted.
func (s *Store) CreateBlob() (*Blob, error) {
	if err := cmp.Or(s.failed(), s.Room(0)); err != nil {
		return nil, err
	}
	counter := &s.lastNumber
	if s.replica != nil {
		counter = &s.replica.lastBlob
	}
	number := counter.Add(1)
	return s.createBlob(number, fileName(kindBlob, number))
}

func (s *Store) createBlob(number uint64, name string) (*Blob, error) {
	if err := s.failed(); err != nil {
		return nil, err
	}
	handle, err := s.directory.Open(name, disk.Create|disk.Truncate)
	if err != nil {
		return nil, s.refusal(err)
	}
	f := &file{store: s, kind: kindBlob, number: number}
	return &Blob{file: f, name: name, target: appender{handle: handle}, buffer: s.cache.take(blobBufferSize, 0, true)}, nil
}

// copyBlob writes a blob that has been accepted elsewhere, under the given name.
func (s *Store) copyBlob(number uint64, name string, source io.Reader, length int64) (*file, error) {
	blob, err := s.createBlob(number, name)
	if err != nil {
		return nil, err
	}
	blob.accepted = true
	if _, err = io.CopyN(blob, source, length); err == nil {
		err = blob.Finish()
	}
	if err != nil {
		blob.Abort()
		return nil, err
	}
	return blob.adopt(), nil
}

// Size returns the bytes written so far.
func (b *Blob) Size() int64 { return b.file.length }

// Digest is the same for finished blobs with the same content. It is no defence
// against a sender who wants a collision.
func (b *Blob) Digest() uint64 { return b.digest }

// Write adds to the blob. It fails with ErrFull at the disk limit or on a full
// volume. After any error, only Abort is left.
func (b *Blob) Write(data []byte) (written int, err error) {
	if b.state.Load() != blobWriting {
		return 0, errBlobState
	}
	for written < len(data) && b.err == nil {
		pieceEnd := b.filled&^(BlobPieceSize-1) + pieceContent
		count := copy(b.buffer.bytes[b.filled:pieceEnd], data[written:])
		written += count
		b.file.length += int64(count)
		if b.filled += count; b.filled == pieceEnd {
			b.sealPiece()
		}
		if b.filled == blobBufferSize {
			b.err = b.drain()
		}
	}
	return written, b.err
}

func (b *Blob) sealPiece() {
	start := b.filled &^ (BlobPieceSize - 1)
	sum := checksum(b.buffer.bytes[start:b.filled])
	b.digest = (b.digest + uint64(sum) + 1) * 0x9e3779b97f4a7c15
	sum ^= placeMask(b.file.number, b.target.size+int64(start))
	binary.LittleEndian.PutUint32(b.buffer.bytes[b.filled:], sum)
	b.filled += checksumSize
}

func (b *Blob) drain() error {
	s, size := b.file.store, int64(alignUp(b.filled))
	if !b.accepted {
		if err := s.Room(size); err != nil {
			return err
		}
	} else if size > s.roomForCopy() {
		return errVolumeFull
	}
	s.space.grow(size)
	if !b.accepted {
		s.space.uploading.Add(size)
	}
	b.file.size += size
	_, err := b.target.Write(b.buffer.bytes[:b.filled])
	b.filled = 0
	return s.refusal(err)
}

// RewriteStart replaces the first few bytes that were written, for a size that only the end has told.
func (b *Blob) RewriteStart(start []byte) error {
	switch {
	case b.state.Load() != blobWriting:
		return errBlobState
	case b.err != nil:
	case b.target.size > 0:
		b.err = b.rewriteFirstPiece(start)
	default:
		copy(b.buffer.bytes, start)
		if b.filled >= BlobPieceSize {
			b.resealFirst(b.buffer.bytes)
		}
	}
	return b.err
}

// rewriteFirstPiece changes the piece in the file. It checks what it reads, since a new checksum would hide damage.
func (b *Blob) rewriteFirstPiece(start []byte) error {
	piece := make([]byte, BlobPieceSize)
	if _, err := b.target.handle.ReadAt(piece, 0); err != nil {
		return err
	}
	written := binary.LittleEndian.Uint32(piece[pieceContent:])
	if b.resealFirst(piece) != written {
		return fmt.Errorf("%s does not read back as it was written", b.name)
	}
	copy(piece, start)
	b.resealFirst(piece)
	_, err := b.target.handle.WriteAt(piece, 0)
	return b.file.store.refusal(err)
}

// resealFirst gives a whole first piece the checksum of its present content, and returns that.
func (b *Blob) resealFirst(piece []byte) uint32 {
	sum := checksum(piece[:pieceContent]) ^ placeMask(b.file.number, 0)
	binary.LittleEndian.PutUint32(piece[pieceContent:], sum)
	return sum
}

// Finish syncs the file and its name, so that a record may point to it. In a
// cluster it also waits for the Courier.
func (b *Blob) Finish() error {
	if b.state.Load() != blobWriting {
		return errBlobState
	}
	if b.err == nil {
		b.err = b.finish()
	}
	return b.err
}

func (b *Blob) finish() error {
	s := b.file.store
	if b.filled%BlobPieceSize != 0 {
		b.sealPiece()
	}
	if err := b.drain(); err != nil {
		return err
	}
	// A failure here loses only this file, which nothing has promised yet.
	if err := b.target.handle.Sync(); err != nil {
		return s.refusal(err)
	}
	if err := s.sync(s.directory); err != nil {
		s.due.Store(true)
		return err
	}
	b.close()
	b.state.Store(blobFinished)
	if b.accepted || s.replica == nil || s.replica.courier == nil {
		return nil
	}
	b.courier = s.replica.courier
	return b.courier.Spread(Cargo{s, b.file.number, b.file.length})
}

func (b *Blob) close() {
	_ = b.target.handle.Close()
	b.file.store.cache.release(b.buffer)
	b.buffer = nil
}

// Abort deletes the blob, finished or not, unless it has been appended.
func (b *Blob) Abort() {
	if b.state.CompareAndSwap(blobWriting, blobAborted) {
		b.close()
	} else if !b.state.CompareAndSwap(blobFinished, blobAborted) {
		return
	}
	s := b.file.store
	defer b.endUpload()
	// Once the store is closed, the directory and its names may be another's.
	if errors.Is(s.failed(), ErrClosed) {
		return
	}
	if b.courier != nil {
		b.courier.Recall(b.file.number)
	}
	if err := s.remove(b.name, b.file.size); err != nil {
		s.logger.Warn("cannot delete an unfinished large message until the next start", "error", err)
	}
}

func (b *Blob) endUpload() {
	if !b.accepted {
		b.file.store.space.uploading.Add(-b.file.size)
	}
}

func (b *Blob) adopt() *file {
	if b.state.CompareAndSwap(blobFinished, blobAdopted) {
		b.endUpload()
	} else if b.state.Load() != blobAdopted {
		panic("store: only a finished blob can be appended")
	}
	return b.file
}

// BlobReader reads a blob from its start, and hands out only verified bytes.
type BlobReader struct {
	file      *file
	handle    disk.File
	offset    int64
	remaining int64
	buffer    *buffer
	unread    []byte
	// given is how much of the piece at offset was read before Park.
	given int
}

// OpenBlob opens the body's blob. The reader has a pin of its own until Close.
func (b *Body) OpenBlob() (*BlobReader, error) {
	if b.blob == nil {
		return nil, fmt.Errorf("no blob: %w", errNoBody)
	}
	s := b.blob.store
	handle, err := s.directory.Open(b.blob.name(), 0)
	if err != nil {
		return nil, s.readError(b.blob.name(), 0, err)
	}
	b.blob.pins.Add(1)
	return &BlobReader{file: b.blob, handle: handle, remaining: b.blob.length}, nil
}

// Read implements io.Reader, and gives at most one piece at a time. A piece
// that is missing or fails its checksum gives a *DamageError.
func (r *BlobReader) Read(target []byte) (int, error) {
	if r.handle == nil {
		return 0, errNoBody
	}
	if len(r.unread) == 0 {
		if r.remaining == 0 {
			return 0, io.EOF
		}
		size := int(min(r.remaining, pieceContent)) + checksumSize
		if len(target) >= size && r.given == 0 {
			return r.readPiece(target[:size])
		}
		if r.buffer == nil {
			r.buffer = r.file.store.cache.take(BlobPieceSize, 0, false)
		}
		count, err := r.readPiece(r.buffer.bytes[:size])
		if err != nil {
			return 0, err
		}
		r.unread = r.buffer.bytes[r.given:count]
		r.given = 0
	}
	count := copy(target, r.unread)
	r.unread = r.unread[count:]
	return count, nil
}

func (r *BlobReader) readPiece(piece []byte) (int, error) {
	s := r.file.store
	if count, err := r.handle.ReadAt(piece, r.offset); count < len(piece) {
		return 0, s.readError(r.file.name(), r.offset, err)
	}
	size := len(piece) - checksumSize
	if binary.LittleEndian.Uint32(piece[size:]) != checksum(piece[:size])^placeMask(r.file.number, r.offset) {
		return 0, s.damage(r.file.name(), r.offset, "a piece of a large message fails its checksum")
	}
	r.offset += int64(len(piece))
	r.remaining -= int64(size)
	return size, nil
}

// Close releases the reader's descriptor and pin. It may be called twice.
func (r *BlobReader) Close() error {
	if r.handle == nil {
		return nil
	}
	err := r.handle.Close()
	if r.buffer != nil {
		r.file.store.cache.release(r.buffer)
	}
	r.file.unpin()
	*r = BlobReader{}
	return err
}
