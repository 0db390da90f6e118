package message

import (
	"bytes"

	"github.com/towline-mq/towline/internal/amqp"
)

// compositeName is the delivery annotation of a message whose "to" lists the destinations that it was sent to.
// Untouched looks for that section anyway, so other messages pay nothing for it. Only another broker gets it.
const compositeName = "x-opt-towline-composite"

// SentToComposite reports whether the message comes from AppendAsComposite, and its "to" is a list.
func (v *View) SentToComposite() bool {
	for key := range pairsOf(v.elements(deliveryAnnotationsSection)) {
		if string(key) == compositeName {
			return bytes.IndexByte(v.To(), ',') >= 0
		}
	}
	return false
}

// AppendAsComposite is AppendWithTopic for a message that is sent to a composite. The topics may be empty.
func (v *View) AppendAsComposite(wire []byte, topics string) []byte {
	return v.appendWithNotes(wire, topics, true)
}

// NamesUnder reports whether the name in "to", whatever its kind, starts with a prefix.
func (v *View) NamesUnder(prefix string) bool {
	name, _ := cutKind(v.To())
	return bytes.HasPrefix(name, []byte(prefix))
}

// appendNotes appends the delivery annotations that the broker stores with a message.
func appendNotes(wire []byte, topic string, composite bool) []byte {
	wire, start := amqp.BeginMap(amqp.AppendDescriptor(wire, deliveryAnnotationsSection.descriptor()))
	count := 0
	if topic != "" {
		wire = amqp.AppendString(amqp.AppendSymbol(wire, topicName), topic)
		count++
	}
	if composite {
		wire = amqp.AppendBool(amqp.AppendSymbol(wire, compositeName), true)
		count++
	}
	return amqp.EndMap(wire, start, count)
}
