package cluster

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

const (
	smallDisk = "limits.disk = '8MiB'"
	// medium is not a large message, so its body is in the journal.
	medium = Size(32 << 10)
)

// overflows has, for each kind of message, a size and a count that take more than a small disk has.
var overflows = map[string]struct {
	size  Size
	count int
}{"small messages": {medium, 400}, "large messages": {1 << 20, 12}, "one message larger than the disk": {12 << 20, 1}}

// withSmallDisks starts a cluster in which the named members have a small disk, and "a" leads.
func withSmallDisks(t *testing.T, names ...string) (cluster *Cluster, a, b, c *Member) {
	t.Helper()
	t.Parallel()
	cluster = NewCluster(t, "", "a", "b", "c")
	for _, name := range names {
		cluster.Members[name].Config = smallDisk
	}
	cluster.Start()
	cluster.Members["a"].Lead()
	return cluster, cluster.Members["a"], cluster.Members["b"], cluster.Members["c"]
}

func page(at *Member, path string) string {
	_, body := at.HTTP(http.MethodGet, path)
	return body
}

func caughtUp(member MemberStatus) bool { return member.Up && member.Lag == 0 && !member.DiskFull }

// awaitLastingShortage waits until a full member has stopped gaining on its leader. Before that it
// has room now and then: for a shorter run of entries than it has dropped, or after a compaction.
func awaitLastingShortage(full *Member) {
	lag, unchanged := 0, 0
	full.AwaitSeen(func(seen MemberStatus) bool {
		unchanged++
		if !seen.Up || !seen.DiskFull || seen.Lag == 0 || seen.Lag != lag {
			unchanged = 0
		}
		lag = seen.Lag
		return unchanged == 20
	})
}

// sendUntilRefused returns the labels that were confirmed, and the refusal.
func sendUntilRefused(t *testing.T, at *Member, size Size) (confirmed []string, refusal error) {
	t.Helper()
	sender := at.Connect().Sender("work")
	for _, label := range Labels("m", 2000) {
		if err := sender.TrySend(size.Message(label)); err != nil {
			return confirmed, err
		}
		confirmed = append(confirmed, label)
	}
	t.Fatal("no send was refused")
	return nil, nil
}

func TestTheMajorityServesOnBesideAFullMember(t *testing.T) {
	for name, load := range overflows {
		t.Run(name, func(t *testing.T) {
			cluster, leader, other, full := withSmallDisks(t, "c")
			labels := Labels("m", load.count)
			leader.Connect().Sender("work").Send(load.size.Messages(labels)...)
			full.Connect().Sender("relayed").Send(Small.Message("through the full member"))

			full.AwaitState(`{"state":"waiting","cause":"this member's disk is full, so it has fallen behind","disk_full":true}`)
			awaitLastingShortage(full)
			full.AwaitLog(`falls behind the cluster until it has room" reason="the disk is full: the disk limit of 8MiB is reached"`, 1)
			leader.AwaitLog(`msg="a member's disk is full" member=c`, 1)
			Mentions(t, run(t, other, "cluster"), "c follower disk full", "b follower up")
			Mentions(t, page(full, "/metrics"), "towline_disk_full 1", `towline_cluster_member_disk_full{member="c"} 1`)
			Mentions(t, page(leader, "/metrics"), "towline_disk_full 0", "towline_refusing 0", `towline_cluster_member_disk_full{member="c"} 1`)
			Mentions(t, refusal(t, leader, "cluster", "transfer", "c"), `the disk of the member "c" is full`)
			Mentions(t, refusal(t, leader, "cluster", "remove", "b", "--yes"), "would have room on their disks")
			// For a moment it may hold a snapshot beside its store.
			Eventually(t, func() error {
				if used := full.DiskUse(); used > 8<<20 {
					return fmt.Errorf("the full member uses %d bytes", used)
				}
				return nil
			})

			// What was confirmed is on the other member with room.
			leader.Kill()
			leader.Start()
			cluster.Leader(full)
			run(t, other, "cluster", "transfer", "b")
			other.Connect().Receiver("work").Consume(labels...)
			full.AwaitSeen(caughtUp)
			full.AwaitState(`{"state":"ready","disk_full":false}`)
			full.Lead()
			cluster.Leader().Connect().Receiver("relayed").Consume("through the full member")
			Equal(t, "the depth", full.Queue("work").Depth, 0)
		})
	}
}

