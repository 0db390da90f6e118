package store

// BodyReader reads bodies of which most lie next to each other. It keeps the cache's buffer from one to the
// next, which saves each a pin and a search. All of them must have been located before its first read, since
// the buffer does not follow later writes. The zero value is ready.
type BodyReader struct {
	file   *file
	buffer *buffer
	// end is where the buffer's valid bytes end in the file.
	end int64
}

// Bytes is the body's Bytes, and is valid until the next call or Close. The caller still unpins the body.
func (r *BodyReader) Bytes(b *Body) ([]byte, error) {
	if r.covers(b) {
		if wire, sound := b.within(r.buffer); sound {
			return wire, nil
		}
	}
	r.Close()
	wire, err := b.Bytes()
	if err == nil {
		r.file = b.file
		r.buffer = b.buffer
		r.end = b.file.store.cache.share(b.file, b.buffer)
	}
	return wire, err
}

// covers leaves out a body with a blob, which only a pin keeps.
func (r *BodyReader) covers(b *Body) bool {
	if r.buffer == nil || b.file != r.file || b.blob != nil {
		return false
	}
	start := int64(b.offset)
	return start >= r.buffer.offset && start+checksumSize+int64(b.size) <= r.end
}

// Close lets go of the buffer. The reader may then be used again.
func (r *BodyReader) Close() {
	if r.buffer != nil {
		r.file.store.cache.release(r.buffer)
	}
	*r = BodyReader{}
}
