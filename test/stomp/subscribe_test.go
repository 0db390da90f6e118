package stomp

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestVersion10NeedsNoSubscriptionID(t *testing.T) {
	broker := start(t, "")
	peer := broker.Stomp("accept-version:1.0")
	peer.Do(NewFrame("SUBSCRIBE", "destination:/queue/work", "ack:client"), NewFrame("SUBSCRIBE", "destination:/queue/other"), send("m"))
	peer.Do(peer.Settlement("ACK", peer.ExpectText("m", "destination:/queue/work")), NewFrame("UNSUBSCRIBE", "destination:/queue/work"))
	work := broker.Queue("work")
	Equal(t, "the depth and the consumers", []int{work.Depth, work.Consumers, broker.Queue("other").Consumers}, []int{0, 0, 1})
}

func TestHeadersThatAskForTheDefaultAreTaken(t *testing.T) {
	peer := subscriber(start(t, ""), "activemq.exclusive:false", "activemq.priority:0", "activemq.retroactive:false", "browser:false",
		"selector:", "content-length:0", "activemq.noLocal:false", "activemq.maximumPendingMessageLimit:0")
	peer.Do(send("m"))
	peer.ExpectText("m")
}

func TestSelectorReadsNumericStringsAsNumbers(t *testing.T) {
	broker := start(t, "")
	for _, selector := range []string{"n > 9", "n = 10.0", "n = '10'", "n BETWEEN 10 AND 11", "sql92: n > 9", "tag: ten"} {
		peer := subscriber(broker, "destination:/topic/numbers", "selector:"+selector)
		peer.Do(send("nine", "destination:/topic/numbers", "n:9", "TAGS:nine"), send(selector, "destination:/topic/numbers", "n:10", "TAGS:ten"))
		peer.ExpectText(selector)
	}
}

func TestActiveMQsPrefixGoesBeforeSelectorAndBrowserToo(t *testing.T) {
	broker := start(t, "")
	broker.Stomp().Do(send("blue", "colour:blue"), send("red", "colour:red"))
	browser := subscriber(broker, "activemq.browser:true", "activemq.selector:colour = 'red'")
	browser.ExpectText("red")
	browser.Expect("MESSAGE", "browser:end")
	Equal(t, "the depth", broker.Queue("work").Depth, 2)
}

func TestNoLocalLeavesOutTheConnectionsOwnMessages(t *testing.T) {
	broker := start(t, "")
	for _, header := range []string{"activemq.noLocal:true", "no-local:true"} {
		peer := subscriber(broker, "destination:/topic/news", header)
		peer.Do(send("own", "destination:/topic/news"))
		broker.Stomp().Do(send("another's", "destination:/topic/news"))
		peer.ExpectText("another's")
	}
}

func TestDurableSubscriptionEndsOnlyAtAnUnsubscribeThatNamesIt(t *testing.T) {
	t.Parallel()
	for _, header := range []string{"activemq.subscriptionName", "durable-subscription-name", "durable-subscriber-name"} {
		t.Run(header, func(t *testing.T) {
			const news = "destination:/topic/news"
			broker, named := start(t, ""), header+":digest"
			peer := broker.Stomp("client-id:reader")
			peer.Do(subscribe(news, named), NewFrame("UNSUBSCRIBE", "id:s"), send("missed", news), subscribe(news, named))
			peer.ExpectText("missed")
			peer.Do(NewFrame("UNSUBSCRIBE", "id:s", named), send("unheard", news))
			Equal(t, "messages that no subscriber took", broker.Topic("news").Unrouted, 1)

			// As in JMS, a subscription that is not open can be deleted too.
			peer.Do(subscribe(news, named), NewFrame("DISCONNECT"))
			broker.Stomp("client-id:reader").Do(NewFrame("UNSUBSCRIBE", "id:s", named), send("unheard", news))
			Equal(t, "messages that no subscriber took", broker.Topic("news").Unrouted, 2)
		})
	}
}

func TestBrowserEndsWithAMarkerAndTakesNothing(t *testing.T) {
	eachVersion(t, "", func(t *testing.T, broker *Broker, accept string) {
		texts, peer := Labels("m", 1500), broker.Stomp(accept) // more than the prefetch
		peer.Post(sends(texts...)...)
		peer.Do(subscribe("browser:true"))
		hold(t, peer, texts...)
		peer.ExpectText("", "browser:end", "subscription:s")
		peer.Do(NewFrame("UNSUBSCRIBE", "id:s"))
		awaitCounts(broker, 0, len(texts))
	})
}

func TestSubscriptionsOfAConnectionHaveALimit(t *testing.T) {
	peer := start(t, "limits.max_links = 2\n").Stomp()
	peer.Do(subscribe("id:1"), subscribe("id:2"), NewFrame("UNSUBSCRIBE", "id:1"), subscribe("id:3"))
	peer.Post(subscribe("id:4"))
	peer.ExpectError("max_links")
}

func TestRetroactiveHeaderStartsWithTheRetainedMessages(t *testing.T) {
	broker := start(t, Policy("news", "retain = '1h'"))
	broker.Stomp().Do(send("old", "destination:/topic/news"))
	peer := subscriber(broker, "destination:/topic/news", "activemq.retroactive:true")
	peer.Do(send("new", "destination:/topic/news"))
	peer.ExpectText("old")
	peer.ExpectText("new")
}
