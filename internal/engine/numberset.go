package engine

import (
	"cmp"
	"slices"
)

type span struct{ first, last uint64 }

// numberSet is the numbers that a stream has brought, none of which is 0. Past
// maxGaps it forgets its oldest span, and can then no longer tell about any
// number up to there.
type numberSet struct {
	spans     []span // ascending, and none touches the next
	forgotten uint64
}

// find returns the first span that ends at or after number.
func (s *numberSet) find(number uint64) int {
	index, _ := slices.BinarySearchFunc(s.spans, number, func(each span, number uint64) int { return cmp.Compare(each.last, number) })
	return index
}

// has reports whether the set is sure to have a number.
func (s *numberSet) has(number uint64) bool {
	index := s.find(number)
	return index < len(s.spans) && s.spans[index].first <= number
}

// doubts reports whether the set cannot tell if it has had a number.
func (s *numberSet) doubts(number uint64) bool { return number <= s.forgotten }

func (s *numberSet) highest() uint64 {
	if len(s.spans) == 0 {
		return 0
	}
	return s.spans[len(s.spans)-1].last
}

func (s *numberSet) add(number uint64) {
	if s.doubts(number) {
		return
	}
	index := s.find(number - 1)
	switch {
	case index == len(s.spans) || s.spans[index].first-1 > number:
		s.spans = slices.Insert(s.spans, index, span{number, number})
	case s.spans[index].last != number-1:
		s.spans[index].first = min(s.spans[index].first, number)
	case index+1 < len(s.spans) && s.spans[index+1].first == number+1:
		s.spans[index].last = s.spans[index+1].last
		s.spans = slices.Delete(s.spans, index+1, index+2)
	default:
		s.spans[index].last = number
	}
	if len(s.spans) > maxGaps+1 {
		s.forgotten, s.spans = s.spans[0].last, s.spans[1:]
	}
}
