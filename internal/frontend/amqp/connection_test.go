package amqpfront_test

import (
	"bytes"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/gateway"
)

func TestEveryWayOfAuthenticatingConnects(t *testing.T) {
	b := start(t, setup{})
	for _, mechanism := range []goamqp.SASLType{nil, goamqp.SASLTypeAnonymous(), goamqp.SASLTypePlain("anyone", "anything")} {
		sender := must(b.session(&goamqp.ConnOptions{SASLType: mechanism}).NewSender(b.context(), "q", nil))
		check(sender.Send(b.context(), durable([]byte("hello")), nil))
	}
	b.expectQueue("q", "hello", "hello", "hello")
}

func TestSoleConnectionIsRefusedUntilTheFirstCloses(t *testing.T) {
	b := start(t, setup{})
	open := amqp.Open{ContainerID: "app", DesiredCapabilities: []amqp.Symbol{amqp.CapabilitySoleConnection}}
	first := b.dial().open(open)

	second := b.dial()
	open.MaxFrameSize, open.ChannelMax = 512, 1
	second.write([]byte(amqp.HeaderAMQP))
	second.frame(&open, &amqp.Begin{HandleMax: 1}, &amqp.Attach{Name: "early", Target: &amqp.Target{Address: "q"}})
	second.header(amqp.HeaderAMQP)
	if expect[*amqp.Open](second).Properties[amqp.PropertyEstablishmentFailed] == nil {
		t.Error("the open does not announce the refusal")
	}
	refusal := expect[*amqp.Close](second).Error
	second.expectCondition(refusal, amqp.ConditionInvalidField, "app")
	if refusal.Info["invalid-field"] != amqp.Symbol("container-id") {
		t.Errorf("got the info %v", refusal.Info)
	}

	first.frame(&amqp.Close{})
	expect[*amqp.Close](first)
	b.dial().open(open).begin()
}

func TestSoleConnectionMayAskToCloseTheExistingOne(t *testing.T) {
	b := start(t, setup{})
	open := amqp.Open{ContainerID: "app", DesiredCapabilities: []amqp.Symbol{amqp.CapabilitySoleConnection}}
	first := b.dial().open(open)
	open.Properties = amqp.Fields{amqp.PropertySolePolicy: uint32(1)}
	b.dial().open(open).begin()
	eviction := expect[*amqp.Close](first).Error
	first.expectCondition(eviction, amqp.ConditionResourceLocked, "container id")
	if eviction.Info["sole-connection-enforcement"] != true {
		t.Errorf("got the info %v", eviction.Info)
	}
}

func TestTemporaryDestinationsStateTheirTrueLifetime(t *testing.T) {
	p := start(t, setup{}).dial().open(amqp.Open{ContainerID: "app"})
	p.begin()
	const deleteOnNoMessages = uint64(0x2d)
	asked := amqp.Fields{amqp.PropertyLifetimePolicy: amqp.Described{Descriptor: deleteOnNoMessages, Value: []any{}}}
	p.frame(&amqp.Attach{Name: "replies", Role: amqp.Receiver, Source: &amqp.Source{Dynamic: true, DynamicNodeProperties: asked}})
	stated, _ := expect[*amqp.Attach](p).Source.DynamicNodeProperties[amqp.PropertyLifetimePolicy].(amqp.Described)
	if stated.Code() != amqp.DescriptorDeleteOnClose {
		t.Errorf("the answer has %v", stated)
	}
}

