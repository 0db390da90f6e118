package offline

import (
	"maps"
	"slices"

	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// prepare takes a record or a block.
func (s *survivor) prepare(data []byte) error {
	var prepared record.Prepare
	if err := prepared.Decode(data); err != nil {
		return err
	}
	open := s.transaction(prepared.Transaction)
	open.name = prepared.Name
	open.missing = s.missingSends(prepared.Transaction, open, prepared.Sends)
	open.gaps = len(s.gaps)
	return nil
}

func (s *survivor) decide(data []byte) error {
	var decide record.Decide
	if err := decide.Decode(data); err != nil {
		return err
	}
	if decide.Decision.Outcome.Commits() {
		s.commit(&decide.Commit)
	} else {
		delete(s.open, decide.Commit.Transaction)
	}
	return nil
}

// reviewPrepared follows the end of the last run, when only prepared transactions are open. It drops their
// sends whose bodies are damaged, and counts the others as kept by their queues.
func (s *survivor) reviewPrepared(damaged map[uint64]store.Damage, kept map[uint64]int64) error {
	err := s.SiftStaged(func(staged *record.Stage) (keep bool) {
		open, sent := s.open[staged.Transaction], &staged.Publication
		found, lost := damaged[sent.Message.Position]
		if lost {
			open.missing++
		}
		for _, entry := range sent.Entries {
			named, known := s.names[entry.Queue]
			if !lost {
				kept[entry.Queue]++
			} else if known {
				open.byQueue[entry.Queue]--
				s.reportLost(named.name, &sent.Message, found)
			}
		}
		return !lost
	})
	s.report.Prepared = len(s.open)
	for _, id := range slices.Sorted(maps.Keys(s.open)) {
		if open := s.open[id]; open.missing > 0 || open.gaps < len(s.gaps) {
			s.reportTransaction(id, InDoubt, open.missing, open)
		}
	}
	return err
}
