package engine

import (
	"bufio"
	"fmt"
	"io"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/internal/topology"
)

// Snapshot fixes the logged state, and visits no destination to do so. The function that it returns
// must be called once. That runs beside the engine, and takes the store's lock for a slice at a time.
func (e *Engine) Snapshot() func(io.Writer) error { return e.checkpointer.freeze().write }

// Restore reads what Snapshot wrote into an empty engine.
func (e *Engine) Restore(input io.Reader) error {
	// The store knows by now whether it is a cluster's.
	e.routes.setIdentity(e.Store.Identity())
	if err := e.checkpointer.restore(input); err != nil {
		return fmt.Errorf("reading the queues: %w", err)
	}
	return nil
}

// checkpointer saves and restores the state as of the last applied record.
type checkpointer struct {
	store     *store.Store
	ids       *idSource
	meter     *meter
	memory    *memoryBudget
	catalog   *catalog
	routes    *routeTable
	series    *seriesTable
	trails    record.Trails
	registrar *registrar
	staged    *stagedSends
	audits    *audits
	prepared  *preparedLog
	rewinds   *rewindLog
	placer    *placer
}

// frozenState is what a checkpoint holds.
type frozenState struct {
	lastID       uint64
	self         topology.BrokerID
	store        *store.Store
	destinations *freeze
	adverts      []record.Advert
	series       frozenSeries
	audits       []record.Audited
	staged       map[uint64][]record.StagedSends
	prepared     frozenPrepared
	rewinds      frozenRewinds
}

func (c *checkpointer) freeze() *frozenState {
	state := &frozenState{lastID: c.ids.last, adverts: c.routes.adverts(), series: c.series.freeze(), staged: c.staged.freeze()}
	state.self = c.routes.self
	state.store = c.store
	state.audits = c.audits.stored.freeze()
	state.prepared = c.prepared.freeze()
	state.rewinds = c.rewinds.freeze()
	state.destinations = &freeze{meter: c.meter, memory: c.memory, catalog: c.catalog, last: c.ids.last}
	c.catalog.freezes = append(c.catalog.freezes, state.destinations)
	return state
}

func (s *frozenState) write(output io.Writer) error {
	w := record.BeginCheckpoint(output, s.lastID)
	s.writeDestinations(w)
	for index := range s.adverts {
		w.Advert(&s.adverts[index])
	}
	s.series.write(w)
	w.Audits(s.audits)
	var stage record.Stage
	for _, transaction := range sortedKeys(s.staged) {
		stage.Transaction = transaction
		for _, chunk := range s.staged[transaction] {
			chunk.Each(&stage.Publication, func(index uint64) {
				stage.Index = index
				if stage.Publication.Message.Durable {
					w.Staged(&stage)
				}
			})
		}
	}
	s.prepared.write(w)
	s.rewinds.write(w)
	return w.End()
}

func (s *frozenState) writeDestinations(w *record.CheckpointWriter) {
	var slice []*frozenDestination
	for {
		s.store.Locked(func() {
			s.destinations.release(slice)
			if w.Failed() {
				s.destinations.skipRest()
			}
			slice = s.destinations.appendSlice(slice[:0])
			if len(slice) == 0 {
				s.destinations.end()
			}
		})
		if len(slice) == 0 {
			return
		}
		for _, each := range slice {
			if each.stored && !w.Failed() {
				each.write(w, s.self)
			}
		}
	}
}

func (f *frozenDestination) write(w *record.CheckpointWriter, self topology.BrokerID) {
	w.Destination(&f.Definition, f.keys)
	if f.cursors != nil {
		w.Cursors(f.cursors, self)
	}
	if f.Kind == broker.Topic || f.Kind == broker.PullGroup {
		return
	}
	w.Retained(f.retained)
	if f.provenances != nil {
		w.Provenances(f.provenances.All())
	}
	w.Messages(f.appliedMessages)
	w.FinalMarks(f.messages.FinalMarks())
	if f.hops != nil {
		w.Hops(f.hops.All())
	}
}

// appliedMessages yields the durable messages, with the attempts that have been applied.
func (f *frozenDestination) appliedMessages(yield func(*queue.Message) bool) {
	for each := range f.messages.Durable {
		if f.recounts != nil {
			if pending, found := f.recounts.Get(each.Position); found {
				each.Attempts = pending.applied
			}
		}
		if !yield(each) {
			return
		}
	}
}

