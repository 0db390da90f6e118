package engine

import (
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

// About the memory, in bytes, of what is kept for each origin, and of each span of its merged numbers.
const (
	originBytes     = 320
	mergedSpanBytes = 20
)

// maxMergedGaps bounds one origin's merged numbers.
const maxMergedGaps = 1 << 17

// mergedNumbers has the numbers of one origin's series that were removed. Each is unique among all of
// that origin's messages, so it needs no destination's name. The numbers of different series join up,
// and only those that never came here leave gaps. Past maxMergedGaps it forgets its oldest span, as a numberSet does.
type mergedNumbers struct {
	// spans has each span's first number, by its last. None touches the next.
	spans     *ordered.Table[uint64]
	forgotten uint64
	charged   int64
}

func newMergedNumbers() *mergedNumbers { return &mergedNumbers{spans: new(ordered.Table[uint64])} }

func (m *mergedNumbers) has(number uint64) bool {
	_, from, found := m.spans.Seek(number)
	return found && from <= number
}

func (m *mergedNumbers) doubts(number uint64) bool {
	return number >= uniqueNumber && number <= m.forgotten
}

func (m *mergedNumbers) addAll(spans record.Spans) {
	for _, each := range spans {
		m.add(each)
	}
}

func (m *mergedNumbers) add(added record.Span) {
	for {
		to, from, found := m.spans.Seek(added.From - 1)
		if !found || from-1 > added.To {
			break
		}
		m.spans.Delete(to)
		added = record.Span{From: min(from, added.From), To: max(to, added.To)}
	}
	m.spans.Put(added.To, added.From)
	if m.spans.Len() > maxMergedGaps+1 {
		oldest, _, _ := m.spans.Seek(0)
		m.spans.Delete(oldest)
		m.forgotten = max(m.forgotten, oldest)
	}
}

func (m *mergedNumbers) size() int64 { return originBytes + int64(m.spans.Len())*mergedSpanBytes }

func (m *mergedNumbers) snapshot() *mergedNumbers {
	return &mergedNumbers{spans: m.spans.Snapshot(), forgotten: m.forgotten}
}

// write writes the numbers as series of no destination.
func (m *mergedNumbers) write(w *record.CheckpointWriter, origin topology.BrokerID) {
	const spansPerBlock = 4096
	block := record.Series{Origin: origin, Forgotten: m.forgotten}
	for to, from := range m.spans.All() {
		block.Received = append(block.Received, record.Span{From: from, To: to})
		if len(block.Received) == spansPerBlock {
			w.Series(&block)
			block.Received = block.Received[:0]
		}
	}
	if len(block.Received) > 0 {
		w.Series(&block)
	}
}
