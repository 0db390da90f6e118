package message

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/towline-mq/towline/internal/amqp"
)

// MaxSectionSize is the most content that one body section holds.
const MaxSectionSize = math.MaxUint32

// AppendBodyStart appends the start of a section, behind which the caller puts size bytes of content.
// A TextBody becomes an AMQP string, so it must be UTF-8, and a BytesBody a data section.
func AppendBodyStart(wire []byte, kind BodyKind, size uint32) []byte {
	if kind == TextBody {
		return amqp.AppendStringHeader(amqp.AppendDescriptor(wire, amqp.DescriptorValue), size)
	}
	return amqp.AppendBinaryHeader(amqp.AppendDescriptor(wire, amqp.DescriptorData), size)
}

// AppendOpenBodyStart is AppendBodyStart in a form whose length does not depend on the size, so that it can
// be written again once that is known.
func AppendOpenBodyStart(wire []byte, kind BodyKind, size uint32) []byte {
	const sizeLength = 4
	wire = AppendBodyStart(wire, kind, MaxSectionSize)
	return binary.BigEndian.AppendUint32(wire[:len(wire)-sizeLength], size)
}

// AppendContent appends a whole TextBody or BytesBody of at most MaxSectionSize. It does not check text.
func AppendContent(wire []byte, kind BodyKind, content []byte) []byte {
	return append(AppendBodyStart(wire, kind, uint32(len(content))), content...)
}

// AppendBody appends a whole body where JMS expects it: a []byte in a data section, a []any in a
// sequence, and any other value that amqp.AppendValue takes in an amqp-value. Nil stands for no body.
func AppendBody(wire []byte, body any) ([]byte, error) {
	descriptor := amqp.DescriptorValue
	switch body.(type) {
	case []byte:
		descriptor = amqp.DescriptorData
	case []any:
		descriptor = amqp.DescriptorSequence
	}
	wire, err := amqp.AppendValue(amqp.AppendDescriptor(wire, descriptor), body)
	if err != nil {
		return nil, fmt.Errorf("the body: %w", err)
	}
	return wire, nil
}

// Splitter frames a body of known size as its content streams by. It makes as few sections as it can,
// because Qpid JMS and Proton keep only the last.
type Splitter struct {
	kind      BodyKind
	limit     int64 // of a section's content
	unframed  int64 // content that no section has announced yet
	inSection int64 // content that the current section still lacks
	started   bool
}

// NewSplitter returns a splitter for a TextBody or BytesBody, with at most limit bytes in a section.
// The limit is MaxSectionSize or less. A longer text goes in data sections, since a message has only
// one string, and is still read as text if its head has the class TextMessage.
func NewSplitter(kind BodyKind, size, limit int64) Splitter {
	if size > limit {
		kind = BytesBody
	}
	return Splitter{kind: kind, limit: limit, unframed: size}
}

// Next frames the next piece of content, of which the caller has available bytes. It appends a section's
// start to wire if one is due, and returns how many of those bytes go behind it. The caller comes again
// for the rest. An empty body needs one call too.
func (s *Splitter) Next(wire []byte, available int) (extended []byte, count int) {
	if s.inSection == 0 && (s.unframed > 0 || !s.started) {
		s.started = true
		s.inSection = min(s.unframed, s.limit)
		s.unframed -= s.inSection
		wire = AppendBodyStart(wire, s.kind, uint32(s.inSection))
	}
	count = int(min(int64(available), s.inSection))
	s.inSection -= int64(count)
	return wire, count
}

// Left returns how much content is still to come.
func (s *Splitter) Left() int64 { return s.unframed + s.inSection }
