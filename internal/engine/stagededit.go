package engine

import (
	"iter"
	"slices"
	"sort"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/record"
)

// chunkWork is what it costs to read or rewrite a full chunk of staged sends.
const chunkWork = 256

// chunkWith returns the place of the chunk that has a send, if any has. It overwrites buffer.
func (s *staging) chunkWith(index uint64, buffer *record.Publication) int {
	after := sort.Search(len(s.chunks), func(at int) bool {
		first, _ := s.chunks[at].Next(buffer)
		return first > index
	})
	return max(after-1, 0)
}

// from reads a transaction's sends one by one into a buffer, from an index on, and yields each one's index.
func (s *stagedSends) from(transaction, first uint64, into *record.Publication) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		sends := s.byTransaction[transaction]
		if sends == nil {
			return
		}
		for _, chunk := range sends.chunks[sends.chunkWith(first, into):] {
			s.meter.spend(chunkWork * len(chunk) / chunkSize)
			for len(chunk) > 0 {
				var index uint64
				index, chunk = chunk.Next(into)
				if index >= first && !yield(index) {
					return
				}
			}
		}
	}
}

// applyInclusion replaces the chunks that it changes, since a checkpoint may share them.
func (s *stagedSends) applyInclusion(data []byte) error {
	var included record.Inclusion
	if err := included.Decode(data); err != nil {
		return err
	}
	sends, buffer := s.byTransaction[included.Transaction], &s.buffer.Publication
	if sends == nil || len(included.Sends) == 0 {
		return nil
	}
	from := sends.chunkWith(included.Sends[0].Index, buffer)
	to := max(from, sends.chunkWith(included.Sends[len(included.Sends)-1].Index, buffer)) + 1
	var rewritten staging
	var encoded []byte
	for _, chunk := range sends.chunks[from:to] {
		s.meter.spend(1 + chunkWork*len(chunk)/chunkSize)
		sends.size -= int64(cap(chunk))
		chunk.Each(buffer, func(index uint64) {
			sends.include(&included, index, buffer)
			s.buffer.Index = index
			encoded = s.buffer.Append(encoded[:0])
			rewritten.append(encoded)
		})
	}
	sends.chunks = slices.Replace(sends.chunks, from, to, rewritten.chunks...)
	sends.size += rewritten.size
	if sends.entries >= surveyedEntries {
		sends.beginSurvey(buffer)
	}
	s.memory.recharge(budget.Staged, &sends.charged, max(sends.size, sends.placedSize))
	return nil
}

// include gives a send the record's entry if the record names it, and takes what is dealt with off the record.
func (s *staging) include(included *record.Inclusion, index uint64, published *record.Publication) {
	// A salvage may have lost some of the sends.
	for len(included.Sends) > 0 && included.Sends[0].Index < index {
		included.Sends = included.Sends[1:]
	}
	if len(included.Sends) == 0 || included.Sends[0].Index != index {
		return
	}
	published.Include(included.Queue, included.Sends[0].Key)
	s.entries++
	if s.survey != nil {
		s.note(&record.Publication{Message: published.Message, Entries: published.Entries[len(published.Entries)-1:]})
	}
}
