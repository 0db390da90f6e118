package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/internal/topology"
)

// shareRouting restarts every broker with so many bytes for each sort of routing state that it could do without.
func (n *network) shareRouting(bytes int64) {
	for _, each := range n.brokers {
		each.adjustEngine = func(options *engine.Options) { options.RoutingShare = bytes }
		n.crash(each)
	}
}

// publishToEach sends one message, with its number, to each of the topics job.first to job.last.
func (r *rig) publishToEach(first, last int) {
	r.Helper()
	client := r.connect("publisher")
	producer, err := r.OpenProducer(client, nil, broker.Address{})
	r.allow(err)
	for number := first; number <= last; number++ {
		send := r.numbered(number, "", 1)
		send.To = broker.Address{Kind: broker.Topic, Name: fmt.Sprint("job.", number)}
		r.Send(producer, send)
	}
	r.Disconnect(client, engine.Orderly)
	if refused := refusals(r.settle()); len(refused) > 0 {
		r.Fatal(refused[0])
	}
}

func (r *rig) deleteEach(first, last int) {
	r.Helper()
	for number := first; number <= last; number++ {
		r.allow(r.Delete(broker.Topic, fmt.Sprint("job.", number)))
	}
	r.settle()
}

// arrive hands a broker one message of the topic, as its origin has numbered it.
func (r *rig) arrive(client *engine.Client, topic string, number uint64) {
	r.Helper()
	producer, err := r.OpenRouteProducer(client, nil, broker.Address{Kind: broker.Topic, Name: topic})
	r.allow(err)
	send := r.numbered(int(number%1000), "", 1)
	trail := record.Seal(topology.Trail{Path: []topology.BrokerID{{1}}, Names: []string{"origin"}})
	send.Route = record.Hop{Trail: trail, Number: number}.AppendHeader(nil)
	r.Send(producer, send)
}

func TestNamesThatAreUsedOnceLeaveNothingBehindOnTheirWay(t *testing.T) {
	n := newNetwork(t, 1, roomy, "a>b", "b>z")
	site, hub := n.broker("a"), n.broker("z")
	for _, each := range n.brokers {
		each.maxDestinations = 30
	}
	n.shareRouting(20_000)
	hub.expect("job.*::all", 1, 0)
	use := func(from, to int) (used []int64) {
		for first := from; first < to; first += 20 {
			site.publishToEach(first, first+19)
			n.rest()
			site.deleteEach(first, first+19)
			if got := hub.drain("job.*::all"); len(got) != 20 {
				t.Fatalf("of the topics from %d, these arrived: %v", first, got)
			}
		}
		n.wait(60_000)
		n.wait(60_000)
		for _, each := range n.brokers {
			used = append(used, each.Memory.Used(budget.Routing)+each.Memory.Used(budget.Destinations))
		}
		return used
	}
	use(0, 100)
	for index, used := range use(100, 600) {
		if used > 55_000 {
			t.Errorf("%s keeps %d bytes for 600 names", n.brokers[index].name, used)
		}
	}
}

func TestEmptyLanesAndTransitQueuesGoAfterAWhile(t *testing.T) {
	n := newNetwork(t, 1, roomy, "a>z")
	site, hub := n.broker("a"), n.broker("z")
	hub.allow(hub.Declare(broker.Queue, "orders"))
	n.rest()
	before := site.Memory.Used(budget.Destinations)
	site.allow(site.sendNumbers("orders", 1, 1, nil))
	client := site.connect("undecided")
	transaction := site.Begin(client, 0)
	site.push(site.producer(client, "elsewhere"), transaction, 1, 1)
	n.rest()
	site.Rollback(transaction, nil, 0)
	n.rest()
	if site.NextTimer() > site.now+60_000 {
		t.Error("no timer is set")
	}
	n.wait(60_000)
	n.wait(60_000)
	if after := site.Memory.Used(budget.Destinations); after != before {
		t.Errorf("destinations took %d bytes before, and take %d", before, after)
	}
	site.allow(site.sendNumbers("orders", 2, 2, nil))
	n.rest()
	hub.expect("orders", 1, 2)
}

