package topology_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/topology"
)

func idOf(name string) (id topology.BrokerID) {
	copy(id[:], name)
	return id
}

func idsOf(names string) (ids []topology.BrokerID) {
	for name := range strings.FieldsSeq(names) {
		ids = append(ids, idOf(name))
	}
	return ids
}

// brokers has every node of a network by name. The tests plan at the broker "a".
type brokers map[string]*topology.Node

// linked takes routes such as "a>b b>c".
func linked(routes string) brokers {
	all := brokers{}
	for route := range strings.FieldsSeq(routes) {
		from, to, _ := strings.Cut(route, ">")
		for _, name := range []string{from, to} {
			if all[name] == nil {
				all[name] = &topology.Node{ID: idOf(name), Name: name, Version: 1, Complete: true}
			}
		}
		all[from].Targets = append(all[from].Targets, idOf(to))
	}
	return all
}

// hosting gives some brokers the queue "q".
func (all brokers) hosting(names string) brokers {
	for name := range strings.FieldsSeq(names) {
		all[name].Queues = []string{"q"}
	}
	return all
}

// targets returns a's, each connected and with an advert of every broker.
func (all brokers) targets() (targets []topology.Target) {
	for _, id := range all["a"].Targets {
		name := strings.TrimRight(string(id[:]), "\x00")
		advert := topology.Nodes{all[name]}
		for _, each := range all {
			advert = append(advert, each)
		}
		targets = append(targets, topology.Target{Name: name, Advert: advert, Connected: true})
	}
	return targets
}

func networkOf(targets []topology.Target) *topology.Network {
	return topology.New(idOf("a"), "a", targets)
}

func namesOf(nodes topology.Nodes) string {
	var names []string
	for _, each := range nodes {
		names = append(names, each.Name)
	}
	return strings.Join(names, " ")
}

func trailThrough(path, host string) *topology.Trail {
	return &topology.Trail{Host: idOf(host), Path: idsOf(path), Names: strings.Fields(path)}
}

var news = broker.Address{Kind: broker.Topic, Name: "news"}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestDownstreamIsWhatTheTargetsLeadToNearestFirst(t *testing.T) {
	network := networkOf(linked("a>b b>c c>d d>a a>e x>a x>y").targets())
	expect(t, "downstream", namesOf(network.Downstream()), "b e c d")
}

func TestTheNewestVersionOfANodeWins(t *testing.T) {
	targets := linked("a>b a>c b>d c>d").targets()
	before := networkOf(slices.Clone(targets))
	newer := &topology.Node{ID: idOf("d"), Name: "d", Version: 2, Queues: []string{"q"}}
	targets[0].Advert = append(targets[0].Advert, newer)
	after := networkOf(targets)
	expect(t, "the host before", before.Host("q"), nil)
	expect(t, "the host after", after.Host("q"), newer)
	expect(t, "the same after a new version", after.SameNodes(before), false)
	expect(t, "the same by another path", networkOf(linked("a>b b>c c>d").targets()).SameNodes(before), true)
	expect(t, "the same with a broker fewer", networkOf(linked("a>b b>c").targets()).SameNodes(before), false)
}

func TestThisBrokerAndASecondNameForATargetAreUnfit(t *testing.T) {
	targets := linked("a>b a>a a>b").targets()
	targets[2].Name = "twin"
	network := networkOf(append(targets, topology.Target{Name: "unheard"}, topology.Target{Name: "unheard too"}))
	for name, unfit := range map[string]bool{"b": false, "a": true, "twin": true, "unheard": false, "unheard too": false} {
		expect(t, name+" is unfit", network.Unfit(name) != nil, unfit)
	}
	own := network.OwnNode()
	expect(t, "the node lists only b", slices.Equal(own.Targets, idsOf("b")), true)
	expect(t, "the node is complete", own.Complete, false)
	expect(t, "a broker that only dials itself forwards", networkOf(linked("a>a").targets()).Forwards(), false)
}

