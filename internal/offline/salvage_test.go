package offline_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/offline"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store/disk"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

func fresh(t *testing.T) *testBroker { return start(t, simdisk.New(1), "data") }

func TestDamagedBodyCostsOnlyItsMessage(t *testing.T) {
	for name, end := range map[string]func(*testBroker) *simdisk.Disk{"replayed": (*testBroker).crash, "checkpointed": (*testBroker).stop} {
		t.Run(name, func(t *testing.T) {
			b := fresh(t)
			b.settle("topic://news::a", 0, queue.Accept)
			b.settle("topic://news::b", 0, queue.Accept)
			for _, label := range []string{"1", "2", "3"} {
				b.stage("topic://news", label, nil)
			}
			b.flush()
			_, labels := b.contents()
			stored := end(b)
			path, offset := find(t, stored, "<<2>>")
			stored.FlipBit(path, 8*offset)

			report, queues := salvage(t, stored)
			equal(t, "the queues", queues, "map[news::a:[1 3] news::b:[1 3]]")
			equal(t, "the findings", fmt.Sprint(len(report.Damage), len(report.Lost), report.Unreadable()), "1 2 false")
			for _, lost := range report.Lost {
				equal(t, "the lost message", labels[fmt.Sprint(lost.Queue, " ", lost.ID)], "2")
			}
			if found := report.Damage[0]; "data/"+found.File != path || offset < found.Offset || offset >= found.Offset+found.Length {
				t.Fatalf("%+v does not cover offset %d of %s", found, offset, path)
			}
		})
	}
}

func TestDamagedBodyOfACompositeIsLostInEachPart(t *testing.T) {
	for name, end := range map[string]func(*testBroker) *simdisk.Disk{"replayed": (*testBroker).crash, "checkpointed": (*testBroker).stop} {
		t.Run(name, func(t *testing.T) {
			b := fresh(t)
			b.send("queue://a,b", "1", "2", "3")
			stored := end(b)
			path, offset := find(t, stored, "<<2>>")
			stored.FlipBit(path, 8*offset)

			report, queues := salvage(t, stored)
			equal(t, "the queues", queues, "map[a:[1 3] b:[1 3]]")
			equal(t, "the lost messages", len(report.Lost), 2)
		})
	}
}

func TestRecordsAfterAnUnreadableRangeAreKept(t *testing.T) {
	b := fresh(t)
	b.send("work", "1", "2", "3", "4", "5", "6", "7", "8", "9")
	b.settle("work", 1, queue.Reject)
	stored := b.crash()
	name, offset := wipe(t, stored, "<<3>>", 0)
	wipe(t, stored, "<<8>>", 0)
	report, queues := salvage(t, stored)
	equal(t, "the queues", queues, "map[DLQ:[1] work:[2 4 5 6 7 9]]")
	equal(t, "the ranges", len(report.Damage), 2)
	equal(t, "the first", report.Damage[0], offline.Damage{
		File: name, Offset: offset, Length: 4096, Reason: "records are unreadable", Unreadable: true, Records: 1,
	})
}

func TestMessagesOutliveTheDefinitionOfTheirQueue(t *testing.T) {
	b := fresh(t)
	b.send("other", "0")
	b.send("invoices", "1", "2")
	b.stage("invoices", "3", func(send *engine.Send) {
		send.Group, send.Ordering, send.Expires, send.Due, send.DuplicateKey = []byte("g"), []byte("o"), 1<<50, 1<<49, []byte("key")
	})
	b.settle("invoices", 2, queue.Accept)
	b.send("invoices", "4")
	stored := b.crash()
	wipe(t, stored, "invoices", 0)
	report, queues := salvage(t, stored)
	equal(t, "the stand-ins", len(report.StandIns), 1)
	equal(t, "the queues", queues, map[string][]string{"other": {"0"}, report.StandIns[0].Queue: {"3", "4"}})
}

func TestLostDeletionLeavesOneQueueOfTheName(t *testing.T) {
	b := fresh(t)
	b.send("work", "old")
	b.allow(b.engine.Delete(broker.Queue, "work"))
	b.flush()
	b.send("work", "new")
	stored := b.crash()
	wipe(t, stored, "<<old>>", 1)
	report, queues := salvage(t, stored)
	equal(t, "the queues", queues, "map[work:[new]]")
	equal(t, "whether records are lost", report.Unreadable(), true)
}

