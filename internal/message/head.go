package message

import (
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/towline-mq/towline/internal/amqp"
)

// The application properties by which a sender asks for an ordering group and for duplicate detection.
const (
	OrderingGroupProperty = orderingGroupName
	DuplicateKeyProperty  = duplicateKeyName
)

// Head is the sections before a message's body, as plain data. Times are epoch milliseconds, and
// durations are milliseconds. A zero field is absent from the message, except for Priority.
type Head struct {
	Durable       bool
	Priority      uint8 // zero is the lowest: the usual one is DefaultPriority
	TTL           int64 // left out if the header's 32 bits cannot hold it, so set Expires too
	DeliveryCount uint32

	// Qpid JMS needs the class and the kinds to show the right interfaces.
	Class                       Class
	ToKind, ReplyToKind         DestinationKind
	DeliveryTime, DeliveryDelay int64
	Annotations                 []Property // those with no field above

	ID, CorrelationID            any // a string, uint64, amqp.UUID or []byte
	UserID                       string
	To, ReplyTo                  string // bare names, since Qpid JMS would show a prefix as part of the name
	Subject                      string
	ContentType, ContentEncoding string
	Expires, Created             int64
	GroupID, ReplyToGroupID      string
	GroupSequence                int32 // negative closes the group

	Properties []Property
}

// Append appends the encoded head, without the sections that would be empty. It allocates only to grow
// wire. Text that is not UTF-8 is an error, as is a value for which AMQP has no type.
func (h *Head) Append(wire []byte) ([]byte, error) {
	wire = h.appendHeader(wire)
	wire, err := h.appendAnnotations(wire, Pairs{})
	if err != nil {
		return nil, err
	}
	wire, err = h.appendFields(wire)
	if err != nil {
		return nil, err
	}
	return h.appendProperties(wire)
}

func (h *Head) appendHeader(wire []byte) []byte {
	list := beginFields(wire, headerSection, durableField)
	list.wire = amqp.AppendBool(list.seek(durableField), h.Durable)
	if h.Priority != DefaultPriority {
		list.wire = amqp.AppendUbyte(list.seek(priorityField), h.Priority)
	}
	if h.TTL > 0 && h.TTL <= math.MaxUint32 {
		list.wire = amqp.AppendUint(list.seek(ttlField), uint32(h.TTL))
	}
	if h.DeliveryCount > 0 {
		list.wire = amqp.AppendUint(list.seek(deliveryCountField), h.DeliveryCount)
	}
	return list.end()
}

func (h *Head) appendAnnotations(before []byte, more Pairs) ([]byte, error) {
	wire, start := amqp.BeginMap(amqp.AppendDescriptor(before, annotationsSection.descriptor()))
	wire = append(wire, more.Encoded...)
	count := len(h.Annotations) + more.Count
	// Qpid JMS reads these as signed bytes. Each constant is one above its code, so that zero is absent.
	appendCode := func(name string, constant uint8) {
		if constant != 0 {
			wire = amqp.AppendByte(amqp.AppendSymbol(wire, name), int8(constant-1))
			count++
		}
	}
	appendMillis := func(name string, millis int64) {
		if millis != 0 {
			wire = amqp.AppendLong(amqp.AppendSymbol(wire, name), millis)
			count++
		}
	}
	appendCode(messageTypeName, uint8(h.Class))
	appendCode(destinationKindName, uint8(h.ToKind))
	appendCode(replyKindName, uint8(h.ReplyToKind))
	appendMillis(deliveryTimeName, h.DeliveryTime)
	appendMillis(deliveryDelayName, h.DeliveryDelay)
	if count == 0 {
		return wire[:len(before)], nil
	}
	for _, annotation := range h.Annotations {
		var err error
		wire, err = annotation.appendValue(amqp.AppendSymbol(wire, annotation.Name))
		if err != nil {
			return nil, fmt.Errorf("the annotation %.100q: %w", annotation.Name, err)
		}
	}
	return amqp.EndMap(wire, start, count), nil
}

// appendFields appends the section that AMQP calls properties.
func (h *Head) appendFields(wire []byte) ([]byte, error) {
	list := beginFields(wire, propertiesSection, messageIDField)
	list.id(messageIDField, h.ID)
	if h.UserID != "" {
		list.wire = amqp.AppendBinary(list.seek(userIDField), []byte(h.UserID))
	}
	list.text(toField, h.To)
	list.text(subjectField, h.Subject)
	list.text(replyToField, h.ReplyTo)
	list.id(correlationIDField, h.CorrelationID)
	list.symbol(contentTypeField, h.ContentType)
	list.symbol(contentEncodingField, h.ContentEncoding)
	list.time(expiryField, h.Expires)
	list.time(creationField, h.Created)
	list.text(groupIDField, h.GroupID)
	if h.GroupSequence != 0 {
		list.wire = amqp.AppendUint(list.seek(groupSequenceField), uint32(h.GroupSequence))
	}
	list.text(replyToGroupIDField, h.ReplyToGroupID)
	return list.end(), list.err
}

func (h *Head) appendProperties(wire []byte) ([]byte, error) {
	if len(h.Properties) == 0 {
		return wire, nil
	}
	wire, start := amqp.BeginMap(amqp.AppendDescriptor(wire, applicationSection.descriptor()))
	for _, property := range h.Properties {
		var err error
		wire, err = property.appendValue(amqp.AppendString(wire, property.Name))
		if err != nil {
			return nil, fmt.Errorf("the property %.100q: %w", property.Name, err)
		}
	}
	return amqp.EndMap(wire, start, len(h.Properties)), nil
}

// fieldList writes a section that is a list. Fields come in wire order, and those passed over are null.
type fieldList struct {
	wire           []byte
	section, start int // where the descriptor and the list begin
	first, next    field
	err            error
}

func beginFields(before []byte, which section, first field) fieldList {
	wire, start := amqp.BeginList(amqp.AppendDescriptor(before, which.descriptor()))
	return fieldList{wire: wire, section: len(before), start: start, first: first, next: first}
}

// seek returns the bytes to which the caller must append the wanted field.
func (l *fieldList) seek(wanted field) []byte {
	for ; l.next < wanted; l.next++ {
		l.wire = amqp.AppendNull(l.wire)
	}
	l.next++
	return l.wire
}

// end completes the section, or takes it back if it has no field.
func (l *fieldList) end() []byte {
	if l.next == l.first {
		return l.wire[:l.section]
	}
	return amqp.EndList(l.wire, l.start, int(l.next-l.first))
}

func (l *fieldList) fail(where field, cause error) {
	if l.err == nil {
		l.err = fmt.Errorf("the header %s: %w", fieldNames[where], cause)
	}
}

func (l *fieldList) id(wanted field, id any) {
	if id == nil {
		return
	}
	var err error
	l.wire, err = amqp.AppendValue(l.seek(wanted), id)
	if err != nil {
		l.fail(wanted, err)
	}
}

func (l *fieldList) text(wanted field, text string) {
	if text != "" {
		l.checkText(wanted, text)
		l.wire = amqp.AppendString(l.seek(wanted), text)
	}
}

func (l *fieldList) symbol(wanted field, text string) {
	if text != "" {
		l.checkText(wanted, text)
		l.wire = amqp.AppendSymbol(l.seek(wanted), text)
	}
}

func (l *fieldList) checkText(where field, text string) {
	if !utf8.ValidString(text) {
		l.fail(where, amqp.ErrText)
	}
}

func (l *fieldList) time(wanted field, millis int64) {
	if millis != 0 {
		l.wire = amqp.AppendTimestamp(l.seek(wanted), millis)
	}
}
