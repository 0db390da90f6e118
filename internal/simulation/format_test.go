package simulation

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

// releases is a rolling upgrade of the hub's members, among all the other faults.
// An older release neither says nor hears what a member reads, and has no connection
// with a member whose directory has format 2.
type releases struct {
	// random is its own, so that a seed's other choices do not depend on it.
	random *rand.Rand
	older  map[*node]bool
	// untouched has the members that have run nothing but the older release.
	untouched map[*node]bool
	// inForce is set once any member has allowed records of format 2.
	inForce bool
	// Leaders must allow them from this term on. A follower may apply the decision before the leader that made it.
	bindingTerm uint64
}

func newReleases(seed uint64, hub []*node) releases {
	r := releases{random: rand.New(rand.NewPCG(seed, 4)), older: map[*node]bool{}}
	if len(hub) > 1 && r.random.IntN(3) != 0 {
		for _, each := range hub {
			r.older[each] = true
		}
	}
	r.untouched = maps.Clone(r.older)
	return r
}

func hasFormat(disk *simdisk.Disk, format byte) bool {
	return bytes.HasPrefix(disk.ReadFile("data/format"), append([]byte("towline store format "), format+'0', '\n'))
}

// changeRelease may start a member again with the other release. The older one takes only a directory of format 1.
func (w *world) changeRelease() {
	r := &w.releases
	n := pick(r.random, w.hub...)
	switch roll := r.random.IntN(6); {
	case !n.member || !n.alive():
	case r.older[n] && roll < 4:
		w.count("upgraded member")
		n.restartAs(false)
	case !r.older[n] && roll == 0 && hasFormat(n.disk, 1):
		w.count("member that went back")
		n.restartAs(true)
	}
}

func (n *node) restartAs(older bool) {
	n.trace("%s changes its release; older: %v", n.name, older)
	n.releases.older[n] = older
	delete(n.releases.untouched, n)
	n.exit(n.disk.Kill(n.releases.random.Uint64()), n.cause)
}

// upgradeRefused is the operator's answer to a member that went back too late.
func (w *world) upgradeRefused() {
	for _, n := range w.hub {
		refuses := func(other *node) bool { return other.alive() && !n.reads(other.store.Format()) }
		if slices.ContainsFunc(w.hub, refuses) {
			w.count("member refused for its release")
			n.restartAs(false)
		}
	}
}

func (n *node) reads(format store.Format) bool {
	return format <= store.Format1 || !n.releases.older[n]
}

// asRelease returns a message as this member's release would write or read it.
func (n *node) asRelease(message replica.Message) replica.Message {
	if n.releases.older[n] && message.Notice != nil {
		notice := *message.Notice
		notice.Reads = 0
		message.Notice = &notice
	}
	return message
}

// judgeFormat follows each step of a member.
func (n *node) judgeFormat() {
	allowed, term := n.store.Allows(store.Format2) == nil, n.replica.Ballot().Term
	switch {
	case !n.reads(n.store.Format()):
		n.violate("%s runs the older release, and has been given format 2", n.name)
	case n.store.Format() > store.Format1 && len(n.releases.untouched) > 0:
		n.violate("%s has format 2, which %d members have never said that they read", n.name, len(n.releases.untouched))
	case allowed && !n.flipped && !hasFormat(n.disk, 2):
		n.violate("%s allows format 2, which its directory does not have", n.name)
	case !allowed && n.releases.inForce && term >= n.releases.bindingTerm && n.replica.Leased(n.time()):
		n.violate("%s leads without format 2, which was in force", n.name)
	case allowed && !n.releases.inForce:
		n.count("format 2 in force")
		n.releases.inForce = true
		n.releases.bindingTerm = term + 1
	}
	if allowed && n.replica.Leased(n.time()) {
		n.releases.bindingTerm = min(n.releases.bindingTerm, term)
	}
}

// formatAgrees reports whether every member allows format 2, unless one runs the older release.
func (w *world) formatAgrees() bool {
	isOlder := func(n *node) bool { return w.releases.older[n] }
	lags := func(n *node) bool { return !n.alive() || n.store.Allows(store.Format2) != nil }
	return slices.ContainsFunc(w.hub, isOlder) || !slices.ContainsFunc(w.hub, lags)
}
