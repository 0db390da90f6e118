package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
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
//
// It copies each body and unpins it at once. So a delivery that a closed window or a blocked socket then
// holds up keeps its own bytes, and neither a buffer of the cache nor a segment.
type loader struct {
	bodies store.BodyReader
	view   message.View
	// scratch has one delivery's rewritten head and converted body.
	scratch []byte

	holdings *holdings
	// shared is the buffer that is being filled, and unloaded about how much of the round is still to come.
	shared   *outBuffer
	unloaded int
	room     int
}

var loaderPool = sync.Pool{New: func() any { return new(loader) }}

func (o *outbox) load() {
	l, _ := loaderPool.Get().(*loader)
	l.holdings = &o.holdings
	l.unloaded = o.stagedSize
	l.room = o.room
	for _, d := range o.staged {
		l.load(o.client, d)
	}
	l.bodies.Close()
	l.shared.Release(0)
	l.shared = nil
	l.holdings = nil
	if cap(l.scratch) > roundSize {
		l.scratch = nil
	}
	// The view must not keep a body's memory from the collector.
	_ = l.view.Reset(nil)
	loaderPool.Put(l)
}

func (l *loader) load(c *Client, d *Delivery) {
	if !d.started {
		l.scratch = l.scratch[:0]
		d.err = l.open(d)
		if d.err == nil {
			l.keep(d)
		}
		d.body.Unpin()
	}
	if d.err == nil && d.Streamed {
		if d.stream.blob != nil {
			c.carrier.LimitUnsent()
		}
		d.err = d.stream.read(d.to.form)
	}
	if d.Conversion() != nil {
		d.stream.park()
		d.body.Unpin()
	}
	if d.err != nil && !d.hasLongHead() && !d.isBeingMeasured() {
		d.report(c.options.Logger)
		d.body.Unpin()
	}
}

// keep gives a delivery its own copy of Head and Rest. If it was staged to go in pieces, Rest is left to those.
func (l *loader) keep(d *Delivery) {
	if s := d.stream; s != nil && d.body.BlobSize() == 0 && len(d.Rest) > 0 {
		s.unread = int64(len(d.Rest))
		s.source = &rereader{body: &d.body, form: d.to.form, length: s.unread}
		d.Streamed = true
		d.Rest = nil
	}
	size := len(d.Head) + len(d.Rest)
	if l.shared == nil || cap(l.shared.bytes)-len(l.shared.bytes) < size {
		l.shared.Release(0)
		l.shared = l.holdings.newBuffer(max(size, min(l.unloaded, sharedBufferSize)))
	}
	l.unloaded -= size
	l.shared.users++
	d.loaded = l.shared
	d.Head = l.shared.add(d.Head)
	d.Rest = l.shared.add(d.Rest)
}

// open fills in all of a delivery but its pieces. Head and Rest last until the body is unpinned or the next is opened.
func (l *loader) open(d *Delivery) error {
	wire, err := l.bodies.Bytes(&d.body)
	if err == nil && d.stream != nil {
		err = l.measureHead(d, wire)
	}
	if err != nil {
		return err
	}
	var changes message.Changes
	core.NoteChanges(&changes, &d.about)
	changes.ToBroker = d.to.forwards
	if d.about.Expires != 0 {
		changes.Expires = d.about.Expires
		changes.Now = time.Now().UnixMilli()
	}
	needsTopic := d.to.sourced && d.nameSource()
	converts := d.stream != nil && d.to.convert != nil
	if d.to.form == storedForm && !converts && !needsTopic && !d.isFromVirtualQueue() && message.Untouched(wire, &changes) {
		d.Rest = wire
		return l.openBlob(d)
	}
	if d.to.form == contentForm && d.body.BlobSize() > 0 {
		// The content's reader goes on using these bytes.
		wire = bytes.Clone(wire)
		d.stream.hold(cap(wire))
	}
	if err := l.view.Reset(wire); err != nil {
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	if !d.to.sourced && !d.to.forwards {
		d.readdress(&l.view, &changes)
	}
	l.scratch, d.Rest = l.view.AppendHead(l.scratch, changes)
	if needsTopic {
		d.nameTopic(&l.view)
	}
	if d.to.form == storedForm && !converts {
		d.Head = l.scratch
		return l.openBlob(d)
	}
	bodySize := len(wire) - l.view.BodyOffset()
	l.scratch = append(l.scratch, d.Rest[:len(d.Rest)-bodySize]...)
	d.Head = l.scratch
	d.Rest = nil
	if converts {
		return l.openConversion(d)
	}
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
	d.stream.blob = file
	if d.Offset > 0 {
		return file.Skip(d.Offset)
	}
	return nil
}

// openContent converts the body of the message in the view: at once if it is in memory, else as it streams.
func (l *loader) openContent(d *Delivery) error {
	blob := message.Blob{Size: d.body.BlobSize(), Open: d.openBlobOfContent}
	content, err := message.OpenBody(&l.view, blob)
	if err != nil {
		return err
	}
	d.Kind = content.Kind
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
	d.ZeroFree = d.Kind == message.TextBody && bytes.IndexByte(d.Rest, 0) < 0
	if d.Length == limit {
		return fmt.Errorf("%w: as JSON, the body has more than %d times its size", message.ErrMalformed, maxExpansion)
	}
	return err
}

// openBlobOfContent notes the first reader, which is the one that the content streams from.
func (d *Delivery) openBlobOfContent() (message.BlobReader, error) {
	file, err := d.body.OpenBlob()
	if d.stream.blob == nil {
		d.stream.blob = file
	}
	return file, err
}

// report logs why a delivery cannot be loaded, and keeps what is left of a damaged one.
func (d *Delivery) report(logger *slog.Logger) {
	switch {
	case d.isGone():
	case errors.Is(d.err, store.ErrDamaged):
		d.setAside(logger)
	case errors.Is(d.err, message.ErrMalformed):
		logger.Warn("cannot convert a message's body for its consumer", "message", d.Position, "error", d.err)
	default:
		logger.Error("cannot read a message, which stays in its queue", "message", d.Position, "error", d.err)
	}
}

func (d *Delivery) setAside(logger *slog.Logger) {
	if !keepDamaged(logger, &d.body, d.Position, d.err) {
		d.err = core.ErrStopped
	}
}

// keepDamaged keeps what is left of a body, and reports whether later messages may pass it. In a cluster they
// may not, since the other members have it whole.
func keepDamaged(logger *slog.Logger, body *store.Body, position uint64, damage error) (passable bool) {
	directory, err := body.SetAside()
	if err != nil {
		logger.Error("cannot keep a copy of a damaged message", "message", position, "error", err)
	} else if directory == "" {
		return false
	}
	logger.Error("set a damaged message aside", "message", position, "directory", directory, "error", damage)
	return true
}
