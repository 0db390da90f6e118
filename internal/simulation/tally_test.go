package simulation

import (
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

// tally is the model's own count of one run of one node. It comes from what
// clients did and were told, and from listing the messages, never from a counter.
type tally struct {
	// queues is by name, and deleted sums those that are gone.
	queues  map[string]*engine.Counters
	deleted engine.Counters
	// deletedLetters counts the dead letters that entered a queue since deleted.
	deletedLetters uint64
	// confirmed is by the name that was sent to.
	confirmed map[string]*confirmations
	// forwarded counts the messages that it has settled on the word of the route's other end.
	forwarded uint64

	requesters []*requester
	// The hub has stored routedReplies for the edge, and has dropped droppedReplies for its own requesters.
	routedReplies, droppedReplies uint64
	// repeatedReplies came to the edge again, for a requester that had them.
	repeatedReplies uint64
}

// confirmations counts sends. A broker may drop only a repeat, and count it as one.
type confirmations struct{ fresh, repeats uint64 }

func (t *tally) of(name string) *engine.Counters {
	if t.queues[name] == nil {
		t.queues[name] = new(engine.Counters)
	}
	return t.queues[name]
}

func (t *tally) sentTo(name string) *confirmations {
	if t.confirmed[name] == nil {
		t.confirmed[name] = new(confirmations)
	}
	return t.confirmed[name]
}

func (t *tally) noteConfirmed(name string, repeat bool) {
	if repeat {
		t.sentTo(name).repeats++
	} else {
		t.sentTo(name).fresh++
	}
}

func (t *tally) noteDeletion(name string, depth int) {
	gone := t.of(name)
	gone.Deleted = uint64(depth)
	switch name {
	case deadLetters:
		gone.Enqueued = gone.Out() - gone.Recovered
		t.deletedLetters += gone.Enqueued
	case aside:
		gone.Removed[queue.Expired] = gone.In() - gone.Out()
	}
	t.deleted.Add(gone)
	delete(t.queues, name)
}

// beginTally follows the engine's Start.
func (n *node) beginTally() {
	t := &tally{queues: map[string]*engine.Counters{}, confirmed: map[string]*confirmations{}}
	for name, depth := range n.depths() {
		t.of(name).Recovered = depth
	}
	n.tallies[n] = t
}

// depths counts the messages that an operator can list.
func (n *node) depths() map[string]uint64 {
	depths := map[string]uint64{}
	for _, name := range n.engine.Names(broker.Queue) {
		depths[name] = uint64(len(positionsOf(n, name)))
	}
	return depths
}

func (t *tally) allConfirmed() (sum uint64) {
	for _, name := range []string{mainName, strayQueue.Name, strayTopic.Name} {
		sum += t.sentTo(name).fresh + t.sentTo(name).repeats
	}
	return sum
}

func isReplyCarrier(name string) bool {
	return strings.HasPrefix(name, "$route") && strings.Contains(name, "$temp.")
}

// replyCarriers sums the hub's relays and lanes for replies.
func (t *tally) replyCarriers() *engine.Counters {
	sum := &engine.Counters{Enqueued: t.routedReplies}
	sum.Removed[queue.Acknowledged] = t.forwarded
	for name, each := range t.queues {
		if isReplyCarrier(name) {
			sum.Recovered += each.Recovered
		}
	}
	return sum
}
