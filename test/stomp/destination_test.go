package stomp

import (
	"errors"
	"path"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestEachSpellingReachesItsQueueOrTopic(t *testing.T) {
	broker := start(t, "")
	peer := broker.Stomp()
	peer.Do(subscribe("id:queue", "destination:/queue/same"), subscribe("id:topic", "destination:/topic/same"))
	for kind, spellings := range map[string][][]string{
		"queue": {{"destination:/queue/same"}, {"destination:queue://same"}, {"destination:same"}, {"destination:same", "destination-type:ANYCAST"}},
		"topic": {{"destination:/topic/same"}, {"destination:topic://same"}, {"destination:same", "destination-type:MULTICAST"}},
	} {
		for _, headers := range spellings {
			text := strings.Join(headers, " ")
			peer.Do(send(text, headers...))
			lacks(t, peer.ExpectText(text, "subscription:"+kind, "destination:/"+kind+"/same"), "destination-type")
		}
	}
}

func TestBareNameIsAQueueUnlessItIsMulticast(t *testing.T) {
	broker := start(t, "")
	topic := subscriber(broker, "destination:news", "subscription-type:MULTICAST")
	topic.Do(send("for the queue", "destination:news"), send("for the topic", "destination:/topic/news"))
	topic.ExpectText("for the topic")
	subscriber(broker, "destination:news", "subscription-type:ANYCAST").ExpectText("for the queue", "destination:/queue/news")
}

func TestMessageNamesItsOwnTopicAndNotThePatternOrTheGroup(t *testing.T) {
	broker := start(t, "")
	for _, source := range []string{"/topic/prices.*", "/topic/prices.>", "topic://#", "prices.eu::a", "/topic/prices.eu::b", "/topic/prices.*::c"} {
		peer := subscriber(broker, "destination:"+source)
		peer.Do(send(source, "destination:/topic/prices.eu"))
		peer.ExpectText(source, "destination:/topic/prices.eu")
		broker.Connect().Sender("topic://prices.eu").Send(amqpText("no address", nil))
		peer.ExpectText("no address", "destination:/topic/prices.eu")
		for _, to := range []string{"prices.eu", "topic://prices.eu", "prices.us"} {
			broker.Connect().Sender("topic://prices.eu").Send(&amqp.Message{Value: to, Properties: &amqp.MessageProperties{To: &to}})
			peer.ExpectText(to, "destination:/topic/prices.eu")
		}
	}
}

func TestTemporaryDestinationHasItsOwnersNameOnlyForItsOwner(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"queue", "topic"} {
		t.Run(kind, func(t *testing.T) {
			broker, own := start(t, ""), "/temp-"+kind+"/replies"
			owner, responder := subscriber(broker, "destination:"+own), subscriber(broker)
			owner.Do(send("request", "reply-to:"+own))
			remote := responder.ExpectText("request").Header("reply-to")
			realName, isRemote := strings.CutPrefix(remote, "/remote-temp-"+kind+"/")
			Equal(t, remote+" is remote and real", isRemote && strings.HasPrefix(realName, "$temp."), true)

			responder.Do(send("the responder's own", "destination:"+own), send("reply", "destination:"+remote, "reply-to:"+remote))
			owner.ExpectText("reply", "destination:"+own, "reply-to:"+own)

			amqpPeer := broker.Connect()
			owner.Do(send("request", "destination:amqp", "reply-to:"+own))
			Equal(t, "what AMQP sees", *amqpPeer.Receiver("amqp").Next().Properties.ReplyTo, realName)
			amqpPeer.Sender(realName).Send(amqpText("from AMQP", nil))
			owner.ExpectText("from AMQP", "destination:"+own)
		})
	}
}

func TestTemporaryQueueLastsFromItsFirstUseToTheEndOfItsConnection(t *testing.T) {
	broker := start(t, "")
	owner, responder := broker.Stomp(), subscriber(broker)
	owner.Do(send("request", "reply-to:/temp-queue/replies"))
	remote := responder.ExpectText("request").Header("reply-to")
	responder.Do(send("early", "destination:"+remote))
	owner.Do(subscribe("destination:/temp-queue/replies"))
	owner.ExpectText("early")
	owner.Do(NewFrame("UNSUBSCRIBE", "id:s"))
	responder.Do(send("between", "destination:"+remote))
	owner.Do(subscribe("destination:/temp-queue/replies"))
	owner.ExpectText("between")

	realName := path.Base(remote)
	Equal(t, "the queue exists", broker.HasQueue(realName), true)
	owner.Crash()
	Eventually(t, func() error {
		if broker.HasQueue(realName) {
			return errors.New("the queue has outlived its connection")
		}
		return nil
	})
}

func TestReplyAddressOfAnAMQPClientIsSpeltForSTOMP(t *testing.T) {
	broker := start(t, "")
	requester, responder := broker.Connect(), subscriber(broker)
	temporary := requester.Receiver("", func(o *amqp.ReceiverOptions) { o.DynamicAddress = true }).Link.Address()
	for _, each := range []struct {
		address     string
		annotations amqp.Annotations
		want        string
	}{
		{temporary, nil, "/remote-temp-queue/" + temporary},
		{"queue://replies", nil, "/queue/replies"},
		{"topic://replies", nil, "/topic/replies"},
		{"replies", amqp.Annotations{"x-opt-jms-reply-to": int8(0)}, "/queue/replies"},
		{"replies", amqp.Annotations{"x-opt-jms-reply-to": int8(1)}, "/topic/replies"},
	} {
		request := &amqp.Message{Value: "request", Annotations: each.annotations, Properties: &amqp.MessageProperties{ReplyTo: &each.address}}
		requester.Sender("work").Send(request)
		responder.ExpectText("request", "reply-to:"+each.want)
	}
}
