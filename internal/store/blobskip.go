package store

import "io"

// Skip passes count bytes, and reads only the piece in which they end.
func (r *BlobReader) Skip(count int64) error {
	buffered := min(count, int64(len(r.unread)))
	r.unread = r.unread[buffered:]
	count += int64(r.given) - buffered
	r.given = 0
	pieces := min(count, r.remaining) / pieceContent
	r.offset += pieces * BlobPieceSize
	r.remaining -= pieces * pieceContent
	_, err := io.CopyN(io.Discard, r, count-pieces*pieceContent)
	return err
}

// Park gives back the reader's buffer before a wait. The piece that was in it is read again.
func (r *BlobReader) Park() {
	if r.buffer == nil {
		return
	}
	if len(r.unread) > 0 {
		start := (r.offset - 1) / BlobPieceSize * BlobPieceSize
		size := r.offset - start - checksumSize
		r.offset = start
		r.remaining += size
		r.given = int(size) - len(r.unread)
	}
	r.file.store.cache.release(r.buffer)
	r.buffer = nil
	r.unread = nil
}