func TestATransitQueueKeepsItsDuplicateKeys(t *testing.T) {
	n := newNetwork(t, 1, roomy, "a>z")
	n.shareRouting(1)
	site, hub := n.broker("a"), n.broker("z")
	hub.allow(hub.Declare(broker.Queue, "orders"))
	for range 2 {
		site.allow(site.sendNumbers("orders", 1, 1, func(send *engine.Send) { send.DuplicateKey = []byte("key") }))
		n.wait(120_000)
	}
	hub.expect("orders", 1, 1)
}

func TestLateCopiesOfMergedSeriesAreDroppedAndNewMessagesAreNot(t *testing.T) {
	n := newNetwork(t, 1, roomy, diamond()...)
	n.shareRouting(1)
	site, hub := n.broker("a"), n.broker("z")
	hub.expect("job.*::all", 1, 0)
	n.rest()
	n.setDead("b", true)
	for round := range 3 {
		for number := 1; number <= 30; number++ {
			site.publishToEach(number, number)
			n.rest()
		}
		hub.expect("job.*::all", 1, 30)
		if round == 0 {
			hub.tidy()
			hub.store.Idle()
			hub.tidy()
		}
		n.crash(n.brokers[round])
		n.crash(hub)
	}
	if used := hub.Memory.Used(budget.Routing); used > 5000 {
		t.Errorf("the series still take %d bytes", used)
	}
	n.setDead("b", false)
	n.rest()
	hub.expect("job.*::all", 1, 0)
}

// The first release gives the same numbers to messages for different destinations.
func TestSeriesOfTheFirstReleaseAreNeverMerged(t *testing.T) {
	n := newNetwork(t, 1, roomy, "a>z")
	n.shareRouting(1)
	hub := n.broker("z")
	hub.expect("job.*::all", 1, 0)
	client := hub.connect("released")
	for range 2 {
		for topic := range 20 {
			hub.arrive(client, fmt.Sprint("job.", topic), 7)
			hub.settle()
		}
	}
	if got := hub.drain("job.*::all"); len(got) != 20 {
		t.Errorf("%d messages of 20 were delivered", len(got))
	}
}

func TestSeriesThatAlternateHaveFewGaps(t *testing.T) {
	n := newNetwork(t, 1, roomy, "a>z")
	site, hub := n.broker("a"), n.broker("z")
	used := func(rounds int) int64 {
		for range rounds {
			site.publishToEach(1, 2)
		}
		n.rest()
		return hub.Memory.Used(budget.Routing)
	}
	if early, late := used(30), used(270); late > early+1200 {
		t.Errorf("the series took %d bytes after 30 messages each, and %d after 300", early, late)
	}
}

func TestNoTurnIsAsLongAsTheRoutedNames(t *testing.T) {
	cost := func(names int) (total uint64) {
		n := newNetwork(t, 1, roomy, "a>b", "a>c")
		site := n.broker("a")
		client := site.connect("sender")
		for number := range names {
			// Each topic has a lane to each target, and each queue waits for news of its host.
			site.push(site.producer(client, fmt.Sprint("topic://t", number)), nil, 1, 1)
			site.push(site.producer(client, fmt.Sprint("q", number)), nil, 1, 1)
		}
		site.settle()
		check := func(what string, command func()) {
			first := site.workOf(command)
			if longest := max(first, site.longestStep()); longest > 3*engine.TurnSize || first > engine.TurnSize+64 {
				t.Errorf("with %d names, %s took %d units of work, and its longest turn %d", names, what, first, longest)
			}
		}
		check("an advert", func() { site.allow(site.Learn("b", n.broker("b").Advert())) })
		check("a connection", func() { site.RouteUp("b", client) })
		if offered := len(site.take()); offered != names {
			t.Errorf("%d lanes of %d were offered", offered, names)
		}
		check("a survey", func() { site.SurveyRoutes(new(engine.RouteSurvey)) })
		if got := site.Routes()[1].Messages; got != int64(names) {
			t.Errorf("the status has %d messages of %d", got, names)
		}
		return site.Work()
	}
	if few, many := cost(250), cost(2500); many > 15*few {
		t.Errorf("250 names cost %d units of work, and 2,500 cost %d", few, many)
	}
}

