package engine

import (
	"cmp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// lastValueWork is what it costs to find and digest a key.
const lastValueWork = 3

// lastValueKeys reads the keys that a send has in the last-value queues that it enters. They are logged
// with it, so that a restart reads no body and no policy.
type lastValueKeys struct {
	view   message.View
	name   *filter.Name
	buffer []byte
}

// keepsLastValues is false of a log, and on the way to another broker, whose own policy decides.
func (b *backlog) keepsLastValues() bool {
	return b.rules().LastValueKey != "" && !b.isOutbound() && b.Kind != broker.Log
}

// keyIn returns a send's key in a backlog that keepsLastValues, if it has one.
func (k *lastValueKeys) keyIn(b *backlog, send *submission) (key queue.LastValueKey, found bool) {
	b.host.meter.spend(lastValueWork)
	if k.view.Reset(send.Wire) != nil {
		return key, false
	}
	var topic string
	if b.Kind == broker.Subscription && isTopicPattern(b.Topic) {
		topic = cmp.Or(send.address, send.producer.address.Name)
	}
	return k.keyOf(b.rules().LastValueKey, topic)
}

// keyOf returns the key of the message in the view. The topic is "" except in a wildcard subscription, where
// one topic's value replaces no other's.
func (k *lastValueKeys) keyOf(property, topic string) (key queue.LastValueKey, found bool) {
	if k.name == nil || k.name.Text != property {
		k.name = filter.NewName(property)
	}
	k.buffer = append(append(k.buffer[:0], k.name.Text...), 0)
	if topic != "" {
		k.buffer = append(append(k.buffer, topic...), 0)
	}
	k.buffer, found = k.view.AppendLastValueKey(k.buffer, k.name)
	if found {
		key = queue.LastValueKey(keyOf(k.buffer))
	}
	return key, found
}

// stamp completes a publication whose entries are these backlogs.
func (k *lastValueKeys) stamp(published *record.Publication, send *submission, backlogs []*backlog) {
	published.LastValueKeys = published.LastValueKeys[:0]
	for index, each := range backlogs {
		if !each.keepsLastValues() {
			continue
		}
		key, found := k.keyIn(each, send)
		if !found {
			continue
		}
		if !published.Message.LastValue.IsSet() {
			published.BeginLastValues(key)
		}
		published.LastValueKeys[index] = key
	}
}

// replacedBy returns the size of the waiting message that a send would replace at once, if there is one.
func (k *lastValueKeys) replacedBy(send *submission, b *backlog, now int64) (size int64, found bool) {
	if !b.keepsLastValues() || send.Due > now {
		return 0, false
	}
	key, found := k.keyIn(b, send)
	if !found {
		return 0, false
	}
	return b.queue.Replaces(key)
}

// lastValueAt returns what a publication's entry has of the value that its description had.
func lastValueAt(published *record.Publication, index int, described queue.LastValue) queue.LastValue {
	described.Key = published.LastValueKeys[index]
	if described.Key == (queue.LastValueKey{}) {
		return queue.LastValue{}
	}
	return described
}

// checkLastValueFormat refuses while a member of the cluster could not read keys. A route tries again later.
func checkLastValueFormat(stored *store.Store, b *backlog) *broker.Error {
	if err := stored.Allows(store.Format2); err != nil {
		return broker.Refuse(broker.LimitExceeded, "the %s has a last_value_key, which cannot be used yet: %v", b, err)
	}
	return nil
}
