package behaviour

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

var (
	orderEvents = topic("VirtualTopic.orders")
	billing     = queue("Consumer.billing.VirtualTopic.orders")
	shipping    = queue("Consumer.shipping.VirtualTopic.orders")
)

func TestVirtualTopicFillsEachQueueFromItsFirstConsumerOn(t *testing.T) {
	run(t, "[[queue]]\nname = 'Consumer.audit.VirtualTopic.>'\n", func(t *testing.T, s scene) {
		s.send(shipping, s.message("direct"))
		s.send(orderEvents, s.message("early"))
		s.subscribe(billing).close()
		subscriber := s.subscribe(orderEvents)
		s.send(orderEvents, s.message("kept"))
		subscriber.consume("kept")

		s.Restart()
		_, err := s.Run("topic", "delete", orderEvents.name, "--yes")
		Check(t, err)
		s.send(orderEvents, s.message("later"))
		s.send(topic("VirtualTopic.other"), s.message("other"))
		s.send(billing, s.message("direct"))
		s.subscribe(billing).consume("kept", "later", "direct")
		s.subscribe(queue("Consumer.audit.VirtualTopic.>")).consume("early", "kept", "later", "other")
		Equal(t, "the depth of a queue that was only sent to", s.Queue(shipping.name).Depth, 1)
	})
}

func TestVirtualTopicsQueueKeepsWhatNoSelectorTakes(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		red, blue := s.subscribe(billing, selecting("colour = 'red'")), s.subscribe(billing, selecting("colour = 'blue'"))
		for _, colour := range []string{"green", "red", "blue"} {
			s.send(orderEvents, s.message(colour, property("colour", colour)))
		}
		red.consume("red")
		blue.consume("blue")
		s.AwaitDepth(billing.name, 1)
		s.subscribe(billing, browsing).browse("green")

		s.Delete(billing.name)
		s.send(orderEvents, s.message("unwanted"))
		Equal(t, "the unrouted messages", s.Topic(orderEvents.name).Unrouted, 1)
	}, browsers)
}

func TestVirtualTopicsQueueHasItsOwnOrderingGroup(t *testing.T) {
	run(t, Policy("Consumer.billing.#", "ordering_group = 'all'"), func(t *testing.T, s scene) {
		ordered, free := s.subscribe(billing), s.subscribe(shipping)
		s.send(orderEvents, s.message("a", keyed("a")), s.message("repeat", keyed("a")), s.message("b"))
		free.hold("a", "b")
		first := ordered.expect("a")
		Equal(t, "the messages behind the first", s.Queue(billing.name).Blocked, 1)
		first.acknowledge()
		ordered.consume("b")
	})
}

func TestVirtualTopicCrossesARoute(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		site, hub := startRoute(t)
		reader := s.at(hub).subscribe(billing)
		s.at(site).send(orderEvents, s.message("m"))
		reader.consume("m")
	})
}

func TestVirtualTopicsQueueNeedsTheTopicsPermissionToo(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		role := func(consume string) string {
			return User(t, "ann") + Role("ann", "send = '#'", "create = '#'", consume)
		}
		s = s.at(Start(t, role("consume = ['Consumer.billing.#', 'VirtualTopic.orders']")))
		for _, forbidden := range []string{"VirtualTopic.payroll", "VirtualTopic.>"} {
			_, err := s.connectAs(ann).trySubscribe(queue("Consumer.billing." + forbidden))
			Fails(t, err, "no consume permission", forbidden)
		}
		reader := s.connectAs(ann).subscribe(billing)
		s.connectAs(ann).send(orderEvents, s.message("m"))
		reader.consume("m")
		s.Reload(role("consume = 'Consumer.billing.#'"))
		Fails(t, reader.expectEnd(), "no consume permission", orderEvents.name)
	})
}
