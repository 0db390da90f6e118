package engine

import "crypto/sha256"

// duplicateKey is the first half of the SHA-256 of a sender's key, so that
// every key costs the same and no sender can make two collide.
type duplicateKey [16]byte

// keyBytes is about the memory of one remembered key.
const keyBytes = 64

func keyOf(text []byte) duplicateKey {
	sum := sha256.Sum256(text)
	return duplicateKey(sum[:len(duplicateKey{})])
}

// duplicateWindow is the latest keys sent to one destination.
type duplicateWindow struct {
	// The applied keys, oldest first. It is only appended to and cut at the
	// front, so a checkpoint can share it.
	order []duplicateKey
	// Those, and the keys whose records are on their way.
	seen map[duplicateKey]struct{}
}

func (w *duplicateWindow) has(key duplicateKey) bool {
	_, found := w.seen[key]
	return found
}

func (w *duplicateWindow) claim(key duplicateKey) {
	if w.seen == nil {
		w.seen = map[duplicateKey]struct{}{}
	}
	w.seen[key] = struct{}{}
}

// remember applies a key, and returns the change in memory.
func (w *duplicateWindow) remember(key duplicateKey, window int) int64 {
	before := w.memory()
	w.claim(key)
	for w.order = append(w.order, key); len(w.order) > window; w.order = w.order[1:] {
		delete(w.seen, w.order[0])
	}
	return w.memory() - before
}

// minKeys is the window that a destination keeps however short memory is.
const minKeys = 64

// keyWindow returns how many keys a destination remembers from now on. Only a
// send can make a key go, so keys must never be why sends are refused: past
// their quarter of the memory, each destination has an equal share.
func (e *Engine) keyWindow(to *destination) int {
	if e.keyMemory < e.Memory/4 {
		return to.policy.DuplicateWindow
	}
	return min(to.policy.DuplicateWindow, max(int(e.Memory/4/keyBytes)/max(e.keyOwners, 1), minKeys))
}

func (e *Engine) rememberKey(owner *destination, key duplicateKey, window int) {
	if len(owner.keys.order) == 0 {
		e.keyOwners++
	}
	e.keyMemory += owner.keys.remember(key, window)
}

func (e *Engine) forgetKeys(owner *destination) {
	if len(owner.keys.order) > 0 {
		e.keyOwners--
	}
	e.keyMemory -= owner.keys.memory()
}

func (w *duplicateWindow) memory() int64 { return int64(len(w.order)) * keyBytes }
