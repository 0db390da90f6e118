package broker

import (
	"net/url"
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
)

func (k Kind) String() string {
	return [...]string{"destination", "queue", "topic", "subscription", "relay", "outbox", "timetable"}[k]
}

// Prefixed returns the address of a destination of this kind, such as "queue://orders".
func (k Kind) Prefixed(name string) string { return k.String() + "://" + name }

// TemporaryPrefix starts the names of temporary destinations, so that a late
// reply to one that is gone never creates a queue.
const TemporaryPrefix = "$temp."

// GroupSeparator stands between a topic and its consumer group.
const GroupSeparator = "::"

// Address names a queue, a topic, or a topic's consumer group.
type Address struct {
	Kind  Kind
	Name  string
	Group string
	// Wants is nil unless the address asks something of its queue. It is never changed.
	Wants *QueueOptions
}

// GroupName returns the name of the subscription that is the address's consumer group.
func (a Address) GroupName() string { return a.Name + GroupSeparator + a.Group }

// ParseAddress reads an address as a client gives it. hint is the kind that the
// terminus or the message names, which a prefix or "::" overrides.
func ParseAddress(text string, hint Kind) (Address, *Error) {
	address := Address{Kind: hint, Name: text}
	prefixed := AnyKind
	for _, prefix := range [...]struct {
		text string
		kind Kind
	}{{"queue://", Queue}, {"topic://", Topic}, {"/queue/", Queue}, {"/queues/", Queue}, {"/topic/", Topic}} {
		if name, found := strings.CutPrefix(text, prefix.text); found {
			// RabbitMQ's clients percent-encode the name in this form.
			if decoded, err := url.PathUnescape(name); err == nil && prefix.text == "/queues/" {
				name = decoded
			}
			address.Kind, address.Name, prefixed = prefix.kind, name, prefix.kind
			break
		}
	}
	if name, group, found := strings.Cut(address.Name, GroupSeparator); found {
		if prefixed == Queue {
			return address, Refuse(Invalid, "the address %q names a queue, and only topics have consumer groups", text)
		}
		if strings.Contains(group, "|") {
			return address, Refuse(Invalid, "the consumer group name %q has a bar", group)
		}
		if err := CheckName("consumer group name", group); err != nil {
			return address, err
		}
		address = Address{Kind: Topic, Name: name, Group: group}
	}
	return address, CheckName("destination name", address.Name)
}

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
