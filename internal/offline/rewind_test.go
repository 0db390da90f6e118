package offline_test

import (
	"testing"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

const readers = "news::readers"

// withConsumed returns a broker whose topic retains 1 to 4, of which a subscription has finished two.
func withConsumed(t *testing.T) *testBroker {
	b := fresh(t)
	_, refusal := b.engine.CreateLog(nil, "news", 2)
	b.allow(refusal)
	b.allow(b.engine.DeclareGroup(b.address("topic://"+readers), nil))
	b.send("topic://news", "1", "2", "3", "4")
	b.settle("topic://"+readers, 2, queue.Accept)
	return b
}

func (b *testBroker) beginRewind() *engine.Rewind {
	begun, refusal := b.engine.Rewind(readers, 0, nil, b.client)
	b.allow(refusal)
	return begun
}

// stageRewind stores a rewind's parts, and not its last record.
func (b *testBroker) stageRewind() {
	b.beginRewind()
	b.engine.NextScan()
	_, err := b.store.Flush()
	must(b.t, err)
	scan := b.engine.NextScan()
	scan.Run()
	b.engine.FinishScan(scan)
	worked, err := b.store.Flush()
	must(b.t, err)
	equal(b.t, "whether a part was stored", worked, true)
}

func TestARewindOutlivesCompactionAndABackup(t *testing.T) {
	b := withConsumed(t)
	b.beginRewind()
	b.flush()
	compactAndRestore(t, b)
	for _, directory := range []string{"data", "restored"} {
		started := start(t, b.disk.Crash(0), directory)
		again := started.beginRewind()
		started.flush()
		result, _ := again.Outcome()
		equal(t, "another rewind in "+directory, result, engine.RewindResult{Waiting: 4})
		queues, _ := started.contents()
		equal(t, "the subscription in "+directory, queues[readers], "[1 2 3 4]")
	}
}

func TestASalvageKeepsARewindWholeOrAbsent(t *testing.T) {
	finish := func(b *testBroker) {
		b.beginRewind()
		b.flush()
	}
	checkpoint := func(b *testBroker) *simdisk.Disk {
		must(b.t, b.store.Close())
		return b.disk
	}
	for name, end := range map[string]func(*testBroker) *simdisk.Disk{"replayed": (*testBroker).crash, "checkpointed": checkpoint} {
		for want, rewind := range map[string]func(*testBroker){"[2 3 4]": finish, "[3 4]": (*testBroker).stageRewind} {
			t.Run(name+" "+want, func(t *testing.T) {
				b := withConsumed(t)
				rewind(b)
				stored := end(b)
				path, offset := find(t, stored, "<<1>>")
				stored.FlipBit(path, 8*offset)
				_, queues := salvage(t, stored)
				equal(t, "the subscription", queues[readers], want)
			})
		}
	}
}
