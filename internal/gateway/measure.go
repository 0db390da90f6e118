package gateway

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/store"
)

// Conversion is a large body in a form of a front end's own, whose size must be known before it is sent.
// It is measured over as many rounds as that takes, while the client's other traffic goes on, and then read.
// Only the writer calls it, without the mutex. An error that wraps message.ErrMalformed makes a dead letter.
type Conversion interface {
	// Measure goes on through about so many bytes, and reports whether Size is known.
	Measure(work int64) (done bool, err error)
	Size() int64
	// Memory returns about what it holds.
	Memory() int
	io.ReadCloser
}

var errMeasuring = errors.New("the message's body is being measured")

// Conversion returns what the consumer's Convert made of a streamed delivery's body, or nil.
func (d *Delivery) Conversion() Conversion {
	if d.stream == nil {
		return nil
	}
	return d.stream.conversion
}

func (d *Delivery) isBeingMeasured() bool { return d.err != nil && errors.Is(d.err, errMeasuring) }

// openConversion measures a slice of the body of the message in the view.
func (l *loader) openConversion(d *Delivery) error {
	s := d.stream
	if s.conversion == nil {
		s.conversion = d.to.convert(&l.view, d.sections(l.view.Body()))
		s.source = s.conversion
	}
	done, err := s.conversion.Measure(measuringSlice)
	memory := s.conversion.Memory()
	s.hold(memory - s.conversionMemory)
	s.conversionMemory = memory
	if err != nil || !done {
		d.Head = nil
		return cmp.Or(err, errMeasuring)
	}
	d.Streamed = true
	d.Length = s.conversion.Size()
	s.unread = d.Length
	return nil
}

// sections returns the body in a form that holds nothing of the store's between rounds.
func (d *Delivery) sections(inMemory []byte) message.Sections {
	if d.body.BlobSize() == 0 {
		size := int64(len(inMemory))
		open := func() (message.BlobReader, error) { return &tailReader{body: &d.body, left: size}, nil }
		return message.Sections{Blob: message.Blob{Size: size, Open: open}}
	}
	open := func() (message.BlobReader, error) {
		// The body may be unpinned by now, and gone. Reading it pins it again, for the loader to unpin.
		if _, err := d.body.Bytes(); err != nil {
			return nil, err
		}
		file, err := d.body.OpenBlob()
		d.stream.blob = file
		return file, err
	}
	d.stream.hold(len(inMemory))
	return message.Sections{Memory: bytes.Clone(inMemory), Blob: message.Blob{Size: d.body.BlobSize(), Open: open}}
}

// measureLater puts back a delivery whose measuring goes on in the next round. That is progress, for the hold limit.
func (k *Consumer) measureLater(d *Delivery) {
	d.err = nil
	if k.stopped || k.credit.skipping {
		k.returnUnsent(d)
		return
	}
	k.waiting.pushFront(d)
	if now := time.Now(); now.Sub(d.stream.touchedAt) >= touchInterval {
		d.stream.touchedAt = now
		k.client.commands.tell(core.Touch{ID: k.id})
	}
}

// tailReader reads the end of a stored message that has no blob. It leaves that pinned, for the loader to unpin.
type tailReader struct {
	body *store.Body
	left int64
}

func (r *tailReader) Read(target []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	wire, err := r.body.Bytes()
	if err != nil {
		return 0, err
	}
	count := copy(target, wire[int64(len(wire))-r.left:])
	r.left -= int64(count)
	return count, nil
}

func (r *tailReader) Skip(count int64) error {
	r.left -= count
	return nil
}

func (*tailReader) Close() error { return nil }
