package admin

import (
	"testing"

	"github.com/towline-mq/towline/internal/core"
)

// FuzzToken checks that whatever is taken for a plan ascends, and survives a round trip.
func FuzzToken(f *testing.F) {
	subject := core.Subject{Run: 1 << 63, ID: 7}
	f.Add(encodePlan(&core.Plan{Subject: subject, Spans: []core.Span{{From: 8, To: 8}, {From: 10, To: 1 << 50}}}))
	f.Add(encodeContents(&core.Contents{Subject: subject, LastMessage: 9, Staged: 2}))
	f.Add(encodeToken(messagesToken, 1, 1, 5, 1<<64-1))
	f.Add(encodeOffsets(&core.OffsetPlan{Subject: subject, Ranges: []core.OffsetRange{{From: 2, To: 9}}}))
	f.Add(encodeRewind(subject, 1<<40))
	f.Add("")
	f.Fuzz(func(t *testing.T, token string) {
		plan, planErr := decodePlan(token)
		contents, contentsErr := decodeContents(token)
		equal(t, "whether it passes for both kinds", planErr == nil && contentsErr == nil, false)
		if contentsErr == nil {
			again, _ := decodeContents(encodeContents(&contents))
			equal(t, "the contents again", again, contents)
		}
		if offsets, err := decodeOffsets(&token); err == nil {
			again, _ := decodeOffsets(new(encodeOffsets(offsets)))
			equal(t, "the offsets again", again, offsets)
		}
		if to, shown, err := decodeRewind(token); err == nil {
			again, _, _ := decodeRewind(encodeRewind(shown.Subject, to))
			equal(t, "the time again", again, to)
		}
		if planErr != nil {
			return
		}
		var last uint64
		for _, each := range plan.Spans {
			equal(t, "whether the spans ascend", last < each.From && each.From <= each.To, true)
			last = each.To
		}
		again, _ := decodePlan(encodePlan(plan))
		equal(t, "the plan again", again, plan)
	})
}