func TestADescriptionIsOfOneMoment(t *testing.T) {
	hub := newNetwork(t, 1, roomy, "a>z").broker("z")
	hub.allow(hub.Declare(broker.Queue, "early"))
	described := hub.Describe()
	hub.allow(hub.Declare(broker.Queue, "late"))
	hub.allow(hub.Delete(broker.Queue, "early"))
	nodes, err := record.DecodeNodes(described.Advert())
	if err != nil || fmt.Sprint(nodes[0].Queues) != "[early]" {
		t.Errorf("the advert has %+v, %v", nodes[0], err)
	}
}

func TestRoutingStateIsCounted(t *testing.T) {
	for name, grow := range map[string]func(*rig){
		"series": func(r *rig) {
			client := r.connect("site")
			for topic := range 6000 {
				r.arrive(client, fmt.Sprint("job.", topic), 7)
				if topic%500 == 0 {
					r.settle()
				}
			}
		},
		"lanes, transit queues and plans": func(r *rig) { r.publishToEach(1, 1000) },
		"return paths":                    func(r *rig) { r.allow(r.LearnReturnPaths(r.connect("caller"), pathsOf(20_000))) },
		"trails": func(r *rig) {
			producer, err := r.OpenRouteProducer(r.connect("site"), nil, broker.Address{Kind: broker.Topic, Name: "news"})
			r.allow(err)
			for number := range uint64(2000) {
				trail := topology.Trail{Path: []topology.BrokerID{{1}}, Names: []string{strings.Repeat("n", 2000)}, After: number}
				send := r.numbered(1, "", 1)
				send.Route = record.Hop{Trail: record.Seal(trail), Number: 1 + number}.AppendHeader(nil)
				r.Send(producer, send)
			}
		},
		"adverts": func(r *rig) {
			r.allow(r.Learn("z", advertOf(100_000)))
			r.Advert()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := &rig{TB: t, rules: policy.Default(), now: startTime}
			// The simulated disk's files would count as the heap.
			r.adjustStore = func(options *store.Options) {
				options.FS, options.Directory, options.SegmentSize = nil, t.TempDir(), 4<<20
			}
			r.routing = engine.Routing{Topics: []string{"#"}, Targets: []engine.Target{{Name: "z", MaxBacklog: roomy}}}
			if name == "series" {
				r.routing.Targets = nil
			}
			r.boot()
			defer func() { r.must(r.store.Close()) }()
			budgettest.Compare(t, r.Memory, budget.Routing, func() {
				grow(r)
				r.settle()
			})
		})
	}
}

func advertOf(queues int) []byte {
	node := &topology.Node{ID: topology.BrokerID{1}, Name: "z"}
	for queue := range queues {
		node.Queues = append(node.Queues, fmt.Sprintf("queue.%06d", queue))
	}
	return record.AppendNodes(nil, node)
}

func pathsOf(brokers int) (listed []byte) {
	for index := range brokers {
		listed = record.AppendPath(listed, []topology.BrokerID{{1, byte(index), byte(index >> 8)}, {2}})
	}
	return listed
}

// smallBroker returns the broker z of a network in which each has 8 MiB.
func smallBroker(t *testing.T, routes ...string) *rig {
	n := newNetwork(t, 1, roomy, routes...)
	small := n.broker("z")
	small.adjustEngine = func(options *engine.Options) { options.Memory = budget.New(8 << 20) }
	n.crash(small)
	return small
}

func (r *rig) expectOverShare(refusal any, what string) {
	r.Helper()
	if text := fmt.Sprint(refusal); !strings.Contains(text, what) || !strings.Contains(text, "limits.memory") {
		r.Errorf("too many %s gave %v", what, refusal)
	}
	if used := r.Memory.Used(budget.Routing); used > r.Memory.Capacity/3 {
		r.Errorf("routing takes %d bytes of %d", used, r.Memory.Capacity)
	}
}

