package engine_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

const (
	minute = 60_000
	// untilMinute is from startTime to the next whole minute.
	untilMinute = minute - startTime%minute
)

// terms has scheduling properties by the last word of their names.
type terms map[string]any

// scheduled does the gateway's part for a message with a time to live of an hour.
func (r *rig) scheduled(number int, given terms) *engine.Send {
	r.Helper()
	properties := map[string]any{"number": int64(number)}
	for name, value := range given {
		properties["AMQ_SCHEDULED_"+name] = value
	}
	wire, err := (&amqp.Message{Header: &amqp.MessageHeader{TTL: time.Hour}, ApplicationProperties: properties}).MarshalBinary()
	r.must(err)
	var view message.View
	r.must(view.Reset(wire))
	timing, err := view.Timing(r.now)
	r.must(err)
	return &engine.Send{Token: uint64(number), Wire: wire, Size: int64(len(wire)), Due: timing.Due, Scheduled: timing.Scheduled}
}

func (r *rig) schedule(address string, number int, given terms) {
	r.Helper()
	r.Send(r.producer(r.connect("sender"), address), r.scheduled(number, given))
	if got := confirmedTokens(r.settle()); !slices.Equal(got, []int{number}) {
		r.Fatalf("confirmed %v", got)
	}
}

func (r *rig) depthOf(name string) int {
	status, _ := r.Status(broker.Queue, name)
	return int(status.Stored)
}

// arrivalsWithin follows the engine's timers, and returns when messages entered "q", in milliseconds since startTime.
func (r *rig) arrivalsWithin(millis int64) (times []int64) {
	seen := r.depthOf("q")
	for end := r.now + millis; r.NextTimer() <= end; {
		r.advance(max(r.NextTimer()-r.now, 0))
		r.settle()
		for ; seen < r.depthOf("q"); seen++ {
			times = append(times, r.now-startTime)
		}
	}
	return times
}

func (r *rig) schedules() uint64 {
	counted := r.Traffic().Timetables
	return counted.In() - counted.Out()
}

func TestEachCombinationOfPropertiesHasItsTimes(t *testing.T) {
	const first, second = untilMinute, untilMinute + minute
	for _, each := range []struct {
		given   terms
		want    []int64
		endless bool
	}{
		{terms{"PERIOD": 100}, []int64{100}, false},
		{terms{"PERIOD": "100", "REPEAT": "3"}, []int64{100, 200, 300, 400}, false},
		{terms{"DELAY": 30, "PERIOD": 100, "REPEAT": 2}, []int64{30, 130, 230}, false},
		{terms{"DELAY": 30, "REPEAT": 2}, []int64{30, 30, 30}, false},
		{terms{"PERIOD": 40_000, "REPEAT": -1}, []int64{40_000, 80_000, 120_000}, true},
		{terms{"CRON": "* * * * *", "DELAY": 30}, []int64{first, second}, true},
		{terms{"CRON": "* * * * *", "DELAY": 30, "PERIOD": 100, "REPEAT": 1}, []int64{first + 30, first + 130, second + 30, second + 130}, true},
		{terms{"CRON": "* * * * *", "DELAY": 30, "PERIOD": minute + 10, "REPEAT": 1}, []int64{first + 30, second + 30, second + 40}, true},
	} {
		t.Run(fmt.Sprint(each.given), func(t *testing.T) {
			r := newRig(t, 1, policy.Default())
			r.schedule("q", 1, each.given)
			if got := r.arrivalsWithin(2 * minute); !slices.Equal(got, each.want) {
				t.Errorf("messages came at %v, want %v", got, each.want)
			}
			if left := r.schedules(); (left > 0) != each.endless {
				t.Errorf("%d schedules are left", left)
			}
		})
	}
}

func TestEachTimeFiresOnceWhereverThePowerGoes(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.schedule("q", 1, terms{"PERIOD": 100, "REPEAT": 11})
	for round := 0; r.schedules() > 0; round++ {
		r.advance(100)
		r.step()
		[]func(){r.crash, r.restart, func() { r.flush(); r.crash() }}[round%3]()
	}
	page, err := r.Inspect("q", 0, 100)
	r.allow(err)
	ids := map[any]bool{}
	for _, each := range page {
		wire, err := each.Body.Bytes()
		r.must(err)
		var decoded amqp.Message
		r.must(decoded.UnmarshalBinary(wire))
		each.Body.Release()
		ids[decoded.Properties.MessageID] = true
		if life := each.Expires - each.Arrived; life < 60*minute || life >= 60*minute+1000 {
			t.Errorf("a copy lives for %d ms", life)
		}
		if names := slices.Sorted(maps.Keys(decoded.ApplicationProperties)); !slices.Equal(names, []string{"number", "scheduledJobId"}) {
			t.Errorf("a copy has the properties %v", names)
		}
	}
	if len(page) != 12 || len(ids) != 12 {
		t.Fatalf("there are %d copies, with %d ids", len(page), len(ids))
	}
}

