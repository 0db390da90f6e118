package cluster

import (
	"fmt"
	"strings"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/replica"
)

// condition says whether a member can serve clients.
type condition struct {
	// cause is "" if it can. Anyone may read it, so it has no name, address, id, path or size. The details have those.
	cause    string
	details  []string
	diskFull bool
}

func (m *Member) condition() condition {
	self, now := m.identity(), m.view.Load()
	var current, full, retired bool
	var awaited string
	var shortage error
	if lacking := m.noRoomForSnapshot.Load(); lacking != nil {
		shortage = *lacking
	}
	if s := m.enter(); s != nil {
		s.core.Inspect(func(r *replica.Replica) {
			current, full, awaited, shortage = r.Current(), r.Full(), r.Awaited(), r.Shortage()
			retired = r.Role() == replica.Retired
		})
		s.workers.Done()
	}
	found := condition{diskFull: full || shortage != nil}
	switch {
	case now.service != nil && retired:
		// The service cannot be closed while its engine is stuck.
		found.cause = "this member has given up the lead"
		return found
	case now.service != nil || (now.leader.Name != "" && current):
		return found
	case shortage != nil:
		found.cause, found.details = "this member's disk is full, so it has fallen behind", []string{shortage.Error()}
	case now.leader.Name != "":
		found.cause = "this member is catching up"
		return found
	case self.Standing == standingDamaged:
		found.cause = "this member's store is damaged, and it waits for a leader to rebuild it from"
	case self.Standing != standingMember:
		found.cause = "this member has yet to join the cluster"
	case self.Roster.Forming:
		found.cause = "the cluster waits for all its first members"
	case awaited != "":
		found.cause = "this member's configuration is not in force, and it waits for another member to take the lead"
		found.details = []string{fmt.Sprintf("that is %q, which has yet to catch up", awaited)}
	default:
		found.cause = "this member knows of no leader"
	}
	found.details = append(found.details, m.complaints.all()...)
	return found
}

func (c condition) String() string {
	return strings.Join(append([]string{c.cause}, c.details...), "; ")
}

// Readiness is what the member tells anyone who asks, without a login.
func (m *Member) Readiness() api.Readiness {
	found := m.condition()
	if found.cause == "" {
		return api.Readiness{State: "ready", DiskFull: found.diskFull}
	}
	return api.Readiness{State: "waiting", Cause: found.cause, DiskFull: found.diskFull}
}
