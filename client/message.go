package client

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/message"
)

// Message is what a sender sends and a receiver gets. The zero value is an
// empty persistent message.
//
// Properties and structured bodies hold nil, bool, the sized integer and float
// types, string, []byte, time.Time, [16]byte (a UUID), []any and map[string]any.
// An int is sent as an int64.
type Message struct {
	// Body is a string or a [Text] for a JMS TextMessage, a []byte or an
	// io.Reader for a BytesMessage, a map[string]any for a MapMessage, a []any
	// for a StreamMessage, or any other value. Readers are streamed.
	Body any
	// Properties are the application's own headers, which selectors can test.
	Properties map[string]any

	NonPersistent bool          // a restart of the broker may lose the message
	Priority      *int          // from 0 to 9, higher first; nil is 4
	TimeToLive    time.Duration // from the send, or on receipt what remains; 0 never expires
	Delay         time.Duration // before the first delivery; not set on receipt

	ID            any       // a string, uint64, [16]byte or []byte
	CorrelationID any       // in a reply, the request's ID
	To            string    // the address, which an anonymous sender needs
	ReplyTo       string    // the address for replies
	Subject       string    // JMSType
	ContentType   string    // the body's media type
	Timestamp     time.Time // zero is the time of the send

	Group         string // the message group: one consumer gets all of it
	GroupSequence int32  // a negative number closes the message group
	OrderingGroup string // a sender's own ordering group overrides it
	DuplicateKey  string // the broker drops a later message with this key and destination
}

// Text is a streamed body of UTF-8 text.
type Text struct{ io.Reader }

// The application properties that carry fields of a Message.
const (
	orderingGroupProperty = message.OrderingGroupProperty
	duplicateKeyProperty  = message.DuplicateKeyProperty
)

func isGeneratedKey(key string) bool {
	return strings.HasPrefix(key, amqp.GoKeyPrefix) || strings.HasPrefix(key, amqp.JavaKeyPrefix)
}

// toWire replaces the one public type that the codec does not know. The codec
// bounds the nesting; depth only stops a cycle from getting that far.
func toWire(value any, depth int) any {
	if depth > amqp.MaxDepth {
		return value
	}
	switch value := value.(type) {
	case [16]byte:
		return amqp.UUID(value)
	case []any:
		list := make([]any, len(value))
		for index, element := range value {
			list[index] = toWire(element, depth+1)
		}
		return list
	case map[string]any:
		entries := make(map[string]any, len(value))
		for name, element := range value {
			entries[name] = toWire(element, depth+1)
		}
		return entries
	}
	return value
}

// fromWire turns a decoded value into the types that Message lists.
func fromWire(value any) any {
	switch value := value.(type) {
	case amqp.Symbol:
		return string(value)
	case amqp.Char:
		return string(rune(value))
	case amqp.Timestamp:
		return value.Time()
	case amqp.UUID:
		return [16]byte(value)
	case interface{ Float64() float64 }: // the decimals
		return value.Float64()
	case amqp.Described:
		return fromWire(value.Value)
	case amqp.Array:
		return fromWire(value.Items)
	case []any:
		for index, element := range value {
			value[index] = fromWire(element)
		}
	case amqp.Map:
		entries := make(map[string]any, len(value))
		for _, entry := range value {
			name, isText := entry.Key.(string)
			if !isText {
				name = fmt.Sprint(fromWire(entry.Key))
			}
			entries[name] = fromWire(entry.Value)
		}
		return entries
	}
	return value
}
