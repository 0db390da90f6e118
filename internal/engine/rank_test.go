package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func ranked(priority int32) engine.ConsumerOptions { return engine.ConsumerOptions{Priority: priority} }

func exclusively(priority int32) engine.ConsumerOptions {
	return engine.ConsumerOptions{Exclusive: true, Priority: priority}
}

func inMessageGroup(name string) func(*engine.Send) {
	return func(send *engine.Send) { send.Group = []byte(name) }
}

func TestAnExclusiveConsumerTakesTheQueueUntilItLeaves(t *testing.T) {
	f := newFloor(t, policy.Default())
	plain := f.taker(100, "", ranked(50))
	f.send("red", nil, 1)
	plain.expect(1)
	first, second := f.taker(100, "", exclusively(0)), f.taker(100, "", exclusively(0))
	f.send("red", nil, 2, 3)
	first.expect(2, 3)
	first.accept(2)
	first.leave(engine.Lost)
	f.send("red", nil, 4)
	second.expect(3, 4)
	plain.expect()
	second.leave(engine.Orderly)
	plain.expect(3, 4)
}

func TestAnExclusiveQueuePassesOnOnlyWhenItsHolderHasNothing(t *testing.T) {
	f := newFloor(t, policy.Default())
	low := f.taker(100, "", exclusively(0))
	f.send("red", nil, 1, 2)
	low.expect(1, 2)
	high := f.taker(100, "", exclusively(1))
	f.send("red", nil, 3)
	low.expect()
	high.expect()
	if summary := f.expectCause(queue.HandingOver).Summary; !strings.Contains(summary, "(exclusive, 2 unsettled)") {
		t.Errorf("the summary is %q", summary)
	}
	low.say(engine.Settlement{Outcome: queue.Release}, 2)
	high.expect()
	low.accept(1)
	high.expect(2, 3)

	transaction := f.Begin(high.client, 0)
	high.say(engine.Settlement{Transaction: transaction}, 2)
	f.allow(f.CloseConsumer(high.at, false))
	low.expect()
	f.Rollback(transaction, nil, 0)
	low.expect(2, 3)
}

func TestAHolderGoesOnIfItsRivalLeavesBeforeTheHandOver(t *testing.T) {
	f := newFloor(t, policy.Default())
	low := f.taker(100, "", exclusively(0))
	f.send("red", nil, 1)
	high := f.taker(100, "", exclusively(1))
	f.send("red", nil, 2)
	high.leave(engine.Orderly)
	low.expect(1, 2)
}

func TestWhatAnExclusiveConsumerDoesNotSelectWaitsForIt(t *testing.T) {
	f := newFloor(t, policy.Default())
	plain, holder := f.taker(100, "", ranked(0)), f.taker(100, "color = 'red'", exclusively(0))
	f.send("blue", nil, 1)
	f.send("red", nil, 2)
	holder.expect(2)
	plain.expect()
	if summary := f.expectCause(queue.NoSelector).Summary; !strings.Contains(summary, "is exclusive to") {
		t.Errorf("the summary is %q", summary)
	}
	holder.accept(2)
	holder.leave(engine.Orderly)
	plain.expect(1)
}

func TestAGroupInFlightMovesToAnExclusiveConsumerOnceItIsSettled(t *testing.T) {
	for _, exactGroups := range []int{0, 100} {
		rules := policy.Default()
		rules.MaxExactGroups = exactGroups
		f := newFloor(t, rules)
		plain := f.taker(1, "", ranked(0))
		f.send("red", inMessageGroup("a"), 1, 2)
		holder := f.taker(100, "", exclusively(0))
		f.grant(plain.at, 100)
		f.send("red", inMessageGroup("b"), 3)
		plain.expect(1)
		holder.expect(3)
		plain.accept(1)
		holder.expect(2)
	}
}

