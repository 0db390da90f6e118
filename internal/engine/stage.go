package engine

import (
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// stagedSends has the applied sends of the transactions whose end is not yet
// applied. Each send holds the one reference of its body.
type stagedSends struct {
	store   *store.Store
	ids     *idSource
	memory  *memoryBudget
	catalog *catalog
	placer  *placer

	byTransaction map[uint64]record.StagedSends
	buffer        record.Stage
}

// add takes a stage record or block, and returns the id of its body.
func (s *stagedSends) add(data []byte) (body uint64, err error) {
	stage := &s.buffer
	if err := stage.Decode(data); err != nil {
		return 0, err
	}
	body = stage.Publication.Message.Position
	s.ids.observe(body)
	before := s.byTransaction[stage.Transaction]
	after := before.With(data)
	s.byTransaction[stage.Transaction] = after
	s.memory.Add(budget.Staged, int64(len(after)-len(before)))
	return body, nil
}

func (s *stagedSends) take(transaction uint64) record.StagedSends {
	sends := s.byTransaction[transaction]
	delete(s.byTransaction, transaction)
	s.memory.Add(budget.Staged, -int64(len(sends)))
	return sends
}

// commit puts a transaction's sends into their queues, under new ids, so that they go behind all that is there.
func (s *stagedSends) commit(commit *record.Commit, live bool) {
	s.ids.observe(commit.FirstPosition + commit.Sends - 1)
	published := &s.buffer.Publication
	s.take(commit.Transaction).Each(published, func(index uint64) {
		if commit.Repeats.Contains(index) {
			s.drop(published, live)
			return
		}
		added := &published.Message
		position := commit.FirstPosition + index
		s.store.Alias(added.Position, position)
		s.store.Release(added.Position)
		added.Position = position
		added.Arrived = commit.Time
		for at := range published.Entries {
			entry := &published.Entries[at]
			entry.Marked = commit.Marked.Contains(entry.Queue) && added.Attempts.Due == 0
		}
		s.placer.enter(published, nil, live)
	})
}

func (s *stagedSends) discard(transaction uint64, live bool) {
	published := &s.buffer.Publication
	s.take(transaction).Each(published, func(uint64) { s.drop(published, live) })
}

// discardAll drops the sends of the transactions that a run left open.
func (s *stagedSends) discardAll() {
	for _, transaction := range sortedKeys(s.byTransaction) {
		s.discard(transaction, false)
	}
}

func (s *stagedSends) drop(published *record.Publication, live bool) {
	s.store.Release(published.Message.Position)
	if !live {
		return
	}
	for _, entry := range published.Entries {
		if to := s.catalog.backlogWithID(entry.Queue); to != nil {
			to.coming.add(-1, published.Message.Size)
			to.mayHaveRoom()
		}
	}
}
