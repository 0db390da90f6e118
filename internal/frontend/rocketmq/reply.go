package rocketmqfront

import (
	"time"
	"unicode/utf8"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/rocketmq/transcode"
	"github.com/towline-mq/towline/internal/frontend/serial"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/rocketmq"
)

const (
	// maxReplyWait bounds how long a request stays open, whatever its client says.
	maxReplyWait = 24 * time.Hour
	// maxUnreadReplies is how much may wait for a requester to read it, if its share of the memory allows.
	maxUnreadReplies = 32 << 20
	// maxEscape is how many bytes JSON takes for one of a property's at most.
	maxEscape = 6
)

func requestIDOf(properties []byte) gateway.RequestID {
	return gateway.RequestID{
		Client:      string(rocketmq.Property(properties, rocketmq.RequesterProperty)),
		Correlation: string(rocketmq.Property(properties, rocketmq.CorrelationProperty)),
	}
}

func isRequest(m *outgoing) bool {
	return m.Purpose == transcode.Original && rocketmq.Property(m.Properties, rocketmq.RequesterProperty) != nil
}

// sendRequest opens the way for the reply itself, so a requester needs no heartbeat before it.
func (c *conn) sendRequest(frame *rocketmq.Frame, m *outgoing) *broker.Error {
	if c.requester == nil {
		c.requester = c.client.NewRequester()
	}
	id, send := requestIDOf(m.Properties), awaited{request: frame.Header, queue: m.Queue}
	millis, _ := rocketmq.ParseNumber(rocketmq.Property(m.Properties, rocketmq.ReplyWaitProperty))
	wait := time.Duration(min(max(millis, 0), maxReplyWait.Milliseconds())) * time.Millisecond
	opened, refusal := c.requester.Expect(id, m.topic, c.client.Now().Add(wait))
	if refusal != nil {
		return refusal
	}
	// A consumer that sends another's request on does not wait for the reply.
	isOwn := opened && (c.clientID == "" || c.clientID == id.Client)
	if !isOwn || frame.Version < impatientVersion || frame.IsOneWay() {
		return c.sender.pass(m, send)
	}
	refusal = c.sender.pass(m, c.held.hold(id, send, wait))
	if refusal != nil {
		c.held.release(c.held.byRequest[id])
	}
	return refusal
}

// reply passes a message to the connection that has asked for it, as it is, and stores nothing.
func (c *conn) reply(frame *rocketmq.Frame) *broker.Error {
	var sent rocketmq.SendRequest
	if err := sent.Read(frame); err != nil {
		return invalid(err)
	}
	id := requestIDOf(sent.Properties)
	switch {
	case id.Client == "" || id.Correlation == "":
		return broker.Refuse(broker.Invalid, "a reply needs the properties %s and %s of its request", rocketmq.RequesterProperty, rocketmq.CorrelationProperty)
	case len(sent.Properties) > rocketmq.MaxPropertiesSize || !utf8.Valid(sent.Properties):
		return broker.Refuse(broker.Invalid, "a reply's properties must be at most %d bytes of UTF-8", rocketmq.MaxPropertiesSize)
	case len(frame.Body)+maxEscape*len(sent.Properties) > rocketmq.MaxBodySize:
		return transcode.ErrBodySize
	}
	bornHost, now := c.sender.bornHost, c.client.Now()
	refusal := c.client.Reply(id, func(to gateway.Conn) *broker.Error {
		requester, _ := to.(*conn) // no other front end makes requests
		return requester.takeReply(id, &sent, frame.Body, bornHost, now)
	})
	if refusal == nil {
		c.sender.answer(awaited{request: frame.Header, queue: sent.Queue}, 1, nil, nil)
	}
	return refusal
}

func (c *conn) takeReply(id gateway.RequestID, sent *rocketmq.SendRequest, body []byte, bornHost rocketmq.Host, now time.Time) *broker.Error {
	if unread := c.output.Size(); unread > maxUnreadReplies || (unread > serial.MaxUnread && !c.client.HasRoom(unread+len(body))) {
		return broker.Refuse(broker.LimitExceeded, "the requester has not read its earlier replies")
	}
	text := func(name, value string) field { return field{name: name, text: []byte(value)} }
	c.groups.lastOpaque++
	push := rocketmq.Header{Code: rocketmq.PushReply, Opaque: c.groups.lastOpaque}
	if !c.held.notePush(id, push.Opaque) {
		push.Flag = rocketmq.OneWayFlag
	}
	c.output.add(push, "", body,
		text("producerGroup", innerGroup), text("topic", transcode.ClusterName+rocketmq.ReplyTopicSuffix),
		text("defaultTopic", rocketmq.TemplateTopic), field{name: "defaultTopicQueueNums", number: templateQueues},
		field{name: "queueId", number: int64(sent.Queue)}, field{name: "sysFlag", number: int64(sent.SysFlag)},
		field{name: "flag", number: int64(sent.Flag)}, field{name: "properties", text: sent.Properties}, field{name: "reconsumeTimes"},
		field{name: "bornTimestamp", number: sent.BornTime}, text("bornHost", bornHost.String()),
		field{name: "storeTimestamp", number: now.UnixMilli()}, text("storeHost", c.storeHost.String()))
	return nil
}
