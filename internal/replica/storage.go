package replica

import (
	"fmt"
	"log/slog"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

const (
	// MessageBytes is about what one message should carry, unless it has one entry. Raft makes larger
	// ones of entries that are not yet written, which the caller should Split.
	MessageBytes = 1 << 20
	// However small, each entry takes a block of the journal.
	entryBytes = 4 << 10
)

// storage shows Raft the journal. Its entries have no data, so it never reads the disk.
type storage struct{ *Replica }

func (s storage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	return &pb.HardState{Term: new(s.ballot.Term), Vote: new(s.ballot.Vote), Commit: new(s.applied)}, s.roster.confState(), nil
}

func (s storage) Entries(low, high, _ uint64) (entries []*pb.Entry, err error) {
	if low <= s.log.Base() {
		return nil, raft.ErrCompacted
	}
	for index, bytes := low, 0; index < high && bytes < MessageBytes; index++ {
		term, roster, size := s.log.Describe(index)
		entry := &pb.Entry{Term: new(term), Index: new(index)}
		if roster {
			entry.Type = pb.EntryConfChange.Enum()
		}
		entries, bytes = append(entries, entry), bytes+Weight(size)
	}
	return entries, nil
}

func (s storage) Term(index uint64) (uint64, error) {
	switch {
	case index < s.log.Base():
		return 0, raft.ErrCompacted
	case index > s.log.Last():
		return 0, raft.ErrUnavailable
	}
	term, _, _ := s.log.Describe(index)
	return term, nil
}

func (s storage) LastIndex() (uint64, error) { return s.log.Last(), nil }

func (s storage) FirstIndex() (uint64, error) { return s.log.Base() + 1, nil }

// Snapshot only announces one. The member that needs it then fetches the latest.
func (s storage) Snapshot() (*pb.Snapshot, error) {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: new(s.applied), Term: new(s.appliedTerm), ConfState: s.roster.confState()}}, nil
}

// raftLogger keeps Raft's own account, which names members by number, at the debug level.
type raftLogger struct{ logger *slog.Logger }

func (raftLogger) Debug(...any)                            {}
func (raftLogger) Debugf(string, ...any)                   {}
func (l raftLogger) Info(values ...any)                    { l.Infof("%s", fmt.Sprint(values...)) }
func (l raftLogger) Warning(values ...any)                 { l.Info(values...) }
func (l raftLogger) Warningf(format string, values ...any) { l.Infof(format, values...) }
func (l raftLogger) Error(values ...any)                   { l.Info(values...) }
func (l raftLogger) Errorf(format string, values ...any)   { l.Infof(format, values...) }
func (l raftLogger) Fatal(values ...any)                   { l.Panic(values...) }
func (l raftLogger) Fatalf(format string, values ...any)   { l.Panicf(format, values...) }
func (raftLogger) Panic(values ...any)                     { panic(fmt.Sprint(values...)) }
func (raftLogger) Panicf(format string, values ...any)     { panic(fmt.Sprintf(format, values...)) }

func (l raftLogger) Infof(format string, values ...any) {
	l.logger.Debug("raft", "event", fmt.Sprintf(format, values...))
}
