package queue

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/policy"
)

// selectionRun is a queue with consumers that come and go, under a pressure that changes at random.
// It checks each delivery against the selectors' plain meaning. Message n matches divisor d if d divides n.
type selectionRun struct {
	*testing.T
	*rand.Rand
	Host
	queue    *Queue
	position uint64
	// waiting has the positions that have not been delivered, in order, and taken those that are not removed.
	waiting, taken []uint64
	consumers      []*Consumer
	scan           *Scan
}

func (r *selectionRun) Spend(int) {}
func (r *selectionRun) Wake()     {}

func (r *selectionRun) Quota(*Consumer) int { return 1 }
func (r *selectionRun) Changed(*Consumer)   {}

func (r *selectionRun) Deliver(consumer *Consumer, delivery Delivery) {
	divisor, _ := consumer.Handle.(uint64)
	for index, position := range r.waiting {
		if position%divisor != 0 {
			continue
		}
		if position != delivery.Position {
			r.Fatalf("the consumer of multiples of %d got %d, and its next is %d", divisor, delivery.Position, position)
		}
		r.waiting = append(r.waiting[:index], r.waiting[index+1:]...)
		r.taken = append(r.taken, position)
		return
	}
	r.Fatalf("the consumer of multiples of %d got %d, and has none waiting", divisor, delivery.Position)
}

func propertiesAt(position uint64) filter.Source {
	return filter.Properties{"n": filter.Unsigned(position)}
}

func (r *selectionRun) add() {
	r.position += 1 + r.Uint64N(3) + r.Uint64N(500)/499<<33
	var source filter.Source
	if r.IntN(50) > 0 {
		source = propertiesAt(r.position)
	}
	r.queue.Add(&Message{Position: r.position, Priority: 4}, source)
	r.waiting = append(r.waiting, r.position)
}

func (r *selectionRun) attach(divisor uint64) *Consumer {
	selector, err := filter.Compile(fmt.Sprintf("n %% %d = 0", divisor), "")
	if err != nil {
		r.Fatal(err)
	}
	consumer := r.queue.Attach(ConsumerOptions{Handle: divisor, Selector: selector, Connection: new(Connection)})
	r.consumers = append(r.consumers, consumer)
	return consumer
}

// stepScan either starts a scan or finishes it, so that anything may happen in between.
func (r *selectionRun) stepScan() {
	if r.scan == nil {
		if r.queue.NeedsScan() {
			r.scan = r.queue.NextScan()
		}
		return
	}
	for _, each := range r.scan.Messages {
		if r.IntN(1000) == 0 {
			r.scan.StopBefore(each.Position)
			break
		}
		r.scan.Evaluate(each.Position, propertiesAt(each.Position))
	}
	r.queue.FinishScan(r.scan, r.IntN(100))
	r.scan = nil
}

func (r *selectionRun) removeTaken() {
	for _, position := range r.taken {
		r.queue.Remove(position)
	}
	r.taken = nil
}

func (r *selectionRun) act() {
	switch choice := r.IntN(20); {
	case choice < 3:
		for range r.IntN(150) {
			r.add()
		}
	case choice < 5 || len(r.consumers) == 0:
		r.attach([]uint64{1, 2, 3, 5, 7, 11, 13, 17, 97, 101, 211, 307}[r.IntN(12)])
	case choice < 7:
		index := r.IntN(len(r.consumers))
		r.queue.Detach(r.consumers[index])
		r.consumers = append(r.consumers[:index], r.consumers[index+1:]...)
	case choice < 9:
		consumer := r.consumers[r.IntN(len(r.consumers))]
		r.queue.Allow(consumer, Grant{Messages: consumer.delivered + r.Uint64N(100), Window: 1 << 60})
	case choice < 10:
		r.queue.SetPressure(Pressure(r.IntN(3)))
	case choice < 11:
		r.queue.TrimResults(r.IntN(12), r.IntN(100))
	case choice < 12:
		r.removeTaken()
	case choice < 16:
		r.stepScan()
	default:
		r.queue.Dispatch(0, r.IntN(400))
	}
}

func (r *selectionRun) finishWork() {
	for r.queue.Dispatch(0, 1000) || r.scan != nil || r.queue.NeedsScan() || len(r.taken) > 0 {
		r.stepScan()
		r.removeTaken()
	}
}

func TestSelectorsKeepOrderAndMissNothingUnderAnyPressure(t *testing.T) {
	for seed := range uint64(10) {
		r := &selectionRun{T: t, Rand: rand.New(rand.NewPCG(seed, 0))}
		r.queue = New(r, policy.Default())
		for range 600 {
			r.act()
		}
		r.queue.SetPressure(Scarce)
		r.attach(1)
		for _, consumer := range r.consumers {
			r.queue.Allow(consumer, Grant{Messages: 1 << 30, Window: 1 << 60})
		}
		r.finishWork()
		if len(r.waiting) > 0 || r.queue.ResultMemory() != 0 {
			t.Fatalf("seed %d: %d messages and %d bytes of results are left", seed, len(r.waiting), r.queue.ResultMemory())
		}
		for _, consumer := range r.consumers {
			r.queue.Detach(consumer)
		}
		r.queue.DropIdleSelectors()
		r.finishWork()
		if left := r.queue.FilterMemory(); left != 0 {
			t.Fatalf("seed %d: %d bytes of selectors are left", seed, left)
		}
	}
}
