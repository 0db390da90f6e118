package amqpfront_test

import (
	"math"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/route"
)

// The wire between brokers, as docs/routing.md gives it.
const (
	routeVersion  amqp.Symbol = "towline:route:1"
	routeReplies  amqp.Symbol = "towline:route:replies"
	routeLink     amqp.Symbol = "towline:route"
	routeFormat   uint32      = 0x546f7701
	advertAddress             = "$route"
)

// envelope returns what goes in front of a whole message with a short route header.
func envelope(header []byte) []byte { return append(append([]byte{byte(len(header))}, header...), 0) }

// dialled has the broker dial the test, which plays its target as far as the broker's own links.
func (b *testBroker) dialled() *peer {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	socket, ended := must(net.Dial("tcp", listener.Addr().String())), make(chan error)
	target := &peer{t: b.t, socket: must(listener.Accept())}
	check(target.socket.SetDeadline(time.Now().Add(patience)))
	routes := route.Options{Name: "towline", Core: b.core, Gateway: b.gateway}
	go func() { ended <- routes.Forward(b.t.Context(), socket, route.Dialled{Target: "hub", Up: func() {}}) }()
	b.t.Cleanup(func() {
		_ = target.socket.Close()
		<-ended
	})
	target.header(amqp.HeaderAMQP)
	expect[*amqp.Open](target)
	target.write([]byte(amqp.HeaderAMQP))
	target.frame(&amqp.Open{ContainerID: "hub", MaxFrameSize: 1 << 20, ChannelMax: 100, OfferedCapabilities: []amqp.Symbol{routeVersion, routeReplies}})
	expect[*amqp.Begin](target)
	target.frame(&amqp.Begin{HasRemoteChannel: true, IncomingWindow: math.MaxInt32, OutgoingWindow: math.MaxInt32, HandleMax: 1000})
	expect[*amqp.Attach](target)
	expect[*amqp.Attach](target)
	return target
}

func TestABrokerThatDialsTakesOnlyRepliesFromItsTarget(t *testing.T) {
	b := start(t, setup{})
	b.put("private", "secret")
	hub, route := b.dialled(), []amqp.Symbol{routeLink}
	replies := "queue://$temp." + strings.Repeat("0", 20) + "-0"
	for name, attach := range map[string]amqp.Attach{
		"a lane for a queue":      {Role: amqp.Sender, Target: &amqp.Target{Address: "queue://private"}, DesiredCapabilities: route},
		"a lane for a topic":      {Role: amqp.Sender, Target: &amqp.Target{Address: "topic://news"}, DesiredCapabilities: route},
		"a sender":                {Role: amqp.Sender, Target: &amqp.Target{Address: replies}},
		"an anonymous sender":     {Role: amqp.Sender, Target: &amqp.Target{}},
		"a consumer":              {Role: amqp.Receiver, Source: &amqp.Source{Address: "private"}},
		"a listener for adverts":  {Role: amqp.Receiver, Source: &amqp.Source{Address: advertAddress}, DesiredCapabilities: route},
		"a link for return paths": {Role: amqp.Sender, Target: &amqp.Target{Address: advertAddress}, DesiredCapabilities: route},
		"a coordinator":           {Role: amqp.Sender, Coordinator: &amqp.Coordinator{}},
	} {
		if _, answer := hub.attach(attach); !answer.Refused() {
			t.Fatalf("%s was let in", name)
		}
		hub.expectCondition(expect[*amqp.Detach](hub).Error, amqp.ConditionNotAllowed, "only lanes for replies")
	}

	// On a lane for replies, a message cannot name any other destination.
	handle, answer := hub.attach(amqp.Attach{Role: amqp.Sender, Target: &amqp.Target{Address: replies}, DesiredCapabilities: route})
	if answer.Refused() {
		t.Fatal("a lane for replies was refused")
	}
	trail := strings.Repeat("\x00", 16) + "\x01" + strings.Repeat("h", 16) + "\x03hub\x00\x00"
	header := append([]byte{1, 0, 0, byte(len(trail))}, trail...)
	annotations, mapStart := amqp.BeginMap(amqp.AppendDescriptor(nil, amqp.DescriptorMessageAnnotations))
	annotations = amqp.EndMap(amqp.AppendString(amqp.AppendSymbol(annotations, "x-opt-towline-to"), "private"), mapStart, 1)
	payload := append(append(envelope(header), annotations...), dataSection("intruder")...)
	id := hub.send(amqp.Transfer{Handle: handle, MessageFormat: routeFormat}, payload)
	hub.expectCondition(hub.outcome(id).Error, amqp.ConditionDecodeError, "does not name a temporary destination")
	b.expectQueue("private", "secret")
}
