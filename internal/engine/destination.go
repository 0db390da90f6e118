package engine

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/record"
)

// destination is what everything with a name and an id has in common. It is
// embedded in a topic or a pull group, which store no messages, or in a backlog,
// which has one of six roles:
//
//	destination ─┬─ topic
//	             ├─ pullGroup
//	             └─ backlog ─┬─ plainQueue     clients send to it and consume from it
//	                         ├─ subscription   takes a topic's messages
//	                         ├─ topicLog       retains a topic's messages
//	                         ├─ transitQueue   has messages whose route is still to be planned
//	                         ├─ timetable      has the scheduled messages for one address
//	                         └─ Lane           has messages for one other broker
//
// A destination has its name from the moment that its creation is appended until
// its deletion is. It has its id, and a place in checkpoints, until that is applied.
type destination struct {
	// Definition changes only as records are applied.
	record.Definition
	// outer is the *topic, the *pullGroup or the *backlog that this is a part of.
	outer any
	// policy is as of the reload policyVersion: see rules. An absent topic and a placeholder have no policies.
	policy        policy.Policy
	policyVersion uint64
	policies      *policies

	durable bool
	// stored is set once its creation is applied, and deleted as soon as its deletion is appended.
	stored, deleted bool
	// dismantled is set once its deletion is applied.
	dismantled bool
	owner      *Client // of a temporary destination

	keys     duplicateWindow
	arrivals arrivals
	// blocked has the sends to it that are in lines, and behind those that wait for a predecessor.
	blocked, behind blockedList
	counters        localCounters
}

// asTopic returns nil for any other destination.
func (d *destination) asTopic() *topic {
	outer, _ := d.outer.(*topic)
	return outer
}

// asBacklog returns nil for any other destination, and for nil.
func (d *destination) asBacklog() *backlog {
	if d == nil {
		return nil
	}
	outer, _ := d.outer.(*backlog)
	return outer
}

func (d *destination) String() string {
	if d.Kind == broker.Log {
		return fmt.Sprintf("slowest group of the topic %q", d.Topic)
	}
	return fmt.Sprintf("%s %q", d.Kind, d.Name)
}

func (d *destination) waitingSends() int { return d.blocked.Len() + d.behind.Len() }

// address returns the name that producers send to.
func (d *destination) address() string { return cmp.Or(d.Topic, d.Name) }

// home returns where a filter sees the destination's messages.
func (d *destination) home() message.Home {
	if d.Kind == broker.Subscription && isTopicPattern(d.Topic) {
		return message.Home{Topic: true}
	}
	return message.Home{Name: d.address(), Topic: d.Kind == broker.Topic || d.Kind == broker.Subscription}
}

// isOutbound reports whether a destination has messages for another: it is a transit queue, a lane or a timetable.
func (d *destination) isOutbound() bool { return d.Carries != broker.AnyKind }

// carried returns the address of the messages in a transit queue or a lane.
func (d *destination) carried() broker.Address { return broker.Address{Kind: d.Carries, Name: d.Topic} }

// carriesReplies reports whether a destination is a transit queue or a lane for replies.
func (d *destination) carriesReplies() bool { return d.Carries == broker.Queue && IsReplyLane(d.Topic) }

// subscriptionKey returns what identifies a JMS subscription whatever its
// topic, or "" for any other destination.
func (d *destination) subscriptionKey() string {
	if d.Kind == broker.Subscription && strings.Contains(d.Name[len(d.Topic):], "|") {
		return d.Name[len(d.Topic)+len(broker.GroupSeparator):]
	}
	return ""
}

// setPolicy takes the policy of the destination's address.
func (d *destination) setPolicy(rules policy.Policy) {
	d.policy = rules
	if b := d.asBacklog(); b != nil {
		b.applyPolicy()
	}
}

// topic copies each message to the subscriptions that match it, and to the network.
type topic struct {
	destination

	plans planCache
	// transit is where its messages for other brokers last went. It may be nil or deleted.
	transit *transitQueue
}

func newTopic() *topic {
	made := new(topic)
	made.outer = made
	return made
}

// base returns nil for nil.
func (t *topic) base() *destination {
	if t == nil {
		return nil
	}
	return &t.destination
}
