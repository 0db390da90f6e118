package offline

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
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
	lastID  uint64
	gaps    []gap
	targets []uint64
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
	return s.Engine.Restore(&blockReader{source: bufio.NewReader(input), see: func(kind byte, block fields) {
		switch kind {
		case blockDestination:
			id, named := block.definition()
			s.names[id], s.ids[named], s.lastID = named, id, max(s.lastID, id)
		case blockStaged:
			s.stage(block)
		}
	}})
}

// blockReader shows each block of a snapshot before it hands it on.
type blockReader struct {
	source *bufio.Reader
	see    func(kind byte, block fields)
	unread bytes.Buffer
}

func (r *blockReader) Read(target []byte) (int, error) {
	if r.unread.Len() == 0 {
		length, err := binary.ReadUvarint(r.source)
		if err != nil {
			return 0, err
		}
		prefix, _ := r.unread.Write(record(length))
		if _, err := io.CopyN(&r.unread, r.source, int64(length)); err != nil {
			return 0, err
		}
		if block := r.unread.Bytes()[prefix:]; len(block) > 0 {
			r.see(block[0], block[1:])
		}
	}
	return r.unread.Read(target)
}

func (f *fields) definition() (id uint64, named destination) {
	id, kind := f.number(), broker.Kind(f.number())
	return id, destination{string(f.bytes()), kind == broker.Topic}
}

// Apply implements store.Machine.
func (s *survivor) Apply(each store.Record) error {
	if len(each.Data) == 0 {
		return s.Engine.Apply(each)
	}
	if each.BodyID != 0 {
		s.noteID(each.BodyID)
	}
	rest := fields(each.Data[1:])
	s.targets = s.targets[:0]
	switch each.Data[0] {
	case recordStart, recordStop:
		s.abandonTransactions()
	case recordCreate:
		id, named := rest.definition()
		if earlier, taken := s.ids[named]; taken {
			// The name was free, so the record that deleted the earlier one is lost.
			if err := s.apply(record(recordDelete, earlier)); err != nil {
				return err
			}
		}
		s.names[id], s.ids[named] = named, id
	case recordDelete:
		if id := rest.number(); s.ids[s.names[id]] == id {
			delete(s.ids, s.names[id])
		}
	case recordPublish:
		s.targets = rest.targets(s.targets)
	case recordStage:
		s.stage(rest)
	case recordCommit:
		s.commit(rest)
	case recordDiscard:
		delete(s.open, rest.number())
	case recordMove:
		rest.skip("nn")
		s.targets = append(s.targets, rest.number())
	case recordTransfer:
		rest.skip("nnn")
		s.targets = append(s.targets, rest.number())
	case recordForward:
		s.targets = rest.lanes(s.targets)
	}
	if err := s.provideTargets(); err != nil {
		return err
	}
	return s.Engine.Apply(each)
}

func (s *survivor) apply(data []byte) error { return s.Engine.Apply(store.Record{Data: data}) }

// provideTargets gives a stand-in to each target whose creation may be lost.
// Any other that is unknown was not durable.
func (s *survivor) provideTargets() error {
	for _, id := range s.targets {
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
	s.names[id], s.ids[named], s.standIns = named, id, append(s.standIns, id)
	return s.apply(createQueue(id, named.name))
}

// endRun does what a start would: it rolls back the open transactions.
func (s *survivor) endRun() error { return s.Apply(store.Record{Data: record(recordStart, 0)}) }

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
					s.report.Messages, s.report.Bytes = s.report.Messages+1, s.report.Bytes+each.Size
					kept[id]++
					continue
				}
				s.report.Lost = append(s.report.Lost, LostMessage{
					Queue: name, ID: each.Position, Size: each.Size, Arrived: time.UnixMilli(each.Arrived).UTC(),
					Group: string(each.Group), OrderingGroup: string(each.Ordering), File: found.File, Offset: found.Offset,
				})
				if err := s.apply(removeDamaged(id, each.Position)); err != nil {
					return err
				}
			}
			more = len(page) == pageSize
		}
	}
	s.report.Queues = len(names)
	for _, id := range slices.Sorted(maps.Keys(damaged)) {
		if body, _ := s.store.Size(id); body > 0 {
			return fmt.Errorf("the damaged body %d belongs to no message, and cannot be left out", id)
		}
	}
	return s.reviewStandIns(kept)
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
		if err := s.apply(record(recordDelete, id)); err != nil {
			return err
		}
	}
	return nil
}
