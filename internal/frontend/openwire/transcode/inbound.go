package transcode

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/openwire"
)

var (
	// ErrBlob refuses a message whose body is on another server.
	ErrBlob = broker.Refuse(broker.Invalid, "a BlobMessage is not supported: send its body in a BytesMessage, which the broker streams to disk")
	// ErrInflates says that a compressed body is above the caller's limit.
	ErrInflates = broker.Refuse(broker.TooLarge, "the compressed body inflates to more than the limit (limits.max_message_size, and at most 2 GiB)")

	errBareContent = broker.Refuse(broker.Malformed, "a message of no type has a body: send it in a BytesMessage")
)

// Inbound gives a client's messages the stored encoding. It allocates nothing for most, once its buffers have grown.
type Inbound struct {
	Names Names

	// text has the envelope's text that is not the frame's own, and properties their section.
	text, properties []byte
	textError        error
}

// Append appends a whole message. A compressed body may inflate to limit bytes.
//
// With a refusal it still appends what it could make of the head, since that names the ordering group that
// the refusal must fence.
func (in *Inbound) Append(wire []byte, m *openwire.Message, limit int64) ([]byte, *broker.Error) {
	wire, refusal := in.AppendHead(wire, m)
	if refusal != nil {
		return wire, refusal
	}
	whole, err := appendBody(wire, m, limit)
	if err != nil {
		return wire, refuseBody(err)
	}
	return whole, nil
}

// Release lets go of the buffers that a long head has grown.
func (in *Inbound) Release() {
	in.text = trimmed(in.text)
	in.properties = trimmed(in.properties)
}

func refuseBody(err error) *broker.Error {
	if errors.Is(err, errTooLarge) {
		return ErrInflates
	}
	return broker.Refuse(broker.Malformed, "cannot read the message's body: %v", err)
}

func appendBody(wire []byte, m *openwire.Message, limit int64) ([]byte, error) {
	var e encoder
	var err error
	switch {
	case len(m.Content) == 0:
		return appendEmptyBody(wire, m.Kind), nil
	case m.Compressed:
		err = e.inflate(wire, m.Kind, bytes.NewReader(m.Content), limit, func() error { return nil })
	default:
		e.begin(wire, m.Kind, int64(len(m.Content)))
		_, err = e.write(m.Content, true)
	}
	return e.out, err
}

// javaNull is a serialised null, which is what Qpid JMS sends for an ObjectMessage without an object.
const javaNull = "\xAC\xED\x00\x05\x70"

func appendEmptyBody(wire []byte, kind openwire.Type) []byte {
	switch kind {
	case openwire.TypeTextMessage:
		return amqp.AppendNull(amqp.AppendDescriptor(wire, amqp.DescriptorValue))
	case openwire.TypeBytesMessage:
		return message.AppendContent(wire, message.BytesBody, nil)
	case openwire.TypeObjectMessage:
		return message.AppendContent(wire, message.BytesBody, []byte(javaNull))
	case openwire.TypeMapMessage:
		wire, start := amqp.BeginMap(amqp.AppendDescriptor(wire, amqp.DescriptorValue))
		return amqp.EndMap(wire, start, 0)
	case openwire.TypeStreamMessage:
		wire, start := amqp.BeginList(amqp.AppendDescriptor(wire, amqp.DescriptorSequence))
		return amqp.EndList(wire, start, 0)
	default:
		return wire
	}
}

// AppendHead appends the sections before the body. With a refusal, they lack what could not be read.
func (in *Inbound) AppendHead(wire []byte, m *openwire.Message) ([]byte, *broker.Error) {
	propertiesError := in.convertProperties(m.Properties)
	var envelope message.Envelope
	in.readEnvelope(&envelope, m)
	wire = append(envelope.Append(wire), in.properties...)
	switch refusal := checkType(m.Kind, len(m.Content) > 0); {
	case refusal != nil:
		return wire, refusal
	case propertiesError != nil:
		return wire, broker.Refuse(broker.Malformed, "cannot read the message's properties: %v", propertiesError)
	case in.textError != nil:
		return wire, broker.Refuse(broker.Malformed, "cannot read the message's headers: %v", in.textError)
	}
	return wire, nil
}

