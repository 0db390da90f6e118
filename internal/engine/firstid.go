package engine

import (
	"encoding/binary"
	"hash/fnv"
)

// firstID returns where the next run's ids start: in the lower half of its
// range, at a place that depends on the broker and the time. Two brokers, or a
// store and its restored backup, reach the same run number, and must not give
// the same ids to different messages, consumers and queues.
func (e *Engine) firstID() uint64 {
	hash := fnv.New64a()
	// The time goes first, so that a millisecond's difference is mixed into every bit.
	_, _ = hash.Write(append(binary.AppendVarint(nil, e.now), e.self[:]...))
	return (e.nextID>>runShift+1)<<runShift + hash.Sum64()>>(64-runShift+1)
}
