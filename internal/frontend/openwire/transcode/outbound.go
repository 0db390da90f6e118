package transcode

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/openwire"
)

// ErrUnfit says that a client cannot take a message, though others may: its frame, or one of its headers, is too long.
var ErrUnfit = errors.New("the message is too large for this OpenWire client")

// Dispatch is what a frame says beyond its stored message.
type Dispatch struct {
	Consumer openwire.ConsumerID
	// Destination is also the message's JMSDestination.
	Destination       openwire.Destination
	RedeliveryCounter int32
	// ID is what the client acknowledges. It is also the JMSMessageID of a message that has none of its own,
	// without its BrokerSequence.
	ID openwire.MessageID
}

// Outbound turns stored messages into frames, one at a time: Open, any questions, and then Append. It allocates
// nothing for most texts and bytes, once its buffers have grown.
type Outbound struct {
	Names  Names
	Client Client

	view     message.View
	envelope message.Envelope
	body     []byte
	replyTo  openwire.Destination
	// head joins a head that came in two parts. The others are parts of the frame.
	head, id, properties, end []byte
}

// Open takes the Head and the Rest of a delivery in the stored encoding, which must stay as they are until
// Append. An error wraps message.ErrMalformed.
func (o *Outbound) Open(head, rest []byte) error {
	wire := rest
	if len(head) > 0 {
		length, _, err := message.HeadLength(rest)
		if err != nil {
			return err
		}
		length = min(length, len(rest))
		o.head = append(append(o.head[:0], head...), rest[:length]...)
		wire, rest = o.head, rest[length:]
	}
	if err := o.view.Reset(wire); err != nil {
		return err
	}
	o.body = rest
	if len(head) == 0 {
		o.body = o.view.Body()
	}
	o.view.ReadEnvelope(&o.envelope)
	o.replyTo = openwire.Destination{}
	if replyTo, fits := readable(o.envelope.ReplyTo); fits && len(replyTo) > 0 {
		o.replyTo = o.Names.Destination(replyTo, o.envelope.ReplyToKind)
	}
	return nil
}

// ReplyTo returns the open message's JMSReplyTo, which may be zero.
func (o *Outbound) ReplyTo() openwire.Destination { return o.replyTo }

// DeliveryCount returns the earlier attempts that the open message's header counts.
func (o *Outbound) DeliveryCount() uint32 { return o.view.DeliveryCount() }

// Priority returns the open message's.
func (o *Outbound) Priority() uint8 { return o.view.Priority() }

// Ordered reports whether the open message is in an ordering group.
func (o *Outbound) Ordered() bool {
	group, _ := o.view.OrderingGroup()
	return len(group) > 0
}

// Grouped reports whether the open message is in a message group.
func (o *Outbound) Grouped() bool {
	group, _ := o.view.GroupID()
	return len(group) > 0
}

// Release lets go of the open message, and of the buffers that a long head has grown.
func (o *Outbound) Release() {
	if o.view.BodyOffset() > keptScratch {
		o.view = message.View{}
	}
	_ = o.view.Reset(nil)
	o.envelope = message.Envelope{}
	o.body = nil
	o.head = trimmed(o.head)
	o.id = trimmed(o.id)
	o.properties = trimmed(o.properties)
	o.end = trimmed(o.end)
}

// Append appends the open message as a whole MessageDispatch. With an error it appends nothing. That is
// ErrUnfit, or it wraps message.ErrMalformed.
func (o *Outbound) Append(dst []byte, d *Dispatch) ([]byte, error) {
	frame, done, err := o.appendSimple(dst, d)
	if !done {
		frame, err = o.appendConverted(dst, d)
	}
	if err != nil {
		return dst, err
	}
	return append(frame, o.end...), nil
}

// AppendStart is Append for a delivery whose body is streamed through a conversion from Client.Convert. It appends the
// frame up to that content, and returns what must follow the content, in memory of its own.
func (o *Outbound) AppendStart(dst []byte, d *Dispatch, body gateway.Conversion) (start, end []byte, err error) {
	measured, _ := body.(*content)
	start, err = o.appendStart(dst, d, measured.kind, measured.size)
	return start, slices.Clone(o.end), err
}

// appendSimple is the short way for a body that is one valid string, or one section of data that stays bytes.
func (o *Outbound) appendSimple(dst []byte, d *Dispatch) (frame []byte, done bool, err error) {
	sections := amqp.NewCursor(o.body)
	descriptor := sections.Descriptor()
	item := sections.Next()
	switch {
	case sections.More(), sections.Err() != nil:
	case descriptor == amqp.DescriptorValue && item.Kind == amqp.KindString:
		return o.appendText(dst, d, item.Data)
	case descriptor == amqp.DescriptorData && len(item.Data) > 0:
		kind := typeOfData(&o.envelope)
		if kind == openwire.TypeTextMessage {
			return o.appendText(dst, d, item.Data)
		}
		frame, err = o.appendStart(dst, d, kind, int64(len(item.Data)))
		return append(frame, item.Data...), true, err
	}
	return dst, false, nil
}

