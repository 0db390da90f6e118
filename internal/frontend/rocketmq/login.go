package rocketmqfront

import (
	"strconv"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/rocketmq"
)

// admit logs the client in at its first request for the broker. The protocol has no handshake.
func (c *conn) admit(frame *rocketmq.Frame) *broker.Error {
	if c.client.Connected() {
		return nil
	}
	if refusal := c.client.LogIn("", ""); refusal != nil {
		return refusal
	}
	c.connect(frame)
	return nil
}

// connect has the gateway's refusal, if one comes, answer the frame.
func (c *conn) connect(frame *rocketmq.Frame) {
	c.turnedAway = new(frame.Header)
	c.client.Connect(gateway.ConnectOptions{Name: c.nameIn(frame)}, func() { c.turnedAway = nil })
}

// nameIn returns the client's id, for operators. A consumer's first request has it, and a producer's seldom does.
func (c *conn) nameIn(frame *rocketmq.Frame) string {
	// The key is clientID in the one and clientId in the other, and case does not count.
	var body struct{ ClientID string }
	hasID := frame.Code == rocketmq.Heartbeat || frame.Code == rocketmq.CheckFilter
	if hasID && rocketmq.DecodeBody(frame.Body, &body) == nil && checkClientID(body.ClientID) == nil {
		return body.ClientID
	}
	return "rocketmq-" + strconv.FormatUint(c.client.ID(), 10)
}
