package engine

import (
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

// heldTrails counts the stored hops that have each trail. Most share one, but another broker can give
// each message its own, so a trail is charged for as long as any has it.
type heldTrails map[*topology.Trail]int

// trailMemory has a trail's encoding, its decoded parts, and its entry in a table.
func trailMemory(trail *topology.Trail) int64 { return trailBytes + 3*int64(len(trail.Encoded)) }

func (b *backlog) putHop(position uint64, hop record.Hop, memory *memoryBudget) {
	b.hops.Put(position, hop)
	if hop.Trail == nil {
		return
	}
	memory.heldTrails[hop.Trail]++
	if memory.heldTrails[hop.Trail] == 1 {
		memory.Add(budget.Routing, trailMemory(hop.Trail))
	}
}

// dropHop takes any message that leaves a backlog.
func (b *backlog) dropHop(position uint64, memory *memoryBudget) {
	if b.hops.Len() == 0 {
		return
	}
	hop, _ := b.hops.Delete(position)
	if hop.Trail == nil {
		return
	}
	memory.heldTrails[hop.Trail]--
	if memory.heldTrails[hop.Trail] == 0 {
		delete(memory.heldTrails, hop.Trail)
		memory.Add(budget.Routing, -trailMemory(hop.Trail))
	}
}
