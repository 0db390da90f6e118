package openwire

import (
	"testing"

	"github.com/towline-mq/towline/internal/openwire"
	. "github.com/towline-mq/towline/test/harness"
)

func TestOriginalDestinationIsWhereAMessageWasSentIfItIsReadElsewhere(t *testing.T) {
	peer := start(t, "").OpenWire()
	for _, each := range []struct{ to, from, want openwire.Destination }{
		{to: WireQueue("plain"), from: WireQueue("plain")},
		{to: WireQueue("full::full"), from: WireQueue("full")},
		{to: WireTopic("news.a"), from: WireTopic("news.*")},
		{WireTopic("VirtualTopic.a"), WireQueue("Consumer.audit.VirtualTopic.>"), WireTopic("VirtualTopic.a")},
		{WireQueue("a,topic://b"), WireQueue("a"), WireQueue("a,topic://b")},
	} {
		consumer := peer.Consumer(each.from, 1)
		peer.Producer(each.to).Send("m")
		Equal(t, "the origin at "+each.from.Name, consumer.Expect("m")[0].OriginalDestination, each.want)
	}

	consumer := peer.Consumer(work, 1)
	peer.Producer(work).Send("letter")
	peer.Post(consumer.Ack(openwire.AckPoison, consumer.Expect("letter")...))
	Equal(t, "a dead letter's origin", peer.Consumer(WireQueue("DLQ"), 1).Expect("letter")[0].OriginalDestination, work)
}
