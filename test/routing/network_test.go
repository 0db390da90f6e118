package routing

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func diamond() []string { return []string{"a>b", "a>c", "b>d", "c>d"} }

func TestFanInKeepsEachOriginsOrder(t *testing.T) {
	n := connect(t, map[string]string{"hub": hosting("work")}, "a>hub", "b>hub", "c>hub")
	for round := range 3 {
		for _, name := range []string{"a", "b", "c"} {
			n.nodes[name].Connect().Sender("work").Send(Small.Messages(Labels(name, 300)[round*100:][:100])...)
		}
	}
	receiver := n.nodes["hub"].Connect().Receiver("work")
	taken := receiver.Take(900)
	receiver.ExpectNothing()
	for _, name := range []string{"a", "b", "c"} {
		own := slices.DeleteFunc(slices.Clone(taken), func(label string) bool { return !strings.HasPrefix(label, name) })
		Equal(t, "the messages of "+name, own, Labels(name, 300))
	}
}

func TestFanOutPastADeadTarget(t *testing.T) {
	n := connect(t, map[string]string{"hub": "topics = ['prices.#']\n", "b": hosting("work")}, "hub>a", "hub>b", "hub>c")
	var prices, private string
	for _, each := range n.nodes {
		prices, private = each.subscribe("prices.eu"), each.subscribe("private")
	}
	n.nodes["a"].kill()
	peer, labels := n.nodes["hub"].Connect(), Labels("m", 200)
	for _, address := range []string{"topic://private", "topic://prices.eu", "work"} {
		peer.Sender(address).Send(Small.Messages(labels)...)
	}
	n.nodes["b"].expectOnly("work", labels...)
	n.nodes["hub"].expectOnly(private, labels...)
	n.nodes["c"].expectOnly(prices, labels...)
	n.nodes["c"].expectOnly(private)
	n.nodes["a"].start()
	for _, name := range []string{"hub", "a", "b"} {
		n.nodes[name].expectOnly(prices, labels...)
	}
}

func TestEverySubscriberGetsOneCopyAndTheLinksGoQuiet(t *testing.T) {
	for name, routes := range map[string][]string{"pair": {"a>b", "b>a"}, "ring": {"a>b", "b>c", "c>a"}, "diamond": diamond(), "chain": {"a>b", "b>c"}} {
		t.Run(name, func(t *testing.T) {
			n := connect(t, nil, routes...)
			var address string
			for _, each := range n.nodes {
				address = each.subscribe("news")
			}
			peer, labels := n.nodes["a"].Connect(), Labels("m", 1000)
			peer.Sender("topic://news").Send(Size(300).Messages(labels)...)
			peer.Sender("nowhere").Send(Small.Message("lost"))
			letters := func() (count int) {
				for _, each := range n.nodes {
					if each.HasQueue("routing.errors") {
						count += each.Queue("routing.errors").Depth
					}
				}
				return count
			}
			Eventually(t, func() error {
				if letters() == 0 {
					return errors.New("no error queue has the message")
				}
				return nil
			})
			n.awaitQuiet()
			for _, each := range n.nodes {
				each.expectOnly(address, labels...)
			}
			Equal(t, "the messages in error queues", letters(), 1)
		})
	}
}

func TestADiamondOutlivesEitherMiddleBroker(t *testing.T) {
	for _, lost := range []string{"b", "c"} {
		t.Run(lost, func(t *testing.T) {
			n := connect(t, map[string]string{"d": hosting("work")}, diamond()...)
			n.nodes["a"].awaitRelays(2)
			n.nodes["a"].awaitHost("work", "d")
			// It takes messages with it that it has confirmed and not passed on.
			n.wires[lost+">d"].fail()
			sender, labels := n.nodes["a"].Connect().Sender("work"), Labels("m", 1000)
			sender.Send(Small.Messages(labels[:500])...)
			n.awaitSent("queue://work", "a>"+lost)
			n.nodes[lost].kill()
			sender.Send(Small.Messages(labels[500:])...)
			n.nodes["d"].expectOnly("work", labels...)
		})
	}
}

