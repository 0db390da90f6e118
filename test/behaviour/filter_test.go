package behaviour

import (
	"fmt"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestSelectorsChooseOnQueuesAndTopics(t *testing.T) {
	cases := []struct {
		selector string
		labels   []string
	}{
		{"name LIKE 'ap_l%'", []string{"apple"}},
		{"name NOT IN ('apple', 'pear')", []string{"apricot"}},
		{"name IS NULL OR JMSCorrelationID = 'c7'", []string{"apricot", "nameless"}},
		{"JMSPriority < 4 OR JMSType = 'apple'", []string{"apple", "nameless"}},
		{"sql92: weight IS NOT NULL AND weight > 9", []string{"apricot"}},
		{"tag: fresh || dried", []string{"apple", "apricot"}},
	}
	run(t, "", func(t *testing.T, s scene) {
		messages := []message{
			s.message("apple", property("name", "apple"), property("weight", "9"), tagged("fresh")),
			s.message("apricot", property("name", "apricot"), property("weight", "10"), tagged("dried"), correlated("c7")),
			s.message("nameless", tagged("tinned"), priority(1)),
		}
		both := s.connect()
		for index, each := range cases {
			t.Log("selecting", each.selector)
			name := fmt.Sprint("fruit", index)
			both.send(queue(name), messages...)
			both.subscribe(queue(name), selecting(each.selector)).consume(each.labels...)
			s.Await(name, func(left Destination) bool { return left.InFlight == 0 && left.Depth == len(messages)-len(each.labels) })

			subscriber := both.subscribe(topic(name), selecting(each.selector))
			both.send(topic(name), messages...)
			subscriber.consume(each.labels...)
			Equal(t, "messages that no subscriber took", s.Topic(name).Unrouted, len(messages)-len(each.labels))
		}
	})
}

func TestSelectorComparesTypedProperties(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		s.send(work, s.message("text", property("n", "7")), s.message("low", property("n", int32(5))), s.message("high", property("n", 7.5)))
		s.subscribe(work, selecting("n > 6")).consume("high")
	}, typedProperties)
}

func TestMalformedSelectorIsRefusedAndMakesNothing(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		_, err := s.connect().trySubscribe(topic("news::group"), selecting("colour ="))
		Fails(t, err, "invalid filter", "column 9")
		Equal(t, "the group exists", s.HasQueue("news::group"), false)
	})
}

func TestConsumerGroupKeepsItsFilter(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		group := topic("news::group")
		s.subscribe(group, selecting("tag:A")).close()
		_, err := s.connect().trySubscribe(group, selecting("tag:B"))
		Fails(t, err, "filter")
		s.send(topic("news"), s.message("b", tagged("B")), s.message("a", tagged("A")))
		Equal(t, "the depth", s.Queue("news::group").Depth, 1)
		s.subscribe(group, selecting("tag:A")).consume("a")
	})
}

func TestSelectorsOfActiveMQAndArtemis(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		subscriber := s.subscribe(topic("news.*"), selecting("JMSDestination = 'topic://news.b' AND AMQAddress = 'news.b'"))
		s.send(topic("news.a"), s.message("a"))
		s.send(topic("news.b"), s.message("b"))
		subscriber.consume("b")

		s.send(work, s.message("low", priority(1)), s.message("plain"), s.message("named", property("name", "apple")))
		s.subscribe(work, selecting("JMSDestination = 'queue://work' AND REGEX('p{2}', name)")).consume("named")
		s.subscribe(work, selecting("AMQPriority = 1 AND AMQDurable = 'DURABLE'")).consume("low")
		first := s.subscribe(work, selecting("NOT JMSRedelivered"))
		first.expect("plain")
		first.drop()
		s.subscribe(work, selecting("JMSXDeliveryCount = 2")).consume("plain")

		_, err := s.connect().trySubscribe(work, selecting("JMSActiveMQBrokerInTime > 0"))
		Fails(t, err, "JMSActiveMQBrokerInTime", "use JMSTimestamp")
	})
}
