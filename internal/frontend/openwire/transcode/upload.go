package transcode

import (
	"encoding/binary"
	"io"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/openwire"
	"github.com/towline-mq/towline/internal/pool"
)

const (
	// UploadMemory is about what an Upload takes.
	UploadMemory = 640
	// zlibStartSize is how much of a content shows whether it may be compressed: a size, and zlib's header.
	zlibStartSize = 6
)

// Body takes an Upload's output. A *gateway.Producer is one.
type Body interface {
	TakesBody() bool
	WriteBody(data []byte)
	RewriteBody(offset int64, data []byte)
	RefuseBody(*broker.Error)
}

// Upload converts a large content as it arrives, and holds none of it between calls.
//
// Whether a content is compressed is said only behind it. One that does not start as zlib does is converted at
// once, and so written to disk once. Any other is written as it is, and converted from there once the flag is known.
type Upload struct {
	body       Body
	kind       openwire.Type
	size, left int64
	// begun says that the content's start has been seen, and verbatim that it may be compressed.
	begun, verbatim bool
	encoder         encoder
}

// NewUpload starts a content. One of size 0 gives no body, so its message must be refused.
func NewUpload(body Body, kind openwire.Type, size int64) *Upload {
	if refusal := checkType(kind, size > 0); refusal != nil {
		body.RefuseBody(refusal)
	}
	return &Upload{body: body, kind: kind, size: size, left: size}
}

// Left returns how much of the content is still to be used.
func (u *Upload) Left() int64 { return u.left }

// Write uses what it can of the content at the start of data. It may leave a few bytes, which must come again.
func (u *Upload) Write(data []byte) (used int) {
	data = data[:min(int64(len(data)), u.left)]
	last := int64(len(data)) == u.left
	if !u.begun && len(data) < zlibStartSize && !last {
		return 0
	}
	if !u.begun {
		u.verbatim = mayBeCompressed(u.kind, data)
	}
	if u.verbatim || !u.body.TakesBody() {
		u.body.WriteBody(data)
		used = len(data)
	} else {
		used = u.convert(data, last)
	}
	u.begun = true
	u.left -= int64(used)
	return used
}

func mayBeCompressed(kind openwire.Type, start []byte) bool {
	if kind == openwire.TypeBytesMessage {
		start = start[min(4, len(start)):]
	}
	const deflate = 8
	return len(start) >= 2 && start[0]&0x8F == deflate && binary.BigEndian.Uint16(start)%31 == 0
}

func (u *Upload) convert(data []byte, last bool) (used int) {
	e := &u.encoder
	room := pool.Bytes.Get(len(data) + len(data)/8 + 16)
	defer pool.Bytes.Put(room)
	e.out = room
	if !u.begun {
		e.begin(room, u.kind, u.size)
	}
	used, err := e.write(data, last)
	out, patches := e.take()
	e.out = nil
	if err != nil {
		u.body.RefuseBody(refuseBody(err))
		return len(data)
	}
	u.body.WriteBody(out)
	for _, each := range patches {
		u.body.RewriteBody(each.offset, each.data)
	}
	return used
}

// End is told the message's flag, and returns what gateway.Producer.EndBody needs. That may be nil.
func (u *Upload) End(compressed bool) gateway.BodyConversion {
	if !u.verbatim && compressed {
		u.body.RefuseBody(broker.Refuse(broker.Malformed, "the message's body is said to be compressed, and is no zlib stream"))
	}
	if !u.verbatim {
		return nil
	}
	kind, size := u.kind, u.size
	return func(body gateway.BodyWriter, sent io.Reader, limit int64) *broker.Error {
		var e encoder
		var err error
		flush := func() error { return e.flush(body) }
		if compressed {
			err = e.inflate(nil, kind, sent, limit, flush)
		} else {
			e.begin(nil, kind, size)
			err = e.copyFrom(sent, make([]byte, pieceSize), limit, flush)
		}
		if err != nil {
			return refuseBody(err)
		}
		return nil
	}
}

// take returns the output so far, which lasts until the next write, and the changes to what came before it.
func (e *encoder) take() (out []byte, patches []patch) {
	out, patches = e.out, e.patches
	e.taken += int64(len(out))
	e.out = out[:0]
	e.patches = nil
	return out, patches
}

func (e *encoder) flush(body gateway.BodyWriter) error {
	out, patches := e.take()
	_, err := body.Write(out)
	for _, each := range patches {
		if err == nil {
			err = body.Rewrite(each.offset, each.data)
		}
	}
	return err
}