func TestTransactionIsWholeOrReported(t *testing.T) {
	for _, each := range []struct {
		wiped               string
		blocksLater         int64
		queue, transactions string
	}{
		{"<<before>>", 0, "[1 2 after]", ""},
		{"<<1>>", 0, "[before 2 after]", "partial 1 [{work 1}]"},
		{"<<2>>", 1, "[before after]", "undecided 0 [{work 2}]"},
	} {
		b := fresh(t)
		b.allow(b.engine.Declare(broker.Queue, "work"))
		b.flush()
		b.send("work", "before")
		b.send("other", "between")
		transaction := b.engine.Begin(b.client, 0)
		b.sendIn(transaction, "work", "1", "2")
		b.engine.Commit(transaction, b, 0)
		b.flush()
		b.send("work", "after")
		b.sendIn(b.engine.Begin(b.client, 0), "work", "never committed")
		stored := b.crash()
		wipe(t, stored, each.wiped, each.blocksLater)
		report, queues := salvage(t, stored)
		equal(t, "the queue", queues["work"], each.queue)
		var reported string
		for _, broken := range report.Transactions {
			reported += fmt.Sprint(broken.State, " ", broken.Missing, " ", broken.Sends)
		}
		equal(t, "the transactions", reported, each.transactions)
	}
}

func TestWholeJournalReplacesADamagedCheckpoint(t *testing.T) {
	b := fresh(t)
	b.send("work", "1", "2")
	b.sendLarge("work", "3")
	b.settle("work", 1, queue.Accept)
	stored := b.stop()
	stored.FlipBit("data/checkpoint", 100)
	stored.FlipBit("data/format", 8*40)
	report, queues := salvage(t, stored)
	equal(t, "the queues", queues, "map[work:[2 3]]")
	equal(t, "the findings", fmt.Sprint(len(report.Damage), report.CheckpointLost, report.Unreadable()), "2 true false")
}

func TestRestOfTheJournalIsUsedWithoutTheCheckpoint(t *testing.T) {
	b := fresh(t)
	for i := range 30 {
		b.send("work", fmt.Sprint(i))
	}
	b.settle("work", 28, queue.Accept)
	b.rest()
	b.send("work", "last")
	stored := b.stop()
	stored.WriteFile("data/checkpoint", nil)
	report, queues := salvage(t, stored)
	if !report.CheckpointLost || !report.Unreadable() || len(report.StandIns) != 2 {
		t.Fatal(report, queues)
	}
	// The two that were left had been compacted, so only the checkpoint knew their queue.
	equal(t, "the queues", queues, map[string][]string{report.StandIns[0].Queue: {"last"}, "salvaged.unplaced": {"28", "29"}})
}

func TestTornTailIsNotDamage(t *testing.T) {
	b := fresh(t)
	b.send("work", "1", "2")
	stored := b.disk.Crash(0)
	path, offset := find(t, stored, "<<2>>")
	stored.FlipBit(path, 8*offset)
	report, queues := salvage(t, stored)
	equal(t, "the outcome", fmt.Sprint(queues, report.Damage, report.TornTail), "map[work:[1]] [] true")
}

func TestEachDamagedPieceOfABlobIsNamed(t *testing.T) {
	b := fresh(t)
	b.sendLarge("work", "1")
	b.sendLarge("work", "2")
	b.sendLarge("work", "3")
	stored := b.stop()
	blobs := slices.DeleteFunc(stored.Paths(), func(path string) bool { return !strings.HasSuffix(path, ".blob") })
	stored.FlipBit(blobs[0], 0)
	stored.FlipBit(blobs[0], 8*140_000)
	stored.WriteFile(blobs[2], nil)
	report, queues := salvage(t, stored)
	var places []string
	for _, each := range report.Damage {
		places = append(places, fmt.Sprint("data/", each.File, " ", each.Offset))
	}
	equal(t, "the places", places, []string{blobs[0] + " 0", blobs[0] + " 131072", blobs[2] + " 0"})
	equal(t, "the outcome", fmt.Sprint(queues, len(report.Lost)), "map[work:[2]] 2")
}