func TestAnAdvertWithNoRoomIsRefusedAndASmallerOneIsNot(t *testing.T) {
	site := smallBroker(t, "z>b")
	site.expectOverShare(site.Learn("b", advertOf(50_000)), "queues")
	site.allow(site.Learn("b", advertOf(5000)))
}

func TestReturnPathsWithNoRoomAreRefusedAndShutNoSiteOut(t *testing.T) {
	hub := smallBroker(t, "a>z")
	hub.settle()
	before := hub.Memory.Used(budget.Routing)
	var callers []*engine.Client
	for _, brokers := range []int{1000, 10, 2} {
		var refusal *broker.Error
		for refusal == nil && len(callers) < 1000 {
			callers = append(callers, hub.connect("caller"))
			refusal = hub.LearnReturnPaths(callers[len(callers)-1], pathsOf(brokers))
		}
		hub.expectOverShare(refusal, "paths")
	}
	for range 3 {
		callers = append(callers, hub.connect("site"))
		hub.allow(hub.LearnReturnPaths(callers[len(callers)-1], pathsOf(1)))
	}
	for _, each := range callers {
		hub.Disconnect(each, engine.Lost)
	}
	hub.settle()
	if after := hub.Memory.Used(budget.Routing); after != before {
		t.Errorf("routing took %d bytes before the callers, and takes %d after them", before, after)
	}
}

func TestSeriesThatCannotBeMergedAreRefusedAtTheirShareAndTheOthersGoOn(t *testing.T) {
	hub := smallBroker(t, "a>z")
	client := hub.connect("released")
	var refused []string
	for topic := 0; len(refused) == 0 && topic < 10_000; topic += 100 {
		for offset := range 100 {
			hub.arrive(client, fmt.Sprint("job.", topic+offset), 7)
		}
		refused = refusals(hub.settle())
	}
	if len(refused) == 0 {
		t.Fatal("none was refused")
	}
	hub.expectOverShare(refused[0], "numbers")
	hub.arrive(client, "job.0", 8)
	if refused := refusals(hub.settle()); len(refused) > 0 {
		t.Errorf("a series that is known gave %v", refused[0])
	}
}

func TestSeriesThatCanBeMergedAreNeverRefused(t *testing.T) {
	hub := smallBroker(t, "a>z")
	client := hub.connect("site")
	for topic := range 10_000 {
		hub.arrive(client, fmt.Sprint("job.", topic), 1<<62+2*uint64(topic))
		if topic%100 != 99 {
			continue
		}
		if refused := refusals(hub.settle()); len(refused) > 0 {
			t.Fatalf("by topic %d: %v", topic, refused[0])
		}
	}
}

func TestALaneThatNoMessageEntersGoes(t *testing.T) {
	n := newNetwork(t, 1, 1, "a>z")
	site := n.broker("a")
	n.setDead("z", true)
	site.allow(site.sendNumbers("topic://first", 1, 1, nil))
	site.allow(site.Declare(broker.Topic, "second"))
	n.rest()
	before := site.Memory.Used(budget.Destinations)
	if site.sendNumbers("topic://second", 1, 1, nil) == nil {
		t.Fatal("a send beyond max_backlog was taken")
	}
	n.wait(60_000)
	n.wait(60_000)
	if after := site.Memory.Used(budget.Destinations); after >= before {
		t.Errorf("destinations took %d bytes with the first topic's transit queue, and take %d without", before, after)
	}
}

func TestAFullBrokerTakesANewSeriesForAShallowBacklog(t *testing.T) {
	hub := smallBroker(t, "a>z")
	hub.consumer(hub.connect("c"), nil, "topic://quiet", "")
	hub.settle()
	hub.leaveFree(-1)
	hub.arrive(hub.connect("site"), "quiet", 1<<62)
	if events := hub.settle(); len(only(events, engine.Confirmed)) != 1 {
		t.Errorf("the site was told %q", refusals(events))
	}
}
