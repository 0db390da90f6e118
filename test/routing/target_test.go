package routing

import (
	"io"
	"net"
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestTargetsComeAndGoWithoutARestart(t *testing.T) {
	t.Parallel()
	first, second, edge := startNode(t, "first", ""), startNode(t, "second", ""), startNode(t, "edge", "")
	news, toFirst := first.subscribe("news"), first.wire()
	second.subscribe("news")
	sender := edge.Connect().Sender("topic://news")
	sender.Send(Small.Message("local"))

	edge.reload(routing(toFirst.address))
	sender.Send(Small.Message("1"))
	first.expectOnly(news, "1")
	edge.reload(routing(toFirst.address, second.Address))
	sender.Send(Small.Message("2"))
	first.expectOnly(news, "2")
	second.expectOnly(news, "2")
	edge.AwaitLog("a route is up", 2)
	Equal(t, "the connections made", strings.Count(edge.Log(), "a route is up"), 2)

	kept := backlog(toFirst.address, "topic://news")
	edge.AwaitDepth(kept, 0)
	toFirst.fail()
	sender.Send(Small.Message("3"))
	edge.AwaitDepth(kept, 1)
	edge.reload(routing(second.Address))
	toFirst.heal()
	sender.Send(Small.Message("4"))
	second.expectOnly(news, "3", "4")
	first.expectOnly(news)
	Equal(t, "the removed target's backlog", edge.Queue(kept).Depth, 1)

	// Another spelling is the same target.
	edge.reload(routing("AMQP://"+toFirst.address+"/", second.Address))
	first.expectOnly(news, "3")
}

func TestAnUnfitTargetIsNamedOnce(t *testing.T) {
	t.Parallel()
	hub, edge := startNode(t, "hub", hosting("work")), startNode(t, "edge", "")
	toSelf, first, second := edge.wire(), hub.wire(), hub.wire()
	// The later of the two is heard first, and must give way.
	first.fail()
	edge.reload(routing(toSelf.address, first.address, second.address, otherProduct(t)))
	edge.AwaitLog("a route is up", 1)
	first.heal()
	causes := []string{
		"the target " + toSelf.address + " is this broker itself",
		"the targets " + first.address + " and " + second.address + " are the same broker",
		`the target is not a Towline broker: it calls itself \"other\"`,
	}
	for _, cause := range causes {
		edge.AwaitLog(cause, 1)
	}
	edge.Connect().Sender("work").Send(Small.Message("1"))
	hub.expectOnly("work", "1")
	for _, cause := range causes {
		Equal(t, cause, strings.Count(edge.Log(), cause), 1)
	}
}

func TestATargetThatSpeaksNoAMQPIsExplained(t *testing.T) {
	t.Parallel()
	web, silent, hub := answering(t, "HTTP/1.1 400 Bad Request\r\n\r\n"), answering(t, ""), startNode(t, "hub", "")
	edge := startNode(t, "edge", routing(web, silent, hub.HTTPAddress))
	edge.AwaitLog(web+` cause="the target is not a Towline broker, or its URL has the wrong scheme`, 1)
	edge.AwaitLog(silent+` cause="the target is stalled, or its URL has the wrong scheme`, 1)
	// An HTTP port gives either cause, by whose time is up first.
	edge.AwaitLog(hub.HTTPAddress+` cause="the target is `, 1)
}

// otherProduct serves AMQP as far as an open that offers nothing.
func otherProduct(t *testing.T) (address string) {
	return answering(t, "AMQP\x03\x01\x00\x00"+
		"\x00\x00\x00\x19\x02\x01\x00\x00\x00\x53\x40\xc0\x0c\x01\xa3\x09ANONYMOUS"+
		"\x00\x00\x00\x10\x02\x01\x00\x00\x00\x53\x44\xc0\x03\x01\x50\x00"+
		"AMQP\x00\x01\x00\x00"+
		"\x00\x00\x00\x15\x02\x00\x00\x00\x00\x53\x10\xc0\x08\x01\xa1\x05other")
}

// answering says the same on each connection, whatever it hears.
func answering(t *testing.T, answers string) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = io.WriteString(socket, answers)
			_, _ = io.Copy(io.Discard, socket)
			_ = socket.Close()
		}
	}()
	return listener.Addr().String()
}

func TestAPropertiesFile(t *testing.T) {
	t.Parallel()
	hub := startNode(t, "hub", "[limits]\nmax_message_size = '64KiB'\n"+hosting("work"))
	prices, private := hub.subscribe("prices"), hub.subscribe("private")
	edge := newNode(t, "edge", "msgsvc.properties")
	edge.configure("\ufeff# A site\r\nmsgsvc.router.targets = " + hub.Address + ", \r\nmsgsvc.router.topics: prices ,\\\r\n  rates\r\nmsgsvc.port=7\r\nmsgsvc.error.queue=\r\n")
	edge.start()
	Mentions(t, edge.Log(), `msgsvc.properties:5: the key \"msgsvc.port\" is ignored`, "are discarded")
	peer := edge.Connect()
	peer.Sender("topic://private").Send(Small.Message("private"))
	peer.Sender("topic://prices").Send(Small.Message("price"))
	peer.Sender("work").Send(Threshold.Message("too large"), Small.Message("1"))
	hub.expectOnly(prices, "price")
	hub.expectOnly("work", "1")
	hub.expectOnly(private)
	edge.AwaitRemoved(backlog(hub.Address, "queue://work"), "unroutable", 1)
	Mentions(t, edge.Log(), "discarded a message")
	Equal(t, "whether there is an error queue", edge.HasQueue("routing.errors"), false)
}

func TestBrokersStopCleanlyInTheMiddleOfATransfer(t *testing.T) {
	edge, hub, between := pair(t, "", hosting("work"))
	between.onward.dropAfter(int(Large) / 2)
	edge.Connect().Sender("work").Send(Large.Message("large"))
	between.awaitDrop(&between.onward)
	edge.Stop()
	between.lead("")
	hub.Stop()
	Equal(t, "the hub's files", hub.blobs(), nil)
	between.heal()
	hub.start()
	edge.start()
	hub.expectOnly("work", "large")
}
