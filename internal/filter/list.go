package filter

import (
	"hash/maphash"
	"slices"
)

// span is a piece of a filter's source: one more than its offset, above its length.
type span uint32

const (
	spanLengthBits = 11
	maxSpanLength  = 1<<spanLengthBits - 1
)

func (s span) in(source string) string {
	start := int(s>>spanLengthBits) - 1
	return source[start : start+int(s&maxSpanLength)]
}

// listSeed keeps anyone from choosing entries that collide.
var listSeed = maphash.MakeSeed()

// list is the right side of IN. Its entries are left in the source, so each takes about five bytes more.
type list struct {
	source string
	// table is a hash table with linear probing. It always has an empty place, which is 0.
	table []span
	// others has, in order, the entries that are too long for a span or are not spelled as they stand.
	others []string
	// slots is how many places the list takes in an Index, at most.
	slots int

	// Only a dialect that converts strings fills these.
	converted   []key // in order: the keys of the entries that spell a number or a boolean
	allNumbers  bool
	allBooleans bool
}

// add takes an entry that stands in the source from start to end. Until finish, the table is a plain list.
func (l *list) add(entry string, start, end int) {
	if len(entry) == end-start && len(entry) <= maxSpanLength {
		l.table = append(l.table, span((start+1)<<spanLengthBits|len(entry)))
	} else {
		l.others = append(l.others, entry)
	}
}

func (l *list) finish(d dialect) {
	spans := l.table
	l.table = make([]span, len(spans)+len(spans)/3+1)
	for _, each := range spans {
		l.table[l.placeOf(each.in(l.source))] = each
	}
	slices.Sort(l.others)
	l.slots = len(spans) + len(l.others)
	if d.converts() {
		l.convert()
	}
}

func (l *list) convert() {
	l.allNumbers, l.allBooleans = true, true
	var converted []key
	for entry := range l.entries {
		value := spelled(entry)
		l.allNumbers = l.allNumbers && value.isNumber()
		l.allBooleans = l.allBooleans && value.kind == kindBoolean
		keys, count := literalKeys(value)
		converted = append(converted, keys[:count]...)
	}
	slices.SortFunc(converted, key.compare)
	l.converted = slices.Clone(slices.Compact(converted))
	l.slots += len(l.converted)
}

// placeOf returns where an entry is in the table, or else the empty place where it would go.
func (l *list) placeOf(entry string) int {
	place := int((maphash.String(listSeed, entry) >> 32) * uint64(len(l.table)) >> 32)
	for l.table[place] != 0 && l.table[place].in(l.source) != entry {
		place++
		if place == len(l.table) {
			place = 0
		}
	}
	return place
}

func (l *list) has(entry string) bool {
	if l.table[l.placeOf(entry)] != 0 {
		return true
	}
	_, found := slices.BinarySearch(l.others, entry)
	return found
}

func (l *list) hasKey(wanted key) bool {
	_, found := slices.BinarySearchFunc(l.converted, wanted, key.compare)
	return found
}

// entries yields them in an order that differs from run to run.
func (l *list) entries(yield func(string) bool) {
	for _, each := range l.table {
		if each != 0 && !yield(each.in(l.source)) {
			return
		}
	}
	for _, each := range l.others {
		if !yield(each) {
			return
		}
	}
}

// memory leaves out the text of the others, which is the source's or is counted as a literal's.
func (l *list) memory() int {
	return listBytes + allocated(len(l.table)*4) + cap(l.others)*16 + cap(l.converted)*16
}
