package engine

import (
	"encoding/binary"
	"hash/fnv"

	"github.com/towline-mq/towline/internal/topology"
)

// A run's ids have its number above these bits. So the ids of messages that
// were never logged are not used again after a crash.
const runShift = 40

// idSource is the one counter from which messages, destinations, consumers and
// transactions draw their ids. No id is given out twice.
type idSource struct{ last uint64 }

func (s *idSource) next() uint64 { return s.reserve(1) }

// reserve gives out consecutive ids, and returns the first.
func (s *idSource) reserve(count uint64) (first uint64) {
	first = s.last + 1
	s.last += count
	return first
}

// observe notes an id that a record shows to have been given out.
func (s *idSource) observe(id uint64) { s.last = max(s.last, id) }

func (s *idSource) run() uint64 { return s.last >> runShift }

// startRun jumps into the lower half of the next run's range, to a place that
// depends on the broker and the time, and returns it. Two brokers, or a store and
// its restored backup, reach the same run number, and must not give the same ids
// to different messages, consumers and queues.
func (s *idSource) startRun(self topology.BrokerID, now int64) uint64 {
	hash := fnv.New64a()
	// The time goes first, so that a millisecond's difference is mixed into every bit.
	_, _ = hash.Write(append(binary.AppendVarint(nil, now), self[:]...))
	s.last = (s.run()+1)<<runShift + hash.Sum64()>>(64-runShift+1)
	return s.last
}
