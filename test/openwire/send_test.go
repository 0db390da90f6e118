package openwire

import (
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/openwire"
	. "github.com/towline-mq/towline/test/harness"
)

func awaitBlocked(broker *Broker, count int) {
	broker.Await("work", func(queue Destination) bool { return queue.BlockedSends == count })
}

func TestWindowIsReturnedOnceForEachSendEvenIfItIsRefused(t *testing.T) {
	broker := start(t, Policy("work", "max_messages = 1", "on_full = 'reject'"))
	peer := broker.OpenWire()
	producer, err := peer.TryProducer(openwire.ProducerInfo{Destination: work, WindowSize: 4096})
	Check(t, err)
	stored, refused := producer.Stamp(WireText("stored")), producer.Stamp(WireText("one too many"))
	peer.Post(stored)
	Equal(t, "the size", Next[*openwire.ProducerAck](peer).Size, 1024+4+6)
	peer.Post(refused)
	Mentions(t, Next[*openwire.ConnectionError](peer).Exception.Text, "max_messages")
	Equal(t, "the size", Next[*openwire.ProducerAck](peer).Size, 1024+4+12)
}

func TestBlockedSendOutlivesItsProducerAndDelaysOnlyTheClose(t *testing.T) {
	broker := start(t, Policy("work", "max_messages = 1"))
	peer := broker.OpenWire()
	producer := peer.Producer(work)
	peer.Post(producer.Stamp(WireText("m1")), producer.Stamp(WireText("m2")), &openwire.RemoveInfo{Object: producer.Info.Producer})
	awaitBlocked(broker, 1)
	peer.Producer(WireQueue("other")).Send("unrelated")
	closing := &openwire.RemoveInfo{Header: openwire.Header{ResponseRequired: true}, Object: peer.ID}
	peer.Post(closing)

	reader := broker.OpenWire()
	consumer := reader.Consumer(work, 1)
	reader.Post(consumer.Ack(openwire.AckStandard, consumer.Expect("m1")...))
	consumer.Expect("m2")
	_, err := peer.TryResponse(closing.CommandID)
	Check(t, err)
}

func TestRefusedSendThatWantsNoResponseFailsTheCommit(t *testing.T) {
	broker := start(t, Policy("work", "max_messages = 1", "on_full = 'reject'"))
	peer := broker.OpenWire()
	producer, id := peer.Producer(work), begin(peer)
	peer.Post(sendIn(id, producer.Stamp(WireText("m1"))), sendIn(id, producer.Stamp(WireText("m2"))))
	throws(t, peer.TryDo(step(id, openwire.CommitOnePhase)), "javax.jms.TransactionRolledBackException", "max_messages")
	Equal(t, "the depth", broker.Queue("work").Depth, 0)
}

func TestConnectionThatBlocksItsOwnAcksIsTold(t *testing.T) {
	const manySends = 4200 // more than the broker reads before it has answered any
	broker := start(t, "limits.idle_timeout = '1s'\n"+Policy("work", "max_messages = 1"))
	peer := broker.OpenWire()
	producer := peer.Producer(work)
	producer.Send("first")
	peer.Consumer(work, 1).Expect("first")
	var sends []openwire.Command
	for range manySends {
		sends = append(sends, producer.Stamp(WireText("blocked")))
	}
	peer.Post(sends...)
	// Each blocked send is refused first.
	told := Next[*openwire.ConnectionError](peer).Exception.Text
	for strings.Contains(told, "while its destination was full") {
		told = Next[*openwire.ConnectionError](peer).Exception.Text
	}
	Mentions(t, told, "full destination", "jms.producerWindowSize")
	broker.OpenWire().Consumer(work, 1).Expect("first")
}
