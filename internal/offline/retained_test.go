package offline_test

import (
	"fmt"
	"testing"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

var group = engine.Reader{Topic: "news", Group: "g"}

// withRetained returns a broker whose topic retains 1 to 4, of which its group has finished two.
func withRetained(t *testing.T) *testBroker {
	b := fresh(t)
	_, refusal := b.engine.CreateLog(nil, group.Topic, 1)
	b.allow(refusal)
	b.flush()
	b.send("topic://news", "1", "2", "3", "4")
	b.allow(b.engine.CommitOffset(nil, group, 2, false))
	b.flush()
	return b
}

// pullIn returns what a consumer gets that had reached an offset, once it has gone where it is sent.
func pullIn(t *testing.T, disk *simdisk.Disk, directory string, at engine.Reader, offset uint64) (labels []string) {
	b := start(t, disk.Crash(0), directory)
	pull, refusal := b.engine.Pull(b.client, engine.PullOptions{Reader: at, Offset: offset, Max: 10})
	b.allow(refusal)
	if pull.Result.Moved {
		pull, refusal = b.engine.Pull(b.client, engine.PullOptions{Reader: at, Offset: pull.Result.Resume, Max: 10})
		b.allow(refusal)
	}
	for _, each := range pull.Result.Messages {
		wire, err := each.Body.Bytes()
		must(t, err)
		labels = append(labels, string(labelPattern.FindSubmatch(wire)[1]))
		each.Body.Release()
	}
	return labels
}

func TestRetainedMessagesAndCursorsOutliveCompactionAndABackup(t *testing.T) {
	b := withRetained(t)
	compactAndRestore(t, b)
	for _, directory := range []string{"data", "restored"} {
		equal(t, "the log in "+directory, pullIn(t, b.disk, directory, engine.Reader{Topic: "news"}, 0), "[1 2 3 4]")
		equal(t, "the group's rest in "+directory, pullIn(t, b.disk, directory, group, 99), "[3 4]")
	}
}

func TestARestoreSendsARunningConsumerBackToItsCursor(t *testing.T) {
	b := withRetained(t)
	compactAndRestore(t, b)
	equal(t, "the rest in the same store", pullIn(t, b.disk, "data", group, 3), "[4]")
	equal(t, "the rest in the restored one", pullIn(t, b.disk, "restored", group, 3), "[3 4]")
}

func TestADamagedRetainedMessageCostsAGroupNoOther(t *testing.T) {
	for name, end := range map[string]func(*testBroker) *simdisk.Disk{"replayed": (*testBroker).crash, "checkpointed": (*testBroker).stop} {
		for damaged, rest := range map[string]string{"1": "[3 4]", "3": "[4]", "4": "[3]"} {
			t.Run(name+" "+damaged, func(t *testing.T) {
				stored := end(withRetained(t))
				path, offset := find(t, stored, "<<"+damaged+">>")
				stored.FlipBit(path, 8*offset)
				report, _ := salvage(t, stored)
				equal(t, "the findings", fmt.Sprint(report.Retained, " ", len(report.Lost), " ", report.Lost[0].Queue), "3 1 topic://news")
				equal(t, "the group's rest", pullIn(t, stored, "new", group, 2), rest)
			})
		}
	}
}

func TestAnUnreadableRecordMovesNoConsumerPastAMessage(t *testing.T) {
	stored := withRetained(t).crash()
	wipe(t, stored, "<<1>>", 0)
	salvage(t, stored)
	equal(t, "the group's rest", pullIn(t, stored, "new", group, 2), "[3 4]")
}
