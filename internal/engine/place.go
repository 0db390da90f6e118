package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/internal/topology"
)

// placer puts messages into queues and takes them out, as applied records say.
//
// A message's position is also the id of its body, and the store counts one
// reference to that for each queue that has the message. Only live records are counted as traffic.
type placer struct {
	store    *store.Store
	ids      *idSource
	memory   *memoryBudget
	meter    *meter
	catalog  *catalog
	series   *seriesTable
	counters *brokerCounters
	applying *applying

	// Buffers.
	view  message.View
	found queue.Message
}

// enter puts a sent message into its queues, which take over the one reference that
// its body has. wire is nil if it is not at hand.
func (p *placer) enter(published *record.Publication, wire []byte, live bool) {
	p.enterWithin(nil, published, wire, live)
}

// enterWithin is enter for a commit that has its turn at these destinations, or with nil for any other record.
func (p *placer) enterWithin(ticketed *ordered.Table[*destination], published *record.Publication, wire []byte, live bool) {
	hasTurn := ticketed != nil
	added := &published.Message
	p.ids.observe(added.Position)
	if claim := &published.Claim; claim.Owner != 0 {
		p.claim(p.find(ticketed, claim.Owner), claim, hasTurn)
	}
	if published.Hop.Trail != nil {
		p.series.applyReceived(published, live)
	}
	var source filter.Source
	how := arrival{hop: published.Hop, live: live}
	durable := added.Durable
	lastValue := added.LastValue
	entered := 0
	for index, entry := range published.Entries {
		to := p.find(ticketed, entry.Queue).asBacklog()
		if to == nil {
			continue
		}
		if source == nil && wire != nil && to.queue.WantsSource() && p.view.Reset(wire) == nil {
			source = &p.view
		}
		if source != nil {
			p.view.Home = to.home()
		}
		added.Durable = durable && to.durable
		added.Marked = entry.Marked && added.Durable
		if lastValue.IsSet() {
			added.LastValue = lastValueAt(published, index, lastValue)
		}
		if live {
			to.coming.add(-1, added.Size)
		}
		if !hasTurn {
			p.add(to, added, source, how)
		} else if !p.addNow(to, added, source, how) {
			continue
		}
		entered++
	}
	p.share(added.Position, entered)
}

func (p *placer) find(ticketed *ordered.Table[*destination], id uint64) *destination {
	if ticketed == nil {
		return p.catalog.withID(id)
	}
	found, _ := ticketed.Get(id)
	return found
}

// claim takes nil for an owner that is not there.
func (p *placer) claim(owner *destination, claim *record.KeyClaim, hasTurn bool) {
	switch {
	case owner == nil:
	case hasTurn || !owner.arrivals.arePending():
		p.applyClaim(owner, claim)
	default:
		p.postpone(owner, &lateArrival{claim: *claim})
	}
}

func (p *placer) applyClaim(owner *destination, claim *record.KeyClaim) {
	if !owner.dismantled {
		owner.keys.apply(claim.Key, claim.Window, p.memory)
	}
}

// add gives a message, and one reference of its body, to a backlog that is in the catalog.
func (p *placer) add(to *backlog, added *queue.Message, source filter.Source, how arrival) {
	if to.arrivals.arePending() {
		p.postponeMessage(to, added, how)
	} else {
		p.addNow(to, added, source, how)
	}
}

// addNow keeps the hop only in an outbound backlog. A message whose backlog was deleted while it waited
// for its turn is counted as gone with that, and the reference stays the caller's.
func (p *placer) addNow(to *backlog, added *queue.Message, source filter.Source, how arrival) (taken bool) {
	p.meter.spend(1)
	if how.live {
		to.counters.addEnqueued()
	}
	if to.dismantled {
		p.counters.noteDeleted(to.base())
		return false
	}
	if to.Kind == broker.Log {
		to.asLog().take(added)
	} else {
		to.queue.Add(added, source)
	}
	if how.returned {
		to.queue.NoteReturned()
	}
	if how.hop.Trail != nil && to.isOutbound() {
		to.putHop(added.Position, how.hop, p.memory)
	}
	to.wake()
	return true
}

// share turns a body's one reference into one for each of its users.
func (p *placer) share(body uint64, users int) {
	if users == 0 {
		p.store.Release(body)
	} else if users > 1 {
		p.store.Retain(body, users-1)
	}
}

func (p *placer) removeAll(removal *record.Removal, live bool) {
	from := p.catalog.backlogWithID(removal.Queue)
	if from == nil {
		return
	}
	for position := range removal.Positions.All {
		p.catchUp(from, position)
		p.remove(from, position, removal.Reason, live)
	}
}

