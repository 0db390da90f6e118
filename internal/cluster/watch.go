package cluster

import (
	"log/slog"

	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/store"
)

// watch logs each change in the members' configurations and disks: a member's own, and on a leader every member's.
// It also logs the format in force.
type watch struct {
	logger *slog.Logger
	name   string

	standings map[string]replica.Standing
	full      map[string]bool
	awaited   string
	behind    bool
	format    store.Format
}

func newWatch(logger *slog.Logger, name string) *watch {
	return &watch{logger: logger, name: name, standings: map[string]replica.Standing{}, full: map[string]bool{}}
}

func (w *watch) review(r *replica.Replica) {
	status := r.Status()
	w.noteShortage(r.Shortage(), status.Current)
	// A member that has yet to catch up may hold an old roster.
	if status.Current || status.Followers != nil {
		for name, standing := range status.Standings {
			w.noteStanding(name, standing)
		}
	}
	for id, follower := range status.Followers {
		seat, _ := status.Roster.Seat(id)
		w.noteDisk(seat.Name, follower.Full)
	}
	if format := status.Roster.FormatInForce(); format > w.format && status.Current {
		w.format = format
		w.logger.Info("the cluster has a data format in force", "format", format)
	}
	awaited := r.Awaited()
	if awaited != w.awaited && awaited != "" {
		w.logger.Warn("this member leads with a configuration that is not in force, and makes way once the other has caught up", "member", w.name, "other", awaited)
	}
	w.awaited = awaited
}

func (w *watch) noteShortage(shortage error, current bool) {
	switch {
	case shortage != nil && !w.behind:
		w.behind = true
		w.logger.Warn("this member falls behind the cluster until it has room", "reason", shortage)
	case current && w.behind:
		w.behind = false
		w.logger.Info("this member has room again, and has caught up")
	}
}

func (w *watch) noteStanding(name string, standing replica.Standing) {
	earlier, known := w.standings[name]
	if standing == replica.Unknown || (known && standing == earlier) {
		return
	}
	w.standings[name] = standing
	switch {
	case standing == replica.Stale:
		w.logger.Warn("a member's configuration is stale; give it the one in force, and reload it", "member", name)
	case standing == replica.Pending:
		w.logger.Warn("a member's configuration is not in force until the leader loads it too", "member", name)
	case known:
		w.logger.Info("a member has the configuration in force", "member", name)
	}
}

func (w *watch) noteDisk(name string, full bool) {
	if full == w.full[name] {
		return
	}
	w.full[name] = full
	if full {
		w.logger.Warn("a member's disk is full", "member", name)
	} else {
		w.logger.Info("a member's disk has room again", "member", name)
	}
}