func TestBothKindsOfGroupHoldAcrossAChain(t *testing.T) {
	n := connect(t, map[string]string{"c": hosting("owned", "ordered")}, "a>b", "b>c")
	origin, host := n.nodes["a"].Connect(), n.nodes["c"]

	origin.Sender("ordered").Send(Small.Message("A1", Ordering("A")), Large.Message("A2", Ordering("A"), Priority(9)), Small.Message("B1", Ordering("B")))
	host.AwaitDepth("ordered", 3)
	receiver := host.Connect().Receiver("ordered")
	held := receiver.Hold("A1", "B1")
	receiver.ExpectNothing()
	held[0].Accept()
	receiver.Expect("A2")

	owned, first := origin.Sender("owned"), host.Connect().Receiver("owned", NoCredit)
	first.Grant(1)
	owned.Send(Small.Message("A1", Group("A")))
	first.Expect("A1")
	second := host.Connect().Receiver("owned")
	owned.Send(Small.Message("A2", Group("A")), Small.Message("B1", Group("B")))
	second.Expect("B1")
	first.Grant(1)
	first.Expect("A2")
}

// Each round sends a batch, and then harms the network while that is on its way.
func TestRandomKillsCutsAndStallsLoseAndRepeatNothing(t *testing.T) {
	for seed, each := range []struct {
		name, host string
		routes     []string
	}{
		{"hop", "b", []string{"a>b"}},
		{"chain", "c", []string{"a>b", "b>c"}},
		{"diamond", "d", diamond()},
		{"ring", "c", []string{"a>b", "b>c", "c>a"}},
	} {
		t.Run(each.name, func(t *testing.T) {
			configs := map[string]string{"a": smallDisk, "b": smallDisk, "c": smallDisk}
			configs[each.host] = hosting("work")
			n := connect(t, configs, each.routes...)
			origin, host := n.nodes["a"], n.nodes[each.host]
			origin.awaitHost("work", each.host)
			news := host.subscribe("news")
			random := rand.New(rand.NewPCG(uint64(seed), 8))
			names := slices.Sorted(maps.Keys(n.nodes))
			const rounds, batch = 8, 250
			labels := Labels("m", rounds*batch)
			for round := range rounds {
				harmed := n.wires[each.routes[random.IntN(len(each.routes))]]
				stalled := []*direction{&harmed.onward, &harmed.back}[random.IntN(2)]
				stalled.dropAfter(random.IntN(1 << random.IntN(21)))
				var messages []*amqp.Message
				for _, label := range labels[round*batch:][:batch] {
					size := 3 * Small
					if random.IntN(100) == 0 {
						size = 3 * Threshold
					}
					messages = append(messages, size.Message(label, Group("G")))
				}
				peer := origin.Connect()
				peer.Sender("work").Send(messages...)
				peer.Sender("topic://news").Send(messages...)
				n.nodes[names[(round+seed)%len(names)]].restart()
				if random.IntN(2) == 0 {
					n.nodes[names[random.IntN(len(names))]].restart()
				}
				harmed.heal()
				harmed.cut()
			}
			host.AwaitDepth("work", len(labels))
			host.AwaitDepth("news::all", len(labels))
			n.awaitSent("queue://work", "a>b")
			n.awaitQuiet()
			for _, address := range []string{"work", news} {
				host.expectInOrder(address, labels)
			}
			for _, sender := range n.nodes {
				if sender != host {
					sender.awaitDiskFreed()
				}
			}
		})
	}
}

// expectInOrder is expectOnly for a broker whose kills may have marked messages redelivered.
func (n *node) expectInOrder(address string, labels []string) {
	n.t.Helper()
	receiver := n.Connect().Receiver(address)
	receiver.Consume(labels...)
	receiver.ExpectNothing()
}
