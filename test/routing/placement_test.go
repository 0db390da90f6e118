package routing

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

const autoCreate = "[[policy]]\nmatch = '#'\nauto_create = true\n"

// expectNoErrors requires that nothing has ever entered a broker's error queue.
func (n *node) expectNoErrors() {
	n.t.Helper()
	Equal(n.t, "whether "+n.name+" has an error queue", n.HasQueue("routing.errors"), false)
}

func (n *node) operate(arguments ...string) string {
	n.t.Helper()
	output, err := Command(n.t, append(arguments, "--url", n.HTTPAddress)...).CombinedOutput()
	if err != nil {
		n.t.Fatalf("towline %v: %v: %s", arguments, err, output)
	}
	return string(output)
}

func (n *node) awaitNoQueue(name string) {
	n.t.Helper()
	Eventually(n.t, func() error {
		if n.HasQueue(name) {
			return fmt.Errorf("%s has the queue %s", n.name, name)
		}
		return nil
	})
}

func TestAnUnhostedMessageStaysAtTheHub(t *testing.T) {
	for name, routes := range map[string][]string{
		"two sites": {"hub>a", "hub>b", "a>hub", "b>hub"}, "one site": {"hub>a", "a>hub"}, "sites that list nothing": {"hub>a", "hub>b"},
	} {
		t.Run(name, func(t *testing.T) {
			n := connect(t, nil, routes...)
			hub := n.nodes["hub"]
			hub.Connect().Sender("typo").Send(Small.Message("secret"))
			hub.AwaitDepth("routing.errors", 1)
			hub.expectOnly("routing.errors", "secret")
			n.nodes["a"].expectNoErrors()
		})
	}
}

func TestAnUnhostedMessageStaysAtAHubThatStartedFirst(t *testing.T) {
	t.Parallel()
	hub, site := startNode(t, "hub", ""), startNode(t, "site", "")
	down, up := site.wire(), hub.wire()
	down.fail()
	up.fail()
	hub.reload(routing(down.address))
	site.reload(routing(up.address) + hosting("work"))
	for _, queue := range []string{"typo", "work"} {
		hub.Connect().Sender(queue).Send(Small.Message(queue))
	}
	// The site has yet to reach its own target, which may be this hub or one that hosts the queue.
	down.heal()
	site.expectOnly("work", "work")
	hub.awaitRoute("not every broker downstream has been heard from")
	up.heal()
	hub.AwaitDepth("routing.errors", 1)
	hub.expectOnly("routing.errors", "typo")
	site.expectNoErrors()
}

func TestEachTargetGetsOnlyWhatItsPatternsChoose(t *testing.T) {
	t.Parallel()
	everything := hosting("north.jobs", "south.jobs")
	north, south := startNode(t, "north", everything), startNode(t, "south", everything)
	target := func(site *node, topics string) string {
		return fmt.Sprintf("[[routing.targets]]\nurl = %q\ntopics = [%s]\nqueues = '%s.#'\n", site.Address, topics, site.name)
	}
	hub := startNode(t, "hub", target(north, "'north.#', 'all'")+target(south, ""))
	office := startNode(t, "office", routing(hub.Address))
	for _, topic := range []string{"north.news", "south.news", "all"} {
		north.subscribe(topic)
		south.subscribe(topic)
	}
	// Both sites have both queues, and the office learns from the hub which one each name can reach.
	office.awaitHost("south.jobs", "south")
	for _, origin := range []*node{hub, office} {
		for _, address := range []string{"topic://south.news", "topic://north.news", "topic://all", "north.jobs", "south.jobs"} {
			origin.Connect().Sender(address).Send(Small.Message(origin.name))
		}
	}
	for _, address := range []string{"north.news::all", "all::all", "north.jobs"} {
		north.expectOnly(address, "hub", "office")
		south.expectOnly(address)
	}
	south.expectOnly("south.jobs", "hub", "office")
	for _, address := range []string{"south.news::all", "south.jobs"} {
		north.expectOnly(address)
	}

	hub.reload(target(north, "") + target(south, "'south.#'"))
	hub.Connect().Sender("topic://south.news").Send(Small.Message("later"))
	south.expectOnly("south.news::all", "later")
	Equal(t, "the connections that the hub made", strings.Count(hub.Log(), "a route is up"), 2)
}

func TestAHubThatCreatesQueuesMakesNoNamesakeOfASites(t *testing.T) {
	n := connect(t, map[string]string{"hub": autoCreate, "a": hosting("jobs")}, "hub>a", "hub>b", "a>hub", "b>hub")
	hub := n.nodes["hub"]
	hub.Connect().Sender("jobs").Send(Small.Message("job"))
	n.nodes["a"].expectOnly("jobs", "job")
	_, err := hub.Connect().TryReceiver("jobs")
	Refused(t, err, amqp.ErrCondNotFound, "the broker a")
	Equal(t, "whether the hub has a namesake", hub.HasQueue("jobs"), false)

	hub.Connect().Sender("fresh").Send(Small.Message("own"))
	hub.expectOnly("fresh", "own")
}

