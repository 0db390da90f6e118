package replica

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// The reasons for which a leader makes way by itself.
var (
	errOutranked = errors.New("this member's configuration is stale")
	errCramped   = errors.New("this member's disk is full or nearly so, and a majority has room")
)

// candidates returns the other voters that answer, the best first: by configuration, then room, then progress.
func (r *Replica) candidates() []Seat {
	matches := r.matches()
	seats := r.roster.without(func(seat Seat) bool {
		return !seat.Voter || seat.ID == r.log.ID || !r.answers(seat.ID) || matches[seat.ID] == 0
	})
	rank := func(seat Seat) int {
		if r.Exhausted(seat.ID) && matches[seat.ID] < r.recentCommit {
			return -1 // it cannot catch up
		}
		if r.peers[seat.ID].full {
			return 2 * int(r.StandingOf(seat.Name))
		}
		return 2*int(r.StandingOf(seat.Name)) + 1
	}
	slices.SortStableFunc(seats, func(a, b Seat) int {
		return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(matches[b.ID], matches[a.ID]))
	})
	return seats
}

// Successor returns the named member if it could lead now, or with "" the best. It is for a leader that must go.
func (r *Replica) Successor(name string) (Seat, error) {
	if !r.isLeader() {
		return Seat{}, ErrNotLeader
	}
	for _, seat := range r.candidates() {
		if name == "" || name == seat.Name {
			return seat, nil
		}
	}
	switch _, known := r.roster.Named(name); {
	case name == "":
		return Seat{}, errors.New("no other voting member answers")
	case !known:
		return Seat{}, fmt.Errorf("the cluster has no member %q", name)
	}
	return Seat{}, fmt.Errorf("the member %q does not answer, or is still catching up", name)
}

// FitSuccessor is Successor for a leader that could stay. It refuses a member that would undo a change
// of the configuration, or have sends refused.
func (r *Replica) FitSuccessor(name string) (Seat, error) {
	seat, err := r.Successor(name)
	if err != nil {
		return seat, err
	}
	return seat, r.unfit(seat)
}

func (r *Replica) unfit(seat Seat) error {
	standing, other := r.StandingOf(seat.Name), r.peers[seat.ID]
	switch {
	case other.full && (len(r.rationing.full) == 0 || r.matches()[seat.ID] < r.rationing.essentialAfter):
		return fmt.Errorf("the disk of the member %q is full", seat.Name)
	case standing >= r.standing():
		return nil
	case standing == Stale:
		return fmt.Errorf("the configuration of the member %q is stale: give it the leader's, and reload it", seat.Name)
	case standing == Pending:
		return fmt.Errorf("the configuration of the member %q differs from the leader's: give both the same, and reload them", seat.Name)
	case len(r.roster.Superseded) > 0:
		return fmt.Errorf("the member %q does not say which configuration it has, and that has changed: upgrade it", seat.Name)
	}
	return nil
}

// Preferred returns a member that has caught up and should lead in place of this one, with the reason, or else nil.
func (r *Replica) Preferred() (Seat, error) {
	outranked := r.Awaited() != ""
	if !r.isLeader() || (!outranked && !r.cramped()) {
		return Seat{}, nil
	}
	matches := r.matches()
	for _, seat := range r.candidates() {
		switch {
		case matches[seat.ID] < r.recentCommit:
		case outranked && r.outranks(seat.Name):
			return seat, errOutranked
		case r.cramped() && r.isRoomier(seat) && r.unfit(seat) == nil:
			return seat, errCramped
		}
	}
	return Seat{}, nil
}

// passOn has an elected member that has not served make way. Its engine is not ahead of the log, so it
// retires only if that fails. It must not serve in this term then: the successor's election ignores leases.
func (r *Replica) passOn() {
	if r.role != Following {
		return
	}
	if !r.passedOnAt.IsZero() {
		if r.now.Sub(r.passedOnAt) > r.ElectionTimeout {
			r.Retire(ErrDeposed)
		}
		return
	}
	if seat, reason := r.Preferred(); reason != nil {
		r.passedOnAt = r.now
		r.node.TransferLeader(seat.ID)
		r.advance()
	}
}

// HandOver retires, and has a member take over as soon as it holds the whole log. That election ignores
// the lease, so this needs the store's lock: the machine must not be dispatching.
func (r *Replica) HandOver(id uint64) {
	r.Retire(ErrDeposed)
	r.CatchUp()
	r.node.TransferLeader(id)
	r.advance()
}
