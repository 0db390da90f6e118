package ordered

import "slices"

// Least keeps the first few of any number of items, in memory for twice as many.
type Least[T any] struct {
	limit   int
	compare func(a, b T) int
	// Once trimmed is set, the first limit items are sorted, and nothing after the last of those is wanted.
	items   []T
	trimmed bool
}

// NewLeast returns an empty selection of up to limit items. Of equal ones it keeps the earlier.
func NewLeast[T any](limit int, compare func(a, b T) int) *Least[T] {
	return &Least[T]{limit: limit, compare: compare}
}

// Offer keeps an item if it may be among the first.
func (l *Least[T]) Offer(item T) {
	if l.limit == 0 || (l.trimmed && l.compare(item, l.items[l.limit-1]) >= 0) {
		return
	}
	l.items = append(l.items, item)
	if len(l.items) == 2*l.limit {
		l.items = l.Sorted()
		l.trimmed = true
	}
}

// Sorted returns the first items, in order. The result is valid until the next Offer.
func (l *Least[T]) Sorted() []T {
	slices.SortStableFunc(l.items, l.compare)
	return l.items[:min(len(l.items), l.limit)]
}