func TestAnOutageEndsInNoBurst(t *testing.T) {
	for name, each := range map[string]struct {
		given terms
		later int
	}{
		"counted": {terms{"PERIOD": 1000, "REPEAT": 4}, 4},
		"endless": {terms{"PERIOD": 1000, "REPEAT": -1}, 60},
		"cron":    {terms{"CRON": "* * * * *"}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, policy.Default())
			r.schedule("q", 1, each.given)
			r.advance(600 * minute)
			r.crash()
			r.settle()
			if totals := r.Totals(); r.depthOf("q") != 1 || totals.LateFirings != 1 || totals.ScheduledCopies != 1 {
				t.Fatalf("%d messages came at once: %+v", r.depthOf("q"), totals)
			}
			if got := r.arrivalsWithin(minute); len(got) != each.later {
				t.Fatalf("%d came in the next minute, want %d", len(got), each.later)
			}
		})
	}
}

func TestAScheduleWaitsForAFullQueueAndSaysSo(t *testing.T) {
	for _, onFull := range []policy.Overflow{policy.Block, policy.Reject} {
		rules := policy.Default()
		rules.MaxMessages, rules.OnFull = 2, onFull
		r := newRig(t, 1, rules)
		r.schedule("q", 1, terms{"PERIOD": 100, "REPEAT": 3})
		if why, _ := r.Why("q", 0); why.Cause != queue.Scheduled || why.Until != startTime+100 {
			t.Fatalf("the empty queue is explained as %+v", why)
		}
		r.arrivalsWithin(5000)
		why, err := r.Why(broker.TimetableName(broker.Queue, "q"), 0)
		if err != nil || why.Cause != queue.ScheduleHindered || !strings.Contains(why.Summary, "full") {
			t.Fatalf("the schedule is explained as %+v, %v", why, err)
		}
		r.expectDrained("q", 1, 1)
		r.arrivalsWithin(5000)
		r.expectDrained("q", 1, 1)
		if r.schedules() != 0 {
			t.Fatal("the schedule has not ended")
		}
	}
}

func TestACopyThatIsTooLargeHoldsUpNoOtherSchedule(t *testing.T) {
	rules := policy.Default()
	rules.MaxBytes = 1000
	r := newRig(t, 1, rules)
	r.allow(r.DeclareGroup(r.address("t::g"), nil))
	r.schedule("topic://t", 1, terms{"PERIOD": 10, "PADDING": strings.Repeat("x", 1000)})
	r.schedule("topic://t", 2, terms{"PERIOD": 20})
	r.arrivalsWithin(1000)
	r.expectDrained("t::g", 2)
	r.rules.MaxBytes = 0
	r.Configure(r.settings())
	r.arrivalsWithin(2 * minute)
	r.expectDrained("t::g", 1)
}

func TestSchedulesWithNoPeriodFireOnceForEachFlush(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.schedule("q", 1, terms{"DELAY": 1, "REPEAT": 1 << 30})
	r.advance(1000)
	for flushes := 1; flushes <= 5; flushes++ {
		r.step()
		r.flush()
		if got := r.depthOf("q"); got != flushes {
			t.Fatalf("%d copies came with %d flushes", got, flushes)
		}
	}
}

func TestManySchedulesFireInTheOrderOfTheirTimes(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	producer := r.producer(r.connect("sender"), "q")
	var want []int
	for number := 1000; number > 0; number-- {
		r.Send(producer, r.scheduled(number, terms{"PERIOD": number}))
		want = append(want, 1001-number)
	}
	r.settle()
	r.advance(1000)
	r.expectDrained("q", want...)
}

func TestAScheduleThatIsDeletedWhileItIsReadSendsNothing(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	name := broker.TimetableName(broker.Queue, "q")
	r.schedule("q", 1, terms{"PERIOD": 10, "REPEAT": -1})
	r.advance(10)
	r.Step()
	scan := r.NextScan()
	scan.Run()
	page, err := r.Inspect(name, 0, 1)
	r.allow(err)
	page[0].Body.Release()
	_, err = r.Remove(name, []engine.Chosen{page[0].Message})
	r.allow(err)
	r.FinishScan(scan)
	r.settle()
	r.arrivalsWithin(3 * minute)
	r.expectDrained("q")
	if slices.Contains(r.AllQueueNames(), name) || r.store.Usage().Bodies != 0 {
		t.Fatalf("%v and %d bodies are left", r.AllQueueNames(), r.store.Usage().Bodies)
	}
}

func TestAScheduleEndsWithItsTemporaryQueue(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	owner := r.connect("owner")
	name, err := r.CreateTemporary(owner, broker.Queue)
	r.allow(err)
	r.schedule(name, 1, terms{"PERIOD": 10, "REPEAT": -1})
	r.arrivalsWithin(25)
	if got := r.depthOf(name); got != 2 {
		t.Fatalf("the temporary queue has %d messages", got)
	}
	r.Disconnect(owner, engine.Orderly)
	r.arrivalsWithin(25)
	if r.schedules() != 0 || r.Totals().DroppedReplies != 1 {
		t.Fatalf("%d schedules are left: %+v", r.schedules(), r.Totals())
	}
}

