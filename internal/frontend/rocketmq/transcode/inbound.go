package transcode

import (
	"bytes"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/rocketmq"
)

// Purpose says why a message is sent.
type Purpose uint8

// The purposes. A copy has no duplicate key and no schedule, since those were for the first send.
const (
	Original Purpose = iota
	// Retry is a copy for another attempt.
	Retry
	// DeadLetter is a copy that neither waits nor expires.
	DeadLetter
)

// Sent is all of a message but its body, as a client sends it. Times are epoch milliseconds.
type Sent struct {
	Topic []byte
	// Queue is negative for any.
	Queue                int32
	Flag, ReconsumeTimes int32
	BornTime, Now        int64
	BornHost             rocketmq.Host
	Properties           []byte
	Purpose              Purpose
	// Class is BytesMessage, unless the body is one that another protocol sent.
	Class message.Class
}

// Inbound makes stored heads, and uses its memory again for each. The zero value is ready.
type Inbound struct {
	envelope    message.Envelope
	properties  []rocketmq.Field
	annotations message.Pairs
	delay       delay
}

// AppendHead appends the sections before the body.
func (in *Inbound) AppendHead(wire []byte, sent *Sent) ([]byte, *broker.Error) {
	if len(sent.Properties) > rocketmq.MaxPropertiesSize {
		return wire, broker.Refuse(broker.TooLarge, "the properties have %d bytes, and the limit is %d", len(sent.Properties), rocketmq.MaxPropertiesSize)
	}
	if !utf8.Valid(sent.Properties) {
		return wire, broker.Refuse(broker.Invalid, "a property is not UTF-8: put binary data in the body, or encode it as text")
	}
	in.envelope = message.Envelope{
		Durable: true, Priority: message.DefaultPriority, Class: sent.Class,
		To: sent.Topic, ToKind: message.Topic, Created: max(sent.BornTime, 0),
	}
	in.properties = in.properties[:0]
	in.delay = delay{}
	for name, value := range rocketmq.Properties(sent.Properties) {
		if refusal := in.take(name, value, sent.Purpose); refusal != nil {
			return wire, refusal
		}
	}
	due, refusal := in.delay.due(sent.Now)
	if refusal != nil {
		return wire, refusal
	}
	if sent.Purpose == DeadLetter {
		due = 0
		in.envelope.Expires = 0
	}
	in.annotate(sent, due)
	return in.appendProperties(in.envelope.AppendAnnotated(wire, in.annotations)), nil
}

// AppendRefusedHead is for a message that AppendHead has refused. Of the properties it keeps only a sound ordering group.
func (in *Inbound) AppendRefusedHead(wire []byte, sent *Sent) []byte {
	bare := Sent{Topic: sent.Topic, Queue: sent.Queue, Class: sent.Class}
	if group := rocketmq.Property(sent.Properties, message.OrderingGroupProperty); len(group) <= policy.MaxGroupLength && utf8.Valid(group) {
		bare.Properties = rocketmq.AppendProperty(nil, message.OrderingGroupProperty, group)
	}
	wire, _ = in.AppendHead(wire, &bare)
	return wire
}

// Trim lets go of the last message, and of the room that many properties have taken.
func (in *Inbound) Trim() {
	const keptProperties = 32
	in.envelope = message.Envelope{}
	in.delay = delay{}
	clear(in.properties[:cap(in.properties)])
	if cap(in.properties) > keptProperties {
		in.properties = nil
	}
}

