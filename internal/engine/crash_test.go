package engine_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

// ledger is what clients have been told, and so what must hold after a crash.
// Each message is sent to "in" and published to "news". From "in" it is kept,
// acknowledged, dead-lettered, or moved to "out" by a transaction. Those that are
// kept are annotated. A few are also sent to "once", whose consumer is pre-settled.
type ledger struct {
	sent, confirmed int
	// Messages whose acknowledgement was given, and is known to be stored.
	acknowledging, acknowledged map[int]bool
	delivered                   map[int]bool
	// The last message whose annotations are known to be stored, and the last that went out pre-settled.
	annotated, presettled int
}

// crashWorkload keeps few messages among many, so that the store compacts.
func crashWorkload(r *rig, book *ledger) {
	client := r.connect("client")
	in, out, news := r.producer(client, "in"), r.producer(client, "out"), r.producer(client, "topic://news")
	doomed := r.producer(client, "doomed")
	red, err := filter.Compile("color = 'red'", "jms")
	r.must(err)
	r.allow(r.DeclareGroup(r.address("news::red"), red))
	consumer := r.consumer(client, nil, "in", "")
	r.grant(consumer, 1<<30)
	once := r.producer(client, "once")
	r.grant(r.presettled(client, "once", "once"), 1<<30)
	for range 24 {
		for range 6 {
			book.sent++
			r.Send(in, r.numbered(book.sent, "", 2500))
			r.Send(news, r.numbered(book.sent, map[bool]string{true: "red"}[book.sent%10 == 0], 100))
		}
		r.Send(doomed, r.numbered(0, "", 9000))
		r.Send(once, r.numbered(book.sent, "", 10))
		events := r.settle()
		book.confirmed = book.sent
		transaction := r.Begin(client, 0)
		for index := range events {
			if events[index].Kind != engine.Delivered {
				continue
			}
			number, position := r.numberOf(&events[index]), events[index].Delivery.Position
			if events[index].Link == "once" {
				book.presettled = number
				continue
			}
			book.delivered[number] = true
			switch number % 16 {
			case 0:
				r.Settle(consumer, position, engine.Settlement{Outcome: queue.Release, Bar: true, Remarks: annotating("number", number)})
			case 1:
				r.Settle(consumer, position, engine.Settlement{Outcome: queue.Reject, Remarks: rejecting(fmt.Sprint(number))})
			case 2, 3:
				r.Settle(consumer, position, engine.Settlement{Transaction: transaction})
				moved := r.numbered(number, "", 200)
				moved.Transaction = transaction
				r.Send(out, moved)
			default:
				book.acknowledging[number] = true
				r.Settle(consumer, position, engine.Settlement{})
			}
		}
		r.settle()
		book.annotated = book.sent
		for number := range book.acknowledging {
			book.acknowledged[number] = true
		}
		r.tidy()
		r.Commit(transaction, client, 0)
		if book.sent%24 == 0 {
			r.allow(r.Delete(broker.Queue, "doomed"))
			r.store.Idle()
		}
		r.settle()
		r.tidy()
	}
}

// audit returns the first promise that a recovered broker breaks.
func (book *ledger) audit(r *rig) error {
	client := r.connect("auditor")
	consumer := r.consumer(client, nil, "in", "")
	r.grant(consumer, 1<<30)
	var in []int
	for _, event := range r.settle() {
		number := r.numberOf(&event)
		in = append(in, number)
		if book.delivered[number] && event.Delivery.Deliveries == 0 {
			return fmt.Errorf("message %d comes again, unmarked", number)
		}
		if number%16 == 0 && number <= book.annotated && !reflect.DeepEqual(event.Delivery.Remarks, annotating("number", number)) {
			return fmt.Errorf("message %d has the remarks %+v", number, event.Delivery.Remarks)
		}
	}
	if again := r.drain("once"); len(again) > 0 && again[0] <= book.presettled {
		return fmt.Errorf("message %d comes again, though it went pre-settled", again[0])
	}
	letters, _ := r.Inspect("DLQ", 0, 1000)
	for _, letter := range letters {
		if number := r.numberOf(&engine.Event{Body: letter.Body}); letter.Origin.Rejection != rejecting(fmt.Sprint(number)).Rejection {
			return fmt.Errorf("the letter %d has the origin %+v", number, letter.Origin)
		}
	}
	out, dead, red := r.drain("out"), r.drain("DLQ"), r.drain("news::red")
	for _, numbers := range [][]int{in, out, dead, red} {
		if !slices.IsSorted(numbers) || (len(numbers) > 0 && numbers[len(numbers)-1] > book.sent) {
			return fmt.Errorf("out of order, or invented: %v", numbers)
		}
	}
	copies := map[int]int{}
	for _, number := range slices.Concat(in, out, dead) {
		copies[number]++
	}
	for number := 1; number <= book.sent; number++ {
		switch confirmed := number <= book.confirmed; {
		case copies[number] > 1 || (copies[number] == 1 && book.acknowledged[number]):
			return fmt.Errorf("message %d is repeated", number)
		case copies[number] == 0 && confirmed && !book.acknowledging[number]:
			return fmt.Errorf("message %d is lost", number)
		case confirmed && slices.Contains(red, number) != (number%10 == 0):
			return fmt.Errorf("the subscription is wrong about message %d", number)
		}
	}
	return nil
}

// crashEverywhere cuts the power before each change to the disk, and audits what is left.
func crashEverywhere(t *testing.T, fault func(simdisk.Operation) error) (paths string, broken error) {
	r := newRig(t, 1, policy.Default())
	book := &ledger{acknowledging: map[int]bool{}, acknowledged: map[int]bool{}, delivered: map[int]bool{}}
	var crashes uint64
	r.disk.SetHook(func(operation simdisk.Operation) error {
		if operation.Changes() && broken == nil {
			crashes++
			paths += operation.Path + " "
			survivor := &rig{TB: t, disk: r.disk.Crash(crashes), rules: r.rules, now: r.now}
			err := survivor.load()
			if err == nil {
				err = book.audit(survivor)
			}
			if err != nil {
				broken = fmt.Errorf("crash %d, before %v: %w", crashes, operation, err)
			}
		}
		return fault(operation)
	})
	crashWorkload(r, book)
	return paths, broken
}

func TestACrashAtEveryWriteBreaksNoPromise(t *testing.T) {
	paths, broken := crashEverywhere(t, func(simdisk.Operation) error { return nil })
	if broken != nil {
		t.Fatal(broken)
	}
	for _, kind := range []string{"checkpoint", "pack"} {
		if !strings.Contains(paths, kind) {
			t.Errorf("the workload wrote no %s", kind)
		}
	}
}

func TestTheCrashAuditNoticesMissingSyncs(t *testing.T) {
	_, broken := crashEverywhere(t, func(operation simdisk.Operation) error {
		if operation.Kind == simdisk.Sync && strings.Contains(operation.Path, "journal") {
			return simdisk.ErrSkip
		}
		return nil
	})
	if broken == nil {
		t.Fatal("no promise was broken")
	}
}
