package replica

import (
	"strconv"
	"testing"
)

func TestNoStaleMemberServesWhileOneWithTheChangeLoadsItsStore(t *testing.T) {
	r, a, b, c := newRig(t)
	a.reload("second")
	r.run(1)
	a.kill()
	for range 10 {
		b.Starting("a", "second", r.now)
		c.Starting("a", "second", r.now)
		r.run(1)
	}
	if b.Awaited()+c.Awaited() != "a" {
		t.Fatal("no elected member waits for a")
	}
	r.start(a)
	r.run(10)
	r.expectServed("a", "a")
}

func TestAFurtherEditOfAStaleFileDoesNotUndoAChange(t *testing.T) {
	r, a, b, c := newRig(t)
	a.reload("second")
	b.reload("second")
	r.run(1)
	c.reload("first, edited")
	b.kill()
	a.store.Append([]byte("only c has this"), true)
	r.run(1)
	a.kill()
	r.start(b)
	r.run(10)
	r.expectServed("a", "b")
}

func TestAStaleLeaderMakesWayForALaterEditOfTheChange(t *testing.T) {
	r, a, b, c := newRig(t)
	a.reload("second")
	r.run(1)
	a.kill()
	r.run(10)
	a.configuration = "third"
	r.start(a)
	r.until("a is preferred", func() bool {
		fromB, _ := b.Preferred()
		fromC, _ := c.Preferred()
		return fromB.Name+fromC.Name == "a"
	})
}

func TestARevertOnTheFollowersOutlastsTheLeadersReturn(t *testing.T) {
	r, a, b, c := newRig(t)
	a.reload("second")
	for _, configuration := range []string{"second", "first"} {
		b.reload(configuration)
		c.reload(configuration)
		r.run(1)
	}
	a.kill()
	r.run(10)
	r.start(a)
	r.run(10)
	if a.standing() != Stale || b.standing() != InForce {
		t.Errorf("the standings of a and b are %v and %v", a.standing(), b.standing())
	}
}

func TestAReloadOfTheSameStaleFilePutsNothingInForce(t *testing.T) {
	r, a, b, c := newRig(t)
	a.reload("second")
	r.run(1)
	a.kill()
	r.until("another member serves", func() bool { return len(r.served) == 2 })
	b.reload("first")
	c.reload("first")
	r.run(2)
	if got := b.Roster().Configuration; got != "second" {
		t.Errorf("%q is in force", got)
	}
}

func TestTheRosterRemembersABoundedNumberOfConfigurations(t *testing.T) {
	r, a, _, _ := newRig(t)
	for number := range 2 * rememberedConfigurations {
		a.reload(strconv.Itoa(number))
		r.until("it is recorded", func() bool { return !a.Unrecorded() })
	}
	if count := len(a.Roster().Superseded); count != rememberedConfigurations || a.StandingOf("b") != Stale {
		t.Errorf("it has %d, and b's standing is %v", count, a.StandingOf("b"))
	}
}
