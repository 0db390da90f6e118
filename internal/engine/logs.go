package engine

import (
	"cmp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// logs finds and makes topics' logs and pull groups.
type logs struct {
	settings  *Settings
	journal   *journal
	catalog   *catalog
	registrar *registrar
	resolver  *resolver
}

// Partitions returns how many a topic has, or would have if it were used now. It makes nothing.
func (e *Engine) Partitions(topic string) (int, *broker.Error) {
	if found := e.catalog.logs[topic]; found != nil {
		return len(found.index), nil
	}
	if err := e.logs.checkTopic(topic); err != nil {
		return 0, err
	}
	return e.logs.partitionsFor(topic), nil
}

// CreateLog gives a topic a log that is read by offset, unless it has one, and returns how many partitions
// that has. With 0 partitions the policy decides. The client may be nil.
func (e *Engine) CreateLog(client *Client, topic string, partitions int) (int, *broker.Error) {
	if partitions < 0 || partitions > policy.MaxPartitions {
		return 0, broker.Refuse(broker.Invalid, "a topic cannot have %d partitions: the limit is %d", partitions, policy.MaxPartitions)
	}
	log, err := e.logs.forReading(client, topic, partitions)
	if err != nil {
		return 0, err
	}
	return len(log.index), nil
}

// TopicsOfGroup returns the topics that have a pull group of this name, in order.
func (e *Engine) TopicsOfGroup(group string) []string {
	topics := e.catalog.topicsByGroup[group]
	e.meter.spend(len(topics))
	return sortedKeys(topics)
}

// RetainingTopics returns the topics that have a log, in the order of their logs' making.
func (e *Engine) RetainingTopics() []string {
	e.meter.spend(e.catalog.logsByID.Len() / cursorsPerUnit)
	topics := make([]string, 0, e.catalog.logsByID.Len())
	for _, each := range e.catalog.logsByID.All() {
		topics = append(topics, each.Topic)
	}
	return topics
}

func (l *logs) partitionsFor(topic string) int {
	if broker.HasOnePartition(topic) {
		return 1
	}
	return max(l.settings.Policy(topic).Partitions, 1)
}

// checkTopic returns why a topic neither exists nor could be made by using it.
func (l *logs) checkTopic(name string) *broker.Error {
	if found := l.catalog.topics[name]; found != nil && found.durable {
		return nil
	}
	if err := checkDeclared(broker.Topic, name); err != nil {
		return err
	}
	// A group's own topics come with the group, as a dead-letter queue does with its queue.
	if !broker.HasOnePartition(name) && !l.resolver.createsOnUse(broker.Topic, name, false) {
		return l.resolver.errAbsent(broker.Topic, name)
	}
	return nil
}

// checkLog returns why a topic that has no log cannot get one from this client now.
func (l *logs) checkLog(client *Client, topic string) *broker.Error {
	if err := cmp.Or(l.checkTopic(topic), l.checkFormat()); err != nil {
		return err
	}
	if l.catalog.topics[topic] == nil {
		return l.resolver.checkCreation(client, broker.Topic, topic)
	}
	return l.resolver.memory.roomForTopic(topic)
}

func (l *logs) checkFormat() *broker.Error {
	if err := l.journal.store.Allows(store.Format2); err != nil {
		return broker.Refuse(broker.NotAllowed, "a topic cannot retain messages yet: %v", err)
	}
	return nil
}

// forReading returns a topic's log for a client that reads by offset, and makes both if they are missing.
func (l *logs) forReading(client *Client, topic string, partitions int) (*topicLog, *broker.Error) {
	if found := l.catalog.logs[topic]; found != nil {
		l.noteReadByOffset(found)
		return found, nil
	}
	if err := l.checkLog(client, topic); err != nil {
		return nil, err
	}
	if l.catalog.topics[topic] == nil {
		l.registrar.createNamed(broker.Topic, topic, record.Claimed)
	}
	return l.create(topic, partitions, true), nil
}

// forSending returns the log that a message to a topic enters, made now if it is wanted, or nil.
func (l *logs) forSending(to *topic, send *submission) *topicLog {
	byOffset := send.isReadByOffset()
	if len(l.catalog.logs) == 0 && !byOffset && to.rules().Retain == 0 {
		return nil
	}
	found := l.catalog.logs[to.Name]
	switch {
	case found != nil && byOffset:
		l.noteReadByOffset(found)
		return found
	case !byOffset && to.rules().Retain == 0 && (found == nil || !found.readByOffset):
		return nil
	case found == nil && to.ID != 0 && to.durable && !to.deleted && l.checkFormat() == nil:
		return l.create(to.Name, 0, byOffset)
	default:
		return found
	}
}

// isReadByOffset reports whether a send is from a client that expects its topic to retain it, here or at its origin.
func (s *submission) isReadByOffset() bool {
	return s.producer.receipts || (s.Partition != 0 && s.isInbound())
}

// wantsTopic reports whether another broker's message makes a topic that is absent here, so as to be retained.
func (l *logs) wantsTopic(absent *destination, send *submission) bool {
	retains := absent.policy.RetainFor(send.isReadByOffset()) > 0
	return retains && l.checkLog(nil, absent.Name) == nil
}

func (l *logs) create(topic string, partitions int, readByOffset bool) *topicLog {
	traits := record.Traits{Partitions: cmp.Or(partitions, l.partitionsFor(topic)), ReadByOffset: readByOffset}
	defined := record.Definition{Kind: broker.Log, Name: logName(topic), Topic: topic, Traits: traits}
	return l.registrar.create(defined, true).asBacklog().asLog()
}

func (l *logs) noteReadByOffset(log *topicLog) {
	if log.readByOffset {
		return
	}
	log.readByOffset = true
	amend := record.Amend{Destination: log.ID, HasTraits: true, Traits: record.Traits{Partitions: len(log.index), ReadByOffset: true}}
	l.journal.append(amend.Append(l.journal.begin()), true)
}

// groupAt returns a pull group, and makes it, its log and its topic if they are missing.
func (l *logs) groupAt(client *Client, at Reader) (*pullGroup, *broker.Error) {
	if found := l.catalog.pullGroupOf(at); found != nil {
		return found, found.log.checkPartition(at.Partition)
	}
	name := at.Topic + broker.GroupSeparator + at.Group
	if err := cmp.Or(broker.CheckName("group name", at.Group), l.resolver.roomFor(at.Topic)); err != nil {
		return nil, err
	}
	if namesake := l.catalog.backlogs[name]; namesake != nil {
		return nil, broker.Refuse(broker.InUse, "the %s belongs to consumers of another protocol; use another group name, or delete it", namesake)
	}
	log, err := l.forPartition(client, at)
	if err != nil {
		return nil, err
	}
	defined := record.Definition{Kind: broker.PullGroup, Name: name, Topic: log.Topic}
	made := l.registrar.create(defined, true).asPullGroup()
	made.fresh = true
	return made, nil
}

// forPartition is forReading for a reader of one partition.
func (l *logs) forPartition(client *Client, at Reader) (*topicLog, *broker.Error) {
	log, err := l.forReading(client, at.Topic, 0)
	if err != nil {
		return nil, err
	}
	return log, log.checkPartition(at.Partition)
}

func (l *topicLog) checkPartition(partition int) *broker.Error {
	if partition < 0 || partition >= len(l.index) {
		return broker.Refuse(broker.Invalid, "the topic %q has no partition %d: it has %d, from 0", l.Topic, partition, len(l.index))
	}
	return nil
}

// checkNoPullGroup refuses to give a subscription the name of a pull group.
func (c *catalog) checkNoPullGroup(name string) *broker.Error {
	if c.pullGroups[name] != nil {
		return broker.Refuse(broker.InUse, "the group %q belongs to RocketMQ consumers, which read by offset; use another group name, or delete it", name)
	}
	return nil
}

// registerLog completes the registration of a backlog of the kind Log.
func (r *registrar) registerLog(b *backlog) {
	added := newTopicLog(b)
	b.role = added
	r.catalog.logs[b.Topic] = added
	r.catalog.logsByID.Put(b.ID, added)
	r.catalog.advertise(b.ID, advertisedName{name: b.Topic, subscribed: true})
	r.advertChanged()
	b.wake()
}

func (r *registrar) unregisterLog(removed *topicLog) {
	delete(r.catalog.logs, removed.Topic)
	r.catalog.logsByID.Delete(removed.ID)
	r.advertChanged()
}

// registerPullGroup leaves a group without a log only if a salvage has lost that.
func (r *registrar) registerPullGroup(added *pullGroup) {
	r.catalog.pullGroups[added.Name] = added
	topics := r.catalog.topicsByGroup[added.group()]
	if topics == nil {
		topics = map[string]*pullGroup{}
		r.catalog.topicsByGroup[added.group()] = topics
	}
	topics[added.Topic] = added
	added.log = r.catalog.logs[added.Topic]
	if added.log != nil {
		added.cursors = make([]cursor, len(added.log.index))
		added.applied = make([]record.Cursor, len(added.log.index))
		added.log.groups.Put(added.ID, added)
	}
}

func (r *registrar) unregisterPullGroup(removed *pullGroup) {
	delete(r.catalog.pullGroups, removed.Name)
	topics := r.catalog.topicsByGroup[removed.group()]
	delete(topics, removed.Topic)
	if len(topics) == 0 {
		delete(r.catalog.topicsByGroup, removed.group())
	}
	if log := removed.log; log != nil {
		log.groups.Delete(removed.ID)
		log.cursorMoved()
	}
}

// pullGroupOf returns nil if the reader has no group, or that does not exist.
func (c *catalog) pullGroupOf(at Reader) *pullGroup { return c.topicsByGroup[at.Group][at.Topic] }
