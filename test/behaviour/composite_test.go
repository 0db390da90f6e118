package behaviour

import (
	"maps"
	"slices"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

var both = queue("a,b")

// gather returns the next messages, unsettled, for a consumer whose queues take turns.
func (c consumer) gather(count int) (labels []string, messages []held) {
	c.scene.t.Helper()
	for range count {
		next := c.next()
		labels = append(labels, next.label)
		messages = append(messages, next)
	}
	return labels, messages
}

// consumeInAnyOrder requires that the next messages are these, and acknowledges them once it has all.
func (c consumer) consumeInAnyOrder(want ...string) {
	c.scene.t.Helper()
	labels, messages := c.gather(len(want))
	Equal(c.scene.t, "the messages", slices.Sorted(slices.Values(labels)), slices.Sorted(slices.Values(want)))
	for _, each := range messages {
		each.acknowledge()
	}
}

func TestCompositeSendReachesEachPart(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		s.subscribe(topic("c::group")).close()
		everything := s.subscribe(topic("#"))
		s.send(queue("a, b,topic://c,topic://d"), s.message("m"), s.message("brief", nonPersistent), s.message("n"))
		everything.consume("m", "brief", "n")
		s.subscribe(queue("a")).consume("m", "brief", "n")
		s.AwaitDepth("a", 0)

		s.Restart()
		s.subscribe(queue("b")).consume("m", "n")
		s.subscribe(topic("c::group")).consume("m", "n")
	})
}

func TestCompositeSendIsRefusedAsAWhole(t *testing.T) {
	config := Policy("b", "max_messages = 1", "on_full = 'reject'") + Policy("absent", "auto_create = false")
	run(t, config, func(t *testing.T, s scene) {
		s.send(both, s.message("first"))
		Fails(t, s.connect().trySend(both, s.message("second")), `"b" is full`)
		Fails(t, s.connect().trySend(queue("a,absent"), s.message("third")), "absent")
		Equal(t, "the depth of the part with room", s.Queue("a").Depth, 1)
	})
}

func TestCompositeSendWaitsForAFullPart(t *testing.T) {
	run(t, Policy("b", "max_messages = 1"), func(t *testing.T, s scene) {
		sender, sent := s.connect(), make(chan error, 1)
		sender.send(both, s.message("first"))
		go func() { sent <- sender.trySend(both, s.message("second")) }()
		s.Await("b", func(b Destination) bool { return b.BlockedSends == 1 })
		Equal(t, "the depth of the part with room", s.Queue("a").Depth, 1)
		s.subscribe(queue("b")).consume("first", "second")
		Check(t, <-sent)
		s.subscribe(queue("a")).consume("first", "second")
	})
}

func TestEachPartHasItsOwnKeysAndOrderingGroup(t *testing.T) {
	run(t, Policy("b", "ordering_group = 'all'"), func(t *testing.T, s scene) {
		s.send(queue("a"), s.message("alone", keyed("1")))
		s.send(both, s.message("together", keyed("1")), s.message("repeat", keyed("1")))
		s.Restart()
		s.send(queue("b"), s.message("repeat", keyed("1")))
		s.send(both, s.message("last"))
		s.subscribe(queue("a")).hold("alone", "last")
		Equal(t, "the messages behind the first", s.Queue("b").Blocked, 1)
		s.subscribe(queue("b")).consume("together", "last")
	})
}

func TestCompositeInATransaction(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		worker := s.connect()
		worker.begin()
		worker.send(both, s.message("dropped"))
		worker.rollback()
		worker.begin()
		worker.send(both, s.message("m", keyed("1")), s.message("repeat", keyed("1")))
		worker.commit()

		s.Restart()
		reader := s.subscribe(both)
		reader.begin()
		reader.consume("m", "m")
		reader.send(queue("c,d"), s.message("result"))
		reader.commit()
		for name, depth := range map[string]int{"a": 0, "b": 0, "c": 1, "d": 1} {
			s.AwaitDepth(name, depth)
		}
	}, transactions)
}

func TestEachPartOfACompositeRepeatsAScheduledMessage(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		twice := s.message("m", property("AMQ_SCHEDULED_PERIOD", "1"), property("AMQ_SCHEDULED_REPEAT", "1"))
		subscriber := s.subscribe(topic("c"))
		s.send(queue("a,topic://c"), twice)
		subscriber.consume("m", "m")
		s.subscribe(queue("a")).consume("m", "m")
		s.send(topic("alone::group"), twice)
		s.subscribe(topic("alone::group")).consume("m", "m")
	})
}

func TestCompositeWithARoutedPart(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		site, hub := startRoute(t)
		s = s.sized(largeBody)
		here, there := s.at(site).subscribe(topic("news")), s.at(hub).subscribe(queue("work,topic://news"))
		s.at(site).send(queue("work,topic://news"), s.message("m"))
		here.consume("m")
		there.consume("m", "m")
	})
}

func TestConsumerSettlesEachCopyOfOneMessage(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		reader := s.subscribe(queue(billing.name + "," + shipping.name))
		s.send(orderEvents, s.message("m"))
		copies := reader.hold("m", "m")
		copies[1].acknowledge()
		reader.close()
		Equal(t, "the copies that are left", s.Queue(billing.name).Depth+s.Queue(shipping.name).Depth, 1)
		s.subscribe(queue("Consumer.*.VirtualTopic.orders")).consume("m")
	})
}

