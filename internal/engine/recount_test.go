package engine_test

import (
	"testing"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func TestSelectorsSeeTheCountOfAMessageThatReturns(t *testing.T) {
	f := newFloor(t, policy.Default())
	fail := engine.Settlement{Outcome: queue.Fail}
	fresh := f.taker(1000, "NOT JMSRedelivered", ranked(0))
	second := f.taker(1000, "JMSXDeliveryCount = 2", ranked(0))
	var numbers []int
	for number := range 200 {
		numbers = append(numbers, number)
	}
	f.send("red", nil, numbers...)
	fresh.expect(numbers...)
	fresh.leave(engine.Lost)
	second.expect(numbers...)
	second.accept(numbers[1:]...)
	second.say(fail, 0)
	second.expect()
	f.expectCause(queue.NoSelector)

	f.restart()
	f.taker(1000, "JMSXDeliveryCount < 3", ranked(0)).expect()
	f.taker(1000, "JMSXDeliveryCount >= 3", ranked(0)).expect(0)
}

func TestAMessageThatReturnsKeepsItsPlaceForASelectorOnItsCount(t *testing.T) {
	for _, edit := range []func(*engine.Send){nil, inMessageGroup("a")} {
		f := newFloor(t, policy.Default())
		k := f.taker(1, "JMSXDeliveryCount < 3", ranked(0))
		f.send("red", edit, 1, 2)
		k.expect(1)
		f.Settle(k.at, k.deliveries[1].Position, engine.Settlement{Outcome: queue.Fail})
		f.grant(k.at, 10)
		k.expect(1, 2)
		k.say(engine.Settlement{Outcome: queue.Fail}, 1)
		k.expect()
	}
}
