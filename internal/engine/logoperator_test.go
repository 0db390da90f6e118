package engine_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/retention"
)

func (r *rig) same(what string, got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func (r *rig) refusedWith(err *broker.Error, words string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		r.Fatalf("got %v, want a refusal that says %q", err, words)
	}
}

func (r *rig) described(kind broker.Kind, name string) engine.Status {
	r.Helper()
	status, err := r.Status(kind, name)
	r.allow(err)
	return status
}

// cursorsOf returns a group's offsets, by partition.
func (r *rig) cursorsOf(group string) (offsets []uint64) {
	for _, each := range r.PartitionsOf(broker.Queue, "t::"+group) {
		offsets = append(offsets, each.From)
	}
	return offsets
}

func (r *rig) pullAs(client *engine.Client, at engine.Reader, offset uint64, most int) *engine.Pull {
	r.Helper()
	pull, err := r.Pull(client, engine.PullOptions{Reader: at, Offset: offset, Max: most, Waits: true})
	r.allow(err)
	r.settle()
	return pull
}

// seen returns each message's number and state.
func (r *rig) seen(page []engine.Inspected, err *broker.Error) string {
	r.Helper()
	r.allow(err)
	var parts []string
	for _, each := range page {
		parts = append(parts, fmt.Sprint(r.numberOf(&engine.Event{Body: each.Body}), " ", each.State))
	}
	return strings.Join(parts, ", ")
}

func (r *rig) expectLagCause(position uint64, cause queue.Cause, words ...string) engine.Explanation {
	r.Helper()
	why, err := r.Why("t::g", position)
	r.allow(err)
	r.same("the cause of "+why.Summary, why.Cause, cause)
	for _, each := range words {
		if !strings.Contains(why.Summary+why.Remedy, each) {
			r.Fatalf("%q and %q lack %q", why.Summary, why.Remedy, each)
		}
	}
	return why
}

// withGroup has the group g at the start of the topic t, and then so many messages, a second apart.
func withGroup(t *testing.T, partitions, messages int) *rig {
	r := newRig(t, 1, retaining(partitions))
	r.expectCursor(reader("g", 0), engine.AtFirst, 0)
	for number := 1; number <= messages; number++ {
		r.advance(1000)
		r.publish(number, number, 0)
	}
	return r
}

func TestAGroupsStatusAndMessagesAreItsLag(t *testing.T) {
	r := withGroup(t, 2, 6)
	r.commitOffset(reader("g", 0), 1)
	client := r.connect("worker")
	r.pullAs(client, reader("g", 1), 0, 2)
	state := r.described(broker.Queue, "t::g").Queue
	r.same("ready, in flight, consumers and the oldest", []int64{state.Ready, state.InFlight, int64(state.Consumers), state.Oldest}, []int64{3, 2, 1, r.now - 4000})
	r.same("the messages", r.seen(r.Inspect("t::g", 0, 10)), "2 in-flight, 3 ready, 4 in-flight, 5 ready, 6 ready")
	r.same("the last", r.seen(r.Inspect("t::g", state.Last, 10)), "6 ready")
	r.Disconnect(client, engine.Orderly)
	state = r.described(broker.Queue, "t::g").Queue
	r.same("ready and consumers, once the client has gone", []int64{state.Ready, int64(state.Consumers)}, []int64{5, 0})
	r.same("who pulled last", r.PartitionsOf(broker.Queue, "t::g")[1].Puller, "worker")
	r.acrossRestarts(func() {
		kept := r.described(broker.Topic, "t").Retention
		r.same("retained, unfinished and the oldest", []int64{kept.Messages, kept.Unfinished, kept.Oldest}, []int64{6, 5, r.now - 5000})
		r.same("what the group holds", r.described(broker.Queue, "t::g").Pulling.Held, int64(5))
	})
}

func TestRetainedMessagesAreInspectedByTime(t *testing.T) {
	r := withGroup(t, 3, 6)
	r.publish(7, 7, 0, func(send *engine.Send) { send.Due = r.now + 1000 })
	window := engine.Window{Since: r.now - 4000, Until: r.now - 1000}
	r.same("the window", r.seen(r.InspectRetained("t", window, 0, 10)), "2 retained, 3 retained, 4 retained")
	r.same("a page", r.seen(r.InspectRetained("t", engine.Window{}, 0, 2)), "1 retained, 2 retained")
	r.same("the delayed", r.seen(r.InspectRetained("t", engine.Window{Delayed: true}, 0, 10)), "7 delayed")
	_, err := r.Inspect("t::", 0, 10)
	r.refusedWith(err, "there is no queue")
	r.refusedWith(r.Delete(broker.Queue, "t::"), "there is no queue")
}

