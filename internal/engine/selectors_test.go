package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

// backlogOfReds returns a rig whose queue q has so many red messages.
func backlogOfReds(t *testing.T, count int) *rig {
	r := newRig(t, 1, policy.Default())
	r.sendReds("q", count)
	return r
}

func (r *rig) sendReds(address string, count int) {
	r.Helper()
	producer := r.producer(r.connect(""), address)
	for number := range count {
		r.Send(producer, r.numbered(number, "red", 1))
	}
	if confirmed := len(only(r.settle(), engine.Confirmed)); confirmed == 0 {
		r.Fatal("no send was confirmed")
	}
}

// overlapping attaches consumers to q, whose selectors differ and all match a red message.
func (r *rig) overlapping(client *engine.Client, count int) []*engine.Consumer {
	consumers := make([]*engine.Consumer, count)
	for index := range consumers {
		consumers[index] = r.consumer(client, index, "q", fmt.Sprintf("color <> 'c%d'", index))
	}
	return consumers
}

// leaveFree takes all the free memory but so much, as other queues would.
func (r *rig) leaveFree(bytes int64) { r.Memory.Add(budget.Keys, r.Memory.Free()-bytes) }

// stepInTurns is step, and fails if a hold of the lock is long. It returns the work of the scans' runs.
func (r *rig) stepInTurns() (unlocked int) {
	r.Helper()
	hold := func(what string, do func()) {
		r.Helper()
		before := r.Work()
		do()
		if work := r.Work() - before; work > 3*engine.TurnSize {
			r.Fatalf("%s took %d units", what, work)
		}
	}
	for hold("a step", r.Step); r.Busy() || r.NeedsScan(); hold("a step", r.Step) {
		var scan *engine.Scan
		hold("taking a scan", func() { scan = r.NextScan() })
		if scan != nil {
			scan.Run()
			unlocked += scan.Work()
			hold("finishing a scan", func() { r.FinishScan(scan) })
		}
	}
	return unlocked
}

// consumeAll acknowledges all that the consumers get, and returns the numbers that each had.
func (r *rig) consumeAll(consumers []*engine.Consumer) [][]int {
	had := make([][]int, len(consumers))
	for _, consumer := range consumers {
		r.grant(consumer, 2)
	}
	for events := r.settle(); len(events) > 0; events = r.settle() {
		for _, event := range only(events, engine.Delivered) {
			index, _ := event.Link.(int)
			had[index] = append(had[index], r.numberOf(&event))
			r.Settle(consumers[index], event.Delivery.Position, engine.Settlement{})
			r.grant(consumers[index], uint64(len(had[index])+2))
		}
	}
	return had
}

func (r *rig) requireAllServedInOrder(had [][]int, messages int) {
	r.Helper()
	for index, numbers := range had {
		if len(numbers) == 0 || !slices.IsSorted(numbers) {
			r.Fatalf("consumer %d had %v", index, numbers)
		}
		messages -= len(numbers)
	}
	if used := r.Memory.Used(budget.Selectors); messages != 0 || used != 0 {
		r.Fatalf("%d messages and %d bytes of results are left", messages, used)
	}
}

func TestOverlappingSelectorsCostInProportion(t *testing.T) {
	const messages = 1500
	measure := func(selectors int) (scanning, consuming uint64) {
		r := backlogOfReds(t, messages)
		start := r.Work()
		consumers := r.overlapping(r.connect("c"), selectors)
		unlocked := r.stepInTurns()
		scanned := r.Work()
		if unlocked < selectors*messages || r.Memory.Used(budget.Selectors) > int64(selectors*messages) {
			t.Errorf("%d selectors took %d units and %d bytes", selectors, unlocked, r.Memory.Used(budget.Selectors))
		}
		r.requireAllServedInOrder(r.consumeAll(consumers), messages)
		return scanned - start + uint64(unlocked), r.Work() - scanned
	}
	fewScanning, fewConsuming := measure(20)
	scanning, consuming := measure(200)
	if scanning > 15*fewScanning || consuming > 15*fewConsuming {
		t.Errorf("ten times the selectors took %d units for %d to scan, and %d for %d to consume", scanning, fewScanning, consuming, fewConsuming)
	}
}

func TestSelectorsResultsAreCounted(t *testing.T) {
	r := backlogOfReds(t, 5000)
	client := r.connect("c")
	// The first pass fills the store's cache.
	r.overlapping(client, 1)
	r.step()
	budgettest.Compare(t, r.Memory, budget.Selectors, func() {
		r.overlapping(client, 500)
		r.chargeConsumers(500)
		r.stepInTurns()
	})
	r.Disconnect(client, engine.Orderly)
	r.stepInTurns()
	r.allow(r.Delete(broker.Queue, "q"))
	r.settle()
	if results, filters := r.Memory.Used(budget.Selectors), r.Memory.Used(budget.Filters); results != 0 || filters != 0 {
		t.Errorf("%d bytes of results and %d of filters are left", results, filters)
	}
}

