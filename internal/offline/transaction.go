package offline

import (
	"maps"
	"slices"
)

// transaction is what has been read of an open one.
type transaction struct {
	sends    uint64
	byTarget map[uint64]int
	// gaps counts those that came before its last send.
	gaps int
}

func (s *survivor) stage(rest fields) {
	id := rest.number()
	rest.skip("n")
	open := s.open[id]
	if open == nil {
		open = &transaction{byTarget: map[uint64]int{}}
		s.open[id] = open
	}
	open.sends, open.gaps = open.sends+1, len(s.gaps)
	s.targets = rest.targets(s.targets[:0])
	for _, target := range s.targets {
		open.byTarget[target]++
	}
}

// commit reports a transaction that began before the end of a gap and lacks
// sends. Non-persistent sends look the same, since they are never stored.
func (s *survivor) commit(rest fields) {
	id := rest.number()
	first := rest.number()
	rest.skip("n")
	sends := rest.number()
	open := s.open[id]
	if delete(s.open, id); open == nil {
		open = &transaction{}
	}
	if last := len(s.gaps) - 1; last >= 0 && id < s.gaps[last].before && open.sends < sends {
		s.reportTransaction(id, Partial, sends-open.sends, open)
	}
	if sends > 0 {
		s.noteID(first)
	}
}

// abandonTransactions reports the open ones whose commit may be in a gap.
func (s *survivor) abandonTransactions() {
	for _, id := range slices.Sorted(maps.Keys(s.open)) {
		if open := s.open[id]; open.gaps < len(s.gaps) {
			s.reportTransaction(id, Undecided, 0, open)
		}
	}
	clear(s.open)
}

func (s *survivor) reportTransaction(id uint64, state string, missing uint64, found *transaction) {
	broken := Transaction{ID: id, State: state, Missing: missing, Sends: []Sends{}}
	for _, target := range slices.Sorted(maps.Keys(found.byTarget)) {
		if named, known := s.names[target]; known {
			broken.Sends = append(broken.Sends, Sends{named.name, found.byTarget[target]})
		}
	}
	s.report.Transactions = append(s.report.Transactions, broken)
}
