package message

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/towline-mq/towline/internal/amqp"
)

// section is a kind of section, in the order of the wire and of the descriptors.
type section int

const (
	headerSection section = iota
	deliveryAnnotationsSection
	annotationsSection
	propertiesSection
	applicationSection
	dataSection
	sequenceSection
	valueSection
	footerSection

	noSection    = headerSection - 1
	headSections = dataSection // how many kinds come before the body
)

func (s section) String() string {
	return [...]string{
		"header", "delivery-annotations", "message-annotations", "properties", "application-properties",
		"data", "amqp-sequence", "amqp-value", "footer",
	}[s]
}

func (s section) descriptor() uint64 { return amqp.DescriptorHeader + uint64(s) }

// holds reports whether the section may have a value of the given kind. Null reads as an empty section.
func (s section) holds(kind amqp.Kind) bool {
	switch s {
	case headerSection, propertiesSection, sequenceSection:
		return kind == amqp.KindList || kind == amqp.KindNull
	case dataSection:
		return kind == amqp.KindBinary || kind == amqp.KindNull
	case valueSection:
		return true
	default:
		return kind == amqp.KindMap || kind == amqp.KindNull
	}
}

// ErrMalformed is wrapped by every error of Reset and HeadLength.
var ErrMalformed = errors.New("malformed message")

func malformed(where section, cause error) error {
	return fmt.Errorf("%w: %v section: %w", ErrMalformed, where, cause)
}

// maxDescriptorSize is more than any section's descriptor takes, even as a symbol.
const maxDescriptorSize = 64

// openSection reads a section's descriptor, and checks its order and the type of its value.
// It returns noSection and no error if the bytes end before the value begins.
//
// From the body on, any order passes: some clients put the footer first.
func openSection(cursor *amqp.Cursor, previous section) (section, error) {
	offset, available := cursor.Offset(), len(cursor.Rest())
	descriptor := cursor.Descriptor()
	if err := cursor.Err(); err != nil && errors.Is(err, amqp.ErrTruncated) && available <= maxDescriptorSize {
		return noSection, nil
	}
	if descriptor < amqp.DescriptorHeader || descriptor > amqp.DescriptorFooter {
		return noSection, fmt.Errorf("%w: no message section starts at byte %d", ErrMalformed, offset)
	}
	found := section(descriptor - amqp.DescriptorHeader)
	switch {
	case found < headSections && found <= previous:
		return noSection, malformed(found, fmt.Errorf("cannot follow the %v section", previous))
	case len(cursor.Rest()) == 0:
		return noSection, nil
	case !found.holds(cursor.Kind()):
		return noSection, malformed(found, amqp.ErrType)
	}
	return found, nil
}

// HeadLength finds where the body starts in a message of which only a prefix has arrived.
// If more bytes are needed, complete is false and length is the least that the head can have.
// That is also the answer for a whole message that has no body.
//
// It takes constant time, and leaves checking the sections' contents to Reset.
func HeadLength(prefix []byte) (length int, complete bool, err error) {
	cursor := amqp.NewCursor(prefix)
	for current := noSection; cursor.More(); length = cursor.Offset() {
		current, err = openSection(&cursor, current)
		if current == noSection || current >= headSections {
			return length, current != noSection, err
		}
		start, value := cursor.Offset(), cursor.Rest()
		cursor.Skip()
		if cursor.Err() != nil {
			return int(min(uint64(start)+declaredSize(value), math.MaxInt32)), false, nil
		}
	}
	return length, false, nil
}

// declaredSize returns the least size of a list or map that is cut short.
func declaredSize(value []byte) uint64 {
	const wide = 0x10 // the constructor's bit for a size of four bytes
	switch {
	case value[0]&wide != 0 && len(value) >= 5:
		return 5 + uint64(binary.BigEndian.Uint32(value[1:]))
	case value[0]&wide == 0 && len(value) >= 2:
		return 2 + uint64(value[1])
	default:
		return uint64(len(value)) + 1
	}
}
