package suite

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

func TestSelectorFindsAMatchAtAnyDepth(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		blues, red := Labels("blue", s.Scale(4000)), Property("colour", "red")
		producer := s.producer()
		producer.Send(s.Messages(blues, Property("colour", "blue"))...)
		producer.Send(s.Message("red1", red))

		// After a restart the selector must read the backlog from the disk.
		s.Restart()
		consumer := s.consumer(Selector("colour = 'red'"))
		consumer.Consume("red1")
		s.send(s.Message("red2", red))
		consumer.Consume("red2")
		s.AwaitDepth("work", len(blues))
		Equal(t, "messages in flight", s.Queue("work").InFlight, 0)
		s.consumer().Consume(blues...)
	})
}

func TestShortLivedConsumersEachFindTheirReply(t *testing.T) {
	s := start(t, "")
	ids := Labels("request", 5000)
	replies := Size(0).Messages(ids)
	for index, reply := range replies {
		reply.Properties.CorrelationID = ids[index]
	}
	s.send(replies...)
	peer := s.Connect()
	for index := len(ids) - 1; index >= 0; index -= 50 {
		consumer := peer.Receiver("work", Selector(fmt.Sprintf("JMSCorrelationID = '%s'", ids[index])))
		consumer.Consume(ids[index])
		consumer.Close()
	}
	s.AwaitDepth("work", 4900)
}

// tagged returns A1, B1, C1, A2 and so on, each with its letter as its tag.
func tagged(size Size, count int) (messages []*amqp.Message) {
	for number := 1; number <= count; number++ {
		for _, tag := range []string{"A", "B", "C"} {
			messages = append(messages, size.Message(fmt.Sprint(tag, number), Property("TAGS", tag)))
		}
	}
	return messages
}

func TestConsumersOfOneQueueSelectByTag(t *testing.T) {
	everySize(t, "", func(_ *testing.T, s scene) {
		count := s.Scale(200) / 2
		a, b := s.consumer(Selector("tag:A")), s.consumer(Selector("tag: B || b || D"))
		s.send(tagged(s.Size, count)...)
		a.Consume(Labels("A", count)...)
		b.Consume(Labels("B", count)...)
		s.AwaitDepth("work", count)
		s.consumer(Selector("tag:*")).Consume(Labels("C", count)...)
	})
}

func TestConsumerGroupHasOneFilterAndHoldsOnlyItsMatches(t *testing.T) {
	s := start(t, policy("filter_dialect = 'tag'"))
	const group = "topic://work::group"
	member := s.Connect().Receiver(group, Selector("A"), NoCredit)
	for _, other := range [][]ReceiverOption{{Selector("B")}, nil} {
		_, err := s.Connect().TryReceiver(group, other...)
		Refused(t, err, amqp.ErrCondResourceLocked, "filter")
	}
	s.Connect().Receiver(group, Selector("A"), NoCredit).Close()
	member.Close()

	s.Restart()
	s.Connect().Sender("topic://work").Send(tagged(s.Size, 100)...)
	Equal(t, "the depth", s.Queue("work::group").Depth, 100)
	s.Connect().Receiver(group, Selector("A")).Consume(Labels("A", 100)...)
}

func TestSelectorsWorkOnQueuesTopicsAndBrowsers(t *testing.T) {
	everySize(t, "", func(_ *testing.T, s scene) {
		messages := []*amqp.Message{
			s.Message("apple", Property("name", "apple"), Property("qty", int32(5))),
			s.Message("apricot", Property("name", "apricot"), Property("qty", 50.5), Property("note", "soft")),
			s.Message("nameless", Property("qty", int64(10))),
		}
		wanted := map[string][]string{
			"name LIKE 'ap_l%'":                      {"apple"},
			"name NOT IN ('apple', 'pear')":          {"apricot"},
			"qty BETWEEN 5 AND 10":                   {"apple", "nameless"},
			"note IS NULL AND JMSType <> 'nameless'": {"apple"},
		}
		peer, subscribers := s.Connect(), map[string]*Receiver{}
		for selector := range wanted {
			subscribers[selector] = peer.Receiver("topic://work", Selector(selector))
		}
		peer.Sender("topic://work").Send(messages...)
		peer.Sender("queue://work").Send(messages...)
		for selector, labels := range wanted {
			expect := func(receiver *Receiver) {
				receiver.Hold(labels...)
				receiver.ExpectNothing()
				receiver.Close()
			}
			expect(subscribers[selector])
			// One after the other, since a browser does not see what a consumer has taken.
			expect(peer.Receiver("queue://work", Selector(selector), Browser))
			expect(peer.Receiver("queue://work", Selector(selector)))
		}
	})
}

func TestMalformedSelectorFailsOnlyTheAttach(t *testing.T) {
	s := start(t, "")
	peer := s.Connect()
	for selector, words := range map[string][]string{
		"colour =":                  {"column 9", "expected"},
		"colour == 'red'":           {"column 8", "="},
		"colour = ‘red’":            {"column 10", "quote"},
		"TagA || TagB":              {"tag:"},
		"sql92: name > 'a'":         {"string"},
		strings.Repeat("(", 10_000): {"256", "nesting"},
	} {
		for _, address := range []string{"queue://work", "topic://work", "topic://work::group"} {
			_, err := peer.TryReceiver(address, Selector(selector))
			Refused(t, err, amqp.ErrCondInvalidField, words...)
			Equal(t, "times that it says so", strings.Count(err.Error(), "invalid filter"), 1)
		}
	}
	Equal(t, "a refused attach made its group", s.HasQueue("work::group"), false)
	peer.Sender("queue://work").Send(s.Message("m"))
	peer.Receiver("queue://work").Consume("m")
}

