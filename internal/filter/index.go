package filter

import (
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// Index finds the items whose filters match a message, without evaluating most of the others.
//
// Each filter is filed under a cover: equality, IN or tag terms of which one must be true for the filter
// to match. A message looks up its own values, and only the filters found there, and those that have
// no cover, are evaluated. Where AND offers several covers, the least crowded one is taken. Values are
// known by their hashes alone, so now and then a filter is evaluated in vain.
//
// Matches are exactly those of plain evaluation. A failure is reported unless every term of the cover
// is false or unknown: such a message would not have matched anyway, whichever other term failed on it.
//
// The zero Index is empty and ready. No method is safe for concurrent use, not even Match.
type Index[T comparable] struct {
	ids map[T]uint32
	// entries is by id, and free has the ids that are not in use.
	entries   []entry[T]
	free      []uint32
	uncovered []uint32
	postings  postings
	columns   []*column
	byName    map[Name]*column
	// coverBytes is what the entries' covers and the columns take.
	coverBytes int
	round      uint64 // counts calls of Match
}

type entry[T comparable] struct {
	item   T
	filter *Filter
	cover  []*node
	place  int    // in uncovered, if it has no cover
	round  uint64 // when it was last evaluated, since one message can find it under several slots
}

// column is a name that some cover has.
type column struct {
	name Name
	hash uint64
	// place is in Index.columns.
	place int
	// terms counts those on the name. Of them, keyed have a slot that is no text, and fallible are sql92's.
	terms, keyed, fallible int
}

// What the parts of an Index take, in bytes, with their places in its maps and lists.
const (
	indexBytes  = 512
	entryBytes  = 96
	columnBytes = 160
	termBytes   = 8
)

// Len returns the number of items.
func (x *Index[T]) Len() int { return len(x.ids) }

// Items yields the items, in no particular order.
func (x *Index[T]) Items(yield func(T) bool) { maps.Keys(x.ids)(yield) }

// Memory returns about how many bytes the index takes, without its filters. It is 0 for an empty one.
func (x *Index[T]) Memory() int64 {
	if len(x.ids) == 0 {
		return 0
	}
	return int64(indexBytes + cap(x.entries)*entryBytes + x.coverBytes + x.postings.memory())
}

// Add files an item under its filter, in place of any filter that it had. A nil filter matches
// everything. Add returns the work done, in the units of Weigh, which maxSlots bounds.
func (x *Index[T]) Add(item T, f *Filter) (units int) {
	units = x.Remove(item) + 1
	id := x.newID()
	x.ids[item] = id
	added := &x.entries[id]
	*added = entry[T]{item: item, filter: f}
	if f != nil {
		search := coverSearch{dialect: f.dialect, crowding: x.crowding}
		added.cover = slices.Clone(search.find(f.root))
		units += search.steps
	}
	if len(added.cover) == 0 {
		added.place = len(x.uncovered)
		x.uncovered = append(x.uncovered, id)
	}
	return units + x.file(id, 1, x.postings.add)
}

func (x *Index[T]) newID() uint32 {
	if x.ids == nil {
		x.ids = map[T]uint32{}
	}
	if len(x.free) == 0 {
		x.entries = append(x.entries, entry[T]{})
		return uint32(len(x.entries) - 1)
	}
	id := x.free[len(x.free)-1]
	x.free = x.free[:len(x.free)-1]
	return id
}

// Remove takes an item out, if it is there, and returns the work done.
func (x *Index[T]) Remove(item T) (units int) {
	id, found := x.ids[item]
	if !found {
		return 0
	}
	if len(x.ids) == 1 {
		*x = Index[T]{}
		return 1
	}
	units = 1 + x.file(id, -1, x.postings.remove)
	removed := &x.entries[id]
	if len(removed.cover) == 0 {
		moved := x.uncovered[len(x.uncovered)-1]
		x.uncovered[removed.place] = moved
		x.entries[moved].place = removed.place
		x.uncovered = x.uncovered[:len(x.uncovered)-1]
	}
	*removed = entry[T]{}
	delete(x.ids, item)
	x.free = append(x.free, id)
	return units
}

// file puts an entry's cover into the columns and postings, or with the sign -1 takes it out.
func (x *Index[T]) file(id uint32, sign int, change func(posting)) (units int) {
	filed := &x.entries[id]
	x.coverBytes += sign * len(filed.cover) * termBytes
	for _, n := range filed.cover {
		t, _ := asTerm(n)
		c := x.column(t.name)
		keyed := false
		for s := range filed.filter.dialect.slots(t) {
			change(postingOf(c.hashOf(s), id))
			keyed = keyed || !s.isText
			units++
		}
		c.terms += sign
		if keyed {
			c.keyed += sign
		}
		if filed.filter.dialect == dialectSQL92 {
			c.fallible += sign
		}
		if c.terms == 0 {
			x.drop(c)
		}
	}
	return units
}

// Match calls visit once for each item whose filter gives Match or Failed, and allocates nothing.
// The order depends only on the message and the calls made so far. visit must not use the index.
//
// It returns the work done, in the units of Weigh. If that is above limit, it has given up part way.
func (x *Index[T]) Match(source Source, limit int, visit func(item T, result Result)) (units int) {
	passed := passedCost(source)
	x.candidates(source, limit, &units, func(item T, f *Filter) {
		result, spent := f.Weigh(source, limit-units)
		units += spent
		if result != NoMatch && units <= limit {
			visit(item, result)
		}
	})
	return units + (passedCost(source) - passed).units()
}

// candidates visits each item whose filter may match, while the work is within a limit.
func (x *Index[T]) candidates(source Source, limit int, units *int, visit func(T, *Filter)) {
	x.round++
	consider := func(id uint32) bool {
		if found := &x.entries[id]; found.round != x.round {
			found.round = x.round
			visit(found.item, found.filter)
		}
		return *units <= limit
	}
	for _, id := range x.uncovered {
		if !consider(id) {
			return
		}
	}
	for _, c := range x.columns {
		value := source.Lookup(&c.name)
		*units += (2*lookupCost + dialectConvert.readCost(value)).units()
		if *units > limit {
			return
		}
		var found [maxSlotsFound]slot
		for _, s := range c.appendSlots(found[:0], value) {
			x.postings.each(c.hashOf(s), consider)
		}
	}
}

// crowding returns about how many filters are filed under a value.
func (x *Index[T]) crowding(name *Name, s slot) int {
	if c := x.byName[*name]; c != nil {
		return x.postings.count(c.hashOf(s))
	}
	return 0
}

func (x *Index[T]) column(name *Name) *column {
	if found := x.byName[*name]; found != nil {
		return found
	}
	if x.byName == nil {
		x.byName = map[Name]*column{}
	}
	// A column may outlive the filter whose source has the name.
	added := &column{name: Name{strings.Clone(name.Text), name.Header}, hash: xxhash.Sum64String(name.Text), place: len(x.columns)}
	x.byName[added.name] = added
	x.columns = append(x.columns, added)
	x.coverBytes += columnBytes + len(name.Text)
	return added
}

func (x *Index[T]) drop(c *column) {
	x.coverBytes -= columnBytes + len(c.name.Text)
	delete(x.byName, c.name)
	last := len(x.columns) - 1
	x.columns[c.place] = x.columns[last]
	x.columns[c.place].place = c.place
	x.columns[last] = nil
	x.columns = x.columns[:last]
}

// hashOf has no seed, so that a run can be replayed. Values that are chosen to
// collide cost no more than filters that have no cover.
func (c *column) hashOf(s slot) uint32 {
	const goldenRatio = 0x9e3779b97f4a7c15
	hash := s.key.bits + uint64(s.key.space)*goldenRatio
	if s.isText {
		hash = xxhash.Sum64String(s.text)
	}
	hash = (hash ^ hash>>32 ^ c.hash) * goldenRatio
	return uint32((hash ^ hash>>32) * goldenRatio >> 32)
}

// maxSlotsFound is one for a value's text, two for its keys, and one for each class that it fails against.
const maxSlotsFound = 3 + len(literalClasses)

// appendSlots adds the slots whose terms the value may make true or fail.
func (c *column) appendSlots(found []slot, value Value) []slot {
	if value.kind == kindString {
		found = append(found, slot{isText: true, text: value.text})
	}
	if c.keyed == 0 || value.IsNull() {
		return found
	}
	keys, count := valueKeys(dialectConvert.converted(value))
	for _, k := range keys[:count] {
		found = append(found, slot{key: k})
	}
	for class := range literalClasses {
		if c.fallible > 0 && failsAgainst(value, class) {
			found = append(found, slot{key: key{mismatchSpace, uint64(class)}})
		}
	}
	return found
}
