package engine_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

const roomy = 1 << 30

func diamond() []string { return []string{"a>b", "a>c", "b>z", "c>z"} }

func TestRoutedMessagesArriveOnceAndInOrderThroughFaults(t *testing.T) {
	topologies := [][]string{
		{"a>z"}, {"a>b", "b>c", "c>z"}, {"a>b", "a>z", "a>c"}, diamond(), {"a>z", "z>a"}, {"a>b", "b>z", "z>a"},
		{"a>b", "a>c", "b>d", "c>d", "d>z"}, {"a>b", "b>a", "a>z", "z>a", "b>z", "z>b"},
	}
	for seed := range uint64(*seeds) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			n := newNetwork(t, seed, roomy, topologies[int(seed)%len(topologies)]...)
			if n.random.IntN(2) == 0 {
				n.shareRouting(1)
			}
			origin, host := n.broker("a"), n.broker("z")
			host.allow(host.Declare(broker.Queue, "orders"))
			for _, each := range n.brokers {
				each.expect("news::all", 1, 0)
				each.settle()
			}
			const count = 40
			for number := 1; number <= count; number++ {
				origin.allow(origin.sendNumbers("orders", number, number, nil))
				origin.allow(origin.sendNumbers("topic://news", number, number, nil))
				origin.allow(origin.sendNumbers("nowhere", number, number, nil))
				for range n.random.IntN(25) {
					n.stumble()
				}
			}
			n.rest()
			n.wait(3000)
			host.expect("orders", 1, count)
			strays := map[int]int{}
			for _, each := range n.brokers {
				each.expect("news::all", 1, count)
				for _, number := range each.drain("errors") {
					strays[number]++
				}
				each.settle()
				if each.store.Usage().Bodies != 0 {
					t.Errorf("%s keeps %d bodies", each.name, each.store.Usage().Bodies)
				}
			}
			for number := 1; number <= count; number++ {
				if strays[number] != 1 {
					t.Errorf("message %d for a queue that nobody hosts is in %d error queues", number, strays[number])
				}
			}
		})
	}
}

func TestAnUnhostedMessageWaitsForTheNewsThatMayBeOnItsWay(t *testing.T) {
	n := newNetwork(t, 1, roomy, "a>z", "z>a")
	site, hub := n.broker("a"), n.broker("z")
	n.rest()
	site.allow(site.sendNumbers("fresh", 1, 1, nil))
	site.allow(site.sendNumbers("typo", 1, 1, nil))
	n.wait(2000)
	site.allow(site.sendNumbers("typo", 2, 2, nil))
	site.why("typo", 0, queue.NoHost)
	hub.allow(hub.Declare(broker.Queue, "fresh"))
	n.rest()
	hub.expect("fresh", 1, 1)
	for number := 1; number <= 2; number++ {
		n.wait(int64(number) * 1000)
		site.expect("errors", number, number)
	}
}

func TestAnUnhostedMessageWaitsForATargetThatIsAway(t *testing.T) {
	n := newNetwork(t, 1, roomy, "a>z", "z>a")
	site, hub := n.broker("a"), n.broker("z")
	n.rest()
	n.setDead("z", true)
	site.allow(site.sendNumbers("fresh", 1, 1, nil))
	site.allow(site.sendNumbers("typo", 2, 2, nil))
	n.wait(3600_000)
	hub.allow(hub.Declare(broker.Queue, "fresh"))
	n.setDead("z", false)
	n.rest()
	hub.expect("fresh", 1, 1)
	site.expect("errors", 2, 2)
}

func TestTheNearestHostGetsAQueueEvenWhileItIsDown(t *testing.T) {
	n := newNetwork(t, 1, roomy, "a>b", "b>far", "a>near")
	origin, near, far := n.broker("a"), n.broker("near"), n.broker("far")
	near.allow(near.Declare(broker.Queue, "orders"))
	far.allow(far.Declare(broker.Queue, "orders"))
	n.rest()
	n.setDead("near", true)
	origin.settle()
	n.crash(origin)
	origin.allow(origin.sendNumbers("orders", 1, 5, nil))
	n.rest()
	origin.why("orders", 0, queue.RouteDown)
	_, err := origin.OpenConsumer(origin.connect("c"), engine.ConsumerOptions{Address: origin.address("orders")})
	if err == nil || !strings.Contains(err.Text, "the broker near") {
		t.Fatalf("a consumer was told %v", err)
	}
	n.setDead("near", false)
	n.rest()
	near.expect("orders", 1, 5)
	far.expect("orders", 1, 0)
}

