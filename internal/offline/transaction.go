package offline

import (
	"maps"
	"slices"

	"github.com/towline-mq/towline/internal/record"
)

// transaction is what has been read of an open one.
type transaction struct {
	sends   uint64
	byQueue map[uint64]int
	// gaps counts those that came before its last send.
	gaps int
}

func (s *survivor) stage(staged *record.Stage) {
	open := s.open[staged.Transaction]
	if open == nil {
		open = &transaction{byQueue: map[uint64]int{}}
		s.open[staged.Transaction] = open
	}
	open.sends++
	open.gaps = len(s.gaps)
	for _, entry := range staged.Publication.Entries {
		open.byQueue[entry.Queue]++
	}
}

// commit reports a transaction that began before the end of a gap and lacks
// sends. Non-persistent sends look the same, since they are never stored.
func (s *survivor) commit(commit *record.Commit) {
	id := commit.Transaction
	open := s.open[id]
	delete(s.open, id)
	if open == nil {
		open = &transaction{}
	}
	if last := len(s.gaps) - 1; last >= 0 && id < s.gaps[last].before && open.sends < commit.Sends {
		s.reportTransaction(id, Partial, commit.Sends-open.sends, open)
	}
	if commit.Sends > 0 {
		s.noteID(commit.FirstPosition)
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
	for _, queue := range slices.Sorted(maps.Keys(found.byQueue)) {
		if named, known := s.names[queue]; known {
			broken.Sends = append(broken.Sends, Sends{named.name, found.byQueue[queue]})
		}
	}
	s.report.Transactions = append(s.report.Transactions, broken)
}
