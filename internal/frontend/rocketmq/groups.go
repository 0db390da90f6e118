package rocketmqfront

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/rocketmq"
)

const (
	// groupSize and subscriptionSize leave out names and filters.
	groupSize        = 384
	subscriptionSize = 152 + len(partitionSet{})
	// nobody is listed as a group's only member to a client that must give up its queues. No client has this id.
	nobody = "(this connection has sent no heartbeat for the group)"
)

// groups has the consumer groups that a connection's heartbeats name.
//
// Each member's pulls go by its own filters. So members that disagree, as during a deployment, each get what
// they asked for, and a client cannot change what another is given.
type groups struct {
	conn   *conn
	byName map[string]*group
	// subscriptions counts those of all the groups.
	subscriptions int
	// provoked says that a pull has come without a heartbeat before it.
	provoked bool
	// nudges says that a call of nudge is on its way.
	nudges bool
	// loggedRefusal says that a consumer's refusal has been logged.
	loggedRefusal bool
	// strayCommitAt is when a commit last came for a group that had no heartbeat before it.
	strayCommitAt time.Time
	// encoding is that of the client's own requests, and lastOpaque that of the broker's last.
	encoding   rocketmq.Encoding
	lastOpaque int32
}

type group struct {
	name          string
	membership    *gateway.Membership
	subscriptions map[string]*subscription
	heardAt       time.Time
	// movedAt is when its client last learnt that an offset has moved, until it is nudged.
	movedAt time.Time

	broadcasts bool
	// commits says that it is a push consumer that shares the queues, and so is sure to commit.
	commits bool
	start   gateway.Start
	// locks says that it has asked for a lock, as only an orderly consumer does.
	locks bool
	// disowned says that the client is told for a moment that it is no member.
	disowned, wasDisowned bool
}

// heartbeat is answered once its groups are stored, with the first refusal. The others are joined all the same.
// A heartbeat names all of its client's groups, and the Go client has no other way to leave one.
func (c *conn) heartbeat(frame *rocketmq.Frame) *broker.Error {
	var body rocketmq.HeartbeatBody
	if refusal := cmp.Or(invalid(rocketmq.DecodeBody(frame.Body, &body)), checkClientID(body.ClientID)); refusal != nil {
		return refusal
	}
	all, request := &c.groups, frame.Header
	all.encoding = frame.Encoding
	c.clientID = body.ClientID
	all.keepOnly(body.Consumers)
	c.producerGroups.replace(body.Producers)
	var first *broker.Error
	awaited := len(body.Consumers) + 1
	conclude := func(refusal *broker.Error) {
		first = cmp.Or(first, refusal)
		awaited--
		if awaited == 0 {
			c.output.conclude(request, first)
		}
	}
	for index := range body.Consumers {
		if refusal := all.renew(body.ClientID, &body.Consumers[index], conclude); refusal != nil {
			conclude(refusal)
		}
	}
	conclude(nil)
	return nil
}

func (all *groups) keepOnly(named []rocketmq.ConsumerData) {
	kept := make(map[string]bool, len(named))
	for _, each := range named {
		kept[each.Group] = true
	}
	for name, each := range all.byName {
		if !kept[name] {
			each.membership.Leave()
			all.forget(each)
		}
	}
}

// renew calls then later, unless it returns a refusal.
func (all *groups) renew(clientID string, described *rocketmq.ConsumerData, then func(*broker.Error)) *broker.Error {
	g, refusal := all.find(described.Group)
	if refusal != nil {
		return refusal
	}
	g.heardAt = all.conn.client.Now()
	g.broadcasts = described.Broadcasts()
	g.commits = !g.broadcasts && described.Type == rocketmq.PushType
	g.start = startOf(described.From)
	all.noteHeartbeat(g)
	badSubscription := all.subscribe(g, described.Subscriptions)
	options := gateway.MemberOptions{Group: g.name, Name: clientID, Commits: g.commits, Start: g.start}
	options.Topics = slices.DeleteFunc(slices.Sorted(maps.Keys(g.subscriptions)), func(topic string) bool { return topic == broker.RetryPrefix+g.name })
	g.membership.Renew(options, func(refusal *broker.Error) {
		refusal = cmp.Or(refusal, badSubscription)
		all.noteRefusal(g.name, refusal)
		then(refusal)
	})
	return nil
}

// noteRefusal logs why a consumer gets nothing, which the clients keep from their applications. The refusal may be nil.
func (all *groups) noteRefusal(group string, refusal *broker.Error) {
	c := all.conn
	if refusal == nil || all.loggedRefusal || c.client.Leaving() {
		return
	}
	all.loggedRefusal = true
	c.client.Logger().Warn("refused a consumer, of which its application does not learn; later refusals on this connection are not logged",
		"peer", c.client.Peer().Address, "group", group, "reason", refusal.Text)
}

// startOf leaves a start by time to the client, which alone knows the time.
func startOf(from string) gateway.Start {
	switch from {
	case rocketmq.FromFirst:
		return gateway.AtFirst
	case rocketmq.FromTime:
		return gateway.AtCursor
	default:
		return gateway.AtEnd
	}
}