func TestBadInputCostsOnlyItsConnection(t *testing.T) {
	b := start(t, setup{})
	bystander := b.sender("q")
	frame := func(body string) string {
		return string([]byte{0, 0, byte((8 + len(body)) >> 8), byte(8 + len(body)), 2, 0, 0, 0}) + body
	}
	for name, each := range map[string]struct {
		input     string
		condition amqp.Symbol
	}{
		"oversized frame":      {"\x7f\xff\xff\xff\x02\x00\x00\x00", amqp.ConditionFramingError},
		"undersized frame":     {"\x00\x00\x00\x04\x02\x00\x00\x00", amqp.ConditionFramingError},
		"garbage":              {frame("\xff\xfe\xfd"), amqp.ConditionDecodeError},
		"size that lies":       {frame("\x00\x53\x12\xd0\x7f\xff\xff\xff\x00\x00\x00\x01"), amqp.ConditionDecodeError},
		"count that lies":      {frame("\x00\x53\x12\xd0\x00\x00\x00\x04\x7f\xff\xff\xff"), amqp.ConditionDecodeError},
		"deep nesting":         {frame(strings.Repeat("\x00", 5000)), amqp.ConditionDecodeError},
		"channel with nothing": {"\x00\x00\x00\x0c\x02\x00\x00\x07\x00\x53\x17\x45", amqp.ConditionIllegalState},
	} {
		t.Log(name)
		p := b.peer()
		p.write([]byte(each.input))
		p.expectCondition(expect[*amqp.Close](p).Error, each.condition, "")
		p.expectHangUp()
		check(p.socket.Close())
	}
	stranger := b.dial()
	stranger.write([]byte("GET / HTTP/1.1\r\n\r\n"))
	stranger.header(amqp.HeaderSASL)
	stranger.expectHangUp()
	truncated := b.peer()
	truncated.write([]byte("\x00\x00\x01\x00\x02\x00\x00\x00\x00\x53"))
	check(truncated.socket.Close())

	eventually(t, "only the bystander is left", func() bool { return b.connections() == 1 })
	check(bystander.Send(b.context(), durable([]byte("alive")), nil))
}

func TestFaultsEndOnlyTheirLinkOrSession(t *testing.T) {
	b := start(t, setup{})
	b.put("q", "held")
	p := b.peer()
	handle := p.receiver("q", 1)
	p.expectText("held")
	p.send(amqp.Transfer{Handle: handle}, encode("from a receiver"))
	p.expectCondition(expect[*amqp.Detach](p).Error, amqp.ConditionNotAllowed, "")

	p.receiver("q", 1)
	p.expectText("held")
	p.frame(p.flow(99, 0, 1, false))
	p.expectCondition(expect[*amqp.End](p).Error, amqp.ConditionUnattachedHandle, "")
	p.frame(&amqp.End{})
	p.begin()
	b.take(b.receiver("q", nil), "held", 2)
}

func TestSilentPeersAreDropped(t *testing.T) {
	onAFakeClock(t, setup{Options: gateway.Options{IdleTimeout: 300 * time.Millisecond}}, func(_ *testing.T, b *testBroker) {
		unused := b.dial()
		unused.write([]byte(amqp.HeaderSASL))
		unused.frame(&amqp.SASLInit{Mechanism: "ANONYMOUS"})
		unused.header(amqp.HeaderSASL)
		expect[*amqp.SASLMechanisms](unused)
		expect[*amqp.SASLOutcome](unused)

		mute, halfway, opened := b.dial(), b.dial(), b.peer()
		halfway.write([]byte(amqp.HeaderAMQP))
		opened.expectCondition(expect[*amqp.Close](opened).Error, amqp.ConditionResourceLimitExceeded, "idle timeout")
		mute.expectHangUp()
		halfway.expectHangUp()

		// The gap between SASL and open has outlasted them all.
		unused.open(amqp.Open{ContainerID: "late"}).begin()
	})
}

func TestHeartbeatsGoBothWays(t *testing.T) {
	const timeout = 500 * time.Millisecond
	onAFakeClock(t, setup{Options: gateway.Options{IdleTimeout: timeout}}, func(t *testing.T, b *testBroker) {
		p := b.dial().open(amqp.Open{ContainerID: "beating", IdleTimeoutMillis: 40})
		for began := time.Now(); time.Since(began) < 2*timeout; {
			if frame := p.next(); frame.Body != nil {
				t.Fatalf("got %+v", frame.Body)
			}
			p.frame(nil)
		}
		p.begin()
	})
}

