package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
)

func retaining(partitions int) policy.Policy {
	rules := policy.Default()
	rules.Retain, rules.RetainIsSet, rules.Partitions = time.Hour, true, partitions
	return rules
}

// publish sends numbered messages to the topic t, and returns the answers.
func (r *rig) publish(from, to, size int, adjust ...func(*engine.Send)) []engine.Event {
	r.Helper()
	client := r.connect("publisher")
	producer := r.producer(client, "topic://t")
	for number := from; number <= to; number++ {
		send := r.numbered(number, "red", size)
		for _, each := range adjust {
			each(send)
		}
		r.Send(producer, send)
	}
	events := r.settle()
	r.Disconnect(client, engine.Orderly)
	return events
}

func reader(group string, partition int) engine.Reader {
	return engine.Reader{Topic: "t", Group: group, Partition: partition}
}

// pull asks once, without waiting.
func (r *rig) pull(at engine.Reader, offset uint64) engine.PullResult {
	r.Helper()
	client := r.connect("puller")
	pull, err := r.Pull(client, engine.PullOptions{Reader: at, Offset: offset, Max: engine.MaxPull})
	r.allow(err)
	r.settle()
	r.Disconnect(client, engine.Orderly)
	return pull.Result
}

func (r *rig) numbersOf(result engine.PullResult) (numbers []int) {
	r.Helper()
	for _, each := range result.Messages {
		numbers = append(numbers, r.numberOf(&engine.Event{Body: each.Body}))
	}
	return numbers
}

func (r *rig) expectRetained(partition int, want ...int) {
	r.Helper()
	if got := r.numbersOf(r.pull(reader("", partition), 0)); !slices.Equal(got, want) {
		r.Fatalf("partition %d retains %v, and should %v", partition, got, want)
	}
}

func (r *rig) offsets(partition int) engine.Offsets {
	r.Helper()
	offsets, err := r.Offsets(reader("", partition), 0)
	r.allow(err)
	return offsets
}

func (r *rig) commitOffset(at engine.Reader, offset uint64) {
	r.Helper()
	r.allow(r.CommitOffset(nil, at, offset, false))
	r.settle()
}

func (r *rig) expectCursor(at engine.Reader, start engine.Start, want uint64) {
	r.Helper()
	offset, found, err := r.Cursor(nil, at, start, true)
	r.allow(err)
	r.settle()
	if !found || offset != want {
		r.Fatalf("the cursor of %v is at %d (found: %v), and should be at %d", at, offset, found, want)
	}
}

// acrossRestarts checks something now, after a replay of the journal, and after a checkpoint.
func (r *rig) acrossRestarts(check func()) {
	r.Helper()
	check()
	r.crash()
	check()
	r.must(r.store.Close())
	r.boot()
	check()
}

func countAnswers(t testing.TB, events []engine.Event) (confirmed, refused int) {
	t.Helper()
	for _, each := range events {
		switch each.Kind {
		case engine.Confirmed:
			confirmed += each.Count
		case engine.Refused:
			refused++
		default:
		}
	}
	return confirmed, refused
}
