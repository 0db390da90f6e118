package engine

import "github.com/towline-mq/towline/internal/broker"

// About the memory, in bytes, of one of each.
const (
	destinationBytes = 2048 // while it is empty
	hopBytes         = 36
	keyBytes         = 64
	seriesBytes      = 512 // with few gaps
)

// memoryBudget divides limits.memory. Sends are refused once the indexes reach
// the limit, so whatever consuming cannot free has a share that it stays within.
type memoryBudget struct {
	limit *int64

	// indexes counts destinations, their queues, staged sends and series, and store the table of bodies.
	indexes, store int64
	// Each of these has a quarter of the limit.
	keys, bindings, blocked int64
	// remarks has an eighth.
	remarks int64
	// keyOwners counts the destinations that remember duplicate keys.
	keyOwners int
}

func (m *memoryBudget) quarter() int64 { return *m.limit / 4 }

func (m *memoryBudget) used() int64 { return m.indexes + m.store + min(m.keys, m.quarter()) }

// room returns nil while the indexes may grow.
func (m *memoryBudget) room() *broker.Error {
	if used := m.used(); used >= *m.limit {
		return broker.Refuse(broker.LimitExceeded, "the broker is at its memory limit (limits.memory): its indexes take %d MiB", used>>20)
	}
	return nil
}

func (m *memoryBudget) hasRoomForBindings() bool { return m.bindings < m.quarter() }
func (m *memoryBudget) hasRoomForBlocked() bool  { return m.blocked < m.quarter() }

// hasRoomForRemarks has a share of its own because consumers add remarks whatever
// the memory, and must not be able to stop every send.
func (m *memoryBudget) hasRoomForRemarks() bool { return m.remarks < *m.limit/8 }

// minKeys is the window that a destination keeps however short memory is.
const minKeys = 64

// keyWindow returns how many of the keys that a policy wants remembered fit. Only
// a send can make a key go, so keys must never be why sends are refused: past
// their share of the memory, each destination has an equal part.
func (m *memoryBudget) keyWindow(wanted int) int {
	if m.keys < m.quarter() {
		return wanted
	}
	equalPart := int(m.quarter()/keyBytes) / max(m.keyOwners, 1)
	return min(wanted, max(equalPart, minKeys))
}
