package recovery

import (
	"fmt"
	"net/url"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestNamesThatNowMeanSomethingElseStayReachable(t *testing.T) {
	release := EarlierRelease(t)
	t.Parallel()
	const virtual = "Consumer.a.VirtualTopic.t"
	names := []string{"a,b", "q?consumer.exclusive=true", "ActiveMQ.Advisory.Queue", "activemq.management"}
	target, leadHub := FixedAddress(t)
	config := fmt.Sprintf("name = 'site'\nrouting.targets = [%q]\nrouting.topics = []\nqueue = [{name = %q}, {name = 'rescued'}", target, virtual)
	for _, name := range names {
		config += fmt.Sprintf(", {name = %q}", name)
	}
	s := &site{Broker: New(t, newPath(t), config+"]"), t: t}
	s.launch(release)
	peer := s.Connect()
	for _, name := range append(names, virtual, "far,away") {
		peer.Sender("queue://"+name).Send(Small.Message("received"), Small.Message("moved"))
	}
	for _, group := range []string{"p.>::g", "x,y::g", "same::same"} {
		peer.Receiver("topic://" + group).Close()
	}
	for _, topic := range []string{"p.a", "x,y", "same"} {
		peer.Sender("topic://" + topic).Send(Small.Message("old"))
	}
	s.Kill()

	s.Start()
	peer = s.Connect()
	for _, name := range names {
		Mentions(t, succeeds(t, "queue", "show", name, "--url", s.HTTPAddress), name)
		one := peer.Receiver("/queues/"+url.PathEscape(name), NoCredit)
		one.Grant(1)
		one.Consume("received")
		one.Close()
		s.operate("message", "move", name, "--to", "rescued", "--all", "--yes")
		Equal(t, "what is left to purge", s.Purge(name), 0)
		s.Delete(name)
	}
	s.operate("message", "move", "x,y::g", "--to", "rescued", "--all", "--yes")
	Equal(t, "the rescued messages", s.Queue("rescued").Depth, len(names)+1)

	for _, topic := range []string{"VirtualTopic.t", "p", "p.a", "same"} {
		peer.Sender("topic://" + topic).Send(Small.Message("new"))
	}
	peer.Receiver(virtual).Consume("received", "moved", "new")
	Equal(t, "the depth of a group that keeps its pattern", s.Queue("p.>::g").Depth, 2)
	peer.Receiver("topic://p.>::g").Consume("old", "new")
	peer.Receiver("same::same").Consume("old", "new")

	hub := Start(t, "name = 'hub'\nqueue = [{name = 'far,away'}]")
	leadHub(hub)
	hub.AwaitDepth("far,away", 2)
}
