package message

import "github.com/towline-mq/towline/internal/amqp"

// replyAddressName is the annotation that names the temporary destination of a reply on its way between
// brokers. The property "to" cannot serve: a sender need not set it, and a broker must not change it.
const replyAddressName = "x-opt-towline-to"

// AppendAddressed appends the whole of the view's bytes, with the reply address set.
func (v *View) AppendAddressed(destination []byte, address string) []byte {
	annotations := v.sections[annotationsSection]
	before := max(v.sections[headerSection].end, v.sections[deliveryAnnotationsSection].end)
	wire, start := amqp.BeginMap(amqp.AppendDescriptor(append(destination, v.wire[:before]...), annotationsSection.descriptor()))
	count := 1
	for key, pair := range pairsOf(v.elements(annotationsSection)) {
		if string(key) != replyAddressName {
			wire = append(wire, pair...)
			count++
		}
	}
	wire = amqp.AppendString(amqp.AppendSymbol(wire, replyAddressName), address)
	return append(amqp.EndMap(wire, start, count), v.wire[max(before, annotations.end):]...)
}

// ReplyAddress returns what AppendAddressed set, or nil.
func (v *View) ReplyAddress() []byte {
	for pairs := v.elements(annotationsSection); pairs.More(); {
		key, value := pairs.Next(), pairs.Next()
		if string(key.Data) == replyAddressName {
			return value.Data
		}
	}
	return nil
}
