package message

import (
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/policy"
)

// The priorities of JMS. AMQP's higher ones count as MaxPriority.
const (
	DefaultPriority = 4
	MaxPriority     = 9
)

// MaxTime is the last millisecond of the year 9999. Later times count as this one, so sums cannot overflow.
const MaxTime int64 = 253_402_300_799_999

// Durable reports whether the message is persistent.
func (v *View) Durable() bool { return v.item(durableField).Bool() }

// Priority returns the priority, from 0 to MaxPriority.
func (v *View) Priority() uint8 {
	if !v.has(priorityField) {
		return DefaultPriority
	}
	return uint8(min(v.integer(priorityField), MaxPriority))
}

// DeliveryCount returns the header's count of earlier attempts.
func (v *View) DeliveryCount() uint32 { return uint32(v.integer(deliveryCountField)) }

// To returns the address that the message names, or nil. It is not checked to be UTF-8.
func (v *View) To() []byte { return v.item(toField).Data }

// DestinationKind is what a JMS client says that the address in To is.
type DestinationKind uint8

// The kinds of x-opt-jms-dest.
const (
	Unspecified DestinationKind = iota
	Queue
	Topic
	TemporaryQueue
	TemporaryTopic
)

// DestinationKind returns the kind in x-opt-jms-dest, or Unspecified if that is absent or unknown.
func (v *View) DestinationKind() DestinationKind {
	return destinationKindOf(v.item(destinationKindAnnotation))
}

// AskedKind returns DestinationKind, or else the kind that Artemis's routing type stands for.
func (v *View) AskedKind() DestinationKind {
	const multicast, anycast = 0, 1
	if kind := v.DestinationKind(); kind != Unspecified {
		return kind
	}
	switch code, ok := wholeNumber(v.annotation(routingTypeName)); {
	case ok && code == multicast:
		return Topic
	case ok && code == anycast:
		return Queue
	default:
		return Unspecified
	}
}

func destinationKindOf(annotation amqp.Item) DestinationKind {
	if code, ok := wholeNumber(annotation); ok && code >= 0 && code < int64(TemporaryTopic) {
		return Queue + DestinationKind(code)
	}
	return Unspecified
}

// Class is the JMS interface as which a JMS client shows a message.
type Class uint8

// The classes of x-opt-jms-msg-type. For NoClass a JMS client guesses one from the body.
const (
	NoClass Class = iota
	PlainMessage
	ObjectMessage
	MapMessage
	BytesMessage
	StreamMessage
	TextMessage
)

// Class returns the class in x-opt-jms-msg-type, or NoClass if that is absent or unknown.
func (v *View) Class() Class {
	if code, ok := wholeNumber(v.item(messageTypeAnnotation)); ok && code >= 0 && code < int64(TextMessage) {
		return PlainMessage + Class(code)
	}
	return NoClass
}

// delaySource returns the first of the fields that can delay a message and is set, or noField.
func (v *View) delaySource() field {
	for _, source := range [...]field{deliveryTimeAnnotation, deliveryDelayAnnotation, scheduledDelayProperty, scheduledDeliveryProperty} {
		if v.has(source) && v.item(source).Kind != amqp.KindNull {
			return source
		}
	}
	return noField
}

// DueTime returns the time before which a message that arrives now must not be delivered, or 0 if it is
// due. A delay that is not a number is an error, since ignoring it would deliver the message early.
func (v *View) DueTime(now int64) (int64, error) {
	source := v.delaySource()
	if source == noField {
		return 0, nil
	}
	item := v.item(source)
	due, ok := wholeNumber(item)
	if !ok {
		return 0, fmt.Errorf("%s must be a number of milliseconds, and this %v is not", fieldNames[source], item.Kind)
	}
	due = min(max(due, 0), MaxTime)
	if source == deliveryDelayAnnotation || source == scheduledDelayProperty {
		due = min(min(now, MaxTime)+due, MaxTime)
	}
	if due <= now {
		return 0, nil
	}
	return due, nil
}

// GroupID returns the message group: group-id, or else the application property JMSXGroupID or _AMQ_GROUP_ID.
// It is empty if there is none.
func (v *View) GroupID() ([]byte, error) {
	if id, err := v.groupName(groupIDField); len(id) > 0 || err != nil {
		return id, err
	}
	return v.groupName(v.groupProperty())
}

