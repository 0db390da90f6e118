package engine_test

import (
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func (f *floor) replayer() *taker { return f.taker(100, "", engine.ConsumerOptions{Replays: true}) }

// rollBackAndReplay does what a client does that keeps what it rolls back.
func (k *taker) rollBackAndReplay(numbers ...int) {
	transaction := k.Begin(k.client, 0)
	k.say(engine.Settlement{Transaction: transaction, Kept: true}, numbers...)
	k.Rollback(transaction, nil, 0)
	k.say(engine.Settlement{Outcome: queue.Replay}, numbers...)
}

func (k *taker) expectCounts(number int, deliveries, failures uint32) {
	k.Helper()
	if got := k.deliveries[number]; got.Deliveries != deliveries || got.Failures != failures {
		k.Fatalf("message %d has %d deliveries and %d failures, want %d and %d", number, got.Deliveries, got.Failures, deliveries, failures)
	}
}

func TestEachReplayCountsOnceHoweverItsConsumerEnds(t *testing.T) {
	for _, how := range []engine.Departure{engine.Orderly, engine.Interrupted, engine.Lost} {
		rules := policy.Default()
		rules.RetryDelay = time.Minute
		f := newFloor(t, rules)
		first := f.replayer()
		f.send("red", nil, 1)
		first.expect(1)
		second := f.replayer()
		for range 3 {
			first.rollBackAndReplay(1)
		}
		f.expectCause(queue.InFlight)
		f.Reached(first.at, 1)
		first.leave(how)
		f.expectCause(queue.RetryDelay)
		f.advance(time.Minute.Milliseconds())
		second.expect(1)
		second.expectCounts(1, 3, 3)
	}
}

func TestMaxDeliveriesActsWhenAReplayingConsumerHasGone(t *testing.T) {
	rules := policy.Default()
	rules.MaxDeliveries = 2
	f := newFloor(t, rules)
	k := f.replayer()
	f.send("red", nil, 1, 2)
	k.expect(1, 2)
	for range 3 {
		k.rollBackAndReplay(1, 2)
	}
	f.expectLeft("DLQ")
	k.accept(2)
	k.leave(engine.Orderly)
	f.expectLeft("DLQ", 1)
	f.expectLeft("q")
}

func TestReplaysOutliveACrashWhichIsNoFailure(t *testing.T) {
	f := newFloor(t, policy.Default())
	k := f.replayer()
	f.send("red", nil, 1)
	k.rollBackAndReplay(1)
	for range 7 {
		f.restart()
		k = f.replayer()
		k.expect(1)
	}
	k.expectCounts(1, 8, 1)
	k.leave(engine.Lost)
	k = f.replayer()
	k.expectCounts(1, 9, 1)
}

func TestAReplayIsProgressAndKeepsItsOrderingGroup(t *testing.T) {
	rules := policy.Default()
	rules.HoldLimit, rules.OrderingGroup, rules.OrderingWindow = time.Minute, "all", 10
	f := newFloor(t, rules)
	k := f.replayer()
	f.send("red", nil, 1, 2)
	k.expect(1)
	for range 3 {
		f.advance(50_000)
		k.expect()
		k.rollBackAndReplay(1)
	}
	k.accept(1)
	k.expect(2)
}

func TestOnlyDeliveriesUpToTheLastSeenAreCounted(t *testing.T) {
	f := newFloor(t, policy.Default())
	k := f.replayer()
	f.send("red", nil, 1, 2, 3)
	f.Reached(k.at, k.deliveries[2].Number)
	k.leave(engine.Orderly)
	k = f.replayer()
	k.expect(1, 2, 3)
	k.expectCounts(2, 1, 0)
	k.expectCounts(3, 0, 0)
}

func TestAConsumersWordExpiresOnlyWhatIsAboutToExpire(t *testing.T) {
	rules := policy.Default()
	rules.ExpiryQueue = "DLQ"
	f := newFloor(t, rules)
	k := f.replayer()
	f.send("red", func(send *engine.Send) { send.Expires = f.now + 500 }, 1)
	f.send("red", func(send *engine.Send) { send.Expires = f.now + 60_000 }, 2)
	f.send("red", nil, 3)
	k.expect(1, 2, 3)
	k.say(engine.Settlement{Outcome: queue.Expire}, 1, 2, 3)
	k.expect()
	f.expectLeft("DLQ", 1)
	other := f.replayer()
	other.expect(2, 3)
	other.expectCounts(2, 0, 0)
}
