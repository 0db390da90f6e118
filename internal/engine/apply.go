package engine

import (
	"fmt"

	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// Apply makes a stored record part of the state. It reads no clock and no
// configuration, so a replay arrives at the same state.
func (e *Engine) Apply(stored store.Record) error {
	e.bypass.applyRemovals()
	return e.applier.apply(&stored)
}

// Applied is called by the store after the replay and after each batch; Step does what follows from it.
func (e *Engine) Applied() { e.applying.loaded = true }

// Finish does a turn of the records that are applied in slices, and reports whether none is left.
func (e *Engine) Finish() bool {
	e.applying.advance(e.TurnSize)
	return !e.Applying()
}

// Applying reports whether a record is being applied in slices.
func (e *Engine) Applying() bool { return e.applying.hasWork() }

// applier decodes each record, and hands it to the part that it concerns.
//
// A record is live if this run appended it, and so has made some of its changes
// already. One that names a destination or a message that is not there does
// nothing, since those that are not durable are missing from a replay.
type applier struct {
	pulls      *pulls
	ids        *idSource
	journal    *journal
	catalog    *catalog
	routes     *routeTable
	series     *seriesTable
	trails     record.Trails
	registrar  *registrar
	dismantler *dismantler
	placer     *placer
	staged     *stagedSends
	committer  *committer
	prepared   *preparedLog
	applying   *applying
	audits     *audits
	rewinds    *rewindLog

	// Buffers, for the records that have lists.
	publication record.Publication
	removal     record.Removal
	marks       record.Marks
	commit      record.Commit
	forward     record.Forward
	fire        record.Fire
	trim        record.Trim
	cursors     record.Cursors
}

func (a *applier) apply(stored *store.Record) error {
	data := stored.Data
	if len(data) == 0 {
		return record.ErrShort
	}
	live := stored.Sequence != 0
	if live {
		a.journal.applied = stored.Sequence
	}
	switch kind := record.KindOf(data); kind {
	case record.KindPublish:
		return a.applyPublish(data, stored.Body, live)
	case record.KindFork:
		return a.applyFork(stored)
	case record.KindRemove:
		return a.applyRemoval(data, live)
	case record.KindMark, record.KindUnmark:
		return a.applyMarks(data)
	case record.KindAttempts:
		return a.applyAttempts(data, live)
	case record.KindMove:
		return a.applyMove(data, live)
	case record.KindTransfer:
		return a.applyTransfer(data, live)
	case record.KindForward:
		return a.applyForward(data, live)
	case record.KindFire:
		return a.applyFire(data, stored.Body, live)
	case record.KindTrim:
		return a.applyTrim(data, live)
	case record.KindCursors:
		return a.applyCursors(data, live)
	case record.KindSetAside:
		return a.applySetAside(data, live)
	case record.KindRewindPart:
		return a.rewinds.applyPart(data)
	case record.KindRewind:
		return a.rewinds.applyRewind(data, live)
	case record.KindAbandon:
		return a.rewinds.applyAbandon(data)
	case record.KindSeen:
		return a.applySeen(data, live)
	case record.KindMerge:
		return a.series.applyMerge(data, live)
	case record.KindAdvert:
		return a.applyAdvert(data, live)
	case record.KindStage:
		_, err := a.staged.add(data)
		return err
	case record.KindInclusion:
		return a.staged.applyInclusion(data)
	case record.KindCommit:
		return a.applyCommit(data, live)
	case record.KindDiscard:
		return a.applyDiscard(data, live)
	case record.KindPrepare:
		return a.prepared.applyPrepare(data)
	case record.KindDecide:
		return a.prepared.applyDecide(data, live)
	case record.KindReceiver:
		return a.prepared.applyReceiver(data)
	case record.KindForget:
		return a.prepared.applyForget(data)
	case record.KindCreate:
		return a.applyCreate(data, live)
	case record.KindAmend:
		return a.applyAmend(data, live)
	case record.KindPause:
		return a.applyPause(data)
	case record.KindDelete:
		return a.applyDelete(data, live)
	case record.KindStart:
		return a.applyStart(data, live)
	case record.KindStop:
		a.endRun(false, live)
		return nil
	default:
		return fmt.Errorf("a record is of the unknown kind %d", kind)
	}
}

func (a *applier) applyPublish(data, wire []byte, live bool) error {
	if err := a.publication.Decode(data, a.trails); err != nil {
		return err
	}
	if a.publication.Audit.Sequence != 0 {
		a.audits.apply(&a.publication.Audit, live)
	}
	a.placer.enter(&a.publication, wire, live)
	return nil
}

func (a *applier) applyRemoval(data []byte, live bool) error {
	if err := a.removal.Decode(data); err != nil {
		return err
	}
	a.placer.removeAll(&a.removal, live)
	return nil
}

func (a *applier) applyMarks(data []byte) error {
	marks := &a.marks
	if err := marks.Decode(data); err != nil {
		return err
	}
	marked := a.catalog.backlogWithID(marks.Queue)
	if marked == nil {
		return nil
	}
	for position := range marks.Positions.All {
		a.placer.catchUp(marked, position)
		if marks.Final {
			marked.queue.SetFinalMark(position)
		} else {
			marked.queue.SetMark(position, !marks.Clear)
		}
	}
	return nil
}

func (a *applier) applyAttempts(data []byte, live bool) error {
	var counted record.Attempts
	if err := counted.Decode(data); err != nil {
		return err
	}
	if found := a.catalog.backlogWithID(counted.Queue); found != nil {
		a.placer.catchUp(found, counted.Position)
		found.host.applyCount(counted.Position, counted.Attempts, live)
	}
	return nil
}

func (a *applier) applyMove(data []byte, live bool) error {
	var move record.Move
	if err := move.Decode(data); err != nil {
		return err
	}
	a.placer.deadLetter(&move, live)
	return nil
}

func (a *applier) applyTransfer(data []byte, live bool) error {
	var transfer record.Transfer
	if err := transfer.Decode(data, a.trails); err != nil {
		return err
	}
	a.placer.transfer(&transfer, live)
	return nil
}

func (a *applier) applyForward(data []byte, live bool) error {
	if err := a.forward.Decode(data, a.trails); err != nil {
		return err
	}
	a.placer.forward(&a.forward, live)
	return nil
}

func (a *applier) applyFire(data, wire []byte, live bool) error {
	if err := a.fire.Decode(data); err != nil {
		return err
	}
	a.placer.fire(&a.fire, wire, live)
	return nil
}

func (a *applier) applyTrim(data []byte, live bool) error {
	if err := a.trim.Decode(data); err != nil {
		return err
	}
	a.placer.trim(&a.trim, live)
	return nil
}

func (a *applier) applyCursors(data []byte, live bool) error {
	if err := a.cursors.Decode(data); err != nil {
		return err
	}
	a.placer.applyCursors(&a.cursors, live)
	return nil
}

func (a *applier) applySetAside(data []byte, live bool) error {
	var letter record.SetAside
	if err := letter.Decode(data); err != nil {
		return err
	}
	a.placer.setAside(&letter.Move, live)
	return nil
}

func (a *applier) applySeen(data []byte, live bool) error {
	if err := a.publication.Decode(data, a.trails); err != nil {
		return err
	}
	if a.publication.Hop.Trail != nil {
		a.series.applyReceived(&a.publication, live)
	}
	return nil
}

func (a *applier) applyAdvert(data []byte, live bool) error {
	if live {
		return nil
	}
	return a.routes.restoreAdvert(data)
}

func (a *applier) applyCommit(data []byte, live bool) error {
	if err := a.commit.Decode(data); err != nil {
		return err
	}
	a.committer.commit(&a.commit, live)
	return nil
}

func (a *applier) applyDiscard(data []byte, live bool) error {
	var discard record.Discard
	if err := discard.Decode(data); err != nil {
		return err
	}
	a.committer.discard(discard.Transaction, live)
	return nil
}

func (a *applier) applyCreate(data []byte, live bool) error {
	var created record.Create
	if err := created.Decode(data); err != nil {
		return err
	}
	if !live {
		_, err := a.registrar.restore(&created.Definition)
		return err
	}
	a.catalog.withID(created.ID).stored = true
	return nil
}

func (a *applier) applyAmend(data []byte, live bool) error {
	var amend record.Amend
	if err := amend.Decode(data); err != nil {
		return err
	}
	return a.registrar.applyAmend(&amend, live)
}

func (a *applier) applyPause(data []byte) error {
	var pause record.Pause
	if err := pause.Decode(data); err != nil {
		return err
	}
	if found := a.catalog.backlogWithID(pause.Queue); found != nil {
		found.Paused = pause.Paused
		found.queue.Pause(pause.Paused)
		found.wake()
	}
	if group := a.catalog.withID(pause.Queue).asPullGroup(); group != nil {
		group.Paused = pause.Paused
		a.pulls.reviewGroup(group)
	}
	return nil
}

func (a *applier) applyDelete(data []byte, live bool) error {
	var deleted record.Delete
	if err := deleted.Decode(data); err != nil {
		return err
	}
	if removed := a.registrar.applyDelete(deleted.Destination); removed != nil {
		a.dismantler.add(removed, live)
	}
	return nil
}

func (a *applier) applyStart(data []byte, live bool) error {
	var start record.Start
	if err := start.Decode(data); err != nil {
		return err
	}
	a.ids.observe(start.FirstID)
	a.endRun(true, live)
	return nil
}

// endRun ends the deliveries of a run, its unfinished rewinds, and its transactions that are not prepared.
func (a *applier) endRun(maybeCrashed, live bool) {
	a.prepared.discardOthers()
	a.rewinds.discardAll()
	a.applying.finish()
	for _, each := range a.catalog.byID.All() {
		a.catalog.preserve(each)
		b := each.asBacklog()
		if b == nil {
			continue
		}
		for _, position := range b.queue.FinalMarks() {
			a.placer.remove(b, position, queue.Acknowledged, live)
		}
		b.queue.ResolveMarks(maybeCrashed)
		b.queue.NoteReturned()
		b.wake()
	}
}