func TestAPausedGroupGetsNothingUntilItIsResumed(t *testing.T) {
	r := withGroup(t, 1, 0)
	r.allow(r.Pause("t::g", true))
	r.publish(1, 2, 0)
	r.acrossRestarts(func() {
		r.same("the messages of a pull", len(r.pull(reader("g", 0), 0).Messages), 0)
		r.expectLagCause(0, queue.Paused)
	})
	held := r.pullAs(r.connect("worker"), reader("g", 0), 0, 10)
	r.allow(r.Pause("t::g", false))
	r.settle()
	r.same("the held pull's messages", r.numbersOf(held.Result), []int{1, 2})
}

func TestWhyNamesTheCauseOfALag(t *testing.T) {
	r := withGroup(t, 2, 0)
	r.expectLagCause(0, queue.Nothing)
	r.publish(1, 1, 0, func(send *engine.Send) { send.Due = r.now + time.Hour.Milliseconds() })
	delayed := r.expectLagCause(0, queue.Scheduled, "no part of the lag")
	r.publish(2, 9, 0)
	r.expectLagCause(delayed.Message, queue.Scheduled)
	r.expectLagCause(0, queue.NotPulled, "the partitions 0, 1", "lag is 8", "since the broker started", "filter", "delete it")

	worker := r.connect("worker")
	pulled := r.pullAs(worker, reader("g", 0), 0, 2).Result.Messages
	r.expectLagCause(0, queue.Behind, `"worker" pulls partition 0`, "4 messages behind")
	r.advance(20_000)
	why := r.expectLagCause(pulled[1].Position, queue.Uncommitted, "up to offset 2", fmt.Sprintf("Message %d is there", pulled[0].Position))
	r.same("the blocker", why.Blocker, pulled[0].Position)
	r.commitOffset(reader("g", 0), 4)
	r.expectLagCause(0, queue.NotPulled, "partition 1,", "rebalance")
	_, err := r.Why("t::g", pulled[0].Position)
	r.refusedWith(err, "has passed")

	_, err = r.RewindGroup("t::g", 0, nil)
	r.allow(err)
	r.expectLagCause(0, queue.RewindPending, "10 s")
	r.advance(60_000)
	r.same("since when", r.expectLagCause(0, queue.NotPulled, `came from the client "worker"`).Since, r.now-80_000)
}

func TestWhyNamesAHalfMessageThatAGroupCannotSee(t *testing.T) {
	r := withGroup(t, 1, 0)
	m, name := r.manager("ann"), broker.HalfID{Group: "pay", Number: 1}.String()
	m.sendIn(m.join(name), "topic://t", nil, 1)
	r.PrepareHalf(m.caller, name, engine.Half{Topic: "t"})
	m.expectVerdict("prepare", 0)
	r.same("the transaction", r.expectLagCause(0, queue.PreparedTransaction, "half message", "producer").Transaction, name)
}

func TestWhyPointsAtAGroupsRetries(t *testing.T) {
	r := withGroup(t, 1, 0)
	r.commitOffset(engine.Reader{Topic: "%RETRY%g", Group: "g"}, 0)
	r.expectLagCause(0, queue.Nothing)
	failed := r.numbered(1, "red", 0)
	failed.Due = r.now + 10_000
	r.Send(r.producer(r.connect("worker"), "topic://%RETRY%g"), failed)
	r.settle()
	r.expectLagCause(0, queue.RetryDelay, "1 are not yet", "%RETRY%g::g")
}

func TestARewindOnlyMovesCursorsBack(t *testing.T) {
	r := withGroup(t, 2, 8)
	r.commitOffset(reader("g", 0), 4)
	r.commitOffset(reader("g", 1), 1)
	r.expectCursor(reader("other", 0), engine.AtFirst, 0)
	r.commitOffset(reader("other", 0), 3)
	held := r.pullAs(r.connect("worker"), reader("g", 0), 4, 10)
	plan, expected, err := r.PlanGroupRewind("t::g", r.now-3000)
	r.allow(err)
	r.same("the plan", []int64{plan.Retained, expected.Replayed, expected.Waiting}, []int64{4, 2, 2})
	r.same("the cursors after the question", r.cursorsOf("g"), []uint64{4, 1})
	result, err := r.RewindGroup("t::g", r.now-3000, &plan)
	r.allow(err)
	r.settle()
	r.same("the result", result, expected)
	r.same("where the held pull is sent", []any{held.Result.Moved, held.Result.Resume}, []any{true, uint64(2)})
	r.commitOffset(reader("g", 0), 4)
	r.acrossRestarts(func() {
		r.same("the cursors", r.cursorsOf("g"), []uint64{2, 1})
		r.same("the other group's", r.cursorsOf("other"), []uint64{3, 0})
	})
	_, err = r.RewindGroup("t::g", 0, &plan)
	r.refusedWith(err, "restarted")
}

