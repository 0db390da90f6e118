package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/store"
)

const (
	// sourceStall is how long a transfer waits for its sender, and sinkStall for its receiver, which syncs.
	sourceStall = 10 * time.Second
	sinkStall   = time.Minute
)

// announcement comes before a snapshot, which has the form of a backup.
type announcement struct {
	Refusal     string   `json:"refusal,omitempty"`
	Cluster     [16]byte `json:"cluster"`
	Term        uint64   `json:"term"`
	Applied     uint64   `json:"applied"`
	AppliedTerm uint64   `json:"applied_term"`
	Roster      []byte   `json:"roster"`
}

// makeRoom reports false if the leader's greeting shows that its snapshot would not fit.
func (e *enrolment) makeRoom(leader replica.Seat, answers []*greeting) bool {
	var err error
	for _, each := range answers {
		if each.Name == leader.Name {
			err = e.store.MakeRoom(each.SnapshotSize)
		}
	}
	// Any other failure shows again when the snapshot is stored.
	if !errors.Is(err, store.ErrFull) {
		e.noRoomForSnapshot.Store(nil)
		return true
	}
	if e.noRoomForSnapshot.Swap(&err) == nil {
		e.logger.Warn("this member waits for room for the leader's snapshot", "reason", err)
	}
	return false
}

// fetchSnapshot replaces the store with the leader's, and reports whether it got as far as writing.
func (e *enrolment) fetchSnapshot(leader replica.Seat, needed uint64) (progressed bool, err error) {
	w, _, err := e.dial(e.stopping, leader, forSnapshot, nil)
	if err != nil {
		return false, err
	}
	defer w.drop()
	defer context.AfterFunc(e.stopping, w.drop)()
	source, began := paced{w, sourceStall}, time.Now()
	var announced announcement
	switch err := hear(source, &announced); {
	case err != nil:
		return false, err
	case announced.Refusal != "":
		return false, errors.New(announced.Refusal)
	case announced.Applied < needed:
		return false, errors.New("it has yet to apply entries that this member knows to be committed")
	}
	next := store.Membership{
		Cluster: announced.Cluster, ID: e.identity().ID, Name: e.name,
		Term: announced.Term, Applied: announced.Applied, AppliedTerm: announced.AppliedTerm, Roster: announced.Roster,
	}
	if e.membership != nil && e.promised.Term >= next.Term {
		next.Term, next.Vote = e.promised.Term, e.promised.Vote
	}
	e.logger.Info("fetching a snapshot", "leader", leader.Name)
	if err := e.store.Install(next, source); err != nil {
		return true, fmt.Errorf("cannot store its snapshot: %w", err)
	}
	e.logger.Info("stored a snapshot", "leader", leader.Name, "index", next.Applied, "took", time.Since(began).Round(time.Millisecond))
	// The leader hangs up once it has taken note. If it does not, it finds out by probing.
	if w.tell(struct{}{}) == nil {
		_ = w.SetReadDeadline(time.Now().Add(e.patience()))
		_, _ = io.Copy(io.Discard, w.socket)
	}
	return true, nil
}

// sendSnapshot first seats a broker whose store is empty.
func (s *session) sendSnapshot(w *wire, theirs *greeting) {
	err := s.change(s.life, func(r *replica.Replica) error {
		if _, seated := r.Roster().Seat(theirs.ID); !seated && theirs.Standing != standingBlank {
			return replica.ErrRemoved
		}
		return r.Join(replica.Seat{Name: theirs.Name, ID: theirs.ID, Endpoints: theirs.Endpoints})
	})
	var index uint64
	if err == nil {
		err = s.log.Snapshot(paced{w, sinkStall}, func(at store.Membership) error {
			index = at.Applied
			return w.tell(announcement{Cluster: at.Cluster, Term: at.Term, Applied: at.Applied, AppliedTerm: at.AppliedTerm, Roster: at.Roster})
		})
	}
	if index == 0 {
		_ = w.tell(announcement{Refusal: err.Error()})
		return
	}
	if err == nil {
		err = w.CloseWrite()
	}
	if err == nil {
		err = hear(paced{w, sinkStall}, new(struct{}))
	}
	if err == nil {
		s.core.Replicate(func(r *replica.Replica, _ time.Time) { r.Installed(theirs.ID, index) })
	} else if s.life.Err() == nil {
		s.logger.Warn("a member did not get its snapshot", "member", theirs.Name, "error", err)
	}
}
