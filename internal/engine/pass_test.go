package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

// inTurns runs slices until none remains. Each must take at most a turn, and count at least a unit
// for each of the items that it says it has visited. between runs after each but the last.
func (r *rig) inTurns(slice func() (items int, more bool), between func()) (count int) {
	r.Helper()
	for more := true; more; count++ {
		var items int
		work := r.workOf(func() { items, more = slice() })
		if work > engine.TurnSize || uint64(items) > work {
			r.Fatalf("a slice of %d items took %d units", items, work)
		}
		if more && between != nil {
			between()
		}
	}
	return count
}

func (r *rig) requireEachOnce(seen map[string]int, count int, name func(int) string) {
	r.Helper()
	for index := range count {
		if seen[name(index)] != 1 {
			r.Fatalf("%s came %d times", name(index), seen[name(index)])
		}
	}
}

func TestAListingHasEachLastingQueueOnceAndEnds(t *testing.T) {
	const queues = 10_000
	r := newIdleRig(t, queues)
	listing, seen, made, lasting := engine.Listing{Kind: broker.Queue}, map[string]int{}, 0, queues
	r.inTurns(func() (int, bool) {
		statuses, more := r.AppendListed(nil, &listing)
		for _, each := range statuses {
			seen[each.Name]++
		}
		return len(statuses), more
	}, func() {
		// Queues are made faster than they are listed.
		for range 600 {
			made++
			r.allow(r.Declare(broker.Queue, fmt.Sprint("later.", made)))
		}
		lasting--
		r.allow(r.Delete(broker.Queue, idleName(lasting)))
	})
	r.requireEachOnce(seen, lasting, idleName)
	if len(seen) != lasting {
		t.Fatalf("%d queues were listed, and %d lasted", len(seen), lasting)
	}
}

func TestAListingThatFindsNothingStillGoesInSlices(t *testing.T) {
	r := newIdleRig(t, 3*engine.TurnSize)
	topics, consumers := engine.Listing{Kind: broker.Topic}, engine.ConsumerListing{}
	for name, slice := range map[string]func() (int, bool){
		"topics": func() (int, bool) {
			found, more := r.AppendListed(nil, &topics)
			return len(found), more
		},
		"consumers": func() (int, bool) {
			found, more := r.AppendConsumers(nil, &consumers)
			return len(found), more
		},
	} {
		if count := r.inTurns(slice, nil); count < 3 {
			t.Errorf("the list of %s took %d slices", name, count)
		}
	}
}

func TestTheConsumersOfOneQueueAreListedInSlices(t *testing.T) {
	const consumers = 3000
	r := newIdleRig(t, 3)
	var leaving []*engine.Consumer
	for index := range consumers {
		client := r.connect(idleName(index))
		r.consumer(client, nil, idleName(1), "")
		leaving = append(leaving, r.consumer(client, nil, idleName(1), "color = 'red'"))
	}
	r.consumer(r.connect("elsewhere"), nil, idleName(2), "")
	listing, refusal := r.ListConsumersOf(idleName(1))
	r.allow(refusal)
	seen := map[string]int{}
	r.inTurns(func() (int, bool) {
		found, more := r.AppendConsumers(nil, &listing)
		for _, each := range found {
			if each.Selector == "" {
				seen[each.ClientID]++
			}
		}
		return len(found), more
	}, func() {
		// One that has been listed leaves, which moves all the later ones.
		r.allow(r.CloseConsumer(leaving[0], false))
		leaving = leaving[1:]
	})
	r.requireEachOnce(seen, consumers, idleName)
	if seen["elsewhere"] > 0 {
		t.Fatal("another queue's consumer was listed")
	}
}

func TestGroupsAreNamedInSlicesWhileOthersArrive(t *testing.T) {
	const groups = 5 * engine.TurnSize
	r := newRig(t, 1, policy.Default())
	producer, sent := r.producer(r.connect("sender"), "work"), 0
	add := func(count int) {
		for range count {
			send := r.numbered(sent, "", 0)
			send.Ordering = []byte(idleName(sent))
			r.Send(producer, send)
			sent++
		}
		r.settle()
	}
	add(groups)
	all, refusal := r.GroupNames("work", true)
	r.allow(refusal)
	seen, before := map[string]int{}, r.Work()
	for names := range all {
		if work := r.Work() - before; work > engine.TurnSize || len(names) > engine.TurnSize {
			t.Fatalf("a slice of %d names took %d units", len(names), work)
		}
		for _, name := range names {
			seen[name]++
		}
		add(engine.TurnSize / 2)
		before = r.Work()
	}
	r.requireEachOnce(seen, groups, idleName)
}

