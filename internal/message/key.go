package message

import (
	"bytes"

	"github.com/towline-mq/towline/internal/amqp"
)

// A duplicate key guards one send. A consumer that sends a message on makes another send, which the
// first one's key must not drop, unless the application chose that key and so knows of it.
//
// A key that one of Towline's libraries generated starts with the library's prefix. It is delivered with
// spentMarker behind the prefix, and such a key is no key on arrival. It is not removed, because the
// Java library recognises its own stamps by the key's two ends.
const (
	spentMarker = "spent:"

	// originKeyName is where a dead letter has the key that its application chose.
	originKeyName = "TOWLINE_ORIG_DUPL_ID"
)

// splitGeneratedKey returns an empty prefix for a key that no library generated.
func splitGeneratedKey(key amqp.Item) (prefix string, rest []byte) {
	for _, prefix := range [...]string{amqp.JavaKeyPrefix, amqp.GoKeyPrefix} {
		if isText(key) && hasPrefix(key.Data, prefix) {
			return prefix, key.Data[len(prefix):]
		}
	}
	return "", nil
}

func isSpentKey(key amqp.Item) bool {
	_, rest := splitGeneratedKey(key)
	return hasPrefix(rest, spentMarker)
}

// keyChange is what a delivery does with a message's duplicate key.
type keyChange uint8

const (
	keepKey keyChange = iota
	spendKey
	renameKey
)

func (c *Changes) keyChange(v *View) keyChange {
	if !v.has(duplicateKeyProperty) || (c.ToBroker && !c.dead()) {
		return keepKey
	}
	change := v.keyChangeOnLeaving()
	if change == renameKey && !c.dead() {
		return keepKey
	}
	return change
}

// keyChangeOnLeaving is for a message that the broker itself sends elsewhere, as it does a dead letter.
func (v *View) keyChangeOnLeaving() keyChange {
	if !v.has(duplicateKeyProperty) {
		return keepKey
	}
	key := v.item(duplicateKeyProperty)
	switch prefix, _ := splitGeneratedKey(key); {
	case prefix == "":
		return renameKey
	case isSpentKey(key):
		return keepKey
	default:
		return spendKey
	}
}

// mayHaveKeyOrSchedule is false only for encoded properties without a duplicate key or a scheduling property.
func mayHaveKeyOrSchedule(properties []byte) bool { return bytes.Contains(properties, []byte("AMQ_")) }

// spentKey returns the delivered form of a generated key. It is valid until the next call.
func (v *View) spentKey() []byte {
	prefix, rest := splitGeneratedKey(v.item(duplicateKeyProperty))
	v.spentKeyText = append(append(append(v.spentKeyText[:0], prefix...), spentMarker...), rest...)
	return v.spentKeyText
}

// appendChangedKey appends the one pair that takes the place of the duplicate key.
func (v *View) appendChangedKey(head []byte, change keyChange) []byte {
	if change == spendKey {
		return amqp.AppendString(amqp.AppendString(head, duplicateKeyName), v.spentKey())
	}
	value := amqp.NewCursor(v.wire[v.fields[duplicateKeyProperty]:])
	return append(amqp.AppendString(head, originKeyName), value.Raw()...)
}

// GuardsOrSchedules reports whether a property is a duplicate key or puts a message off, and so is meant for one send only.
func GuardsOrSchedules(name []byte) bool {
	return string(name) == duplicateKeyName || string(name) == scheduledDeliveryName || isScheduling(name)
}
