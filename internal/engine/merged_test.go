package engine

import (
	"testing"

	"github.com/towline-mq/towline/internal/record"
)

func TestMergedNumbersJoinUpAndDoubtOnlyWhatTheyForget(t *testing.T) {
	merged := newMergedNumbers()
	add := func(offset uint64) {
		merged.addAll(record.Spans{{From: uniqueNumber + offset, To: uniqueNumber + offset}})
	}
	for _, offset := range []uint64{0, 2, 1} {
		add(offset)
	}
	for index := range uint64(maxMergedGaps) {
		add(10 + 2*index)
	}
	if !merged.has(uniqueNumber+1) || merged.has(uniqueNumber+3) || merged.doubts(uniqueNumber) {
		t.Fatal("it is wrong at its limit")
	}
	size := merged.size()
	add(10 + 2*maxMergedGaps)
	kept := merged.snapshot()
	if kept.size() != size || !kept.doubts(uniqueNumber+2) || kept.doubts(uniqueNumber+3) || !kept.has(uniqueNumber+10) {
		t.Error("it is wrong past its limit")
	}
	if kept.doubts(7) {
		t.Error("it doubts a number of the first release, which is never merged")
	}
}
