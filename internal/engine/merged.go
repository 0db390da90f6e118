package engine

import (
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

// About the memory, in bytes, of what is kept for each origin, and of each span of its merged numbers.
const (
	originBytes     = 320
	mergedSpanBytes = 20
)

// mergedNumbers has the numbers of one origin's series that were removed. Each is unique among all of
// that origin's messages, so it needs no destination's name. The numbers of different series join up,
// and only those that never came here leave gaps. None is ever forgotten.
type mergedNumbers struct {
	// spans has each span's first number, by its last. None touches the next.
	spans  ordered.Table[uint64]
	memory int64
}

func (m *mergedNumbers) has(number uint64) bool {
	_, from, found := m.spans.Seek(number)
	return found && from <= number
}

func (m *mergedNumbers) addAll(spans record.Spans, memory *memoryBudget) {
	for _, each := range spans {
		m.add(each)
	}
	m.recharge(memory)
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
}

func (m *mergedNumbers) recharge(memory *memoryBudget) {
	memory.recharge(budget.Routing, &m.memory, originBytes+int64(m.spans.Len())*mergedSpanBytes)
}

// writeMerged writes an origin's numbers as series of no destination.
func writeMerged(w *record.CheckpointWriter, origin topology.BrokerID, spans *ordered.Table[uint64]) {
	const spansPerBlock = 4096
	block := record.Series{Origin: origin}
	for to, from := range spans.All() {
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