// find adds the group if it is new to the connection.
func (all *groups) find(name string) (*group, *broker.Error) {
	if found := all.byName[name]; found != nil {
		return found, nil
	}
	c := all.conn
	if refusal := checkGroup(name); refusal != nil {
		return nil, refusal
	}
	if refusal := all.reserve(len(all.byName), groupSize+len(name)); refusal != nil {
		return nil, refusal
	}
	added := &group{name: name, subscriptions: map[string]*subscription{}}
	added.membership = c.client.NewMembership(func() { all.tellChange(name) })
	if all.byName == nil {
		all.byName = map[string]*group{}
	}
	all.byName[name] = added
	return added, nil
}

// reserve makes room for a group or a subscription, of which the connection has so many.
func (all *groups) reserve(count, size int) *broker.Error {
	if limit := all.conn.protocol.MaxLinks; count >= limit {
		return broker.Refuse(broker.LimitExceeded, "the connection has its limit of %d groups or subscriptions (limits.max_links)", limit)
	}
	return all.conn.client.Reserve(size)
}

// subscribe replaces a group's subscriptions, and returns the first reason why one is left out.
func (all *groups) subscribe(g *group, wanted []rocketmq.Subscription) (first *broker.Error) {
	byTopic := make(map[string]expression, len(wanted))
	for index := range wanted {
		byTopic[wanted[index].Topic] = expressionOf(&wanted[index])
	}
	for topic, each := range g.subscriptions {
		// A filter that had no room is tried again.
		if source, kept := byTopic[topic]; !kept || source != each.expression || (each.refusal != nil && each.refusal.Passing()) {
			all.unsubscribe(g, topic)
		}
	}
	for topic, source := range byTopic {
		if g.subscriptions[topic] == nil {
			first = cmp.Or(first, all.addSubscription(g, topic, source))
		}
	}
	return first
}

func (all *groups) addSubscription(g *group, topic string, source expression) *broker.Error {
	if refusal := checkTopic(topic); refusal != nil {
		return refusal
	}
	if refusal := all.reserve(all.subscriptions, source.size(topic)); refusal != nil {
		return refusal
	}
	added := &subscription{expression: source, since: all.conn.client.Now()}
	added.selector, added.refusal = all.conn.compile(source)
	g.subscriptions[topic] = added
	all.subscriptions++
	return nil
}

func (e expression) size(topic string) int {
	return subscriptionSize + len(topic) + len(e.kind) + len(e.text)
}

func (all *groups) unsubscribe(g *group, topic string) {
	removed := g.subscriptions[topic]
	removed.release()
	all.conn.client.Unreserve(removed.size(topic))
	delete(g.subscriptions, topic)
	all.subscriptions--
}

// forget follows the end of a group's membership.
func (all *groups) forget(g *group) {
	for topic := range g.subscriptions {
		all.unsubscribe(g, topic)
	}
	all.conn.client.Unreserve(groupSize + len(g.name))
	delete(all.byName, g.name)
}

func (all *groups) dropSilent(now time.Time) {
	for _, each := range all.byName {
		if now.Sub(each.heardAt) >= silenceLimit {
			each.membership.Lapse()
			all.forget(each)
		}
	}
}

func (all *groups) keepsOrder(name string) bool {
	g := all.byName[name]
	return g != nil && g.locks
}

// tellChange has the client share out a group's queues again.
func (all *groups) tellChange(name string) {
	c := all.conn
	if c.Congested() {
		return // it does so every 20 s in any case
	}
	all.lastOpaque++
	header := rocketmq.Header{Encoding: all.encoding, Code: rocketmq.MembersChanged, Opaque: all.lastOpaque, Flag: rocketmq.OneWayFlag}
	c.output.add(header, "", nil, field{name: "consumerGroup", text: []byte(name)})
}

// provoke is for a client that goes on pulling after it has reconnected, and whose next heartbeat may be 30 s away.
// It is made to ask for the members, is not among them, gives up its queues, and reports that change by a heartbeat.
func (all *groups) provoke(name string) {
	all.provoked = true
	all.tellChange(name)
}

func (c *conn) unregister(frame *rocketmq.Frame) *broker.Error {
	if g := c.groups.byName[string(frame.Field("consumerGroup"))]; g != nil {
		g.membership.Leave()
		c.groups.forget(g)
	}
	c.producerGroups.remove(string(frame.Field("producerGroup")))
	// The consumer's last commits are one-way, and this answer is the last that it waits for.
	request := frame.Header
	c.client.WhenStored(func() { c.output.succeed(request) })
	return nil
}

// members tells only a member who the others are. Any other client keeps its queues, unless it is provoked or others would take them.
func (all *groups) members(name string) ([]string, *broker.Error) {
	switch g := all.byName[name]; {
	case g != nil && g.disowned:
		return []string{nobody}, nil
	case g != nil && g.membership.Joined():
		return g.membership.Members(), nil
	case all.provoked || all.conn.client.HasMembers(name):
		return []string{nobody}, nil
	default:
		return nil, broker.Refuse(broker.NotAllowed, "the group %.200q has no member yet", name)
	}
}

func (c *conn) listMembers(frame *rocketmq.Frame) *broker.Error {
	names, refusal := c.groups.members(string(frame.Field("consumerGroup")))
	if refusal == nil {
		c.output.succeedWith(frame.Header, rocketmq.MembersBody{ClientIDs: append([]string{}, names...)})
	}
	return refusal
}
