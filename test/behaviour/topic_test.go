package behaviour

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestEachSubscriberGetsWhatIsSentWhileItListens(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		news, publisher := topic("news"), s.connect()
		early := s.subscribe(news)
		publisher.send(news, s.message("m1"))
		late := s.subscribe(news)
		publisher.send(news, s.message("m2"))
		late.consume("m2")

		late.unsubscribe()
		publisher.send(news, s.message("m3"))
		back := late.subscribe(news)
		publisher.send(news, s.message("m4"))
		back.consume("m4")
		early.consume("m1", "m2", "m3", "m4")
	})
}

func TestWildcardSubscriptions(t *testing.T) {
	topics := []string{"prices", "prices.eu", "prices.eu.gold", "prices.us.gold", "rates.eu", "pricesx.eu"}
	wanted := map[string][]string{
		"prices.*":          {"prices.eu"},
		"prices.#":          topics[:4],
		"prices.>":          topics[:4],
		"*.eu":              {"prices.eu", "rates.eu", "pricesx.eu"},
		"#.gold":            {"prices.eu.gold", "prices.us.gold"},
		"#":                 topics,
		"prices.*.gold::it": {"prices.eu.gold", "prices.us.gold"},
	}
	run(t, "", func(_ *testing.T, s scene) {
		both, subscribers := s.connect(), map[string]consumer{}
		for pattern := range wanted {
			subscribers[pattern] = both.subscribe(topic(pattern))
		}
		for _, name := range topics {
			both.send(topic(name), s.message(name))
			both.send(queue(name), s.message("for a queue"))
		}
		// Every pattern matches one of these, so each subscriber sees where its messages end.
		both.send(topic("prices.eu"), s.message("end"))
		both.send(topic("prices.eu.gold"), s.message("end"))
		for pattern, subscriber := range subscribers {
			subscriber.consume(wanted[pattern]...)
			subscriber.consume("end")
		}

		both.close()
		s.Restart()
		s.send(topic("prices.asia.gold"), s.message("new topic"))
		s.subscribe(topic("prices.*.gold::it")).consume("new topic")
	})
}

func TestConsumerGroupsShareAndOutliveTheirConsumers(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		prices, billing, audit := topic("prices"), topic("prices::billing"), topic("prices::audit")
		s.subscribe(audit).unsubscribe()
		first := s.subscribe(billing, prefetch(1))
		s.send(prices, s.message("m1"), s.message("m2"))
		taken := first.expect("m1")
		second := s.subscribe(billing)
		second.consume("m2")
		taken.acknowledge()
		first.close()
		second.close()
		s.send(prices, s.message("m3"))

		s.Restart()
		s.subscribe(billing).consume("m3")
		s.subscribe(audit).consume("m1", "m2", "m3")
	})
}

func TestDurableSubscriptionBelongsToItsClientUntilItUnsubscribes(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		news := topic("news")
		subscribe := func(clientID string) consumer {
			return s.connectAs(login{clientID: clientID}).subscribe(news, durable("digest"))
		}
		subscribe("reader").close()
		s.send(news, s.message("missed"))

		s.Restart()
		stranger, reader := subscribe("stranger"), subscribe("reader")
		s.send(news, s.message("live"))
		stranger.consume("live")
		reader.consume("missed", "live")

		reader.unsubscribe()
		stranger.unsubscribe()
		s.send(news, s.message("unheard"))
		Equal(t, "messages that no subscriber took", s.Topic("news").Unrouted, 1)
	}, durableSubscriptions)
}
