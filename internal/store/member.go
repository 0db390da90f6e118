package store

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/towline-mq/towline/internal/store/disk"
)

// joiningName marks a directory whose first snapshot is unfinished, which would otherwise pass for damaged.
const joiningName = "joining" + temporarySuffix

// Standing says what a store that is not loaded holds: a membership, else a
// single broker's history, else nothing.
func (s *Store) Standing() (membership *Membership, history bool, err error) {
	entries, err := s.directory.List()
	if err != nil {
		return nil, false, err
	}
	if !hasEntry(entries, checkpointName) && hasEntry(entries, joiningName) {
		return nil, false, s.discardJoining(entries)
	} else if !hasEntry(entries, checkpointName) {
		for _, entry := range entries {
			if kind, number, _ := parseFileName(entry.Name); kind == kindJournal && number == 1 && !hasEntry(entries, witnessName) {
				return nil, true, nil
			} else if kind == kindJournal {
				return nil, true, s.damage(checkpointName, 0, reasonMissing)
			}
		}
		return nil, false, nil
	}
	handle, err := s.directory.Open(checkpointName, 0)
	if err != nil {
		return nil, true, err
	}
	defer func() { _ = handle.Close() }()
	numbers := &numberReader{source: bufio.NewReader(&pieceReader{store: s, handle: handle})}
	numbers.readPosition()
	return numbers.readMembership(), true, numbers.err
}

// discardJoining leaves the mark, which Load deletes.
func (s *Store) discardJoining(entries []disk.Entry) (err error) {
	for _, entry := range entries {
		if _, _, numbered := parseFileName(entry.Name); numbered && err == nil {
			err = s.directory.Remove(entry.Name)
		}
	}
	return err
}

// Found makes a loaded store, to which nothing has been appended, the first
// member of a cluster that has its identity. All that it holds is entry 1. The
// store must be closed next. The caller must not hold the lock.
func (s *Store) Found(id uint64, name string, roster []byte) error {
	s.maintaining.Lock()
	defer s.maintaining.Unlock()
	s.lock.Lock()
	s.replica = newReplica(s, Membership{Cluster: s.identity, ID: id, Name: name, Term: 1, Applied: 1, AppliedTerm: 1, Roster: roster})
	s.lock.Unlock()
	return s.checkpoint()
}

// Snapshot is Backup for another member. It first tells announce where in the
// log the copy stands. The caller must not hold the lock.
func (r *Replica) Snapshot(target io.Writer, announce func(Membership) error) error {
	return r.store.backup(target, announce)
}

// Install replaces what a store that is not loaded holds with a snapshot, and
// raises its format to the snapshot's. Until its last step the old state is
// whole. The store must be closed next.
func (s *Store) Install(membership Membership, snapshot io.Reader) error {
	pieces, err := newBackupReader(snapshot)
	if err != nil {
		return err
	}
	if err := s.Upgrade(pieces.format); err != nil {
		return err
	}
	before, err := s.directory.List()
	if err == nil && !hasEntry(before, checkpointName) {
		if _, err = s.create(joiningName, func(io.Writer) error { return nil }); err == nil {
			before, err = append(before, disk.Entry{Name: joiningName}), s.sync(s.directory)
		}
	}
	if err != nil {
		return err
	}
	r := newRestoration(s, pieces)
	r.replica = newReplica(s, membership).freeze()
	for _, entry := range before {
		if kind, number, _ := parseFileName(entry.Name); kind == kindJournal {
			// The gap keeps the old journal from running into the new one.
			r.segment = max(r.segment, number+2)
		} else {
			s.lastNumber.Store(max(s.lastNumber.Load(), number))
		}
	}
	if err = r.fill(); err == nil {
		_, err = s.create(checkpointName+temporarySuffix, r.writeCheckpoint)
	}
	if err == nil {
		err = s.sync(s.directory)
	}
	if err != nil {
		after, _ := s.directory.List()
		for _, entry := range after {
			if !hasEntry(before, entry.Name) {
				_ = s.directory.Remove(entry.Name)
			}
		}
		return err
	}
	if err := s.directory.Rename(checkpointName+temporarySuffix, checkpointName); err != nil {
		return err
	}
	return s.sync(s.directory)
}

// SetAside moves a damaged store into a new directory under damaged/, where it
// can still be salvaged, and returns that one's path.
func SetAside(options Options, name string) (string, error) {
	s, err := openWith(options, func(s *Store, _ io.Reader) error { return s.directory.Lock() })
	if err != nil {
		return "", err
	}
	defer func() { _ = s.Close() }()
	target := path.Join(damagedName, name)
	entries, err := s.directory.List()
	if err == nil {
		err = errors.Join(s.directory.MakeDirectory(damagedName), s.directory.MakeDirectory(target))
	}
	// In this order, what a crash leaves is damaged or empty, and never passes for an earlier state.
	for _, suffixes := range [][]string{{".journal"}, {".pack", ".blob", ".spill", temporarySuffix, witnessName, voteName, reserveName}, {checkpointName}, {formatName}} {
		for _, entry := range entries {
			if err == nil && slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(entry.Name, suffix) }) {
				err = s.directory.Rename(entry.Name, path.Join(target, entry.Name))
			}
		}
		if err == nil {
			err = s.directory.Sync()
		}
	}
	if err != nil {
		return "", fmt.Errorf("setting aside the damaged store in %s: %w", s.path, err)
	}
	return s.pathOf(target), nil
}
