package openwire

import (
	"testing"

	"github.com/towline-mq/towline/internal/openwire"
	. "github.com/towline-mq/towline/test/harness"
)

func TestWindowOpensOnceForEachMessage(t *testing.T) {
	broker := start(t, "")
	peer := broker.OpenWire()
	peer.Producer(work).Send(Labels("m", 10)...)
	consumer := peer.Consumer(work, 2)
	first := consumer.Expect("m1", "m2")
	expectInFlight(t, broker, peer, 2)

	peer.Post(consumer.Ack(openwire.AckDelivered, first...), consumer.Ack(openwire.AckDelivered, first...))
	second := consumer.Expect("m3", "m4")
	expectInFlight(t, broker, peer, 4)
	peer.Post(consumer.Ack(openwire.AckStandard, first...))
	expectInFlight(t, broker, peer, 2)

	peer.Post(consumer.Ack(openwire.AckPoison, second[0]), consumer.Ack(openwire.AckIndividual, second[1]))
	consumer.Expect("m5", "m6")
	expectInFlight(t, broker, peer, 2)
	broker.AwaitDepth("DLQ", 1)
}

func TestRangeThatHoldsUnseenMessagesFinishesOnlyItsEnds(t *testing.T) {
	broker := start(t, "")
	peer := broker.OpenWire()
	peer.Producer(work).Send("m1", "m2", "m3")
	consumer := peer.Consumer(work, 10)
	got := consumer.Expect("m1", "m2", "m3")
	peer.Do(consumer.Ack(openwire.AckStandard, got[2], got[0]))
	Check(t, consumer.TryClose(noneSeen))
	Equal(t, "the depth", broker.Queue("work").Depth, 1)
	peer.Consumer(work, 10).Expect("m2")
}

func TestRangeOfAClientThatSortsByPriorityFinishesNothingUnseen(t *testing.T) {
	broker := start(t, "")
	peer := broker.OpenWire()
	producer, consumer := peer.Producer(work), peer.Consumer(work, 10)
	var got []*openwire.Message
	for index, priority := range []int8{4, 9, 1, 4} {
		sent := producer.Stamp(WireText(Labels("m", 4)[index]))
		sent.Priority = priority
		peer.Do(sent)
		got = append(got, consumer.Next().Message)
	}
	peer.Do(consumer.Ack(openwire.AckStandard, got[1], got[0], got[3]))
	Check(t, consumer.TryClose(noneSeen))
	peer.Consumer(work, 10).Expect("m1", "m3")
}

func TestRangeWhoseCountAFailedListenerLeftShortIsFinished(t *testing.T) {
	broker := start(t, "")
	peer := broker.OpenWire()
	peer.Producer(work).Send("m1", "m2", "m3")
	consumer := peer.Consumer(work, 10)
	ack := consumer.Ack(openwire.AckStandard, consumer.Expect("m1", "m2", "m3")...)
	ack.Count--
	peer.Do(ack)
	Equal(t, "the depth", broker.Queue("work").Depth, 0)
}

func TestCloseCountsOnlyWhatTheApplicationHasHad(t *testing.T) {
	broker := start(t, "")
	peer := broker.OpenWire()
	peer.Producer(work).Send("m1", "m2", "m3")
	consumer := peer.Consumer(work, 10)
	consumer.Expect("m1", "m2", "m3")
	Check(t, consumer.TryClose(noneSeen))
	for round := range int32(3) {
		consumer = peer.Consumer(work, 10)
		first, second := consumer.Next(), consumer.Next()
		Equal(t, "the counts", []int32{first.RedeliveryCounter, second.RedeliveryCounter, consumer.Next().RedeliveryCounter}, []int32{round, round, 0})
		Check(t, consumer.TryClose(second.Message.ID.BrokerSequence))
	}
}

func TestMessageThatExpiresOnArrivalCountsAgainstNoEarlierOne(t *testing.T) {
	broker := start(t, Policy("work", "max_deliveries = 1"))
	peer := broker.OpenWire()
	peer.Producer(work).Send("unseen", "expired")
	consumer := peer.Consumer(work, 10)
	expired := consumer.Expect("unseen", "expired")[1]
	peer.Do(consumer.Ack(openwire.AckExpired, expired))
	Check(t, consumer.TryClose(expired.ID.BrokerSequence))
	peer.Consumer(work, 10).Expect("unseen")
}

