package rocketmqfront

import (
	"cmp"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/rocketmq/transcode"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/rocketmq"
)

const (
	// usualImmunity is how long a half message is left to its producer before the first check, unless it says otherwise.
	usualImmunity = 6 * time.Second
	maxImmunity   = 365 * 24 * time.Hour
	// innerGroup is that of the producer which every Java client has for its own resends.
	innerGroup = "CLIENT_INNER_PRODUCER"
)

func isHalf(m *outgoing) bool {
	return m.Purpose == transcode.Original && string(rocketmq.Property(m.Properties, rocketmq.HalfProperty)) == "true"
}

// sendHalf answers with the half message's number in the place of a position, and that is how the client names it later.
func (s *sender) sendHalf(request rocketmq.Header, m *outgoing) *broker.Error {
	c := s.conn
	group := string(rocketmq.Property(m.Properties, rocketmq.ProducerGroupProperty))
	immunity, refusal := immunityOf(m.Properties)
	if refusal = cmp.Or(checkProducerGroup(group), refusal); refusal != nil {
		return refusal
	}
	half, refusal := c.client.BeginHalf(group)
	if refusal != nil {
		return refusal
	}
	m.transaction = half.Transaction
	var ownRefusal *broker.Error
	note := func(_ *gateway.Receipt, refusal *broker.Error) { ownRefusal = refusal }
	if refusal := s.pass(m, awaited{then: note}); refusal != nil {
		c.client.EndHalf(half.ID, false, func(*broker.Error) {})
		return refusal
	}
	send := awaited{request: request, queue: m.Queue}
	half.Prepare(m.topic, immunity, func(failure *broker.Error) {
		s.answer(send, 1, &gateway.Receipt{Position: half.ID.Number, Delayed: true}, cmp.Or(ownRefusal, failure))
	})
	return nil
}

func checkProducerGroup(name string) *broker.Error {
	return broker.CheckName("producer group (the property "+rocketmq.ProducerGroupProperty+")", name)
}

// immunityOf takes -1 for the usual time, as RocketMQ does.
func immunityOf(properties []byte) (time.Duration, *broker.Error) {
	text := rocketmq.Property(properties, rocketmq.ImmunityProperty)
	seconds, valid := rocketmq.ParseNumber(text)
	switch most := int64(maxImmunity.Seconds()); {
	case text == nil || (valid && seconds == -1):
		return usualImmunity, nil
	case !valid || seconds < 0 || seconds > most:
		return 0, broker.Refuse(broker.Invalid, "the property %s must be a whole number from 0 to %d, and is %.40q", rocketmq.ImmunityProperty, most, text)
	default:
		return time.Duration(seconds) * time.Second, nil
	}
}

// endHalf takes a producer's decision, which comes after its own transaction or after a check.
func (c *conn) endHalf(frame *rocketmq.Frame) *broker.Error {
	number, numberErr := frame.Number("commitLogOffset")
	decision, decisionErr := frame.Number("commitOrRollback")
	id := broker.HalfID{Group: string(frame.Field("producerGroup")), Number: uint64(number)}
	if refusal := cmp.Or(invalid(numberErr), invalid(decisionErr), checkProducerGroup(id.Group)); refusal != nil {
		return refusal
	}
	request := frame.Header
	switch decision {
	case rocketmq.CommittedFlag, rocketmq.RolledBackFlag:
		c.client.EndHalf(id, decision == rocketmq.CommittedFlag, func(refusal *broker.Error) { c.output.conclude(request, refusal) })
	case rocketmq.Undecided:
		c.output.succeed(request)
	default:
		return broker.Refuse(broker.Invalid, "%d is no decision: %d commits, and %d rolls back", decision, rocketmq.CommittedFlag, rocketmq.RolledBackFlag)
	}
	return nil
}

// producerGroups has those about whose half messages a connection can be asked. Sends name them too, since
// a producer's next heartbeat may be 30 s away.
type producerGroups struct {
	conn   *conn
	byName map[string]*gateway.Checker
	// last is the group of the latest send, which so costs no look-up.
	last string
}

func (all *producerGroups) noteSend(name []byte) {
	if string(name) == all.last {
		return
	}
	if group := string(name); checkProducerGroup(group) == nil {
		all.last = group
		all.add(group)
	}
}

// add passes over a group that it cannot take, which the next heartbeat names again.
func (all *producerGroups) add(name string) {
	c := all.conn
	if all.byName[name] != nil || name == innerGroup || checkProducerGroup(name) != nil || len(all.byName) >= c.protocol.MaxLinks {
		return
	}
	checker, refusal := c.client.OpenChecker(name, rocketmq.MaxBodySize, c.askAbout)
	if refusal != nil {
		return
	}
	if all.byName == nil {
		all.byName = map[string]*gateway.Checker{}
	}
	all.byName[name] = checker
}

func (all *producerGroups) remove(name string) {
	if checker := all.byName[name]; checker != nil {
		checker.Close()
		delete(all.byName, name)
		all.last = ""
	}
}

// replace takes the groups of a heartbeat, or none from a client that is leaving.
func (all *producerGroups) replace(named []rocketmq.ProducerData) {
	kept := make(map[string]bool, len(named))
	for _, each := range named {
		kept[each.Group] = true
	}
	for name := range all.byName {
		if !kept[name] {
			all.remove(name)
		}
	}
	for name := range kept {
		all.add(name)
	}
}

// askAbout sends a check, to which the client responds with a request of its own.
func (c *conn) askAbout(check *gateway.Check) {
	number := int64(check.Position)
	stored := rocketmq.Message{
		Topic: check.Topic, SysFlag: rocketmq.HalfFlag, Position: number, StoreTime: check.Time, StoreHost: c.storeHost, Body: check.Content,
	}
	// Properties that a pull could not carry still have the group and the key, or else the client ignores the check.
	_ = new(transcode.Outbound).Describe(&stored, check.View, check.Kind, 0)
	offsetID := rocketmq.AppendOffsetID(nil, c.storeHost, number)
	key := rocketmq.Property(stored.Properties, rocketmq.UniqueKeyProperty)
	if key == nil {
		key = offsetID
	}
	c.output.add(rocketmq.Header{Code: rocketmq.CheckHalf, Flag: rocketmq.OneWayFlag}, "", stored.Append(nil),
		field{name: "commitLogOffset", number: number}, field{name: "tranStateTableOffset"}, field{name: "topic", text: []byte(check.Topic)},
		field{name: "msgId", text: key}, field{name: "transactionId", text: key}, field{name: "offsetMsgId", text: offsetID},
		field{name: "bname", text: []byte(brokerName)})
}
