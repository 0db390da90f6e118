package admin

import (
	"encoding/base64"
	"encoding/binary"
	"math"

	"github.com/towline-mq/towline/internal/core"
)

// A plan travels through the operator's client as a token: varints in base64,
// the first of which says what kind of plan follows. It needs no signature,
// since whoever may confirm a command may also run it without one.
const (
	messagesToken = 1 // run, destination; then each span's distance from the last, and its length
	contentsToken = 2 // run, destination, last message, last subscription, staged sends, consumers
)

func encodeToken(numbers ...uint64) string {
	var encoded []byte
	for _, each := range numbers {
		encoded = binary.AppendUvarint(encoded, each)
	}
	return base64.RawURLEncoding.EncodeToString(encoded)
}

// decodeToken returns the numbers after the kind, or nil unless there are from least to most.
func decodeToken(token string, kind uint64, least, most int) []uint64 {
	rest, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil {
		return nil
	}
	var numbers []uint64
	for len(rest) > 0 {
		number, size := binary.Uvarint(rest)
		if size <= 0 || len(numbers) > most {
			return nil
		}
		numbers, rest = append(numbers, number), rest[size:]
	}
	if len(numbers) <= least || numbers[0] != kind {
		return nil
	}
	return numbers[1:]
}

func encodePlan(plan *core.Plan) string {
	numbers := []uint64{messagesToken, plan.Run, plan.ID}
	var last uint64
	for _, each := range plan.Spans {
		numbers = append(numbers, each.From-last, each.To-each.From)
		last = each.To
	}
	return encodeToken(numbers...)
}

func decodePlan(token string) (*core.Plan, error) {
	malformed := invalid("the plan is not one that a dry run gave")
	numbers := decodeToken(token, messagesToken, 2, 2+2*core.MaxSpans)
	if numbers == nil || len(numbers)%2 != 0 {
		return nil, malformed
	}
	plan := &core.Plan{Subject: core.Subject{Run: numbers[0], ID: numbers[1]}}
	var last uint64
	for rest := numbers[2:]; len(rest) > 0; rest = rest[2:] {
		span := core.Span{From: last + rest[0], To: last + rest[0] + rest[1]}
		if span.From <= last || span.To < span.From || span.To == math.MaxUint64 {
			return nil, malformed
		}
		plan.Spans, last = append(plan.Spans, span), span.To
	}
	return plan, nil
}

func encodeContents(shown *core.Contents) string {
	return encodeToken(contentsToken, shown.Run, shown.ID, shown.LastMessage, shown.LastSubscription, uint64(shown.Staged), uint64(shown.Consumers))
}

// decodeContents gives only the fields that Engine.DeleteShown compares.
func decodeContents(token string) (core.Contents, error) {
	numbers := decodeToken(token, contentsToken, 6, 6)
	if numbers == nil {
		return core.Contents{}, invalid("the plan is not one that the destination's contents gave")
	}
	return core.Contents{
		Subject:     core.Subject{Run: numbers[0], ID: numbers[1]},
		LastMessage: numbers[2], LastSubscription: numbers[3], Staged: int64(numbers[4]), Consumers: int(numbers[5]),
	}, nil
}
