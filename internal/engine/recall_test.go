package engine_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

const (
	manyHeld = 6000
	// shortTurn makes manyHeld a great many, and endlessTurn makes them few.
	shortTurn, endlessTurn = 256, 1 << 28
)

// holding is a client that has the first manyHeld messages of the queue q, beside a consumer that has none.
type holding struct {
	*rig
	client          *engine.Client
	consumer, other *engine.Consumer
	positions       []uint64
}

func newHolding(t *testing.T, turnSize int, edit func(*engine.Send)) *holding {
	h := &holding{rig: newRig(t, 1, policy.Default())}
	h.adjustStore = func(options *store.Options) { options.SegmentSize = 1 << 20 }
	h.adjustEngine = func(options *engine.Options) { options.TurnSize = turnSize }
	h.crash()
	h.sendMany("q", manyHeld+100, edit)
	h.client = h.connect("holder")
	h.consumer, h.positions = h.receive(h.client, "q", manyHeld)
	if len(h.positions) != manyHeld {
		t.Fatalf("the consumer has %d messages", len(h.positions))
	}
	h.other = h.rig.consumer(h.connect("other"), nil, "q", "")
	return h
}

// enlist settles all that the client holds in a new transaction.
func (h *holding) enlist(kept bool) *engine.Transaction {
	transaction := h.Begin(h.client, 0)
	for _, position := range h.positions {
		h.Settle(h.consumer, position, engine.Settlement{Transaction: transaction, Kept: kept})
	}
	return transaction
}

// returned is how a message came to the other consumer.
type returned struct {
	number     int
	deliveries uint32
}

// giveUp runs a command while the other consumer has credit. It returns what that one gets, and the longest turn.
func (h *holding) giveUp(command func()) (got []returned, longest uint64) {
	h.grant(h.other, 1<<30)
	longest = h.workOf(command)
	longest = max(longest, h.longestStep())
	for _, event := range only(h.take(), engine.Delivered) {
		got = append(got, returned{h.numberOf(&event), event.Delivery.Deliveries})
	}
	return got, longest
}

func TestMessagesReturnInSlicesAsTheyWouldAtOnce(t *testing.T) {
	shapes := map[string]func(*engine.Send){
		"plain":  asItIs,
		"groups": func(send *engine.Send) { send.Group = fmt.Append(nil, send.Token%500) },
	}
	for name, way := range map[string]struct {
		// prepare returns the command that gives the messages up.
		prepare    func(h *holding) func()
		deliveries uint32
	}{
		"a close":           {func(h *holding) func() { return func() { h.allow(h.CloseConsumer(h.consumer, false)) } }, 0},
		"a lost connection": {func(h *holding) func() { return func() { h.Disconnect(h.client, engine.Lost) } }, 1},
		"a lost transaction": {func(h *holding) func() {
			h.enlist(false)
			return func() { h.Disconnect(h.client, engine.Lost) }
		}, 1},
		"a rollback": {func(h *holding) func() {
			transaction := h.enlist(false)
			h.allow(h.CloseConsumer(h.consumer, false))
			h.settle()
			return func() { h.Rollback(transaction, h, 0) }
		}, 1},
		"a rollback, and then a close": {func(h *holding) func() {
			transaction := h.enlist(true)
			return func() {
				h.Rollback(transaction, h, 0)
				h.Disconnect(h.client, engine.Orderly)
			}
		}, 1},
	} {
		for shape, edit := range shapes {
			t.Run(name+"/"+shape, func(t *testing.T) {
				whole, sliced := newHolding(t, endlessTurn, edit), newHolding(t, shortTurn, edit)
				want, _ := whole.giveUp(way.prepare(whole))
				got, longest := sliced.giveUp(way.prepare(sliced))
				if longest > 4*shortTurn {
					t.Errorf("a turn took %d units", longest)
				}
				if !slices.Equal(got, want) {
					t.Fatalf("in slices %d came, from %v; at once %d, from %v", len(got), got[:min(len(got), 3)], len(want), want[:min(len(want), 3)])
				}
				if len(got) != manyHeld+100 || got[0] != (returned{0, way.deliveries}) || got[manyHeld] != (returned{manyHeld, 0}) {
					t.Errorf("%d messages came, from %v", len(got), got[:min(len(got), 3)])
				}
			})
		}
	}
}

func TestALongRollbackIsAnsweredOnceAllIsBack(t *testing.T) {
	for name, failed := range map[string]bool{"asked for": false, "of a failed commit": true} {
		t.Run(name, func(t *testing.T) {
			h := newHolding(t, shortTurn, asItIs)
			transaction := h.enlist(false)
			answer := engine.Confirmed
			if failed {
				answer = engine.Refused
				transaction.Fail(broker.Refuse(broker.NotAllowed, "no"))
				h.Commit(transaction, h, 0)
			} else {
				h.Rollback(transaction, h, 0)
			}
			if !h.client.Occupied() {
				t.Fatal("the client may go on while its messages return")
			}
			if wait, err := h.Why("q", 0); err != nil || wait.Cause != queue.Returning {
				t.Errorf("the queue waits for %s: %v", wait.Cause, err)
			}
			for h.client.Occupied() {
				if events := h.take(); len(events) > 0 {
					t.Fatalf("an event of kind %d came first", events[0].Kind)
				}
				h.flush()
				h.Step()
			}
			if events := h.settle(); len(events) != 1 || events[0].Kind != answer {
				t.Errorf("the answers are %v", events)
			}
			if count := h.redeliveredAfterACrash("q"); count < manyHeld {
				t.Errorf("%d deliveries are counted after a crash", count)
			}
		})
	}
}

func TestAStopFinishesARollback(t *testing.T) {
	h := newHolding(t, shortTurn, asItIs)
	h.Rollback(h.enlist(false), h, 0)
	h.Disconnect(h.client, engine.Interrupted)
	h.Stop()
	h.flush()
	if count := h.redeliveredAfterACrash("q"); count != manyHeld {
		t.Errorf("%d deliveries are counted after the start, want %d", count, manyHeld)
	}
}

func TestARollbackOutlivesItsQueue(t *testing.T) {
	h := newHolding(t, shortTurn, asItIs)
	h.Rollback(h.enlist(false), h, 0)
	h.allow(h.Delete(broker.Queue, "q"))
	if confirmed := only(h.settle(), engine.Confirmed); len(confirmed) != 1 || h.client.Occupied() {
		t.Errorf("%d confirmations; occupied: %v", len(confirmed), h.client.Occupied())
	}
	h.Disconnect(h.client, engine.Orderly)
	h.settle()
	h.requireNoneUnsettled()
}

func TestATransactionThatOutlivesItsConsumerAndItsQueueLeavesNothingCharged(t *testing.T) {
	for name, way := range map[string]struct {
		turnSize int
		end      func(*engine.Engine, *engine.Transaction, any, uint64)
	}{
		"a commit":           {endlessTurn, (*engine.Engine).Commit},
		"a commit in slices": {shortTurn, (*engine.Engine).Commit},
		"a rollback":         {shortTurn, (*engine.Engine).Rollback},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHolding(t, way.turnSize, asItIs)
			transaction := h.enlist(false)
			h.allow(h.CloseConsumer(h.consumer, false))
			h.settle()
			h.allow(h.Delete(broker.Queue, "q"))
			h.settle()
			way.end(h.Engine, transaction, h, 0)
			h.settle()
			h.requireNoneUnsettled()
		})
	}
}
