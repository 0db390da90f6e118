package rocketmqfront

import (
	"cmp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/rocketmq"
)

// readerIn returns the partition that a request names. With a group, the request must name one.
func (c *conn) readerIn(frame *rocketmq.Frame, withGroup bool) (gateway.Reader, *broker.Error) {
	queue, err := frame.Number("queueId")
	if err != nil {
		return gateway.Reader{}, invalid(err)
	}
	var group []byte
	if withGroup {
		group = append([]byte{}, frame.Field("consumerGroup")...)
	}
	return c.names.reader(frame.Field("topic"), group, queue)
}

// queryOffset gives a new group its cursors. Only its heartbeat says where it wants to start, so without one the
// client is left to choose, unless the topic is young.
func (c *conn) queryOffset(frame *rocketmq.Frame) *broker.Error {
	at, refusal := c.readerIn(frame, true)
	if refusal != nil {
		return refusal
	}
	c.groups.noteReading(at)
	start, commits := gateway.IfYoung, false
	if g := c.groups.byName[at.Group]; g != nil {
		start, commits = g.start, g.commits
	}
	if string(frame.Field("setZeroIfNotFound")) == "false" {
		start = gateway.AtCursor
	} else if at.Topic == broker.RetryPrefix+at.Group {
		start = gateway.AtFirst
	}
	request := frame.Header
	c.client.FindCursor(at, start, commits, func(offset uint64, found bool, refusal *broker.Error) {
		c.groups.noteRefusal(at.Group, refusal)
		if refusal == nil && !found {
			c.output.answer(request, rocketmq.NoOffset, "the group has no offset in this queue", nil)
		} else {
			c.output.conclude(request, refusal, field{name: "offset", number: int64(offset)})
		}
	})
	return nil
}

func (c *conn) commitOffset(frame *rocketmq.Frame) *broker.Error {
	at, refusal := c.readerIn(frame, true)
	offset, err := frame.Number("commitOffset")
	if refusal := cmp.Or(refusal, invalid(err), checkOffset(offset)); refusal != nil {
		return refusal
	}
	var then func(*broker.Error)
	if request := frame.Header; !request.IsOneWay() {
		then = func(refusal *broker.Error) { c.output.conclude(request, refusal) }
	}
	c.client.CommitOffset(at, uint64(offset), then)
	c.groups.noteCommit(at)
	return nil
}

func checkOffset(offset int64) *broker.Error {
	if offset < 0 {
		return broker.Refuse(broker.Invalid, "an offset cannot be negative, as %d is", offset)
	}
	return nil
}

// findOffset serves MinOffset, MaxOffset and SearchOffset.
func (c *conn) findOffset(frame *rocketmq.Frame) *broker.Error {
	at, refusal := c.readerIn(frame, false)
	time, err := frame.NumberOr("timestamp", 0)
	if refusal := cmp.Or(refusal, invalid(err)); refusal != nil {
		return refusal
	}
	// The upper boundary is the last message at or before the time.
	request, upper := frame.Header, string(frame.Field("boundaryType")) == "UPPER"
	if upper {
		time = min(time, message.MaxTime) + 1
	}
	c.client.FindOffsets(at, time, func(found gateway.Offsets, refusal *broker.Error) {
		offset := found.AtTime
		switch {
		case request.Code == rocketmq.MinOffset:
			offset = found.First
		case request.Code == rocketmq.MaxOffset:
			offset = found.Next
		case upper && offset > found.First:
			offset--
		}
		c.output.conclude(request, refusal, field{name: "offset", number: int64(offset)})
	})
	return nil
}
