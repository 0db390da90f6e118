package suite

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

// oneEach returns a message for each group, labelled with the group's name.
func oneEach(size Size, groups []string, options ...Option) []*amqp.Message {
	messages := make([]*amqp.Message, len(groups))
	for index, group := range groups {
		messages[index] = size.Message(group, append(options, Group(group))...)
	}
	return messages
}

// owners accepts count messages, and returns the index of the consumer that got each label.
func owners(t *testing.T, count int, consumers ...*Receiver) map[string]int {
	t.Helper()
	found := map[string]int{}
	Eventually(t, func() error {
		for index, consumer := range consumers {
			for len(found) < count {
				delivery := consumer.Poll()
				if delivery == nil {
					break
				}
				if _, repeated := found[delivery.Label]; repeated {
					t.Fatalf("%s came twice", delivery.Label)
				}
				found[delivery.Label] = index
				delivery.Accept()
			}
		}
		if len(found) < count {
			return fmt.Errorf("only %d of %d messages came", len(found), count)
		}
		return nil
	})
	return found
}

func share(owners map[string]int, consumer int) (count int) {
	for _, owner := range owners {
		if owner == consumer {
			count++
		}
	}
	return count
}

func isFirst(delivery *Delivery) bool {
	return delivery.ApplicationProperties["JMSXGroupFirstForConsumer"] == true
}

func TestGroupsBindInTurnAndStay(t *testing.T) {
	everywhere(t, "", func(t *testing.T, s scene) {
		consumers, producer, groups := []*Receiver{s.consumer(), s.consumer()}, s.producer(), Labels("g", 4)
		producer.Send(oneEach(s.Size, groups)...)
		bound := owners(t, 4, consumers...)
		Equal(t, "the first consumer's groups", share(bound, 0), 2)
		slices.Reverse(groups)
		producer.Send(oneEach(s.Size, groups)...)
		Equal(t, "the owners", owners(t, 4, consumers...), bound)
	})
}

func TestStuckGroupHoldsUpNoOtherMessage(t *testing.T) {
	everywhere(t, "", func(_ *testing.T, s scene) {
		stuck, producer := s.consumer(Prefetch(1)), s.producer()
		backlog := Labels("a", s.Scale(5000))
		producer.Send(s.Messages(backlog, Group("A"))...)
		head := stuck.Expect("a1")
		producer.Send(s.Message("b", Group("B")), s.Message("ungrouped"))
		other := s.consumer()
		other.Consume("b", "ungrouped")
		other.ExpectNothing()
		head.Accept()
		stuck.Consume("a2")
	})
}

func TestNewcomerGetsNewGroupsAndWithRebalancingItsShare(t *testing.T) {
	t.Parallel()
	for _, rebalance := range []bool{false, true} {
		t.Run(fmt.Sprint("rebalance=", rebalance), func(t *testing.T) {
			queueAndSubscription(t, policy(fmt.Sprint("group_rebalance = ", rebalance)), func(t *testing.T, s scene) {
				first, producer, old := s.consumer(), s.producer(), Labels("old", 100)
				producer.Send(s.Message("a1", Group("A")))
				held := first.Expect("a1")
				producer.Send(oneEach(s.Size, old)...)
				first.Consume(old...)
				s.AwaitDepth(s.queue, 1)

				second := s.consumer()
				producer.Send(s.Message("a2", Group("A")))
				first.Consume("a2")
				producer.Send(oneEach(s.Size, old)...)
				moved := share(owners(t, 100, first, second), 1)
				if (rebalance && (moved < 45 || moved > 55)) || (!rebalance && moved != 0) {
					t.Fatalf("%d of 100 groups moved to the newcomer", moved)
				}
				producer.Send(oneEach(s.Size, Labels("new", 10))...)
				Equal(t, "the newcomer's share of new groups", share(owners(t, 10, first, second), 1), 5)
				held.Accept()
			})
		})
	}
}

func TestGroupMovesOnlyWhenItsOwnerHasLeft(t *testing.T) {
	everywhere(t, "", func(t *testing.T, s scene) {
		first := s.consumer(NoCredit)
		first.Grant(3)
		s.send(s.Messages(Labels("a", 4), Group("A"))...)
		held := first.Hold("a1", "a2", "a3")
		Equal(t, "first for the consumer", []bool{isFirst(held[0]), isFirst(held[1])}, []bool{true, false})
		held[0].Accept()
		second := s.consumer()
		second.ExpectNothing()

		first.Peer.RoundTrip()
		first.Peer.Crash()
		held = second.Hold("a2", "a3", "a4")
		Equal(t, "first for the new owner", []bool{isFirst(held[0]), isFirst(held[1])}, []bool{true, false})
	})
}