func TestAQueueMessageWaitsUntilEveryTargetHasReported(t *testing.T) {
	n := newNetwork(t, 1, roomy, "a>b", "a>z")
	origin, host := n.broker("a"), n.broker("z")
	host.allow(host.Declare(broker.Queue, "orders"))
	n.setDead("z", true)
	origin.allow(origin.sendNumbers("orders", 1, 3, nil))
	origin.allow(origin.sendNumbers("local", 1, 3, nil))
	n.rest()
	origin.why("orders", 0, queue.NoHost)
	origin.allow(origin.Declare(broker.Queue, "local"))
	origin.expect("local", 1, 3)
	n.setDead("z", false)
	n.rest()
	host.expect("orders", 1, 3)
}

func TestADeadMiddleBrokerCostsNothingEvenPastItsCap(t *testing.T) {
	for _, address := range []string{"orders", "topic://news"} {
		n := newNetwork(t, 1, 10_000, diamond()...)
		origin, host, source := n.broker("a"), n.broker("z"), strings.Replace(address, "news", "news::all", 1)
		host.expect(source, 1, 0)
		n.rest()
		n.setDead("b", true)
		for number := 1; number <= 30; number++ {
			origin.allow(origin.sendNumbers(address, number, number, nil))
			n.rest()
		}
		host.expect(source, 1, 30)
		if dead := origin.Routes()[0]; dead.Skipped == 0 || origin.Totals().SkippedCopies != dead.Skipped || dead.Bytes > 12_000 {
			t.Fatalf("the dead route has %+v", dead)
		}

		// What b skipped is held up in c, so b's later messages must wait for it.
		n.wires[3].cut()
		n.wires[3].dead = true
		origin.allow(origin.sendNumbers(address, 31, 33, nil))
		n.rest()
		n.setDead("b", false)
		n.rest()
		origin.allow(origin.sendNumbers(address, 34, 36, nil))
		n.run(20)
		host.expect(source, 1, 0)
		n.wires[3].dead = false
		n.rest()
		host.expect(source, 31, 36)
	}
}

func TestAMessageThatWasOvertakenIsStillDelivered(t *testing.T) {
	n := newNetwork(t, 1, roomy, diamond()...)
	origin, host := n.broker("a"), n.broker("z")
	host.allow(host.Declare(broker.Queue, "orders"))
	n.setDead("c", true)
	n.rest()
	n.wires[2].cut()
	n.wires[2].dead = true
	origin.allow(origin.sendNumbers("orders", 1, 2, nil))
	n.setDead("c", false)
	n.rest()
	origin.allow(origin.sendNumbers("orders", 3, 4, nil))
	n.run(20)
	host.expect("orders", 1, 0)
	host.advance(61_000)
	n.rest()
	host.expect("orders", 3, 4)
	n.wires[2].dead = false
	n.rest()
	host.expect("orders", 1, 2)
}

func TestAtTheCapASendIsRefusedOrTheOldestDropped(t *testing.T) {
	n := newNetwork(t, 1, 10_000, "a>z")
	origin, host := n.broker("a"), n.broker("z")
	host.allow(host.Declare(broker.Queue, "orders"))
	if err := origin.sendNumbers("orders", 1, 20, nil); err == nil || !strings.Contains(err.Text, "target z") {
		t.Fatalf("the send was told %v", err)
	}
	origin.rules.OnFull = policy.DropOldest
	origin.Configure(origin.settings())
	origin.allow(origin.sendNumbers("orders", 11, 30, nil))
	n.rest()
	host.expect("orders", 22, 30)
}