// shrunk returns a rig with a backlog, in which selectors' results have the least allowance.
func shrunk(t *testing.T, messages int) *rig {
	r := backlogOfReds(t, messages)
	r.Memory.Capacity = 16 << 20
	return r
}

const leastAllowance = 256 << 10

func TestResultsGiveWayAsTheBrokerFills(t *testing.T) {
	const messages = 5000
	r := shrunk(t, messages)
	consumers := r.overlapping(r.connect("c"), 300)
	r.stepInTurns()
	if used := r.Memory.Used(budget.Selectors); used < 2*leastAllowance {
		t.Fatalf("the results take only %d bytes", used)
	}
	// Others take the memory a part at a time, and no send is refused meanwhile.
	for r.Memory.Free()+r.Memory.Used(budget.Selectors) > 2*leastAllowance {
		r.leaveFree(r.Memory.Free() * 3 / 4)
		r.sendReds("other", 1)
	}
	if used := r.Memory.Used(budget.Selectors); used > leastAllowance {
		t.Fatalf("the results still take %d bytes", used)
	}
	r.requireAllServedInOrder(r.consumeAll(consumers), messages)
}

func TestASelectorThatHasNoMemoryPausesAndSaysSo(t *testing.T) {
	const messages = 1000
	r := shrunk(t, messages)
	consumers := r.overlapping(r.connect("c"), 1)
	// Other queues' results take all the allowance.
	r.Memory.Add(budget.Selectors, 7<<20)
	// Nothing is acknowledged, so no result leaves.
	r.grant(consumers[0], messages)
	delivered := len(only(r.settle(), engine.Delivered))
	explained, refusal := r.Why("q", 0)
	r.allow(refusal)
	if delivered == 0 || delivered == messages || explained.Cause != queue.SelectorPaused || !strings.Contains(explained.Summary, "limits.memory") {
		t.Fatalf("after %d deliveries: %+v", delivered, explained)
	}
	r.Memory.Add(budget.Selectors, -7<<20)
	r.advance(r.NextTimer() - r.now)
	delivered += len(only(r.settle(), engine.Delivered))
	if delivered != messages {
		t.Errorf("with memory again, %d were delivered", delivered)
	}
}

func TestIdleSelectorsGiveWayFirst(t *testing.T) {
	r := shrunk(t, 5000)
	idle := r.connect("idle")
	r.overlapping(idle, 8)
	r.step()
	r.Disconnect(idle, engine.Orderly)
	r.step()
	kept := r.Memory.Used(budget.Selectors)
	r.sendReds("busy", 1500)
	r.leaveFree(leastAllowance)
	client := r.connect("c")
	for index := range 200 {
		r.consumer(client, index, "busy", fmt.Sprintf("color <> 'c%d'", index))
	}
	r.step()
	r.allow(r.Delete(broker.Queue, "busy"))
	r.settle()
	if left := r.Memory.Used(budget.Selectors); kept == 0 || left != 0 {
		t.Errorf("idle selectors had %d bytes of results, and have %d", kept, left)
	}
}

func TestABrowserSeesAllWhateverThePressure(t *testing.T) {
	const messages = 2000
	r := shrunk(t, messages)
	r.Memory.Add(budget.Selectors, 16<<20)
	selector, err := filter.Compile("number % 2 = 0", "")
	r.must(err)
	client := r.connect("b")
	for _, address := range []string{"queue://q", "queue://absent"} {
		browser, refusal := r.OpenConsumer(client, engine.ConsumerOptions{Address: r.address(address), Selector: selector, Browse: true})
		r.allow(refusal)
		r.grant(browser, messages)
	}
	shown := only(r.settle(), engine.Delivered)
	for index := range shown {
		if number := r.numberOf(&shown[index]); number != 2*index {
			t.Fatalf("message %d was shown in place %d", number, index)
		}
	}
	r.Disconnect(client, engine.Orderly)
	r.settle()
	if filters := r.Memory.Used(budget.Filters); len(shown) != messages/2 || filters != 0 {
		t.Errorf("%d messages were shown, and %d bytes of filters are left", len(shown), filters)
	}
}

func TestADearSelectorIsEvaluatedOutsideTheLock(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.grant(r.consumer(r.connect("c"), nil, "q", strings.Repeat("color LIKE '%a_b%' OR ", 50)+"color LIKE '%d'"), 1)
	if work := r.workOfSend("q", strings.Repeat("red", 5000)); work > engine.TurnSize {
		t.Errorf("the send took %d units", work)
	}
	if delivered := only(r.settle(), engine.Delivered); len(delivered) != 1 {
		t.Errorf("%d messages were delivered", len(delivered))
	}
}