func (p *placer) remove(from *backlog, position uint64, reason queue.Reason, live bool) {
	p.meter.spend(1)
	if !from.queue.Remove(position) {
		return
	}
	p.store.Release(position)
	from.dropHop(position, p.memory)
	from.mayHaveRoom()
	from.wake()
	if live {
		from.counters.addRemoved(reason)
	}
}

func (p *placer) lookUp(in *backlog, position uint64, found *queue.Message) bool {
	p.catchUp(in, position)
	return in.queue.Lookup(position, found)
}

// deadLetter moves a message, with its origin and without its expiry and attempts.
func (p *placer) deadLetter(move *record.Move, live bool) {
	p.ids.observe(move.NewPosition)
	from, to := p.catalog.backlogWithID(move.From), p.catalog.backlogWithID(move.To)
	moved := &p.found
	if from == nil || to == nil || !p.lookUp(from, move.Position, moved) {
		return
	}
	origin := move.Cause
	origin.Address = from.address()
	origin.Queue = from.Name
	moved.Origin = &origin
	moved.Position = move.NewPosition
	moved.Displacement = move.Displacement
	moved.Arrived = origin.Time
	moved.Expires = 0
	moved.Marked = false
	moved.Attempts = queue.Attempts{Remarks: moved.Attempts.LastingRemarks()}
	p.store.Alias(move.Position, move.NewPosition)
	p.add(to, moved, nil, arrival{live: live})
	p.remove(from, move.Position, origin.Reason, live)
}

// transfer moves a message, and gives it the record's description.
func (p *placer) transfer(transfer *record.Transfer, live bool) {
	moved := &transfer.Message
	p.ids.observe(moved.Position)
	from, to := p.catalog.backlogWithID(transfer.From), p.catalog.backlogWithID(transfer.To)
	before := &p.found
	if from == nil || to == nil || !p.lookUp(from, transfer.Position, before) {
		return
	}
	moved.Durable = before.Durable && to.durable
	moved.Attempts.Remarks = before.Attempts.LastingRemarks()
	if log := to.asLog(); log != nil {
		log.moveProvenance(transfer.Position, moved.Position)
	}
	p.store.Alias(transfer.Position, moved.Position)
	p.add(to, moved, nil, arrival{hop: transfer.Hop, returned: true, live: live})
	p.remove(from, transfer.Position, transfer.Reason, live)
}

// laneBranch is a record.Branch whose lane exists.
type laneBranch struct {
	lane  *backlog
	trail *topology.Trail
}

// forward moves messages from a transit queue into lanes.
func (p *placer) forward(forward *record.Forward, live bool) {
	branches := make([]laneBranch, 0, 4)
	for _, each := range forward.Branches {
		if lane := p.catalog.backlogWithID(each.Lane); lane != nil && each.Trail != nil {
			branches = append(branches, laneBranch{lane, each.Trail})
		}
	}
	from := p.catalog.backlogWithID(forward.From)
	var last record.Hop
	var index uint64
	for position := range forward.Positions.All {
		newPosition := forward.FirstPosition + index
		p.ids.observe(newPosition)
		if from != nil && p.lookUp(from, position, &p.found) {
			hop := from.hopAt(position)
			if forward.FirstNumber != 0 {
				hop.Number = forward.FirstNumber + index
			}
			last = p.enterLanes(&p.found, newPosition, hop, branches, live)
			p.remove(from, position, queue.Forwarded, live)
		}
		index++
	}
	if !live && last.Trail != nil {
		series := p.series.get(seriesKey{last.Trail.Origin(), from.Carries, from.Topic})
		p.series.noteForwarded(series, last.Number, branches)
	}
}

// enterLanes adds a message to each branch, and returns its hop in the last. A
// lane keeps strict order, so the message loses its priority, groups and delay.
func (p *placer) enterLanes(moved *queue.Message, newPosition uint64, hop record.Hop, branches []laneBranch, live bool) record.Hop {
	hop.Due = moved.Attempts.Due
	hop.Expires = moved.Expires
	plain := queue.Message{
		Position: newPosition, Size: moved.Size, Arrived: moved.Arrived, Expires: moved.Expires, Durable: moved.Durable, Origin: moved.Origin,
		Attempts: queue.Attempts{Remarks: moved.Attempts.Remarks},
	}
	p.store.Alias(moved.Position, newPosition)
	for _, each := range branches {
		hop.Trail = each.trail
		p.add(each.lane, &plain, nil, arrival{hop: hop, live: live})
	}
	p.share(newPosition, len(branches))
	return hop
}
