package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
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
	// Size is about what it takes on the disk.
	Size int64 `json:"size,omitempty"`
}

// mayFit spares the leader a snapshot that its greeting shows to be too large.
func (e *enrolment) mayFit(leader replica.Seat, answers []*greeting) bool {
	at := slices.IndexFunc(answers, func(each *greeting) bool { return each.Name == leader.Name })
	// Any other failure shows again when the snapshot is announced.
	return at < 0 || !errors.Is(e.makeRoom(answers[at].SnapshotSize), store.ErrFull)
}

func (e *enrolment) makeRoom(snapshotSize int64) error {
	err := e.store.MakeRoom(snapshotSize)
	if !errors.Is(err, store.ErrFull) {
		e.noRoomForSnapshot.Store(nil)
	} else if e.noRoomForSnapshot.Swap(&err) == nil {
		e.logger.Warn("this member waits for room for the leader's snapshot", "reason", err)
	}
	return err
}

// fetchSnapshot replaces the store with the leader's, and reports whether the leader had begun to send it.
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
	if err := e.makeRoom(announced.Size); err != nil {
		return true, fmt.Errorf("cannot store its snapshot: %w", err)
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
	if err == nil {
		err = s.snapshots.begin(s.core.Memory())
	}
	var index uint64
	if err == nil {
		err = s.log.Snapshot(paced{w, sinkStall}, func(at store.Membership) error {
			index = at.Applied
			announced := announcement{Cluster: at.Cluster, Term: at.Term, Applied: at.Applied, AppliedTerm: at.AppliedTerm, Roster: at.Roster}
			s.core.Replicate(func(*replica.Replica, time.Time) { announced.Size = s.log.SnapshotSize() })
			return w.tell(announced)
		})
		s.snapshots.end()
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
		s.core.Control(func(r *replica.Replica, _ time.Time) { r.Installed(theirs.ID, index) })
	} else if s.life.Err() == nil {
		s.logger.Warn("a member did not get its snapshot", "member", theirs.Name, "error", err)
	}
}