func TestGroupClosesOnceItsClosingMessageIsSettled(t *testing.T) {
	everywhere(t, "", func(t *testing.T, s scene) {
		first, producer := s.consumer(NoCredit), s.producer()
		first.Grant(2)
		producer.Send(s.Message("a1", Group("A")), s.Message("a2", Group("A"), ClosesGroup), s.Message("a3", Group("A")))
		held := first.Hold("a1", "a2")
		second := s.consumer()
		second.ExpectNothing()
		held[1].Accept()
		first.Peer.Sync()
		second.ExpectNothing()
		held[0].Accept()
		Equal(t, "first for the new owner", isFirst(second.Expect("a3")), true)
	})
}

func TestPriorityChoosesAmongGroupsAndNeverWithinOne(t *testing.T) {
	everywhere(t, "", func(_ *testing.T, s scene) {
		s.send(s.Message("a1", Group("A"), Priority(1)), s.Message("a2", Group("A"), Priority(9)), s.Message("b1", Group("B"), Priority(5)))
		s.consumer().Consume("b1", "a1", "a2")
	})
}

func TestDelayedOrUnselectedHeadHoldsBackItsOwnGroup(t *testing.T) {
	everySize(t, "", func(_ *testing.T, s scene) {
		red, blue := Property("colour", "red"), Property("colour", "blue")
		consumer := s.consumer(Selector("colour = 'red'"))
		s.send(s.Message("a1", Group("A"), red, Delay(time.Hour)), s.Message("a2", Group("A"), red),
			s.Message("b1", Group("B"), blue), s.Message("b2", Group("B"), red), s.Message("c1", Group("C"), red))
		consumer.Consume("c1")
		consumer.ExpectNothing()
		s.consumer().Consume("b1", "b2")
	})
}

func TestBindingOutlastsAFloodOfOtherGroups(t *testing.T) {
	queueAndSubscription(t, policy("max_exact_groups = 16"), func(t *testing.T, s scene) {
		const size = Size(0)
		first, producer := s.consumer(Prefetch(1)), s.producer()
		producer.Send(s.Message("a1", Group("A")))
		held := first.Expect("a1")
		second, flood := s.consumer(), Labels("g", 5000)
		producer.Send(oneEach(size, flood)...)
		second.Consume(flood...)
		s.AwaitRemoved(s.queue, "acknowledged", len(flood))
		if groups := s.Queue(s.queue).Groups; groups > 16 {
			t.Fatalf("%d groups are tracked one by one", groups)
		}

		producer.Send(s.Message("a2", Group("A")))
		second.ExpectNothing()
		held.Accept()
		first.Consume("a2")
	})
}

func TestHashedGroupsKeepTheirOwnersWhenExactSlotsAreFreed(t *testing.T) {
	queueAndSubscription(t, policy("max_exact_groups = 2", "group_buckets = 8"), func(t *testing.T, s scene) {
		consumers, producer := []*Receiver{s.consumer(), s.consumer(), s.consumer()}, s.producer()
		exact, hashed := Labels("exact", 2), Labels("hashed", 40)
		producer.Send(oneEach(s.Size, exact)...)
		owners(t, len(exact), consumers...)
		producer.Send(oneEach(s.Size, hashed)...)
		bound := owners(t, len(hashed), consumers...)
		for index := range consumers {
			if share(bound, index) == 0 {
				t.Fatalf("consumer %d has no hashed group", index)
			}
		}

		closing := slices.Concat(exact, hashed[:5])
		producer.Send(oneEach(s.Size, closing, ClosesGroup)...)
		owners(t, len(closing), consumers...)
		s.AwaitDepth(s.queue, 0)
		open := hashed[5:]
		slices.Reverse(open)
		producer.Send(oneEach(s.Size, open)...)
		for group, owner := range owners(t, len(open), consumers...) {
			Equal(t, "the owner of "+group, owner, bound[group])
		}
	})
}

func TestExclusiveQueueHasOneConsumerAndStandbys(t *testing.T) {
	everywhere(t, policy("exclusive = true"), func(_ *testing.T, s scene) {
		active, second, third := s.consumer(Prefetch(2)), s.consumer(), s.consumer()
		s.send(s.Message("m1"), s.Message("m2", Group("A")), s.Message("m3", Group("B")), s.Message("m4"))
		active.Hold("m1", "m2")
		second.ExpectNothing()
		active.Peer.Crash()
		second.Consume("m1", "m2", "m3")
		second.Expect("m4")
		third.ExpectNothing()
		second.Close()
		third.Consume("m4")
	})
}

func TestBadGroupNamesAreRefused(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		longest := strings.Repeat("g", 256)
		for _, bad := range []Option{Group(longest + "g"), Ordering(longest + "g")} {
			Refused(t, s.producer().TrySend(s.Message("bad", bad)), amqp.ErrCondInvalidField, "256")
		}
		Refused(t, s.producer().TrySend(s.Message("bad", Property("JBM_ORDERING_GROUP_ID", int32(7)))), amqp.ErrCondInvalidField, "string")
		s.send(s.Message("good", Group(longest), Ordering(longest)))
		s.consumer().Consume("good")
	})
}