func TestReachObeysPatternsAndTheTrail(t *testing.T) {
	all := linked("a>b b>c b>d c>e d>f")
	all["b"].Patterns = map[topology.BrokerID]topology.Patterns{idOf("d"): {Topics: []string{"sport.#"}}}
	targets := all.targets()
	network, b := networkOf(targets), &targets[0]
	expect(t, "a topic that d does not get", namesOf(network.Reach(news, nil, b)), "b c e")
	expect(t, "one that it gets", namesOf(network.Reach(broker.Address{Kind: broker.Topic, Name: "sport.golf"}, nil, b)), "b c d e f")
	queue := broker.Address{Kind: broker.Queue, Name: "news"}
	expect(t, "after passing c", namesOf(network.Reach(queue, trailThrough("c", ""), b)), "b d f")
	expect(t, "with d for a host", namesOf(network.Reach(queue, trailThrough("x", "d"), b)), "b c d e")
	expect(t, "an empty list admits", topology.Patterns{Topics: []string{}}.Admit(news), false)
}

func TestAClaimedQueueIsPreferredToANearerOneThatWasOnlySentTo(t *testing.T) {
	all := linked("a>b b>c a>d").hosting("b c")
	all["b"].Unclaimed = []string{"q"}
	network := networkOf(all.targets())
	expect(t, "the host", network.Host("q"), all["c"])
	expect(t, "the targets for it", strings.Join(network.TargetsFor("q"), " "), "b")
	expect(t, "the targets for an unknown queue", strings.Join(network.TargetsFor("other"), " "), "b d")
	all["c"].Unclaimed = []string{"q"}
	expect(t, "the host when none has claimed it", networkOf(all.targets()).Host("q"), all["b"])
}

func TestACopyIsNeedlessOnlyIfOthersReachAllWhoWantIt(t *testing.T) {
	all := linked("a>b a>c b>d c>d")
	targets := all.targets()
	network, b, others := networkOf(targets), &targets[0], []*topology.Target{&targets[1]}
	expect(t, "b only passes it on", network.Covers(news, nil, others, b), true)
	all["b"].Subscribed = []string{"#"}
	expect(t, "b subscribes", network.Covers(news, nil, others, b), false)
	queue := broker.Address{Kind: broker.Queue, Name: "q"}
	expect(t, "a queue has another path", network.Covers(queue, nil, others, b), true)
	expect(t, "a queue has none", network.Covers(queue, nil, nil, b), false)
}

func TestAMessageOnANewPathWaitsWhereTheOldOneLeads(t *testing.T) {
	network := networkOf(linked("a>b a>c b>d c>d").targets())
	next := network.Extend(nil)
	behind := network.Behind(news, &next, 7, []string{"b"})
	expect(t, "it comes after", behind.After, 7)
	expect(t, "b and d wait", slices.Equal(behind.Waiters, idsOf("b d")), true)

	from := &topology.Trail{Path: idsOf("x"), Names: []string{"x"}, Waiters: idsOf("a d")}
	left := network.Extend(from)
	expect(t, "the path", strings.Join(left.Names, " "), "x a")
	expect(t, "only d still waits", slices.Equal(left.Waiters, idsOf("d")), true)
	expect(t, "the shared trail is unchanged", slices.Equal(from.Waiters, idsOf("a d")) && len(from.Path) == 1, true)
	expect(t, "the path after a second visit", len(network.Extend(&left).Path), 2)
}

func TestRepliesTakeTheShortestAndNewestPathBack(t *testing.T) {
	targets := linked("a>b a>c b>d c>d d>e").targets()
	targets[0].Connected = false
	paths := networkOf(targets).ReturnPaths([]topology.Caller{
		{idsOf("x"), idsOf("y x"), idsOf("e x")},
		{idsOf("x")},
		{idsOf("z"), idsOf("y w z")},
	})
	for name, target := range map[string]string{"b": "b", "c": "c", "d": "c"} {
		expect(t, "the target towards "+name, paths[idOf(name)].Target.Name, target)
	}
	for name, caller := range map[string]int{"x": 1, "y": 0, "z": 2, "e": 0} {
		found := paths[idOf(name)]
		expect(t, "the caller towards "+name, found.Caller, caller)
		expect(t, "the path of "+name+" leads back", found.Target == nil && found.Path[0] == idOf(name), true)
	}
	expect(t, "the brokers with a path", len(paths), 7)
}
