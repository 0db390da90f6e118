package replica

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/towline-mq/towline/internal/policy"
)

// Errors of a change to the members, which may be tried again.
var (
	ErrNotLeader = errors.New("this member is not the leader")
	ErrChanging  = errors.New("another change to the members is in progress")
)

// Roster returns the applied roster, which must not be changed.
func (r *Replica) Roster() Roster { return r.roster }

// Settled reports whether the last change that this leader proposed has been applied.
func (r *Replica) Settled() bool { return r.applied >= r.changeIndex }

func (r *Replica) applyRoster() error {
	next, err := ParseRoster(r.log.Roster)
	if err != nil {
		return err
	}
	for _, change := range r.roster.changesTo(next) {
		r.node.ApplyConfChange(change)
	}
	r.roster = next
	r.noteRoster()
	return nil
}

func (r *Replica) noteRoster() {
	r.log.SetRedundant(r.roster.Voters() > 1)
	r.log.Enable(r.roster.Format)
	maps.DeleteFunc(r.peers, func(id uint64, _ peer) bool {
		_, seated := r.roster.Seat(id)
		return !seated
	})
	maps.DeleteFunc(r.configurations.reports, func(name string, _ report) bool {
		_, seated := r.roster.Named(name)
		return !seated
	})
	if _, seated := r.roster.Seat(r.log.ID); !seated {
		r.Halt(ErrRemoved)
	}
}

func (r *Replica) mayChange() error {
	switch {
	case !r.isLeader():
		return ErrNotLeader
	case r.appliedTerm != r.ballot.Term || !r.Settled():
		return ErrChanging
	}
	return nil
}

func (r *Replica) change(seats []Seat) error { return r.proposeRoster(r.roster.withSeats(seats)) }

// proposeRoster needs the store's lock, and mayChange to allow it.
func (r *Replica) proposeRoster(next Roster) error {
	r.logEntries(0, nil, 0)
	// The machine's frames come first in the journal, so they must in the log.
	if r.propose(); !r.isLeader() {
		return ErrNotLeader
	}
	if err := r.node.ProposeConfChange(new(pb.ConfChange)); err != nil {
		return ErrNotLeader
	}
	r.changeIndex = r.log.Last() + 1
	r.advance()
	r.logEntries(0, [][]byte{next.Encode()}, r.changeIndex)
	return nil
}

// Invite makes a seat, which a broker of that name may then take. It needs the store's lock.
func (r *Replica) Invite(name, address string) error {
	if err := r.mayChange(); err != nil {
		return err
	}
	for _, seat := range r.roster.Seats {
		if seat.Name == name || seat.Address == address {
			return fmt.Errorf("the cluster has the member %q at %s already", seat.Name, seat.Address)
		}
	}
	if len(r.roster.Names()) >= policy.MaxMembers {
		return fmt.Errorf("the cluster has its limit of %d members", policy.MaxMembers)
	}
	return r.change(append(slices.Clone(r.roster.Seats), Seat{Name: name, Address: address}))
}

// Join gives a broker with an empty store the seat of its name, without a vote.
// One that it replaces keeps its vote, and so its share in the quorum, until
// the newcomer has caught up. It needs the store's lock.
func (r *Replica) Join(newcomer Seat) error {
	if _, seated := r.roster.Seat(newcomer.ID); seated && r.isLeader() {
		return nil
	}
	if err := r.mayChange(); err != nil {
		return err
	}
	seat, found := r.roster.Named(newcomer.Name)
	if !found {
		return fmt.Errorf("the cluster has no member %q: add it with 'towline cluster add'", newcomer.Name)
	}
	for _, each := range r.roster.Seats {
		if each.Name == newcomer.Name && r.answers(each.ID) {
			return fmt.Errorf("another broker is running as the member %q", newcomer.Name)
		}
	}
	newcomer.Address, newcomer.Voter = seat.Address, false
	return r.change(append(r.roster.without(func(each Seat) bool { return each.Name == newcomer.Name && !each.Voter }), newcomer))
}