func TestHigherConsumersGoFirstWhileTheyHaveCreditAndEqualsTakeTurns(t *testing.T) {
	f := newFloor(t, policy.Default())
	lowest, low := f.taker(100, "", ranked(-1)), f.taker(1, "", ranked(0))
	first, second := f.taker(2, "", ranked(7)), f.taker(2, "color = 'red'", ranked(7))
	f.send("red", nil, 1, 2, 3, 4, 5, 6)
	first.expect(1, 3)
	second.expect(2, 4)
	low.expect(5)
	lowest.expect(6)
	f.grant(second.at, 100)
	f.send("blue", nil, 7)
	f.send("red", nil, 8)
	lowest.expect(7)
	second.expect(8)
}

func TestALowerConsumerWaitsForAHigherOnesSelectorToSeeACommit(t *testing.T) {
	f := newFloor(t, policy.Default())
	low, high := f.taker(100, "", ranked(0)), f.taker(100, "color = 'red'", ranked(1))
	client := f.connect("transacted")
	f.sender = f.producer(client, "q")
	transaction := f.Begin(client, 0)
	staged := func(send *engine.Send) { send.Transaction = transaction }
	f.send("red", staged, 1)
	f.send("blue", staged, 2)
	f.send("red", staged, 3)
	f.Commit(transaction, client, 0)
	high.expect(1, 3)
	low.expect(2)
}

func TestGroupsGoToTheHigherConsumerAndStayThere(t *testing.T) {
	rules := policy.Default()
	rules.GroupRebalance = true
	f := newFloor(t, rules)
	high := f.taker(100, "", ranked(1))
	f.taker(100, "", ranked(0))
	for round := range 2 {
		for number, group := range []string{"a", "b", "c", "d", "e", "f"} {
			f.send("red", inMessageGroup(group), 10*round+number)
			high.expect(10*round + number)
			high.accept(10*round + number)
		}
		f.taker(100, "", ranked(0))
	}
}

// seat is a taker with what a model needs to know of it.
type seat struct {
	*taker
	options engine.ConsumerOptions
	color   string
	credit  int
}

// mayHave returns the seats to which a message of a colour may go. They are in order of arrival.
func mayHave(seats []*seat, color string) (best []*seat) {
	var holder *seat
	for _, each := range seats {
		if each.options.Exclusive && (holder == nil || each.options.Priority > holder.options.Priority) {
			holder = each
		}
	}
	for _, each := range seats {
		switch {
		case each.credit == 0, each.color != "" && each.color != color, holder != nil && each != holder:
		case len(best) == 0 || each.options.Priority > best[0].options.Priority:
			best = []*seat{each}
		case each.options.Priority == best[0].options.Priority:
			best = append(best, each)
		}
	}
	return best
}

func TestEachMessageGoesToOneOfTheBestConsumers(t *testing.T) {
	colors := []string{"", "red", "blue", "green"}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := newFloor(t, policy.Default())
		var seats []*seat
		for number := range 300 {
			if len(seats) > random.IntN(40) {
				index := random.IntN(len(seats))
				seats[index].leave(engine.Orderly)
				seats = slices.Delete(seats, index, index+1)
			} else {
				added := &seat{color: colors[random.IntN(4)], credit: 1 + random.IntN(4), options: ranked(random.Int32N(5) - 2)}
				added.options.Exclusive = random.IntN(25) == 0
				selector := ""
				if added.color != "" {
					selector = fmt.Sprintf("color = '%s'", added.color)
				}
				added.taker = f.taker(uint64(added.credit), selector, added.options)
				seats = append(seats, added)
			}
			color := colors[1+random.IntN(3)]
			best := mayHave(seats, color)
			if len(best) == 0 {
				continue
			}
			f.send(color, nil, number)
			index := slices.IndexFunc(best, func(each *seat) bool { return len(each.got) > 0 })
			if index < 0 {
				t.Fatalf("seed %d: message %d went to none of the best consumers", seed, number)
			}
			best[index].expect(number)
			best[index].accept(number)
			best[index].credit--
		}
	}
}
