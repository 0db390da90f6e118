package engine

import (
	"cmp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/ordered"
)

// catalog finds destinations by id and by name. Looking changes nothing; the
// registrar adds and removes them.
type catalog struct {
	// byID keeps a deleted destination until its deletion is applied.
	byID ordered.Table[*destination]
	// Backlogs of all roles share one set of names, and topics have another.
	backlogs map[string]*backlog
	topics   map[string]*topic
	// logs is by topic, and pullGroups by a name that no backlog has. topicsByGroup has those by the two parts of that.
	logs          map[string]*topicLog
	logsByID      ordered.Table[*topicLog]
	pullGroups    map[string]*pullGroup
	topicsByGroup map[string]map[string]*pullGroup
	// jmsSubscriptions is by subscriptionKey.
	jmsSubscriptions map[string]*subscription
	subscribers      subscriberIndex
	// taps has the queues of virtual topics.
	taps         subscriberIndex
	placeholders placeholders
	// unclaimed has the queues whose standing is not Claimed, by id.
	unclaimed ordered.Table[*plainQueue]
	// carriers counts the transit queues and lanes in byID.
	carriers int
	// advertised is by the id of the queue or the subscription, and advertisedBytes is the room that those take in an advert.
	advertised      ordered.Table[advertisedName]
	advertisedBytes int64

	// freezes has the snapshots that are being written.
	freezes []*freeze

	// version changes with anything that gives an address another meaning.
	version uint64
}

func newCatalog(memory *memoryBudget, meter *meter) *catalog {
	return &catalog{
		backlogs:         map[string]*backlog{},
		topics:           map[string]*topic{},
		logs:             map[string]*topicLog{},
		pullGroups:       map[string]*pullGroup{},
		topicsByGroup:    map[string]map[string]*pullGroup{},
		jmsSubscriptions: map[string]*subscription{},
		subscribers:      subscriberIndex{memory: memory, meter: meter, byTopic: map[string]*subscriberSet{}},
		taps:             subscriberIndex{memory: memory, meter: meter, byTopic: map[string]*subscriberSet{}},
		placeholders:     placeholders{},
	}
}

func (c *catalog) advertise(id uint64, name advertisedName) {
	c.stopAdvertising(id)
	c.advertised.Put(id, name)
	c.advertisedBytes += name.size()
}

func (c *catalog) stopAdvertising(id uint64) {
	if name, found := c.advertised.Delete(id); found {
		c.advertisedBytes -= name.size()
	}
}

// withID returns the destination that a record is about to change, or nil if there is none.
// Applying must find every destination in this way, so that snapshots keep it as it was.
func (c *catalog) withID(id uint64) *destination {
	found, _ := c.byID.Get(id)
	if found != nil {
		c.preserve(found)
	}
	return found
}

// backlogWithID is withID for a backlog.
func (c *catalog) backlogWithID(id uint64) *backlog { return c.withID(id).asBacklog() }

func (c *catalog) preserve(changing *destination) {
	for _, each := range c.freezes {
		each.preserve(changing)
	}
}

// transitFor returns the transit queue of an address, or nil.
func (c *catalog) transitFor(kind broker.Kind, name string) *backlog {
	return c.backlogs[transitName(kind, name)]
}

// existing returns the queue or topic at a client's address, or nil.
func (c *catalog) existing(address broker.Address) *destination {
	queue, topic := c.backlogs[address.Name].base(), c.topics[address.Name].base()
	switch {
	case broker.IsTemporary(address.Name):
		return cmp.Or(queue, topic)
	case address.Kind == broker.Topic, address.Kind == broker.AnyKind && topic != nil && c.meansTopic(address.Name):
		return topic
	default:
		return queue
	}
}

// meansTopic reports whether a name with no kind means the topic that has it. A
// topic drops what nobody subscribes to, so it takes a queue's senders only while somebody does.
func (c *catalog) meansTopic(name string) bool {
	namesake := c.backlogs[name]
	switch {
	case namesake != nil && !namesake.isGuessed():
		return false
	case c.isSubscribed(name):
		return true
	default:
		return namesake == nil && c.transitFor(broker.Queue, name) == nil
	}
}

// isSubscribed reports whether a topic has subscriptions of its own, or a log.
func (c *catalog) isSubscribed(topic string) bool {
	return c.subscribers.has(topic) || c.logs[topic] != nil
}

// named finds a destination for an operator. The kind Queue stands for any backlog that has a name, and any pull group.
func (c *catalog) named(kind broker.Kind, name string) (*destination, *broker.Error) {
	found := c.backlogs[name].base()
	if kind == broker.Topic {
		found = c.topics[name].base()
	} else if group := c.pullGroups[name]; group != nil {
		found = &group.destination
	}
	switch {
	case found != nil:
		return found, nil
	case kind != broker.Topic && c.logs[name] != nil:
		return nil, broker.Refuse(broker.NotFound,
			"there is no %s %q, but a topic of that name: its groups are named %s::GROUP, and its retained messages are listed as topic://%s",
			kind, name, name, name)
	default:
		return nil, broker.Refuse(broker.NotFound, "there is no %s %q", kind, abridged(name))
	}
}

func (c *catalog) namedBacklog(name string) (*backlog, *broker.Error) {
	return needBacklog(c.named(broker.Queue, name))
}

// needBacklog takes the result of a search for the kind Queue, and refuses a pull group.
func needBacklog(found *destination, err *broker.Error) (*backlog, *broker.Error) {
	if found.asPullGroup() != nil {
		return nil, broker.Refuse(broker.Invalid, "the %s has no queue, only a cursor in each partition of its topic: "+
			"towline queue show lists those and who pulls them, and queue purge and queue rewind move them", found)
	}
	return found.asBacklog(), err
}

// namedPullGroup returns one that has its log.
func (c *catalog) namedPullGroup(name string) (*pullGroup, *broker.Error) {
	switch found := c.pullGroups[name]; {
	case found == nil:
		return nil, broker.Refuse(broker.NotFound, "there is no %s %q", broker.PullGroup, abridged(name))
	case found.log == nil:
		return nil, broker.Refuse(broker.NotFound, "the %s has lost its topic's log in a salvage; delete it", &found.destination)
	default:
		return found, nil
	}
}

// backlogsOf returns the backlogs that go with a destination: a topic's subscriptions, or else itself.
func (c *catalog) backlogsOf(found *destination) []*backlog {
	if found.Kind == broker.Topic {
		return c.subscribers.backlogsOf(found.Name)
	}
	return []*backlog{found.asBacklog()}
}

// logOf returns nil unless a destination is a topic that has a log.
func (c *catalog) logOf(found *destination) *topicLog {
	if found.Kind != broker.Topic {
		return nil
	}
	return c.logs[found.Name]
}
