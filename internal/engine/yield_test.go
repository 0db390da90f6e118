package engine_test

import (
	"testing"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/store"
)

// scarcities are the two ways to run out of room, each with a size of message that meets it.
var scarcities = map[string]struct {
	limit func(*rig)
	size  int
}{
	"memory": {func(r *rig) { r.Memory.Capacity, r.Memory.Reserve = 256<<10, 64<<10 }, 0},
	"disk": {func(r *rig) {
		r.adjustStore = func(options *store.Options) { options.DiskLimit = 2 << 20 }
		r.crash()
	}, 1000},
}

// sendBursts sends in bursts, beside the store's maintenance, until each send is answered or one is refused.
func (r *rig) sendBursts(address string, count, size int) (confirmed, refused int) {
	r.Helper()
	producer := r.producer(r.connect("c"), address)
	for sent := 0; sent < count && refused == 0; {
		for range 50 {
			r.Send(producer, r.numbered(sent, "red", size))
			sent++
		}
		for tries := 0; confirmed+refused < sent; tries++ {
			if tries == 1000 {
				r.Fatalf("%d sends are never answered", sent-confirmed-refused)
			}
			more, refusals := countAnswers(r, r.settle())
			confirmed, refused = confirmed+more, refused+refusals
			r.tidy()
		}
	}
	return confirmed, refused
}

func TestFinishedMessagesGiveWayBeforeASendIsRefused(t *testing.T) {
	for name, scarce := range scarcities {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, retaining(2))
			scarce.limit(r)
			r.sendBursts("topic://quiet", 50, 0)
			if _, refused := r.sendBursts("topic://t", 20_000, scarce.size); refused > 0 {
				t.Fatalf("%d sends were refused", refused)
			}
			if offsets := r.offsets(0); offsets.First == 0 || offsets.Next-offsets.First < 250 {
				t.Errorf("the partition has %+v, and should have only its later messages, and many of them", offsets)
			}
			quiet, err := r.Offsets(engine.Reader{Topic: "quiet"}, 0)
			if err != nil || quiet.First != 0 {
				t.Errorf("the quiet topic has %+v, %v", quiet, err)
			}

			// A queue's backlog takes all of the room in the end.
			if _, refused := r.sendBursts("queue://q", 100_000, scarce.size); refused == 0 {
				t.Fatal("the queue is never full")
			}
			if offsets := r.offsets(0); offsets.First != offsets.Next {
				t.Errorf("a send was refused while the partition had %+v", offsets)
			}
		})
	}
}

func TestWhatAGroupNeedsNeverGivesWay(t *testing.T) {
	for name, scarce := range scarcities {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, retaining(1))
			scarce.limit(r)
			r.commitOffset(reader("g", 0), 0)
			confirmed, refused := r.sendBursts("topic://t", 100_000, scarce.size)
			if offsets := r.offsets(0); refused == 0 || offsets.First != 0 || offsets.Next != uint64(confirmed) {
				t.Fatalf("%d were confirmed and %d refused, and the partition has %+v", confirmed, refused, offsets)
			}
			r.allow(r.CommitOffset(nil, reader("g", 0), uint64(confirmed), false))
			if _, refused := r.sendBursts("topic://t", 100, scarce.size); refused > 0 {
				t.Fatalf("%d sends were refused after the commit", refused)
			}
		})
	}
}