func TestAGroupsPurgePassesOnlyWhatWasShown(t *testing.T) {
	r := withGroup(t, 2, 6)
	r.commitOffset(reader("g", 0), 1)
	plan, err := r.PlanGroupPurge("t::g", nil)
	r.allow(err)
	r.commitOffset(reader("g", 0), 0)
	_, err = r.PurgeGroup("t::g", plan)
	r.refusedWith(err, "has gone back")
	r.commitOffset(reader("g", 0), 2)
	r.publish(7, 8, 0)
	count, err := r.PurgeGroup("t::g", plan)
	r.allow(err)
	// The running consumer has yet to learn of it.
	r.commitOffset(reader("g", 0), 2)
	r.same("shown, purged and counted", []int{plan.Count(), count, int(r.Traffic().PullGroups.Removed[queue.Purged])}, []int{5, 4, 4})
	r.acrossRestarts(func() {
		r.same("the lag", r.seen(r.Inspect("t::g", 0, 10)), "7 ready, 8 ready")
		r.expectRetained(0, 1, 3, 5, 7)
	})
}

func TestAPurgeOutlastsCommitsOfWhatWasPulledButNotASeek(t *testing.T) {
	r := withGroup(t, 1, 3)
	worker := r.connect("worker")
	r.pullAs(worker, reader("g", 0), 0, 10)
	r.pullAs(worker, reader("g", 0), 3, 10)
	_, err := r.PurgeGroup("t::g", nil)
	r.allow(err)
	r.commitOffset(reader("g", 0), 0)
	r.same("the cursor after a hung listener's commit", r.cursorsOf("g"), []uint64{3})
	r.same("what a seek gets", r.numbersOf(r.pullAs(worker, reader("g", 0), 1, 10).Result), []int{2, 3})
	r.commitOffset(reader("g", 0), 2)
	r.same("the cursor after the seek", r.cursorsOf("g"), []uint64{2})
}

func TestAPurgeMakesNoLogKeepMessagesForAGroupThatNeverCommits(t *testing.T) {
	r := newRig(t, 1, retaining(1))
	_, _, err := r.Cursor(nil, reader("g", 0), engine.AtFirst, false)
	r.allow(err)
	r.publish(1, 2, 0)
	_, err = r.PurgeGroup("t::g", nil)
	r.allow(err)
	r.publish(3, 3, 0)
	r.same("what a pull gets", r.numbersOf(r.pull(reader("g", 0), 0)), []int{3})
	r.same("what the group holds", r.described(broker.Queue, "t::g").Pulling.Held, int64(0))
}

func TestALogsPurgeGoesInSlicesAndSparesWhatIsNeeded(t *testing.T) {
	const count = 3 * engine.TurnSize
	r := withGroup(t, 1, 0)
	r.allow(r.DeclareGroup(r.address("t::jms"), nil))
	r.publish(1, count+3, 0)
	r.commitOffset(reader("g", 0), count)
	plan, kept, err := r.PlanLogPurge("t", 0, nil)
	r.allow(err)
	r.same("shown and kept", []int{plan.Count(), kept}, []int{count, 3})
	r.commitOffset(reader("g", 0), count+1)
	_, err = r.PurgeLog("t", 0, plan, r.connect("operator"))
	r.allow(err)
	r.Step()
	if first := r.offsets(0).First; first == 0 || first > engine.TurnSize {
		t.Fatalf("one Step has purged %d messages", first)
	}
	purged, _ := countAnswers(t, r.settle())
	r.same("purged and counted", []int{purged, int(r.described(broker.Topic, "t").Retention.Dropped[record.Purged])}, []int{count, count})
	r.acrossRestarts(func() { r.expectRetained(0, count+1, count+2, count+3) })
	r.same("the subscription's messages", len(r.drain("t::jms")), count+3)
}

