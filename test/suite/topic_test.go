package suite

import (
	"slices"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestEachSubscriberGetsWhatIsSentWhileItListens(t *testing.T) {
	everySize(t, "", func(_ *testing.T, s scene) {
		publisher := s.Connect().Sender("topic://news")
		early := s.Connect().Receiver("topic://news")
		publisher.Send(s.Message("m1"))
		late := s.Connect().Receiver("topic://news")
		publisher.Send(s.Message("m2"), s.Message("m3"))
		early.Consume("m1", "m2", "m3")
		late.Consume("m2", "m3")

		late.Close()
		publisher.Send(s.Message("m4"))
		again := late.Peer.Receiver("topic://news")
		publisher.Send(s.Message("m5"))
		again.Consume("m5")
		early.Consume("m4", "m5")
	})
}

func TestConsumerGroupsShareAndOutliveTheirConsumers(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		const billing, audit = "topic://prices::billing", "topic://prices::audit"
		first, second := s.Connect().Receiver(billing), s.Connect().Receiver(billing)
		s.subscribe(audit)
		publisher := s.Connect().Sender("topic://prices")
		publisher.Send(s.Message("m1"), s.Message("m2"))
		Equal(t, "what the group got", slices.Sorted(slices.Values(append(first.Take(1), second.Take(1)...))), []string{"m1", "m2"})
		first.Close()
		second.Close()
		publisher.Send(s.Message("m3"))

		s.Restart()
		peer := s.Connect()
		peer.Receiver(billing).Consume("m3")
		s.AwaitDepth("prices::billing", 0)
		Equal(t, "the other group's depth", s.Queue("prices::audit").Depth, 3)
		auditor := peer.Receiver(audit)
		auditor.Consume("m1", "m2", "m3")

		s.Delete("prices::audit")
		Refused(t, auditor.ExpectEnd(), amqp.ErrCondResourceDeleted)
		Equal(t, "the deleted group exists", s.HasQueue("prices::audit"), false)
	})
}

func TestDurableSubscriptionBelongsToItsClient(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		subscribe := func(client string) *Receiver {
			return Connect(t, s.Address, &amqp.ConnOptions{ContainerID: client}).Receiver("topic://news", func(o *amqp.ReceiverOptions) {
				o.Name, o.SourceDurability, o.SourceExpiryPolicy = "digest", amqp.DurabilityUnsettledState, amqp.ExpiryPolicyNever
			})
		}
		subscribe("reader").Peer.Close()
		s.Connect().Sender("topic://news").Send(s.Message("missed"))

		s.Restart()
		stranger := subscribe("stranger")
		stranger.ExpectNothing()
		reader := subscribe("reader")
		reader.Consume("missed")

		// go-amqp closes a link for good, which unsubscribes.
		reader.Close()
		stranger.Close()
		s.Connect().Sender("topic://news").Send(s.Message("unheard"))
		Equal(t, "unrouted messages", s.Topic("news").Unrouted, 1)
	})
}

func TestSubscriberThatNeverReadsDelaysOnlyItself(t *testing.T) {
	everySize(t, "", func(_ *testing.T, s scene) {
		proxy := s.Proxy()
		proxy.Connect().Receiver("topic://news::deaf")
		proxy.ToClient.StallAfter(0)
		live := s.Connect().Receiver("topic://news")
		labels := Labels("m", s.Scale(1000))
		s.Connect().Sender("topic://news").Send(s.Messages(labels)...)
		live.Consume(labels...)
		proxy.Cut()
		s.AwaitConsumers("news::deaf", 0)
		s.Connect().Receiver("topic://news::deaf").Consume(labels...)
	})
}

func TestDeepOfflineSubscriptionDrainsBesideLiveTraffic(t *testing.T) {
	s := start(t, "")
	const size, rounds, perRound = Size(0), 20, 1000
	s.subscribe("topic://news::offline")
	backlog := Labels("old", rounds*perRound)
	s.Connect().Sender("topic://news").Send(size.Messages(backlog)...)

	s.Restart()
	Equal(t, "the backlog", s.Queue("news::offline").Depth, len(backlog))
	publisher, live := s.Connect().Sender("topic://news"), s.Connect().Receiver("topic://news")
	draining := s.Connect().Receiver("topic://news::offline")
	fresh := Labels("new", rounds)
	for round, label := range fresh {
		publisher.Send(size.Message(label))
		live.Consume(label)
		draining.Consume(backlog[round*perRound:][:perRound]...)
	}
	draining.Consume(fresh...)
	s.AwaitDepth("news::offline", 0)
}
