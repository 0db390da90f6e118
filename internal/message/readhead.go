package message

import "github.com/towline-mq/towline/internal/amqp"

// ReadHead replaces head by the message's, and reuses its two slices. The result shares no memory with
// the wire bytes. Text fields are not checked to be UTF-8, and a value that cannot be decoded stays
// an amqp.Encoded. Delivery annotations and annotations with a numeric key are left out.
func (v *View) ReadHead(head *Head) {
	*head = Head{
		Durable:       v.Durable(),
		Priority:      v.Priority(),
		TTL:           v.integer(ttlField),
		DeliveryCount: v.DeliveryCount(),

		Class:       v.Class(),
		ToKind:      v.DestinationKind(),
		Annotations: head.Annotations[:0],

		ID:              v.value(messageIDField),
		CorrelationID:   v.value(correlationIDField),
		UserID:          v.copyText(userIDField),
		To:              v.copyText(toField),
		ReplyTo:         v.copyText(replyToField),
		Subject:         v.copyText(subjectField),
		ContentType:     v.copyText(contentTypeField),
		ContentEncoding: v.copyText(contentEncodingField),
		Expires:         v.integer(expiryField),
		Created:         v.integer(creationField),
		GroupID:         v.copyText(groupIDField),
		ReplyToGroupID:  v.copyText(replyToGroupIDField),
		GroupSequence:   int32(v.integer(groupSequenceField)),

		Properties: head.Properties[:0],
	}
	head.DeliveryTime, _ = wholeNumber(v.item(deliveryTimeAnnotation))
	head.DeliveryDelay, _ = wholeNumber(v.item(deliveryDelayAnnotation))
	v.readAnnotations(head)
	for pairs := v.elements(applicationSection); pairs.More(); {
		name := string(pairs.Bytes())
		head.Properties = append(head.Properties, Property{name, decodeOrKeep(pairs.Raw())})
	}
}

// readAnnotations reads the annotations that have no field of their own.
func (v *View) readAnnotations(head *Head) {
	for pairs := v.elements(annotationsSection); pairs.More(); {
		key := pairs.Next()
		switch known := fieldNamed(annotationsSection, key.Data); {
		case !isText(key), known != noField && known != scheduleAnnotation:
			pairs.Skip()
		case string(key.Data) == replyKindName:
			head.ReplyToKind = destinationKindOf(pairs.Next())
		default:
			head.Annotations = append(head.Annotations, Property{string(key.Data), decodeOrKeep(pairs.Raw())})
		}
	}
}

func (v *View) copyText(wanted field) string {
	item := v.item(wanted)
	if !isText(item) && item.Kind != amqp.KindBinary {
		return ""
	}
	return string(item.Data)
}

func (v *View) value(wanted field) any {
	if !v.has(wanted) {
		return nil
	}
	cursor := amqp.NewCursor(v.wire[v.fields[wanted]:])
	return decodeOrKeep(cursor.Raw())
}

func decodeOrKeep(encoded []byte) any {
	value, _, err := amqp.Decode(encoded)
	if err != nil {
		return append(amqp.Encoded(nil), encoded...)
	}
	return value
}
