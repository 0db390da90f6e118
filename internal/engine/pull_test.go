package engine_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func TestAPullWaitsForItsPartitionEvenBeforeTheTopicExists(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	client := r.connect("c")
	var pulls []*engine.Pull
	for partition := range 2 {
		pull, err := r.Pull(client, engine.PullOptions{Reader: reader("", partition), Max: 32, Waits: true})
		r.allow(err)
		pulls = append(pulls, pull)
	}
	answered := func(events []engine.Event) (links []any) {
		for _, each := range events {
			if each.Kind == engine.Pulled {
				links = append(links, each.Link)
			}
		}
		return links
	}
	if links := answered(r.publish(7, 7, 0)); !slices.Equal(links, []any{pulls[0]}) || !slices.Equal(r.numbersOf(pulls[0].Result), []int{7}) {
		t.Fatalf("a message for the first partition answered %v", links)
	}
	r.EndPull(pulls[0])
	r.EndPull(pulls[1])
	if links := answered(r.settle()); !slices.Equal(links, []any{pulls[1]}) || len(pulls[1].Result.Messages) > 0 {
		t.Fatalf("ending both answered %v", links)
	}
}

func TestANewGroupStartsAtTheEndUnlessTheLogIsYoung(t *testing.T) {
	rules := retaining(1)
	rules.RetainMessages = 3
	r := newRig(t, 1, rules)
	r.publish(1, 3, 0)
	r.expectCursor(reader("young", 0), engine.AtEnd, 0)
	r.commitOffset(reader("young", 0), 3)
	r.publish(4, 4, 0)
	r.expectCursor(reader("late", 0), engine.AtEnd, 4)
	r.expectCursor(reader("first", 0), engine.AtFirst, 1)
	r.publish(5, 5, 0)
	r.acrossRestarts(func() {
		r.expectCursor(reader("late", 0), engine.AtEnd, 4)
		r.expectCursor(reader("first", 0), engine.AtEnd, 1)
	})
}

func TestAGroupThatNeverCommitsHoldsNothingBack(t *testing.T) {
	r := newRig(t, 1, retaining(1))
	_, _, err := r.Cursor(nil, reader("g", 0), engine.AtFirst, false)
	r.allow(err)
	r.publish(1, 2, 0)
	r.advance(2 * time.Hour.Milliseconds())
	r.settle()
	r.expectRetained(0)
}

func TestACommitMayGoBackButNotPastTheEnd(t *testing.T) {
	r := newRig(t, 1, retaining(1))
	r.publish(1, 5, 0)
	r.commitOffset(reader("g", 0), 4)
	r.commitOffset(reader("g", 0), 2)
	r.commitOffset(reader("g", 0), 6)
	r.acrossRestarts(func() { r.expectCursor(reader("g", 0), engine.AtCursor, 2) })
	if result := r.pull(reader("g", 0), 6); !result.Moved || result.Resume != 2 {
		t.Fatalf("a pull past the end got %+v", result)
	}
}

func TestLimitsApplyToAGroupsLag(t *testing.T) {
	for _, onFull := range []policy.Overflow{policy.Reject, policy.DropOldest} {
		rules := retaining(1)
		rules.MaxMessages, rules.OnFull = 3, onFull
		r := newRig(t, 1, rules)
		r.publish(1, 4, 0)
		r.commitOffset(reader("g", 0), 4)
		confirmed, refused := countAnswers(t, r.publish(5, 9, 0))
		got := r.numbersOf(r.pull(reader("g", 0), 4))
		if onFull == policy.Reject && (refused != 2 || !slices.Equal(got, []int{5, 6, 7})) {
			t.Errorf("reject refused %d, and the group got %v", refused, got)
		}
		dropped := r.Traffic().PullGroups.Removed[queue.Dropped]
		if onFull == policy.DropOldest && (confirmed != 5 || dropped != 2 || !slices.Equal(got, []int{7, 8, 9})) {
			t.Errorf("drop-oldest confirmed %d and counted %d, and the group got %v", confirmed, dropped, got)
		}
	}
}

func TestACommitLetsBlockedSendsIn(t *testing.T) {
	rules := retaining(1)
	rules.MaxMessages = 2
	r := newRig(t, 1, rules)
	r.commitOffset(reader("g", 0), 0)
	producer := r.producer(r.connect("c"), "topic://t")
	for number := range 3 {
		r.Send(producer, r.numbered(number, "red", 0))
	}
	r.settle()
	r.expectRetained(0, 0, 1)
	r.commitOffset(reader("g", 0), 1)
	r.expectRetained(0, 0, 1, 2)
}

func TestAMessageThatAPullCannotCarryBecomesOneDeadLetter(t *testing.T) {
	r := newRig(t, 1, retaining(1))
	r.publish(1, 3, 0)
	r.commitOffset(reader("g", 0), 0)
	for range 2 {
		r.PassOver(reader("g", 0), 1, queue.Rejected, "too large")
	}
	r.settle()
	r.crash()
	r.expectRetained(0, 1, 2, 3)
	if letters := r.drain("DLQ"); !slices.Equal(letters, []int{2}) {
		t.Fatalf("the dead letters are %v", letters)
	}
	r.expectRetained(0, 1, 2, 3)
}

func TestAPullGroupAndASubscriptionCannotShareAName(t *testing.T) {
	r := newRig(t, 1, retaining(1))
	r.allow(r.DeclareGroup(r.address("t::jms"), nil))
	r.commitOffset(reader("pulls", 0), 0)
	_, sending := r.OpenProducer(r.connect("c"), nil, r.address("t::pulls"))
	for _, err := range []*broker.Error{r.CommitOffset(nil, reader("jms", 0), 0, false), r.DeclareGroup(r.address("t::pulls"), nil), sending} {
		if err == nil || !strings.Contains(err.Text, "another group name") {
			t.Errorf("got %v", err)
		}
	}
}

func TestARewoundConsumerGoesOnWhileDropOldestPushesItsCursor(t *testing.T) {
	rules := retaining(1)
	rules.MaxMessages, rules.OnFull = 3, policy.DropOldest
	r := newRig(t, 1, rules)
	r.publish(1, 5, 0)
	r.commitOffset(reader("g", 0), 5)
	_, err := r.RewindGroup("t::g", 0, nil)
	r.allow(err)
	r.settle()
	told := r.pull(reader("g", 0), 5)
	r.same("where the consumer is sent", []any{told.Moved, told.Resume}, []any{true, uint64(2)})
	r.publish(6, 6, 0)
	r.same("what it gets from there", r.numbersOf(r.pull(reader("g", 0), told.Resume)), []int{4, 5, 6})
}
