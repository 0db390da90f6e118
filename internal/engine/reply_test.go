package engine_test

import (
	"math"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

func TestATransactionCommitsWhenItsRequesterHasGone(t *testing.T) {
	full := policy.Default()
	full.MaxMessages = 1
	// The requester leaves before the step with this index.
	for leavesAt, name := range []string{"before the attach", "before the sends", "before the commit"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, full)
			r.allow(r.sendNumbers("requests", 1, 1, nil))
			requester, responder := r.connect("requester"), r.connect("responder")
			replyTo, err := r.CreateTemporary(requester, broker.Queue)
			r.allow(err)
			requests := r.consumer(responder, nil, "requests", "")
			r.grant(requests, 1)
			request := r.settle()[0]
			r.numberOf(&request)
			transaction := r.Begin(responder, 0)
			r.Settle(requests, request.Delivery.Position, engine.Settlement{Transaction: transaction})
			var replies *engine.Producer
			for index, step := range []func(){
				func() { replies = r.producer(responder, replyTo) },
				func() {
					reply := r.numbered(2, "", 10)
					reply.Transaction = transaction
					r.Send(replies, reply)
				},
				func() { r.Commit(transaction, "commit", 0) },
			} {
				if index == leavesAt {
					r.Disconnect(requester, engine.Orderly)
				}
				step()
			}
			for _, event := range r.settle() {
				if event.Kind != engine.Confirmed {
					t.Fatalf("got %+v", event)
				}
			}
			if dropped := r.Totals().DroppedReplies; dropped != 1 {
				t.Errorf("%d replies are counted as dropped", dropped)
			}
			r.expect("requests", 1, 0)
		})
	}
}

func TestAReplyThatWaitsForRoomIsDroppedWithItsQueue(t *testing.T) {
	full := policy.Default()
	full.MaxMessages = 1
	r := newRig(t, 1, full)
	requester, responder := r.connect("requester"), r.connect("responder")
	replyTo, err := r.CreateTemporary(requester, broker.Queue)
	r.allow(err)
	r.allow(r.sendNumbers(replyTo, 1, 1, nil))
	reply := r.numbered(2, "", 10)
	reply.Transaction = r.Begin(responder, 0)
	r.Send(r.producer(responder, replyTo), reply)
	r.Commit(reply.Transaction, "commit", 0)
	if events := r.settle(); len(events) > 0 {
		t.Fatalf("the full queue took the reply: %+v", events)
	}
	r.Disconnect(requester, engine.Orderly)
	if events := r.settle(); len(events) != 2 || events[0].Kind != engine.Confirmed || events[1].Kind != engine.Confirmed {
		t.Fatalf("got %+v", events)
	}
}

func TestAReplyForABrokerThatNeverReturnsExpires(t *testing.T) {
	n := newNetwork(t, 1, roomy, "a>z")
	site, hub := n.broker("a"), n.broker("z")
	hub.allow(hub.Declare(broker.Queue, "service"))
	replyTo, err := site.CreateTemporary(site.connect("requester"), broker.Queue)
	site.allow(err)
	site.allow(site.sendNumbers("service", 1, 1, nil))
	n.rest()
	n.setDead("a", true)
	n.crash(hub)
	hub.allow(hub.sendNumbers(replyTo, 2, 2, nil))
	for _, hours := range []int64{23, 2} {
		hub.advance(hours * 3600_000)
		hub.settle()
		traffic := hub.Traffic()
		if expired := traffic.Lanes["replies"].Removed[queue.Expired]; (expired == 1) != (hours == 2) {
			t.Fatalf("after %d more hours %d have expired", hours, expired)
		}
	}
}

func FuzzReturnPaths(f *testing.F) {
	f.Add(newRig(f, 1, policy.Default()).ReturnPaths())
	f.Fuzz(func(t *testing.T, listed []byte) {
		r, next := newRig(t, 2, policy.Default()), newRig(t, 3, policy.Default())
		caller := r.connect("caller")
		_ = r.LearnReturnPaths(caller, listed)
		r.settle()
		next.allow(next.LearnReturnPaths(next.connect("caller"), r.ReturnPaths()))
		r.Disconnect(caller, engine.Lost)
		if alone := len(r.ReturnPaths()); alone != 1+len(topology.BrokerID{}) {
			t.Fatalf("with no caller the paths take %d bytes", alone)
		}
	})
}

