package simulation

import "slices"

// history numbers the changes that the hub has been asked to log, and knows how far they are stored.
type history struct{ changes, stored int }

// belief is every state that a piece of the hub's logged state may be in. A
// crash or a new leader can undo any suffix of the changes that are not known to
// be stored, and nothing else. What clients see then rules candidates out.
type belief[S comparable] struct {
	candidates []S
	replaced   []replacedState[S]
}

type replacedState[S comparable] struct {
	state S
	// by is the number of the change that replaced it.
	by int
}

// states starts a belief at the zero state.
func (b *belief[S]) states() []S {
	if b.candidates == nil {
		b.candidates = make([]S, 1)
	}
	return b.candidates
}

// change follows one record: a command that logs several calls it for each.
func (b *belief[S]) change(h *history, edit func(*S)) {
	h.changes++
	for index, before := range b.states() {
		edit(&b.candidates[index])
		if b.candidates[index] != before {
			b.replaced = append(b.replaced, replacedState[S]{before, h.changes})
		}
	}
}

// doubt follows the start of a run.
func (b *belief[S]) doubt(h *history) {
	for _, each := range b.replaced {
		if each.by > h.stored && !slices.Contains(b.candidates, each.state) {
			b.candidates = append(b.candidates, each.state)
		}
	}
	b.replaced = nil
}

// narrow keeps the candidates that explain an observation. If none does, it keeps all and reports false.
func (b *belief[S]) narrow(explains func(S) bool) bool {
	if !slices.ContainsFunc(b.states(), explains) {
		return false
	}
	b.candidates = slices.DeleteFunc(b.candidates, func(each S) bool { return !explains(each) })
	return true
}