func TestQueuesShareOneCreditAndTakeTurns(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		s = s.at(Start(t, ""))
		const depth = 6
		for _, name := range []string{"p", "p.a", "p.b.c", "q"} {
			s.send(queue(name), s.messages(slices.Repeat([]string{name}, depth))...)
		}
		reader, seen := s.subscribe(queue("p.>"), prefetch(1)), map[string]int{}
		for range 3 * depth {
			next := reader.next()
			Equal(t, "the messages in flight", s.Queue("p").InFlight+s.Queue("p.a").InFlight+s.Queue("p.b.c").InFlight, 1)
			seen[next.label]++
			next.acknowledge()
			if lead := seen[next.label] - min(seen["p"], seen["p.a"], seen["p.b.c"]); lead > 2 {
				t.Fatalf("the queues have not taken turns: %v", seen)
			}
		}
		Equal(t, "the queues that were read", slices.Sorted(maps.Keys(seen)), []string{"p", "p.a", "p.b.c"})
	})
}

func TestWildcardFollowsQueuesAsTheyComeAndGo(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		reader := s.subscribe(queue("p.*"), selecting("colour IS NULL"))
		s.send(queue("p.a"), s.message("red", property("colour", "red")), s.message("first"))
		reader.expect("first")
		s.Delete("p.a")
		s.send(queue("p.a.b"), s.message("too deep"))
		s.send(queue("p.a"), s.message("second"))
		reader.consume("second")
		s.send(queue("p.b"), s.message("third"))
		reader.expect("third")
		reader.drop()
		s.subscribe(queue("p.b")).expect("third").again()
	})
}

func TestDeletingAPartEndsItsCompositeConsumer(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		reader := s.subscribe(both)
		s.send(queue("a"), s.message("m"))
		reader.expect("m")
		s.Delete("b")
		Fails(t, reader.expectEnd(), "deleted")
		s.subscribe(queue("a")).consume("m")
	})
}

func TestWildcardConsumerKeepsTheRulesOfGroups(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		s.send(queue("p.a"), s.message("a1", orderedIn("g")), s.message("a2", orderedIn("g")))
		reader := s.subscribe(queue("p.*"))
		head := reader.expect("a1")
		s.send(queue("p.b"), s.message("b1", inGroup("g")))
		reader.consume("b1")
		rival := s.subscribe(queue("p.b"))
		s.send(queue("p.b"), s.message("b2", inGroup("g")), s.message("b3", inGroup("g")))
		reader.consume("b2", "b3")
		rival.close()
		head.acknowledge()
		reader.consume("a2")
	})
}

func TestBrowserOfSeveralQueuesShowsAllAndEnds(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		s.send(queue("p.a,p.b,q"), s.message("m"), s.message("n"))
		for name, count := range map[string]int{"p.>": 4, "q,p.*,p.a,absent": 6, "none.*": 0} {
			browser := s.subscribe(queue(name), browsing, prefetch(3))
			browser.gather(count)
			browser.browse()
		}
		Equal(t, "whether browsing made a queue", s.HasQueue("absent"), false)
		s.subscribe(queue("p.>")).consumeInAnyOrder("m", "m", "n", "n")
	}, browsers)
}

func TestEachPartNeedsItsPermission(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		s = s.at(Start(t, User(t, "ann")+Role("ann", "send = ['a', 'b', 'a,c']", "consume = ['a', 'b']", "create = '#'")))
		s.connectAs(ann).send(both, s.message("m"))
		Fails(t, s.connectAs(ann).trySend(queue("a,c"), s.message("forbidden")), "no send permission", `"c"`)
		_, err := s.connectAs(ann).trySubscribe(queue("a,c"))
		Fails(t, err, "no consume permission", `"c"`)

		reader := s.connectAs(ann).subscribe(both)
		reader.consume("m", "m")
		s.Reload(User(t, "ann") + Role("ann", "consume = 'a'"))
		Fails(t, reader.expectEnd(), "no consume permission", `"b"`)
	})
}

func TestWildcardReadsOnlyWhatItsUserMay(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		role := func(consume string) string {
			return User(t, "ann") + Role("ann", "send = '#'", "create = '#'", consume)
		}
		s = s.at(Start(t, role("consume = ['p.a', 'p.c', 'Consumer.#']")))
		reader := s.connectAs(ann).subscribe(queue(">"))
		reader.send(billing, s.message("of a forbidden topic"))
		reader.send(queue("p.b"), s.message("b1"))
		reader.send(queue("p.a"), s.message("a1"))
		reader.consume("a1")
		reader.send(queue("p.c"), s.message("c1"))
		reader.expect("c1")

		s.Reload(role("consume = ['p.b', 'p.c']"))
		reader.consume("b1")
		reader.send(queue("p.a"), s.message("a2"))
		reader.send(queue("p.b"), s.message("b2"))
		reader.consume("b2")

		s.Reload(role("consume = 'p.a'"))
		Fails(t, reader.expectEnd(), "lost the permission")
		s.connectAs(ann).subscribe(queue("p.*")).consume("a2")
	})
}

func TestTopicThatSeveralPartsMatchIsReadOnce(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		for _, name := range []string{"t.a,t.*", "t.>,t.a,t.#", "t.*,*.a,#", "t.a,u.*,v.>"} {
			reader := s.subscribe(topic(name))
			s.send(topic("t.a"), s.message("m"))
			reader.consume("m")
			s.send(topic("t.a"), s.message("n"))
			reader.consume("n")
			reader.close()
		}
		_, err := s.connect().trySubscribe(topic("t.*,*.a"))
		Fails(t, err, "would come twice", "covers both")
	})
}
