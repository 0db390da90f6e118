package client

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/towline-mq/towline/internal/message"
)

// headEncoder keeps the list of properties from one message to the next, so that none has to allocate it.
type headEncoder struct{ properties []message.Property }

// appendHeaders appends every section before the body.
func (e *headEncoder) appendHeaders(buffer []byte, sent *Message, now time.Time) ([]byte, error) {
	if err := checkHeaders(sent); err != nil {
		return nil, err
	}
	e.properties = appendProperties(e.properties[:0], sent)
	defer clear(e.properties) // the values are the application's
	head := message.Head{
		Durable:       !sent.NonPersistent,
		Priority:      message.DefaultPriority,
		TTL:           milliseconds(sent.TimeToLive),
		Class:         classOf(sent),
		DeliveryDelay: milliseconds(sent.Delay),
		ID:            toWire(sent.ID, 0),
		CorrelationID: toWire(sent.CorrelationID, 0),
		To:            sent.To,
		ReplyTo:       sent.ReplyTo,
		Subject:       sent.Subject,
		ContentType:   sent.ContentType,
		Created:       cmp.Or(sent.Timestamp, now).UnixMilli(),
		GroupID:       sent.Group,
		GroupSequence: sent.GroupSequence,
		Properties:    e.properties,
	}
	if sent.Priority != nil {
		head.Priority = uint8(*sent.Priority)
	}
	if head.TTL > 0 {
		head.Expires = now.UnixMilli() + head.TTL
	}
	return head.Append(buffer)
}

func checkHeaders(sent *Message) error {
	switch {
	case sent.Priority != nil && (*sent.Priority < 0 || *sent.Priority > 9):
		return fmt.Errorf("the priority %d is not from 0 to 9", *sent.Priority)
	case sent.TimeToLive < 0 || sent.Delay < 0:
		return errors.New("the time to live and the delay must not be negative")
	}
	for _, id := range []any{sent.ID, sent.CorrelationID} {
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

// classOf names the JMS message class only where a JMS client would guess another from the body.
func classOf(sent *Message) message.Class {
	switch sent.Body.(type) {
	case nil:
		return message.PlainMessage
	case map[string]any:
		return message.MapMessage
	case []any:
		return message.StreamMessage
	case Text: // which is an io.Reader too
	case []byte, io.Reader:
		if sent.ContentType != "" {
			return message.BytesMessage
		}
	}
	return message.NoClass
}

// appendProperties appends the application's properties, and the fields that travel as properties and override those.
func appendProperties(properties []message.Property, sent *Message) []message.Property {
	if sent.OrderingGroup != "" {
		properties = append(properties, message.Property{Name: orderingGroupProperty, Value: sent.OrderingGroup})
	}
	if sent.DuplicateKey != "" {
		properties = append(properties, message.Property{Name: duplicateKeyProperty, Value: sent.DuplicateKey})
	}
	for name, value := range sent.Properties {
		overridden := name == orderingGroupProperty && sent.OrderingGroup != "" || name == duplicateKeyProperty && sent.DuplicateKey != ""
		if !overridden {
			properties = append(properties, message.Property{Name: name, Value: toWire(value, 0)})
		}
	}
	return properties
}

// appendBody appends a body that is not a reader.
func appendBody(buffer []byte, body any) ([]byte, error) {
	return message.AppendBody(buffer, toWire(body, 0))
}