func TestAWideTopicIsCountedInSlices(t *testing.T) {
	const subscriptions = 3000
	r := newIdleRig(t, 10)
	for index := range subscriptions {
		r.allow(r.DeclareGroup(broker.Address{Kind: broker.Topic, Name: "news", Group: fmt.Sprint(index)}, nil))
	}
	r.allow(r.DeclareGroup(broker.Address{Kind: broker.Topic, Name: "other", Group: "all"}, nil))
	r.fill("topic://news", 2, "")
	r.fill("topic://other", 1, "")
	r.consumer(r.connect("reader"), nil, "news::7", "")
	take := func(between func()) engine.Contents {
		var inventory engine.Inventory
		count := r.inTurns(func() (int, bool) {
			more, refusal := r.TakeInventory(broker.Topic, "news", &inventory)
			r.allow(refusal)
			return 0, more
		}, between)
		if count < 4 {
			t.Fatalf("%d subscriptions took %d slices", subscriptions, count)
		}
		return inventory.Contents
	}
	if got, want := take(nil), r.contentsShown(broker.Topic, "news"); got != want || got.Messages != 2*subscriptions {
		t.Fatalf("the slices found %+v, and one go %+v", got, want)
	}
	// A message that the count has missed in some subscriptions is not deleted with them.
	shown := take(func() { r.allow(r.sendNumbers("topic://news", 1, 1, nil)) })
	r.refusedAsStale(r.DeleteShown(broker.Topic, "news", shown), "messages")
}

func TestARoutesLanesAreSummedInSlices(t *testing.T) {
	const lanes = 1500
	n := newNetwork(t, 1, roomy, "a>b")
	origin := n.broker("a")
	n.setDead("b", true)
	client := origin.connect("sender")
	for index := range lanes {
		origin.Send(origin.producer(client, idleName(index)), origin.numbered(index, "", 0))
	}
	origin.allow(origin.sendNumbers(idleName(lanes-1), 1, 2, nil))
	var survey engine.RouteSurvey
	count := origin.inTurns(func() (int, bool) { return 0, origin.SurveyRoutes(&survey) }, nil)
	route := origin.SurveyedRoutes(&survey)[0]
	if count < 2 || route.Messages != lanes+2 || len(route.Lanes) != 100 {
		t.Fatalf("%d slices found %d messages, and listed %d lanes", count, route.Messages, len(route.Lanes))
	}
	if first := route.Lanes[0]; first.Address.Name != idleName(lanes-1) || first.Messages != 3 {
		t.Fatalf("the longest lane is %+v", first)
	}
}

func TestTheOldestThatWaitsIsSoughtInSlices(t *testing.T) {
	const inFlight = 9 * engine.TurnSize
	r := newRig(t, 1, policy.Default())
	r.fill("work", inFlight+2, "")
	_, taken := r.receive(r.connect("reader"), "work", inFlight)
	from, more := r.SeekWaiting("work", 0)
	if len(taken) != inFlight || !more {
		t.Fatalf("one slice passed over %d messages in flight", len(taken))
	}
	position, more := r.SeekWaiting("work", from)
	if want := r.why("work", 0, queue.NoCredit).Message; more || position != want {
		t.Fatalf("the second slice ended at %d, and the oldest that waits is %d", position, want)
	}
}

func TestARefusalNamesTheKindThatTakesTheMost(t *testing.T) {
	r := newIdleRig(t, 1)
	// No kind that clients hold can fill the memory alone, so all have a part.
	part := r.Memory.Capacity / 10
	for kind := range budget.Kinds {
		r.Memory.Add(kind, part)
	}
	var texts []string
	for kind := range budget.Kinds {
		excess := r.Memory.Capacity + r.Memory.Reserve
		r.Memory.Add(kind, excess)
		text := r.Totals().Refusal.Error()
		r.Memory.Add(kind, -excess)
		description := engine.DescribeMemory(kind)
		if description == "" || !strings.Contains(text, description+" take the most") || strings.Contains(text, "; ,") || slices.Contains(texts, text) {
			t.Errorf("for %v: %s", kind, text)
		}
		texts = append(texts, text)
	}
	for kind := range budget.Kinds {
		r.Memory.Add(kind, -part)
	}
	// Unsettled deliveries take more in all, but a part of that is their reserve.
	r.Memory.Add(budget.Unsettled, 450<<20)
	r.Memory.Add(budget.Staged, 441<<20)
	refusal := r.sendNumbers(idleName(0), 1, 1, nil)
	if refusal == nil || !strings.Contains(refusal.Text, "sends in open transactions take the most, 441 MiB; commit or roll back") {
		t.Errorf("a send got %v", refusal)
	}
}
