package cluster

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

const volumeSize = 8 << 20

func onASmallVolume(t *testing.T) (leader, small *Member, volume string) {
	t.Parallel()
	volume = Volume(t, volumeSize)
	c := NewCluster(t, "", "a", "b", "c")
	small = c.Members["c"]
	small.Data = filepath.Join(volume, "data")
	c.Start()
	c.Members["a"].Lead()
	return c.Members["a"], small, volume
}

func TestAMemberWhoseVolumeFillsWithMessagesCatchesUpOnceTheyAreConsumed(t *testing.T) {
	for name, load := range overflows {
		t.Run(name, func(t *testing.T) {
			leader, small, _ := onASmallVolume(t)
			labels := Labels("m", load.count)
			leader.Connect().Sender("work").Send(load.size.Messages(labels)...)
			small.AwaitState("fallen behind")
			small.AwaitLog(`until it has room" reason="the disk is full: the volume of the data directory has no space left"`, 1)
			leader.Connect().Receiver("work").Consume(labels...)
			small.AwaitSeen(caughtUp)
			holdsAll(t, small, fill(leader.Broker, "later", 10))
		})
	}
}

func TestAMemberWhoseVolumeSomethingElseFillsCatchesUpFromTheLog(t *testing.T) {
	leader, small, volume := onASmallVolume(t)
	ballast := filepath.Join(volume, "ballast")
	if err := os.WriteFile(ballast, make([]byte, volumeSize), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the volume: %v", err)
	}
	small.AwaitSeen(func(seen MemberStatus) bool { return seen.DiskFull })
	labels := Labels("m", 40)
	leader.Connect().Sender("work").Send(medium.Messages(labels)...)
	small.AwaitState("fallen behind")
	small.Kill()
	small.Start()
	small.AwaitState("fallen behind")

	Check(t, os.Remove(ballast))
	small.AwaitLog("has room again, and has caught up", 1)
	Equal(t, "snapshots, with the one that it joined by", strings.Count(small.Log(), "stored a snapshot"), 1)
	small.Lead()
	small.Connect().Receiver("work").Consume(labels...)
}
