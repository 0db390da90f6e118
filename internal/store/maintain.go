package store

import (
	"math"

	"github.com/towline-mq/towline/internal/store/disk"
)

// The files that one step deletes, and their bytes, which take time too.
const (
	reclaimBatch = 64
	reclaimBytes = 256 << 20
)

// blobSlice bounds the dead blobs that one hold of the lock looks at.
const blobSlice = 2048

const (
	stepCheckpoint = "checkpoint"
	stepCompact    = "compact"
)

// upkeep is the state of whoever is maintaining.
type upkeep struct {
	idle   bool
	idleAt uint64 // the last sequence when Idle was called
	// pressed says that space is short, so that less waste is worth some work.
	pressed bool
	wasFull bool

	// The last checkpoint.
	saved       position
	savedSize   int64
	savedBodies int

	complaints map[string]bool // by step, so that a lasting failure is logged once
}

// NeedsMaintenance reports whether Maintain may have work. It is safe with or
// without the lock.
func (s *Store) NeedsMaintenance() bool { return s.due.Load() }

// MaintenancePasses counts the times that Maintain has found nothing more to do. It is safe with or without the lock.
func (s *Store) MaintenancePasses() uint64 { return s.passes.Load() }

// Idle says that nothing has been appended for a while. The calls of Maintain
// that follow, until one has no more to do or a record is appended, prove the
// journal's tail, reclaim what space they can and give back the cache. It is
// safe with or without the lock.
func (s *Store) Idle() {
	s.idleAsked.Store(true)
	s.due.Store(true)
}

// Maintain does one step of background work, and reports whether to call it
// again at once. It should also be called about once a second. It logs a
// failure that may pass and tries again later; an error that it returns is
// final. The caller must not hold the lock.
func (s *Store) Maintain() (more bool, err error) {
	s.maintaining.Lock()
	defer s.maintaining.Unlock()
	if err := s.failed(); err != nil {
		return false, err
	}
	s.due.Store(false)
	if !s.assess() {
		return false, nil
	}
	for _, step := range [...]struct {
		name string
		run  func(*Store) (bool, error)
	}{
		{"reclaim", (*Store).reclaim},
		{"reserve", (*Store).keepReserve},
		{"preallocate", (*Store).makeSpare},
		{stepCheckpoint, (*Store).checkpointIfDue},
		{stepCompact, (*Store).compact},
		{"trim", (*Store).trimSpare},
	} {
		worked, err := step.run(s)
		if s.report(step.name, err); s.failed() != nil {
			return false, s.failed()
		}
		if more = worked && err == nil; more {
			break
		}
	}
	// Readers wait for a spill, so it has a turn in every step.
	if more = s.spillExcess() || more; more {
		s.due.Store(true)
		return true, nil
	}
	return false, s.rest()
}

// spillExcess spills a bounded number of buffers.
func (s *Store) spillExcess() (worked bool) {
	for range 16 {
		spilled, err := s.spill()
		if s.report("spill", err); !spilled {
			break
		}
		worked = true
	}
	return worked
}

// assess looks at the volume and the load, and reports whether the store is loaded.
func (s *Store) assess() bool {
	u := &s.upkeep
	s.measureVolume()
	s.lock.Lock()
	loaded := s.loaded
	if s.idleAsked.Swap(false) {
		u.idle, u.idleAt = true, s.log.appended
	}
	u.idle = u.idle && u.idleAt == s.log.appended
	s.space.checkpoint.Store(s.expectedCheckpointSize())
	s.lock.Unlock()

	short := min(s.roomBelowLimit(), s.roomOnVolume()) < 2*s.segmentSize
	u.pressed = s.space.refused.Swap(false) || u.pressed || short
	if !u.wasFull && s.full() {
		u.wasFull = true
		event := "refusing messages"
		if s.member {
			event = "this member has no room for messages"
		}
		s.logger.Warn(event, "reason", s.room(0))
	} else if u.wasFull && !short {
		u.wasFull = false
		s.logger.Info("the disk has room again")
	}
	return loaded
}

// rest ends a round of steps.
func (s *Store) rest() error {
	u := &s.upkeep
	u.pressed = false
	s.passes.Add(1)
	if !u.idle {
		return nil
	}
	u.idle = false
	err := s.mark(frameMarker)
	s.lock.Lock()
	if !s.head.open {
		s.dropBuffer()
	}
	if open := s.memory.open; open != nil && open.unused() {
		s.memory.open = nil
		s.sweepVolatile()
	}
	s.lock.Unlock()
	s.cache.empty()
	return err
}

