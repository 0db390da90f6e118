package replica

import (
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/towline-mq/towline/internal/store"
)

// This file decides what a full disk does to replication.
//
// While a majority has room, all that the leader sends is optional: a member
// without room for it drops it, as a network might, and falls behind. It still
// votes. It acknowledges only what it has synced, so a commit means what it always does.
//
// While no majority has room, the leader refuses sends. The entries from then on
// are mostly acknowledgements, which are what frees the space, so full members
// must take them. A majority holds all the entries before, and so can.

const (
	// A leader that is short of room makes way for members that have twice its
	// room and this many segments more. Members with equal disks never differ so much for long.
	roomierSegments = 8
	// For long is this many election timeouts.
	crampedTimeouts = 2
)

// shortage is a follower's lack of room.
type shortage struct {
	// wanted is the size of the entries or the body that it last dropped, and snapshot says that it dropped a snapshot.
	wanted   int64
	snapshot bool
	// cause is set while it falls behind.
	cause error
}

// rationing is a leader's answer to full disks.
type rationing struct {
	// full names the voters whose lack of room has sends refused, and essentialAfter is the commit index when that began.
	full           []string
	essentialAfter uint64

	// crampedSince is since when the others have had much more room than this member needs, or zero.
	crampedSince time.Time
	refusals     uint64
}

// Shortage returns the store.ErrFull for which this member falls behind, or nil.
func (r *Replica) Shortage() error { return r.shortage.cause }

// Full reports whether this member's disk has no room for messages.
func (r *Replica) Full() bool { return r.log.Full() || r.exhausted() }

// exhausted reports whether this member would drop what is optional.
func (r *Replica) exhausted() bool { return r.shortage.snapshot || !r.log.Fits(r.shortage.wanted) }

// Exhausted reports whether a member has said that it drops what is optional.
func (r *Replica) Exhausted(id uint64) bool { return r.peers[id].full && !r.peers[id].accepting }

// Admit returns a store.ErrFull unless this member takes an optional body of a large
// message. If an entry names the body already, the member cannot go on without it.
func (r *Replica) Admit(length int64, logged bool) error {
	if r.exhausted() {
		return r.log.Shortage(r.shortage.wanted)
	}
	if r.log.Fits(length) {
		return nil
	}
	if logged {
		r.shortage.wanted = length
	}
	return r.log.Shortage(length)
}

// optional reports whether the cluster can do without a member's taking a message from its leader.
func (r *Replica) optional(m *pb.Message) bool {
	refusing := len(r.rationing.full) > 0
	switch m.GetType() {
	case pb.MsgApp:
		return len(m.GetEntries()) > 0 && (!refusing || m.GetIndex() < r.rationing.essentialAfter)
	case pb.MsgHeartbeat:
		// Its commit index is no further than the member's log.
		return !refusing || m.GetCommit() < r.rationing.essentialAfter
	case pb.MsgSnap:
		return !refusing
	default:
		return false
	}
}

// drops reports whether this member leaves the entries or the snapshot of a message, for lack of room.
func (r *Replica) drops(message *Message) bool {
	m := message.Raft
	if m.GetTerm() < r.ballot.Term {
		return false
	}
	if m.GetType() == pb.MsgSnap && message.Notice != nil && m.GetSnapshot().GetMetadata().GetIndex() > r.log.Last() {
		size := message.Notice.SnapshotSize
		r.shortage.snapshot = !r.log.FitsSnapshot(size) || (message.Optional && !r.log.GainsRoom(size))
		return r.shortage.snapshot
	}
	if len(message.Payloads) == 0 {
		return false
	}
	var size int64
	for _, payload := range message.Payloads {
		size += int64(Weight(len(payload)))
	}
	if message.Optional && !r.log.Fits(size) {
		r.shortage.wanted = size
		return true
	}
	r.shortage.wanted, r.shortage.snapshot = 0, false
	return false
}

// reviewShortage follows the leader's heartbeat. The acknowledgements that would free a full
// member's disk come after entries that it cannot take, so it gets its room back by a snapshot.
func (r *Replica) reviewShortage(heartbeat *Message) {
	if !r.exhausted() || heartbeat.Committed <= r.log.Last() {
		r.shortage.cause = nil
		return
	}
	if !heartbeat.Optional && !r.shortage.snapshot {
		return
	}
	r.current, r.shortage.cause = false, r.log.Shortage(r.shortage.wanted)
	if heartbeat.Notice != nil && r.log.GainsRoom(heartbeat.Notice.SnapshotSize) {
		// The snapshot must reach past every entry that this member has acknowledged.
		r.Halt(errOutgrown)
		r.needed = r.log.Last() + 1
	}
}

// ration has sends refused while full disks leave no majority with room.
func (r *Replica) ration() {
	var full []string
	withRoom := 0
	for _, seat := range r.roster.Seats {
		switch {
		case !seat.Voter || !r.answers(seat.ID):
		case r.peers[seat.ID].full || (seat.ID == r.log.ID && r.log.Full()):
			full = append(full, seat.Name)
		default:
			withRoom++
		}
	}
	if voters := r.roster.Voters(); 2*withRoom > voters || voters == 1 {
		full = nil
	}
	slices.Sort(full)
	if len(r.rationing.full) == 0 {
		r.rationing.essentialAfter = r.commit
	}
	if !slices.Equal(full, r.rationing.full) {
		r.rationing.full = full
		r.log.RefuseFor(full)
	}
}

// reviewRoom notes since when another leader would serve senders better.
func (r *Replica) reviewRoom() {
	space := r.log.Space()
	pressed := space.Room < store.ShortSegments*space.Segment || space.Refusals != r.rationing.refusals
	r.rationing.refusals = space.Refusals
	roomier := 0
	for _, seat := range r.roster.Seats {
		if r.isRoomier(seat) {
			roomier++
		}
	}
	if 2*roomier <= r.roster.Voters() {
		r.rationing.crampedSince = time.Time{}
	} else if pressed && r.rationing.crampedSince.IsZero() {
		r.rationing.crampedSince = r.now
	}
}

func (r *Replica) isRoomier(seat Seat) bool {
	space, other := r.log.Space(), r.peers[seat.ID]
	surplus := other.room - roomierSegments*space.Segment
	return seat.Voter && r.answers(seat.ID) && !other.full && surplus > 0 && surplus/2 >= space.Room
}

// cramped reports whether this leader should make way for a member with more room.
func (r *Replica) cramped() bool {
	since := r.rationing.crampedSince
	return !since.IsZero() && r.now.Sub(since) >= crampedTimeouts*r.ElectionTimeout
}
