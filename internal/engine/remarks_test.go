package engine_test

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func annotating(key string, value any) *queue.Remarks {
	encoded, start := amqp.BeginMap(nil)
	encoded, err := amqp.AppendValue(amqp.AppendSymbol(encoded, key), value)
	if err != nil {
		panic(err)
	}
	return &queue.Remarks{Annotations: amqp.EndMap(encoded, start, 1)}
}

func rejecting(description string) *queue.Remarks {
	return &queue.Remarks{Rejection: queue.Rejection{Condition: "app:invalid", Description: description}}
}

func (r *rig) presettled(client *engine.Client, link any, address string) *engine.Consumer {
	r.Helper()
	consumer, err := r.OpenConsumer(client, engine.ConsumerOptions{Link: link, Address: r.address(address), Presettled: true})
	r.allow(err)
	return consumer
}

// takeAll sends count messages to a queue, and has a new consumer take them.
func (r *rig) takeAll(client *engine.Client, name string, count int, ordering string) (consumer *engine.Consumer, positions []uint64) {
	producer := r.producer(client, name)
	for number := range count {
		send := r.numbered(number, "", 10)
		if number == 0 {
			send.Ordering = []byte(ordering)
		}
		r.Send(producer, send)
	}
	consumer = r.consumer(client, nil, name, "")
	r.grant(consumer, uint64(count))
	for _, event := range only(r.settle(), engine.Delivered) {
		event.Body.Release()
		positions = append(positions, event.Delivery.Position)
	}
	return consumer, positions
}

// remarksIn returns for each message of a queue its remarks, with a dead letter's rejection among them.
func (r *rig) remarksIn(name string) (all []queue.Remarks) {
	r.Helper()
	page, err := r.Inspect(name, 0, 1000)
	r.allow(err)
	for _, each := range page {
		each.Body.Release()
		remarks := queue.Remarks{Annotations: each.Attempts.Annotations(), Rejection: each.Attempts.Rejection()}
		if each.Origin != nil {
			remarks.Rejection = each.Origin.Rejection
		}
		all = append(all, remarks)
	}
	return all
}

// leaveRemarks leaves a held head and an annotated message in a queue, a rejected letter that was
// annotated in NAME.letters, and in NAME.once a message that went out pre-settled ahead of one that did not.
func leaveRemarks(r *rig, name string) {
	client := r.connect(name)
	consumer, positions := r.takeAll(client, name, 3, "held")
	transaction := r.Begin(client, 0)
	r.Settle(consumer, positions[0], engine.Settlement{Outcome: queue.Reject, Remarks: rejecting("the head"), Transaction: transaction})
	r.Settle(consumer, positions[1], engine.Settlement{Outcome: queue.Fail, Bar: true, Remarks: annotating("step", "waits"), Transaction: transaction})
	r.Settle(consumer, positions[2], engine.Settlement{Outcome: queue.Release, Remarks: annotating("step", "dies")})
	r.Commit(transaction, client, 0)
	r.grant(consumer, 4)
	only(r.settle(), engine.Delivered)[0].Body.Release()
	transaction = r.Begin(client, 0)
	r.Settle(consumer, positions[2], engine.Settlement{Outcome: queue.Reject, Remarks: rejecting("the letter"), Transaction: transaction})
	r.Commit(transaction, client, 0)
	r.settle()
	_, err := r.Move("DLQ", r.choose("DLQ"), name+".letters")
	r.allow(err)

	r.allow(r.sendNumbers(name+".once", 1, 2, nil))
	r.grant(r.presettled(client, nil, name+".once"), 1)
	only(r.settle(), engine.Delivered)[0].Body.Release()
}

func expectRemarks(r *rig, name string) {
	r.Helper()
	letter := queue.Remarks{Annotations: annotating("step", "dies").Annotations, Rejection: rejecting("the letter").Rejection}
	got := slices.Concat(r.remarksIn(name), r.remarksIn(name+".letters"))
	if want := []queue.Remarks{*rejecting("the head"), *annotating("step", "waits"), letter}; !reflect.DeepEqual(got, want) {
		r.Errorf("%s has the remarks %q, want %q", name, got, want)
	}
	if left := r.drain(name + ".once"); !slices.Equal(left, []int{2}) {
		r.Errorf("%s.once has %v, want only what never went out", name, left)
	}
}

