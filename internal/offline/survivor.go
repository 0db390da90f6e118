package offline

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

const (
	standInPrefix = "salvaged."
	pageSize      = 1000
)

// survivor stands between a store and an engine, and makes up for the records
// that are lost, so that those which follow lose nothing more in silence.
type survivor struct {
	*engine.Engine
	store  *store.Store
	report *Report

	// Every destination that was ever seen, and those that exist now.
	names    map[uint64]destination
	ids      map[destination]uint64
	standIns []uint64
	unplaced uint64 // the stand-in for bodies that no record describes
	open     map[uint64]*transaction

	// Messages, destinations and transactions draw their ids from one counter,
	// so the ids around a gap bound those that were given out within it.
	lastID uint64
	gaps   []gap
}

// destination is a name. Topics have names of their own.
type destination struct {
	name  string
	topic bool
}

type gap struct{ after, before uint64 }

func newSurvivor(from *store.Store, state *engine.Engine) *survivor {
	return &survivor{
		Engine: state, store: from, report: newReport(),
		names: map[uint64]destination{}, ids: map[destination]uint64{}, open: map[uint64]*transaction{},
	}
}

// Gap implements store.Survivor.
func (s *survivor) Gap() { s.gaps = append(s.gaps, gap{s.lastID, math.MaxUint64}) }

// noteID takes an id that was given out just as its record was appended.
func (s *survivor) noteID(id uint64) {
	s.lastID = max(s.lastID, id)
	for at := len(s.gaps) - 1; at >= 0 && s.gaps[at].before == math.MaxUint64; at-- {
		s.gaps[at].before = id
	}
}

// Restore reads along as the engine reads the checkpoint.
func (s *survivor) Restore(input io.Reader) error {
	return s.Engine.Restore(&blockReader{source: bufio.NewReader(input), see: s.seeBlock})
}

func (s *survivor) seeBlock(kind record.BlockKind, block []byte) error {
	switch kind {
	case record.BlockDestination:
		var created record.Create
		if err := created.Decode(block); err != nil {
			return err
		}
		s.name(created.ID, nameOf(&created.Definition))
		s.lastID = max(s.lastID, created.ID)
	case record.BlockPrepared:
		return s.prepare(block)
	case record.BlockStaged:
		var staged record.Stage
		if err := staged.Decode(block); err != nil {
			return err
		}
		s.stage(&staged)
	}
	return nil
}

// blockReader shows each block of a checkpoint before it hands it on.
type blockReader struct {
	source *bufio.Reader
	see    func(kind record.BlockKind, block []byte) error
	unread []byte
}

func (r *blockReader) Read(target []byte) (int, error) {
	if len(r.unread) == 0 {
		kind, block, err := record.ReadBlock(r.source, nil)
		if err == nil {
			err = r.see(kind, block)
		}
		if err != nil {
			return 0, err
		}
		r.unread = record.AppendBlock(nil, block)
	}
	count := copy(target, r.unread)
	r.unread = r.unread[count:]
	return count, nil
}

func nameOf(defined *record.Definition) destination {
	return destination{name: defined.Name, topic: defined.Kind == broker.Topic}
}

func (s *survivor) name(id uint64, named destination) {
	s.names[id] = named
	s.ids[named] = id
}

// Apply implements store.Machine.
func (s *survivor) Apply(each store.Record) error {
	if each.BodyID != 0 {
		s.noteID(each.BodyID)
	}
	if err := s.prepareFor(each.Data); err != nil {
		return err
	}
	return s.Engine.Apply(each)
}

// prepareFor comes before a record is applied.
func (s *survivor) prepareFor(data []byte) error {
	if record.KindOf(data) == record.KindFork {
		return s.prepareForShares(data)
	}
	if err := s.follow(data); err != nil {
		return err
	}
	entered, err := queuesEntered(data)
	if err != nil {
		return err
	}
	return s.provideQueues(entered)
}

func (s *survivor) prepareForShares(data []byte) error {
	var fork record.Fork
	if err := fork.Decode(data); err != nil {
		return err
	}
	for _, each := range fork.Shares {
		if err := s.prepareFor(each.Record); err != nil {
			return err
		}
	}
	return nil
}

// follow keeps track of the names and the transactions.
func (s *survivor) follow(data []byte) error {
	switch record.KindOf(data) {
	case record.KindStart, record.KindStop:
		s.abandonTransactions()
	case record.KindCreate:
		var created record.Create
		if err := created.Decode(data); err != nil {
			return err
		}
		return s.create(created.ID, nameOf(&created.Definition))
	case record.KindDelete:
		var deleted record.Delete
		if err := deleted.Decode(data); err != nil {
			return err
		}
		if named := s.names[deleted.Destination]; s.ids[named] == deleted.Destination {
			delete(s.ids, named)
		}
	case record.KindStage:
		var staged record.Stage
		if err := staged.Decode(data); err != nil {
			return err
		}
		s.stage(&staged)
	case record.KindCommit:
		var commit record.Commit
		if err := commit.Decode(data); err != nil {
			return err
		}
		s.commit(&commit)
	case record.KindPrepare:
		return s.prepare(data)
	case record.KindDecide:
		return s.decide(data)
	case record.KindDiscard:
		var discard record.Discard
		if err := discard.Decode(data); err != nil {
			return err
		}
		delete(s.open, discard.Transaction)
	}
	return nil
}