func TestPeerThatNeverReadsIsDroppedAndLosesNothing(t *testing.T) {
	b := start(t, setup{Options: gateway.Options{IdleTimeout: time.Second}})
	const count = 300
	sender, body := b.sender("q"), bytes.Repeat([]byte("x"), 90<<10)
	for range count {
		check(sender.Send(b.context(), goamqp.NewMessage(body), nil))
	}
	p := b.peer()
	p.receiver("q", count)
	eventually(t, "the peer is dropped", func() bool {
		_, _ = p.socket.Write([]byte("\x00\x00\x00\x08\x02\x00\x00\x00"))
		return b.log.Contains("read nothing")
	})
	receiver, redelivered := b.receiver("q", &goamqp.ReceiverOptions{Credit: count}), 0
	for range count {
		got := must(receiver.Receive(b.context(), nil))
		if got.Header != nil && got.Header.DeliveryCount > 0 {
			redelivered++
		}
		check(receiver.AcceptMessage(b.context(), got))
	}
	if redelivered == 0 || redelivered > count/2 {
		t.Errorf("%d of %d are marked redelivered, want only what the socket took", redelivered, count)
	}
}

func TestCloseTellsPeersAndDoesNotWaitForThem(t *testing.T) {
	b := start(t, setup{})
	sender := b.sender("q")
	for range 200 {
		check(sender.Send(b.context(), goamqp.NewMessage(make([]byte, 90<<10)), nil))
	}
	attentive, deaf := b.peer(), b.peer()
	b.dial()
	deaf.receiver("q", 200)
	expect[*amqp.Transfer](deaf)
	b.listener.Close()
	attentive.expectCondition(expect[*amqp.Close](attentive).Error, amqp.ConditionConnectionForced, "stopping")
	if b.connections() != 0 {
		t.Error("connections outlive Close")
	}
}

func TestCloseIsAnsweredAfterTheSendsBeforeIt(t *testing.T) {
	b := start(t, setup{})
	p := b.peer()
	handle := p.sender("q")
	p.send(amqp.Transfer{Handle: handle}, encode(largeText(300<<10)))
	p.send(amqp.Transfer{Handle: handle}, encode("small"))
	p.frame(&amqp.Close{})
	if socket, ok := p.socket.(*net.TCPConn); ok {
		check(socket.CloseWrite())
	}
	for {
		if closing, ok := p.next().Body.(*amqp.Close); ok && closing.Error == nil {
			break
		}
	}
	b.expectQueue("q", largeText(300<<10), "small")
}

// faultyListener fails at first, and then yields sockets that panic at a marker.
type faultyListener struct {
	net.Listener
	failures atomic.Int32
}

func (l *faultyListener) Accept() (net.Conn, error) {
	if l.failures.Add(-1) >= 0 {
		return nil, errors.New("too many open files")
	}
	socket, err := l.Listener.Accept()
	return faultySocket{socket}, err
}

type faultySocket struct{ net.Conn }

func (s faultySocket) Read(data []byte) (int, error) {
	count, err := s.Conn.Read(data)
	if bytes.Contains(data[:count], []byte("break the reader")) {
		panic("in the reader")
	}
	return count, err
}

func (s faultySocket) Write(data []byte) (int, error) {
	if bytes.Contains(data, []byte("break the writer")) {
		panic("in the writer")
	}
	return s.Conn.Write(data)
}

func TestAcceptErrorsAndPanicsAreSurvived(t *testing.T) {
	b := start(t, setup{listen: func(plain net.Listener) net.Listener {
		listener := &faultyListener{Listener: plain}
		listener.failures.Store(3)
		return listener
	}})
	b.put("q", "held")
	for _, marker := range []string{"break the reader", "break the writer"} {
		p := b.peer()
		p.receiver("q", 1)
		p.expectText("held")
		p.frame(&amqp.Attach{Name: marker, Handle: 7, Target: &amqp.Target{}})
		p.expectHangUp()
	}
	b.take(b.receiver("q", nil), "held", 2)
	if !b.log.Contains("in the reader") || !b.log.Contains("in the writer") {
		t.Error("the panics are not logged")
	}
}
