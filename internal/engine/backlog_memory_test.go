package engine_test

import (
	"fmt"
	"testing"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// deepBacklog is enough messages for their index to stand out from the heap's noise.
const deepBacklog = 60_000

// newMeasuredRig has its journal in real files, since a simulated disk is part of the heap.
func newMeasuredRig(t *testing.T, limit int64) *rig {
	rules := policy.Default()
	rules.ExpiryQueue = "DLQ"
	r := &rig{TB: t, rules: rules, now: startTime}
	r.adjustEngine = func(options *engine.Options) { options.Memory = budget.New(limit) }
	return r.onRealDisk()
}

// sendMany sends numbered messages, a thousand to a flush.
func (r *rig) sendMany(address string, count int, edit func(*engine.Send)) {
	r.Helper()
	producer := r.producer(r.connect(""), address)
	for number := range count {
		send := r.numbered(number, "", 0)
		edit(send)
		r.Send(producer, send)
		if number%1000 == 999 || number == count-1 {
			r.requireNoRefusal()
		}
	}
}

// requireNoRefusal settles, and keeps the deliveries among the events.
func (r *rig) requireNoRefusal() {
	r.Helper()
	events := r.settle()
	if refused := only(events, engine.Refused); len(refused) > 0 {
		r.Fatal(refused[0].Err)
	}
	r.events = only(events, engine.Delivered)
}

// workThrough gives a consumer so many messages, a thousand at a time, and each to visit.
func (r *rig) workThrough(consumer *engine.Consumer, count int, visit func(position uint64)) {
	r.Helper()
	for had := 0; had < count; {
		r.grant(consumer, uint64(min(had+1000, count)))
		delivered := only(r.settle(), engine.Delivered)
		if len(delivered) == 0 {
			r.Fatalf("the consumer got %d of %d messages", had, count)
		}
		had += len(delivered)
		for index := range delivered {
			delivered[index].Body.Release()
			visit(delivered[index].Delivery.Position)
		}
	}
	r.settle()
}

// holdAll returns a client that has so many unsettled messages.
func (r *rig) holdAll(address string, count int) *engine.Client {
	r.Helper()
	client := r.connect("")
	r.workThrough(r.consumer(client, nil, address, ""), count, func(uint64) {})
	return client
}

func (r *rig) settleAll(address string, count int, outcome queue.Outcome) {
	r.Helper()
	client := r.connect("")
	consumer := r.consumer(client, nil, address, "")
	r.workThrough(consumer, count, func(position uint64) { r.Settle(consumer, position, engine.Settlement{Outcome: outcome}) })
	r.Disconnect(client, engine.Orderly)
	r.settle()
}

// peakStored settles, and returns the most that the stored kinds took after any Step.
func (r *rig) peakStored() (peak int64) {
	for more := true; more; more = r.Busy() || r.flush() {
		r.Step()
		peak = max(peak, r.Memory.Stored())
	}
	return peak
}

func (r *rig) requireNoneUnsettled() {
	r.Helper()
	if used := r.Memory.Used(budget.Unsettled); used != 0 {
		r.Errorf("%d bytes are charged for unsettled deliveries", used)
	}
}

func (r *rig) requireDepth(name string, want int) {
	r.Helper()
	if depth := r.DepthOf(name); depth != int64(want) {
		r.Fatalf("%s has %d messages, want %d", name, depth, want)
	}
}

func asItIs(*engine.Send) {}

func inGroupsOf(size uint64) func(*engine.Send) {
	return func(send *engine.Send) { send.Group = fmt.Append(nil, "group-", send.Token/size) }
}

func expiring(send *engine.Send) { send.Expires = startTime + 1000 }

func TestIndexesAreCountedAsTheHeapHasThem(t *testing.T) {
	for shape, each := range map[string]struct {
		edit func(*engine.Send)
		then func(r *rig)
	}{
		"plain":           {edit: asItIs},
		"groups of one":   {edit: inGroupsOf(1)},
		"groups of ten":   {edit: inGroupsOf(10)},
		"ordering groups": {edit: func(send *engine.Send) { send.Ordering = fmt.Append(nil, send.Token%1000) }},
		"delays":          {edit: func(send *engine.Send) { send.Due = startTime + 1000 + int64(send.Token) }},
		"expiries":        {edit: expiring},
		"redelivered": {asItIs, func(r *rig) {
			r.Disconnect(r.holdAll("q", deepBacklog), engine.Lost)
			r.settle()
		}},
		"letters": {asItIs, func(r *rig) { r.settleAll("q", deepBacklog, queue.Reject) }},
		"marks": {asItIs, func(r *rig) {
			r.settleAll("q", 8000, queue.Accept)
			r.Start()
			r.settle()
		}},
	} {
		t.Run(shape, func(t *testing.T) {
			r := newMeasuredRig(t, 1<<30)
			// The buffers that any traffic needs are there before the measurement.
			r.sendMany("warm", 2000, asItIs)
			r.settleAll("warm", 2000, queue.Accept)
			budgettest.Compare(t, r.Memory, budget.Indexes, func() {
				r.sendMany("q", deepBacklog, each.edit)
				if each.then != nil {
					each.then(r)
				}
			})
		})
	}
}

func TestRetainedMessagesAreCountedAsTheHeapHasThem(t *testing.T) {
	r := newMeasuredRig(t, 1<<30)
	r.rules = retaining(4)
	r.sendMany("topic://warm", 2000, func(*engine.Send) {})
	budgettest.Compare(t, r.Memory, budget.Indexes, func() { r.sendMany("topic://t", 4*deepBacklog, func(*engine.Send) {}) })
}

func TestLogsAndPullGroupsAreCountedAsTheHeapHasThem(t *testing.T) {
	for shape, readerOf := range map[string]func(name string) engine.Reader{
		"groups of one topic": func(name string) engine.Reader { return engine.Reader{Topic: "t", Group: name} },
		"topics":              func(name string) engine.Reader { return engine.Reader{Topic: name, Group: "g"} },
	} {
		t.Run(shape, func(t *testing.T) {
			r := newMeasuredRig(t, 1<<30)
			budgettest.Compare(t, r.Memory, budget.Destinations, func() {
				for number := range 8000 {
					r.allow(r.CommitOffset(nil, readerOf(fmt.Sprint("name-", number)), 0, false))
					if number%500 == 499 {
						r.settle()
					}
				}
			})
		})
	}
}

func TestUnsettledDeliveriesAreCountedAsTheHeapHasThem(t *testing.T) {
	r := newMeasuredRig(t, 1<<30)
	r.sendMany("q", deepBacklog, asItIs)
	client := r.connect("holder")
	consumer := r.consumer(client, nil, "q", "")
	// A transaction keeps about as much for each as a link does, and the rig has no links.
	transaction := r.Begin(client, 0)
	budgettest.Compare(t, r.Memory, budget.Unsettled, func() {
		r.workThrough(consumer, deepBacklog, func(position uint64) { r.Settle(consumer, position, engine.Settlement{Transaction: transaction}) })
	})
	r.Rollback(transaction, nil, 0)
	r.settle()
	r.requireNoneUnsettled()
}

func TestConsumersThatNeverSettleAreStoppedAndOthersGoOn(t *testing.T) {
	const hoarders, messages = 50, 2000
	r := newMeasuredRig(t, 8<<20)
	clients := make([]*engine.Client, hoarders)
	for index := range clients {
		clients[index] = r.connect("")
		r.grant(r.consumer(clients[index], index, "topic://news", ""), messages)
	}
	held := 0
	for range messages / 100 {
		r.sendMany("topic://news", 100, asItIs)
		for _, event := range r.take() {
			event.Body.Release()
			held++
		}
		if used, share := r.Memory.Used(budget.Unsettled), r.Memory.Share(budget.Unsettled); used > share+hoarders*budget.Allowance {
			t.Fatalf("unsettled deliveries take %d bytes, and their share is %d", used, share)
		}
	}
	if held > hoarders*messages/2 {
		t.Fatalf("%d of %d messages were delivered", held, hoarders*messages)
	}

	r.sendMany("work", 3000, asItIs)
	r.expect("work", 0, 2999)

	late := r.connect("late")
	_, taken := r.receive(late, "work", 3000)
	r.sendMany("work", 3000, asItIs)
	if taken = append(taken, positionsOf(r.take())...); len(taken) == 0 || len(taken) == 3000 {
		t.Fatalf("one more that never settles got %d messages", len(taken))
	}
	r.why("work", 0, queue.TooManyUnsettled)
	for _, client := range clients {
		r.Disconnect(client, engine.Lost)
	}
	if taken = append(taken, positionsOf(r.settle())...); len(taken) != 3000 {
		t.Errorf("it has %d messages after the others have left", len(taken))
	}
	r.Disconnect(late, engine.Lost)
	r.settle()
	r.requireNoneUnsettled()
}

func positionsOf(events []engine.Event) (positions []uint64) {
	for _, event := range only(events, engine.Delivered) {
		event.Body.Release()
		positions = append(positions, event.Delivery.Position)
	}
	return positions
}

// mostGrowth is for the leaves that a backlog's move leaves part full, whatever its depth.
const mostGrowth = 64 << 10

func TestWhatTheBrokerDoesByItselfTakesNoMoreMemory(t *testing.T) {
	expire := func(r *rig) func() { return func() { r.advance(2000) } }
	die := func(r *rig) func() {
		client := r.holdAll("q", deepBacklog)
		return func() { r.Disconnect(client, engine.Lost) }
	}
	exhaust := func(r *rig) func() {
		client := r.connect("")
		consumer, transaction := r.consumer(client, nil, "q", ""), r.Begin(client, 0)
		r.workThrough(consumer, deepBacklog, func(position uint64) { r.Settle(consumer, position, engine.Settlement{Transaction: transaction}) })
		return func() { r.Rollback(transaction, nil, 0) }
	}
	for name, each := range map[string]struct {
		edit    func(*engine.Send)
		prepare func(r *rig) (begin func())
		endsIn  string
	}{
		"a recall":           {asItIs, die, "q"},
		"a recall of groups": {inGroupsOf(10), die, "q"},
		"expiry":             {expiring, expire, "DLQ"},
		"expiry of groups": {func(send *engine.Send) {
			inGroupsOf(10)(send)
			expiring(send)
		}, expire, "DLQ"},
		"dead-lettering": {asItIs, exhaust, "DLQ"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newMeasuredRig(t, 1<<30)
			r.rules.MaxDeliveries = 1
			r.sendMany("q", deepBacklog, each.edit)
			before := r.Memory.Stored()
			begin := each.prepare(r)
			heap := budgettest.Heap()
			begin()
			if peak := r.peakStored(); peak > before+mostGrowth {
				t.Errorf("the stored kinds grew from %d to %d bytes", before, peak)
			}
			if grown := budgettest.Heap() - heap; grown > before/10 {
				t.Errorf("the heap grew by %d bytes, with %d stored", grown, before)
			}
			r.requireDepth(each.endsIn, deepBacklog)
			r.requireNoneUnsettled()
		})
	}
}

