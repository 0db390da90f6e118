package routing

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestMessagesOfEverySizeArriveUnchanged(t *testing.T) {
	// The two disagree on what is large, in both directions.
	n := connect(t, map[string]string{
		"a": "", "b": "[limits]\nlarge_message_size = '512B'\n", "c": "[limits]\nlarge_message_size = '4MiB'\n" + hosting("work"),
	}, "a>b", "b>c")
	var labels []string
	sender := n.nodes["a"].Connect().Sender("work")
	for index, size := range []Size{300, Small, Large, Threshold, JustLarge, 300, 5 << 20, Small} {
		labels = append(labels, Labels("m", index+1)[index])
		sender.Send(size.Message(labels[index]))
	}
	sender.Send(Small.Message("fleeting", NonPersistent))
	n.nodes["c"].expectOnly("work", append(labels, "fleeting")...)
	n.awaitSent("queue://work", "a>b", "b>c")
}

func TestAConsumerIsToldWhereMessagesGo(t *testing.T) {
	edge, _, between := pair(t, "[[policy]]\nmatch = 'local.#'\nauto_create = true\ndead_letter_queue = 'letters'\n", hosting("work"))
	peer := edge.Connect()
	_, err := peer.TryReceiver("work")
	Refused(t, err, amqp.ErrCondNotFound, "the broker hub", between.address)
	for _, local := range []string{"local.jobs", "letters", "DLQ", "routing.errors"} {
		peer.Receiver(local).Close()
	}
}

func TestAFullQueueHoldsUpNoOther(t *testing.T) {
	edge, hub, between := pair(t, "", hosting("full", "free")+"[[policy]]\nmatch = 'full'\nmax_messages = 10\n")
	peer, labels := edge.Connect(), Labels("m", 500)
	peer.Sender("full").Send(Small.Messages(labels)...)
	edge.AwaitLog("max_messages", 1)
	edge.awaitRoute(`"connected":true`, `"messages":490`, "max_messages")
	peer.Sender("free").Send(Small.Messages(labels)...)
	hub.expectOnly("free", labels...)

	// Each retry sends one message, not the backlog.
	before, refused := between.onward.carried.Load(), hub.Queue("full").Refused
	hub.Await("full", func(queue Destination) bool { return queue.Refused >= refused+2 })
	if sent := between.onward.carried.Load() - before; sent > 20*int64(Small) {
		t.Errorf("two retries took %d bytes", sent)
	}
	hub.expectOnly("full", labels...)
	Equal(t, "the warnings of the cause", strings.Count(edge.Log(), "max_messages"), 1)
}

func TestASilentLinkIsNoticedAndHeals(t *testing.T) {
	edge, hub, between := pair(t, "[limits]\nidle_timeout = '2s'\n", hosting("work"))
	between.onward.dropAfter(0)
	between.back.dropAfter(0)
	labels := Labels("m", 100)
	edge.Connect().Sender("work").Send(Small.Messages(labels)...)
	edge.awaitRoute(`"connected":false`, `"messages":100`, "the peer sent nothing for the idle timeout")
	between.heal()
	hub.expectOnly("work", labels...)
}

func TestNothingOvertakesAMessageRefusedForNow(t *testing.T) {
	edge, hub, between := pair(t, "", hosting("work")+"[[policy]]\nmatch = 'work'\nmax_bytes = '10KiB'\n")
	between.fail()
	// The fourth and fifth would fit.
	edge.Connect().Sender("work").Send(Small.Message("1"), Small.Message("2"), (9 * Small).Message("3"), Small.Message("4"), Small.Message("5"))
	between.heal()
	edge.AwaitLog("max_bytes", 1)
	edge.AwaitDepth(backlog(between.address, "queue://work"), 3)
	Equal(t, "the depth at the hub", hub.Queue("work").Depth, 2)
	hub.expectOnly("work", "1", "2", "3", "4", "5")
}

func TestLostConfirmationsCauseNoRepeats(t *testing.T) {
	edge, hub, between := pair(t, "", hosting("work"))
	sender, labels := edge.Connect().Sender("work"), Labels("m", 2000)
	sender.Send(Small.Message(labels[0]))
	hub.AwaitDepth("work", 1)
	between.back.dropAfter(0)
	sender.Send(Small.Messages(labels[1:])...)
	hub.AwaitDepth("work", len(labels))
	between.fail()
	hub.restart()
	between.heal()
	edge.AwaitDepth(backlog(between.address, "queue://work"), 0)
	hub.Connect().Receiver("work").Consume(labels...)
	hub.AwaitDepth("work", 0)
}

