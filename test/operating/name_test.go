package operating

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestOperatorsSendsMeanWhatAClientsDo(t *testing.T) {
	d := start(t, "")
	d.run("queue", "create", "Consumer.a.VirtualTopic.>")
	d.run("queue", "create", "T::g")
	d.run("queue", "create", "T::other")
	const message = `{"text":"m"}`
	d.do("POST queues/"+url.PathEscape("a,b,topic://VirtualTopic.t")+"/messages", message)
	d.do("POST queues/T::g/messages", message)
	d.do("POST queues/a::a/messages", message)
	Check(t, Command(t, "send", "a,topic://T", "m", "--url", d.Address).Run())
	for name, depth := range map[string]int{"a": 3, "b": 1, "Consumer.a.VirtualTopic.>": 1, "T::g": 2, "T::other": 1} {
		Equal(t, "the depth of "+name, d.Queue(name).Depth, depth)
	}

	d.refused(http.StatusBadRequest, "PUT queues/a,b", "", "commas")
	d.refused(http.StatusBadRequest, "POST queues/a%3Fcolour=red/messages", message, "unknown option")
	d.refused(http.StatusBadRequest, "PUT topics/ActiveMQ.Advisory.Queue", "", "HTTP API")
}

func TestDefaultKindGivesEachContainerItsSubscription(t *testing.T) {
	d := start(t, Policy("news.#", "default_kind = 'topic'")+"[[queue]]\nname = 'news.work'\n")
	durable := func(o *amqp.ReceiverOptions) {
		o.Name = "mine"
		o.SourceDurability = amqp.DurabilityUnsettledState
	}
	first := Connect(t, d.Address, &amqp.ConnOptions{ContainerID: "first"}).Receiver("news.eu", durable)
	second := Connect(t, d.Address, &amqp.ConnOptions{ContainerID: "second"}).Receiver("news.eu", durable, Browser)
	d.send("news.eu", Small.Message("a"), Small.Message("b"))
	first.Consume("a", "b")
	second.Consume("a", "b")

	d.send("news.unheard", Small.Message("m"))
	peer := d.Stomp()
	peer.Post(NewFrame("SEND", "destination:news.unheard", "receipt:r"))
	peer.Expect("RECEIPT", "receipt-id:r")
	Equal(t, "the unrouted messages", d.Topic("news.unheard").Unrouted, 2)
	for _, name := range []string{"news.work", "other"} {
		d.send(name, Small.Message("m"))
		Equal(t, "the depth of "+name, d.Queue(name).Depth, 1)
	}
}
