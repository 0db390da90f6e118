package replica

import (
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// This file has the steps that change the store, and so need its lock too.

// CatchUp brings the store and the replica up to date with each other. It needs the store's lock, and
// must come before an entry is pinned.
func (r *Replica) CatchUp() {
	r.snapshotSize = r.log.SnapshotSize()
	if r.role == Retired {
		r.log.Yield()
		r.machineLeads = false
	}
	r.noteApplied()
	r.logEntries(0, nil, 0)
	if r.mayLead() {
		r.role, r.current, r.machineLeads = Leading, true, true
		r.log.HoldFormat(r.formatHolders())
		r.log.Lead()
		r.renewLease()
	}
}

// NeedsStore reports whether Apply or CatchUp has work that should not wait for the next Review.
func (r *Replica) NeedsStore() bool {
	return r.Applicable() > r.applied || r.mayLead() || (r.role == Retired && r.machineLeads)
}

func (r *Replica) mayLead() bool {
	return r.role == Following && r.isLeader() && r.mayChange() == nil && !r.roster.Forming && r.passedOnAt.IsZero() && r.mayServe()
}

// Review is the part of a tick that needs the store's lock. It is to be called as often as Tick, or as
// often as that lock allows. A replica that goes without it takes its machine to be stuck.
func (r *Replica) Review(now time.Time) {
	r.now, r.unreviewed = now, 0
	r.CatchUp()
	if r.isLeader() {
		r.review()
	}
	if r.role != Retired {
		r.log.Trim(r.everywhere)
	}
}

// logEntries hands the journal the ballot and the entries that Raft has given out. Those are the machine's
// next frames if own counts any, or have payloads from an index on. A new leader's first entry has neither.
func (r *Replica) logEntries(own int, payloads [][]byte, payloadsFrom uint64) {
	if r.log.Err() != nil {
		return
	}
	if r.ballot != r.log.Logged() {
		r.log.SetVote(r.ballot.Term, r.ballot.Vote)
	}
	for at, entry := range r.unlogged {
		if at < own {
			r.log.Stamp(entry.GetTerm(), r.commit)
			continue
		}
		var payload []byte
		if place := entry.GetIndex() - payloadsFrom; place < uint64(len(payloads)) {
			payload = payloads[place]
		}
		isRoster := entry.GetType() == pb.EntryConfChange
		if isRoster {
			r.prepareFormat(payload)
		}
		r.log.Append(entry.GetTerm(), entry.GetIndex(), r.commit, isRoster, payload)
	}
	clear(r.unlogged)
	r.unlogged = r.unlogged[:0]
}

// receiveEntries is Receive for a message that has some.
func (r *Replica) receiveEntries(message *Message) error {
	m := message.Raft
	for at, entry := range m.GetEntries() {
		if entry.GetType() == pb.EntryNormal && entry.GetIndex() > r.commit && m.GetTerm() >= r.ballot.Term {
			if err := r.log.Check(message.Payloads[at]); err != nil {
				return err
			}
		}
	}
	r.step(m)
	r.logEntries(0, message.Payloads, m.GetIndex()+1)
	for at, entry := range m.GetEntries() {
		if entry.GetType() == pb.EntryNormal && r.has(entry) {
			r.log.UnstageAll(message.Payloads[at])
		}
	}
	return nil
}

// has reports whether an entry is in the log, or has been. One that comes twice brings its blobs twice.
func (r *Replica) has(entry *pb.Entry) bool {
	index := entry.GetIndex()
	if index <= r.log.Base() || index > r.log.Last() {
		return index <= r.log.Base()
	}
	term, _, _ := r.log.Describe(index)
	return term == entry.GetTerm()
}

// propose makes entries of the machine's frames.
func (r *Replica) propose() {
	if r.role != Leading || r.log.Err() != nil {
		return
	}
	entries := make([]*pb.Entry, r.log.Unproposed())
	if len(entries) == 0 {
		return
	}
	for at := range entries {
		entries[at] = new(pb.Entry)
	}
	if err := r.node.Step(&pb.Message{Type: pb.MsgProp.Enum(), From: new(r.log.ID), Entries: entries}); err != nil {
		r.Retire(ErrDeposed)
		return
	}
	r.advance()
	r.logEntries(len(entries), nil, 0)
}
