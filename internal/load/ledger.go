package load

import (
	"fmt"
	"math/bits"
)

// ledger remembers which messages have arrived, at one bit each.
type ledger struct {
	accounts map[origin]*account
	latest   *account // saves the lookup for a run of one producer's messages
}

// account is what has arrived from one producer.
type account struct {
	origin
	seen   []uint64
	groups []uint32 // one more than the highest sequence in each
}

func (l *ledger) account(from origin) *account {
	if l.latest != nil && l.latest.origin == from {
		return l.latest
	}
	l.latest = l.accounts[from]
	if l.latest == nil {
		if l.accounts == nil {
			l.accounts = map[origin]*account{}
		}
		l.latest = &account{origin: from}
		l.accounts[from] = l.latest
	}
	return l.latest
}

// enter fails if the message has come before, or a later one of its group has.
func (l *ledger) enter(s stamp) error {
	a := l.account(s.origin)
	word, bit := int(s.sequence/64), uint64(1)<<(s.sequence%64)
	a.seen = reach(a.seen, word)
	if a.seen[word]&bit != 0 {
		return fmt.Errorf("repeated: %v arrived twice", s)
	}
	a.seen[word] |= bit
	if s.groups == 0 {
		return nil
	}
	group := int(s.sequence % s.groups)
	a.groups = reach(a.groups, group)
	if highest := a.groups[group]; s.sequence < highest {
		return fmt.Errorf("reordered: %v arrived after message %d, which follows it in their group", s, highest)
	}
	a.groups[group] = s.sequence + 1
	return nil
}

// firstMissing returns the first of a producer's messages that has not arrived, which may be one never sent.
func (l *ledger) firstMissing(from origin) int64 {
	seen := l.account(from).seen
	for index, word := range seen {
		if ^word != 0 {
			return int64(index)*64 + int64(bits.TrailingZeros64(^word))
		}
	}
	return int64(len(seen)) * 64
}

// reach extends values with zeros until it has the index.
func reach[T any](values []T, index int) []T {
	if index < len(values) {
		return values
	}
	return append(values, make([]T, max(index+1-len(values), len(values)))...)
}
