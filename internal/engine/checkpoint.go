package engine

import (
	"bufio"
	"fmt"
	"io"
	"maps"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// Snapshot freezes the logged state, in time proportional to the indexes'
// leaves. The function that it returns may run beside the engine.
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
	memory    *memoryBudget
	catalog   *catalog
	routes    *routeTable
	series    *seriesTable
	trails    record.Trails
	registrar *registrar
	staged    *stagedSends
}

// frozenState shares nothing with the engine that the engine will change.
type frozenState struct {
	lastID       uint64
	destinations []frozenDestination
	adverts      []record.Advert
	series       []record.Series
	staged       map[uint64]record.StagedSends
}

type frozenDestination struct {
	record.Definition
	keys []record.DuplicateKey

	// The rest is a backlog's.
	messages   queue.Snapshot
	hops       *ordered.Table[record.Hop]
	recounts   map[uint64]recount
	finalMarks []uint64
}

func (c *checkpointer) freeze() *frozenState {
	state := &frozenState{lastID: c.ids.last, adverts: c.routes.adverts(), series: c.series.freeze(), staged: maps.Clone(c.staged.byTransaction)}
	for _, each := range c.catalog.byID.All() {
		if !each.stored {
			continue
		}
		frozen := frozenDestination{Definition: each.Definition, keys: each.keys.applied}
		if b := each.asBacklog(); b != nil {
			frozen.messages = b.queue.Snapshot()
			frozen.hops = b.hops.Snapshot()
			frozen.recounts = maps.Clone(b.host.recounts)
			frozen.finalMarks = b.queue.FinalMarks()
		}
		state.destinations = append(state.destinations, frozen)
	}
	return state
}

func (s *frozenState) write(output io.Writer) error {
	w := record.BeginCheckpoint(output, s.lastID)
	for index := range s.destinations {
		frozen := &s.destinations[index]
		w.Destination(&frozen.Definition, frozen.keys)
		if frozen.Kind != broker.Topic {
			w.Messages(frozen.appliedMessages)
			w.FinalMarks(frozen.finalMarks)
			w.Hops(frozen.hops.All())
		}
	}
	for index := range s.adverts {
		w.Advert(&s.adverts[index])
	}
	for index := range s.series {
		w.Series(&s.series[index])
	}
	var stage record.Stage
	for _, transaction := range sortedKeys(s.staged) {
		stage.Transaction = transaction
		s.staged[transaction].Each(&stage.Publication, func(index uint64) {
			stage.Index = index
			if stage.Publication.Message.Durable {
				w.Staged(&stage)
			}
		})
	}
	return w.End()
}

// appliedMessages yields the durable messages, with the attempts that have been applied.
func (f *frozenDestination) appliedMessages(yield func(*queue.Message) bool) {
	for each := range f.messages.Durable {
		if pending, found := f.recounts[each.Position]; found {
			each.Attempts = pending.applied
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
				into.hops.Put(position, hop)
			}
		})
	case kind == record.BlockAdvert:
		return c.routes.restoreAdvert(block)
	case kind == record.BlockSeries:
		return c.series.restore(block)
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

func (c *checkpointer) restoreCounter(block []byte, into *backlog) error {
	var counter record.Counter
	if err := counter.Decode(block); err != nil {
		return err
	}
	c.ids.last = counter.LastID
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
