package replica

import "time"

// Status is what a member knows of its cluster.
type Status struct {
	Roster Roster
	Term   uint64
	// Leader is 0 if there is none, and Leading says that it takes clients.
	Leader  uint64
	Leading bool
	// Current says that this member votes, and has caught up since it started.
	Current                  bool
	Last, Committed, Applied uint64
	// Standings is by name, and only the leader has the others'.
	Standings map[string]Standing
	// Followers is by id, and only the leader has it.
	Followers map[uint64]Follower
	// FormatHolders names the members that keep the cluster from the newest format. Only the leader has it.
	FormatHolders []string
}

// Follower is the leader's view of another member.
type Follower struct {
	// Lag counts the committed entries that it is not known to hold.
	Lag           uint64
	Heard         time.Time
	Answers, Full bool
}

// Leader returns the leader's id or 0, and whether it takes clients.
func (r *Replica) Leader() (id uint64, leading bool) {
	switch id = r.state.Lead; {
	case id == r.log.ID && r.role == Retired:
		return 0, false
	case id == r.log.ID:
		return id, r.role == Leading
	}
	return id, id != 0 && r.peers[id].leading
}

// Current reports whether this member votes, and has caught up since it started.
func (r *Replica) Current() bool {
	seat, _ := r.roster.Seat(r.log.ID)
	return r.current && seat.Voter && r.role != Retired
}

func (r *Replica) Status() Status {
	status := Status{Roster: r.roster, Term: r.ballot.Term, Current: r.Current(), Last: r.log.Last(), Committed: r.commit, Applied: r.applied}
	status.Leader, status.Leading = r.Leader()
	status.Standings = map[string]Standing{r.log.Name: r.standing()}
	if !r.isLeader() {
		return status
	}
	for _, name := range r.roster.Names() {
		status.Standings[name] = r.StandingOf(name)
	}
	status.FormatHolders = r.formatHolders()
	status.Followers = map[uint64]Follower{}
	for id, match := range r.matches() {
		if id != r.log.ID {
			status.Followers[id] = Follower{r.commit - min(match, r.commit), r.peers[id].heard, r.answers(id), r.peers[id].full}
		}
	}
	return status
}
