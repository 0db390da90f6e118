package routing

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

// requester is a client with a temporary queue.
type requester struct {
	*Receiver
	address string
}

func (n *node) requester() requester {
	n.t.Helper()
	replies := n.Connect().Receiver("", func(o *amqp.ReceiverOptions) { o.DynamicAddress = true })
	return requester{replies, replies.Link.Address()}
}

func (r requester) ask(queue, label string, options ...Option) {
	replyTo := func(m *amqp.Message) { m.Properties.ReplyTo = &r.address }
	r.Peer.Sender(queue).Send(Small.Message(label, append(options, replyTo)...))
}

// takeRequest consumes a request, and returns where its reply goes.
func (n *node) takeRequest(queue, label string) string {
	n.t.Helper()
	requests := n.Connect().Receiver(queue, NoCredit)
	requests.Grant(1)
	request := requests.Expect(label)
	request.Accept()
	requests.Close()
	return *request.Properties.ReplyTo
}

// awaitMetric waits until /metrics has a line.
func (n *node) awaitMetric(line string) {
	n.t.Helper()
	Eventually(n.t, func() error {
		if _, metrics := n.HTTP(http.MethodGet, "/metrics"); !strings.Contains(metrics, "\n"+line+"\n") {
			return fmt.Errorf("the metrics of %s lack %s", n.name, line)
		}
		return nil
	})
}

func TestAReplyReachesItsRequesterAndNobodyElse(t *testing.T) {
	for name, routes := range map[string][]string{
		"both ways": {"a>z", "z>a"}, "one way": {"a>z"}, "two hops": {"a>b", "b>z"}, "ring": {"a>b", "b>z", "z>a"},
		"diamond": {"a>b", "a>c", "b>z", "c>z"}, "two sites": {"a>z", "other>z"},
	} {
		t.Run(name, func(t *testing.T) {
			n := connect(t, map[string]string{"z": hosting("service")}, routes...)
			asking, bystanders := n.nodes["a"].requester(), []requester{}
			for _, each := range n.nodes {
				bystanders = append(bystanders, each.requester())
			}
			asking.ask("service", "question")
			replyTo, responder := n.nodes["z"].takeRequest("service", "question"), n.nodes["z"].Connect()
			responder.Sender(replyTo).Send(Small.Message("named"), Large.Message("large"), Small.Message("volatile", NonPersistent))
			responder.Sender("").Send(Small.Message("anonymous", To(replyTo)))
			for _, label := range []string{"named", "large", "volatile", "anonymous"} {
				reply := asking.Expect(label).WithCount(0)
				Equal(t, "the reply's time to live", reply.Header.TTL, 0)
			}
			for _, each := range append(bystanders, asking) {
				each.ExpectNothing()
			}
		})
	}
}

func TestTemporaryNamesAreUniqueAndSecret(t *testing.T) {
	t.Parallel()
	first, second := startNode(t, "same", ""), startNode(t, "same", "")
	secrets := map[string]bool{}
	for range 2 {
		for _, each := range []*node{first, second} {
			name := each.requester().address
			secret := regexp.MustCompile(`^\$temp\.[0-9a-f]{20}-[0-9a-f]-([A-Z2-7]{26})$`).FindStringSubmatch(name)
			if secret == nil || secrets[secret[1]] {
				t.Fatalf("the name %s is malformed, or has been used", name)
			}
			secrets[secret[1]] = true
			each.restart()
		}
	}
}

func TestAConversationGoesOnThroughTheRespondersOwnTemporaryQueue(t *testing.T) {
	n := connect(t, map[string]string{"z": hosting("service")}, "a>b", "b>z")
	asking, answering := n.nodes["a"].requester(), n.nodes["z"].requester()
	n.nodes["a"].awaitHost("service", "z")
	asking.ask("service", "hello")
	answering.ask(n.nodes["z"].takeRequest("service", "hello"), "who is it")
	asking.ask(*asking.Expect("who is it").Properties.ReplyTo, "a site")
	answering.Expect("a site")
}

func TestRepliesOutlastAnOutageAndTheHubsDeathOnceAndInOrder(t *testing.T) {
	edge, hub, between := pair(t, "", hosting("service"))
	asking := edge.requester()
	asking.ask("service", "question", NonPersistent)
	replyTo, labels := hub.takeRequest("service", "question"), Labels("m", 300)
	hub.Connect().Sender(replyTo).Send(Small.Message(labels[0]))
	asking.Consume(labels[0])

	// The site gets the rest of the first hundred, and the hub never hears so.
	between.onward.dropAfter(0)
	hub.Connect().Sender(replyTo).Send(Small.Messages(labels[1:100])...)
	asking.Consume(labels[1:100]...)
	between.fail()
	hub.restart()
	hub.Connect().Sender(replyTo).Send(Small.Messages(labels[100:])...)
	lane := backlog("replies", "queue://"+replyTo[:strings.LastIndex(replyTo, "-")])
	hub.Await(lane, func(waiting Destination) bool { return waiting.Depth >= 299 })
	_, why := hub.HTTP(http.MethodGet, "/api/v1/queues/"+strings.ReplaceAll(lane, "/", "%2F")+"/why")
	Mentions(t, why, "route-down", "the requester's broker is not connected")
	between.heal()
	asking.Consume(labels[100:]...)
	asking.ExpectNothing()
	hub.AwaitDepth(lane, 0)
}

