package message

// topicName is the delivery annotation that names the topic of a message in a wildcard subscription. The
// property "to" cannot always serve, as for a reply. No receiver sees it, since AppendHead drops that section.
const topicName = "x-opt-towline-topic"

// TopicSeparator stands between the topics of a message that was sent to several. No name has it.
const TopicSeparator = "\n"

// Topic returns what AppendWithTopic set, or else the address that the message names.
func (v *View) Topic() []byte {
	for pairs := v.elements(deliveryAnnotationsSection); pairs.More(); {
		key, value := pairs.Next(), pairs.Next()
		if string(key.Data) == topicName {
			return value.Data
		}
	}
	return v.To()
}

// AppendWithTopic appends the whole of the view's bytes, with the topic in place of their delivery annotations.
func (v *View) AppendWithTopic(wire []byte, topic string) []byte {
	return v.appendWithNotes(wire, topic, v.SentToComposite())
}

func (v *View) appendWithNotes(wire []byte, topic string, composite bool) []byte {
	headerEnd := v.sections[headerSection].end
	wire = appendNotes(append(wire, v.wire[:headerEnd]...), topic, composite)
	return append(wire, v.wire[max(headerEnd, v.sections[deliveryAnnotationsSection].end):]...)
}
