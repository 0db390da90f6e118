package rocketmqfront

import (
	"cmp"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/rocketmq"
)

// assign gives a client that leaves the sharing to the broker the queues that it would have taken itself, to pull.
func (c *conn) assign(frame *rocketmq.Frame) *broker.Error {
	var body rocketmq.AssignmentRequestBody
	if refusal := cmp.Or(invalid(rocketmq.DecodeBody(frame.Body, &body)), checkTopic(body.Topic)); refusal != nil {
		return refusal
	}
	owner := owners[body.Strategy]
	if owner == nil {
		return broker.Refuse(broker.Invalid, "the broker cannot share queues out by the strategy %.40q: leave setClientRebalance at true", body.Strategy)
	}
	queues, refusal := c.client.Partitions(body.Topic, templateQueues)
	if refusal != nil {
		return refusal
	}
	members, _ := c.groups.members(body.Group) // a client that is no member has no queue
	place := slices.Index(members, body.ClientID)
	answer := rocketmq.AssignmentsBody{Assignments: []rocketmq.Assignment{}}
	for number := range queues {
		if place >= 0 && owner(number, queues, len(members)) == place {
			queue := rocketmq.Queue{Broker: brokerName, Number: int32(number), Topic: body.Topic}
			answer.Assignments = append(answer.Assignments, rocketmq.Assignment{Queue: queue, Mode: "PULL"})
		}
	}
	c.output.succeedWith(frame.Header, answer)
	return nil
}

// owners has the clients' strategies by name. Each returns the place of a queue's owner among the members.
var owners = map[string]func(queue, queues, members int) int{
	"AVG_BY_CIRCLE": func(queue, _, members int) int { return queue % members },
	// Each member has a run of queues, and the first ones have one more than the rest.
	"AVG": func(queue, queues, members int) int {
		short, longer := queues/members, queues%members
		if queue < longer*(short+1) {
			return queue / (short + 1)
		}
		return (queue - longer) / short
	},
}

// lockQueues serves both LockQueues and UnlockQueues.
func (c *conn) lockQueues(frame *rocketmq.Frame) *broker.Error {
	var body rocketmq.LockBody
	if refusal := cmp.Or(invalid(rocketmq.DecodeBody(frame.Body, &body)), checkClientID(body.ClientID)); refusal != nil {
		return refusal
	}
	var partitions []gateway.Reader
	for _, each := range body.Queues {
		at, refusal := c.names.reader([]byte(each.Topic), []byte(body.Group), int64(each.Number))
		if refusal != nil {
			return refusal
		}
		partitions = append(partitions, at)
	}
	request := frame.Header
	if request.Code == rocketmq.UnlockQueues {
		c.client.Unlock(body.ClientID, partitions, func() { c.output.succeed(request) })
		return nil
	}
	if g := c.groups.byName[body.Group]; g != nil {
		g.locks = true
	}
	c.client.Lock(body.ClientID, partitions, func(locked []gateway.Reader, refusal *broker.Error) {
		if refusal != nil {
			c.output.refuse(request, refusal)
			return
		}
		answer := rocketmq.LockedBody{Queues: []rocketmq.Queue{}}
		for _, each := range locked {
			answer.Queues = append(answer.Queues, rocketmq.Queue{Broker: brokerName, Number: int32(each.Partition), Topic: each.Topic})
		}
		c.output.succeedWith(request, answer)
	})
	return nil
}
