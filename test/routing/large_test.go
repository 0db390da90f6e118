package routing

import (
	"fmt"
	"os"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

const huge Size = 12 << 20

func TestABrokenTransferResumes(t *testing.T) {
	for name, each := range map[string]struct {
		hubConfig string
		breakOff  func(*wire, *node)
	}{
		"both ends know":        {"", func(w *wire, _ *node) { w.cut() }},
		"only the sender knows": {"", func(w *wire, _ *node) { w.cutNearEnd() }},
		"the sender is killed":  {"", func(_ *wire, edge *node) { edge.restart() }},
		"the upload times out":  {"[limits]\nupload_timeout = '1s'\n", func(w *wire, edge *node) { edge.AwaitLog("upload_timeout", 1); w.cut() }},
	} {
		t.Run(name, func(t *testing.T) {
			edge, hub, between := pair(t, "", each.hubConfig+hosting("work"))
			between.onward.dropAfter(int(huge) / 3)
			edge.Connect().Sender("work").Send(huge.Message("huge"), Small.Message("behind"))
			for round, allowance := range []int{int(huge) / 3, 2 * int(huge)} {
				between.awaitDrop(&between.onward)
				// A break loses what the sockets hold, which is megabytes if the hub is slow.
				hub.awaitPart(between.onward.carried.Load() - int64(round+1)<<19)
				between.onward.dropAfter(allowance)
				each.breakOff(between, edge)
				each.breakOff = func(w *wire, _ *node) { w.cut() }
			}
			hub.expectOnly("work", "huge", "behind")
			if carried := between.onward.carried.Load(); carried > int64(huge)*5/4 {
				t.Errorf("a message of %d bytes took %d", huge, carried)
			}
			edge.awaitNoBlobs()
			hub.awaitNoBlobs()
		})
	}
}

// awaitPart waits until a file has so many bytes of a large message.
func (n *node) awaitPart(bytes int64) {
	n.t.Helper()
	Eventually(n.t, func() error {
		for _, path := range n.blobs() {
			if info, err := os.Stat(path); err == nil && info.Size() >= bytes {
				return nil
			}
		}
		return fmt.Errorf("%s has no file of %d bytes", n.name, bytes)
	})
}

func (n *node) awaitNoBlobs() {
	n.t.Helper()
	Eventually(n.t, func() error {
		if blobs := n.blobs(); len(blobs) > 0 {
			return fmt.Errorf("%s still has %v", n.name, blobs)
		}
		return nil
	})
}

func TestALargeMessageRefusedForNowIsSentOnce(t *testing.T) {
	edge, hub, between := pair(t, "", hosting("work")+"[[policy]]\nmatch = 'work'\nmax_messages = 1\n")
	edge.Connect().Sender("work").Send(Small.Message("first"), Large.Message("large"), Small.Message("behind"))
	hub.Await("work", func(queue Destination) bool { return queue.Refused >= 4 })
	hub.expectOnly("work", "first", "large", "behind")
	if carried := between.onward.carried.Load(); carried > int64(Large)*5/4 {
		t.Errorf("a message of %d bytes took %d", Large, carried)
	}
	hub.awaitNoBlobs()
}

func TestAPartIsNeverTakenForAnotherMessage(t *testing.T) {
	edge, hub, between := pair(t, "", hosting("work"))
	between.onward.dropAfter(int(Large) / 2)
	sender := edge.Connect().Sender("work")
	sender.Send(Large.Message("first"))
	between.awaitDrop(&between.onward)
	between.fail()
	lane := backlog(between.address, "queue://work")
	edge.AwaitConsumers(lane, 0)
	Equal(t, "the purged messages", edge.Purge(lane), 1)
	sender.Send(Large.Message("other"))
	between.heal()
	hub.expectOnly("work", "other")
	hub.awaitNoBlobs()
}

func TestATransferStartsAgainAfterTheReceiverIsKilled(t *testing.T) {
	edge, hub, between := pair(t, "", hosting("work"))
	between.onward.dropAfter(int(Large) / 2)
	edge.Connect().Sender("work").Send(Large.Message("large"))
	between.awaitDrop(&between.onward)
	between.fail()
	hub.restart()
	between.heal()
	hub.expectOnly("work", "large")
}

func TestSmallMessagesPassALargeOne(t *testing.T) {
	edge, hub, between := pair(t, "", hosting("files", "work"))
	between.fail()
	peer, labels := edge.Connect(), Labels("m", 20)
	peer.Sender("files").Send(huge.Message("huge"))
	peer.Sender("work").Send(Small.Messages(labels)...)
	between.healFor(int(huge) / 2)
	hub.expectOnly("work", labels...)
	Equal(t, "the large messages that have arrived", hub.Queue("files").Depth, 0)
}

func TestAFullDiskDuringAnUploadPasses(t *testing.T) {
	edge, hub, between := pair(t, "", "[limits]\ndisk = '32MiB'\n"+hosting("work", "ballast"))
	ballast := hub.Connect().Sender("ballast")
	for err := error(nil); err == nil; {
		err = ballast.TrySend(Large.Message("ballast"))
	}
	edge.Connect().Sender("work").Send((2 * Large).Message("large"), Small.Message("behind"))
	edge.AwaitLog("takes nothing", 1)
	Equal(t, "the backlog", edge.Queue(backlog(between.address, "queue://work")).Depth, 2)
	hub.Purge("ballast")
	hub.expectOnly("work", "large", "behind")
}

func TestADamagedBodyIsSetAside(t *testing.T) {
	edge, hub, between := pair(t, "", hosting("work"))
	edge.ExpectErrors("damaged")
	between.fail()
	edge.Connect().Sender("work").Send(Small.Message("before"), Large.Message("damaged"), Small.Message("after"))
	Corrupt(t, edge.blobs()[0], int(Large)/2)
	between.heal()
	hub.expectOnly("work", "before", "after")
	edge.AwaitRemoved(backlog(between.address, "queue://work"), "damaged", 1)
	if len(edge.Files("damaged/*")) == 0 {
		t.Error("nothing was kept of the damaged message")
	}
}
