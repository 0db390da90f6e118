package stompfront

import (
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/stomp"
)

// frameOf makes a frame from lines of name:value.
func frameOf(command stomp.Command, lines ...string) *stomp.Frame {
	frame := &stomp.Frame{Command: command, ContentLength: stomp.NoLength}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		frame.Headers = append(frame.Headers, stomp.Header{Name: name, Value: value})
	}
	return frame
}

func queueNamed(name string) broker.Address { return broker.Address{Kind: broker.Queue, Name: name} }
func topicNamed(name string) broker.Address { return broker.Address{Kind: broker.Topic, Name: name} }

type queuesByDefault struct{}

func (queuesByDefault) DefaultKind(broker.Address) broker.Kind { return broker.Queue }

func requireRefusal(t *testing.T, refusal *broker.Error, code broker.Code, text string) {
	t.Helper()
	if refusal == nil || refusal.Code != code || !strings.Contains(refusal.Text, text) {
		t.Errorf("got %#v, want code %d and %q", refusal, code, text)
	}
}

func TestDestinationsAreReadAndWritten(t *testing.T) {
	group := broker.Address{Kind: broker.Topic, Name: "t", Group: "g"}
	for _, c := range []struct {
		text    string
		want    destination
		written string
	}{
		{"/queue/q", destination{Address: queueNamed("q")}, "/queue/q"},
		{"q", destination{Address: queueNamed("q")}, "/queue/q"},
		{"queue://a/b", destination{Address: queueNamed("a/b")}, "/queue/a/b"},
		{"/queue/a*b", destination{Address: queueNamed("a*b")}, "/queue/a*b"},
		{"/topic/a.*.>", destination{Address: topicNamed("a.*.>")}, "/topic/a.*.>"},
		{"topic://a.#", destination{Address: topicNamed("a.#")}, "/topic/a.#"},
		{"/queue/a,/topic/b", destination{Address: broker.Address{Kind: broker.Queue, Composite: true, Name: "a,topic://b"}}, "/queue/a,/topic/b"},
		{"t::g", destination{Address: group}, "/topic/t::g"},
		{"/topic/t::g", destination{Address: group}, "/topic/t::g"},
		{"/temp-queue/x", destination{queueNamed("x"), true}, "/temp-queue/x"},
		{"/temp-topic/x", destination{topicNamed("x"), true}, "/temp-topic/x"},
		{"/remote-temp-queue/$temp.1", destination{Address: queueNamed("$temp.1")}, "/remote-temp-queue/$temp.1"},
		{"/remote-temp-topic/$temp.1", destination{Address: topicNamed("$temp.1")}, "/remote-temp-topic/$temp.1"},
	} {
		got, refusal := destinationOf(frameOf(stomp.Send, "destination:"+c.text), queuesByDefault{})
		if refusal != nil || got != c.want || got.String() != c.written {
			t.Errorf("%s: got %#v, written %s, %v", c.text, got, got, refusal)
		}
	}
}

func TestRoutingTypeDecidesOnlyABareName(t *testing.T) {
	for _, c := range []struct {
		frame *stomp.Frame
		want  broker.Address
	}{
		{frameOf(stomp.Send, "destination:n", "destination-type:MULTICAST"), topicNamed("n")},
		{frameOf(stomp.Send, "destination:n", "destination-type:ANYCAST", "subscription-type:MULTICAST"), queueNamed("n")},
		{frameOf(stomp.Send, "destination:/queue/n", "destination-type:MULTICAST"), queueNamed("n")},
		{frameOf(stomp.Subscribe, "destination:n.*", "subscription-type:MULTICAST"), topicNamed("n.*")},
		{frameOf(stomp.Subscribe, "destination:n", "destination-type:MULTICAST"), queueNamed("n")},
	} {
		if got, refusal := destinationOf(c.frame, queuesByDefault{}); refusal != nil || got.Address != c.want {
			t.Errorf("%v: got %v, %v", c.frame, got, refusal)
		}
	}
	_, refusal := destinationOf(frameOf(stomp.Send, "destination:n", "destination-type:FANOUT"), queuesByDefault{})
	requireRefusal(t, refusal, broker.Invalid, "destination-type must be ANYCAST or MULTICAST")
}

func TestRefusedDestinations(t *testing.T) {
	for text, want := range map[string]string{
		"/queue/a?colour=red": "unknown option",
		"":                    "empty", "/topic/": "empty", "/temp-queue/": "empty", "/queue/a\nb": "control character",
		"/queue/t::g": "only topics", "/temp-topic/t::g": "consumer group",
	} {
		_, refusal := destinationOf(frameOf(stomp.Subscribe, "destination:"+text), queuesByDefault{})
		requireRefusal(t, refusal, broker.Invalid, want)
	}
	_, refusal := destinationOf(frameOf(stomp.Send, "destination:/remote-temp-queue/orders"), queuesByDefault{})
	requireRefusal(t, refusal, broker.NotFound, "not the name of a temporary queue")
	_, refusal = destinationOf(frameOf(stomp.Send), queuesByDefault{})
	requireRefusal(t, refusal, broker.Invalid, "SEND needs a destination")
}

func TestReplyToOfASend(t *testing.T) {
	for header, want := range map[string]destination{
		"other:x": {}, "reply-to:": {}, "reply-to:r": {Address: queueNamed("r")}, "reply-to:/temp-topic/r": {topicNamed("r"), true},
	} {
		if got, refusal := replyToOf(frameOf(stomp.Send, header, "destination-type:MULTICAST")); refusal != nil || got != want {
			t.Errorf("%s: got %#v, %v", header, got, refusal)
		}
	}
	_, refusal := replyToOf(frameOf(stomp.Send, "reply-to:a?b"))
	requireRefusal(t, refusal, broker.Invalid, "reply-to: the address")
}

func TestSubscribeOptionsThatTheBrokerLacks(t *testing.T) {
	_, limited := optionsOf(stomp.Headers{{Name: pendingLimitHeader, Value: "9"}}, topicNamed("t"))
	requireRefusal(t, limited, broker.Invalid, pendingLimitHeader+" is not supported: ")
	defaults := frameOf(stomp.Subscribe, "activemq.exclusive:false", "activemq.retroactive:false", "activemq.priority:0", pendingLimitHeader+":9")
	if _, refusal := optionsOf(defaults.Headers, queueNamed("q")); refusal != nil {
		t.Error(refusal)
	}
}
