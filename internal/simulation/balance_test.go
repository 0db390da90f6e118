package simulation

import (
	"maps"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

// judgeIdentity holds at any moment: in equals out plus stored, for each queue and in the sum.
func (n *node) judgeIdentity() {
	for _, name := range n.queueNames() {
		status, err := n.engine.Status(broker.Queue, name)
		n.allow(err)
		if status.Counters.In() != status.Counters.Out()+uint64(status.Stored) {
			n.violate("%s at %s stores %d, and has counted %+v", name, n.name, status.Stored, status.Counters)
		}
	}
	traffic := n.engine.Traffic()
	if sum := traffic.Messages(); sum.In() != sum.Out()+uint64(n.engine.StoredMessages()) {
		n.violate("%s stores %d, and has counted %+v", n.name, n.engine.StoredMessages(), sum)
	}
}

// judgeCounters compares the ways in and out.
func (n *node) judgeCounters(what string, shown, want engine.Counters) {
	shown.Published, shown.Unrouted, shown.Duplicates, shown.Refused = 0, 0, 0, 0
	if shown != want {
		n.violate("%s shows the wrong counts for %s: %+v, and the model has %+v", n.name, what, shown, want)
	}
}

// judgeEntered takes how many of the confirmed sends to a name were not dropped as repeats.
func (n *node) judgeEntered(name string, entered uint64) {
	if sent := n.tallies[n].sentTo(name); entered < sent.fresh || entered > sent.fresh+sent.repeats {
		n.violate("%s shows %d messages for %s, and has confirmed %+v", n.name, entered, name, *sent)
	}
}

// atMost requires that a reason for leaving is given for no more messages than it can apply to.
func (n *node) atMost(count uint64, reason queue.Reason, applies func(*message) bool) {
	var limit uint64
	for _, m := range n.messages {
		if applies(m) {
			limit++
		}
	}
	if count > limit {
		n.violate("at %s the balance needs %d messages to be %s, and at most %d can be", n.name, int64(count), reason, limit)
	}
}

func (w *world) hasExpired(m *message) bool { return m.expires != 0 && m.expires <= w.now }

// judgeHubBalance is for a hub at rest. It compares each listed queue's
// counters, and the sums of status and the metrics, with the tally.
func (n *node) judgeHubBalance() {
	n.judgeIdentity()
	t, depths := n.tallies[n], n.depths()
	want := n.talliedQueues()
	n.inferEntries(want, depths)
	n.inferExits(want, depths)
	sum := t.deleted
	for _, name := range slices.Sorted(maps.Keys(want)) {
		sum.Add(want[name])
		if want[name].In() != want[name].Out()+depths[name] {
			n.violate("%s at %s lists %d messages, and the model has %+v", name, n.name, depths[name], *want[name])
		}
		if _, isListed := depths[name]; isListed {
			status, _ := n.engine.Status(broker.Queue, name)
			n.judgeCounters(name, status.Counters, *want[name])
		}
	}
	traffic := n.engine.Traffic()
	n.judgeCounters("the sum of its queues", traffic.Messages(), sum)
	if shown := n.engine.Totals().DroppedReplies; shown != t.droppedReplies {
		n.violate("%s shows %d dropped replies, and the model has %d", n.name, shown, t.droppedReplies)
	}
	n.counts["reply dropped at the hub"] += int(t.droppedReplies)
}

// talliedQueues copies the hub's tally, for every queue that it has or should have.
func (n *node) talliedQueues() map[string]*engine.Counters {
	t := n.tallies[n]
	want := map[string]*engine.Counters{"the replies for the edge": t.replyCarriers()}
	for _, name := range slices.Concat(n.queueNames(), slices.Collect(maps.Keys(t.queues)), []string{deadLetters, aside, errorQueue, strayRelay}) {
		if !isReplyCarrier(name) {
			counted := *t.of(name)
			want[name] = &counted
		}
	}
	for _, each := range t.requesters {
		want[each.name] = each.counted()
	}
	return want
}

// inferEntries shares the hub's confirmed sends out among its queues.
func (n *node) inferEntries(want map[string]*engine.Counters, depths map[string]uint64) {
	// The broker fills these two by itself, so what entered is what is there or has left.
	for _, name := range []string{deadLetters, errorQueue} {
		want[name].Enqueued = depths[name] + want[name].Out() - want[name].Recovered
	}
	traffic, totals := n.engine.Traffic(), n.engine.Totals()
	relay := want[strayRelay]
	relay.Removed[queue.Unroutable] = want[errorQueue].Enqueued
	relay.Enqueued = relay.Out() - relay.Recovered
	n.judgeEntered(strayQueue.Name, relay.Enqueued)
	n.judgeEntered(strayTopic.Name, totals.WithoutTopic)
	n.counts["unroutable"] += int(relay.Out())
	n.counts["without a topic"] += int(totals.WithoutTopic)

	repeats := traffic.Queues.Duplicates + traffic.Topics.Duplicates + totals.RoutedRepeats
	entered := n.tallies[n].allConfirmed() - repeats - relay.Enqueued - totals.WithoutTopic
	n.judgeEntered(mainName, entered)
	want[n.queue].Enqueued += entered
}

// inferExits finds the ways out that no client is told of. A dead letter that
// was not rejected or skipped was exhausted, and what is missing besides has expired.
func (n *node) inferExits(want map[string]*engine.Counters, depths map[string]uint64) {
	t, left := n.tallies[n], &want[n.queue].Removed
	left[queue.Exhausted] = t.deletedLetters + want[deadLetters].Enqueued - left[queue.Rejected] - left[queue.Skipped]
	// A retried message can be exhausted again.
	retried := t.of(n.queue).Enqueued
	n.atMost(max(left[queue.Exhausted], retried)-retried, queue.Exhausted, func(m *message) bool { return m.failures >= n.rules.MaxDeliveries })
	if values := want[lastValueQueue]; values != nil {
		values.Removed[queue.Replaced] = values.In() - values.Out() - depths[lastValueQueue]
		n.counts["replaced"] += int(values.Removed[queue.Replaced])
	}
	for _, name := range []string{n.queue, aside} {
		want[name].Removed[queue.Expired] = want[name].In() - want[name].Out() - depths[name]
		n.atMost(want[name].Removed[queue.Expired], queue.Expired, n.hasExpired)
	}
}

// judgeEdgeBalance is for an edge at rest, whose relays and lanes are empty and
// so not listed. Each message that it had was acknowledged by the hub, or has expired.
func (n *node) judgeEdgeBalance() {
	n.judgeIdentity()
	t, traffic := n.tallies[n], n.engine.Traffic()
	shown := traffic.Messages()
	var want engine.Counters
	for _, each := range t.queues {
		want.Recovered += each.Recovered
	}
	want.Enqueued = t.allConfirmed() - shown.Duplicates - traffic.Topics.Duplicates
	n.judgeEntered(n.target.Name, want.Enqueued-t.sentTo(strayQueue.Name).fresh-t.sentTo(strayTopic.Name).fresh)
	want.Removed[queue.Acknowledged] = t.forwarded
	want.Removed[queue.Expired] = want.In() - t.forwarded
	// A queue that gives way takes its duplicate keys along, so a repeat may enter the relay too. The hub drops that.
	var twice uint64
	for _, m := range n.messages {
		if n.rules.AutoCreateIsSet && m.fromEdge && m.sends > 1 && n.hasExpired(m) {
			twice++
		}
	}
	n.atMost(max(want.Removed[queue.Expired], twice)-twice, queue.Expired, func(m *message) bool { return m.fromEdge && n.hasExpired(m) })

	// A queue that gives way to the hub's passes its messages to a relay, which they enter anew.
	handedOver := traffic.Queues.Removed[queue.Forwarded]
	want.Enqueued += handedOver
	want.Removed[queue.Forwarded] = handedOver
	for _, each := range t.requesters {
		want.Add(each.counted())
	}
	n.judgeCounters("the sum of its queues", shown, want)
	n.judgeUnwantedReplies()
	route := traffic.Lanes["hub"]
	if route.Removed[queue.Acknowledged] != t.forwarded || route.In() != route.Out() {
		n.violate("the edge has forwarded %d, and shows %+v for its route", t.forwarded, *route)
	}
	n.counts["expired in a lane"] += int(route.Removed[queue.Expired])
	n.counts["queue gave way to the hub's"] += int(handedOver)
}

// judgeUnwantedReplies requires that the edge has counted each reply that it confirmed and did not queue.
func (n *node) judgeUnwantedReplies() {
	t, totals := n.tallies[n], n.engine.Totals()
	n.judgeEntered(goneRequester, totals.DroppedReplies)
	unwanted := t.sentTo(goneRequester)
	if want := unwanted.fresh + unwanted.repeats + t.repeatedReplies; totals.DroppedReplies+totals.RoutedRepeats != want {
		n.violate("the edge has queued none of %d replies, and shows %+v", want, totals)
	}
	n.counts["reply dropped at the edge"] += int(totals.DroppedReplies)
	n.counts["repeated reply"] += int(totals.RoutedRepeats)
}
