package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/record"
)

// maxGaps bounds a numberSet. Nearly all gaps are messages that expired on the way.
const maxGaps = 1 << 14

// numberSet is the numbers that a series has brought, none of which is 0. Past
// maxGaps it forgets its oldest span, and can then no longer tell about any
// number up to there.
type numberSet struct {
	spans     record.Spans // ascending, and none touches the next
	forgotten uint64
}

// has reports whether the set is sure to have a number.
func (s *numberSet) has(number uint64) bool { return s.spans.Contains(number) }

// doubts reports whether the set cannot tell if it has had a number.
func (s *numberSet) doubts(number uint64) bool { return number <= s.forgotten }

// areUnique reports whether the set can tell of every number, and has only those that no other series of its origin has.
func (s *numberSet) areUnique() bool {
	return s.forgotten == 0 && (len(s.spans) == 0 || s.spans[0].From >= uniqueNumber)
}

func (s *numberSet) highest() uint64 {
	if len(s.spans) == 0 {
		return 0
	}
	return s.spans[len(s.spans)-1].To
}

func (s *numberSet) add(number uint64) {
	if s.doubts(number) {
		return
	}
	index := s.spans.Find(number - 1)
	switch {
	case index == len(s.spans) || s.spans[index].From-1 > number:
		s.spans = slices.Insert(s.spans, index, record.Span{From: number, To: number})
	case s.spans[index].To != number-1:
		s.spans[index].From = min(s.spans[index].From, number)
	case index+1 < len(s.spans) && s.spans[index+1].From == number+1:
		s.spans[index].To = s.spans[index+1].To
		s.spans = slices.Delete(s.spans, index+1, index+2)
	default:
		s.spans[index].To = number
	}
	if len(s.spans) > maxGaps+1 {
		s.forgotten = s.spans[0].To
		s.spans = s.spans[1:]
	}
}