func TestAFullRemoteQueueHoldsUpNoOtherAndKeepsItsOrder(t *testing.T) {
	n := newNetwork(t, 1, roomy, "a>z")
	origin, host := n.broker("a"), n.broker("z")
	host.rules.MaxMessages = 3
	host.allow(host.Declare(broker.Queue, "full"))
	host.allow(host.Declare(broker.Queue, "other"))
	origin.allow(origin.sendNumbers("full", 1, 6, nil))
	origin.allow(origin.sendNumbers("other", 1, 2, nil))
	n.run(20)
	if explanation := origin.why("full", 0, queue.RemoteFull); !strings.Contains(explanation.Summary, "max_messages") {
		t.Fatal(explanation.Summary)
	}
	host.expect("other", 1, 2)
	host.expect("full", 1, 3)
	n.rest()
	host.expect("full", 4, 6)
}

func TestExpiryOnTheWayStallsNothing(t *testing.T) {
	n := newNetwork(t, 1, roomy, "a>z")
	origin, host := n.broker("a"), n.broker("z")
	host.allow(host.Declare(broker.Queue, "orders"))
	origin.allow(origin.sendNumbers("orders", 1, 1, nil))
	origin.allow(origin.sendNumbers("orders", 90, 92, func(send *engine.Send) { send.Expires = origin.now + 10 }))
	origin.allow(origin.sendNumbers("orders", 2, 2, nil))
	origin.allow(origin.sendNumbers("orders", 3, 3, func(send *engine.Send) { send.Due = origin.now + 5000 }))
	origin.advance(1000)
	n.rest()
	host.expect("orders", 1, 2)
	host.advance(5000)
	host.expect("orders", 3, 3)
}

func TestWipedBrokersAreNewOnes(t *testing.T) {
	n := newNetwork(t, 1, roomy, "a>z")
	origin, host := n.broker("a"), n.broker("z")
	wipe := func(wiped *rig) {
		n.wires[0].cut()
		wiped.disk = newRig(t, 1, wiped.rules).disk.Crash(1)
		wiped.boot()
		host.allow(host.Declare(broker.Queue, "orders"))
	}
	wipe(host)
	origin.allow(origin.sendNumbers("orders", 1, 3, nil))
	n.rest()
	wipe(origin)
	origin.allow(origin.sendNumbers("orders", 4, 6, nil))
	n.rest()
	host.expect("orders", 1, 6)
	origin.allow(origin.sendNumbers("orders", 7, 9, nil))
	wipe(host)
	n.rest()
	host.expect("orders", 7, 9)
}

func TestATargetThatIsThisBrokerOrARepeatIsRefused(t *testing.T) {
	n := newNetwork(t, 1, roomy, "a>b", "a>c", "a>d")
	origin, advert := n.broker("a"), n.broker("b").Advert()
	origin.allow(origin.Learn("b", advert))
	for name, want := range map[string]string{"c": "the same broker", "d": "this broker itself", "b": "malformed"} {
		given := map[string][]byte{"c": advert, "d": origin.Advert(), "b": advert[:20]}[name]
		if err := origin.Learn(name, given); err == nil || !strings.Contains(err.Text, want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestARemovedTargetsBacklogCanTakeAnotherRoute(t *testing.T) {
	n := newNetwork(t, 1, roomy, "a>old", "a>z")
	origin, host := n.broker("a"), n.broker("z")
	both := origin.routing.Targets
	host.allow(host.Declare(broker.Queue, "orders"))
	n.setDead("old", true)
	origin.routing.Targets = both[:1]
	origin.Configure(origin.settings())
	origin.allow(origin.sendNumbers("orders", 1, 5, nil))
	origin.routing.Targets = both[1:]
	n.crash(origin)
	removed := origin.Routes()[0]
	if removed.Configured || removed.Messages != 5 {
		t.Fatalf("the removed route has %+v", removed)
	}
	_, err := origin.Retry(removed.Lanes[0].Queue, origin.choose(removed.Lanes[0].Queue))
	origin.allow(err)
	n.rest()
	host.expect("orders", 1, 5)
}
