package gateway

import (
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/policy"
)

// DefaultKind returns the kind that the policy gives a name, for a protocol in which none is ever left open.
func (c *Client) DefaultKind(address broker.Address) broker.Kind {
	return c.options.Core.DefaultKind(address)
}

// takeFromAddress adds what the address asks of its consumer, and returns the bound on unsettled messages, or 0.
func (o *ConsumerOptions) takeFromAddress() (prefetch int, refusal *broker.Error) {
	asked := o.Address.Consumer
	if asked == nil {
		return 0, nil
	}
	if asked.Selector != "" {
		if o.Selector != "" && o.Selector != asked.Selector {
			return 0, broker.Refuse(broker.Invalid, "the consumer has a selector, and its address has another in consumer.selector: join them with AND")
		}
		o.Selector = asked.Selector
	}
	if asked.NoLocal {
		if refusal := o.Address.CheckNoLocal(); refusal != nil {
			return 0, refusal
		}
	}
	if asked.Priority != 0 {
		o.Priority = asked.Priority
	}
	o.Exclusive = o.Exclusive || asked.Exclusive
	o.NoLocal = o.NoLocal || asked.NoLocal
	o.FromEarliest = o.FromEarliest || asked.FromEarliest
	o.Address.Consumer = nil
	return asked.Prefetch, nil
}

// settleSource fills in what only the core knows of the place that the consumer reads.
func (k *Consumer) settleSource(answer *core.Answer) {
	switch {
	case answer.Name != "":
		k.source.Name = answer.Name
	case answer.Subscription.Topic != "":
		k.source = broker.Address{Kind: broker.Topic, Name: answer.Subscription.Topic}
	case answer.Subscribes:
		k.source.Kind = broker.Topic
	case k.source.Kind == broker.AnyKind:
		k.source.Kind = broker.Queue
	}
	k.readsTopics = readsTopics(&k.source)
}

func readsTopics(source *broker.Address) bool {
	return source.Kind == broker.Topic && policy.IsPattern(source.Name)
}

// nameSource sets Source, and reports whether that is a pattern, in whose place nameTopic may put a topic.
func (d *Delivery) nameSource() (isPattern bool) {
	if d.part == nil {
		d.Source = d.to.source
		return d.to.readsTopics
	}
	d.Source = *d.part
	return readsTopics(d.part)
}

// nameTopic leaves the pattern if the message does not name its topic, as one that an earlier release stored may not.
func (d *Delivery) nameTopic(view *message.View) {
	pattern := policy.Widen(d.Source.Name)
	for topic := range strings.SplitSeq(string(view.Topic()), message.TopicSeparator) {
		if topic != "" && policy.Match(pattern, topic) {
			d.Source.Name = topic
			return
		}
	}
}