const longestFilter = 1 << 20

func TestLongestSelectorWorksAndALongerOneFailsOnlyTheAttach(t *testing.T) {
	s := start(t, "")
	ids := Labels(strings.Repeat("0", 95), 10_000)
	list := "id IN ('" + strings.Join(ids, "','") + "'"
	padded := func(length int) string { return list + strings.Repeat(" ", length-len(list)-1) + ")" }
	const group = "topic://work::group"
	_, err := s.Connect().TryReceiver(group, Selector(padded(longestFilter+1)))
	Refused(t, err, amqp.ErrCondInvalidField, "at most 1048576 bytes")
	s.subscribe(group, Selector(padded(longestFilter)))

	s.Restart()
	peer := s.Connect()
	for _, address := range []string{"topic://work", "queue://work"} {
		peer.Sender(address).Send(s.Message("unlisted", Property("id", "none")), s.Message("listed", Property("id", ids[9999])))
	}
	Equal(t, "the group's depth", s.Queue("work::group").Depth, 1)
	peer.Receiver(group, Selector(padded(longestFilter))).Consume("listed")

	receiver, err := Dial(t, s.Address).NewReceiver(Context(t), "queue://work", &client.ReceiverOptions{Selector: padded(longestFilter)})
	Check(t, err)
	delivery, err := receiver.Receive(Context(t))
	Check(t, err)
	Equal(t, "what the Go client selected", delivery.Subject, "listed")
}

func TestFiltersHaveBoundedMemory(t *testing.T) {
	s := start(t, limits("memory = '16MiB'"))
	sum := func(terms, result int) string { return strings.Repeat("n+", terms) + fmt.Sprint("n = ", result) }
	peer := s.Connect()
	_, err := peer.TryReceiver("work", Selector(sum(longestFilter/2-10, 0)))
	Refused(t, err, amqp.ErrCondResourceLimitExceeded, "filter", "limits.memory")

	first := peer.Receiver("topic://work", Selector(sum(10_000, 0)))
	accepted := 1
	for err = nil; err == nil; accepted++ {
		if accepted > 8 {
			t.Fatal("filters of a megabyte each have filled the memory")
		}
		_, err = s.Connect().TryReceiver("topic://work", Selector(sum(10_000, accepted)))
	}
	Refused(t, err, amqp.ErrCondResourceLimitExceeded, "filter", "limits.memory")
	peer.Sender("other").Send(s.Message("sent", Property("n", 1)))
	peer.Receiver("other", Selector("n = 1")).Consume("sent")
	first.Close()
	peer.Receiver("topic://work", Selector(sum(10_000, 0)))
}

func TestConsumerGroupKeepsItsBacklogWhenAPolicyLetsAConsumerReplaceItsFilter(t *testing.T) {
	s := start(t, policy("filter_dialect = 'tag'", "on_filter_change = 'replace'"))
	const group = "topic://work::group"
	publisher := s.Connect().Sender("topic://work")
	s.subscribe(group, Selector("A"))
	publisher.Send(tagged(s.Size, 1)...)
	member := s.Connect().Receiver(group, Selector("B"))
	publisher.Send(tagged(s.Size, 1)...)
	member.Consume("A1", "B1")
	member.ExpectNothing()
	s.AwaitLog(`msg="a consumer replaced a subscription's filter" subscription=work::group`, 1)
	_, err := s.Connect().TryReceiver(group, Selector("C"))
	Refused(t, err, amqp.ErrCondResourceLocked, "has consumers", "tag:B", "tag:C")
}

func TestDialectsCompareNumbersTheirOwnWay(t *testing.T) {
	s := start(t, "")
	peer := s.Connect()
	wanted := map[string][]string{
		"qty > 10":                             {"int", "double"},
		"jms: qty > 10":                        {"int", "double"},
		"convert_string_expressions: qty > 10": {"int", "double", "string"},
		"sql92: qty > 10":                      {"int", "string"},
	}
	subscribers := map[string]*Receiver{}
	for selector := range wanted {
		subscribers[selector] = peer.Receiver("topic://work", Selector(selector))
	}
	s.subscribe("topic://work::counting", Selector("sql92: qty > 10"))
	peer.Sender("topic://work").Send(s.Message("int", Property("qty", int32(20))), s.Message("double", Property("qty", 20.5)),
		s.Message("string", Property("qty", "20")), s.Message("none"))
	for selector, labels := range wanted {
		subscribers[selector].Consume(labels...)
		subscribers[selector].ExpectNothing()
	}
	Equal(t, "failed evaluations", s.Queue("work::counting").FilterFailures, 1)
}

func TestFilterCommandSaysWhyAMessageMissed(t *testing.T) {
	t.Parallel()
	for why, properties := range map[string][]string{"string": {"-p", "qty=20"}, "unknown": nil} {
		output, _ := Command(t, append([]string{"filter", "qty > 10"}, properties...)...).Output()
		Mentions(t, strings.ToLower(string(output)), "qty > 10", why)
	}
}

func TestGrayReleaseReachesOnlyItsConsumerGroup(t *testing.T) {
	everySize(t, policy("filter_dialect = 'sql92'"), func(t *testing.T, s scene) {
		const group = "topic://work::dev1"
		filter := Selector("gray is not null and gray = 'dev1'")
		s.subscribe(group, filter)
		publisher, grays := s.Connect().Sender("topic://work"), Labels("gray", 5)
		for _, label := range grays {
			publisher.Send(s.Message("plain"), s.Message(label, Property("gray", "dev1")))
		}
		Equal(t, "the depth", s.Queue("work::dev1").Depth, 5)
		s.Connect().Receiver(group, filter).Consume(grays...)
	})
}