func TestRepliesTakeTheSitesNewConnectionWhileItsOldOneLingers(t *testing.T) {
	edge, hub, between := pair(t, "", hosting("service"))
	asking := edge.requester()
	asking.ask("service", "question")
	replies := hub.Connect().Sender(hub.takeRequest("service", "question"))
	replies.Send(Small.Message("1"))
	asking.Consume("1")
	between.back.dropAfter(0)
	replies.Send(Small.Message("2"))
	between.awaitDrop(&between.back)
	between.onward.dropAfter(0)
	edge.reload(routing(hub.wire().address))
	asking.Consume("2")
	asking.ExpectNothing()
}

func TestAFullTemporaryQueueHoldsUpNoOthersReplies(t *testing.T) {
	edge, hub, _ := pair(t, "[[policy]]\nmatch = '$temp.*'\nmax_messages = 1\n", hosting("service"))
	slow, quick := edge.requester(), edge.requester()
	slow.ask("service", "slow")
	hub.Connect().Sender(hub.takeRequest("service", "slow")).Send(Small.Messages(Labels("m", 3))...)
	first := slow.Expect("m1")
	quick.ask("service", "quick")
	hub.Connect().Sender(hub.takeRequest("service", "quick")).Send(Small.Message("answer"))
	quick.Expect("answer")
	first.Accept()
	slow.Consume("m2", "m3")
}

func TestOneDuplicateKeyServesEachRequester(t *testing.T) {
	edge, hub, _ := pair(t, "", hosting("service"))
	for range 2 {
		asking := edge.requester()
		asking.ask("service", "question")
		reply := Small.Message("answer", DuplicateKey("order-1"))
		hub.Connect().Sender(hub.takeRequest("service", "question")).Send(reply, reply, Small.Message("end"))
		asking.Consume("answer", "end")
		asking.Close()
	}
}

func TestALateReplyIsDroppedAndCountedAtTheRequestersBroker(t *testing.T) {
	edge, hub, _ := pair(t, "", hosting("service"))
	asking := edge.requester()
	asking.ask("service", "question")
	replyTo := hub.takeRequest("service", "question")
	asking.Close()
	hub.Connect().Sender(replyTo).Send(Small.Message("late"), Large.Message("later"))
	edge.awaitMetric("towline_dropped_replies_total 2")
	Equal(t, "whether there are error queues", []bool{edge.HasQueue("routing.errors"), hub.HasQueue("routing.errors")}, []bool{false, false})
}

func TestNothingIsStoredForABrokerThatNobodyKnows(t *testing.T) {
	t.Parallel()
	stranger, hub := startNode(t, "stranger", ""), startNode(t, "hub", "")
	_, err := hub.Connect().TrySender(stranger.requester().address, nil)
	Refused(t, err, amqp.ErrCondNotFound, "is gone")
}

func TestASiteThatOnlyDialsOutNeedsNoFurtherPermission(t *testing.T) {
	t.Parallel()
	certificate, key := selfSigned(t, farHost)
	hub := startNode(t, "hub", fmt.Sprintf(`allow_anonymous = true
[listen]
https = "127.0.0.1:0"
[tls]
cert_file = %q
key_file = %q
[[role]]
name = "anonymous"
route = "service"
consume = "service"
send = "$temp.*"
`, certificate, key)+hosting("service"))
	secure := regexp.MustCompile(`msg=ready .*https=(\S+)`).FindStringSubmatch(hub.Log())[1]
	site := startNode(t, "site", fmt.Sprintf("[[routing.targets]]\nurl = 'wss://%s'\nca_file = %q\n", secure, certificate)+hosting("private"))

	connection := Dial(t, site.Address)
	replies, err := connection.NewTemporaryQueue(Context(t), nil)
	Check(t, err)
	requests, err := connection.NewSender(Context(t), "service")
	Check(t, err)
	Check(t, requests.Send(Context(t), &client.Message{Subject: "question", ReplyTo: replies.Address()}))
	hub.Connect().Sender(hub.takeRequest("service", "question")).Send(Large.Message("answer"))
	reply, err := replies.Receive(Context(t))
	Check(t, err)
	Equal(t, "the reply", reply.Subject, "answer")
	Equal(t, "the connections that the site made", strings.Count(site.Log(), "a route is up"), 1)
}

func TestRepliesThatWaitAreShownAndTakeNoQueuesLimits(t *testing.T) {
	const limits = "[limits]\nmax_destinations = 2\n[[policy]]\nmatch = '#'\nmax_messages = 2\n"
	edge, hub, between := pair(t, "", limits+hosting("service"))
	asking := edge.requester()
	asking.ask("service", "question")
	replyTo := hub.takeRequest("service", "question")
	between.fail()
	labels := Labels("r", 5)
	hub.Connect().Sender(replyTo).Send(Small.Messages(labels)...)
	hub.awaitMetric(`towline_route_backlog_messages{target="replies"} 5`)
	hub.awaitMetric(`towline_route_up{target="replies"} 0`)
	Mentions(t, hub.operate("route", "list"), "the requester's broker is not connected")
	hub.operate("queue", "create", "second")
	between.heal()
	asking.Consume(labels...)
	hub.awaitMetric(`towline_route_up{target="replies"} 1`)
}

func TestAReplyKeepsItsOwnTimeToLive(t *testing.T) {
	edge, hub, _ := pair(t, "", hosting("service"))
	asking := edge.requester()
	asking.ask("service", "question")
	reply := Small.Message("answer")
	reply.Header.TTL = 72 * time.Hour
	hub.Connect().Sender(hub.takeRequest("service", "question")).Send(reply)
	Equal(t, "the reply's time to live", asking.Expect("answer").Header.TTL.Round(time.Hour), 72*time.Hour)
}
