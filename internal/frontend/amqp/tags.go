package amqpfront

import (
	"bytes"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
)

const maxTagSize = 32 // as AMQP says

type deliveryTag struct {
	bytes [maxTagSize]byte
	size  uint8
}

// deliveryTags holds the tags of a link's unanswered sends.
type deliveryTags struct {
	byID map[amqp.DeliveryID]deliveryTag
	// crowded says that a burst has grown the map.
	crowded bool
}

func (tags *deliveryTags) note(in *amqp.Incoming) {
	const keptTags = 8
	if in.Aborted {
		tags.forget(in.ID)
	} else if in.Tag != nil && len(in.Tag) <= maxTagSize {
		if tags.byID == nil {
			tags.byID = map[amqp.DeliveryID]deliveryTag{}
		}
		var tag deliveryTag
		tag.size = uint8(copy(tag.bytes[:], in.Tag))
		tags.byID[in.ID] = tag
		tags.crowded = tags.crowded || len(tags.byID) > keptTags
	}
}

func (tags *deliveryTags) forget(id amqp.DeliveryID) {
	if tags.byID == nil {
		return
	}
	delete(tags.byID, id)
	if tags.crowded && len(tags.byID) == 0 {
		*tags = deliveryTags{}
	}
}

// of returns nil for a send whose tag is not kept.
func (tags *deliveryTags) of(id amqp.DeliveryID) []byte {
	if tag, found := tags.byID[id]; found {
		return bytes.Clone(tag.bytes[:tag.size])
	}
	return nil
}

// errorAbout is WireError for the message with a tag, which may be nil.
func errorAbout(tag []byte, cause *broker.Error) *amqp.Error {
	converted := WireError(cause)
	if tag != nil {
		converted.Info = amqp.Fields{"delivery-tag": tag}
	}
	return converted
}
