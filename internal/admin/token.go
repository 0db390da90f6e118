package admin

import (
	"encoding/base64"
	"encoding/binary"
	"math"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/policy"
)

// A plan travels through the operator's client as a token: varints in base64,
// the first of which says what kind of plan follows. It needs no signature,
// since whoever may confirm a command may also run it without one.
const (
	messagesToken = 1 // run, destination; then each span's distance from the last, and its length
	contentsToken = 2 // run, destination, last message, last subscription, staged sends, consumers, messages
	offsetsToken  = 3 // run, pull group or log; then each partition's two offsets
	rewindToken   = 4 // run, destination, time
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
	return encodeToken(contentsToken, shown.Run, shown.ID, shown.LastMessage, shown.LastSubscription, uint64(shown.Staged), uint64(shown.Consumers), uint64(shown.Messages))
}

// decodeContents gives only the fields that Engine.DeleteShown compares.
func decodeContents(token string) (core.Contents, error) {
	numbers := decodeToken(token, contentsToken, 7, 7)
	if numbers == nil {
		return core.Contents{}, invalid("the plan is not one that the destination's contents gave")
	}
	return core.Contents{
		Subject:     core.Subject{Run: numbers[0], ID: numbers[1]},
		LastMessage: numbers[2], LastSubscription: numbers[3], Staged: int64(numbers[4]), Consumers: int(numbers[5]), Messages: int64(numbers[6]),
	}, nil
}

func encodeOffsets(plan *core.OffsetPlan) string {
	numbers := []uint64{offsetsToken, plan.Run, plan.ID}
	for _, each := range plan.Ranges {
		numbers = append(numbers, each.From, each.To)
	}
	return encodeToken(numbers...)
}

// decodeOffsets gives nil for nil.
func decodeOffsets(token *string) (plan *core.OffsetPlan, err error) {
	if token == nil {
		return plan, nil
	}
	numbers := decodeToken(*token, offsetsToken, 4, 2+2*policy.MaxPartitions)
	if numbers == nil || len(numbers)%2 != 0 {
		return nil, invalid("the plan is not one that a dry run of this purge gave")
	}
	plan = &core.OffsetPlan{Subject: core.Subject{Run: numbers[0], ID: numbers[1]}}
	for rest := numbers[2:]; len(rest) > 0; rest = rest[2:] {
		plan.Ranges = append(plan.Ranges, core.OffsetRange{From: rest[0], To: rest[1]})
	}
	return plan, nil
}

func encodeRewind(subject core.Subject, to int64) string {
	return encodeToken(rewindToken, subject.Run, subject.ID, uint64(to))
}

// decodeRewind gives of the plan only the subject, which is what a rewind compares.
func decodeRewind(token string) (to int64, shown *core.RewindPlan, err error) {
	numbers := decodeToken(token, rewindToken, 3, 3)
	if numbers == nil || numbers[2] > math.MaxInt64 {
		return 0, nil, invalid("the plan is not one that a dry run of a rewind gave")
	}
	return int64(numbers[2]), &core.RewindPlan{Subject: core.Subject{Run: numbers[0], ID: numbers[1]}}, nil
}
