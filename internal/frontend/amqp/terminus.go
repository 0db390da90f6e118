package amqpfront

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
)

func kindOf(capabilities []amqp.Symbol) broker.Kind {
	for _, each := range capabilities {
		switch each {
		case amqp.CapabilityQueue, amqp.CapabilityTemporaryQueue:
			return broker.Queue
		case amqp.CapabilityTopic, amqp.CapabilityTemporaryTopic:
			return broker.Topic
		}
	}
	return broker.AnyKind
}

// addressOf reads a terminus. A dynamic one has a kind, and no name yet.
func addressOf(text string, dynamic bool, capabilities []amqp.Symbol) (broker.Address, *broker.Error) {
	if dynamic {
		return broker.Address{Kind: cmp.Or(kindOf(capabilities), broker.Queue)}, nil
	}
	return broker.ParseAddress(text, kindOf(capabilities))
}

// lifetime is what the answer says of a temporary destination, whatever was asked for.
func lifetime() amqp.Fields {
	return amqp.Fields{amqp.PropertyLifetimePolicy: amqp.Described{Descriptor: amqp.DescriptorDeleteOnClose, Value: []any{}}}
}

// stateExpiry makes the answer to a receiver say how long its source lasts, whatever was asked for. Only a
// durable subscription outlives its link.
func stateExpiry(source *amqp.Source, durable bool) {
	source.TimeoutSeconds = 0
	if durable {
		source.Durable, source.ExpiryPolicy = max(source.Durable, amqp.DurableConfiguration), amqp.ExpiryNever
	} else {
		source.Durable, source.ExpiryPolicy = amqp.DurableNone, amqp.ExpiryLinkDetach
	}
}

// takesRejections reports whether a sender can be told of a refusal by an outcome. Most clients list none
// and take all.
func takesRejections(source *amqp.Source) bool {
	return source == nil || len(source.Outcomes) == 0 || slices.Contains(source.Outcomes, amqp.Rejected.Symbol())
}

// subscriptionOf reads a subscription's identity in the way that Qpid JMS writes it.
func subscriptionOf(attach *amqp.Attach) gateway.Subscription {
	name, suffix, _ := strings.Cut(attach.Name, "|")
	if source := attach.Source; source != nil {
		return gateway.Subscription{
			Name: name, Durable: source.Durable != amqp.DurableNone,
			Shared: slices.Contains(source.Capabilities, amqp.CapabilityShared),
			Global: slices.Contains(source.Capabilities, amqp.CapabilityGlobal),
			AsIs:   slices.Contains(source.Capabilities, amqp.CapabilityAsIs),
		}
	}
	global := suffix == "global" || slices.Contains(attach.DesiredCapabilities, amqp.CapabilityGlobal)
	return gateway.Subscription{Name: name, Durable: true, Global: global, AsIs: true}
}

// priorityOf reads a consumer's priority from the link property that Artemis uses.
func priorityOf(attach *amqp.Attach) (int32, *broker.Error) {
	given := attach.Properties["priority"]
	switch value := reflect.ValueOf(given); {
	case given == nil:
		return 0, nil
	case value.CanInt() && value.Int() >= math.MinInt32 && value.Int() <= math.MaxInt32:
		return int32(value.Int()), nil
	case value.CanUint() && value.Uint() <= math.MaxInt32:
		return int32(value.Uint()), nil
	default:
		return 0, broker.Refuse(broker.Invalid, "the link property priority must be a whole number from %d to %d", math.MinInt32, math.MaxInt32)
	}
}

// readSource fills options from what a receiver asks for, and leaves in source only the filters that are
// understood.
func readSource(source *amqp.Source, options *gateway.ConsumerOptions) (refusal *broker.Error) {
	options.Address, refusal = addressOf(source.Address, source.Dynamic, source.Capabilities)
	if refusal != nil {
		return refusal
	}
	// A client that names a topic as such, and asks for copies, describes what every subscriber gets.
	subscribes := kindOf(source.Capabilities) == broker.Topic && options.Address.Kind == broker.Topic && options.Address.Group == ""
	options.Browse = source.DistributionMode == amqp.DistributionCopy && !subscribes && !source.Dynamic
	options.Temporary = source.Dynamic
	selectors := 0
	for key, value := range source.Filter {
		switch described, _ := value.(amqp.Described); described.Code() {
		case amqp.DescriptorNoLocalFilter:
			options.NoLocal = true
		case amqp.DescriptorSelectorFilter:
			text, ok := described.Value.(string)
			selectors++
			if !ok || selectors > 1 {
				return broker.Refuse(broker.Invalid, "invalid filter: a source takes one selector, which is a string")
			}
			options.Selector = text
		default:
			delete(source.Filter, key)
		}
	}
	return nil
}

// omitNoLocal is for a queue's source, where that filter means nothing.
func omitNoLocal(source *amqp.Source) {
	for key, value := range source.Filter {
		if described, _ := value.(amqp.Described); described.Code() == amqp.DescriptorNoLocalFilter {
			delete(source.Filter, key)
		}
	}
}

// sourceOf returns the source to answer a consumer with, from the one that it gave.
func sourceOf(source *amqp.Source, asked *gateway.ConsumerOptions, opened *gateway.Opened) *amqp.Source {
	switch {
	case asked.Resume:
		source = resumedSource(asked, opened)
	case asked.Temporary:
		source.Address = opened.Temporary
		source.DynamicNodeProperties = lifetime()
	}
	stateExpiry(source, opened.Subscribes && (asked.Subscription.Durable || asked.Address.Group != ""))
	if !opened.Subscribes {
		omitNoLocal(source)
	}
	return source
}

// resumedSource describes a durable subscription to a receiver that gave only its name.
func resumedSource(asked *gateway.ConsumerOptions, opened *gateway.Opened) *amqp.Source {
	stored := opened.Resumed
	source := &amqp.Source{
		Address: stored.Topic, Durable: amqp.DurableUnsettledState, ExpiryPolicy: amqp.ExpiryNever,
		DistributionMode: amqp.DistributionCopy, Capabilities: []amqp.Symbol{amqp.CapabilityTopic}, Filter: amqp.Fields{},
	}
	if stored.Shared {
		source.Capabilities = append(source.Capabilities, amqp.CapabilityShared)
	}
	if asked.Subscription.Global {
		source.Capabilities = append(source.Capabilities, amqp.CapabilityGlobal)
	}
	if stored.Filter != nil {
		source.Filter["jms-selector"] = amqp.Described{Descriptor: amqp.DescriptorSelectorFilter, Value: stored.Filter.String()}
	}
	if stored.NoLocal {
		source.Filter["no-local"] = amqp.Described{Descriptor: amqp.DescriptorNoLocalFilter, Value: []any{}}
	}
	return source
}
