package message

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/towline-mq/towline/internal/filter"
)

// Home is the queue or topic at which a filter sees a message, which need not name it itself.
type Home struct {
	// Name is empty where messages of many topics meet.
	Name  string
	Topic bool
}

// The prefixes by which an address says its kind. The first of each kind is ActiveMQ's.
var kindPrefixes = [...]struct {
	text string
	kind DestinationKind
}{
	{"queue://", Queue}, {"topic://", Topic}, {"temp-queue://", TemporaryQueue}, {"temp-topic://", TemporaryTopic},
	{"/queue/", Queue}, {"/queues/", Queue}, {"/topic/", Topic},
}

func cutKind(address []byte) (name []byte, kind DestinationKind) {
	for _, prefix := range kindPrefixes {
		if name, found := bytes.CutPrefix(address, []byte(prefix.text)); found {
			return name, prefix.kind
		}
	}
	return address, Unspecified
}

// knownTopic is Topic, which searches, for a filter that may ask many times.
func (v *View) knownTopic() []byte {
	if !v.topicKnown {
		v.topic, v.topicKnown = v.Topic(), true
	}
	return v.topic
}

func (v *View) address() filter.Value {
	if v.Home.Name != "" {
		return filter.String(v.Home.Name)
	}
	name, _ := cutKind(v.knownTopic())
	return borrowedOrNull(name)
}

func (v *View) qualifiedDestination() filter.Value {
	kind := v.DestinationKind()
	if kind == Unspecified && v.Home.Topic {
		kind = Topic
	}
	v.qualifiedTo = appendQualified(v.qualifiedTo[:0], v.knownTopic(), v.Home.Name, kind)
	return borrowedOrNull(v.qualifiedTo)
}

func (v *View) qualifiedReply() filter.Value {
	v.qualifiedReplyTo = appendQualified(v.qualifiedReplyTo[:0], v.item(replyToField).Data, "", destinationKindOf(v.annotation(replyKindName)))
	return borrowedOrNull(v.qualifiedReplyTo)
}

// appendQualified spells an address as ActiveMQ does, or else the fallback, or nothing. Another broker's scheme stays as it is.
func appendQualified(buffer, address []byte, fallback string, stated DestinationKind) []byte {
	name, kind := cutKind(address)
	switch {
	case len(name) == 0 && fallback == "":
		return buffer
	case kind == Unspecified && bytes.Contains(name, []byte("://")):
		return append(buffer, name...)
	}
	kind = cmp.Or(kind, stated, Queue)
	for _, prefix := range kindPrefixes {
		if prefix.kind == kind && strings.HasSuffix(prefix.text, "://") {
			buffer = append(buffer, prefix.text...)
		}
	}
	if len(name) == 0 {
		return append(buffer, fallback...)
	}
	return append(buffer, name...)
}

func borrowedOrNull(text []byte) filter.Value {
	if len(text) == 0 {
		return filter.Value{}
	}
	return filter.BorrowedString(text)
}
