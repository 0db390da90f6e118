package broker

import (
	"crypto/sha256"
	"encoding/base64"
	"hash/crc32"
	"strings"
)

// TemporarySlots has a digit for each lane that the replies to one broker may take.
const TemporarySlots = "0123456789abcdef"

// labelMark stands before a label, where other temporary destinations have a secret. No secret has it.
const labelMark = "-_"

// userDigestSize is in bytes, and enough that nobody can find a second name for a digest.
const userDigestSize = 15

// Tag stands for a broker, or a whole cluster, in names that clients see.
type Tag string

// IsTemporary reports whether a name is that of a temporary destination.
func IsTemporary(name string) bool { return strings.HasPrefix(name, TemporaryPrefix) }

// Labels names the temporary destinations that one user's clients call by labels of their own. A name depends only on
// the broker, the user and the label. So a client that reconnects gets the replies to its earlier requests, and
// another user who chooses the same label meanwhile gets another destination.
type Labels struct {
	tag Tag
	// mark is the labelMark and a digest of the user's name.
	mark string
}

// LabelsOf returns a user's.
func (t Tag) LabelsOf(user string) Labels {
	digest := sha256.Sum256([]byte(string(t) + user))
	return Labels{tag: t, mark: labelMark + base64.RawURLEncoding.EncodeToString(digest[:userDigestSize])}
}

// TemporaryName returns the name that a label stands for.
func (l Labels) TemporaryName(label string) string {
	slot := crc32.ChecksumIEEE([]byte(label)) % uint32(len(TemporarySlots))
	return TemporaryPrefix + string(l.tag) + "-" + TemporarySlots[slot:slot+1] + l.mark + base64.RawURLEncoding.EncodeToString([]byte(label))
}

// LabelOf undoes TemporaryName. Any other name has no label, and neither has another user's.
func (l Labels) LabelOf(name string) (label string, found bool) {
	_, encoded, _ := strings.Cut(name, l.mark)
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || l.TemporaryName(string(decoded)) != name {
		return "", false
	}
	return string(decoded), true
}
