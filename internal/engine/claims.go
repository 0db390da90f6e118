package engine

import (
	"maps"
	"slices"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/record"
)

// stagedKeyBytes is about the memory of a key in a transaction.
const stagedKeyBytes = 56

// claims is the duplicate keys of a transaction's sends, by their owner. They are claimed only at the commit.
type claims map[*destination]*keySet

// keySet is the keys that a transaction has sent to one destination.
type keySet struct {
	// first has the index of the first send with each key, and repeats those of the others.
	first   map[record.DuplicateKey]uint64
	repeats []uint64
}

func (c *claims) add(owner *destination, key record.DuplicateKey, index uint64, memory *memoryBudget) {
	if *c == nil {
		*c = claims{}
	}
	keys := (*c)[owner]
	if keys == nil {
		keys = &keySet{first: map[record.DuplicateKey]uint64{}}
		(*c)[owner] = keys
	}
	if _, repeated := keys.first[key]; repeated {
		keys.repeats = append(keys.repeats, index)
	} else {
		keys.first[key] = index
	}
	memory.Add(budget.Staged, stagedKeyBytes)
}

// findRepeats counts the sends that are duplicates, and returns their indexes in order.
func (c claims) findRepeats() (repeats []uint64) {
	for owner, keys := range c {
		before := len(repeats)
		repeats = append(repeats, keys.repeats...)
		repeats = owner.keys.appendShared(repeats, keys)
		for range len(repeats) - before {
			owner.counters.addDuplicate()
		}
	}
	slices.Sort(repeats)
	return repeats
}

// claimEach is for a small commit.
func (c claims) claimEach() {
	for owner, keys := range c {
		for key := range keys.first {
			owner.keys.claim(key)
		}
	}
}

// lend has the owners look in the sets themselves until finish, which costs nothing for each key.
func (c claims) lend() {
	for owner, keys := range c {
		owner.keys.lent = append(owner.keys.lent, keys)
	}
}

// finish follows the transaction's end, once any keys that were lent have been applied.
func (c claims) finish(memory *memoryBudget) {
	for owner, keys := range c {
		owner.keys.lent = without(owner.keys.lent, keys)
		memory.Add(budget.Staged, -int64(len(keys.first)+len(keys.repeats))*stagedKeyBytes)
	}
	clear(c)
}

// appendShared appends the first index of each of the keys that the window has. It goes through
// whichever is the smaller.
func (w *duplicateWindow) appendShared(indexes []uint64, keys *keySet) []uint64 {
	size := len(w.seen)
	for _, other := range w.lent {
		size += len(other.first)
	}
	if len(keys.first) <= size {
		for key, index := range keys.first {
			if w.has(key) {
				indexes = append(indexes, index)
			}
		}
		return indexes
	}
	shared := map[uint64]struct{}{}
	note := func(key record.DuplicateKey) {
		if index, found := keys.first[key]; found {
			shared[index] = struct{}{}
		}
	}
	for key := range w.seen {
		note(key)
	}
	for _, other := range w.lent {
		for key := range other.first {
			note(key)
		}
	}
	return slices.AppendSeq(indexes, maps.Keys(shared))
}
