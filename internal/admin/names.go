package admin

import (
	"net/http"
	"strings"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
)

// A path names a stored destination exactly, whatever its name would mean to a client. Only a send and a
// creation read it as a client's address, and only where nothing has that very name.

func (c *call) exists(kind broker.Kind, name string) bool {
	_, missing := c.operator.Status(kind, name)
	return missing == nil
}

// parseName reads the call's name as an address of a kind.
func (c *call) parseName(kind broker.Kind) (broker.Address, *broker.Error) {
	if strings.Contains(c.name, broker.GroupSeparator) && kind == broker.Queue {
		return broker.ParseAddress(c.name, kind)
	}
	// With its prefix, the name cannot turn out to be another kind of address.
	return broker.ParseAddress(kind.Prefixed(c.name), kind)
}

// addressToSendTo returns where a send goes. The gateway checks the permission for that.
func (c *call) addressToSendTo(kind broker.Kind) (broker.Address, *broker.Error) {
	literal := broker.Address{Kind: kind, Name: c.name}
	parsed, refusal := c.parseName(kind)
	if (refusal == nil && parsed == literal) || !c.exists(kind, c.name) {
		return parsed, refusal
	}
	topic, group, isSubscription := strings.Cut(c.name, broker.GroupSeparator)
	switch {
	case !isSubscription:
		return literal, nil
	case isBacklog(c.name) || strings.Contains(group, "|"):
		return literal, broker.Refuse(broker.Invalid, "%.200q is neither a queue nor a consumer group: send to the destination that fills it", c.name)
	default:
		return broker.Address{Kind: broker.Topic, Name: topic, Group: group}, nil
	}
}

// maySend lets a call on if its user may send to the name in either reading.
func maySend(kind broker.Kind) permission {
	return func(c *call) error {
		denial := c.need(auth.Send, c.name)
		parsed, refusal := c.parseName(kind)
		if denial == nil || refusal != nil || parsed.Name == subjectOf(c.name) {
			return denial
		}
		if refusal := c.user.Check(auth.SendTo(parsed)); refusal != nil {
			return refusal
		}
		return nil
	}
}

// mayCreateQueue asks for the topic too if the queue would take a virtual topic's messages, as a consumer group does.
func mayCreateQueue(c *call) error {
	denial := c.need(auth.Create, c.name)
	if topic := broker.VirtualTopicOf(c.name); denial == nil && topic != "" {
		return c.need(auth.Create, topic)
	}
	return denial
}

// declare refuses a new name that a client would read as another address.
func (c *call) declare(kind broker.Kind) error {
	address, refusal := broker.ParseAddress(c.name, kind)
	switch {
	case c.exists(kind, c.name):
	case refusal != nil:
		return refusal
	case strings.ContainsAny(c.name, ",?") && (address.Composite || address.Name != c.name):
		return invalid("clients would read %.200q as several destinations, or as one with options: leave commas and question marks out", c.name)
	case address.Group == "" && address.Name != c.name:
		return invalid("give the name without its prefix, as %q", address.Name)
	}
	return c.operator.Declare(c.ctx, kind, c.name)
}

// findWidened gives a consumer group of a pattern that ends with > the name that a consumer would find it by:
// see engine.SubscribedPattern. It reports whether that is another, whose permission is still to be checked.
func (c *call) findWidened() (changed bool) {
	topic, group, isGroup := strings.Cut(c.name, broker.GroupSeparator)
	wide := policy.Widen(topic)
	if !isGroup || wide == topic || c.exists(broker.Queue, c.name) {
		return false
	}
	name := wide + broker.GroupSeparator + group
	creates := c.request.Method == http.MethodPut && c.user.May(auth.Create, wide)
	if creates || c.exists(broker.Queue, name) {
		c.name = name
	}
	return c.name == name
}
