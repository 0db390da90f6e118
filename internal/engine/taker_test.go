package engine_test

import (
	"slices"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

// floor is a rig with one producer and any number of takers at the queue "q".
type floor struct {
	*rig
	sender *engine.Producer
}

func newFloor(t *testing.T, rules policy.Policy) *floor {
	f := &floor{rig: newRig(t, 1, rules)}
	f.sender = f.producer(f.connect("sender"), "q")
	return f
}

// restart is a crash after which the floor has a producer again.
func (f *floor) restart() {
	f.crash()
	f.sender = f.producer(f.connect("sender"), "q")
}

// taker is a consumer that remembers what it gets.
type taker struct {
	*floor
	client *engine.Client
	at     *engine.Consumer
	// got has the numbers that have come since the last expect.
	got        []int
	deliveries map[int]queue.Delivery
}

func (f *floor) taker(credit uint64, selector string, options engine.ConsumerOptions) *taker {
	f.Helper()
	k := &taker{floor: f, client: f.connect("taker"), deliveries: map[int]queue.Delivery{}}
	compiled, err := filter.Compile(selector, "jms")
	f.must(err)
	options.Link, options.Address, options.Selector = k, f.address("q"), compiled
	at, refusal := f.OpenConsumer(k.client, options)
	f.allow(refusal)
	k.at = at
	f.grant(at, credit)
	f.run()
	return k
}

// run settles the rig, and hands the deliveries to their takers.
func (f *floor) run() {
	f.Helper()
	events := f.settle()
	for index := range events {
		event := &events[index]
		if event.Kind == engine.Refused {
			f.Fatalf("send %d was refused: %v", event.Token, event.Err)
		}
		if k, ok := event.Link.(*taker); ok && event.Kind == engine.Delivered {
			number := f.numberOf(event)
			k.got = append(k.got, number)
			k.deliveries[number] = event.Delivery
		}
	}
}

// send stores messages of a colour one by one. edit may be nil.
func (f *floor) send(color string, edit func(*engine.Send), numbers ...int) {
	f.Helper()
	for _, number := range numbers {
		send := f.numbered(number, color, 1)
		if edit != nil {
			edit(send)
		}
		f.Send(f.sender, send)
		f.run()
	}
}

func (k *taker) expect(numbers ...int) {
	k.Helper()
	k.run()
	if !slices.Equal(k.got, numbers) {
		k.Fatalf("the consumer got %v, want %v", k.got, numbers)
	}
	k.got = nil
}

func (k *taker) say(settlement engine.Settlement, numbers ...int) {
	for _, number := range numbers {
		k.Settle(k.at, k.deliveries[number].Position, settlement)
	}
	k.run()
}

func (k *taker) accept(numbers ...int) { k.say(engine.Settlement{}, numbers...) }

func (k *taker) leave(how engine.Departure) {
	k.Disconnect(k.client, how)
	k.run()
}

func (f *floor) expectLeft(address string, numbers ...int) {
	f.Helper()
	if left := f.drain(address); !slices.Equal(left, numbers) {
		f.Fatalf("%s has %v, want %v", address, left, numbers)
	}
}

func (f *floor) expectCause(cause queue.Cause) engine.Explanation {
	f.Helper()
	explanation, refusal := f.Why("q", 0)
	f.allow(refusal)
	if explanation.Cause != cause {
		f.Fatalf("the cause is %s, want %s", explanation.Cause, cause)
	}
	return explanation
}

func (f *floor) expectRemoved(reason queue.Reason, want uint64) {
	f.Helper()
	status, refusal := f.Status(broker.Queue, "q")
	f.allow(refusal)
	if got := status.Counters.Removed[reason]; got != want {
		f.Fatalf("%d messages are counted as %s, want %d", got, reason, want)
	}
}