// take puts a property in its header, or keeps it as it is.
func (in *Inbound) take(name, value []byte, purpose Purpose) (refusal *broker.Error) {
	e := &in.envelope
	var number int64
	switch string(name) {
	case rocketmq.WaitProperty, rocketmq.ClusterProperty:
		// Every send waits for the disk, and every message is given the cluster's name as it leaves.
	case rocketmq.HalfProperty:
		// A consumer that sent the message on would else make a half message of it, which nobody decides.
	case rocketmq.UniqueKeyProperty:
		e.ID = value
	case correlationIDProperty:
		e.CorrelationID = value
	case typeProperty:
		e.Subject = value
	case replyToProperty:
		refusal = in.takeReplyTo(value)
	case priorityProperty:
		number, refusal = parseNumber(name, value, 0, message.MaxPriority)
		e.Priority = uint8(number)
	case expirationProperty:
		e.Expires, refusal = parseNumber(name, value, 0, math.MaxInt64)
	case message.GroupIDProperty:
		e.GroupID = value
	case message.GroupSequenceProperty:
		number, refusal = parseNumber(name, value, math.MinInt32, math.MaxInt32)
		e.GroupSequence = int32(number)
	default:
		if purpose == Original || !message.GuardsOrSchedules(name) {
			in.delay.note(name, value)
			in.properties = append(in.properties, rocketmq.Field{Name: name, Value: value})
		}
	}
	return refusal
}

func (in *Inbound) takeReplyTo(value []byte) *broker.Error {
	address, refusal := broker.ParseAddress(string(value), broker.Queue)
	if refusal != nil {
		return broker.Refuse(broker.Invalid, "the property %s is no address: %v", replyToProperty, refusal)
	}
	e := &in.envelope
	e.ReplyTo = []byte(address.Name)
	if address.Group != "" || address.Composite || address.Wants != nil {
		e.ReplyTo = value
	}
	switch temporary := broker.IsTemporary(address.Name); {
	case address.Kind == broker.Topic && temporary:
		e.ReplyToKind = message.TemporaryTopic
	case address.Kind == broker.Topic:
		e.ReplyToKind = message.Topic
	case temporary:
		e.ReplyToKind = message.TemporaryQueue
	default:
		e.ReplyToKind = message.Queue
	}
	return nil
}

func parseNumber[T string | []byte](name T, value []byte, least, most int64) (int64, *broker.Error) {
	number, valid := rocketmq.ParseNumber(value)
	if !valid || number < least || number > most {
		return 0, broker.Refuse(broker.Invalid, "the property %s must be a whole number from %d to %d, and is %.40q", string(name), least, most, value)
	}
	return number, nil
}

func (in *Inbound) annotate(sent *Sent, due int64) {
	pairs := &in.annotations
	*pairs = message.Pairs{Encoded: pairs.Encoded[:0]}
	key := func(name string) []byte {
		pairs.Count++
		return amqp.AppendSymbol(pairs.Encoded, name)
	}
	if sent.Queue >= 0 {
		pairs.Encoded = amqp.AppendInt(key(message.PartitionAnnotation), sent.Queue)
	}
	if due != 0 {
		pairs.Encoded = amqp.AppendLong(key(message.DeliveryTimeAnnotation), due)
	}
	if sent.Flag != 0 {
		pairs.Encoded = amqp.AppendInt(key(flagAnnotation), sent.Flag)
	}
	if sent.ReconsumeTimes > 0 {
		pairs.Encoded = amqp.AppendInt(key(reconsumeTimesAnnotation), sent.ReconsumeTimes)
	}
	if len(sent.BornHost) > 0 {
		pairs.Encoded = amqp.AppendBinary(key(bornHostAnnotation), sent.BornHost)
	}
}

// appendProperties keeps the last of two with one name, as the clients do.
func (in *Inbound) appendProperties(wire []byte) []byte {
	if len(in.properties) == 0 {
		return wire
	}
	const few = 16
	if len(in.properties) > few {
		slices.SortStableFunc(in.properties, func(a, b rocketmq.Field) int { return bytes.Compare(a.Name, b.Name) })
	}
	wire, start := amqp.BeginMap(amqp.AppendDescriptor(wire, amqp.DescriptorApplicationProperties))
	count := 0
	for index, each := range in.properties {
		// Where they are sorted, the next is the only one that can have the same name.
		later := in.properties[index+1 : min(index+few, len(in.properties))]
		if !slices.ContainsFunc(later, func(other rocketmq.Field) bool { return bytes.Equal(other.Name, each.Name) }) {
			wire = amqp.AppendString(amqp.AppendString(wire, each.Name), each.Value)
			count++
		}
	}
	return amqp.EndMap(wire, start, count)
}