func TestAWipedSenderWithTheSameNameIsHeard(t *testing.T) {
	edge, hub, _ := pair(t, "", hosting("work"))
	edge.Connect().Sender("work").Send(Small.Messages(Labels("old", 50))...)
	hub.expectOnly("work", Labels("old", 50)...)
	edge.kill()
	Check(t, os.RemoveAll(edge.Data))
	edge.start()
	edge.Connect().Sender("work").Send(Small.Messages(Labels("new", 50))...)
	hub.expectOnly("work", Labels("new", 50)...)
}

func TestExpiryOnTheWayLeavesNoGap(t *testing.T) {
	edge, hub, between := pair(t, "", hosting("work"))
	between.fail()
	edge.Connect().Sender("work").Send(Small.Message("1"), Small.Message("late", TimeToLive(50*time.Millisecond)), Small.Message("2"))
	lane := backlog(between.address, "queue://work")
	edge.Await(lane, func(queue Destination) bool {
		return queue.Depth == 2 && queue.Removed["expired"]+edge.Queue("$route::queue://work").Removed["expired"] == 1
	})
	between.heal()
	hub.expectOnly("work", "1", "2")
}

// letter takes the next message of an error queue, and checks why it is there.
func (n *node) letter(errors *Receiver, label, destination, path string, reason ...string) {
	n.t.Helper()
	letter := errors.Expect(label)
	cause, _ := letter.ApplicationProperties["TOWLINE_ROUTE_ERROR"].(string)
	Mentions(n.t, cause, reason...)
	Equal[any](n.t, "the path", letter.ApplicationProperties["TOWLINE_ROUTE_PATH"], path)
	Equal[any](n.t, "the destination", letter.ApplicationProperties["_AMQ_ORIG_ADDRESS"], destination)
	letter.Accept()
}

func TestWhatCannotBeDeliveredEndsInAnErrorQueue(t *testing.T) {
	t.Parallel()
	hub := startNode(t, "hub", "allow_anonymous = true\n[limits]\nmax_message_size = '1MiB'\nmax_header_size = '4KiB'\n"+hosting("open.work", "closed")+
		"[[role]]\nname = 'anonymous'\nroute = 'open.#'\nconsume = '#'\ncreate = '#'\nmanage = '#'\n")
	edge := startNode(t, "edge", routing(hub.Address))
	peer := edge.Connect()
	work, atEdge := peer.Sender("open.work"), peer.Receiver("routing.errors")

	peer.Sender("open.missing").Send(Small.Message("lost"))
	hub.letter(hub.Connect().Receiver("routing.errors"), "lost", "open.missing", "edge > hub", "hosts the queue")
	Equal(t, "whether routing made a queue", hub.HasQueue("open.missing"), false)

	wordy := Property("notes", strings.Repeat("x", 8<<10))
	work.Send(Small.Message("1"), Large.Message("huge"), Small.Message("2"), (Threshold*5).Message("wordy", wordy), Small.Message("3"))
	edge.letter(atEdge, "huge", "open.work", "edge", "refused by hub", "max_message_size")
	edge.letter(atEdge, "wordy", "open.work", "edge", "refused by hub", "max_header_size")

	forbidden := Labels("forbidden", 1500)
	peer.Sender("closed").Send(Size(300).Messages(forbidden)...)
	for _, label := range forbidden {
		edge.letter(atEdge, label, "closed", "edge", "refused by hub", "no route permission")
	}
	work.Send(Small.Message("4"))
	hub.expectOnly("open.work", "1", "2", "3", "4")
	hub.expectOnly("closed")
}

func TestTheCapRefusesSendsAndNamesTheTarget(t *testing.T) {
	edge, hub, between := pair(t, "max_backlog = '16KiB'\n", hosting("work"))
	between.fail()
	edge.AwaitLog("a route is down", 1)
	sender, labels := edge.Connect().Sender("work"), Labels("m", 16)
	for _, label := range labels {
		sender.Send(Small.Message(label))
	}
	Refused(t, sender.TrySend(Small.Message("over")), amqp.ErrCondResourceLimitExceeded, between.address, "max_backlog")
	between.heal()
	hub.expectOnly("work", labels...)
}

func TestAClientCannotSendARouteHeader(t *testing.T) {
	_, hub, _ := pair(t, "", hosting("work"))
	forged := Small.Message("forged")
	forged.Format = 0x546f7701
	Refused(t, hub.Connect().Sender("work").TrySend(forged), amqp.ErrCondNotImplemented, "format")
}