func TestADeletionIsRefusedOnceALogHasMoreThanWasShown(t *testing.T) {
	for gain, change := range map[string]func(*rig){
		"messages":       func(r *rig) { r.publish(4, 4, 0) },
		"messages since": func(r *rig) { r.publish(4, 4, 0, func(send *engine.Send) { send.Due = r.now + 1000 }) },
		"a pull-group":   func(r *rig) { r.commitOffset(reader("late", 0), 0) },
	} {
		r := withGroup(t, 2, 2)
		r.publish(3, 3, 0, func(send *engine.Send) { send.Due = r.now + 1000 })
		shown, err := r.Contents(broker.Topic, "t")
		r.allow(err)
		r.same("retained, delayed and groups", []int64{shown.Retained, shown.Delayed, int64(shown.PullGroups)}, []int64{2, 1, 1})
		change(r)
		r.refusedWith(r.DeleteShown(broker.Topic, "t", shown), "gained "+gain)
		shown, _ = r.Contents(broker.Topic, "t")
		r.allow(r.DeleteShown(broker.Topic, "t", shown))
		r.settle()
		r.same("the group's partitions", len(r.cursorsOf("g")), 0)
	}
}

func TestAnInventoryInSlicesHasTheLog(t *testing.T) {
	r := withGroup(t, 2, 2)
	for number := range engine.TurnSize / 8 {
		r.allow(r.DeclareGroup(r.address(fmt.Sprint("t::s", number)), nil))
	}
	r.settle()
	var inventory engine.Inventory
	for more := true; more; {
		more, _ = r.TakeInventory(broker.Topic, "t", &inventory)
	}
	whole, _ := r.Contents(broker.Topic, "t")
	r.same("the contents", inventory.Contents, whole)
	r.same("the retained messages", whole.Retained, int64(2))
}

func TestAGroupsDeletionIsRefusedAfterARewind(t *testing.T) {
	r := withGroup(t, 1, 3)
	r.commitOffset(reader("g", 0), 2)
	shown, _ := r.Contents(broker.Queue, "t::g")
	_, err := r.RewindGroup("t::g", 0, nil)
	r.allow(err)
	r.refusedWith(r.DeleteShown(broker.Queue, "t::g", shown), "gained messages")
	shown, _ = r.Contents(broker.Queue, "t::g")
	r.allow(r.DeleteShown(broker.Queue, "t::g", shown))
	r.settle()
	r.acrossRestarts(func() {
		kept := r.described(broker.Topic, "t").Retention
		r.same("retained, unfinished and groups", []int64{kept.Messages, kept.Unfinished, int64(kept.PullGroups)}, []int64{3, 0, 0})
	})
}

func TestWhatNeedsAQueueIsRefusedForAGroup(t *testing.T) {
	r := withGroup(t, 1, 2)
	r.PassOver(reader("g", 0), 0, queue.Rejected, "too large")
	r.PassOver(reader("", 0), 1, queue.Rejected, "too large")
	r.settle()
	letters, _ := r.Inspect("DLQ", 0, 2)
	r.same("the letters", r.seen(letters, nil), "1 ready, 2 ready")
	for _, each := range letters {
		_, err := r.Retry("DLQ", []engine.Chosen{each.Message})
		r.refusedWith(err, "set aside by a pull")
	}
	_, err := r.Move("DLQ", []engine.Chosen{letters[0].Message}, "t::g")
	r.refusedWith(err, "has no queue")
	r.refusedWith(r.Purge("t::g", nil), "has no queue")
	r.refusedWith(r.Refilter("t::g", nil), "its consumers give theirs")
}

func TestATopicsMemoryHasItsIndexOnce(t *testing.T) {
	r := newRig(t, 1, retaining(1))
	r.publish(1, 1, 0)
	before := r.described(broker.Topic, "t").Memory
	r.publish(2, 501, 0)
	r.same("the bytes of each message", (r.described(broker.Topic, "t").Memory-before)/500, retention.EntryMemory)
}

func TestACommitFromBeforeARewindDoesNotUndoIt(t *testing.T) {
	r := withGroup(t, 1, 8)
	at := reader("g", 0)
	r.commitOffset(at, 8)
	_, err := r.RewindGroup("t::g", 0, nil)
	r.allow(err)
	r.pullAs(r.connect("lite"), at, 0, 3)
	r.commitOffset(at, 8)
	r.same("the cursor after the old commit", r.cursorsOf("g"), []uint64{0})
	r.commitOffset(at, 2)
	r.same("the cursor after a new one", r.cursorsOf("g"), []uint64{2})
	r.commitOffset(at, 7)
	r.same("the cursor after the consumer has skipped", r.cursorsOf("g"), []uint64{7})
}
