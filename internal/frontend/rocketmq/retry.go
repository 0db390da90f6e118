package rocketmqfront

import (
	"cmp"
	"strconv"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/rocketmq/transcode"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/rocketmq"
)

// firstRetryLevel is the delay of a first retry, unless the consumer chooses one. Each later one has the next level.
const firstRetryLevel = 3

// redirectCopy is for a client's own send to a group's retry or dead-letter topic. It sends a retry itself if
// the broker could not find the message, or if an orderly listener has made all its attempts.
func (s *sender) redirectCopy(m *outgoing) {
	m.through = &s.copies
	m.Purpose = transcode.DeadLetter
	group, isRetry := broker.GroupOfRetries(m.topic)
	switch {
	case !isRetry:
	case m.ReconsumeTimes > s.request.MaxReconsumeTimes || s.conn.groups.keepsOrder(group):
		m.topic = broker.DeadLetterPrefix + group
		m.Topic = []byte(m.topic)
	default:
		m.Purpose = transcode.Retry
	}
}

// sendBack stores a copy of a message that a consumer has failed on. The consumer commits past the message once that is answered.
func (c *conn) sendBack(frame *rocketmq.Frame) *broker.Error {
	group, refusal := c.names.group(frame.Field("group"))
	position, badPosition := frame.Number("offset")
	level, badLevel := frame.NumberOr("delayLevel", 0)
	limit, badLimit := frame.NumberOr("maxReconsumeTimes", rocketmq.DefaultMaxReconsumeTimes)
	s := &c.sender
	if refusal := cmp.Or(refusal, invalid(cmp.Or(badPosition, badLevel, badLimit)), s.copies.prepare()); refusal != nil {
		return refusal
	}
	original, refusal := c.client.ReadOriginal(group, string(frame.Field("originTopic")), uint64(position))
	if refusal != nil {
		return refusal
	}
	failed := rocketmq.Message{StoreTime: original.Time}
	if err := new(transcode.Outbound).Describe(&failed, original.View, message.BytesBody, original.Expires); err != nil {
		return broker.Refuse(broker.Invalid, "the message cannot be retried, since %v", err)
	}
	topic, purpose := broker.RetryPrefix+group, transcode.Retry
	if level < 0 || int64(failed.ReconsumeTimes) >= limit {
		topic, purpose = broker.DeadLetterPrefix+group, transcode.DeadLetter
	}
	level = cmp.Or(level, firstRetryLevel+int64(failed.ReconsumeTimes))
	head, refusal := s.inbound.AppendHead(nil, &transcode.Sent{
		Topic: []byte(topic), Flag: failed.Flag, ReconsumeTimes: failed.ReconsumeTimes + 1, Purpose: purpose, Class: original.View.Class(),
		BornTime: failed.BornTime, BornHost: failed.BornHost, Now: c.client.Now().UnixMilli(),
		Properties: c.retryProperties(failed.Properties, original, group, level),
	})
	if refusal != nil {
		return refusal
	}
	request := frame.Header
	through, token := s.copies.begin(awaited{then: func(_ *gateway.Receipt, refusal *broker.Error) { c.output.conclude(request, refusal) }})
	through.Resend(&gateway.Piece{Token: token, Data: head, To: broker.Address{Kind: broker.Topic, Name: topic}}, original)
	return nil
}

// retryProperties adds where the message was first read, and the delay unless that is negative.
func (c *conn) retryProperties(properties []byte, original *gateway.Original, group string, level int64) (result []byte) {
	origin, id := []byte(original.Topic), rocketmq.AppendOffsetID(nil, c.storeHost, int64(original.Position))
	for name, value := range rocketmq.Properties(properties) {
		switch string(name) {
		case broker.RetryOriginProperty:
			if original.Topic == broker.RetryPrefix+group {
				origin = value
			}
		case rocketmq.OriginIDProperty:
			id = value
		case rocketmq.DelayLevelProperty, rocketmq.ClusterProperty:
		default:
			result = rocketmq.AppendProperty(result, name, value)
		}
	}
	if level > 0 {
		result = rocketmq.AppendProperty(result, rocketmq.DelayLevelProperty, strconv.FormatInt(min(level, rocketmq.MaxDelayLevel), 10))
	}
	result = rocketmq.AppendProperty(result, broker.RetryOriginProperty, origin)
	return rocketmq.AppendProperty(result, rocketmq.OriginIDProperty, id)
}