func TestARepeatedSequenceMakesOneSchedule(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	for range 2 {
		send := r.scheduled(1, terms{"PERIOD": 10, "REPEAT": 1})
		send.To, send.Sequence = r.address("q"), 1
		r.Send(r.identified("p"), send)
		r.settle()
		r.crash()
	}
	r.settle()
	r.arrivalsWithin(1000)
	r.expectDrained("q", 1, 1)
}

func TestNoClientReachesATimetable(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.schedule("q", 1, terms{"PERIOD": 10})
	name, client := broker.TimetableName(broker.Queue, "q"), r.connect("c")
	for _, browse := range []bool{false, true} {
		if _, err := r.OpenConsumer(client, engine.ConsumerOptions{Address: r.address(name), Browse: browse}); err == nil {
			t.Errorf("a consumer has attached; browsing: %v", browse)
		}
	}
	if _, err := r.OpenProducer(client, client, r.address(name)); err == nil {
		t.Error("a producer has attached")
	}
}

func TestCopiesReplaceOneAnotherInALastValueQueue(t *testing.T) {
	rules := policy.Default()
	rules.LastValueKey = "number"
	r := newRig(t, 1, rules)
	r.schedule("q", 1, terms{"PERIOD": 10, "REPEAT": 3})
	r.schedule("q", 1, terms{"PERIOD": 15})
	r.arrivalsWithin(1000)
	if got := r.Totals().ScheduledCopies; got != 5 {
		t.Fatalf("%d copies were sent", got)
	}
	r.expectDrained("q", 1)
}

func TestAPreparedScheduleStartsAtItsCommit(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	m := r.manager("ann")
	send := r.scheduled(1, terms{"PERIOD": 10, "REPEAT": 2})
	send.Transaction = m.join("x")
	r.Send(r.producer(m.caller.Client, "q"), send)
	m.command("prepare", "x", 0)
	for _, interrupt := range []func(){r.crash, r.restart} {
		interrupt()
		r.settle()
		// This is long enough for an empty timetable to be deleted.
		r.arrivalsWithin(5 * minute)
	}
	r.expectDrained("q")
	r.decide("x", true)
	r.arrivalsWithin(1000)
	r.expectDrained("q", 1, 1, 1)
}

func TestAScheduleForOneConsumerGroupSendsOnlyToThat(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.allow(r.DeclareGroup(r.address("t::one"), nil))
	r.allow(r.DeclareGroup(r.address("t::other"), nil))
	r.schedule("t::one", 1, terms{"PERIOD": 10, "REPEAT": 1})
	r.crash()
	r.settle()
	if why, _ := r.Why("t::one", 0); why.Cause != queue.Scheduled {
		t.Fatalf("the group is explained as %+v", why)
	}
	r.arrivalsWithin(1000)
	r.expectDrained("t::one", 1, 1)
	r.expectDrained("t::other")
}

func TestCopiesTakeTheOrderingGroupsOfAVirtualTopicsQueues(t *testing.T) {
	const ordered, plain = "Consumer.a.VirtualTopic.t", "Consumer.b.VirtualTopic.t"
	groups := map[string]string{ordered: "all", plain: ""}
	r := &rig{TB: t, disk: simdisk.New(1), now: startTime}
	r.adjustEngine = func(options *engine.Options) {
		options.Policy = func(name string) policy.Policy {
			rules := policy.Default()
			rules.OrderingGroup = groups[name]
			return rules
		}
	}
	r.boot()
	r.allow(r.Declare(broker.Queue, ordered))
	r.allow(r.Declare(broker.Queue, plain))
	send := r.scheduled(1, terms{"PERIOD": 10, "REPEAT": 1})
	blob, err := r.store.CreateBlob()
	r.must(err)
	_, err = blob.Write([]byte("body"))
	r.must(errors.Join(err, blob.Finish()))
	send.Blob = blob
	r.Send(r.producer(r.connect("sender"), "topic://VirtualTopic.t"), send)
	r.settle()
	r.arrivalsWithin(1000)
	r.crash()
	for name, group := range groups {
		page, err := r.Inspect(name, 0, 10)
		if err != nil || len(page) != 2 || r.depthOf(broker.TimetableName(broker.Topic, "VirtualTopic.t")) != 0 {
			t.Fatalf("%s has %d copies, %v", name, len(page), err)
		}
		for _, each := range page {
			if string(each.Ordering) != group || each.Body.BlobSize() != 4 {
				t.Errorf("a copy in %s has the ordering group %q and a blob of %d bytes", name, each.Ordering, each.Body.BlobSize())
			}
			each.Body.Release()
		}
	}
}