// Remove takes a member's seats away, unless those that remain could not go on.
// With an id, it refuses if another broker has since taken the name. It needs the store's lock.
func (r *Replica) Remove(name string, id *uint64) error {
	if err := r.mayChange(); err != nil {
		return err
	}
	if seat, found := r.roster.Named(name); found && id != nil && seat.ID != *id {
		return fmt.Errorf("another broker has become the member %q since that id was read, so nothing was removed", name)
	}
	seats := r.roster.without(func(each Seat) bool { return each.Name == name })
	next := r.roster.withSeats(seats)
	answering := slices.DeleteFunc(slices.Clone(seats), func(each Seat) bool { return !each.Voter || !r.answers(each.ID) })
	// A full member that is behind may take a small entry now and then, and still cannot catch up.
	matches := r.matches()
	storing := slices.DeleteFunc(slices.Clone(answering), func(each Seat) bool {
		return r.Exhausted(each.ID) || (r.peers[each.ID].full && matches[each.ID] < r.commit)
	})
	switch {
	case len(seats) == len(r.roster.Seats):
		return fmt.Errorf("the cluster has no member %q", name)
	case name == r.log.Name:
		return fmt.Errorf("the member %q is the leader: transfer that first", name)
	case r.roster.Voters()-next.Voters() > 1:
		return ErrChanging
	case 2*len(answering) <= next.Voters():
		return fmt.Errorf("without %q, only %d of %d voting members would answer, which is no majority", name, len(answering), next.Voters())
	case 2*len(storing) <= next.Voters():
		return fmt.Errorf("without %q, only %d of %d voting members would have room on their disks, which is no majority", name, len(storing), next.Voters())
	}
	return r.change(seats)
}

// Advertise notes a member's listeners, if they have changed and the leader is free to. It needs the store's lock.
func (r *Replica) Advertise(id uint64, endpoints map[string]string) {
	if seat, found := r.roster.Seat(id); found && !maps.Equal(seat.Endpoints, endpoints) && r.mayChange() == nil {
		seat.Endpoints = endpoints
		_ = r.change(r.roster.replacing(seat)) // the caller says it again
	}
}

// answers reports whether a member has been heard within an election timeout.
func (r *Replica) answers(id uint64) bool {
	return id == r.log.ID || r.now.Sub(r.peers[id].heard) < r.ElectionTimeout
}

func (r *Replica) matches() map[uint64]uint64 {
	matches := map[uint64]uint64{}
	r.node.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) { matches[id] = progress.Match })
	return matches
}

// review is the leader's part of Review.
func (r *Replica) review() {
	matches := r.matches()
	r.everywhere = slices.Min(slices.Collect(maps.Values(matches)))
	r.ration()
	r.reviewRoom()
	r.reviewConfiguration()
	r.reviewFormat()
	if r.mayChange() == nil {
		if seats := r.nextSeats(matches); seats != nil {
			_ = r.change(seats) // the next tick tries again
		}
	}
	r.passOn()
	r.recentCommit = r.commit
}

// nextSeats gives the vote to a learner that has caught up, and takes it from
// the seat that it replaces. Of those two steps, the first is the one that
// leaves the quorum as large as it was.
func (r *Replica) nextSeats(matches map[uint64]uint64) []Seat {
	for _, seat := range r.roster.Seats {
		latest, _ := r.roster.Named(seat.Name)
		caughtUp := latest.ID != 0 && r.answers(latest.ID) && matches[latest.ID] >= max(r.recentCommit, 1)
		switch replaced := seat.ID != latest.ID; {
		case replaced && seat.ID != r.log.ID && (latest.Voter || (caughtUp && r.roster.Voters()%2 == 1)):
			return r.roster.without(func(each Seat) bool { return each.ID == seat.ID })
		case !replaced && !seat.Voter && caughtUp:
			seat.Voter = true
			return r.roster.replacing(seat)
		}
	}
	return nil
}

// Installed says that a member has stored a snapshot that stands at an index.
func (r *Replica) Installed(id, index uint64) {
	if r.isLeader() {
		_ = r.node.Step(&pb.Message{Type: pb.MsgAppResp.Enum(), From: new(id), To: new(r.log.ID), Term: new(r.ballot.Term), Index: new(index)})
		r.advance()
	}
}
