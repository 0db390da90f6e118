package rocketmqfront

import (
	"time"

	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/policy"
)

const (
	// retryTime is more than a client takes to repeat a pull that it knows has failed.
	retryTime = 4 * time.Second
	// disownTime is how long a stalled client is left out of its group, which gives it time to drop the queues of every topic.
	disownTime = time.Second
	// dropTime is more than a client takes to drop a queue whose offset has moved, and nudgeInterval is how often that is looked for.
	dropTime      = 10500 * time.Millisecond
	nudgeInterval = 500 * time.Millisecond
)

// partitionSet has a bit for each partition.
type partitionSet [(policy.MaxPartitions + 7) / 8]byte

func (s *partitionSet) add(partition int)      { s[partition/8] |= 1 << (partition % 8) }
func (s *partitionSet) has(partition int) bool { return s[partition/8]&(1<<(partition%8)) != 0 }

// noteReading follows each pull, and each query of an offset.
func (all *groups) noteReading(at gateway.Reader) {
	if found := all.byName[at.Group].subscriptionTo(at.Topic); found != nil {
		found.read.add(at.Partition)
	}
}

// subscriptionTo takes a nil group too.
func (g *group) subscriptionTo(topic string) *subscription {
	if g == nil {
		return nil
	}
	return g.subscriptions[topic]
}

// noteCommit frees a push consumer that is stalled. When a broker dies, the clients wait 30 s for the pulls that it
// had, and meanwhile commit every 5 s over a new connection. One that gives its queues up and takes them again pulls afresh.
func (all *groups) noteCommit(at gateway.Reader) {
	g := all.byName[at.Group]
	subscribed := g.subscriptionTo(at.Topic)
	switch {
	case g == nil:
		all.strayCommitAt = all.conn.client.Now()
		all.provoke(at.Group)
	case !g.commits || g.wasDisowned || subscribed == nil || subscribed.read.has(at.Partition):
	case all.conn.client.Now().Sub(subscribed.since) >= retryTime:
		all.disown(g)
	}
}

// noteHeartbeat completes what a stray commit has provoked. The client has given up only its first topic's queues
// by now, and the Go client has forgotten the offsets of the rest with them, so it would not commit again.
func (all *groups) noteHeartbeat(g *group) {
	isFirst := len(g.subscriptions) == 0 && !g.wasDisowned
	if isFirst && g.commits && all.conn.client.Now().Sub(all.strayCommitAt) < retryTime {
		all.disown(g)
	}
}

func (all *groups) disown(g *group) {
	// A client that does not react, such as one that is suspended, is not troubled again.
	g.wasDisowned = true
	g.disowned = true
	all.tellChange(g.name)
	all.conn.client.After(disownTime, func() {
		g.disowned = false
		all.tellChange(g.name)
	})
}

// noteMove follows the answer that a pull's offset has moved. A push consumer drops that queue some seconds later, and
// unless it is nudged then, takes it again only when it next shares out the queues, up to 20 s after that.
func (all *groups) noteMove(name string) {
	g := all.byName[name]
	if g == nil {
		return
	}
	g.movedAt = time.Now()
	if !all.nudges {
		all.nudges = true
		all.conn.client.After(dropTime, all.nudge)
	}
}

// nudge tells the groups whose clients have dropped their queues, and comes again while others have yet to.
func (all *groups) nudge() {
	all.nudges = false
	for name, g := range all.byName {
		switch {
		case g.movedAt.IsZero():
		case time.Since(g.movedAt) >= dropTime:
			g.movedAt = time.Time{}
			all.tellChange(name)
		default:
			all.nudges = true
		}
	}
	if all.nudges {
		all.conn.client.After(nudgeInterval, all.nudge)
	}
}
