// Package transcode converts messages between OpenWire and the stored encoding, so that ActiveMQ's client and
// Qpid JMS show the same message. Inbound goes one way, and Outbound the other.
//
// A compressed body is inflated as it enters. A serialised object is never opened. A stored value that
// OpenWire lacks becomes the nearest type that holds it exactly, or else text, and a stored body that is no JMS
// body becomes JSON in a TextMessage, as it does for STOMP.
package transcode

import (
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/openwire"
)

// Names translates the destinations that a message mentions. It is never asked about an absent one.
type Names interface {
	// Address returns what is stored for a destination.
	Address(openwire.Destination) (address string, kind message.DestinationKind)
	// Destination returns what a client is shown of a stored address, which it must not keep. The kind may
	// be Unspecified, and the result zero.
	Destination(address []byte, kind message.DestinationKind) openwire.Destination
	// Origin is Destination for the address that a message was sent to, which is now read at another. It is
	// zero if both mean the same.
	Origin(address []byte, kind message.DestinationKind, at openwire.Destination) openwire.Destination
}

const (
	bytesContentType  = "application/octet-stream"
	objectContentType = "application/x-java-serialized-object"
	// contentTypeProperty is how ActiveMQ shows JMS the content type of a STOMP message, and the other way round.
	contentTypeProperty = "content-type"

	// keptScratch is the most that a buffer keeps after Release.
	keptScratch = 1 << 10
)

var classes = [...]message.Class{
	openwire.TypeBareMessage:   message.PlainMessage,
	openwire.TypeBytesMessage:  message.BytesMessage,
	openwire.TypeMapMessage:    message.MapMessage,
	openwire.TypeObjectMessage: message.ObjectMessage,
	openwire.TypeStreamMessage: message.StreamMessage,
	openwire.TypeTextMessage:   message.TextMessage,
	openwire.TypeBlobMessage:   message.NoClass,
}

var messageTypes = [...]openwire.Type{
	message.PlainMessage:  openwire.TypeBareMessage,
	message.BytesMessage:  openwire.TypeBytesMessage,
	message.MapMessage:    openwire.TypeMapMessage,
	message.ObjectMessage: openwire.TypeObjectMessage,
	message.StreamMessage: openwire.TypeStreamMessage,
	message.TextMessage:   openwire.TypeTextMessage,
}

func trimmed(scratch []byte) []byte {
	if cap(scratch) > keptScratch {
		return nil
	}
	return scratch[:0]
}