func TestUnreadableFileIsDamage(t *testing.T) {
	b := fresh(t)
	b.sendLarge("work", "1")
	b.send("work", "2")
	stored := b.stop()
	stored.SetHook(func(operation simdisk.Operation) error {
		if operation.Kind == simdisk.Read && strings.HasSuffix(operation.Path, ".blob") {
			return errors.New("input/output error")
		}
		return nil
	})
	report, err := offline.Tools{FS: stored}.Salvage(t.Context(), "data", "new")
	must(t, err)
	if len(report.Lost) != 1 || report.Messages != 1 || !strings.Contains(report.Damage[0].Reason, "input/output error") {
		t.Fatal(report)
	}
}

func TestRunningBrokerIsRefused(t *testing.T) {
	if _, err := (offline.Tools{FS: fresh(t).disk}).Verify(t.Context(), "data"); !errors.Is(err, disk.ErrLocked) {
		t.Fatal(err)
	}
}

// busy returns a store with a checkpoint, a pack, blobs and a tail.
func busy(t *testing.T) *testBroker {
	b := fresh(t)
	for i := range 50 {
		b.send("passing", fmt.Sprint("p", i))
		if i%5 == 0 {
			b.send("staying", fmt.Sprint("s", i))
		}
	}
	b.sendLarge("staying", "large")
	b.settle("passing", 48, queue.Accept)
	transaction := b.engine.Begin(b.client, 0)
	b.sendIn(transaction, "staying", "t1")
	b.rest()
	b.sendIn(transaction, "late", "t2")
	b.engine.Commit(transaction, b, 0)
	for i := range 20 {
		b.send("late", fmt.Sprint("l", i))
	}
	b.settle("late", 3, queue.Reject)
	return b
}

func TestNothingIsLostInSilence(t *testing.T) {
	b := busy(t)
	want, labels := b.contents()
	sound := b.crash()
	paths := slices.DeleteFunc(sound.Paths(), func(path string) bool { return path == "data/reserve" })
	last, _ := find(t, sound, "<<l19>>")
	hit := map[string]int{}
	for seed := range uint64(150) {
		random, stored := rand.New(rand.NewPCG(seed, 0)), sound.Crash(0)
		var done []string
		for range 1 + random.IntN(2) {
			path := paths[random.IntN(len(paths))]
			contents := stored.ReadFile(path)
			if len(contents) == 0 {
				continue
			}
			at := random.IntN(len(contents))
			if strings.HasSuffix(path, ".journal") {
				// The rest of a block is padding.
				at = at&^4095 + random.IntN(900)
			}
			how := random.IntN(6)
			at = min(at, len(contents)-1)
			switch {
			// Nothing can show that the journal's very end is gone.
			case how == 0 && path < last:
				contents = nil
			case how == 1 && path < last:
				contents = contents[:at]
			case how == 2:
				clear(contents[at:min(at+600, len(contents))])
			default:
				contents[at] ^= 1 << random.IntN(8)
			}
			stored.WriteFile(path, contents)
			done = append(done, fmt.Sprint(path, " ", how, " ", at))
		}
		_, refusal := tryStart(t, stored.Crash(0), "data")
		report, queues := salvage(t, stored)
		if refusal != nil && len(report.Damage) == 0 {
			t.Fatalf("after %q a start says %q, and verify nothing", done, refusal)
		}
		for _, each := range report.Damage {
			hit[each.File[strings.IndexByte(each.File, '.')+1:]]++
		}
		if report.Unreadable() {
			continue
		}
		rest := map[string][]string{}
		for name, all := range want {
			rest[name] = slices.DeleteFunc(slices.Clone(all), func(label string) bool {
				return slices.ContainsFunc(report.Lost, func(lost offline.LostMessage) bool {
					return lost.Queue == name && labels[fmt.Sprint(name, " ", lost.ID)] == label
				})
			})
		}
		equal(t, fmt.Sprintf("after %q and the report %+v, the queues", done, report), queues, rest)
	}
	for _, kind := range []string{"format", "checkpoint", "journal", "pack", "blob"} {
		if hit[kind] == 0 {
			t.Errorf("no damage was found in a %s: %v", kind, hit)
		}
	}
}
