package store

import "io"

// Skip passes count bytes of a reader that has not been read, and reads only
// the piece in which they end.
func (r *BlobReader) Skip(count int64) error {
	pieces := min(count, r.remaining) / pieceContent
	r.offset += pieces * BlobPieceSize
	r.remaining -= pieces * pieceContent
	_, err := io.CopyN(io.Discard, r, count-pieces*pieceContent)
	return err
}
