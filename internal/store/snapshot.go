package store

import (
	"errors"
	"io"
	"slices"

	"github.com/towline-mq/towline/internal/ordered"
)

// snapshot is the store and its machine at one moment, for a checkpoint or a backup.
type snapshot struct {
	store      *Store
	position   position
	lastNumber uint64
	slots      []*file
	bodies     *ordered.Table[location]
	blobOf     *ordered.Table[*file]
	replica    *frozenReplica
	// machine is nil once it has been called.
	machine func(io.Writer) error
}

// takeSnapshot needs the lock. The caller must close the result.
func (s *Store) takeSnapshot() snapshot {
	// The machine comes first, since it may finish work that changes the table.
	machine := s.machine.Snapshot()
	bodies := s.bodies.Snapshot()
	s.frozenBodies = append(s.frozenBodies, bodies)
	return snapshot{
		store: s, position: s.log.covered, lastNumber: s.lastNumber.Load(), slots: slices.Clone(s.files.slots),
		bodies: bodies, blobOf: s.blobOf.Snapshot(), replica: s.replica.freeze(), machine: machine,
	}
}

// writeMachine comes after the table of bodies, and lets go of that first.
func (c *snapshot) writeMachine(target io.Writer) error {
	s, write := c.store, c.machine
	s.Locked(func() {
		s.frozenBodies = slices.DeleteFunc(s.frozenBodies, func(each *ordered.Table[location]) bool { return each == c.bodies })
	})
	c.bodies, c.machine = nil, nil
	return write(target)
}

// close tells the machine if its snapshot is not going to be written. The caller must not hold the lock.
func (c *snapshot) close() {
	if c.machine != nil {
		_ = c.writeMachine(unwanted{})
	}
}

// unwanted is the target of a snapshot that is given up.
type unwanted struct{}

func (unwanted) Write([]byte) (int, error) { return 0, errors.New("the snapshot is given up") }

// Locked runs work under the lock. It is for the result of Machine.Snapshot, which may so freeze its state in slices.
func (s *Store) Locked(work func()) {
	s.lock.Lock()
	defer s.lock.Unlock()
	work()
}

// IndexBytes returns about the memory of the table of bodies, with the old leaves that
// snapshots keep alive. The lock must be held.
func (s *Store) IndexBytes() int64 {
	total := int64(s.bodies.Len()) * indexEntrySize
	for _, each := range s.frozenBodies {
		total += s.bodies.Orphaned(each)
	}
	return total
}