func TestAFullMemberIsNoPartOfAConfirmingMajority(t *testing.T) {
	for name, load := range overflows {
		t.Run(name, func(t *testing.T) {
			_, leader, other, full := withSmallDisks(t, "c")
			sender := leader.Connect().Sender("work")
			sender.Send(load.size.Messages(Labels("m", load.count))...)
			full.AwaitState("fallen behind")
			awaitLastingShortage(full)
			other.Kill()
			leader.AwaitState(`{"state":"refusing","disk_full":true}`)
			Refused(t, sender.TrySend(load.size.Message("refused")), amqp.ErrCondResourceLimitExceeded, `the disk is full on "c"`, "no majority")

			other.Start()
			leader.AwaitState(`{"state":"ready","disk_full":false}`)
			leader.Connect().Sender("work").Send(Small.Message("last"))
			Equal(t, "the depth", leader.Queue("work").Depth, load.count+1)
		})
	}
}

func TestConsumersFreeTheSpaceWhenNoMajorityHasRoom(t *testing.T) {
	for name, small := range map[string][]string{"two are full": {"b", "c"}, "all are full": {"a", "b", "c"}} {
		for _, size := range []Size{medium, 256 << 10} {
			t.Run(fmt.Sprint(name, ", size ", int(size)), func(t *testing.T) {
				cluster, leader, _, _ := withSmallDisks(t, small...)
				confirmed, err := sendUntilRefused(t, leader, size)
				Refused(t, err, amqp.ErrCondResourceLimitExceeded, "the disk is full")
				// What is left is too little for that size, and not for every size.
				filler := leader.Connect().Sender("filler")
				Eventually(t, func() error {
					_ = filler.TrySend(Size(8 << 10).Message("filler"))
					if state := page(leader, "/readyz"); state != `{"state":"refusing","disk_full":true}`+"\n" {
						return fmt.Errorf("the leader says %s", state)
					}
					return nil
				})

				leader.Connect().Receiver("work").Consume(confirmed...)
				leader.AwaitDepth("work", 0)
				for _, each := range cluster.All() {
					each.AwaitSeen(caughtUp)
				}
				cluster.Leader().Connect().Sender("work").Send(size.Message("again"))
			})
		}
	}
}

func TestConsumersGoOnWhenOneFullMemberIsFarBehindTheOther(t *testing.T) {
	cluster, leader, _, smallest := withSmallDisks(t, "b")
	smallest.Stop()
	smallest.Config = "limits.disk = '4MiB'"
	cluster.Start()
	confirmed, err := sendUntilRefused(t, leader, medium)
	Refused(t, err, amqp.ErrCondResourceLimitExceeded, `the disk is full on "b" and "c"`)
	smallest.AwaitState("fallen behind")
	leader.Connect().Receiver("work").Consume(confirmed...)
	for _, each := range cluster.All() {
		each.AwaitSeen(caughtUp)
	}
	holdsAll(t, smallest, nil)
}

func TestAFullLeaderHandsOverToAMemberWithRoom(t *testing.T) {
	for name, load := range overflows {
		t.Run(name, func(t *testing.T) {
			cluster, full, _, _ := withSmallDisks(t, "a")
			var confirmed []string
			sender := full.Connect().Sender("work")
			for _, label := range Labels("m", load.count) {
				if sender.TrySend(load.size.Message(label)) != nil {
					break
				}
				confirmed = append(confirmed, label)
			}
			full.AwaitLog(`reason="this member's disk is full or nearly so, and a majority has room"`, 1)
			leader := cluster.Leader(full)
			leader.Connect().Sender("more").Send(load.size.Messages(Labels("n", load.count))...)
			leader.Connect().Receiver("work").Consume(confirmed...)
		})
	}
}

func TestAMemberWithoutRoomForItsFirstSnapshotWaits(t *testing.T) {
	_, leader, _, small := withSmallDisks(t, "c")
	small.Kill()
	small.Wipe()
	labels := Labels("m", 12)
	leader.Connect().Sender("work").Send(Size(1 << 20).Messages(labels)...)
	small.Start()
	small.AwaitState(`"disk_full":true`)
	small.AwaitLog("waits for room for the leader's snapshot", 1)
	leader.Connect().Receiver("work").Consume(labels...)
	small.AwaitReady()
}

func TestRetainedMessagesGiveWayOnEveryMember(t *testing.T) {
	t.Parallel()
	cluster := NewCluster(t, Policy("history", "retain = '72h'"), "a", "b", "c")
	for _, member := range cluster.Members {
		member.Config = smallDisk
	}
	cluster.Start()
	for _, name := range []string{"a", "b"} {
		cluster.Members[name].Lead()
		publisher := cluster.Members[name].Connect().Sender("topic://history")
		for range 50 {
			publisher.Send(medium.Messages(Labels("m", 8))...)
		}
	}
	for _, member := range cluster.Members {
		member.AwaitSeen(caughtUp)
	}
}
