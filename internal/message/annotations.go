package message

import (
	"errors"
	"fmt"
	"iter"

	"github.com/towline-mq/towline/internal/amqp"
)

var errAnnotationKey = errors.New("a key is not a symbol")

// MergeAnnotations returns one encoded map with the pairs of two, in memory of its own, or nil if it
// has none. Where keys are equal the last pair counts. earlier is nil, or the result of an earlier call.
func MergeAnnotations(earlier, later []byte, maxSize int) ([]byte, error) {
	if len(later) > maxSize {
		return nil, fmt.Errorf("they have %d bytes, and the limit is %d", len(later), maxSize)
	}
	if err := checkAnnotations(later); err != nil {
		return nil, err
	}
	var pairs [][]byte
	places := map[string]int{}
	for _, encoded := range [...][]byte{earlier, later} {
		for key, pair := range pairsOf(mapCursor(encoded)) {
			if place, found := places[string(key)]; found {
				pairs[place] = pair
				continue
			}
			places[string(key)] = len(pairs)
			pairs = append(pairs, pair)
		}
	}
	if len(pairs) == 0 {
		return nil, nil
	}
	merged, start := amqp.BeginMap(nil)
	for _, pair := range pairs {
		merged = append(merged, pair...)
	}
	merged = amqp.EndMap(merged, start, len(pairs))
	if len(merged) > maxSize {
		return nil, fmt.Errorf("with the earlier ones they have %d bytes, and the limit is %d", len(merged), maxSize)
	}
	return append(make([]byte, 0, len(merged)), merged...), nil
}

// checkAnnotations decodes every value, since a map that its next receiver cannot read would spoil the message.
func checkAnnotations(encoded []byte) error {
	value, rest, err := amqp.Decode(encoded)
	if err != nil {
		return err
	}
	entries, isMap := value.(amqp.Map)
	if !isMap || len(rest) > 0 {
		return amqp.ErrType
	}
	for _, entry := range entries {
		switch entry.Key.(type) {
		case amqp.Symbol, string:
		default:
			return errAnnotationKey
		}
	}
	return nil
}

// mapCursor enters an encoded map. Nil is an empty one.
func mapCursor(encoded []byte) amqp.Cursor {
	if len(encoded) == 0 {
		return amqp.Cursor{}
	}
	cursor := amqp.NewCursor(encoded)
	return cursor.Map()
}

// pairsOf yields each key's text, which is empty for a number, and the encoding of its whole pair.
func pairsOf(pairs amqp.Cursor) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, pair []byte) bool) {
		for pairs.More() {
			before := pairs.Rest()
			key := pairs.Next()
			pairs.Skip()
			if !yield(key.Data, before[:len(before)-len(pairs.Rest())]) {
				return
			}
		}
	}
}

// appendAnnotations writes the message's own annotations, then those that consumers added, then a new
// address's kind and a dead letter's. Each of these replaces an earlier one with its key.
func (v *View) appendAnnotations(head []byte, changes *Changes) []byte {
	head, start := amqp.BeginMap(head)
	var added map[string]bool
	if len(changes.Annotations) > 0 {
		added = map[string]bool{}
		for key := range pairsOf(mapCursor(changes.Annotations)) {
			added[string(key)] = true
		}
	}
	isReplaced := func(key []byte) bool {
		if string(key) == destinationKindName {
			return changes.To != ""
		}
		return changes.dead() && isLetterAnnotation(key)
	}
	count := 0
	for key, pair := range pairsOf(v.elements(annotationsSection)) {
		if !isReplaced(key) && !added[string(key)] {
			head = append(head, pair...)
			count++
		}
	}
	for key, pair := range pairsOf(mapCursor(changes.Annotations)) {
		if !isReplaced(key) {
			head = append(head, pair...)
			count++
		}
	}
	if changes.To != "" {
		head = amqp.AppendByte(amqp.AppendSymbol(head, destinationKindName), int8(changes.ToKind-Queue))
		count++
	}
	if changes.dead() {
		head = amqp.AppendString(amqp.AppendSymbol(head, originAddressAnnotationName), changes.DeadLetter.Address)
		head = amqp.AppendString(amqp.AppendSymbol(head, originQueueAnnotationName), changes.DeadLetter.Queue)
		count += 2
	}
	if expired := changes.DeadLetter.actualExpiry(); expired != 0 {
		head = amqp.AppendLong(amqp.AppendSymbol(head, actualExpiryAnnotationName), expired)
		count++
	}
	return amqp.EndMap(head, start, count)
}

func isLetterAnnotation(key []byte) bool {
	switch string(key) {
	case originAddressAnnotationName, originQueueAnnotationName, actualExpiryAnnotationName:
		return true
	default:
		return false
	}
}
