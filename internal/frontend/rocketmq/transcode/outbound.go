package transcode

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/rocketmq"
)

// Outbound reads stored heads, and uses its memory again for each. The zero value is ready.
type Outbound struct {
	envelope message.Envelope
	// properties is the result so far, and text the room for one value.
	properties, text []byte
	err              error
	// native says that a RocketMQ client sent the message.
	native bool
}

// Describe fills in what a head says of a message: its flag, birth, count and properties. Those last until
// the next call. m must have its StoreTime. expires is in epoch milliseconds, or 0.
// An error says why RocketMQ's form cannot carry the message.
func (out *Outbound) Describe(m *rocketmq.Message, view *message.View, kind message.BodyKind, expires int64) error {
	view.ReadEnvelope(&out.envelope)
	out.native = readAnnotations(m, view)
	m.BornTime = cmp.Or(out.envelope.Created, m.StoreTime)
	out.properties = out.properties[:0]
	out.err = nil
	// Of two properties with one name the clients keep the later, so each step overrules those before it.
	out.add(rocketmq.UniqueKeyProperty, message.BareID(out.envelope.ID))
	out.addContentType(kind)
	out.addApplicationProperties(view)
	out.addHeaders(expires)
	out.envelope = message.Envelope{}
	size := len(out.properties) - 1 // the last separator can be left out
	if out.err == nil && size > rocketmq.MaxPropertiesSize {
		out.err = fmt.Errorf("its properties take more than the %d bytes that RocketMQ's protocol allows", rocketmq.MaxPropertiesSize)
	}
	// A message whose properties are at the limit must still arrive, even if it cannot then be replied to.
	if named := rocketmq.AppendProperty(out.properties, rocketmq.ClusterProperty, ClusterName); len(named) <= rocketmq.MaxPropertiesSize {
		out.properties = named
	}
	m.Properties = out.properties[:min(len(out.properties), rocketmq.MaxPropertiesSize)]
	return out.err
}

// Trim lets go of the room that long properties have taken.
func (out *Outbound) Trim() {
	const kept = 2 << 10
	if cap(out.properties) > kept || cap(out.text) > kept {
		*out = Outbound{}
	}
}

// readAnnotations takes nothing on trust, since any protocol can set them. It reports whether there is a born host.
func readAnnotations(m *rocketmq.Message, view *message.View) (native bool) {
	m.Flag = 0
	m.ReconsumeTimes = 0
	m.BornHost = rocketmq.NoHost
	for pairs := view.Annotations(); pairs.More(); {
		key, value := pairs.Next(), pairs.Next()
		switch name := key.Data; {
		case string(name) == flagAnnotation && value.Kind.Signed():
			m.Flag = int32(value.Int64())
		case string(name) == reconsumeTimesAnnotation && value.Kind.Signed():
			m.ReconsumeTimes = max(int32(value.Int64()), 0)
		case string(name) == bornHostAnnotation && rocketmq.Host(value.Data).Valid():
			m.BornHost = value.Data
			native = true
		}
	}
	return native
}

func (out *Outbound) addContentType(kind message.BodyKind) {
	if kind == message.JSONBody {
		out.properties = rocketmq.AppendProperty(out.properties, contentTypeProperty, "application/json")
	} else {
		out.add(contentTypeProperty, out.envelope.ContentType)
	}
}

func (out *Outbound) addApplicationProperties(view *message.View) {
	for pairs := view.Properties(); pairs.More() && len(out.properties) <= rocketmq.MaxPropertiesSize+1; {
		name := pairs.Bytes()
		value := out.textOf(pairs.Raw())
		if len(name) == 0 || len(value) == 0 {
			continue
		}
		if rocketmq.HasSeparator(name) || !out.carries(value) {
			out.refuseSeparator(string(name))
		}
		out.properties = rocketmq.AppendProperty(out.properties, name, value)
	}
}

// textOf spells a value as every protocol does that has only text. A null has none.
func (out *Outbound) textOf(encoded []byte) []byte {
	cursor := amqp.NewCursor(encoded)
	switch item := cursor.Next(); {
	case item.Kind == amqp.KindString, item.Kind == amqp.KindSymbol:
		return item.Data
	case item.Kind == amqp.KindNull:
		return nil
	case item.Kind < amqp.KindBinary:
		out.text = message.AppendScalar(out.text[:0], item)
	default:
		text, _ := message.Property{Value: amqp.Encoded(encoded)}.Text()
		out.text = append(out.text[:0], text...)
	}
	return out.text
}

func (out *Outbound) addHeaders(expires int64) {
	e := &out.envelope
	out.add(correlationIDProperty, e.CorrelationID)
	out.add(typeProperty, e.Subject)
	out.add(message.GroupIDProperty, e.GroupID)
	if len(e.ReplyTo) > 0 {
		out.add(replyToProperty, out.replyTo())
	}
	if e.GroupSequence != 0 {
		out.addNumber(message.GroupSequenceProperty, int64(e.GroupSequence))
	}
	if e.Priority != message.DefaultPriority {
		out.addNumber(priorityProperty, int64(e.Priority))
	}
	if expires != 0 {
		out.addNumber(expirationProperty, expires)
	}
}

// replyTo names the address with its kind. It passes on one that the broker cannot read, since that may mean something to the application.
func (out *Outbound) replyTo() []byte {
	e, kind := &out.envelope, broker.Queue
	if e.ReplyToKind == message.Topic || e.ReplyToKind == message.TemporaryTopic {
		kind = broker.Topic
	}
	address, refusal := broker.ParseAddress(string(e.ReplyTo), kind)
	if refusal != nil || address.Name != string(e.ReplyTo) {
		return e.ReplyTo
	}
	return []byte(kind.Prefixed(address.Name))
}

func (out *Outbound) addNumber(name string, number int64) {
	out.text = strconv.AppendInt(out.text[:0], number, 10)
	out.add(name, out.text)
}

func (out *Outbound) add(name string, value []byte) {
	if !out.carries(value) {
		out.refuseSeparator(name)
	}
	if len(value) > 0 {
		out.properties = rocketmq.AppendProperty(out.properties, name, value)
	}
}

// carries lets a RocketMQ client's value come back as RocketMQ would give it. The Java client reads one with the
// byte 1, and the Go client drops it without a word.
func (out *Outbound) carries(value []byte) bool {
	if out.native {
		return !rocketmq.EndsValue(value)
	}
	return !rocketmq.HasSeparator(value)
}

func (out *Outbound) refuseSeparator(name string) {
	out.err = fmt.Errorf("its property %.100q has the byte 1 or 2, by which RocketMQ's protocol separates properties", name)
}
