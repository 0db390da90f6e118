package filter

// Index finds the items whose filters match a message, without evaluating most of the others.
//
// Each filter is filed under a cover: equality, IN or tag terms of which one must be true for the filter
// to match. A message looks up its own values, and only the filters found there, and those that have
// no cover, are evaluated. Where AND offers several covers, the least crowded one is taken.
//
// Matches are exactly those of plain evaluation. A failure is reported unless every term of the cover
// is false or unknown: such a message would not have matched anyway, whichever other term failed on it.
//
// The zero Index is empty and ready. No method is safe for concurrent use, not even Match.
type Index[T comparable] struct {
	entries   map[T]*entry[T]
	uncovered bucket[T]
	columns   []*column[T]
	byName    map[Name]*column[T]
	round     uint64 // counts calls of Match
}

type entry[T comparable] struct {
	item   T
	filter *Filter
	places []place[T]
	round  uint64 // when it was last evaluated, since one message can find it in several buckets
}

// place and posting point at each other, so that removal needs no search.
type place[T comparable] struct {
	bucket   *bucket[T]
	position int
}

type posting[T comparable] struct {
	entry *entry[T]
	place int
}

// bucket holds the filters filed under one value of one name.
type bucket[T comparable] struct {
	postings []posting[T]
	column   *column[T]
	slot     slot
}

// column holds the buckets of one name.
type column[T comparable] struct {
	name       Name
	position   int
	byText     map[string]*bucket[T]
	byKey      map[key]*bucket[T]
	mismatches int // buckets in mismatchSpace
}

// Len returns the number of items.
func (x *Index[T]) Len() int { return len(x.entries) }

// Add files an item under its filter, in place of any filter that it had. A nil filter matches everything.
func (x *Index[T]) Add(item T, f *Filter) {
	x.Remove(item)
	if x.entries == nil {
		x.entries, x.byName = map[T]*entry[T]{}, map[Name]*column[T]{}
	}
	added := &entry[T]{item: item, filter: f}
	x.entries[item] = added
	var terms []term
	if f != nil {
		terms, _ = f.dialect.appendCover(nil, f.root, x.crowding)
	}
	if len(terms) == 0 {
		x.uncovered.add(added)
	}
	for _, t := range terms {
		filed := x.column(t.name)
		for s := range f.dialect.slots(t) {
			filed.bucket(s).add(added)
		}
	}
}

// Remove takes an item out, if it is there.
func (x *Index[T]) Remove(item T) {
	removed := x.entries[item]
	if removed == nil {
		return
	}
	delete(x.entries, item)
	for _, p := range removed.places {
		p.bucket.remove(p.position)
		if len(p.bucket.postings) == 0 && p.bucket.column != nil {
			x.drop(p.bucket)
		}
	}
}

// Match calls visit once for each item whose filter gives Match or Failed, and allocates nothing.
// The order depends only on the message and the calls made so far. visit must not use the index.
// It returns the work done, in the units of Weigh.
func (x *Index[T]) Match(source Source, visit func(item T, result Result)) (units int) {
	x.round++
	lookups := -passedCost(source)
	units = x.evaluate(&x.uncovered, source, visit)
	for _, c := range x.columns {
		value := source.Lookup(&c.name)
		lookups += 2*lookupCost + dialectConvert.readCost(value)
		if value.IsNull() {
			continue
		}
		var found [maxBucketsFound]*bucket[T]
		for _, b := range c.appendBuckets(found[:0], value) {
			units += x.evaluate(b, source, visit)
		}
	}
	return units + (lookups + passedCost(source)).units()
}

func (x *Index[T]) evaluate(b *bucket[T], source Source, visit func(T, Result)) (units int) {
	if b == nil {
		return 0
	}
	for _, p := range b.postings {
		if p.entry.round == x.round {
			continue
		}
		p.entry.round = x.round
		result, spent := p.entry.filter.Weigh(source)
		units += spent
		if result != NoMatch {
			visit(p.entry.item, result)
		}
	}
	return units
}

// crowding returns how many filters are filed under a value.
func (x *Index[T]) crowding(name *Name, s slot) int {
	if c := x.byName[*name]; c != nil {
		if b := c.find(s); b != nil {
			return len(b.postings)
		}
	}
	return 0
}

func (x *Index[T]) column(name *Name) *column[T] {
	c := x.byName[*name]
	if c == nil {
		c = &column[T]{name: *name, position: len(x.columns), byText: map[string]*bucket[T]{}, byKey: map[key]*bucket[T]{}}
		x.byName[*name] = c
		x.columns = append(x.columns, c)
	}
	return c
}

// drop forgets an empty bucket, and its column if that was the last.
func (x *Index[T]) drop(b *bucket[T]) {
	c := b.column
	if b.slot.isText {
		delete(c.byText, b.slot.text)
	} else {
		delete(c.byKey, b.slot.key)
	}
	if b.slot.key.space == mismatchSpace {
		c.mismatches--
	}
	if len(c.byText)+len(c.byKey) > 0 {
		return
	}
	delete(x.byName, c.name)
	last := len(x.columns) - 1
	x.columns[c.position] = x.columns[last]
	x.columns[c.position].position = c.position
	x.columns[last] = nil
	x.columns = x.columns[:last]
}

func (c *column[T]) find(s slot) *bucket[T] {
	if s.isText {
		return c.byText[s.text]
	}
	return c.byKey[s.key]
}

func (c *column[T]) bucket(s slot) *bucket[T] {
	if b := c.find(s); b != nil {
		return b
	}
	b := &bucket[T]{column: c, slot: s}
	if s.isText {
		c.byText[s.text] = b
	} else {
		c.byKey[s.key] = b
	}
	if s.key.space == mismatchSpace {
		c.mismatches++
	}
	return b
}

// maxBucketsFound is one for a value's text, two for its keys, and one for each class that it fails against.
const maxBucketsFound = 3 + len(literalClasses)

// appendBuckets adds the buckets whose terms the value may make true or fail. Some may be nil.
func (c *column[T]) appendBuckets(found []*bucket[T], value Value) []*bucket[T] {
	if value.kind == kindString {
		found = append(found, c.byText[value.text])
	}
	if len(c.byKey) == 0 {
		return found
	}
	keys, count := valueKeys(dialectConvert.converted(value))
	for _, k := range keys[:count] {
		found = append(found, c.byKey[k])
	}
	if c.mismatches == 0 {
		return found
	}
	for class := range literalClasses {
		if failsAgainst(value, class) {
			found = append(found, c.byKey[key{mismatchSpace, uint64(class)}])
		}
	}
	return found
}

// add is called for one entry at a time, so a repeat of it can only be the last posting.
func (b *bucket[T]) add(added *entry[T]) {
	if count := len(b.postings); count > 0 && b.postings[count-1].entry == added {
		return
	}
	b.postings = append(b.postings, posting[T]{added, len(added.places)})
	added.places = append(added.places, place[T]{b, len(b.postings) - 1})
}

func (b *bucket[T]) remove(position int) {
	last := len(b.postings) - 1
	moved := b.postings[last]
	moved.entry.places[moved.place].position = position
	b.postings[position], b.postings[last] = moved, posting[T]{}
	b.postings = b.postings[:last]
}