func (c *checkpointer) restore(input io.Reader) error {
	reader := bufio.NewReaderSize(input, record.BlockSize)
	var buffer []byte
	var current *destination
	for {
		kind, block, err := record.ReadBlock(reader, buffer)
		if err != nil || kind == record.BlockEnd {
			return err
		}
		buffer = block
		if kind == record.BlockDestination {
			current, err = c.restoreDestination(block)
		} else {
			err = c.restoreBlock(kind, block, current)
		}
		if err != nil {
			return err
		}
	}
}

func (c *checkpointer) restoreDestination(block []byte) (*destination, error) {
	var created record.Create
	if err := created.Decode(block); err != nil {
		return nil, err
	}
	return c.registrar.restore(&created.Definition)
}

// restoreBlock takes the last destination that was restored, or nil.
func (c *checkpointer) restoreBlock(kind record.BlockKind, block []byte, current *destination) error {
	into := current.asBacklog()
	switch {
	case kind == record.BlockCounter:
		return c.restoreCounter(block, into)
	case kind == record.BlockKeys && current != nil:
		return record.EachKey(block, func(key record.DuplicateKey) {
			current.keys.apply(key, len(current.keys.applied)+1, c.memory)
		})
	case kind == record.BlockMessages && into != nil:
		return record.EachMessage(block, func(each *queue.Message) {
			into.queue.Add(each, nil)
			c.store.Retain(each.Position, 1)
		})
	case kind == record.BlockHops && into != nil:
		return record.EachHop(block, c.trails, func(position uint64, hop record.Hop) {
			// A message that was not durable is gone.
			if into.queue.IsWaiting(position) {
				into.putHop(position, hop, c.memory)
			}
		})
	case kind == record.BlockRetained && into.asLog() != nil:
		return record.RestoreRetained(block, into.asLog().index, func(position uint64) { c.store.Retain(position, 1) })
	case kind == record.BlockProvenances && into.asLog() != nil:
		return record.EachProvenance(block, into.asLog().provenances.Put)
	case kind == record.BlockRewindPart:
		return c.rewinds.applyPart(block)
	case kind == record.BlockCursors:
		return c.restoreCursors(block)
	case kind == record.BlockAdvert:
		return c.routes.restoreAdvert(block)
	case kind == record.BlockSeries:
		return c.series.restore(block)
	case kind == record.BlockPrepared:
		return c.prepared.applyPrepare(block)
	case kind == record.BlockDecisions:
		return c.prepared.recent.restore(block)
	case kind == record.BlockReceivers:
		return c.prepared.receivers.restore(block)
	case kind == record.BlockHeuristic:
		return c.prepared.heuristics.restore(block)
	case kind == record.BlockStaged:
		body, err := c.staged.add(block)
		if err == nil {
			c.store.Retain(body, 1)
		}
		return err
	default:
		return fmt.Errorf("a block of kind %d is unknown or out of place", kind)
	}
}

// restoreCursors sends the consumers back to the cursors of a store that was restored or salvaged, and so
// has another identity. The offsets that they have reached may mean other messages here.
func (c *checkpointer) restoreCursors(block []byte) error {
	var cursors record.Cursors
	writer, err := cursors.DecodeBlock(block)
	if err != nil {
		return err
	}
	for index := range cursors.Moved {
		if each := &cursors.Moved[index]; writer != c.routes.self && each.State == record.CursorCommitted {
			each.State = record.CursorReset
		}
	}
	c.placer.applyCursors(&cursors, false)
	return nil
}

func (c *checkpointer) restoreCounter(block []byte, into *backlog) error {
	var counter record.Counter
	if err := counter.Decode(block); err != nil {
		return err
	}
	c.ids.last = counter.LastID
	c.audits.restore(counter.Audits)
	if into == nil {
		return nil
	}
	for _, each := range counter.Remarks {
		into.queue.RestoreRemarks(each.Position, each.Remarks)
	}
	for position := range counter.FinalMarks.All {
		into.queue.SetFinalMark(position)
	}
	return nil
}
