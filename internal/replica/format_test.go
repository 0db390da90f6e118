package replica

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/store"
)

// restart starts a member again, with this release or with one that reads only format 1.
func (r *rig) restart(m *member, older bool) {
	m.kill()
	m.older = older
	r.start(m)
}

func (r *rig) expectHeldBy(leader *member, names ...string) {
	r.t.Helper()
	err := leader.store.Allows(store.Format2)
	if holders := leader.Status().FormatHolders; !slices.Equal(holders, names) {
		r.t.Fatalf("the format is held by %v, and not %v", holders, names)
	}
	if !errors.Is(err, store.ErrFormat) || !strings.Contains(err.Error(), `"`+strings.Join(names, `" and "`)+`"`) {
		r.t.Fatalf("the gate gave %v, which should name %v", err, names)
	}
	for _, m := range r.members {
		if m.store.Format() != store.Format1 {
			r.t.Fatalf("%s has upgraded its directory", m.name)
		}
	}
}

func (r *rig) awaitFormat2() {
	r.t.Helper()
	r.until("format 2 is in force on every member", func() bool {
		return !slices.ContainsFunc(r.members, func(m *member) bool { return m.store.Allows(store.Format2) != nil })
	})
}

func TestTheFormatWaitsForEveryMember(t *testing.T) {
	r, a, b, c := newRig(t, "b", "c")
	r.run(3)
	r.expectHeldBy(a, "b", "c")
	r.restart(b, false)
	r.run(3)
	r.expectHeldBy(a, "c")

	// What b has said counts neither once it has gone back, nor while it is down.
	r.restart(b, true)
	r.run(1)
	r.restart(c, false)
	r.run(3)
	r.expectHeldBy(a, "b")
	c.kill()
	r.run(1)
	r.restart(b, false)
	r.run(3)
	r.expectHeldBy(a, "c")

	r.start(c)
	r.awaitFormat2()
}

func TestASeatThatIsNotTakenHoldsTheFormat(t *testing.T) {
	r, a, _, c := newRig(t, "c")
	r.check(a.Invite("d", "d:7672"))
	r.restart(c, false)
	r.run(3)
	r.expectHeldBy(a, "d")
	r.check(a.Remove("d", nil))
	r.awaitFormat2()
}

func TestAMemberThatIsLeavingHoldsTheFormat(t *testing.T) {
	r, a, b, c := newRig(t, "c")
	b.Leave()
	r.run(1)
	r.restart(c, false)
	r.run(3)
	r.expectHeldBy(a, "b")
}

func TestTheFormatIsInForceOnlyOnceItIsCommitted(t *testing.T) {
	r, a, b, c := newRig(t, "c")
	r.restart(c, false)
	r.until("only the proposal is missing", func() bool { return len(a.Status().FormatHolders) == 0 })
	b.kill()
	c.kill()
	r.step()
	if err := a.store.Allows(store.Format2); a.store.Format() != store.Format2 || !errors.Is(err, store.ErrFormat) {
		t.Fatalf("the leader's directory has format %d, and its gate gave %v", a.store.Format(), err)
	}
	r.start(b)
	r.start(c)
	r.awaitFormat2()
}

func TestTheFormatOutlastsLeadersRestartsAndCheckpoints(t *testing.T) {
	r, a, b, c := newRig(t)
	r.awaitFormat2()
	r.check(b.store.Close())
	a.kill()
	r.restart(b, false)
	r.restart(c, false)
	r.until("another member serves", func() bool { return len(r.served) == 2 })
	for _, m := range []*member{b, c} {
		if err := m.store.Allows(store.Format2); err != nil || m.store.Format() != store.Format2 {
			t.Errorf("%s has a directory of format %d, and its gate gave %v", m.name, m.store.Format(), err)
		}
	}
}

func TestARosterOfANewerFormatIsRefused(t *testing.T) {
	_, err := ParseRoster(Roster{Format: store.NewestFormat + 1}.Encode())
	if err == nil || !strings.Contains(err.Error(), "format 3") {
		t.Fatal(err)
	}
}
