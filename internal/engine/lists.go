package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/towline-mq/towline/internal/ordered"
)

func without[T comparable](items []T, unwanted T) []T {
	return slices.DeleteFunc(items, func(each T) bool { return each == unwanted })
}

// appendZero adds an item to be filled in where it lies, which saves copying a large one.
func appendZero[T any](items *[]T) *T {
	count := len(*items)
	if count == cap(*items) {
		*items = slices.Grow(*items, 1)
	}
	*items = (*items)[:count+1]
	var zero T
	(*items)[count] = zero
	return &(*items)[count]
}

// takeFirst removes a list's first item, and leaves no reference to it behind.
func takeFirst[T any](items *[]*T) *T {
	first := (*items)[0]
	(*items)[0] = nil
	*items = (*items)[1:]
	return first
}

func sortedKeys[K cmp.Ordered, V any](items map[K]V) []K { return slices.Sorted(maps.Keys(items)) }

// values copies a table's values, for a loop that changes the table.
func values[V any](table *ordered.Table[V]) []V {
	all := make([]V, 0, table.Len())
	for _, each := range table.All() {
		all = append(all, each)
	}
	return all
}
