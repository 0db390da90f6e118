package client

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

// appendHeaders appends every section before the body.
func appendHeaders(buffer []byte, message *Message, now time.Time) ([]byte, error) {
	if err := checkHeaders(message); err != nil {
		return nil, err
	}
	buffer = appendAnnotations(appendDeliveryHeader(buffer, message), message)
	buffer, err := appendStandardProperties(buffer, message, now)
	if err != nil {
		return nil, err
	}
	return appendApplicationProperties(buffer, message)
}

func checkHeaders(message *Message) error {
	switch {
	case message.Priority != nil && (*message.Priority < 0 || *message.Priority > 9):
		return fmt.Errorf("the priority %d is not from 0 to 9", *message.Priority)
	case message.TimeToLive < 0 || message.Delay < 0:
		return errors.New("the time to live and the delay must not be negative")
	}
	for _, id := range []any{message.ID, message.CorrelationID} {
		switch id.(type) {
		case nil, string, uint64, [16]byte, []byte:
		default:
			return fmt.Errorf("an id must be a string, uint64, [16]byte or []byte, not %T", id)
		}
	}
	return nil
}

// milliseconds rounds up, so that a short time does not become "none".
func milliseconds(duration time.Duration) int64 {
	if duration%time.Millisecond > 0 {
		return duration.Milliseconds() + 1
	}
	return duration.Milliseconds()
}

func appendDeliveryHeader(buffer []byte, message *Message) []byte {
	priority := defaultPriority
	if message.Priority != nil {
		priority = *message.Priority
	}
	buffer, start := amqp.BeginList(amqp.AppendDescriptor(buffer, amqp.DescriptorHeader))
	buffer = amqp.AppendUbyte(amqp.AppendBool(buffer, !message.NonPersistent), uint8(priority))
	// A longer life than the field can hold travels as the absolute expiry time alone.
	if life := milliseconds(message.TimeToLive); life > 0 && life <= math.MaxUint32 {
		return amqp.EndList(amqp.AppendUint(buffer, uint32(life)), start, 3)
	}
	return amqp.EndList(buffer, start, 2)
}

func appendAnnotations(buffer []byte, message *Message) []byte {
	kind, named := jmsKind(message)
	if !named && message.Delay == 0 {
		return buffer
	}
	buffer, start := amqp.BeginMap(amqp.AppendDescriptor(buffer, amqp.DescriptorMessageAnnotations))
	pairs := 0
	if named {
		buffer = amqp.AppendByte(amqp.AppendSymbol(buffer, "x-opt-jms-msg-type"), kind)
		pairs++
	}
	if message.Delay > 0 {
		buffer = amqp.AppendLong(amqp.AppendSymbol(buffer, "x-opt-delivery-delay"), milliseconds(message.Delay))
		pairs++
	}
	return amqp.EndMap(buffer, start, pairs)
}

// jmsKind names the JMS message class where a JMS client would guess another from the body.
func jmsKind(message *Message) (kind int8, needed bool) {
	const plainMessage, mapMessage, bytesMessage, streamMessage = 0, 2, 3, 4
	switch message.Body.(type) {
	case nil:
		return plainMessage, true
	case map[string]any:
		return mapMessage, true
	case []any:
		return streamMessage, true
	case Text:
		return 0, false
	case []byte, io.Reader:
		return bytesMessage, message.ContentType != ""
	}
	return 0, false
}

func appendStandardProperties(buffer []byte, message *Message, now time.Time) ([]byte, error) {
	const id, to, subject, replyTo, correlationID, contentType, expiry, creation, group, groupSequence = 0, 2, 3, 4, 5, 6, 8, 9, 10, 11
	var fields [groupSequence + 1]any
	fields[id], fields[correlationID] = toWire(message.ID, 0), toWire(message.CorrelationID, 0)
	fields[to], fields[subject], fields[replyTo] = unlessZero(message.To), unlessZero(message.Subject), unlessZero(message.ReplyTo)
	fields[contentType] = unlessZero(amqp.Symbol(message.ContentType))
	if message.TimeToLive > 0 {
		fields[expiry] = amqp.Timestamp(now.UnixMilli() + milliseconds(message.TimeToLive))
	}
	fields[creation] = amqp.Timestamp(cmp.Or(message.Timestamp, now).UnixMilli())
	fields[group], fields[groupSequence] = unlessZero(message.Group), unlessZero(uint32(message.GroupSequence))
	count := len(fields)
	for fields[count-1] == nil {
		count--
	}
	buffer, start := amqp.BeginList(amqp.AppendDescriptor(buffer, amqp.DescriptorProperties))
	for _, field := range fields[:count] {
		var err error
		if buffer, err = amqp.AppendValue(buffer, field); err != nil {
			return nil, fmt.Errorf("the header value %q: %w", field, err)
		}
	}
	return amqp.EndList(buffer, start, count), nil
}

func unlessZero[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

func appendApplicationProperties(buffer []byte, message *Message) ([]byte, error) {
	if len(message.Properties) == 0 && message.OrderingGroup == "" && message.DuplicateKey == "" {
		return buffer, nil
	}
	buffer, start := amqp.BeginMap(amqp.AppendDescriptor(buffer, amqp.DescriptorApplicationProperties))
	pairs := 0
	var fault error
	add := func(name string, value any) {
		var nameErr, valueErr error
		buffer, nameErr = amqp.AppendValue(buffer, name)
		buffer, valueErr = amqp.AppendValue(buffer, toWire(value, 0))
		if err := cmp.Or(nameErr, valueErr); err != nil {
			fault = fmt.Errorf("the property %q: %w", name, err)
		}
		pairs++
	}
	if message.OrderingGroup != "" {
		add(orderingGroupProperty, message.OrderingGroup)
	}
	if message.DuplicateKey != "" {
		add(duplicateKeyProperty, message.DuplicateKey)
	}
	for name, value := range message.Properties {
		overridden := name == orderingGroupProperty && message.OrderingGroup != "" || name == duplicateKeyProperty && message.DuplicateKey != ""
		if !overridden {
			add(name, value)
		}
	}
	if fault != nil {
		return nil, fault
	}
	return amqp.EndMap(buffer, start, pairs), nil
}

// appendBody appends a body that is not a reader.
func appendBody(buffer []byte, body any) ([]byte, error) {
	descriptor := amqp.DescriptorValue
	switch body.(type) {
	case []byte:
		descriptor = amqp.DescriptorData
	case []any:
		descriptor = amqp.DescriptorSequence
	}
	buffer, err := amqp.AppendValue(amqp.AppendDescriptor(buffer, descriptor), toWire(body, 0))
	if err != nil {
		return nil, fmt.Errorf("the body: %w", err)
	}
	return buffer, nil
}
