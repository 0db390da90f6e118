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
type deliveryTags map[amqp.DeliveryID]deliveryTag

func (tags *deliveryTags) note(in *amqp.Incoming) {
	if in.Aborted {
		delete(*tags, in.ID)
	} else if in.Tag != nil && len(in.Tag) <= maxTagSize {
		if *tags == nil {
			*tags = deliveryTags{}
		}
		var tag deliveryTag
		tag.size = uint8(copy(tag.bytes[:], in.Tag))
		(*tags)[in.ID] = tag
	}
}

// of returns nil for a send whose tag is not kept.
func (tags *deliveryTags) of(id amqp.DeliveryID) []byte {
	if tag, found := (*tags)[id]; found {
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
