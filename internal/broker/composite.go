package broker

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// MaxParts bounds the destinations of a composite.
	MaxParts = 100
	// MaxAddressLength bounds an address that has several parts or options, in bytes.
	MaxAddressLength = 16 << 10
)

// Parts returns the destinations of a composite, each with its options, or else the address alone.
func (a Address) Parts() []Address {
	if !a.Composite {
		return []Address{a}
	}
	parts := make([]Address, 0, strings.Count(a.Name, ",")+1)
	for text := range strings.SplitSeq(a.Name, ",") {
		// parseParts has checked each.
		part, _ := parseOne(text, a.Kind)
		part.Wants = a.Wants
		parts = append(parts, part)
	}
	return parts
}

// FirstName returns the name of a composite's first part, or else the only one.
func (a Address) FirstName() string {
	if !a.Composite {
		return a.Name
	}
	text, _, _ := strings.Cut(a.Name, ",")
	first, _ := parseOne(text, a.Kind)
	return first.Name
}

// parseParts reads a list as ActiveMQ does: it ignores spaces around a part, empty parts and repeats.
func parseParts(list string, hint Kind) (Address, *Error) {
	if !strings.Contains(list, ",") {
		return parseOne(list, hint)
	}
	whole := kindOfWhole(list, hint)
	var parts []Address
	var texts []string
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		part, err := parseOne(text, whole)
		switch {
		case err != nil:
			return Address{}, err
		case slices.Contains(parts, part):
			continue
		case strings.HasPrefix(part.Name, TemporaryPrefix):
			return Address{}, Refuse(NotAllowed, "a temporary destination cannot be a part of a composite: use it on its own")
		case len(parts) == MaxParts:
			return Address{}, Refuse(Invalid, "a composite destination may have %d parts: use a topic or a wildcard for more", MaxParts)
		}
		parts = append(parts, part)
		texts = append(texts, shortestForm(text, part, whole))
	}
	switch len(parts) {
	case 0:
		return Address{}, CheckName("destination name", "")
	case 1:
		return parts[0], nil
	default:
		return Address{Kind: whole, Composite: true, Name: strings.Join(texts, ",")}, nil
	}
}

// kindOfWhole returns the kind of the parts that have no prefix. A first prefix gives it, except that
// ActiveMQ's client states the kind apart, and writes "topic://" for just one part of a queue's name.
func kindOfWhole(list string, hint Kind) Kind {
	first, _ := cutPrefix(list)
	if strings.HasPrefix(list, "/") {
		return cmp.Or(first, hint)
	}
	return cmp.Or(hint, first)
}

// shortestForm writes a part as JMS clients would, unless that means something else than its text.
func shortestForm(text string, part Address, whole Kind) string {
	name := part.Name
	if part.Group != "" {
		name = part.GroupName()
	}
	if strings.ContainsAny(name, ",?") || name != strings.TrimSpace(name) {
		return text
	}
	for _, form := range [...]string{name, part.Kind.Prefixed(name)} {
		if read, err := parseOne(form, whole); err == nil && read == part {
			return form
		}
	}
	return text
}
