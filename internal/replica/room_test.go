package replica

import (
	"errors"
	"testing"

	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

func (r *rig) fill(m *member) {
	r.run(1)
	m.disk.SetCapacity(m.disk.Used())
	r.run(1)
}

// commits reports whether a new record of the leader's is committed.
func (r *rig) commits(leader *member) bool {
	sequence := leader.store.Append([]byte("record"), true)
	r.run(2)
	return leader.store.Applied() >= sequence
}

func TestAMemberThatDropsEntriesCountsTowardsNoCommit(t *testing.T) {
	r, a, b, c := newRig(t)
	r.fill(c)
	held := c.log.Last()
	if !r.commits(a) || a.store.Room(0) != nil || c.log.Last() != held || !errors.Is(c.Shortage(), store.ErrFull) {
		t.Fatalf("the leader's room is %v; c has gone from %d to %d, with the shortage %v", a.store.Room(0), held, c.log.Last(), c.Shortage())
	}
	b.kill()
	if r.commits(a) || !errors.Is(a.store.Room(0), store.ErrFull) {
		t.Fatalf("the leader alone has committed, or its room is %v", a.store.Room(0))
	}
	c.disk.SetCapacity(simdisk.DefaultCapacity)
	if !r.commits(a) || a.store.Room(0) != nil || c.Shortage() != nil {
		t.Fatalf("with room again, the leader's room is %v and c's shortage %v", a.store.Room(0), c.Shortage())
	}
}

func TestFullMembersTakeWhatFollowsTheRefusalOfSends(t *testing.T) {
	r, a, b, c := newRig(t)
	r.fill(b)
	r.fill(c)
	if !errors.Is(a.store.Room(0), store.ErrFull) || !a.store.Usage().Full || !r.commits(a) {
		t.Fatalf("the leader's room is %v, or it commits nothing", a.store.Room(0))
	}
}

func TestAFullLeaderMakesWayOnlyForAMajorityWithRoomAndItsConfiguration(t *testing.T) {
	for name, each := range map[string]struct {
		prepare func(r *rig, a, b, c *member)
		want    string
	}{
		"one other has room": {func(r *rig, _, b, _ *member) { r.fill(b) }, ""},
		"both are stale":     {func(_ *rig, a, _, _ *member) { a.reload("second") }, ""},
		"one is stale": {func(_ *rig, a, _, c *member) {
			a.reload("second")
			c.reload("second")
		}, "c"},
	} {
		t.Run(name, func(t *testing.T) {
			r, a, b, c := newRig(t)
			each.prepare(r, a, b, c)
			r.fill(a)
			r.run(2 * crampedTimeouts)
			if got, _ := a.Preferred(); got.Name != each.want {
				t.Errorf("it prefers %q", got.Name)
			}
		})
	}
}