func (s *survivor) create(id uint64, named destination) error {
	if earlier, taken := s.ids[named]; taken {
		// The name was free, so the record that deleted the earlier one is lost.
		if err := s.apply(&record.Delete{Destination: earlier}); err != nil {
			return err
		}
	}
	s.name(id, named)
	return nil
}

// queuesEntered returns the ids of the queues that a record brings messages to.
func queuesEntered(data []byte) (queues []uint64, err error) {
	var entries []record.Entry
	switch record.KindOf(data) {
	case record.KindPublish:
		var published record.Publication
		err = published.Decode(data, nil)
		entries = published.Entries
	case record.KindStage:
		var staged record.Stage
		err = staged.Decode(data)
		entries = staged.Publication.Entries
	case record.KindFire:
		var fire record.Fire
		err = fire.Decode(data)
		entries = fire.Copy.Entries
	case record.KindMove, record.KindSetAside:
		var move record.Move
		err = move.Decode(data)
		queues = append(queues, move.To)
	case record.KindTransfer:
		var transfer record.Transfer
		err = transfer.Decode(data, nil)
		queues = append(queues, transfer.To)
	case record.KindForward:
		var forward record.Forward
		err = forward.Decode(data, nil)
		for _, branch := range forward.Branches {
			queues = append(queues, branch.Lane)
		}
	}
	for _, entry := range entries {
		queues = append(queues, entry.Queue)
	}
	return queues, err
}

// apply gives the engine a record that the journal does not have.
func (s *survivor) apply(made interface{ Append([]byte) []byte }) error {
	return s.Engine.Apply(store.Record{Data: made.Append(nil)})
}

// provideQueues gives a stand-in to each queue whose creation may be lost.
// Any other that is unknown was not durable.
func (s *survivor) provideQueues(ids []uint64) error {
	for _, id := range ids {
		if _, known := s.names[id]; known || !slices.ContainsFunc(s.gaps, func(g gap) bool { return g.after < id && id < g.before }) {
			continue
		}
		if err := s.addStandIn(id, fmt.Sprint(id)); err != nil {
			return err
		}
	}
	return nil
}

func (s *survivor) addStandIn(id uint64, suffix string) error {
	named := destination{name: standInPrefix + suffix}
	for s.ids[named] != 0 {
		named.name += "_"
	}
	s.name(id, named)
	s.standIns = append(s.standIns, id)
	return s.apply(&record.Create{Definition: record.Definition{ID: id, Kind: broker.Queue, Name: named.name}})
}

// endRun does what a start would: it rolls back the open transactions that are not prepared.
func (s *survivor) endRun() error { return s.Apply(store.Record{Data: new(record.Start).Append(nil)}) }

// dropDamaged removes the messages whose bodies are damaged, and counts the rest.
func (s *survivor) dropDamaged(damaged map[uint64]store.Damage) error {
	names, kept := s.Names(broker.Queue), map[uint64]int64{}
	slices.Sort(names)
	for _, name := range names {
		id := s.ids[destination{name: name}]
		for from, more := uint64(0), true; more; {
			page, refusal := s.Inspect(name, from, pageSize)
			if refusal != nil {
				return refusal
			}
			for _, each := range page {
				each.Body.Release()
				from = each.Position + 1
				found, lost := damaged[each.Position]
				if !lost {
					s.report.Messages++
					s.report.Bytes += each.Size
					kept[id]++
					continue
				}
				s.reportLost(name, &each.Message, found)
				removal := record.Removal{Queue: id, Reason: queue.Damaged}
				removal.Positions.Add(each.Position)
				if err := s.apply(&removal); err != nil {
					return err
				}
			}
			more = len(page) == pageSize
		}
	}
	s.reviewRetained(damaged)
	if err := s.reviewPrepared(damaged, kept); err != nil {
		return err
	}
	s.report.Queues = len(names)
	for _, id := range slices.Sorted(maps.Keys(damaged)) {
		if body, _ := s.store.Size(id); body > 0 {
			return fmt.Errorf("the damaged body %d belongs to no message, and cannot be left out", id)
		}
	}
	return s.reviewStandIns(kept)
}

func (s *survivor) reportLost(name string, lost *queue.Message, found store.Damage) {
	s.report.Lost = append(s.report.Lost, LostMessage{
		Queue: name, ID: lost.Position, Size: lost.Size, Arrived: time.UnixMilli(lost.Arrived).UTC(),
		Group: string(lost.Group), OrderingGroup: string(lost.Ordering), File: found.File, Offset: found.Offset,
	})
}

// reviewStandIns reports those that have messages, and deletes the others.
func (s *survivor) reviewStandIns(kept map[uint64]int64) error {
	for _, id := range s.standIns {
		named := s.names[id]
		if s.ids[named] != id {
			continue
		}
		if kept[id] > 0 {
			s.report.StandIns = append(s.report.StandIns, StandIn{named.name, kept[id]})
			continue
		}
		s.report.Queues--
		if err := s.apply(&record.Delete{Destination: id}); err != nil {
			return err
		}
	}
	return nil
}
