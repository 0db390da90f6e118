//go:build unix

package cluster

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

// tooOld is in the reason for which a member of the earlier release is refused.
const tooOld = "reads only format 1"

func earlierRelease(t *testing.T) string {
	path := EarlierRelease(t)
	t.Parallel()
	return path
}

func releasedCluster(t *testing.T, config string) (c *Cluster, earlier string) {
	earlier = earlierRelease(t)
	c = NewCluster(t, config, "a", "b", "c")
	for _, each := range c.All() {
		each.Binary = earlier
	}
	return c, earlier
}

// replaceBinary starts a member again with another binary, or with "" the one under test.
func replaceBinary(c *Cluster, member *Member, binary string) {
	member.Stop()
	member.Binary = binary
	c.Start()
}

// expectHeldBy needs a leader of this release.
func expectHeldBy(t *testing.T, c *Cluster, names ...string) {
	t.Helper()
	Eventually(t, func() error {
		if status := c.Leader().Cluster(); status.Format != 1 || !slices.Equal(status.FormatHeldBy, names) {
			return fmt.Errorf("the leader says %+v", status)
		}
		return nil
	})
	for _, each := range c.All() {
		Equal(t, "the format of "+each.Name, each.Format(), 1)
	}
}

func awaitFormat2(t *testing.T, c *Cluster) {
	t.Helper()
	Eventually(t, func() error {
		for _, each := range c.All() {
			if status := each.Cluster(); status.Format != 2 || each.Format() != 2 || len(status.FormatHeldBy) > 0 {
				return fmt.Errorf("%s has a directory of format %d, and says %+v", each.Name, each.Format(), status)
			}
		}
		return nil
	})
}

func TestARollingUpgradeKeepsTheMessages(t *testing.T) {
	c, _ := releasedCluster(t, "")
	c.Start()
	var labels []string
	for _, upgraded := range c.All() {
		replaceBinary(c, upgraded, "")
		for _, each := range c.All() {
			labels = append(labels, fill(c.Leader().Broker, upgraded.Name+each.Name, 2)...)
			holdsAll(t, each, labels)
		}
	}
	for _, each := range c.All() {
		awaitConfiguration(each, "current")
	}
	awaitFormat2(t, c)
}

func TestARollingUpgradeUnderLoadLosesNothingAndEndsInFormat2(t *testing.T) {
	const kinds = 4
	c, earlier := releasedCluster(t, "policy = [{match = '#', max_deliveries = 0}]")
	c.ElectionTimeout = time.Second
	c.Start()
	o := &ordeal{Cluster: c, history: newHistory(), t: t}
	stop := goClients(t, c, o.history)
	defer stop()
	first, second, last := c.Members["a"], c.Members["b"], c.Members["c"]
	roll := func(member *Member, binary string) {
		o.awaitProgress(kinds)
		replaceBinary(c, member, binary)
	}

	roll(first, "")
	first.Lead()
	expectHeldBy(t, c, "b", "c")
	roll(second, "")
	first.Lead()
	expectHeldBy(t, c, "c")
	Mentions(t, run(t, first, "cluster"), "Format: 1, held back by c")

	// A member that has led can go back, and then lead the others from its own disk.
	roll(first, earlier)
	first.Lead()
	roll(last, "")
	last.Lead()
	expectHeldBy(t, c, "a")

	roll(first, "")
	awaitFormat2(t, c)
	o.awaitProgress(kinds)
	stop()
	o.drain()
	o.judge(t)
}

func TestABackupOfAClusterInFormat1IsForTheEarlierReleaseToo(t *testing.T) {
	c, earlier := releasedCluster(t, "")
	leader := c.Members["a"]
	leader.Binary = ""
	c.Start()
	leader.Lead()
	labels := fill(leader.Broker, "m", 4)
	file, restored := filepath.Join(t.TempDir(), "backup"), New(t, filepath.Join(t.TempDir(), "data"), "")
	run(t, leader, "backup", file)
	expectHeldBy(t, c, "b", "c")

	restore, serve := Command(t, "restore", file, "--data", restored.Data), restored.Command()
	restore.Path, serve.Path = earlier, earlier
	Check(t, restore.Run())
	restored.Launch(serve)
	restored.Connect().Receiver("work").Consume(labels...)
}

func TestANewClusterHasFormat2AndPassesItOn(t *testing.T) {
	c, leader, followers := start(t, "")
	Equal(t, "the format in force", leader.Cluster().Format, 2)
	for _, each := range c.All() {
		Equal(t, "the format of "+each.Name, each.Format(), 2)
	}
	rebuilt := followers[0]
	rebuilt.Kill()
	rebuilt.Wipe()
	c.Start()
	rebuilt.Lead()
	awaitFormat2(t, c)
	Mentions(t, run(t, rebuilt, "cluster"), "Format: 2 Seen")
}

func TestAClusterInFormat2RefusesTheEarlierRelease(t *testing.T) {
	earlier := earlierRelease(t)
	c := StartCluster(t, "")
	leader, followers := c.Roles()
	old := followers[0]
	for _, each := range c.All() {
		each.ExpectErrors(tooOld)
		each.ExpectErrors("by a newer Towline")
	}
	labels := fill(leader.Broker, "before", 2)

	old.Stop()
	before, command := Snapshot(t, old.Data), old.Command()
	command.Path = earlier
	output, err := command.CombinedOutput()
	Fails(t, err)
	Mentions(t, string(output), "written in format 2 by a newer Towline")
	Equal(t, "the directory", Snapshot(t, old.Data), before)

	old.Wipe()
	old.Binary = earlier
	old.Start()
	old.AwaitCause(fmt.Sprintf("has data of format 2, and the release of %q %s", old.Name, tooOld))
	leader.AwaitLog(tooOld, 1)
	labels = append(labels, fill(leader.Broker, "meanwhile", 2)...)

	replaceBinary(c, old, "")
	holdsAll(t, old, labels)
	awaitFormat2(t, c)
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
