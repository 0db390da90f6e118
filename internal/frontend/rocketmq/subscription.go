package rocketmqfront

import (
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/rocketmq"
)

// expression is a filter as a client gives it.
type expression struct{ kind, text string }

// subscription is a connection's filter for one topic of one group.
type subscription struct {
	expression
	// It has a selector, or else the reason why not, which each pull is given.
	selector *gateway.Selector
	refusal  *broker.Error
	// since is when it was made, and read has the partitions that the client has read on this connection.
	since time.Time
	read  partitionSet
}

func expressionOf(described *rocketmq.Subscription) expression {
	if described.RunsClass {
		return expression{kind: "class"}
	}
	return expression{described.Type, described.Expression}
}

func (c *conn) compile(source expression) (*gateway.Selector, *broker.Error) {
	switch tags := strings.TrimSpace(source.text); {
	case source.kind == rocketmq.SQLExpression && tags == "":
		return nil, broker.Refuse(broker.Invalid, "the SQL filter is empty: subscribe with * for every message")
	case source.kind == rocketmq.SQLExpression:
		return c.client.Compile(source.text, "sql92")
	case source.kind != rocketmq.TagExpression && source.kind != "":
		return nil, broker.Refuse(broker.Invalid, "a filter of the type %.40q is not supported: use tags or SQL92", source.kind)
	case tags == "" || tags == "*":
		return c.client.Compile("", "")
	default:
		// With the prefix, no tag can pass for the name of a dialect.
		return c.client.Compile("tag:"+tags, "")
	}
}

func (s *subscription) release() {
	if s.selector != nil {
		s.selector.Release()
	}
}

// refuseFilter has the code on which the Java client's start fails with the reason.
func (o *output) refuseFilter(request rocketmq.Header, refusal *broker.Error) {
	if refusal.Code == broker.Invalid {
		o.answer(request, rocketmq.BadFilter, refusal.Text, nil)
	} else {
		o.refuse(request, refusal)
	}
}

func (c *conn) checkFilter(frame *rocketmq.Frame) *broker.Error {
	var body rocketmq.CheckFilterBody
	if err := rocketmq.DecodeBody(frame.Body, &body); err != nil {
		return invalid(err)
	}
	selector, refusal := c.compile(expressionOf(&body.Subscription))
	if refusal != nil {
		c.output.refuseFilter(frame.Header, refusal)
		return nil
	}
	selector.Release()
	c.output.succeed(frame.Header)
	return nil
}
