package rocketmqfront

import (
	"strconv"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/rocketmq"
)

// admit checks a request's credentials, and connects the client at its first request for the broker. The protocol has no handshake.
func (c *conn) admit(frame *rocketmq.Frame, isForBroker bool) *broker.Error {
	refusal := c.checkCredentials(frame, isForBroker)
	switch {
	case refusal == nil && isForBroker && !c.client.Connected():
		c.connect(frame)
	case refusal != nil && refusal.Code == broker.Unauthorized && !isForBroker && !c.client.Connected() && !c.client.Signs():
		// The clients hide why a route was refused. A stranger's route lets them go on to a request whose refusal they show.
		return nil
	}
	return refusal
}

func (c *conn) checkCredentials(frame *rocketmq.Frame, isForBroker bool) *broker.Error {
	switch key := frame.Field(rocketmq.AccessKeyField); {
	case key != nil:
		return c.client.CheckSigned(string(key), frame.IsSignedWith)
	case c.client.Signs():
		return broker.Refuse(broker.Unauthorized, "the request has no signature, and this connection's earlier ones had")
	case c.client.LoggedIn(), !isForBroker && c.client.Peer().Certificate == nil:
		return nil
	case c.noLogin == nil:
		c.noLogin = c.client.LogIn("", "")
	}
	return c.noLogin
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
