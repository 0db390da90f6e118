package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/store"
)

// form is how a consumer gets its messages.
type form uint8

const (
	storedForm form = iota
	contentForm
)

// loader reads a round's deliveries from the store. It runs on the writer, without the mutex.
type loader struct {
	view message.View
	// scratch has the round's rewritten heads and converted bodies.
	scratch []byte
}

func (l *loader) load(c *Client, staged []*Delivery) {
	l.scratch = l.scratch[:0]
	if cap(l.scratch) > roundSize {
		l.scratch = nil
	}
	for _, d := range staged {
		if !d.started {
			d.err = l.open(d)
		}
		if d.err == nil && d.Streamed {
			c.carrier.LimitUnsent()
			d.err = d.stream.read(d.to.form)
		}
		if d.err != nil {
			d.report(c.options.Logger)
		}
	}
	// The view must not keep a body's memory from the collector.
	_ = l.view.Reset(nil)
}

// open fills in all of a delivery but its pieces.
func (l *loader) open(d *Delivery) error {
	wire, err := d.body.Bytes()
	if err != nil {
		return err
	}
	changes := core.ChangesOf(d.about)
	changes.ToBroker = d.to.forwards
	if d.about.Expires != 0 {
		changes.Expires = d.about.Expires
		changes.Now = time.Now().UnixMilli()
	}
	if d.to.form == storedForm && message.Untouched(wire, &changes) {
		d.Rest = wire
		return l.openBlob(d)
	}
	if err := l.view.Reset(wire); err != nil {
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	start := len(l.scratch)
	l.scratch, d.Rest = l.view.AppendHead(l.scratch, changes)
	if d.to.form == storedForm {
		d.Head = l.scratch[start:]
		return l.openBlob(d)
	}
	bodySize := len(wire) - l.view.BodyOffset()
	l.scratch = append(l.scratch, d.Rest[:len(d.Rest)-bodySize]...)
	d.Head = l.scratch[start:]
	d.Rest = nil
	return l.openContent(d)
}

// openBlob prepares a large message in the stored encoding, without what the other end of a lane has of it.
func (l *loader) openBlob(d *Delivery) error {
	size := d.body.BlobSize()
	d.Length = int64(len(d.Head)+len(d.Rest)) + size
	if size == 0 {
		return nil
	}
	start := len(l.scratch)
	if resume := &d.to.resume; size >= resume.Offset && resume.isFor(d.Route) {
		d.Offset = resume.Offset
		resume.Offset = 0
	} else {
		l.scratch = append(append(l.scratch, d.Head...), d.Rest...)
	}
	d.Head = l.scratch[start:]
	d.Rest = nil
	d.stream.unread = size - d.Offset
	if d.stream.unread == 0 {
		return nil
	}
	file, err := d.body.OpenBlob()
	if err != nil {
		return err
	}
	d.Streamed = true
	d.stream.source = file
	if d.Offset > 0 {
		return file.Skip(d.Offset)
	}
	return nil
}

// openContent converts the body of the message in the view: at once if it is in memory, else as it streams.
func (l *loader) openContent(d *Delivery) error {
	blob := message.Blob{Size: d.body.BlobSize(), Open: func() (message.BlobReader, error) { return d.body.OpenBlob() }}
	content, err := message.OpenBody(&l.view, blob)
	if err != nil {
		return err
	}
	d.Kind = content.Kind
	d.Source = d.to.sourceOf(&l.view)
	if blob.Size > 0 {
		d.Streamed = true
		d.stream.source = content
		d.Length, err = content.Size()
		d.stream.unread = d.Length
		return err
	}
	defer content.Close()
	start, limit := len(l.scratch), maxExpansion*d.Size+maxExpansionSlack
	converted := bytes.NewBuffer(l.scratch)
	d.Length, err = converted.ReadFrom(io.LimitReader(content, limit))
	l.scratch = converted.Bytes()
	d.Rest = l.scratch[start:]
	if d.Length == limit {
		return fmt.Errorf("%w: as JSON, the body has more than %d times its size", message.ErrMalformed, maxExpansion)
	}
	return err
}

// read reads the round's pieces. The last may be empty.
func (s *stream) read(as form) error {
	for len(s.pieces) < s.wanted && !s.exhausted {
		next, _ := piecePool.Get().(*piece)
		s.pieces = append(s.pieces, next)
		// A blob gives one stored piece to a read, without a copy. A content gives what it has at hand.
		least := 1
		if as == contentForm {
			least = len(next.room) / 2
		}
		var err error
		next.size, err = readAtLeast(s.source, next.room[:], least)
		s.unread -= int64(next.size)
		s.exhausted = s.unread == 0 || (s.unread < 0 && err == io.EOF) //nolint:errorlint // A wrapped one is a fault.
		if err != nil && !s.exhausted {
			return err
		}
	}
	return nil
}

// readAtLeast is io.ReadAtLeast, but tells the source's end from an io.ErrUnexpectedEOF of its own.
func readAtLeast(source io.Reader, room []byte, least int) (size int, err error) {
	for size < least && err == nil {
		var count int
		count, err = source.Read(room[size:])
		size += count
	}
	return size, err
}

// report logs why a delivery cannot be loaded, and keeps what is left of a damaged one.
func (d *Delivery) report(logger *slog.Logger) {
	switch {
	case errors.Is(d.err, store.ErrDamaged):
		d.setAside(logger)
	case errors.Is(d.err, message.ErrMalformed):
		logger.Warn("cannot convert a message's body for its consumer", "message", d.Position, "error", d.err)
	default:
		logger.Error("cannot read a message, which stays in its queue", "message", d.Position, "error", d.err)
	}
}

func (d *Delivery) setAside(logger *slog.Logger) {
	directory, err := d.body.SetAside()
	if err != nil {
		logger.Error("cannot keep a copy of a damaged message", "message", d.Position, "error", err)
	} else if directory == "" {
		// The other members have it whole, so no later message may pass it.
		d.err = core.ErrStopped
		return
	}
	logger.Error("set a damaged message aside", "message", d.Position, "directory", directory, "error", d.err)
}
