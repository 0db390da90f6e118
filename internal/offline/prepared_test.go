package offline_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/offline"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

// withPrepared returns a broker whose transaction "in-doubt-x" is prepared, with the sends 1 and 2 for "work".
func withPrepared(t *testing.T) *testBroker {
	b := fresh(t)
	b.allow(b.engine.Declare(broker.Queue, "work"))
	b.flush()
	b.send("work", "before")
	caller := engine.Caller{Client: b.client}
	transaction, refusal := b.engine.Join(caller, "in-doubt-x", 0, nil)
	b.allow(refusal)
	b.sendIn(transaction, "work", "1", "2")
	b.engine.Prepare(caller, "in-doubt-x")
	b.flush()
	return b
}

// commitIn commits that transaction in a store, and returns what "work" has then.
func commitIn(t *testing.T, disk *simdisk.Disk, directory string) []string {
	b := start(t, disk.Crash(0), directory)
	b.engine.CommitBranch(engine.Caller{Client: b.client}, "in-doubt-x", false)
	b.flush()
	queues, _ := b.contents()
	return queues["work"]
}

func brokenText(report *offline.Report) (text string) {
	for _, broken := range report.Transactions {
		text += fmt.Sprint(broken.Name, " ", broken.State, " ", broken.Missing, " ", broken.Sends)
	}
	return text
}

func TestAPreparedTransactionIsSalvagedWithItsSoundSends(t *testing.T) {
	for name, end := range map[string]func(*testBroker) *simdisk.Disk{"replayed": (*testBroker).crash, "checkpointed": (*testBroker).stop} {
		t.Run(name, func(t *testing.T) {
			stored := end(withPrepared(t))
			damaged := stored.Crash(0)
			report, _ := salvage(t, stored)
			equal(t, "the findings", fmt.Sprint(report.Prepared, len(report.Damage), len(report.Transactions)), "1 0 0")
			equal(t, "the queue", commitIn(t, stored, "new"), "[before 1 2]")

			path, offset := find(t, damaged, "<<1>>")
			damaged.FlipBit(path, 8*offset)
			report, _ = salvage(t, damaged)
			equal(t, "the findings", fmt.Sprint(len(report.Lost), " ", brokenText(report)), "1 in-doubt-x in-doubt 1 [{work 1}]")
			equal(t, "the queue", commitIn(t, damaged, "new"), "[before 2]")
		})
	}
}

func TestAPreparedTransactionWithUnreadableRecordsIsReported(t *testing.T) {
	for _, each := range []struct {
		wiped               string
		blocksLater         int64
		queue, transactions string
	}{
		{"<<1>>", 0, "[before 2 after]", "in-doubt-x partial 1 [{work 1}]"},
		{"in-doubt-x", 0, "[before 1 2 after]", ""},
		{"in-doubt-x", 1, "[before after]", "in-doubt-x in-doubt 0 [{work 2}]"},
	} {
		b := withPrepared(t)
		b.engine.CommitBranch(engine.Caller{Client: b.client}, "in-doubt-x", false)
		b.flush()
		b.send("work", "after")
		stored := b.crash()
		wipe(t, stored, each.wiped, each.blocksLater)
		report, queues := salvage(t, stored)
		equal(t, "the queue", queues["work"], each.queue)
		equal(t, "the transactions", brokenText(report), each.transactions)
	}
}

// compactAndRestore leaves the store in "data", and its backup in "restored".
func compactAndRestore(t *testing.T, b *testBroker) {
	for range 20 {
		b.send("other", "a", "b", "c", "d")
		b.allow(b.engine.Purge("other", b.client))
		b.flush()
		b.rest()
	}
	if bytes.Contains(b.disk.ReadFile("data/000000000001.journal"), []byte("<<1>>")) {
		t.Fatal("the journal has not been compacted")
	}
	var backup bytes.Buffer
	must(t, b.store.Backup(&backup))
	_, err := offline.Tools{FS: b.disk}.Restore(&backup, "restored")
	must(t, err)
}

func TestAnOperatorsDecisionOutlivesCompactionAndABackup(t *testing.T) {
	b := withPrepared(t)
	b.allow(b.engine.Decide("in-doubt-x", false, b.client))
	compactAndRestore(t, b)
	for _, directory := range []string{"data", "restored"} {
		equal(t, "the decisions in "+directory, start(t, b.disk.Crash(0), directory).engine.DecidedNames(engine.Caller{}), "[in-doubt-x]")
	}
}

func TestAPreparedTransactionOutlivesCompactionAndABackup(t *testing.T) {
	b := withPrepared(t)
	compactAndRestore(t, b)
	equal(t, "the compacted queue", commitIn(t, b.disk, "data"), "[before 1 2]")
	equal(t, "the restored queue", commitIn(t, b.disk, "restored"), "[before 1 2]")
}
