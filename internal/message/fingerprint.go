package message

import (
	"hash/crc32"

	"github.com/towline-mq/towline/internal/amqp"
)

// Fingerprint is the same for a message and its resend, and differs between different messages, barring a
// 64-bit collision. It is no defence against a sender who wants one. A view of a head alone covers no body.
//
// It leaves out what a client renews on each send: times, _AMQ_DUPL_ID, the message id of a JMS message,
// and the order of a map's pairs.
func (v *View) Fingerprint() uint64 {
	var sum uint64
	for _, part := range [...]field{messageIDField, subjectField, correlationIDField, groupIDField, groupSequenceField} {
		if v.has(part) && (part != messageIDField || !v.has(messageTypeAnnotation)) {
			value := amqp.NewCursor(v.wire[v.fields[part]:])
			sum = mix(mix(sum, uint64(part)), digest(&value, 0))
		}
	}
	var properties uint64
	for pairs := v.elements(applicationSection); pairs.More(); {
		key := pairs.Bytes()
		value := digest(&pairs, 0)
		if string(key) != duplicateKeyName {
			properties += mix(digestBytes(key), value)
		}
	}
	sum = mix(sum, properties)
	for body := amqp.NewCursor(v.wire[v.body:]); body.More(); {
		descriptor, value := body.Descriptor(), digest(&body, 0)
		if descriptor != amqp.DescriptorFooter {
			sum = mix(mix(sum, descriptor), value)
		}
	}
	return sum
}

// maxDigestDepth bounds both the recursion and how often a malformed body is read again.
const maxDigestDepth = 8

// digest passes one value and hashes it. It looks inside lists and maps, because a client may
// encode the same map in another order each time.
func digest(cursor *amqp.Cursor, depth int) uint64 {
	kind, encoded := cursor.Kind(), cursor.Raw()
	if kind != amqp.KindMap && kind != amqp.KindList || depth == maxDigestDepth {
		return digestBytes(encoded)
	}
	whole := amqp.NewCursor(encoded)
	elements := enter(&whole)
	var sum uint64
	for elements.More() {
		if kind == amqp.KindMap {
			sum += mix(digest(&elements, depth+1), digest(&elements, depth+1))
		} else {
			sum = mix(sum, digest(&elements, depth+1))
		}
	}
	if elements.Err() != nil || len(elements.Rest()) > 0 {
		return digestBytes(encoded)
	}
	return mix(sum, uint64(kind))
}

// digestBytes joins two CRCs with different polynomials, both of which processors compute in hardware.
func digestBytes(data []byte) uint64 {
	castagnoli := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	return mix(uint64(castagnoli)<<32|uint64(crc32.ChecksumIEEE(data)), uint64(len(data)))
}

// mix folds next into sum. It is not linear, so adding up its results does not let differences cancel.
func mix(sum, next uint64) uint64 {
	const multiplier = 0x9e3779b97f4a7c15 // 2^64 over the golden ratio
	sum = (sum + 1) * multiplier
	sum = (sum ^ sum>>32 ^ next) * multiplier
	return sum ^ sum>>29
}
