package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync/atomic"

	"github.com/towline-mq/towline/internal/store/disk"
)

const (
	// BlobPieceSize is the size of a stored piece with its checksum. A reader
	// copies nothing if it is given this much room.
	BlobPieceSize = 64 << 10

	pieceContent = BlobPieceSize - checksumSize
	// A digest is a polynomial in digestFactor, with a term for each piece's checksum.
	digestFactor = 0x9e3779b97f4a7c15
)

const (
	blobWriting = iota
	blobFinished
	blobAdopted
	blobAborted
)

var errBlobState = errors.New("the blob is finished or aborted")

// Blob is a large body on its way to a file of its own. It is for one
// goroutine at a time, which must not hold the lock. It has no buffer, so one
// whose sender has stopped holds no memory.
type Blob struct {
	file   *file
	name   string
	target appender
	sum    uint32 // of the piece that is being written
	synced bool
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
	if err := cmp.Or(s.failed(), s.awaitRoom(0)); err != nil {
		return nil, err
	}
	number := s.newBlobNumber()
	return s.createBlob(number, fileName(kindBlob, number))
}

func (s *Store) newBlobNumber() uint64 {
	if s.replica != nil {
		return s.replica.lastBlob.Add(1)
	}
	return s.lastNumber.Add(1)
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
	return &Blob{file: f, name: name, target: appender{handle: handle}}, nil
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
		room := pieceContent - b.pieceLength()
		part := data[written:min(written+room, len(data))]
		b.sum = crc32.Update(b.sum, castagnoli, part)
		b.file.length += int64(len(part))
		written += len(part)
		b.err = b.append(part)
		if b.err == nil && len(part) == room {
			b.err = b.sealPiece()
		}
	}
	return written, b.err
}

// pieceLength returns how much the file has of a piece that still lacks its checksum.
func (b *Blob) pieceLength() int { return int(b.target.size % BlobPieceSize) }

func (b *Blob) sealPiece() error {
	start := b.target.size - int64(b.pieceLength())
	masked := b.sum ^ placeMask(b.file.number, start)
	b.digest = (b.digest + uint64(b.sum) + 1) * digestFactor
	b.sum = 0
	return b.append(binary.LittleEndian.AppendUint32(nil, masked))
}

func (b *Blob) append(data []byte) error {
	s := b.file.store
	growth := alignUp(b.target.size+int64(len(data))) - b.file.size
	if !b.accepted {
		if err := s.awaitRoom(growth); err != nil {
			return err
		}
	} else if growth > s.roomForCopy() {
		return errVolumeFull
	}
	s.space.grow(growth)
	if !b.accepted {
		s.space.uploading.Add(growth)
	}
	b.file.size += growth
	_, err := b.target.Write(data)
	return s.refusal(err)
}

// Sync is the part of Finish that waits for this disk, for a caller that bounds how many blobs do so at once.
// Nothing may be written after it.
func (b *Blob) Sync() error {
	if b.state.Load() != blobWriting {
		return errBlobState
	}
	if b.err == nil && !b.synced {
		b.synced = true
		b.err = b.sync()
	}
	return b.err
}

func (b *Blob) sync() error {
	s := b.file.store
	if b.pieceLength() > 0 {
		if err := b.sealPiece(); err != nil {
			return err
		}
	}
	// A failure here loses only this file, which nothing has promised yet.
	if err := b.target.handle.Sync(); err != nil {
		return s.refusal(err)
	}
	if err := s.sync(s.directory); err != nil {
		s.due.Store(true)
		return err
	}
	return nil
}

// Finish syncs the file and its name, so that a record may point to it. In a
// cluster it also waits for the Courier.
func (b *Blob) Finish() error {
	if err := b.Sync(); err != nil {
		return err
	}
	s := b.file.store
	_ = b.target.handle.Close()
	b.state.Store(blobFinished)
	if b.accepted || s.replica == nil || s.replica.courier == nil {
		return nil
	}
	b.courier = s.replica.courier
	b.err = b.courier.Spread(Cargo{s, b.file.number, b.file.length})
	return b.err
}

// Abort deletes the blob, finished or not, unless it has been appended.
func (b *Blob) Abort() {
	if b.state.CompareAndSwap(blobWriting, blobAborted) {
		_ = b.target.handle.Close()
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
