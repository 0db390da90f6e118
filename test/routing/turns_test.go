package routing

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

// expectReadings publishes rounds to so many topics, and requires each to arrive once and in its topic's order.
func expectReadings(t *testing.T, from, to *node, topics int) {
	t.Helper()
	readings := to.Connect().Receiver("topic://sensor.*")
	sender := from.Connect().Sender("")
	const rounds = 3
	for round := range rounds {
		var messages []*amqp.Message
		for topic := range topics {
			messages = append(messages, Size(300).Message(fmt.Sprint(topic, "-", round), To(fmt.Sprint("topic://sensor.", topic))))
		}
		sender.Send(messages...)
	}
	arrived := readings.Take(rounds * topics)
	readings.ExpectNothing()
	readings.Close()
	for topic := range topics {
		previous := -1
		for round := range rounds {
			at := slices.Index(arrived, fmt.Sprint(topic, "-", round))
			if at <= previous {
				t.Fatalf("reading %d of topic %d is missing or early", round, topic)
			}
			previous = at
		}
	}
}

func TestMoreTopicsThanLinksAreAllDeliveredInOrder(t *testing.T) {
	for links, topics := range map[int]int{2: 30, 10: 600} {
		t.Run(fmt.Sprint(links, " links"), func(t *testing.T) {
			edge, hub, _ := pair(t, "", fmt.Sprintf("[limits]\nmax_links = %d\n", links))
			expectReadings(t, edge, hub, topics)
		})
	}
}

func TestStreamsGoOnWhileEachBrokerOfTheFirstReleaseIsUpgraded(t *testing.T) {
	release := EarlierRelease(t)
	t.Parallel()
	edge, middle, hub := newNode(t, "edge", "towline.toml"), newNode(t, "middle", "towline.toml"), newNode(t, "hub", "towline.toml")
	edge.configure(routing(middle.wire().address))
	middle.configure(routing(hub.wire().address) + "[limits]\nmax_links = 40\n")
	hub.configure("")
	chain := []*node{edge, middle, hub}
	for _, each := range chain {
		each.binary = release
		each.start()
	}
	expectReadings(t, edge, hub, 30)
	for _, each := range chain {
		each.binary = ""
		each.restart()
		expectReadings(t, edge, hub, 400)
	}
}

func TestAQueueThatIsFullLeavesItsLinkToOthersAndToReplies(t *testing.T) {
	edge, hub, _ := pair(t, "", "[limits]\nmax_links = 2\n"+hosting("full.1", "full.2", "work")+"[[policy]]\nmatch = 'full.*'\nmax_messages = 10\n")
	labels := Labels("m", 100)
	edge.Connect().Sender("full.1").Send(Small.Messages(labels)...)
	edge.Connect().Sender("full.2").Send(Small.Messages(labels)...)
	edge.AwaitLog("max_messages", 2)
	asker := edge.requester()
	asker.ask("work", "request")
	hub.Connect().Sender(hub.takeRequest("work", "request")).Send(Small.Message("reply"))
	asker.Consume("reply")
	hub.expectOnly("full.1", labels...)
	hub.expectOnly("full.2", labels...)
}

func TestLargeMessagesTakeTurnsAtTheLinks(t *testing.T) {
	queues := Labels("q", 3)
	edge, hub, between := pair(t, "", "[limits]\nmax_links = 2\n"+hosting(queues...))
	between.fail()
	labels := Labels("m", 3)
	for _, queue := range queues {
		edge.Connect().Sender(queue).Send(Size(3 << 20).Messages(labels)...)
	}
	between.heal()
	for _, queue := range queues {
		hub.expectOnly(queue, labels...)
	}
}

func TestTopicsThatAreDeletedLeaveRoomForOthers(t *testing.T) {
	const limits = "[limits]\nmax_destinations = 10\n"
	n := connect(t, map[string]string{"a": limits, "b": limits, "c": limits}, "a>b", "b>c")
	jobs := n.nodes["c"].Connect().Receiver("topic://job.*")
	site := n.nodes["a"]
	sender := site.Connect().Sender("")
	for _, name := range Labels("job.", 30) {
		sender.Send(Small.Message(name, To("topic://"+name)))
		jobs.Consume(name)
		if status, body := site.HTTP(http.MethodDelete, "/api/v1/topics/"+name); status/100 != 2 {
			t.Fatalf("deleting %s gave %d: %s", name, status, body)
		}
	}
}
