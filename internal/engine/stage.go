package engine

import (
	"hash/maphash"
	"slices"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

const (
	// chunkSize bounds the staged sends that are copied as their list grows, or freed at once.
	chunkSize = 64 << 10
	// A transaction is surveyed from so many entries on. Most have fewer, and need no more memory than a turn.
	surveyedEntries = 256
)

// stagedSends has the applied sends of the transactions whose end is not yet
// applied. Each send holds the one reference of its body.
type stagedSends struct {
	ids    *idSource
	memory *memoryBudget
	meter  *meter

	byTransaction map[uint64]*staging
	buffer        record.Stage
}

// staging is one transaction's sends. It is charged the larger of what they take now and what they will
// take in their queues, so that a commit needs no more memory.
type staging struct {
	chunks []record.StagedSends
	// entries counts the places that they will have.
	entries int
	// survey is nil in a small transaction.
	survey *stagingSurvey

	size, placedSize, charged int64
}

// stagingSurvey is where a transaction's sends go.
type stagingSurvey struct {
	// destinations has the ids of their queues, and of their keys' owners.
	destinations ordered.Set
	groups       map[uint64]struct{}
}

// add takes a stage record or block, and returns the id of its body.
func (s *stagedSends) add(data []byte) (body uint64, err error) {
	stage := &s.buffer
	if err := stage.Decode(data); err != nil {
		return 0, err
	}
	published := &stage.Publication
	body = published.Message.Position
	s.ids.observe(body)
	sends := s.byTransaction[stage.Transaction]
	if sends == nil {
		sends = new(staging)
		s.byTransaction[stage.Transaction] = sends
	}
	sends.append(data)
	sends.entries += len(published.Entries)
	if sends.survey != nil {
		sends.note(published)
	} else if sends.entries >= surveyedEntries {
		sends.beginSurvey(published)
	}
	s.memory.recharge(budget.Staged, &sends.charged, max(sends.size, sends.placedSize))
	return body, nil
}

func (s *staging) append(stage []byte) {
	if len(s.chunks) == 0 || len(s.chunks[len(s.chunks)-1]) >= chunkSize {
		s.chunks = append(s.chunks, nil)
	}
	last := &s.chunks[len(s.chunks)-1]
	s.size -= int64(cap(*last))
	*last = last.With(stage)
	s.size += int64(cap(*last))
}

// beginSurvey does nothing if it has begun. It overwrites buffer.
func (s *staging) beginSurvey(buffer *record.Publication) {
	if s.survey != nil {
		return
	}
	s.survey = &stagingSurvey{groups: map[uint64]struct{}{}}
	for _, chunk := range s.chunks {
		chunk.Each(buffer, func(uint64) { s.note(buffer) })
	}
}

func (s *staging) note(published *record.Publication) {
	for _, entry := range published.Entries {
		s.survey.destinations.Put(entry.Queue, struct{}{})
	}
	if owner := published.Claim.Owner; owner != 0 {
		s.survey.destinations.Put(owner, struct{}{})
	}
	each := queue.MessageMemory(&published.Message)
	for sort, name := range [...][]byte{published.Message.Group, published.Message.Ordering} {
		if len(name) > 0 && s.survey.addGroup(published, name, uint64(sort)) {
			each += queue.GroupMemory(name)
		}
	}
	s.placedSize += each * int64(len(published.Entries))
}

var groupSeed = maphash.MakeSeed()

// addGroup reports whether a group is new to the queues that a send enters.
func (s *stagingSurvey) addGroup(published *record.Publication, name []byte, sort uint64) (added bool) {
	key := maphash.Bytes(groupSeed, name) ^ sort
	for _, entry := range published.Entries {
		key += entry.Queue << 1
	}
	_, known := s.groups[key]
	s.groups[key] = struct{}{}
	return !known
}

// next takes the first send out and reads it, unless there is none. Its part of the charge goes with it.
func (s *staging) next(into *record.Publication, memory *memoryBudget) (index uint64, found bool) {
	if len(s.chunks) == 0 {
		return 0, false
	}
	index, s.chunks[0] = s.chunks[0].Next(into)
	if len(s.chunks[0]) == 0 {
		s.chunks[0] = nil
		s.chunks = s.chunks[1:]
	}
	before := s.entries
	s.entries -= len(into.Entries)
	if s.entries == 0 || s.survey != nil {
		memory.recharge(budget.Staged, &s.charged, s.charged-s.charged*int64(len(into.Entries))/int64(max(before, 1)))
	}
	return index, true
}

// take returns a transaction's sends, which are empty if it has none.
func (s *stagedSends) take(transaction uint64) staging {
	sends := s.byTransaction[transaction]
	if sends == nil {
		return staging{}
	}
	delete(s.byTransaction, transaction)
	return *sends
}

// freeze returns each transaction's sends for a checkpoint.
func (s *stagedSends) freeze() map[uint64][]record.StagedSends {
	frozen := make(map[uint64][]record.StagedSends, len(s.byTransaction))
	for transaction, sends := range s.byTransaction {
		frozen[transaction] = slices.Clone(sends.chunks)
	}
	return frozen
}

// SiftStaged drops the sends of prepared transactions that keep declines. It is for salvage, where no run has started.
func (e *Engine) SiftStaged(keep func(*record.Stage) bool) (err error) {
	staged := e.applier.staged
	for _, transaction := range sortedKeys(staged.byTransaction) {
		sends, stage := staged.take(transaction), record.Stage{Transaction: transaction}
		e.memory.recharge(budget.Staged, &sends.charged, 0)
		sift := func(index uint64) {
			stage.Index = index
			if !keep(&stage) {
				e.Store.Release(stage.Publication.Message.Position)
			} else if err == nil {
				_, err = staged.add(stage.Append(nil))
			}
		}
		for _, chunk := range sends.chunks {
			chunk.Each(&stage.Publication, sift)
		}
	}
	return err
}