func TestACrashPartWayThroughBacklogsTakesNoMoreMemory(t *testing.T) {
	const subscribers, messages, done = 12, 8000, 4000
	r := newRig(t, 1, policy.Default())
	r.adjustStore = func(options *store.Options) { options.SegmentSize = 1 << 20 }
	r.crash()
	consumers := make([]*engine.Consumer, subscribers)
	for index := range consumers {
		consumers[index] = r.consumer(r.connect(""), nil, fmt.Sprint("news::group", index), "")
	}
	r.sendMany("topic://news", messages, asItIs)
	for _, consumer := range consumers {
		r.workThrough(consumer, done, func(position uint64) { r.Settle(consumer, position, engine.Settlement{}) })
		r.grant(consumer, done+1000)
		positionsOf(r.settle())
	}
	before := r.Memory.Stored()
	if marked := r.redeliveredAfterACrash("news::group0"); marked <= 1000 {
		t.Fatalf("%d messages are marked, so none was ahead of its delivery", marked)
	}
	r.settle()
	if after := r.Memory.Stored(); after > before+subscribers<<10 || after < before/2 {
		t.Errorf("the stored kinds took %d bytes before the crash, and %d after it", before, after)
	}
}

func TestAFlushHasFewOfAnExpiringBacklogsMoves(t *testing.T) {
	const messages = 20_000
	r := newMeasuredRig(t, 1<<30)
	r.sendMany("q", messages, expiring)
	r.advance(2000)
	for moved := int64(0); moved < messages; {
		r.step()
		r.flush()
		added := r.DepthOf("DLQ") - moved
		if added == 0 || added > engine.TurnSize {
			t.Fatalf("one flush moved %d messages", added)
		}
		moved += added
	}
}