func TestRollbackLeavesMessagesWithTheirConsumerAndCountsOnce(t *testing.T) {
	broker := start(t, "")
	peer := broker.OpenWire()
	peer.Producer(work).Send("m")
	consumer := peer.Consumer(work, 10)
	got := consumer.Expect("m")
	for range 3 {
		id := begin(peer)
		peer.Post(ackIn(id, consumer.Ack(openwire.AckStandard, got...)))
		peer.Do(step(id, openwire.Rollback), consumer.Ack(openwire.AckRedelivered, got...))
	}
	expectInFlight(t, broker, peer, 1)
	Equal(t, "the further frames", len(peer.Early()), 0)
	Check(t, consumer.TryClose(got[0].ID.BrokerSequence))
	Equal(t, "the count", counts(peer.Consumer(work, 10), 1), []int32{3})
}

func TestKillsRaiseTheCountNoFurtherThanOne(t *testing.T) {
	broker := start(t, "")
	broker.OpenWire().Producer(work).Send("m")
	var seen []int32
	for range 4 {
		seen = append(seen, counts(broker.OpenWire().Consumer(work, 10), 1)...)
		broker.Restart()
	}
	Equal(t, "the counts", seen, []int32{0, 1, 1, 1})
}

func TestPullIsAnsweredOnceAndLeavesNoCredit(t *testing.T) {
	broker := start(t, "")
	peer := broker.OpenWire()
	producer, consumer := peer.Producer(work), peer.Consumer(work, 0)
	pull := func(timeout int64) {
		peer.Post(&openwire.MessagePull{Consumer: consumer.Info.Consumer, Timeout: timeout})
	}
	for _, timeout := range []int64{-1, 20} {
		pull(timeout)
		Equal(t, "the message", consumer.Next().Message, nil)
	}
	producer.Send("m1", "m2", "m3")
	expectInFlight(t, broker, peer, 0)
	for index, timeout := range []int64{-1, 1, 0} {
		pull(timeout)
		consumer.Expect(Labels("m", 3)[index])
		expectInFlight(t, broker, peer, index+1)
	}
	pull(0)
	producer.Send("late")
	consumer.Expect("late")
}

func TestBrowserEndsWithANullWhateverItsPrefetch(t *testing.T) {
	broker := start(t, "")
	peer := broker.OpenWire()
	texts := Labels("m", 4)
	peer.Producer(work).Send(texts...)
	for _, prefetch := range []int32{0, 1, 2, 4, 500} {
		browser, err := peer.TryConsumer(openwire.ConsumerInfo{Destination: work, Browser: true, Prefetch: prefetch})
		Check(t, err)
		pull := &openwire.MessagePull{Consumer: browser.Info.Consumer, Timeout: -1}
		for _, text := range texts {
			peer.Post(pull)
			peer.Post(browser.Ack(openwire.AckStandard, browser.Expect(text)...))
		}
		peer.Post(pull)
		Equal(t, "the last message", browser.Next().Message, nil)
	}
	Equal(t, "the depth", broker.Queue("work").Depth, 4)
}

func TestEvictedConsumerIsClosedAndItsTransactionFails(t *testing.T) {
	broker := start(t, Policy("work", "hold_limit = '200ms'"))
	peer := broker.OpenWire()
	peer.Producer(work).Send("m")
	consumer := peer.Consumer(work, 1)
	got := consumer.Expect("m")
	Equal(t, "whether it is closed", Next[*openwire.ConsumerControl](peer).Close, true)
	Mentions(t, Next[*openwire.ConnectionError](peer).Exception.Text, "hold_limit")
	id := begin(peer)
	peer.Post(ackIn(id, consumer.Ack(openwire.AckStandard, got...)))
	throws(t, peer.TryDo(step(id, openwire.CommitOnePhase)), "javax.jms.TransactionRolledBackException")
	Equal(t, "the depth", broker.Queue("work").Depth, 1)
}

func TestWildcardConsumerCommitsMessagesOfADeletedQueue(t *testing.T) {
	for name, remade := range map[string]bool{"gone": false, "made again": true} {
		t.Run(name, func(t *testing.T) {
			broker := start(t, "")
			peer := broker.OpenWire()
			peer.Producer(WireQueue("jobs.a")).Send("doomed")
			consumer := peer.Consumer(WireQueue("jobs.*"), 10)
			got := consumer.Expect("doomed")
			_, err := broker.Run("queue", "delete", "jobs.a", "--yes")
			Check(t, err)
			other := "jobs.b"
			if remade {
				other = "jobs.a"
			}
			peer.Producer(WireQueue(other)).Send("sound")
			id := begin(peer)
			peer.Post(ackIn(id, consumer.Ack(openwire.AckStandard, append(got, consumer.Expect("sound")...)...)))
			peer.Do(step(id, openwire.CommitOnePhase))
			Equal(t, "the depth", broker.Queue(other).Depth, 0)
		})
	}
}
