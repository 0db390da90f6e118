//go:build interop

package console

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestClusterNamesAFullMemberAndAStaleOne(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, "", "a", "b", "c")
	leader := c.Members["a"]
	c.Members["c"].Config = "limits.disk = '4MiB'"
	c.Start()
	leader.Lead()
	leader.Reload("queue = [{name = 'work'}]")
	c.Members["c"].Reload("limits.disk = '4MiB'\nqueue = [{name = 'work'}]")
	leader.Connect().Sender("work").Send(Size(6 << 20).Message("large"))

	w := open(t, leader.Broker, "", "#/cluster")
	w.sees("main", "The disk of c is full", "The configuration of b is stale")
	w.sees("tbody tr", "follower", "disk full", "current")
	w.sees("tbody tr", "follower", "up", "stale")
	w.lists("tbody button")
}
