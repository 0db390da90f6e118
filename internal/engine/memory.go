package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
)

// About the memory, in bytes, of one of each.
const (
	hopBytes = 36
	keyBytes = 64
)

// memoryBudget is the engine's side of the budget. Sends are refused once the stored kinds fill the
// capacity, so whatever consuming cannot free has a part of that which it stays within.
type memoryBudget struct {
	*budget.Budget

	// bodyTable is what the store's table of bodies has been charged.
	bodyTable int64
	// knownTrails is what the table of decoded trails has been.
	knownTrails int64
	heldTrails  heldTrails
	// Each of these has a quarter of the capacity. The bindings are counted among the indexes too.
	keys, bindings int64
	// remarks has an eighth, and is counted among the indexes too.
	remarks int64
	// filters is what the engine keeps of that kind, and selectorFilters the queues' consumers' part of it.
	filters, selectorFilters int64
	// rewinds is the part of the staged kind that rewinds take before they have effect.
	rewinds int64
	// keyOwners counts the destinations that remember duplicate keys.
	keyOwners int

	refusal memoryRefusal
}

func (m *memoryBudget) quarter() int64 { return m.Capacity / 4 }

// recharge changes what something has been charged to what it takes now.
func (m *memoryBudget) recharge(kind budget.Kind, charged *int64, now int64) {
	m.Add(kind, now-*charged)
	*charged = now
}

func (m *memoryBudget) addRewinds(bytes int64) {
	m.rewinds += bytes
	m.Add(budget.Staged, bytes)
}

// addKeys charges duplicate keys, up to their part.
func (m *memoryBudget) addKeys(count int) {
	before := min(m.keys, m.quarter())
	m.keys += int64(count) * keyBytes
	m.Add(budget.Keys, min(m.keys, m.quarter())-before)
}

// room returns nil while the stored kinds may grow.
func (m *memoryBudget) room() *broker.Error {
	if m.Free() <= 0 {
		return m.refusal.current(m.Budget)
	}
	return nil
}

// roomForShallow is room for what a send to a shallow queue may need on its way.
func (m *memoryBudget) roomForShallow() *broker.Error {
	if m.Admits(0) {
		return nil
	}
	return m.room()
}

// roomForTopic gives a pull group's retry and dead-letter topics the reserve of the shallow queues. Without them its
// cursors cannot pass a failed message, and so could never free the memory.
func (m *memoryBudget) roomForTopic(name string) *broker.Error {
	if broker.HasOnePartition(name) {
		return m.roomForShallow()
	}
	return m.room()
}

func (m *memoryBudget) hasRoomForBindings() bool { return m.bindings < m.quarter() }

// hasRoomForRemarks has a share of its own because consumers add remarks whatever
// the memory, and must not be able to stop every send.
func (m *memoryBudget) hasRoomForRemarks() bool { return m.remarks < m.Capacity/8 }

// hasRoomForDescriptions leaves the shallow queues half of their reserve, since a letter can do without one.
func (m *memoryBudget) hasRoomForDescriptions() bool {
	return m.hasRoomForRemarks() && m.Free() > -m.Reserve/2
}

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
