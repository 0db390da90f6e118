package broker

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/towline-mq/towline/internal/policy"
)

// Kind is a kind of destination. The values are stored.
type Kind uint8

// The kinds. An address of AnyKind means what exists under its name, else a queue.
const (
	AnyKind Kind = iota
	Queue
	Topic
	Subscription
	// Relay and Outbox hold messages for other brokers.
	Relay
	Outbox
	// Timetable holds scheduled messages. It needs format 2.
	Timetable
	// Log retains a topic's messages, and a PullGroup reads it by offset. Both need format 2.
	Log
	PullGroup
)

func (k Kind) String() string {
	return [...]string{"destination", "queue", "topic", "subscription", "relay", "outbox", "timetable", "log", "pull-group"}[k]
}

// Prefixed returns the address of a destination of this kind, such as "queue://orders".
func (k Kind) Prefixed(name string) string { return k.String() + "://" + name }

// TemporaryPrefix starts the names of temporary destinations, so that a late
// reply to one that is gone never creates a queue.
const TemporaryPrefix = "$temp."

// GroupSeparator stands between a topic and its consumer group.
const GroupSeparator = "::"

// Address names a queue, a topic, a topic's consumer group, or several of those.
type Address struct {
	Kind Kind
	// Composite says that Name is a list, which Parts reads. Kind is then that of the parts with no prefix.
	Composite bool
	Name      string
	// Group has the kind Topic, except in NAME::NAME with no kind, which may also mean the queue.
	Group string
	// Consumer is nil unless the address asks something of a consumer. It is never changed.
	Consumer *ConsumerOptions
	// Wants is nil unless the address asks something of its queue. It is never changed.
	Wants *QueueOptions
}

// GroupName returns the name of the subscription that is the address's consumer group.
func (a Address) GroupName() string { return a.Name + GroupSeparator + a.Group }

// CheckName refuses a name that cannot be stored or shown. what is the kind of name, for the refusal.
func CheckName(what, name string) *Error {
	switch {
	case name == "":
		return Refuse(Invalid, "the %s is empty", what)
	case len(name) > policy.MaxNameLength:
		return Refuse(Invalid, "the %s has %d bytes, and the limit is %d", what, len(name), policy.MaxNameLength)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return Refuse(Invalid, "the %s %q has a control character or is not UTF-8", what, name)
	}
	return nil
}
