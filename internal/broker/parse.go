package broker

import (
	"cmp"
	"net/url"
	"strings"
)

// LiteralPrefix starts a queue's percent-encoded name, as RabbitMQ's clients write it. Nothing in that name has
// a meaning, so it reaches a queue whose name would otherwise be a composite, have options, or be reserved.
const LiteralPrefix = "/queues/"

var prefixes = [...]struct {
	text string
	kind Kind
}{{"queue://", Queue}, {"topic://", Topic}, {"/queue/", Queue}, {LiteralPrefix, Queue}, {"/topic/", Topic}}

// ParseAddress reads an address as a client gives it: one destination or several with commas between them, and
// then any options. hint is the kind that the terminus or the message names, which a prefix or "::" overrides.
func ParseAddress(text string, hint Kind) (Address, *Error) {
	if strings.IndexByte(text, ',') < 0 && strings.IndexByte(text, '?') < 0 {
		return parseOne(text, hint)
	}
	if strings.HasPrefix(text, LiteralPrefix) {
		return parseOne(text, hint)
	}
	if len(text) > MaxAddressLength {
		return Address{}, Refuse(Invalid, "the address has %d bytes, and the limit is %d", len(text), MaxAddressLength)
	}
	names, query, _ := strings.Cut(text, "?")
	if query == "" {
		names = text // a question mark that nothing follows is part of the name
	}
	asked, err := parseOptions(query)
	if err != nil {
		return Address{}, err
	}
	address, err := parseParts(names, cmp.Or(asked.kind, hint))
	if err != nil {
		return Address{}, err
	}
	asked.addTo(&address)
	return address, nil
}

// ParseLiteral reads a prefix and a name in which nothing has a meaning. Brokers name destinations to each other so.
func ParseLiteral(text string) (Address, *Error) {
	kind, name := cutPrefix(text)
	return Address{Kind: kind, Name: name}, CheckName("destination name", name)
}

func cutPrefix(text string) (kind Kind, name string) {
	for _, prefix := range &prefixes {
		if name, found := strings.CutPrefix(text, prefix.text); found {
			if prefix.text == LiteralPrefix {
				name = unescaped(name)
			}
			return prefix.kind, name
		}
	}
	return AnyKind, text
}

// unescaped leaves a name as it is if it is not percent-encoded after all.
func unescaped(name string) string {
	if decoded, err := url.PathUnescape(name); err == nil {
		return decoded
	}
	return name
}

// parseOne reads a single destination, without options.
func parseOne(text string, hint Kind) (Address, *Error) {
	prefixed, name := cutPrefix(text)
	address := Address{Kind: cmp.Or(prefixed, hint), Name: name}
	if !strings.HasPrefix(text, LiteralPrefix) {
		if err := checkReserved(name); err != nil {
			return address, err
		}
	}
	name, group, isFull := strings.Cut(name, GroupSeparator)
	if !isFull {
		return address, CheckName("destination name", name)
	}
	switch {
	case name == group && address.Kind == Queue:
		return Address{Kind: Queue, Name: name}, CheckName("destination name", name)
	case prefixed == Queue:
		return address, Refuse(Invalid,
			"the address %.200q names a queue, and only topics have consumer groups: use one name for a queue's senders and consumers", text)
	case strings.Contains(group, "|"):
		return address, Refuse(Invalid, "the consumer group name %.200q has a bar", group)
	case name != group:
		address.Kind = Topic
	}
	address.Name = name
	address.Group = group
	return address, cmp.Or(CheckName("consumer group name", group), CheckName("destination name", name))
}
