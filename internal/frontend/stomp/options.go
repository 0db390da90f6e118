package stompfront

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/stomp"
)

const (
	idHeader           = "id"
	prefetchHeader     = "activemq.prefetchSize"
	windowHeader       = "consumer-window-size"
	pendingLimitHeader = "activemq.maximumPendingMessageLimit"
	defaultPrefetch    = 1000
)

// ackMode is how a subscription's messages are acknowledged.
type ackMode uint8

const (
	ackAuto ackMode = iota
	ackCumulative
	ackIndividual
)

// options is what a SUBSCRIBE asks for, apart from its destination.
type options struct {
	mode   ackMode
	browse bool
	// prefetch and window bound what is unacknowledged, in messages and in bytes.
	prefetch, window int64
	noLocal          bool
	retroactive      bool
	durableName      string
	exclusive        bool
	priority         int64
}

func optionsOf(headers stomp.Headers, from broker.Address) (asked options, refusal *broker.Error) {
	asked = options{prefetch: defaultPrefetch, window: math.MaxInt64, durableName: durableNameOf(headers)}
	for _, header := range headers {
		if refusal = asked.apply(header); refusal != nil {
			return asked, refusal
		}
	}
	// A client that asks for no limit may acknowledge only after more than the default prefetch.
	if headers.Get(windowHeader) == "-1" && headers.Get(prefetchHeader) == "" {
		asked.prefetch = math.MaxInt32
	}
	if asked.browse && asked.durableName != "" {
		return asked, broker.Refuse(broker.Invalid, "a browser cannot be a durable subscription: leave one of the two headers out")
	}
	return asked, asked.checkSupported(headers, from)
}

func (t *options) apply(header stomp.Header) (refusal *broker.Error) {
	switch header.Name {
	case ackHeader:
		t.mode, refusal = parseAckMode(header.Value)
	case browserHeader, "activemq.browser":
		t.browse, refusal = parseBool(header)
	case "activemq.noLocal", "no-local":
		t.noLocal, refusal = parseBool(header)
	case "activemq.retroactive":
		t.retroactive, refusal = parseBool(header)
	case "activemq.exclusive":
		t.exclusive, refusal = parseBool(header)
	case "activemq.priority", "consumer-priority":
		t.priority, refusal = parseNumber(header, math.MinInt32, math.MaxInt32)
	case prefetchHeader:
		t.prefetch, refusal = parseNumber(header, 0, math.MaxInt32)
		t.prefetch = max(t.prefetch, 1)
	case windowHeader:
		t.window, refusal = parseNumber(header, -1, math.MaxInt64)
		if t.window < 0 {
			t.window = math.MaxInt64
		}
	}
	return refusal
}

func parseAckMode(text string) (ackMode, *broker.Error) {
	switch text {
	case "auto":
		return ackAuto, nil
	case "client":
		return ackCumulative, nil
	case "client-individual":
		return ackIndividual, nil
	default:
		return ackAuto, refuseValue(ackHeader, text, "auto, client or client-individual")
	}
}

// durableNameOf has Artemis's order of precedence.
func durableNameOf(headers stomp.Headers) string {
	return strings.Clone(cmp.Or(headers.Get("durable-subscription-name"), headers.Get("durable-subscriber-name"), headers.Get("activemq.subscriptionName")))
}

func selectorOf(headers stomp.Headers) string {
	return cmp.Or(headers.Get("activemq.selector"), headers.Get("selector"))
}

// durableSubscription returns the one of this name, which JMS knows by the same name and client id.
func (c *conn) durableSubscription(name string) (gateway.Subscription, *broker.Error) {
	switch {
	case name == "":
		return gateway.Subscription{}, nil
	case c.clientID == "":
		return gateway.Subscription{}, broker.Refuse(broker.Invalid, "the durable subscription %.100q needs a client-id in CONNECT", name)
	default:
		return gateway.Subscription{Name: name, Durable: true}, nil
	}
}

// checkSupported refuses the options of ActiveMQ's that the broker lacks, since ignoring one
// would change who gets which message.
func (t *options) checkSupported(headers stomp.Headers, from broker.Address) *broker.Error {
	// ActiveMQ applies this limit only to a topic's subscription that is not durable.
	limit, _ := strconv.Atoi(headers.Get(pendingLimitHeader))
	if limit > 0 && from.Kind == broker.Topic && t.durableName == "" {
		return broker.Refuse(broker.Invalid, `%s is not supported: give the topic a policy with max_messages and on_full = "drop-oldest"`, pendingLimitHeader)
	}
	if t.noLocal {
		return from.CheckNoLocal()
	}
	return nil
}
