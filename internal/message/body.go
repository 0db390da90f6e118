package message

import (
	"io"

	"github.com/towline-mq/towline/internal/amqp"
)

// BodyKind is what a body is to a reader that does not speak AMQP.
type BodyKind uint8

// The kinds of body.
const (
	NoBody    BodyKind = iota // no body section, or a null
	TextBody                  // a string, or the data of a JMS TextMessage
	BytesBody                 // other data, such as a serialised Java object, or a binary value
	JSONBody                  // a map, a list, sequences or any other value
)

// BlobReader reads a blob from its start. A *store.BlobReader is one.
type BlobReader interface {
	io.ReadCloser
	Skip(count int64) error
}

// Blob is the part of a large message that is not in memory. The zero value stands for none.
type Blob struct {
	Size int64
	Open func() (BlobReader, error)
}

// Body reads the content of a stored body, in a few KiB of memory whatever its size.
//
// The first section that is not a footer decides the kind. Data sections are joined, and so are sequences.
// AMQP allows nothing else behind the first, and what is there all the same is passed over. Text comes
// as it was sent, and is not checked to be UTF-8. JSON is never empty and has no zero byte; jsonReader
// has its rules.
//
// An error that wraps ErrMalformed is a fault in the message, and any other is the blob's.
type Body struct {
	Kind BodyKind

	sections Sections
	in       stream
	json     *jsonReader

	// For text and bytes: the form of the sections that hold the content, and places in the stream.
	section    section
	valueKind  amqp.Kind
	firstSize  int64
	firstEnd   int64
	sectionEnd int64
}

// Sections is a stored body: some bytes in memory, and then those of a blob.
type Sections struct {
	Memory []byte
	Blob   Blob
}

// OpenBody opens the body that is the rest of the view's bytes, followed by blob. Those bytes must stay
// as they are until the body is closed, but the view may be reset.
func OpenBody(view *View, blob Blob) (*Body, error) {
	return Sections{view.Body(), blob}.Open(view.Class())
}

// PlainContent returns the content in place, if the view's body is whole and one section of text or bytes.
// It does what OpenBody would, without allocating.
func (v *View) PlainContent() (content []byte, kind BodyKind, plain bool) {
	cursor := amqp.NewCursor(v.Body())
	descriptor := cursor.Descriptor()
	item := cursor.Next()
	switch isData := descriptor == amqp.DescriptorData; {
	case cursor.Err() != nil || cursor.More() || (!isData && descriptor != amqp.DescriptorValue):
		return nil, NoBody, false
	case item.Kind == amqp.KindString, item.Kind == amqp.KindBinary && isData && v.Class() == TextMessage:
		return item.Data, TextBody, true
	case item.Kind == amqp.KindBinary:
		return item.Data, BytesBody, true
	default:
		return nil, NoBody, false
	}
}

// Open opens the body of a message of the given class.
func (s Sections) Open(class Class) (*Body, error) {
	body := &Body{sections: s, in: s.openStream()}
	body.start(class)
	if err := body.in.err; err != nil {
		_ = body.Close()
		return nil, err
	}
	return body, nil
}

func (s Sections) openStream() stream {
	in := stream{window: s.Memory, size: int64(len(s.Memory)) + s.Blob.Size}
	if s.Blob.Size == 0 {
		return in
	}
	reader, err := s.Blob.Open()
	if err == nil {
		in.blob = reader
	}
	in.fail(err)
	return in
}

// start finds the kind, and leaves the stream in front of the content.
func (b *Body) start(class Class) {
	found, kind := b.in.nextSection()
	for kind == amqp.KindNull {
		b.in.skipValue()
		found, kind = b.in.nextSection()
	}
	switch {
	case found == noSection:
		b.Kind = NoBody
	case found == sequenceSection:
		b.Kind, b.json = JSONBody, newSequenceJSON(&b.in)
	case kind == amqp.KindString, found == dataSection && class == TextMessage:
		b.Kind = TextBody
	case kind == amqp.KindBinary:
		b.Kind = BytesBody
	default:
		b.Kind, b.json = JSONBody, newValueJSON(&b.in)
	}
	if b.Kind == TextBody || b.Kind == BytesBody {
		b.section, b.valueKind = found, kind
		b.firstSize = b.in.dataSize(b.in.nextConstructor())
		b.firstEnd = b.in.offset + b.firstSize
		b.sectionEnd = b.firstEnd
	}
}

// Size returns the length of the whole content, or -1 for JSON, whose length only reading finds.
// If other sections follow the first, Size opens the blob again and skips from one to the next.
func (b *Body) Size() (int64, error) {
	switch {
	case b.Kind == JSONBody:
		return -1, nil
	case b.Kind == NoBody, b.firstEnd == b.in.size:
		return b.firstSize, nil
	}
	in := b.sections.openStream()
	defer func() { _ = in.close() }()
	in.skip(b.firstEnd)
	for total := b.firstSize; ; {
		constructor, found := in.seekSection(b.section, b.valueKind)
		if !found {
			return total, in.err
		}
		size := in.dataSize(constructor)
		in.skip(size)
		total += size
	}
}

// Read reads the content.
func (b *Body) Read(target []byte) (int, error) {
	switch {
	case b.Kind == JSONBody:
		return b.json.Read(target)
	case b.Kind != NoBody && b.hasContent():
		count := b.in.read(target[:min(int64(len(target)), b.sectionEnd-b.in.offset)])
		return count, b.in.err
	case b.in.err != nil:
		return 0, b.in.err
	default:
		return 0, io.EOF
	}
}

// hasContent moves on to the next section with content, if the current one has no more.
func (b *Body) hasContent() bool {
	for b.in.offset >= b.sectionEnd {
		constructor, found := b.in.seekSection(b.section, b.valueKind)
		if !found {
			return false
		}
		size := b.in.dataSize(constructor)
		b.sectionEnd = b.in.offset + size
	}
	return b.in.err == nil
}

// Close closes the blob, if there is one.
func (b *Body) Close() error { return b.in.close() }
