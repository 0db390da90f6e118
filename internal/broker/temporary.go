package broker

import (
	"encoding/base64"
	"hash/crc32"
	"strings"
)

// TemporarySlots has a digit for each lane that the replies to one broker may take.
const TemporarySlots = "0123456789abcdef"

// labelMark stands before a label, where other temporary destinations have a secret. No secret has it.
const labelMark = "-_"

// Tag stands for a broker, or a whole cluster, in names that clients see.
type Tag string

// IsTemporary reports whether a name is that of a temporary destination.
func IsTemporary(name string) bool { return strings.HasPrefix(name, TemporaryPrefix) }

// TemporaryName returns the name of the temporary destination that a client calls by a label of its own. It
// depends on nothing else, so a client that reconnects gets the replies to its earlier requests.
func (t Tag) TemporaryName(label string) string {
	slot := crc32.ChecksumIEEE([]byte(label)) % uint32(len(TemporarySlots))
	return TemporaryPrefix + string(t) + "-" + TemporarySlots[slot:slot+1] + labelMark + base64.RawURLEncoding.EncodeToString([]byte(label))
}

// LabelOf undoes TemporaryName. Any other name has no label.
func (t Tag) LabelOf(name string) (label string, found bool) {
	_, encoded, _ := strings.Cut(name, labelMark)
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || t.TemporaryName(string(decoded)) != name {
		return "", false
	}
	return string(decoded), true
}