// remarksAcrossACheckpoint has those of "old" in a checkpoint, and those of "new" in the journal.
func remarksAcrossACheckpoint(t *testing.T) *rig {
	rules := policy.Default()
	rules.HoldPoison = true
	r := newRig(t, 1, rules)
	leaveRemarks(r, "old")
	r.allow(r.sendNumbers("filler", 1, 200, nil))
	r.drain("filler")
	r.store.Idle()
	r.tidy()
	if !slices.ContainsFunc(r.disk.Paths(), func(path string) bool { return strings.Contains(path, "checkpoint") }) {
		t.Fatal("no checkpoint was written")
	}
	leaveRemarks(r, "new")
	return r
}

func TestRemarksAndFinalMarksOutlastACheckpointAndACrash(t *testing.T) {
	r := remarksAcrossACheckpoint(t)
	r.crash()
	expectRemarks(r, "old")
	expectRemarks(r, "new")
}

func TestARollbackDiscardsRemarks(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	client := r.connect("c")
	consumer, positions := r.takeAll(client, "q", 1, "")
	transaction := r.Begin(client, 0)
	r.Settle(consumer, positions[0], engine.Settlement{Outcome: queue.Fail, Remarks: annotating("step", "undone"), Transaction: transaction})
	r.Rollback(transaction, nil, 0)
	r.settle()
	if got := r.remarksIn("q"); !reflect.DeepEqual(got, []queue.Remarks{{}}) {
		t.Errorf("got %q", got)
	}
}

func TestAnnotationsOverTheLimitFailTheirTransaction(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	client := r.connect("c")
	consumer, positions := r.takeAll(client, "q", 1, "")
	transaction := r.Begin(client, 0)
	r.Settle(consumer, positions[0], engine.Settlement{Outcome: queue.Fail, Remarks: annotating("long", strings.Repeat("x", 9000)), Transaction: transaction})
	r.Commit(transaction, client, 0)
	if refused := only(r.settle(), engine.Refused); len(refused) != 1 || !strings.Contains(refused[0].Err.Text, "annotations") {
		t.Errorf("got the refusals %+v", refused)
	}
}

func TestRemarksKeepToTheirShareOfTheMemoryAndGiveItBack(t *testing.T) {
	const count = 100
	long := strings.Repeat("x", 1000)
	for name, empty := range map[string]func(*rig){
		"consumed": func(r *rig) { r.drain("DLQ") },
		"deleted":  func(r *rig) { r.allow(r.Delete(broker.Queue, "DLQ")) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, policy.Default())
			r.Memory.Capacity = 8 * count / 2 * 1000
			client := r.connect("c")
			for range 2 {
				consumer, positions := r.takeAll(client, "q", count+1, "")
				for index, position := range positions[:count] {
					// Letters with the same description would share it.
					r.Settle(consumer, position, engine.Settlement{Outcome: queue.Reject, Remarks: rejecting(long + strconv.Itoa(index))})
					r.settle()
				}
				letters := r.remarksIn("DLQ")
				first, last := letters[0].Rejection, letters[count-1].Rejection
				if first.Description != long+"0" || last.Condition != "app:invalid" || !strings.Contains(last.Description, "limits.memory") {
					t.Fatalf("the first letter has %.20q, and the last %q", first, last)
				}
				r.Settle(consumer, positions[count], engine.Settlement{Outcome: queue.Release, Remarks: annotating("step", "refused")})
				if evicted := only(r.settle(), engine.Evicted); len(evicted) != 1 || evicted[0].Err.Code != broker.LimitExceeded {
					t.Fatalf("got the evictions %+v", evicted)
				}
				empty(r)
				r.drain("q")
			}
		})
	}
}