func TestAQueueThatOnlySendersUsedGivesWayToItsHost(t *testing.T) {
	t.Parallel()
	for name, claim := range map[string]func(site *node){
		"declared":      func(site *node) { site.operate("queue", "create", "jobs") },
		"consumed from": func(site *node) { site.Connect().Receiver("jobs").Close() },
	} {
		t.Run(name, func(t *testing.T) {
			n := connect(t, map[string]string{"hub": autoCreate, "site": autoCreate}, "hub>site", "site>hub")
			hub, site, labels := n.nodes["hub"], n.nodes["site"], Labels("m", 6000)
			hub.Connect().Sender("queue://jobs").Send(Size(300).Messages(labels[:5000], Ordering("A"))...)
			hub.restart()
			sender := hub.Connect().Sender("queue://jobs")
			claim(site)
			sender.Send(Size(300).Messages(labels[5000:], Ordering("A"))...)
			site.AwaitDepth("jobs", len(labels))
			hub.awaitNoQueue("jobs")
			site.Connect().Receiver("jobs", Browser).Hold(labels...)
			_, groups := site.HTTP(http.MethodGet, "/api/v1/queues/jobs")
			Mentions(t, strings.Join(strings.Fields(groups), ""), `"ordering_groups":1`)
		})
	}
}

func TestAQueueWithAConsumerOfItsOwnStaysBesideANamesake(t *testing.T) {
	edge, hub, _ := pair(t, autoCreate, "")
	edge.Connect().Receiver("jobs").Close()
	edge.Connect().Sender("DLQ").Send(Small.Message("letter"))
	hub.reload(hosting("jobs", "DLQ", "probe"))
	Eventually(t, func() error {
		if _, routes := edge.HTTP(http.MethodGet, "/api/v1/routes"); !strings.Contains(strings.Join(strings.Fields(routes), ""), `"queues":3`) {
			return fmt.Errorf("the edge has not heard of the hub's queues: %s", routes)
		}
		return nil
	})
	edge.Connect().Sender("jobs").Send(Small.Message("job"))
	edge.expectOnly("jobs", "job")
	edge.expectOnly("DLQ", "letter")
}

func TestWhatATargetForbidsIsKeptByDefaultAndCanBeRetried(t *testing.T) {
	t.Parallel()
	role := func(route string) string {
		return fmt.Sprintf("[[role]]\nname = 'anonymous'\nconsume = '#'\nmanage = '#'\nroute = %q\n", route)
	}
	hub := startNode(t, "hub", role("missing")+hosting("payroll"))
	between := hub.wire()
	between.fail()
	edge := newNode(t, "edge", "msgsvc.properties")
	edge.configure("msgsvc.router.targets = " + between.address + "\n")
	edge.start()
	labels := Labels("m", 1000)
	for _, queue := range []string{"payroll", "missing"} {
		edge.Connect().Sender(queue).Send(Size(300).Messages(labels)...)
	}
	between.heal()
	edge.AwaitDepth("routing.errors", len(labels))
	hub.AwaitDepth("routing.errors", len(labels))

	hub.reload(strings.Replace(role("#"), "route", "send = '#'\nroute", 1) + hosting("payroll", "missing"))
	for _, each := range []*node{edge, hub} {
		Mentions(t, each.operate("message", "retry", "routing.errors", "--all", "--yes"), "Retried 1")
	}
	hub.expectOnly("payroll", labels...)
	hub.expectOnly("missing", labels...)
}

func TestANonPersistentMessageDoesNotComeAgainByAnotherPathAfterACrash(t *testing.T) {
	n := connect(t, map[string]string{"d": hosting("work")}, diamond()...)
	origin, host := n.nodes["a"], n.nodes["d"]
	origin.awaitRelays(2)
	origin.awaitHost("work", "d")
	n.wires["c>d"].fail()
	sender := origin.Connect().Sender("work")
	sender.Send(Small.Messages(Labels("m", 3), NonPersistent)...)
	host.Connect().Receiver("work").Consume("m1", "m2", "m3")
	n.wires["b>d"].fail()
	host.restart()
	n.wires["c>d"].heal()
	sender.Send(Small.Message("m4", NonPersistent))
	host.expectOnly("work", "m4")
}

func TestAPassingSubscriberTakesNoSenderFromARemoteQueue(t *testing.T) {
	edge, hub, _ := pair(t, "", hosting("work"))
	sender := edge.Connect().Sender("work")
	edge.Connect().Receiver("topic://work").Close()
	sender.Send(Small.Message("job"))
	hub.expectOnly("work", "job")
}

func TestASendFindsAQueueThatItsHostHasOnlyJustMade(t *testing.T) {
	n := connect(t, map[string]string{"hub": autoCreate}, "hub>site", "site>hub")
	site, consumers := n.nodes["site"], n.nodes["hub"].Connect()
	sender := site.Connect().Sender("")
	for _, queue := range Labels("fresh", 20) {
		receiver := consumers.Receiver(queue)
		sender.Send(Small.Message("job", To(queue)))
		receiver.Consume("job")
	}
	site.expectNoErrors()
}

func TestAConsumerIsToldThatNoTargetTakesItsQueue(t *testing.T) {
	t.Parallel()
	north := startNode(t, "north", "")
	hub := startNode(t, "hub", fmt.Sprintf("[[routing.targets]]\nurl = %q\nqueues = 'north.#'\n", north.Address))
	_, err := hub.Connect().TryReceiver("south.jobs")
	Refused(t, err, amqp.ErrCondNotFound, "matches no target's queues")
}

func TestAQueueFromBeforeTheFirstTargetStays(t *testing.T) {
	t.Parallel()
	edge, hub := startNode(t, "edge", ""), startNode(t, "hub", hosting("jobs", "probe"))
	edge.Connect().Sender("jobs").Send(Small.Message("own"))
	edge.reload(routing(hub.Address))
	edge.awaitHost("probe", "hub")
	edge.expectOnly("jobs", "own")
	hub.expectOnly("jobs")
}