func (s *Store) report(step string, err error) {
	u := &s.upkeep
	if err == nil {
		delete(u.complaints, step)
		return
	}
	if !u.complaints[step] && s.failed() == nil {
		s.logger.Warn("storage maintenance failed and will be tried again", "step", step, "error", err)
		u.complaints[step] = true
	}
}

// replayed reports whether a restart would read a file as the journal's tail.
func (s *Store) replayed(f *file) bool {
	return f.kind == kindJournal && f.number >= s.upkeep.saved.segment
}

// disposable reports whether nothing needs a file, now or after a crash. If
// that is only a matter of time, it arranges for Maintain to be called then.
func (s *Store) disposable(f *file) bool {
	if f.bodies > 0 || f.unapplied > 0 || f.resident != nil || f.moved || s.replayed(f) {
		return false
	}
	if s.awaitsCheckpoint(f) {
		return false
	}
	if f.emptiedAt > s.log.applied {
		if s.log.awaited == 0 || f.emptiedAt < s.log.awaited {
			s.log.awaited = f.emptiedAt
		}
		return false
	}
	f.watched.Store(true)
	return f.pins.Load() == 0
}

// awaitsCheckpoint reports whether a member's file is empty, and a restart might not find it so.
func (s *Store) awaitsCheckpoint(f *file) bool {
	return s.replica != nil && f.bodies == 0 && f.resident == nil && f.emptiedAt > s.replica.settled
}

// reclaim deletes or reuses files that nothing needs.
func (s *Store) reclaim() (worked bool, err error) {
	if s.replica != nil {
		s.replica.removing.Lock()
		defer s.replica.removing.Unlock()
	}
	var batch disposal
	s.takeDeadBlobs(&batch)
	s.lock.Lock()
	for f := range s.files.all {
		if !batch.full() && s.disposable(f) {
			batch.add(f)
			s.files.remove(f)
		}
	}
	wanted := s.spareLimit() - len(s.head.spares)
	s.lock.Unlock()
	dead := batch.files

	var reused []disk.Entry
	for _, f := range dead {
		s.cache.drop(f, 0, math.MaxInt64)
		if f.kind == kindJournal && f.size == s.segmentSize && len(reused) < wanted {
			reused = append(reused, disk.Entry{Name: f.name(), Size: f.size})
		} else if removeErr := s.remove(f.name(), f.size); removeErr != nil {
			err = removeErr
			s.lock.Lock()
			s.keepForLater(f)
			s.lock.Unlock()
		}
	}
	if len(reused) > 0 {
		if err := s.addSpares(reused); err != nil {
			return true, err
		}
	}
	return len(dead) > 0, err
}

// disposal is the files that one step deletes.
type disposal struct {
	files []*file
	bytes int64
}

func (d *disposal) full() bool { return len(d.files) >= reclaimBatch || d.bytes >= reclaimBytes }

func (d *disposal) add(f *file) {
	d.files = append(d.files, f)
	d.bytes += f.size
}

// takeDeadBlobs goes round the dead blobs once, or until the batch is full. It takes the lock for a slice at a time.
func (s *Store) takeDeadBlobs(batch *disposal) {
	var left int
	s.Locked(func() { left = len(s.files.deadBlobs) })
	for ; left > 0 && !batch.full(); left -= blobSlice {
		s.Locked(func() {
			for count := min(left, blobSlice, len(s.files.deadBlobs)); count > 0 && !batch.full(); count-- {
				s.considerDeadBlob(batch)
			}
		})
	}
}

// considerDeadBlob takes the first of the dead blobs, or puts it at the back if it must wait.
func (s *Store) considerDeadBlob(batch *disposal) {
	f := s.files.deadBlobs[0]
	s.files.deadBlobs[0] = nil
	s.files.deadBlobs = s.files.deadBlobs[1:]
	switch {
	case f.bodies > 0 || s.files.blobs[f.number] != f:
	case s.disposable(f):
		batch.add(f)
		delete(s.files.blobs, f.number)
	default:
		s.files.deadBlobs = append(s.files.deadBlobs, f)
	}
}

func (s *Store) keepForLater(f *file) {
	if f.kind == kindBlob {
		s.files.blobs[f.number] = f
		s.files.deadBlobs = append(s.files.deadBlobs, f)
	} else {
		s.files.add(f)
	}
}
