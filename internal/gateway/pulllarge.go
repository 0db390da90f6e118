package gateway

import (
	"bytes"
	"fmt"
	"io"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/store"
)

// largePull is a message that has an answer to itself, and goes out a few pieces a round: one that has a blob,
// or for which the budget has no room at once.
type largePull struct {
	body   store.Body
	stream *stream
	// after follows the content.
	after []byte
	err   error
}

// packLarge reads the content through once before the answer begins. That finds the size of JSON, and any
// damage while the message can still be passed over.
func (l *pullLoader) packLarge(p *pull, next *core.Retained, wire []byte) error {
	if p.taken > 0 {
		return errNextAnswer
	}
	m := &l.current
	m.Content = nil
	sections, class := sectionsOf(&next.Body, l.view.Body()), l.view.Class()
	var err error
	m.Kind, m.ContentSize, err = measureContent(sections, class, p.MaxContent)
	l.work += int(m.ContentSize / bytesPerUnit)
	if err != nil {
		return err
	}
	l.rewriteHead(wire)
	before, after, err := p.puller.Wrap(m)
	if err != nil {
		return uncarried{err}
	}
	large := &largePull{body: next.Body, stream: l.client.outbox.holdings.newStream(), after: after}
	// The copy takes over the pin, which keeps the blob until it is open.
	next.Body = store.Body{}
	err = large.open(sections.Memory, class, m.ContentSize)
	large.body.Unpin()
	if err != nil {
		large.stream.close()
		next.Body = large.body
		return err
	}
	l.packed = append(l.packed, before...)
	p.large = large
	p.answer.Streamed = m.ContentSize + int64(len(after))
	p.taken++
	return nil
}

// sectionsOf returns the body of a pinned message, of which inMemory is the part that is not in a blob.
func sectionsOf(body *store.Body, inMemory []byte) message.Sections {
	open := func() (message.BlobReader, error) { return body.OpenBlob() }
	return message.Sections{Memory: inMemory, Blob: message.Blob{Size: body.BlobSize(), Open: open}}
}

func measureContent(sections message.Sections, class message.Class, limit int64) (kind message.BodyKind, size int64, err error) {
	content, err := sections.Open(class)
	if err != nil {
		return message.NoBody, 0, err
	}
	defer content.Close()
	// Text and bytes that are far too long need no reading.
	if content.Kind == message.JSONBody || sections.Blob.Size <= 2*limit {
		size, err = io.Copy(io.Discard, io.LimitReader(content, limit+1))
	} else {
		size = sections.Blob.Size
	}
	if err == nil && size > limit {
		err = uncarried{fmt.Errorf("its body has more than the %d bytes that an answer holds", limit)}
	}
	return content.Kind, size, err
}

func (m *largePull) open(inMemory []byte, class message.Class, size int64) error {
	s := m.stream
	s.hold(len(m.after))
	s.unread = size
	s.exhausted = size == 0
	if m.body.BlobSize() == 0 {
		s.source = &rereader{body: &m.body, form: contentForm, length: size}
		return nil
	}
	s.hold(len(inMemory))
	sections := sectionsOf(&m.body, bytes.Clone(inMemory))
	sections.Blob.Open = func() (_ message.BlobReader, err error) {
		s.blob, err = m.body.OpenBlob()
		return s.blob, err
	}
	content, err := sections.Open(class)
	if err == nil {
		s.source = content
		s.park()
	}
	return err
}

func (m *largePull) read(room int) {
	m.stream.plan(&m.body, room, room)
	m.err = m.stream.read(contentForm)
}

// feed passes on a round's pieces of the pull that is streamed.
func (all *pulls) feed() {
	p := all.streaming
	s := p.large.stream
	if err := p.large.err; err != nil {
		// The answer has begun, and cannot be taken back.
		all.client.LogFailure(err, false)
		all.client.Expel(broker.Refuse(broker.Internal, "cannot read the rest of a message: %v", err))
		return
	}
	for _, each := range s.pieces {
		p.puller.Feed(each.bytes, false, each)
	}
	clear(s.pieces)
	s.pieces = s.pieces[:0]
	if s.exhausted {
		end := s.holdings.newBuffer(len(p.large.after))
		p.puller.Feed(end.add(p.large.after), true, end)
		s.close()
		all.streaming = nil
	}
}
