package engine

import (
	"cmp"
	"slices"
)

// Span is the numbers from From to To, both included.
type Span struct{ From, To uint64 }

// findSpan returns the first of the ascending spans that ends at or after number.
func findSpan(spans []Span, number uint64) int {
	index, _ := slices.BinarySearchFunc(spans, number, func(each Span, number uint64) int { return cmp.Compare(each.To, number) })
	return index
}

func spansHave(spans []Span, number uint64) bool {
	index := findSpan(spans, number)
	return index < len(spans) && spans[index].From <= number
}
