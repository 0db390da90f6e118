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
	// gaps counts those that came before its last record.
	gaps int
	// name is set once it is prepared, and missing then counts the sends that are lost.
	name    string
	missing uint64
}

// transaction returns an open one, which is added if it is unknown.
func (s *survivor) transaction(id uint64) *transaction {
	if s.open[id] == nil {
		s.open[id] = &transaction{byQueue: map[uint64]int{}}
	}
	return s.open[id]
}

func (s *survivor) stage(staged *record.Stage) {
	open := s.transaction(staged.Transaction)
	open.sends++
	open.gaps = len(s.gaps)
	for _, entry := range staged.Publication.Entries {
		open.byQueue[entry.Queue]++
	}
}

// missingSends counts those that a transaction lacks, if it began before the end of a gap.
// Non-persistent sends look the same, since they are never stored.
func (s *survivor) missingSends(id uint64, open *transaction, sends uint64) uint64 {
	if len(s.gaps) == 0 || id >= s.gaps[len(s.gaps)-1].before {
		return 0
	}
	return sends - min(open.sends, sends)
}

// commit reports a transaction that lacks sends.
func (s *survivor) commit(commit *record.Commit) {
	id := commit.Transaction
	open := s.transaction(id)
	delete(s.open, id)
	if missing := s.missingSends(id, open, commit.Sends); missing > 0 {
		s.reportTransaction(id, Partial, missing, open)
	}
	if commit.Sends > 0 {
		s.noteID(commit.FirstPosition)
	}
}

// abandonTransactions ends the open ones that are not prepared, and reports those whose commit may be in a gap.
func (s *survivor) abandonTransactions() {
	for _, id := range slices.Sorted(maps.Keys(s.open)) {
		open := s.open[id]
		if open.name != "" {
			continue
		}
		if open.gaps < len(s.gaps) {
			s.reportTransaction(id, Undecided, 0, open)
		}
		delete(s.open, id)
	}
}

func (s *survivor) reportTransaction(id uint64, state string, missing uint64, found *transaction) {
	broken := Transaction{ID: id, Name: found.name, State: state, Missing: missing, Sends: []Sends{}}
	for _, queue := range slices.Sorted(maps.Keys(found.byQueue)) {
		if named, known := s.names[queue]; known {
			broken.Sends = append(broken.Sends, Sends{named.name, found.byQueue[queue]})
		}
	}
	s.report.Transactions = append(s.report.Transactions, broken)
}
