package core

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

func TestStatusesKeepTheirOrderAndLeaveOutWhatIsGone(t *testing.T) {
	r := newOperatorRig(t, engine.Routing{})
	var names []string
	for index := range 2*sliceSize + 1 {
		names = append(names, fmt.Sprint("q", index))
	}
	r.declare(names...)
	asked := slices.Insert(slices.Clone(names), sliceSize, "gone")
	var got []string
	for _, each := range r.AppendStatuses([]Status{{Name: "earlier"}}, broker.Queue, asked) {
		got = append(got, each.Name)
	}
	r.equal("names", got, append([]string{"earlier"}, names...))
}

func TestMessagesComeASliceAtATimeAndOutliveTheirQueue(t *testing.T) {
	r := newOperatorRig(t, engine.Routing{})
	r.fill("work", sliceSize+1)
	messages, err := r.Messages("work", 0, 10*sliceSize)
	r.must(err)
	r.equal("messages", len(messages), sliceSize)
	r.must(r.Delete(t.Context(), broker.Queue, "work"))
	for _, each := range messages {
		wire, err := each.Body.Bytes()
		r.must(err)
		r.equal("the end of the body", string(wire[len(wire)-4:]), "body")
		each.Body.Release()
	}
}

func TestPagesOfGroupsAreInOrderAndKeepToTheirPrefix(t *testing.T) {
	r := newOperatorRig(t, engine.Routing{})
	var want []string
	for index := range sliceSize + 44 {
		want = append(want, fmt.Sprintf("b%03d", index))
	}
	for _, name := range append([]string{"a", "c"}, want...) {
		r.send(broker.Address{Kind: broker.Queue, Name: "work"}, 1, name)
	}
	query := GroupQuery{Queue: "work", Ordering: true, Prefix: "b", Limit: sliceSize + 1}
	var got []string
	for _, wantNext := range []string{want[sliceSize], ""} {
		groups, next, err := r.Groups(t.Context(), query)
		r.must(err)
		r.equal("the next page", next, wantNext)
		for _, each := range groups {
			got = append(got, each.Name)
		}
		query.After = next
	}
	r.equal("groups", got, want)
}

func TestWhichQueuesAreForDeadLetters(t *testing.T) {
	r := newOperatorRig(t, engine.Routing{ErrorQueue: "unroutable"})
	r.declare("DLQ", "unroutable", "parked")
	forDeadLetters := func() (names []string) {
		r.must(r.Sync(t.Context()))
		for _, each := range r.Summaries([]string{"work", "DLQ", "unroutable", "parked"}) {
			if each.DeadLetters {
				names = append(names, each.Name)
			}
		}
		return names
	}
	r.fill("work", 1)
	r.equal("by the settings", forDeadLetters(), []string{"DLQ", "unroutable"})
	r.settleOldest("work", queue.Reject)
	_, err := r.Move(Selection{Queue: "DLQ", Messages: r.all("DLQ")}, "parked")
	r.must(err)
	r.equal("with a dead letter in another", forDeadLetters(), []string{"DLQ", "unroutable", "parked"})
	_, err = r.Retry(Selection{Queue: "parked", Messages: r.all("parked")})
	r.must(err)
	r.equal("once it has been retried", forDeadLetters(), []string{"DLQ", "unroutable"})
}

func TestChangingAReportedRouteChangesNoRoute(t *testing.T) {
	target := engine.Target{Name: "east", MaxBacklog: 1 << 20, Topics: []string{"news"}, Queues: []string{"jobs"}}
	r := newOperatorRig(t, engine.Routing{Targets: []engine.Target{target}})
	r.equal("forwards", r.Forwards(), true)
	first := func() RouteStatus {
		routing, err := r.Routing(t.Context())
		r.must(err)
		return routing.Routes[0]
	}
	first().Topics[0] = "changed"
	first().Queues[0] = "changed"
	route := first()
	r.equal("patterns", slices.Concat(route.Topics, route.Queues), []string{"news", "jobs"})
}

func TestSamplesCoverTopicsQueuesAndEmptyBacklogs(t *testing.T) {
	r := newOperatorRig(t, engine.Routing{Targets: []engine.Target{{Name: "east", MaxBacklog: 1 << 20}}})
	r.must(r.DeclareGroup(t.Context(), broker.Address{Kind: broker.Topic, Name: "work", Group: "all"}, nil))
	r.send(broker.Address{Kind: broker.Topic, Name: "work"}, 2, "")
	r.fill("work", 3)
	r.settleOldest("work", queue.Accept)
	// The message passes through this relay to the target's backlog, and the empty relay is no longer listed.
	const relay = "$route::queue://remote"
	r.fill("remote", 1)
	for deadline := time.Now().Add(time.Minute); slices.Contains(r.listed(broker.Queue), relay); {
		r.equal("the relay empties in time", time.Now().Before(deadline), true)
		r.must(r.Sync(t.Context()))
	}

	busy, err := r.Sample(t.Context(), 0.5, 100)
	r.must(err)
	r.equal("whether the relay was busy", slices.Contains(busy, relay), true)
	topic, err := r.Status(broker.Topic, "work")
	r.must(err)
	r.equal("the topic's rates", topic.Rates, Rates{In: 1})
	r.equal("the queue's rates", r.statusOf("work").Rates, Rates{In: 1.5, Out: 0.5})
	r.equal("the relay's rates", r.statusOf(relay).Rates, Rates{In: 0.5, Out: 0.5})

	r.recreate("work")
	r.fill("work", 2)
	busy, err = r.Sample(t.Context(), 0.5, 100)
	r.must(err)
	r.equal("busy in the next round", busy, []string{"work"})
	r.equal("the rates of a queue that was made anew", r.statusOf("work").Rates, Rates{In: 1})
	r.equal("the rates of an idle one", r.statusOf(relay).Rates, Rates{})
}

func TestTrafficIsOfTheSameMomentAsItsParts(t *testing.T) {
	r := newOperatorRig(t, engine.Routing{})
	r.declare("other")
	r.fill("work", 2000)
	messages := r.all("work")
	moved := make(chan error)
	go func() {
		var err error
		for index := 0; index < len(messages) && err == nil; index++ {
			_, err = r.Move(Selection{Queue: "work", Messages: messages[index : index+1]}, "other")
		}
		moved <- err
	}()
	for {
		traffic, statuses := r.TrafficWith(broker.Queue, []string{"work", "gone", "other"})
		var sum Counters
		for _, each := range statuses {
			sum.Add(&each.Counters)
		}
		r.equal("the sum of the queues", sum, traffic.Queues)
		select {
		case err := <-moved:
			r.must(err)
			return
		default:
		}
	}
}