// groupProperty returns the application property that names the group where group-id does not.
func (v *View) groupProperty() field {
	if v.has(coreGroupIDProperty) && !v.has(groupIDProperty) {
		return coreGroupIDProperty
	}
	return groupIDProperty
}

// OrderingGroup returns JBM_ORDERING_GROUP_ID. It is empty if there is none.
func (v *View) OrderingGroup() ([]byte, error) { return v.groupName(orderingGroupProperty) }

func (v *View) groupName(source field) ([]byte, error) {
	switch item := v.item(source); {
	case item.Kind == amqp.KindNull:
		return nil, nil
	case !isText(item):
		return nil, fmt.Errorf("%s must be a string, and has the type %v", fieldNames[source], item.Kind)
	case len(item.Data) > policy.MaxGroupLength:
		return nil, fmt.Errorf("%s has %d bytes, and the limit is %d", fieldNames[source], len(item.Data), policy.MaxGroupLength)
	case !utf8.Valid(item.Data):
		return nil, fmt.Errorf("%s must be a string, and is not valid UTF-8", fieldNames[source])
	default:
		return item.Data, nil
	}
}

// ClosesGroup reports whether the group sequence is negative.
func (v *View) ClosesGroup() bool {
	sequence, _ := v.groupSequence()
	return sequence < 0
}

// groupSequence reads group-sequence as the signed int that JMS put there, or else the application
// property JMSXGroupSeq. Some clients write a zero group-sequence in every message.
func (v *View) groupSequence() (sequence int64, found bool) {
	if sequence := int32(v.integer(groupSequenceField)); sequence != 0 {
		return int64(sequence), true
	}
	return wholeNumber(v.item(groupSequenceProperty))
}

// DuplicateKey returns _AMQ_DUPL_ID: the bytes of a string, binary or uuid, or a number in decimal,
// so that its width does not matter. It is empty if there is none, or if it is spent.
func (v *View) DuplicateKey() ([]byte, error) {
	switch item := v.item(duplicateKeyProperty); {
	case item.Kind == amqp.KindNull, isSpentKey(item):
		return nil, nil
	case isText(item), item.Kind == amqp.KindBinary, item.Kind == amqp.KindUUID:
		return item.Data, nil
	case item.Kind.Unsigned():
		v.duplicateKey = strconv.AppendUint(v.duplicateKey[:0], item.Uint64(), 10)
	case item.Kind.Signed(), item.Kind == amqp.KindTimestamp:
		v.duplicateKey = strconv.AppendInt(v.duplicateKey[:0], item.Int64(), 10)
	case item.Kind == amqp.KindFloat, item.Kind == amqp.KindDouble:
		v.duplicateKey = strconv.AppendFloat(v.duplicateKey[:0], item.Float64(), 'f', -1, 64)
	default:
		return nil, fmt.Errorf("%s must be a string, binary, uuid or number, and has the type %v", duplicateKeyName, item.Kind)
	}
	return v.duplicateKey, nil
}

func isFraction(kind amqp.Kind) bool {
	return kind == amqp.KindFloat || kind == amqp.KindDouble ||
		kind == amqp.KindDecimal32 || kind == amqp.KindDecimal64 || kind == amqp.KindDecimal128
}

// wholeNumber reads any number, or a string of digits, as the nearest int64.
// Clients in languages without integer types, and people at command lines, send all of these.
func wholeNumber(item amqp.Item) (int64, bool) {
	switch {
	case item.Kind.Signed(), item.Kind == amqp.KindTimestamp:
		return item.Int64(), true
	case item.Kind.Unsigned():
		return int64(min(item.Uint64(), math.MaxInt64)), true
	case isFraction(item.Kind):
		number := item.Float64()
		if number >= 1<<63 {
			return math.MaxInt64, true
		}
		return int64(math.Round(max(number, math.MinInt64))), !math.IsNaN(number)
	case isText(item) && len(item.Data) <= len("-9223372036854775808"):
		number, err := strconv.ParseInt(string(item.Data), 10, 64)
		return number, err == nil
	default:
		return 0, false
	}
}
