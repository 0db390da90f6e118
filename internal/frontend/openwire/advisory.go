package openwirefront

import (
	"slices"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/openwire"
)

const (
	queueAdvisories = "ActiveMQ.Advisory.TempQueue"
	topicAdvisories = "ActiveMQ.Advisory.TempTopic"

	// maxAdvisors bounds a connection's advisory consumers. The client opens one itself.
	maxAdvisors = 16
	// advisoryRound is the output at which further advisories wait for the next round.
	advisoryRound = 64 << 10
	// maxIntroduced bounds what the client keeps of destinations whose end it will never hear of.
	maxIntroduced = 4096
)

// advisories tells a client of temporary destinations, since it sends to none that it has not been told of.
// They are made up as the socket takes them, and are never stored.
type advisories struct {
	conn     *conn
	advisors []*advisor
	// introduced has the destinations that were announced only because a message named them: those of other
	// brokers, and those that are gone or have yet to come back. inOrder has the same, oldest first.
	introduced map[string]struct{}
	inOrder    []gateway.TemporaryChange
}

// advisor is one consumer of advisories. It has no window, and its acknowledgements are ignored.
type advisor struct {
	id             openwire.ConsumerID
	queues, topics bool
	watch          *gateway.TemporaryWatch
}

// subscribe reports whether a new consumer is one of advisories, and then answers it.
func (all *advisories) subscribe(info *openwire.ConsumerInfo) bool {
	added := &advisor{id: info.Consumer}
	for part := range strings.SplitSeq(info.Destination.Name, ",") {
		switch strings.TrimPrefix(part, "topic://") {
		case queueAdvisories:
			added.queues = true
		case topicAdvisories:
			added.topics = true
		default:
			return false
		}
	}
	c := all.conn
	// A failover may restore a consumer with no prefetch, which it then raises.
	pulls := info.Prefetch <= 0 && info.Consumer.Session != connectionSession && !c.failover.replaying
	if info.Destination.Kind != openwire.TypeTopic || pulls || info.Selector != "" || info.SubscriptionName != "" {
		return false
	}
	all.unsubscribe(added.id)
	if len(all.advisors) >= maxAdvisors {
		c.answer(info.Header, broker.Refuse(broker.LimitExceeded, "the connection has its limit of %d consumers of advisories", maxAdvisors))
		return true
	}
	added.watch = c.client.WatchTemporaries()
	all.advisors = append(all.advisors, added)
	all.catchUp()
	c.answer(info.Header, nil)
	return true
}

func (all *advisories) unsubscribe(id openwire.ConsumerID) {
	all.advisors = slices.DeleteFunc(all.advisors, func(each *advisor) bool { return each.id == id })
}

func (all *advisories) unsubscribeSession(session int64) {
	all.advisors = slices.DeleteFunc(all.advisors, func(each *advisor) bool { return each.id.Session == session })
}

func (all *advisories) canWrite() bool {
	c := all.conn
	return !c.client.Leaving() && !c.output.IsOpen() && c.output.Size() < advisoryRound
}

func (all *advisories) pending() bool {
	return slices.ContainsFunc(all.advisors, func(each *advisor) bool { return each.watch.Pending() }) && all.canWrite()
}

func (all *advisories) catchUp() {
	for _, each := range all.advisors {
		for each.watch.Pending() && all.canWrite() {
			if change, found := each.watch.Next(); found {
				delete(all.introduced, change.Name)
				all.announce(each, change)
			}
		}
	}
}

// introduce comes before a message whose reply-to is a temporary destination. The broker, and not the client,
// then decides what becomes of a reply.
func (all *advisories) introduce(kind broker.Kind, name string) {
	index := slices.IndexFunc(all.advisors, func(each *advisor) bool { return each.id.Session == connectionSession })
	if index < 0 {
		return
	}
	own := all.advisors[index]
	all.catchUp()
	exists, told := own.watch.Find(name)
	if _, introduced := all.introduced[name]; told || introduced {
		return
	}
	change := gateway.TemporaryChange{Kind: kind, Name: strings.Clone(name), Exists: true}
	all.announce(own, change)
	if !exists || !own.watch.Pending() {
		all.remember(own, change)
	}
}

func (all *advisories) remember(own *advisor, change gateway.TemporaryChange) {
	if all.introduced == nil {
		all.introduced = map[string]struct{}{}
	}
	all.introduced[change.Name] = struct{}{}
	all.inOrder = append(all.inOrder, change)
	if len(all.inOrder) <= maxIntroduced {
		return
	}
	oldest := all.inOrder[0]
	all.inOrder = slices.Delete(all.inOrder, 0, 1)
	if _, kept := all.introduced[oldest.Name]; kept && oldest.Name != change.Name {
		delete(all.introduced, oldest.Name)
		oldest.Exists = false
		all.announce(own, oldest)
	}
}

func (all *advisories) announce(to *advisor, change gateway.TemporaryChange) {
	c := all.conn
	topic, wanted := openwire.Destination{Kind: openwire.TypeTopic, Name: queueAdvisories}, to.queues
	if change.Kind == broker.Topic {
		topic.Name, wanted = topicAdvisories, to.topics
	}
	if !wanted {
		return
	}
	info := &openwire.DestinationInfo{Destination: c.destinationOf(change.Kind, change.Name), Operation: openwire.RemoveDestination}
	if change.Exists {
		info.Operation = openwire.AddDestination
	}
	advisory := &openwire.Message{
		Kind: openwire.TypeBareMessage, Destination: topic, ID: c.consumers.newNoticeID(), JMSType: openwire.Text("Advisory"), DataStructure: info,
	}
	c.write(&openwire.MessageDispatch{Consumer: to.id, Destination: topic, Message: advisory})
}

func (all *advisories) has(id openwire.ConsumerID) bool {
	return slices.ContainsFunc(all.advisors, func(each *advisor) bool { return each.id == id })
}
