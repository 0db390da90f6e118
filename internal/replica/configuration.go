package replica

import (
	"slices"
	"time"
)

// This file keeps a change of the configuration in force when the leader changes.
//
// Each member reads its own file, and tells the others a digest of it. The roster
// has the digest that is in force, and those that it superseded. Any member may
// win an election, since it may be the only one with the whole log. But it serves
// only if no member that runs has a better Standing, and otherwise passes the lead on.

const (
	// An older configuration than the roster remembers passes for a new one.
	rememberedConfigurations = 64
	// A member that is loading its store greets the others at least this often.
	greetingInterval = time.Second
)

// Standing is how a member's configuration compares with the one in force. A higher one is better.
type Standing uint8

const (
	// Stale was superseded by a change.
	Stale Standing = iota
	// Unknown is of a member that has not said, or of any while none is in force.
	Unknown
	// Pending has never been in force, and may be a change that has yet to reach the leader.
	Pending
	InForce
)

// Standing judges a configuration by its digest.
func (r Roster) Standing(digest string) Standing {
	switch {
	case digest == "" || r.Configuration == "":
		return Unknown
	case digest == r.Configuration:
		return InForce
	case slices.Contains(r.Superseded, digest):
		return Stale
	}
	return Pending
}

// configurations is what a member knows of its own configuration and the others'.
type configurations struct {
	own string
	// reloaded says that own changed while this member led, and leaving that it is about to stop.
	reloaded, leaving bool
	// reports is by name, since a member has no id until its store is loaded.
	reports map[string]report
	// reverted is a superseded digest that a member has gone back to, from the one in force.
	reverted string
}

type report struct {
	digest string
	// The member counts as running until then.
	until time.Time
}

// Configure takes the digest of this member's configuration. A leader puts a new one in force. It needs the store's lock.
func (r *Replica) Configure(digest string) {
	if digest == r.configurations.own {
		return
	}
	r.configurations.own, r.configurations.reloaded = digest, r.role == Leading
	if r.isLeader() {
		r.reviewConfiguration()
	}
}

// Unrecorded reports whether this leader has loaded a change that a majority has yet to hear of.
func (r *Replica) Unrecorded() bool {
	return r.configurations.reloaded && r.standing() != InForce
}

// Leave tells the others not to wait for this member, which is about to stop.
func (r *Replica) Leave() { r.configurations.leaving = true }

// Starting says that a member runs with a configuration, although it has yet to load its store.
func (r *Replica) Starting(name, digest string, now time.Time) {
	r.noteReport(name, report{digest, now.Add(greetingInterval + r.ElectionTimeout)})
}

func (r *Replica) noteNotice(from uint64, notice *Notice) {
	seat, _ := r.roster.Seat(from)
	heard := report{until: r.now.Add(r.ElectionTimeout)}
	if notice != nil {
		heard.digest = notice.Configuration
	}
	if notice != nil && notice.Leaving {
		heard.until = r.now
	}
	r.noteReport(seat.Name, heard)
}

func (r *Replica) noteReport(name string, heard report) {
	if _, seated := r.roster.Named(name); !seated || name == r.log.Name {
		return
	}
	if r.isLeader() && r.StandingOf(name) == InForce && r.roster.Standing(heard.digest) == Stale {
		r.configurations.reverted = heard.digest
	}
	r.configurations.reports[name] = heard
}

func (r *Replica) standing() Standing { return r.roster.Standing(r.configurations.own) }

// StandingOf judges what a member last said. Only a leader hears from all.
func (r *Replica) StandingOf(name string) Standing {
	if name == r.log.Name {
		return r.standing()
	}
	return r.roster.Standing(r.configurations.reports[name].digest)
}

// outranks reports whether a member runs with a configuration that goes before this member's.
func (r *Replica) outranks(name string) bool {
	standing := r.StandingOf(name)
	return standing > r.standing() && standing != Unknown && r.now.Before(r.configurations.reports[name].until)
}

// Awaited returns a member that should lead in place of this one, because of its configuration, or "".
func (r *Replica) Awaited() string {
	if r.isLeader() && !r.configurations.reloaded {
		for _, seat := range r.roster.Seats {
			if r.outranks(seat.Name) {
				return seat.Name
			}
		}
	}
	return ""
}

// mayServe reports whether this elected member's configuration lets it take clients.
func (r *Replica) mayServe() bool {
	switch r.standing() {
	case Stale:
		return r.hasListened() && r.Awaited() == ""
	case Pending:
		return false // until reviewConfiguration has put it in force
	default:
		return true
	}
}

// hasListened reports whether every member that runs has had the time to say so, since the election.
func (r *Replica) hasListened() bool {
	silent := func(seat Seat) bool {
		heard, known := r.configurations.reports[seat.Name]
		return seat.Name != r.log.Name && (!known || heard.until.Before(r.electedAt))
	}
	return r.now.Sub(r.electedAt) >= r.ElectionTimeout || !slices.ContainsFunc(r.roster.Seats, silent)
}

// isUnanimous reports whether every member runs with this one's configuration.
func (r *Replica) isUnanimous() bool {
	return !slices.ContainsFunc(r.roster.Seats, func(seat Seat) bool {
		heard := r.configurations.reports[seat.Name]
		return seat.Name != r.log.Name && seat.ID != 0 && (heard.digest != r.configurations.own || !r.now.Before(heard.until))
	})
}

// takesEffect reports whether this leader's configuration is to be put in force. A stale one
// that serves for want of a better is not, so that the change returns with the members that have it.
func (r *Replica) takesEffect() bool {
	switch standing := r.standing(); {
	case r.configurations.own == "" || standing == InForce:
		return false
	case standing == Unknown || r.configurations.reloaded:
		return true
	case standing == Pending:
		return r.hasListened() && r.Awaited() == ""
	}
	return r.isUnanimous()
}

// reviewConfiguration is a leader's. What fails, the next tick tries again.
func (r *Replica) reviewConfiguration() {
	if r.mayChange() != nil || r.roster.Forming {
		return
	}
	next := r.roster.withSeats(r.roster.Seats)
	switch {
	case r.takesEffect():
		next.Configuration, next.Superseded = r.configurations.own, r.superseded()
	case r.roster.Standing(r.configurations.reverted) == Stale:
		next.Superseded = slices.DeleteFunc(slices.Clone(next.Superseded), func(each string) bool { return each == r.configurations.reverted })
	default:
		return
	}
	r.configurations.reverted = ""
	_ = r.proposeRoster(next)
}

// superseded lists, the latest last, what this member's configuration replaces: also what the others have now.
func (r *Replica) superseded() []string {
	replaced := []string{r.roster.Configuration}
	for _, name := range r.roster.Names() {
		replaced = append(replaced, r.configurations.reports[name].digest)
	}
	all := slices.Clone(r.roster.Superseded)
	for _, digest := range replaced {
		all = append(slices.DeleteFunc(all, func(each string) bool { return each == digest }), digest)
	}
	all = slices.DeleteFunc(all, func(each string) bool { return each == "" || each == r.configurations.own })
	return all[max(len(all)-rememberedConfigurations, 0):]
}
