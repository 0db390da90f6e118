package store

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
)

// Rewrite replaces a few bytes that were written, for a size that only later ones have told.
func (b *Blob) Rewrite(offset int64, data []byte) error {
	if b.state.Load() != blobWriting {
		return errBlobState
	}
	if b.err == nil && offset+int64(len(data)) > b.file.length {
		b.err = fmt.Errorf("%s has no %d bytes at %d to replace", b.name, len(data), offset)
	}
	for len(data) > 0 && b.err == nil {
		within := offset % pieceContent
		count := min(int64(len(data)), pieceContent-within)
		b.err = b.rewritePiece(offset/pieceContent, within, data[:count])
		offset += count
		data = data[count:]
	}
	return b.err
}

// rewritePiece changes a piece in the file. It checks what it reads, since a new checksum would hide damage.
func (b *Blob) rewritePiece(index, within int64, data []byte) error {
	start := index * BlobPieceSize
	piece := make([]byte, min(b.target.size-start, BlobPieceSize))
	if _, err := b.target.handle.ReadAt(piece, start); err != nil {
		return err
	}
	content, mask := piece[:min(len(piece), pieceContent)], placeMask(b.file.number, start)
	sealed, before := len(piece) == BlobPieceSize, b.sum
	if sealed {
		before = binary.LittleEndian.Uint32(piece[pieceContent:]) ^ mask
	}
	if checksum(content) != before {
		return fmt.Errorf("%s does not read back as it was written", b.name)
	}
	copy(content[within:], data)
	after := checksum(content)
	if sealed {
		binary.LittleEndian.PutUint32(piece[pieceContent:], after^mask)
		b.digest += (uint64(after) - uint64(before)) * power(digestFactor, b.target.size/BlobPieceSize-index)
	} else {
		b.sum = after
	}
	_, err := b.target.handle.WriteAt(piece, start)
	return b.file.store.refusal(err)
}

func power(base uint64, exponent int64) uint64 {
	result := uint64(1)
	for ; exponent > 0; exponent /= 2 {
		if exponent%2 == 1 {
			result *= base
		}
		base *= base
	}
	return result
}

// ReadBack reads what was written, for a blob that only passes through the disk. After it, only Abort is left.
func (b *Blob) ReadBack() (io.Reader, error) {
	if b.state.Load() != blobWriting {
		return nil, errBlobState
	}
	if b.err == nil && b.pieceLength() > 0 {
		b.err = b.sealPiece()
	}
	// A reader that is always given room for a whole piece takes no buffer, and so needs no Close.
	pieces := &BlobReader{file: b.file, handle: b.target.handle, remaining: b.file.length}
	return bufio.NewReaderSize(pieces, BlobPieceSize), b.err
}
