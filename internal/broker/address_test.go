package broker_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
)

// spell writes each part of an address with its kind.
func spell(address broker.Address) string {
	var parts []string
	for _, part := range address.Parts() {
		text := part.Kind.String() + " " + part.Name
		if part.Group != "" {
			text += " group " + part.Group
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}

var readings = []struct {
	text string
	hint broker.Kind
	want string
}{
	{"a", broker.AnyKind, "destination a"},
	{"a,b,topic://c", broker.Queue, "queue a; queue b; topic c"},
	{" a , ,b,a,", broker.Topic, "topic a; topic b"},
	{"why?", broker.Queue, "queue why?"},
	{"a,", broker.Queue, "queue a"},
	{"topic://a,b", broker.AnyKind, "topic a; topic b"},
	{"topic://a,b", broker.Queue, "topic a; queue b"},
	{"/topic/a,b,/queue/c", broker.Queue, "topic a; topic b; queue c"},
	{"a,t::g,/queues/x%2Cy", broker.AnyKind, "destination a; topic t group g; queue x,y"},
	{"a::a", broker.Queue, "queue a"},
	{"queue://a::a", broker.AnyKind, "queue a"},
	{"topic://a::a", broker.Queue, "topic a group a"},
	{"a::a", broker.AnyKind, "destination a group a"},
	{"t::g", broker.Queue, "topic t group g"},
	{"a,b?consumer.selector=x+IN+(1,2)", broker.Queue, "queue a; queue b"},
	{"a?routing-type=MULTICAST", broker.Queue, "topic a"},
	{"a?max-consumers=-1&consumer.dispatchAsync=false&producer.windowSize=1024", broker.Queue, "queue a"},
	{"/queues/a,b?c", broker.AnyKind, "queue a,b?c"},
	{"/queues/ActiveMQ.Agent", broker.AnyKind, "queue ActiveMQ.Agent"},
	{"ActiveMQ.Agents", broker.Queue, "queue ActiveMQ.Agents"},
	{"jms.queue.a", broker.Queue, "queue jms.queue.a"},
}

func TestAddressesAreRead(t *testing.T) {
	for _, each := range readings {
		address, refusal := broker.ParseAddress(each.text, each.hint)
		if refusal != nil || spell(address) != each.want {
			t.Errorf("%q as a %v is %q, %v; want %q", each.text, each.hint, spell(address), refusal, each.want)
		}
	}
}

func TestOptionsAreRead(t *testing.T) {
	const text = "q?consumer.exclusive=TRUE&consumer-priority=-3&consumer.prefetchSize=0&consumer.noLocal=true&consumer.selector=a%3D1&last-value=true&exclusive=true"
	address, refusal := broker.ParseAddress(text, broker.Queue)
	if refusal != nil {
		t.Fatal(refusal)
	}
	if want := (broker.ConsumerOptions{Selector: "a=1", Exclusive: true, NoLocal: true, Priority: -3, Prefetch: 1}); *address.Consumer != want {
		t.Errorf("the consumer's options are %+v", *address.Consumer)
	}
	if want := (broker.QueueOptions{LastValueKey: broker.DefaultLastValueKey, Exclusive: true}); *address.Wants != want {
		t.Errorf("the queue's options are %+v", *address.Wants)
	}
}

func TestRefusalsNameTheRemedy(t *testing.T) {
	var many []string
	for index := range broker.MaxParts + 1 {
		many = append(many, fmt.Sprint(index))
	}
	for text, want := range map[string]string{
		",": "empty", "?exclusive=true": "empty", "a,$temp.x": "on its own", strings.Join(many, ","): "100 parts",
		strings.Repeat("a,", broker.MaxAddressLength): "the limit is", "queue://a::b": "one name",
		"q?exclusiv=true": "unknown option", "q?exclusive": "true or false", "q?consumer.selector=100%": "%25",
		"q?consumer.prefetchSize=-1": "whole number", "q?consumer-priority=high": "whole number", "q?last-value-key=": "property",
		"q?non-destructive=true": "browser", "q?max-consumers=1": "exclusive=true", "t?consumer.retroactive=1": "true or false",
		"a,ActiveMQ.Advisory.Queue": "HTTP API", "topic://ActiveMQ.Statistics.Broker": "/metrics", "ActiveMQ.Agent": "towline command",
		"ActiveMQ.Scheduler.Management": "HTTP API", "activemq.management": "HTTP API", "activemq.notifications::g": "HTTP API",
		"jms.queue.activemq.management": "HTTP API", "VirtualTopic.Mirror.q": "composite", "temp-queue://x": "dynamic", "/temp-topic/x": "dynamic",
		"Consumer.A.VirtualTopic.Mirror.q": "composite", "q?enabled=false": "send permission",
	} {
		if _, refusal := broker.ParseAddress(text, broker.AnyKind); refusal == nil || !strings.Contains(refusal.Text, want) {
			t.Errorf("%.60q: got %v, want %q", text, refusal, want)
		}
	}
}

func TestVirtualTopicOf(t *testing.T) {
	for queue, want := range map[string]string{
		"Consumer.A.VirtualTopic.T": "VirtualTopic.T", "Consumer.A.VirtualTopic.>": "VirtualTopic.>", "Consumer.A.VirtualTopic.T.>": "VirtualTopic.T.#",
		"Consumer.*.VirtualTopic.T": "", "Consumer.A.B.VirtualTopic.T": "", "Consumer.A.VirtualTopic": "", "VirtualTopic.T": "",
	} {
		if got := broker.VirtualTopicOf(queue); got != want {
			t.Errorf("%q takes %q, want %q", queue, got, want)
		}
	}
}

func TestAPlainAddressAllocatesNothing(t *testing.T) {
	if count := testing.AllocsPerRun(100, func() { _, _ = broker.ParseAddress("/queue/accounts", broker.AnyKind) }); count != 0 {
		t.Errorf("%v allocations", count)
	}
}

func TestTheMigrationGuideHasEveryOption(t *testing.T) {
	guide, err := os.ReadFile("../../docs/migrating.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range broker.OptionNames() {
		if !strings.Contains(string(guide), "`"+name+"`") {
			t.Errorf("the option %s is missing", name)
		}
	}
}

// Permissions are checked at the parts as they are read with no kind, so their names must not depend on it.
func FuzzParseAddress(f *testing.F) {
	for _, each := range readings {
		f.Add(each.text, uint8(each.hint))
	}
	f.Fuzz(func(t *testing.T, text string, kind uint8) {
		address, refusal := broker.ParseAddress(text, broker.Kind(kind%3))
		if refusal != nil {
			return
		}
		parts, kindless := address.Parts(), broker.Address{Name: address.Name, Composite: address.Composite}
		sameName := func(a, b broker.Address) bool { return a.Name == b.Name }
		if len(parts) > broker.MaxParts || !slices.EqualFunc(parts, kindless.Parts(), sameName) || parts[0].Name != address.FirstName() {
			t.Fatalf("%q has the parts %q, and with no kind %q", text, spell(address), spell(kindless))
		}
		for _, part := range parts {
			if refusal := broker.CheckName("name", part.Name); refusal != nil || strings.Contains(part.Name, broker.GroupSeparator) {
				t.Fatalf("%q has the part %q: %v", text, part.Name, refusal)
			}
		}
	})
}
