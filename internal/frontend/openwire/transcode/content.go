package transcode

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/openwire"
)

// textPrefixSize is the length in front of a TextMessage's content.
const textPrefixSize = 4

// form is a way to write a stored body as a content.
type form uint8

const (
	undecided form = iota
	nullForm
	bytesForm
	textForm
	valuesForm
	jsonForm
)

// content is a stored body of any size as an OpenWire content, and a gateway.Conversion.
// It is measured first, since a frame starts with its
// size, and then read. Measuring also decides the type: a text that is not UTF-8 becomes bytes, and values that
// no map or stream holds become JSON.
type content struct {
	sections message.Sections
	// dataType is the type of a body of data, and nullType that of a message without a body.
	dataType, nullType openwire.Type

	// client has a limit, past which the content is of no use and is not measured further.
	client Client

	kind openwire.Type
	form form
	size int64
	// stored is the size of a stored text or bytes.
	stored int64
	// verbatim says that the stored content needs no change.
	verbatim bool
	measured bool
	lengths  []uint32 // as in values

	// One pass is open at a time.
	source  io.Closer
	body    *message.Body
	values  *values
	pass    interface{ next([]byte) ([]byte, error) }
	room    []byte
	pending []byte // in room
	end     error  // what follows pending
}

// contentMemory is about what a content takes with an open pass.
const contentMemory = 3 * message.MaxPiece

// newContent is given the part of the body that the envelope's view has.
func newContent(sections message.Sections, e *message.Envelope, start []byte, client Client) *content {
	return &content{sections: sections, dataType: typeOfData(e), nullType: typeOfNull(e, start), client: client}
}

// Size is 0 for a null content.
func (c *content) Size() int64 { return max(c.size, 0) }

func (c *content) Memory() int {
	lengths := c.lengths
	if c.values != nil && !c.measured {
		lengths = c.values.lengths
	}
	return contentMemory + max(cap(c.room), 2*message.MaxPiece) + 4*cap(lengths)
}

func typeOfData(e *message.Envelope) openwire.Type {
	switch {
	case e.Class == message.BytesMessage, e.Class == message.TextMessage, e.Class == message.ObjectMessage:
		return messageTypes[e.Class]
	case string(e.ContentType) == objectContentType:
		return openwire.TypeObjectMessage
	case isTextual(e.ContentType):
		return openwire.TypeTextMessage
	default:
		return openwire.TypeBytesMessage
	}
}

// typeOfNull guesses as Qpid JMS does, if the message has no class.
func typeOfNull(e *message.Envelope, body []byte) openwire.Type {
	if e.Class != message.NoClass {
		return messageTypes[e.Class]
	}
	sections := amqp.NewCursor(body)
	if sections.Descriptor() == amqp.DescriptorValue {
		return openwire.TypeTextMessage
	}
	return typeOfData(e)
}

// Measure finds the type too.
func (c *content) Measure(work int64) (done bool, err error) {
	if c.form == undecided {
		err = c.decide()
	}
	for err == nil && !c.measured && work > 0 {
		c.room, err = c.pass.next(c.room[:0])
		c.size += int64(len(c.room))
		work -= int64(len(c.room)) + 8 // a step that gives little still takes time
		switch {
		case err == io.EOF || err == nil && c.size > c.client.frameLimit(): //nolint:errorlint // A wrapped one is a fault.
			err = c.endMeasuring()
		case errors.Is(err, errNoForm):
			err = c.fallBack()
		}
	}
	return c.measured, err
}

func (c *content) decide() error {
	err := c.openBody()
	if err == nil {
		c.stored, err = c.body.Size()
	}
	if err != nil {
		return err
	}
	switch kind := c.body.Kind; {
	case kind == message.NoBody:
		c.kind, c.form, c.size = c.nullType, nullForm, openwire.NullContent
		c.measured = true
		return c.Close()
	case kind == message.JSONBody:
		return c.try(valuesForm)
	case c.stored <= c.client.frameLimit() && (kind == message.TextBody || c.dataType == openwire.TypeTextMessage):
		return c.try(textForm)
	default:
		return c.try(bytesForm)
	}
}

func (c *content) fallBack() error {
	if c.form == textForm {
		return c.try(bytesForm)
	}
	return c.try(jsonForm)
}

// try starts to measure a form.
func (c *content) try(next form) error {
	c.form, c.size = next, 0
	if next == bytesForm {
		return c.endMeasuring()
	}
	return c.openPass()
}

func (c *content) endMeasuring() error {
	c.measured = true
	switch c.form {
	case valuesForm:
		c.lengths = c.values.lengths
		c.kind = openwire.TypeMapMessage
		if c.values.isStream {
			c.kind = openwire.TypeStreamMessage
		}
	case bytesForm:
		c.kind = openwire.TypeBytesMessage
		if c.dataType == openwire.TypeObjectMessage && c.body.Kind == message.BytesBody {
			c.kind = openwire.TypeObjectMessage
		}
		c.verbatim = true
		c.size = c.stored
	default:
		c.verbatim = c.stored == c.size
		c.kind = openwire.TypeTextMessage
		c.size += textPrefixSize
	}
	if c.size == 0 {
		c.form, c.size = nullForm, openwire.NullContent
	}
	return c.Close()
}

func (c *content) openBody() (err error) {
	c.body, err = c.sections.Open(message.NoClass)
	if err == nil {
		c.source = c.body
	}
	return err
}

func (c *content) openPass() error {
	if err := c.Close(); err != nil {
		return err
	}
	if c.form == valuesForm {
		c.values = &values{walker: c.sections.Walk(), client: c.client, isBody: true, noting: !c.measured, lengths: c.lengths}
		c.source, c.pass = c.values.walker, c.values
		return nil
	}
	err := c.openBody()
	if !c.verbatim {
		c.pass = &text{body: c.body}
	}
	return err
}

// Read gives the content, once it is measured.
func (c *content) Read(target []byte) (int, error) {
	if c.source == nil && c.end == nil {
		c.beginReading()
	}
	if len(c.pending) == 0 && c.end == nil {
		if c.verbatim {
			return c.body.Read(target)
		}
		c.room = c.room[:0]
		for len(c.room) < message.MaxPiece && c.end == nil {
			c.room, c.end = c.pass.next(c.room)
		}
		c.pending = c.room
	}
	if len(c.pending) == 0 {
		return 0, c.end
	}
	count := copy(target, c.pending)
	c.pending = c.pending[count:]
	return count, nil
}

func (c *content) beginReading() {
	if c.form == nullForm {
		c.end = io.EOF
		return
	}
	c.end = c.openPass()
	if c.kind == openwire.TypeTextMessage {
		c.pending = binary.BigEndian.AppendUint32(c.room[:0], uint32(c.size-textPrefixSize))
	}
}

// Close closes the open pass, if there is one.
func (c *content) Close() error {
	source := c.source
	c.source = nil
	if source == nil {
		return nil
	}
	return source.Close()
}
