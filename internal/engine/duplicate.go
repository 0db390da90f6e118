package engine

import (
	"crypto/sha256"

	"github.com/towline-mq/towline/internal/record"
)

// keyOf returns the first half of the SHA-256 of a sender's key, so that every
// key costs the same and no sender can make two collide.
func keyOf(text []byte) record.DuplicateKey {
	sum := sha256.Sum256(text)
	return record.DuplicateKey(sum[:len(record.DuplicateKey{})])
}

// duplicateWindow is the latest keys sent to one destination.
type duplicateWindow struct {
	// applied is oldest first. It is only appended to and cut at the front, so a
	// checkpoint can share it.
	applied []record.DuplicateKey
	// seen has those, and the keys whose records are on their way.
	seen map[record.DuplicateKey]struct{}
	// lent has the keys of large commits that are on their way.
	lent []*keySet
}

func (w *duplicateWindow) has(key record.DuplicateKey) bool {
	for _, keys := range w.lent {
		if _, found := keys.first[key]; found {
			return true
		}
	}
	_, found := w.seen[key]
	return found
}

// claim notes a key whose record is being appended.
func (w *duplicateWindow) claim(key record.DuplicateKey) {
	if w.seen == nil {
		w.seen = map[record.DuplicateKey]struct{}{}
	}
	w.seen[key] = struct{}{}
}

// apply adds a stored key, and forgets the oldest beyond size.
func (w *duplicateWindow) apply(key record.DuplicateKey, size int, memory *memoryBudget) {
	before := len(w.applied)
	if before == 0 {
		memory.keyOwners++
	}
	w.claim(key)
	w.applied = append(w.applied, key)
	for len(w.applied) > size {
		delete(w.seen, w.applied[0])
		w.applied = w.applied[1:]
	}
	memory.addKeys(len(w.applied) - before)
}

// release gives back the memory of a deleted destination's keys.
func (w *duplicateWindow) release(memory *memoryBudget) {
	if len(w.applied) > 0 {
		memory.keyOwners--
	}
	memory.addKeys(-len(w.applied))
}
