package broker

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// ConsumerOptions is what an address can ask of a consumer. A producer ignores them, since applications give
// one name to both.
type ConsumerOptions struct {
	Selector           string
	Exclusive, NoLocal bool
	// FromEarliest has a new subscription start with the retained messages.
	FromEarliest bool
	Priority     int32
	// Prefetch bounds the unsettled messages, unless it is 0.
	Prefetch int
}

// CheckNoLocal refuses no-local unless every part is a topic. ActiveMQ applies it to a queue too, which this broker cannot.
func (a Address) CheckNoLocal() *Error {
	if !slices.ContainsFunc(a.Parts(), func(part Address) bool { return part.Kind != Topic }) {
		return nil
	}
	return Refuse(NotImplemented,
		"noLocal needs an address that names a topic: on a queue, have each sender name itself in a property, and leave that out with a selector")
}

// options is all that follows the question mark of an address.
type options struct {
	kind      Kind
	consumer  ConsumerOptions
	queue     QueueOptions
	lastValue bool
}

// option reads one value, and returns what is wrong with it, or "".
type option func(into *options, value string) (fault string)

var knownOptions = map[string]option{
	// ActiveMQ's.
	"consumer.exclusive":                  flag(func(o *options) *bool { return &o.consumer.Exclusive }),
	"consumer.noLocal":                    flag(func(o *options) *bool { return &o.consumer.NoLocal }),
	"consumer.priority":                   readPriority,
	"consumer.prefetchSize":               readPrefetch,
	"consumer.selector":                   func(o *options, value string) string { o.consumer.Selector = value; return "" },
	"consumer.retroactive":                flag(func(o *options) *bool { return &o.consumer.FromEarliest }),
	"consumer.maximumPendingMessageLimit": only("0", `set max_messages and on_full = "drop-oldest" in the topic's policy`),
	// These tune ActiveMQ's threads and buffers, and change nothing that an application can see.
	"consumer.dispatchAsync": flag(func(*options) *bool { return new(bool) }),
	"producer.dispatchAsync": flag(func(*options) *bool { return new(bool) }),
	"producer.windowSize":    func(_ *options, value string) string { return readPrefetch(new(options), value) },

	// Artemis's.
	"routing-type":                   readRoutingType,
	"exclusive":                      flag(func(o *options) *bool { return &o.queue.Exclusive }),
	"last-value":                     flag(func(o *options) *bool { return &o.lastValue }),
	"last-value-key":                 readLastValueKey,
	"consumer-priority":              readPriority,
	"max-consumers":                  only("-1", "use exclusive=true, or consumer.exclusive=true, to have one consumer at a time"),
	"non-destructive":                only("false", "use a browser to read messages and leave them"),
	"purge-on-no-consumers":          only("false", "use a topic, whose subscription ends with its consumer"),
	"durable":                        only("true", "use a temporary queue, or send the messages as non-persistent"),
	"enabled":                        only("true", "withhold the send permission to stop what enters, or use towline queue pause to stop what leaves"),
	"ring-size":                      only("-1", `set max_messages and on_full = "drop-oldest" in the queue's policy`),
	"filter-string":                  only("", "give the consumer a selector, or use a consumer group with a filter"),
	"group-buckets":                  only("-1", "set group_buckets in the queue's policy"),
	"group-rebalance":                only("false", "set group_rebalance in the queue's policy"),
	"group-rebalance-pause-dispatch": only("false", "set group_rebalance in the queue's policy, which moves only idle groups"),
	"group-first-key":                only("JMSXGroupFirstForConsumer", "read the property JMSXGroupFirstForConsumer, which is always set"),
	"consumers-before-dispatch":      only("0", "use towline queue pause, and resume once the consumers are there"),
	"delay-before-dispatch":          only("-1", "use towline queue pause, and resume once the consumers are there"),
	"auto-delete":                    only("false", "use a temporary queue, or towline queue delete"),
	"auto-delete-delay":              only("0", "use a temporary queue, or towline queue delete"),
	"auto-delete-message-count":      only("0", "use a temporary queue, or towline queue delete"),
}

// OptionNames returns the options that an address may have, in order.
func OptionNames() []string { return slices.Sorted(maps.Keys(knownOptions)) }

func parseOptions(query string) (asked options, err *Error) {
	for pair := range strings.SplitSeq(query, "&") {
		if pair == "" {
			continue
		}
		name, encoded, _ := strings.Cut(pair, "=")
		read := knownOptions[name]
		if read == nil {
			return asked, Refuse(Invalid, "the address has the unknown option %.100q: leave it out, or write a queue whose name has a question mark as %sNAME",
				name, LiteralPrefix)
		}
		value, malformed := url.QueryUnescape(encoded)
		if malformed != nil {
			return asked, Refuse(Invalid, "the option %s has a stray percent sign: write it as %%25", name)
		}
		if fault := read(&asked, value); fault != "" {
			return asked, Refuse(Invalid, "the option %s=%.100s %s", name, strconv.Quote(value), fault)
		}
	}
	if asked.lastValue && asked.queue.LastValueKey == "" {
		asked.queue.LastValueKey = DefaultLastValueKey
	}
	return asked, nil
}

func (o *options) addTo(address *Address) {
	if o.consumer != (ConsumerOptions{}) {
		address.Consumer = new(o.consumer)
	}
	if o.queue != (QueueOptions{}) {
		address.Wants = new(o.queue)
	}
}

func flag(field func(*options) *bool) option {
	return func(into *options, value string) string {
		*field(into) = strings.EqualFold(value, "true")
		if !*field(into) && !strings.EqualFold(value, "false") {
			return "must be true or false"
		}
		return ""
	}
}

// only is an option of which the broker has just one value.
func only(supported, remedy string) option {
	return func(_ *options, value string) string {
		if strings.EqualFold(value, supported) {
			return ""
		}
		return "is not supported: " + remedy
	}
}

func readPriority(into *options, value string) string {
	priority, err := strconv.ParseInt(value, 10, 32)
	if err != nil {
		return "must be a whole number of 32 bits"
	}
	into.consumer.Priority = int32(priority)
	return ""
}

// readPrefetch takes 0 for 1, since a consumer that fetches on demand still has that message.
func readPrefetch(into *options, value string) string {
	count, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return "must be a whole number from 0 to 2147483647"
	}
	into.consumer.Prefetch = max(int(count), 1)
	return ""
}

func readRoutingType(into *options, value string) string {
	switch strings.ToUpper(value) {
	case "ANYCAST":
		into.kind = Queue
	case "MULTICAST":
		into.kind = Topic
	default:
		return "must be ANYCAST or MULTICAST"
	}
	return ""
}

func readLastValueKey(into *options, value string) string {
	if CheckName("key", value) != nil {
		return "must name a property"
	}
	into.queue.LastValueKey = value
	return ""
}
