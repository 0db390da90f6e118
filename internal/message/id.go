package message

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/towline-mq/towline/internal/amqp"
)

// The markers by which Qpid JMS keeps an id's AMQP type in its string form.
const (
	idPrefix       = "ID:"
	stringMarker   = "ID:AMQP_STRING:"
	noPrefixMarker = "ID:AMQP_NO_PREFIX:"
	uuidMarker     = "ID:AMQP_UUID:"
	ulongMarker    = "ID:AMQP_ULONG:"
	binaryMarker   = "ID:AMQP_BINARY:"
)

// JMSMessageID returns the id as Qpid JMS shows it. It is empty if the message has none of a legal type.
func (h *Head) JMSMessageID() string { return spellID(h.ID, messageIDField) }

// JMSCorrelationID returns the correlation id as Qpid JMS shows it, or the empty string.
func (h *Head) JMSCorrelationID() string { return spellID(h.CorrelationID, correlationIDField) }

// ParseID returns the id that a JMS spelling stands for, so that a reply's correlation id has the
// type of its request's id. Any other text stands for itself.
func ParseID(spelling string) any {
	for _, marker := range [...]string{stringMarker, noPrefixMarker} {
		if text, found := strings.CutPrefix(spelling, marker); found {
			return text
		}
	}
	if digits, found := strings.CutPrefix(spelling, ulongMarker); found {
		if number, err := strconv.ParseUint(digits, 10, 64); err == nil {
			return number
		}
	}
	if digits, found := strings.CutPrefix(spelling, binaryMarker); found {
		if data, err := hex.DecodeString(digits); err == nil {
			return data
		}
	}
	if digits, found := strings.CutPrefix(spelling, uuidMarker); found {
		data, err := hex.DecodeString(strings.ReplaceAll(digits, "-", ""))
		if err == nil && len(data) == len(amqp.UUID{}) {
			return amqp.UUID(data)
		}
	}
	return spelling
}

// BareID returns the text of a message id, without what its JMS spelling has in front only for want of "ID:".
func BareID(spelling []byte) []byte { return bytes.TrimPrefix(spelling, []byte(noPrefixMarker)) }

func spellID(id any, which field) string {
	if text, isString := id.(string); isString {
		return textMarker(text, which) + text
	}
	encoded, _ := amqp.AppendValue(nil, id) // an id that cannot be encoded has no spelling
	cursor := amqp.NewCursor(encoded)
	return string(appendID(nil, cursor.Next(), which))
}

// appendID appends an id's JMS spelling, or nothing if an id cannot have the item's type.
func appendID(text []byte, id amqp.Item, which field) []byte {
	switch {
	case isText(id):
		return append(append(text, textMarker(id.Data, which)...), id.Data...)
	case id.Kind == amqp.KindUUID:
		return appendUUID(append(text, uuidMarker...), id.Data)
	case id.Kind.Unsigned():
		return strconv.AppendUint(append(text, ulongMarker...), id.Uint64(), 10)
	case id.Kind == amqp.KindBinary:
		return appendUpperHex(append(text, binaryMarker...), id.Data)
	default:
		return text
	}
}

// textMarker returns what the JMS spelling has in front of an id that is text.
func textMarker[T string | []byte](id T, which field) string {
	switch {
	case hasMarker(id):
		return stringMarker
	case which == correlationIDField || hasPrefix(id, idPrefix):
		return ""
	default:
		return noPrefixMarker
	}
}

func hasPrefix[T string | []byte](text T, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

func hasMarker[T string | []byte](id T) bool {
	for _, marker := range [...]string{stringMarker, noPrefixMarker, uuidMarker, ulongMarker, binaryMarker} {
		if hasPrefix(id, marker) {
			return true
		}
	}
	return false
}

func appendUUID(text, uuid []byte) []byte {
	for _, size := range [...]int{4, 2, 2, 2} {
		text = append(hex.AppendEncode(text, uuid[:size]), '-')
		uuid = uuid[size:]
	}
	return hex.AppendEncode(text, uuid)
}

func appendUpperHex(text, data []byte) []byte {
	const digits = "0123456789ABCDEF"
	for _, b := range data {
		text = append(text, digits[b>>4], digits[b&0xf])
	}
	return text
}
