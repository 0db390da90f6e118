package behaviour

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestFinalWildcardAlsoMatchesNoWord(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		subscriber := s.subscribe(topic("p.>"))
		s.subscribe(topic("p.>::group")).close()
		s.send(topic("p"), s.message("root"))
		s.send(topic("p.a"), s.message("below"))
		subscriber.consume("root", "below")
		Equal(t, "the group's depth", s.Queue("p.>::group").Depth, 2)
		s.subscribe(topic("p.>::group")).consume("root", "below")
	})
}

func TestFinalWildcardWidensNoGrant(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		others := User(t, "ann") + User(t, "bob") + Role("bob", "send = '#'", "create = '#'", "consume = '#'")
		s = s.at(Start(t, others+Role("ann", "consume = 'p.>'")))
		bob := s.connectAs(login{user: "bob", password: Password})
		readers := []consumer{s.connectAs(ann).subscribe(topic("p.>")), s.connectAs(ann).subscribe(topic("p.>::hers"))}
		bob.subscribe(topic("p.>::hers")).unsubscribe()
		bob.send(topic("p"), s.message("root"))
		bob.send(topic("p.a"), s.message("below"))
		for _, each := range readers {
			each.consume("below")
		}
		bob.subscribe(topic("p.>::his"))
		_, err := s.connectAs(ann).trySubscribe(topic("p.>::his"))
		Fails(t, err, "no consume permission", "p.#")
	})
}

func TestFullNames(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		s.send(queue("a"), s.message("short"))
		s.send(queue("a::a"), s.message("full"))
		s.subscribe(queue("a::a")).consume("short", "full")

		red, other := s.subscribe(topic("T::red"), selecting("colour = 'red'")), s.subscribe(topic("T::other"))
		s.send(topic("T::red"), s.message("blue", property("colour", "blue")), s.message("red", property("colour", "red")))
		s.send(topic("T::new"), s.message("first"))
		s.send(topic("T"), s.message("all", property("colour", "red")))
		red.consume("red", "all")
		other.consume("all")
		s.subscribe(topic("T::new")).consume("first", "all")
	})
}

func TestOptionsOfAnAddressApplyToItsConsumer(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		s.send(queue("work?consumer.prefetchSize=2"), s.message("a"), s.message("b"), s.message("c"), s.message("d", property("n", "d")))
		s.subscribe(queue("work?consumer.selector=n%3D'd'")).consume("d")
		s.AwaitDepth("work", 3)
		for _, name := range []string{"work", "work,other"} {
			reader := s.subscribe(queue(name + "?consumer.prefetchSize=2"))
			reader.hold("a", "b")
			Equal(t, "the messages that wait", s.Queue("work").Ready, 1)
			reader.close()
		}
		s.subscribe(queue("work?consumer.prefetchSize=1")).consume("a", "b", "c")
	})
}

func TestPrefetchOptionLetsATransactionTakeMore(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		for _, name := range []string{"work", "work,other"} {
			s.send(work, s.messages(Labels("m", 3))...)
			reader := s.subscribe(queue(name + "?consumer.prefetchSize=1"))
			reader.begin()
			reader.consume(Labels("m", 3)...)
			reader.commit()
			reader.close()
			s.AwaitDepth("work", 0)
		}
	}, transactions)
}

func TestNamesThatAreNotServedAreRefused(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		s = s.at(Start(t, ""))
		for from, remedy := range map[destination]string{
			topic("ActiveMQ.Advisory.Consumer.Queue.q"): "HTTP API",
			queue("q?colour=red"):                       "unknown option",
			queue("q?non-destructive=true"):             "browser",
			queue("ActiveMQ.DLQ"):                       `dead_letter_queue = "ActiveMQ.DLQ"`,
			queue("q?consumer.noLocal=true"):            "selector",
			queue("Consumer.A.VirtualTopic.Mirror.q"):   "composite",
			topic("PRICE.>.IBM"):                        `write "PRICE.>"`,
			topic("PRICE.*.>.IBM"):                      `write "PRICE.*.>"`,
			queue("PRICE.*.>.IBM"):                      `write "PRICE.*.>"`,
			queue(">.IBM"):                              `write ">"`,
			queue("ExpiryQueue"):                        "expiry_queue",
		} {
			_, err := s.connect().trySubscribe(from)
			Fails(t, err, remedy)
		}
		Fails(t, s.connect().trySend(queue("activemq.management"), s.message("m")), "HTTP API")

		s.Reload(Policy("#", "dead_letter_queue = 'ActiveMQ.DLQ'", "max_deliveries = 1"))
		letters := s.subscribe(queue("ActiveMQ.DLQ"))
		s.send(work, s.message("m"))
		s.subscribe(work).expect("m").fail()
		letters.consume("m")
	})
}

func TestRouteCarriesANameThatClientsReadOtherwise(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		site, hub := startRoute(t)
		hub.Reload("name = 'hub'\nqueue = [{name = 'work'}, {name = 'a,b?c'}]\n")
		hub.AwaitLog("clients read a declared name", 1)
		_, err := Command(t, "send", "/queues/a%2Cb%3Fc", "m", "--url", site.Address).CombinedOutput()
		Check(t, err)
		hub.AwaitDepth("a,b?c", 1)
		s.at(site).send(work, s.message("next"))
		s.at(hub).subscribe(work).consume("next")
	})
}
