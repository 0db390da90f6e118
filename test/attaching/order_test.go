package attaching

import (
	"fmt"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestASubscriberGetsABareSendersMessagesWhicheverStartsFirst(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"foo::bar", "topic://foo"} {
		for _, senderFirst := range []bool{true, false} {
			t.Run(fmt.Sprint(source, senderFirst), func(t *testing.T) {
				s := start(t, "")
				var sender *Sender
				if senderFirst {
					sender = s.Connect().Sender("foo")
				}
				subscriber := s.Connect().Receiver(source)
				if !senderFirst {
					sender = s.Connect().Sender("foo")
				}
				sender.Send(Small.Message("named"))
				s.Connect().Sender("").Send(Small.Message("anonymous", To("foo")))
				subscriber.Consume("named", "anonymous")
				// A subscriber that may leave again leaves the sender its queue.
				Equal(t, "whether there is a queue", s.HasQueue("foo"), senderFirst && source == "topic://foo")
			})
		}
	}
}

func TestAQueueThatWasMeantKeepsItsBareSenders(t *testing.T) {
	t.Parallel()
	for name, mean := range map[string]func(shell){
		"declared":      func(s shell) { s.run("queue", "create", "foo") },
		"named":         func(s shell) { s.Connect().Sender("queue://foo").Close() },
		"consumed from": func(s shell) { s.Connect().Receiver("foo").Close() },
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, "")
			s.Connect().Sender("foo")
			mean(s)
			s.Restart()
			s.run("queue", "create", "foo::bar")
			s.run("send", "foo", "m")
			Equal(t, "the depths", []int{s.Queue("foo").Depth, s.Queue("foo::bar").Depth}, []int{1, 0})
		})
	}
}

func TestWhatWasSentBeforeTheFirstSubscriberStaysInTheQueue(t *testing.T) {
	s := start(t, "")
	s.run("send", "foo", "early")
	Equal(t, "what a browser sees", s.run("receive", "queue://foo", "--browse"), "early")
	s.Stop()
	s.Start()
	s.run("queue", "create", "foo::bar")
	s.run("send", "foo", "late")
	Equal(t, "what the group has", s.run("receive", "foo::bar"), "late")
	Equal(t, "what the queue has", s.run("receive", "foo"), "early")
	s.run("send", "foo", "later")
	Equal(t, "what the group has after that", s.run("receive", "foo::bar"), "later")
}

func TestATopicWithNoSubscriptionTakesNoSenderFromAQueue(t *testing.T) {
	s := start(t, "")
	sender := s.Connect().Sender("jobs")
	s.Connect().Receiver("topic://jobs").Close()
	sender.Send(Small.Message("1"))
	s.run("send", "topic://jobs", "unheard")
	s.Connect().Sender("jobs").Send(Small.Message("2"))
	s.Connect().Receiver("jobs").Consume("1", "2")
}

func TestANewQueueTakesNoRunningPublisherFromItsSubscribers(t *testing.T) {
	s := start(t, "")
	subscriber, sender := s.Connect().Receiver("events::g"), s.Connect().Sender("events")
	sender.Send(Small.Message("1"))
	s.Connect().Receiver("queue://events").Close()
	sender.Send(Small.Message("2"))
	subscriber.Consume("1", "2")
}