// arrivals gives a broker the first message of a route's lane again and again, under chosen numbers.
type arrivals struct {
	*rig
	producer *engine.Producer
	trail    *topology.Trail
}

func newArrivals(t *testing.T) *arrivals {
	n := newNetwork(t, 1, roomy, "a>z")
	origin, host := n.broker("a"), n.broker("z")
	host.allow(host.Declare(broker.Queue, "work"))
	n.rest()
	origin.allow(origin.sendNumbers("work", 1, 1, nil))
	n.wires[0].carry(1)
	origin.settle()
	a := &arrivals{rig: host, trail: engine.TrailOf(&n.wires[0].fromSide.events[0])}
	a.attach()
	return a
}

func (a *arrivals) attach() {
	var err *broker.Error
	a.producer, err = a.OpenRouteProducer(a.connect("route"), nil, a.address("queue://work"))
	a.allow(err)
}

func (a *arrivals) arrive(number int, due, expires int64) {
	send := a.numbered(number, "", 0)
	send.Route = record.Hop{Trail: a.trail, Number: uint64(number), Due: due, Expires: expires}.AppendHeader(nil)
	a.Send(a.producer, send)
}

func TestAMessageFromAGapThatIsForgottenComesMarked(t *testing.T) {
	a := newArrivals(t)
	const last = 2*engine.MaxGaps + 6
	for number := 2; number <= last; number += 2 {
		a.arrive(number, 0, 1)
		if number%256 == 0 {
			a.settle()
		}
	}
	a.settle()
	a.must(a.store.Close())
	a.crash()
	a.attach()
	for _, number := range []int{3, last - 2, last - 1} {
		a.arrive(number, 0, 0)
	}
	a.settle()
	a.grant(a.consumer(a.connect("consumer"), nil, "work", ""), 10)
	counts := map[int]uint32{}
	for _, event := range a.settle() {
		counts[a.numberOf(&event)] = event.Delivery.Deliveries
	}
	if count, came := counts[last-1]; len(counts) != 2 || counts[3] != 1 || !came || count != 0 {
		t.Fatalf("the earlier deliveries by number are %v", counts)
	}
}

func TestARoutedMessageKeepsItsRemainingTimeWhateverItsSendersClock(t *testing.T) {
	for elapsed, first := range map[int64]int{59_000: 1, 61_000: 2} {
		a := newArrivals(t)
		slow := a.now - 120_000
		send := a.numbered(1, "", 0)
		send.Expires, send.Route = a.now+60_000, record.Hop{Trail: a.trail, Number: 1, Expires: slow + 60_000}.AppendHeader(nil)
		a.Send(a.producer, send)
		a.arrive(2, 0, math.MaxInt64)
		a.settle()
		a.advance(elapsed)
		a.expect("work", first, 2)
	}
}

func TestAMiddleBrokersSubscribersAreNotLeftOutAtItsCap(t *testing.T) {
	for name, prepare := range map[string]func(*network){
		"it has a subscription": func(n *network) { n.broker("b").expect("news.*::all", 1, 0) },
		"the other path does not forward the topic": func(n *network) {
			other := n.broker("c")
			other.routing.Topics = []string{"prices"}
			other.Configure(other.settings())
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNetwork(t, 1, 10_000, diamond()...)
			origin := n.broker("a")
			prepare(n)
			n.rest()
			n.setDead("b", true)
			var refusal *broker.Error
			for number := 1; number <= 30 && refusal == nil; number++ {
				refusal = origin.sendNumbers("topic://news.eu", number, number, nil)
				n.rest()
			}
			if skipped := origin.Routes()[0].Skipped; refusal == nil || skipped > 0 {
				t.Fatalf("%d copies were left out, and the sender was told %v", skipped, refusal)
			}
		})
	}
}
