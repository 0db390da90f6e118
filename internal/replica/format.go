package replica

import (
	"slices"
	"time"

	"github.com/towline-mq/towline/internal/store"
)

// This file moves a cluster to the newest format of its stores.
//
// Each member's notices say the newest format that it reads. Once every seat has
// said so, the leader logs a roster with that format. A member upgrades its directory
// before it writes that entry, and from then on its caller lets no member connect that
// cannot read the format. So an older release never holds the entry. Once the entry is
// committed, such a release can win no election, and only then is the format in force.

// FormatInForce returns the newest format whose records the log may hold.
func (r Roster) FormatInForce() store.Format { return max(r.Format, store.Format1) }

// readerReport is what a member's last notice said that it reads. It lapses,
// because a member that has stopped may start again with an older release.
type readerReport struct {
	format store.Format
	until  time.Time
}

func (r *Replica) readerReportOf(notice *Notice) readerReport {
	if notice == nil || notice.Leaving {
		return readerReport{}
	}
	return readerReport{notice.Reads, r.now.Add(r.ElectionTimeout)}
}

// formatHolders returns the sorted names of the members that keep the cluster from the newest format. Only a leader hears from all.
func (r *Replica) formatHolders() (names []string) {
	if r.roster.FormatInForce() >= store.NewestFormat {
		return nil
	}
	for _, seat := range r.roster.Seats {
		report := r.peers[seat.ID].reads
		ready := report.format >= store.NewestFormat && r.now.Before(report.until)
		if !ready && seat.ID != r.log.ID {
			names = append(names, seat.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// reviewFormat is a leader's. What fails, the next tick tries again.
func (r *Replica) reviewFormat() {
	holders := r.formatHolders()
	r.log.HoldFormat(holders)
	if len(holders) > 0 || r.roster.FormatInForce() >= store.NewestFormat || r.mayChange() != nil {
		return
	}
	next := r.roster.withSeats(r.roster.Seats)
	next.Format = store.NewestFormat
	_ = r.proposeRoster(next)
}

// prepareFormat comes before a roster enters the log. One that is malformed halts the member when it is applied.
func (r *Replica) prepareFormat(encoded []byte) {
	if roster, err := ParseRoster(encoded); err == nil {
		r.log.Upgrade(roster.Format)
	}
}
