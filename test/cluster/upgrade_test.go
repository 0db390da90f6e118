//go:build unix

package cluster

import (
	"os"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// earlierRelease returns the path of a binary from before members compared their configurations.
func earlierRelease(t *testing.T) string {
	path := os.Getenv("TOWLINE_EARLIER_BINARY")
	if path == "" {
		t.Skip("TOWLINE_EARLIER_BINARY is not set")
	}
	t.Parallel()
	return path
}

func TestARollingUpgradeKeepsTheMessages(t *testing.T) {
	earlier := earlierRelease(t)
	c := NewCluster(t, "", "a", "b", "c")
	for _, each := range c.All() {
		each.Binary = earlier
	}
	c.Start()
	var labels []string
	for _, upgraded := range c.All() {
		upgraded.Stop()
		upgraded.Binary = ""
		c.Start()
		for _, each := range c.All() {
			labels = append(labels, fill(c.Leader().Broker, upgraded.Name+each.Name, 2)...)
			holdsAll(t, each, labels)
		}
	}
	for _, each := range c.All() {
		awaitConfiguration(each, "current")
	}
}

func TestAMemberOfAnEarlierReleaseFallsBehindAndIsNotPreferred(t *testing.T) {
	earlier := earlierRelease(t)
	c := NewCluster(t, "", "a", "b", "c")
	leader, old := c.Members["a"], c.Members["c"]
	old.Binary, old.Config = earlier, smallDisk
	c.Start()
	leader.Lead()
	labels := Labels("m", 400)
	sender := leader.Connect().Sender("work")
	for _, label := range labels {
		sender.Send(medium.Message(label))
	}
	old.AwaitSeen(func(seen MemberStatus) bool { return seen.Up && seen.DiskFull && seen.Lag > 0 })
	old.Stop()
	old.Config = ""
	c.Start()
	old.AwaitSeen(caughtUp)

	leader.Reload("queue = [{name = 'declared'}]")
	Mentions(t, refusal(t, leader, "cluster", "transfer", "c"), "does not say which configuration it has")
}