func (o *Outbound) appendText(dst []byte, d *Dispatch, text []byte) (frame []byte, done bool, err error) {
	size := len(text)
	if !openwire.IsPlain(text) {
		if !utf8.Valid(text) {
			return dst, false, nil
		}
		size = openwire.ModifiedSize(text)
	}
	frame, err = o.appendStart(dst, d, openwire.TypeTextMessage, int64(textPrefixSize+size))
	frame = binary.BigEndian.AppendUint32(frame, uint32(size))
	if size == len(text) {
		return append(frame, text...), true, err
	}
	return openwire.AppendModified(frame, text), true, err
}

func (o *Outbound) appendConverted(dst []byte, d *Dispatch) ([]byte, error) {
	c := newContent(message.Sections{Memory: o.body}, &o.envelope, o.body, o.Client)
	defer c.Close()
	if _, err := c.Measure(math.MaxInt64); err != nil {
		return nil, err
	}
	frame, err := o.appendStart(dst, d, c.kind, c.size)
	if err != nil {
		return nil, err
	}
	start, size := len(frame), int(c.Size())
	frame = slices.Grow(frame, size)[:start+size]
	_, err = io.ReadFull(c, frame[start:])
	return frame, err
}

// appendStart appends the frame up to its content, and leaves what follows that in end.
func (o *Outbound) appendStart(dst []byte, d *Dispatch, kind openwire.Type, contentSize int64) ([]byte, error) {
	var m openwire.Message
	m.Kind = kind
	if !o.describe(&m, d) {
		return dst, ErrUnfit
	}
	dispatch := openwire.MessageDispatch{Consumer: d.Consumer, Destination: d.Destination, Message: &m, RedeliveryCounter: d.RedeliveryCounter}
	o.end = openwire.AppendDispatchEnd(o.end[:0], &dispatch)
	frame := openwire.AppendDispatchStart(dst, &dispatch, int32(contentSize))
	size := int64(len(frame)-len(dst)+len(o.end)) + max(contentSize, 0)
	if size-openwire.PrefixSize > o.Client.frameLimit() {
		return dst, ErrUnfit
	}
	openwire.SetFrameSize(frame[len(dst):], size)
	return frame, nil
}

// describe fills in all but the content, and reports whether every header fits.
func (o *Outbound) describe(m *openwire.Message, d *Dispatch) bool {
	e := &o.envelope
	m.Producer = d.ID.Producer
	m.Destination = d.Destination
	m.OriginalDestination = o.origin(d.Destination)
	m.ID = d.ID
	m.GroupSequence = e.GroupSequence
	m.Persistent = e.Durable
	m.Expiration = max(e.Expires, 0)
	if m.Expiration == 0 && e.TTL > 0 {
		m.Expiration = time.Now().UnixMilli() + e.TTL
	}
	m.Priority = int8(e.Priority)
	m.ReplyTo = o.replyTo
	m.Timestamp = e.Created
	m.RedeliveryCounter = d.RedeliveryCounter
	id := e.ID
	if id == nil {
		o.id = d.ID.AppendTo(o.id[:0])
		id = o.id
	}
	allFit := o.describeProperties(m)
	header := func(stored []byte) openwire.Text {
		text, fits := readable(stored)
		allFit = allFit && fits
		return text
	}
	m.TextView = header(id)
	m.GroupID = header(e.GroupID)
	m.CorrelationID = header(e.CorrelationID)
	m.JMSType = header(e.Subject)
	if len(e.UserID) > 0 {
		m.UserID = header(e.UserID)
	}
	return allFit
}

// origin returns where the open message was sent, or zero if that is where it is read.
func (o *Outbound) origin(at openwire.Destination) openwire.Destination {
	e := &o.envelope
	sameKind := e.ToKind == message.Unspecified || (e.ToKind == message.Topic) == at.IsTopic()
	if (sameKind && string(e.To) == at.Name) || len(e.To) == 0 || at.IsTemporary() {
		return openwire.Destination{}
	}
	return o.Names.Origin(e.To, e.ToKind, at)
}

// describeProperties leaves out those that a client reads from fields, and reports whether every name fits.
func (o *Outbound) describeProperties(m *openwire.Message) bool {
	var count uint32
	out := binary.BigEndian.AppendUint32(o.properties[:0], count)
	contentType := o.envelope.ContentType
	for pairs := o.view.Properties(); pairs.More(); {
		name, fits := readable(pairs.Bytes())
		value := pairs.Raw()
		switch string(name) {
		case message.GroupIDProperty, message.GroupSequenceProperty:
			continue
		case message.FirstForConsumerProperty:
			m.GroupFirstForConsumer = true // the gateway has dropped any that it did not set
			continue
		case contentTypeProperty:
			contentType = nil
		}
		if !fits {
			return false
		}
		out = o.Client.appendPropertyValue(o.Client.appendKey(out, name), value)
		count++
	}
	if len(contentType) > 0 && string(contentType) != bytesContentType && string(contentType) != objectContentType {
		out = appendString(openwire.AppendKey(out, contentTypeProperty), contentType)
		count++
	}
	binary.BigEndian.PutUint32(out, count)
	o.properties = out
	if count > 0 {
		m.Properties = out
	}
	return true
}