func checkType(kind openwire.Type, hasContent bool) *broker.Error {
	switch {
	case kind == openwire.TypeBlobMessage:
		return ErrBlob
	case kind == openwire.TypeBareMessage && hasContent:
		return errBareContent
	default:
		return nil
	}
}

func (in *Inbound) convertProperties(properties []byte) error {
	in.properties = in.properties[:0]
	if len(properties) == 0 {
		return nil
	}
	var e encoder
	e.beginSection(in.properties, amqp.DescriptorApplicationProperties, openwire.TypeMapMessage)
	_, err := e.write(properties, true)
	if err == nil {
		in.properties = e.out
	}
	return err
}

func (in *Inbound) readEnvelope(e *message.Envelope, m *openwire.Message) {
	in.text = in.text[:0]
	in.textError = nil
	e.Durable = m.Persistent
	e.Priority = uint8(min(max(m.Priority, 0), message.MaxPriority))
	e.Created = m.Timestamp
	// A time to live would count from the arrival, and so move JMSExpiration after a long upload or a failover.
	e.Expires = max(m.Expiration, 0)
	e.Class = classes[m.Kind]
	e.To, e.ToKind = in.address(m.Destination)
	e.ReplyTo, e.ReplyToKind = in.address(m.ReplyTo)
	e.ID = in.id(m)
	e.CorrelationID = in.standard(m.CorrelationID)
	e.UserID = in.standard(m.UserID)
	e.Subject = in.standard(m.JMSType)
	e.ContentType = in.contentType(m.Kind)
	e.GroupID = in.standard(m.GroupID)
	e.GroupSequence = m.GroupSequence
}

func (in *Inbound) address(destination openwire.Destination) ([]byte, message.DestinationKind) {
	if destination.IsZero() {
		return nil, message.Unspecified
	}
	address, kind := in.Names.Address(destination)
	if address == "" {
		return nil, message.Unspecified
	}
	return in.keep(address), kind
}

// id returns the id as the sender's application sees it.
func (in *Inbound) id(m *openwire.Message) []byte {
	const prefix = "ID:"
	switch {
	case bytes.HasPrefix(m.TextView, []byte(prefix)):
		return in.standard(m.TextView)
	case m.TextView != nil:
		return in.standard(append([]byte(prefix), m.TextView...))
	case m.ID == openwire.MessageID{}:
		return nil
	}
	start := len(in.text)
	in.text = m.ID.AppendTo(in.text)
	return in.text[start:]
}

func (in *Inbound) contentType(kind openwire.Type) []byte {
	if kind == openwire.TypeObjectMessage {
		return in.keep(objectContentType)
	}
	if kind != openwire.TypeBytesMessage && kind != openwire.TypeTextMessage {
		return nil
	}
	named := in.namedContentType()
	if named == nil && kind == openwire.TypeBytesMessage {
		return in.keep(bytesContentType)
	}
	return named
}

// namedContentType returns the content type among the properties, if it can be a symbol.
func (in *Inbound) namedContentType() []byte {
	if !bytes.Contains(in.properties, []byte(contentTypeProperty)) {
		return nil
	}
	section := amqp.NewCursor(in.properties)
	section.Descriptor()
	for pairs := section.Map(); pairs.More(); {
		name, value := pairs.Next(), pairs.Next()
		if string(name.Data) == contentTypeProperty && value.Kind == amqp.KindString && openwire.IsPlain(value.Data) {
			return value.Data
		}
	}
	return nil
}

func (in *Inbound) keep(text string) []byte {
	start := len(in.text)
	in.text = append(in.text, text...)
	return in.text[start:]
}

// standard returns a header as standard UTF-8, or nil if it is null or cannot be read.
func (in *Inbound) standard(text openwire.Text) []byte {
	if openwire.IsPlain(text) {
		return text
	}
	start := len(in.text)
	extended, err := openwire.AppendUTF8(in.text, text)
	if err != nil {
		in.textError = cmp.Or(in.textError, err)
		return nil
	}
	in.text = extended
	return in.text[start:]
}
