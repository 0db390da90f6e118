package stompfront

import (
	"cmp"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/stomp"
)

// The prefixes of destinations. An alias is a connection's own name for one of its temporary
// destinations, and everyone else uses the real name behind a remote prefix.
const (
	queuePrefix       = "/queue/"
	topicPrefix       = "/topic/"
	queueAliasPrefix  = "/temp-queue/"
	topicAliasPrefix  = "/temp-topic/"
	remoteQueuePrefix = "/remote-temp-queue/"
	remoteTopicPrefix = "/remote-temp-topic/"
)

// destination is what a destination or reply-to header names.
type destination struct {
	// Address has the kind Queue or Topic, except in NAME::NAME.
	broker.Address
	// isAlias says that the name is an alias, for which the connection must find or make the real one.
	isAlias bool
}

// kindFinder gives a kind to a name that has none.
type kindFinder interface {
	DefaultKind(broker.Address) broker.Kind
}

// destinationOf returns the destination of a SEND or a SUBSCRIBE.
func destinationOf(frame *stomp.Frame, policies kindFinder) (destination, *broker.Error) {
	text, found := frame.Headers.Lookup(destinationHeader)
	if !found {
		return destination{}, broker.Refuse(broker.Invalid, "%v needs a destination header", frame.Command)
	}
	routingHeader := subscriptionTypeHeader
	if frame.Command == stomp.Send {
		routingHeader = destinationTypeHeader
	}
	switch routing := frame.Headers.Get(routingHeader); {
	case routing == "":
		named, refusal := parseDestination(text, broker.AnyKind)
		if refusal == nil && named.Kind == broker.AnyKind && named.Group == "" {
			named.Kind = policies.DefaultKind(named.Address)
		}
		return named, refusal
	case strings.EqualFold(routing, "ANYCAST"):
		return parseAnycast(text)
	case strings.EqualFold(routing, "MULTICAST"):
		return parseDestination(text, broker.Topic)
	default:
		return destination{}, refuseValue(routingHeader, routing, "ANYCAST or MULTICAST")
	}
}

// parseAnycast refuses Artemis's address::queue where that would be a topic's consumer group.
func parseAnycast(text string) (destination, *broker.Error) {
	named, refusal := parseDestination(text, broker.Queue)
	if refusal == nil && named.Group != "" {
		refusal = broker.Refuse(broker.Invalid,
			"%.100q is anycast, and an address has no queue but the one of its own name: use one name for senders and subscribers", text)
	}
	return named, refusal
}

// replyToOf returns the reply-to of a SEND, which has no name if there is none.
func replyToOf(frame *stomp.Frame) (destination, *broker.Error) {
	text := cmp.Or(frame.Headers.Get(replyToHeader), frame.Headers.Get(jmsReplyToHeader))
	if text == "" {
		return destination{}, nil
	}
	replyTo, refusal := parseDestination(text, broker.Queue)
	if refusal != nil {
		return destination{}, broker.Refuse(refusal.Code, "reply-to: %s", refusal.Text)
	}
	return replyTo, nil
}

// parseDestination reads a destination. bare is the kind of a name without a prefix.
func parseDestination(text string, bare broker.Kind) (destination, *broker.Error) {
	if strings.HasPrefix(text, " ") {
		return destination{}, broker.Refuse(broker.Invalid, "the destination %.100q starts with a space: write none after the colon", text)
	}
	// The broker may keep the name, which must not keep its frame's whole head.
	text = strings.Clone(text)
	for _, form := range [...]struct {
		prefix  string
		kind    broker.Kind
		isAlias bool
	}{
		{queueAliasPrefix, broker.Queue, true}, {topicAliasPrefix, broker.Topic, true},
		{remoteQueuePrefix, broker.Queue, false}, {remoteTopicPrefix, broker.Topic, false},
	} {
		if name, found := strings.CutPrefix(text, form.prefix); found {
			temporary := destination{broker.Address{Kind: form.kind, Name: name}, form.isAlias}
			return temporary, temporary.checkTemporary()
		}
	}
	address, refusal := broker.ParseAddress(text, bare)
	return destination{Address: address}, refusal
}

// checkTemporary keeps a remote prefix from reaching, or creating, an ordinary destination.
func (d destination) checkTemporary() *broker.Error {
	switch {
	case strings.Contains(d.Name, broker.GroupSeparator):
		return broker.Refuse(broker.Invalid, "the temporary %v %.100q cannot have a consumer group", d.Kind, d.Name)
	case !d.isAlias && !broker.IsTemporary(d.Name):
		return broker.Refuse(broker.NotFound, "%.100q is not the name of a temporary %v: use a message's reply-to as it came", d.Name, d.Kind)
	default:
		return broker.CheckName("temporary destination's name", d.Name)
	}
}

// String returns the destination as a header has it. An address of no kind is taken for a queue.
func (d destination) String() string {
	queue, topic := queuePrefix, topicPrefix
	switch {
	case d.isAlias:
		queue, topic = queueAliasPrefix, topicAliasPrefix
	case d.Composite:
		var parts []string
		for _, part := range d.Parts() {
			parts = append(parts, destination{Address: part}.String())
		}
		return strings.Join(parts, ",")
	case d.Group != "":
		return topicPrefix + d.GroupName()
	case broker.IsTemporary(d.Name):
		queue, topic = remoteQueuePrefix, remoteTopicPrefix
	}
	if d.Kind == broker.Topic {
		return topic + d.Name
	}
	return queue + d.Name
}

// aliases has a connection's aliases, by the real names of its temporary destinations.
type aliases map[string]destination

// format returns an address as this connection knows it.
func (a aliases) format(address broker.Address) string {
	if alias, found := a[address.Name]; found {
		return alias.String()
	}
	return destination{Address: address}.String()
}
