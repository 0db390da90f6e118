package engine

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

const (
	// replayWork is what it costs to give a retained message another id, besides its place in the queue.
	replayWork = 2
	// rewindPartBytes is the memory of a part besides its record.
	rewindPartBytes = 64
)

// rewindLog is the logged state of rewinds: the parts of those that have yet to take effect. Each step that
// replays a message holds a reference of its body, so the log may drop that meanwhile.
type rewindLog struct {
	placer *placer

	// staged is by queue.
	staged ordered.Table[*stagedRewind]
}

type stagedRewind struct {
	parts []*stagedPart
	steps uint64
	// groups has a hash of each group that the replayed messages have.
	groups map[uint64]struct{}
}

// stagedPart is charged what its messages will take in their queue too, so that carrying it out needs no more memory.
type stagedPart struct {
	record.RewindPart
	charged int64
}

// applyPart takes a record or a block.
func (l *rewindLog) applyPart(data []byte) error {
	p, part := l.placer, &stagedPart{RewindPart: bytes.Clone(data)}
	staged, found := l.staged.Get(part.Queue())
	if !found {
		staged = &stagedRewind{groups: map[uint64]struct{}{}}
		l.staged.Put(part.Queue(), staged)
	}
	part.charged = rewindPartBytes + int64(cap(part.RewindPart))
	err := part.Each(func(step *record.RewindStep) {
		p.meter.spend(1)
		staged.steps++
		part.charged += queue.DisplacementMemory
		if step.Moved != 0 {
			return
		}
		if log, found := p.catalog.byID.Get(step.Log); found && log.asBacklog() != nil {
			p.catchUp(log.asBacklog(), step.Body)
		}
		p.store.Retain(step.Body, 1)
		part.charged += staged.memoryFor(&step.Message)
	})
	staged.parts = append(staged.parts, part)
	p.memory.addRewinds(part.charged)
	return err
}

func (s *stagedRewind) memoryFor(replayed *queue.Message) int64 {
	size := stagedSendBytes + queue.MessageMemory(replayed)
	for sort, name := range [...][]byte{replayed.Group, replayed.Ordering} {
		if len(name) == 0 {
			continue
		}
		known := len(s.groups)
		s.groups[maphash.Bytes(groupSeed, name)^uint64(sort)] = struct{}{}
		if len(s.groups) > known {
			size += queue.GroupMemory(name)
		}
	}
	return size
}

func (l *rewindLog) applyRewind(data []byte, live bool) error {
	job := &rewindJob{placer: l.placer, live: live}
	if err := job.rewind.Decode(data); err != nil {
		return err
	}
	l.placer.ids.observe(job.rewind.LastPosition())
	var steps uint64
	if staged, found := l.staged.Delete(job.rewind.Queue); found {
		job.parts, steps = staged.parts, staged.steps
	}
	if to := l.placer.catalog.backlogWithID(job.rewind.Queue); to != nil && steps == job.rewind.Steps {
		to.Traits.Unfilled = false
		job.to, job.ticket = to, takeTicket(to.base())
		job.next, job.tail = job.rewind.FirstPosition, job.rewind.Through+1
	}
	l.placer.applying.add(job)
	return nil
}

func (l *rewindLog) applyAbandon(data []byte) error {
	var abandon record.Abandon
	if err := abandon.Decode(data); err != nil {
		return err
	}
	l.discard(abandon.Queue)
	return nil
}

func (l *rewindLog) discard(queueID uint64) {
	if staged, found := l.staged.Delete(queueID); found {
		l.placer.applying.add(&rewindJob{placer: l.placer, parts: staged.parts})
	}
}

// discardAll ends a run.
func (l *rewindLog) discardAll() {
	for queueID, found := l.staged.First(); found; queueID, found = l.staged.First() {
		l.discard(queueID)
	}
}

// frozenRewinds is the parts that a checkpoint holds.
type frozenRewinds [][]*stagedPart

func (l *rewindLog) freeze() (frozen frozenRewinds) {
	for queueID, staged := range l.staged.All() {
		if to, found := l.placer.catalog.byID.Get(queueID); found && to.durable {
			frozen = append(frozen, slices.Clone(staged.parts))
		}
	}
	return frozen
}

func (f frozenRewinds) write(w *record.CheckpointWriter) {
	for _, parts := range f {
		for _, each := range parts {
			w.RewindPart(each.RewindPart)
		}
	}
}

// rewindJob carries out the parts of a rewind, or only lets go of them.
//
// Later records may be applied before it ends, and members differ in how far it has got by then. So the
// leader logs nothing meanwhile of the messages that it moves, and it changes no other but to supersede it.
type rewindJob struct {
	*placer
	parts []*stagedPart

	// to is nil if the parts are discarded.
	to     *backlog
	rewind record.Rewind
	ticket ticket
	live   bool
	// next is the position for the next step, and tail the least that may have a message with no step.
	next, tail uint64
	buffer     queue.Message
}

func (j *rewindJob) advance(limit int) (more bool) {
	if j.to != nil && !j.ticket.hasTurn() {
		return true
	}
	end := j.meter.total + uint64(limit)
	for len(j.parts) > 0 {
		part := takeFirst(&j.parts)
		// A part was read without an error as it was staged.
		_ = part.Each(j.carryOut)
		j.memory.addRewinds(-part.charged)
		if j.isPlacing() {
			j.to.chargeMemory(j.memory)
		}
		if j.meter.total >= end {
			return true
		}
	}
	if j.to == nil {
		return false
	}
	if j.moveTail(end) {
		return true
	}
	j.ticket.giveUp()
	if j.live {
		j.to.rewind.finish()
	}
	return false
}

func (j *rewindJob) isPlacing() bool { return j.to != nil && !j.to.dismantled }

func (j *rewindJob) carryOut(step *record.RewindStep) {
	j.meter.spend(1)
	switch {
	case !j.isPlacing():
	case step.Moved != 0:
		j.relocate(step.Moved, j.next)
	default:
		j.replay(step)
	}
	if step.Moved == 0 {
		j.store.Release(step.Body)
	}
	j.next++
}

func (j *rewindJob) replay(step *record.RewindStep) {
	added := &step.Message
	if j.live {
		j.to.coming.add(-1, added.Size)
	}
	// Only a salvage loses a body that has a reference.
	if size, _ := j.store.Size(step.Body); size == 0 {
		return
	}
	j.meter.spend(replayWork)
	j.store.Alias(step.Body, j.next)
	added.Displacement = j.next - added.Position
	added.Position = j.next
	added.Durable = j.to.durable
	j.addNow(j.to, added, nil, arrival{live: j.live})
	if step.Superseded != 0 {
		j.to.queue.Supersede(step.Superseded)
	}
}

// relocate counts nothing, since the message neither enters nor leaves.
func (j *rewindJob) relocate(from, to uint64) {
	j.meter.spend(moveWork)
	if j.to.queue.Relocate(from, to, &j.buffer) {
		j.store.Alias(from, to)
		j.store.Release(from)
	}
}

// moveTail goes on until the meter reaches end, and reports whether more remain.
func (j *rewindJob) moveTail(end uint64) (more bool) {
	for j.isPlacing() {
		position, found := j.to.queue.Next(j.tail)
		if !found || position >= j.rewind.FirstPosition {
			return false
		}
		j.relocate(position, position+j.rewind.Shift())
		j.tail = position + 1
		if j.meter.total >= end {
			return true
		}
	}
	return false
}
