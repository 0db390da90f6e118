package filter

import (
	"slices"
	"strings"
	"unicode"
)

// tagProperty is the application property that holds a message's tag.
const tagProperty = "TAGS"

// sortTags checks a tag list and sorts it, so that two consumers who list the same tags have the same filter.
func sortTags(body string) (string, *Error) {
	if body == "*" {
		return body, nil
	}
	tags := make([]string, 0, strings.Count(body, "||")+1)
	offset := 0
	for piece := range strings.SplitSeq(body, "||") {
		tag := strings.TrimSpace(piece)
		start := offset + len(piece) - len(strings.TrimLeftFunc(piece, unicode.IsSpace))
		offset += len(piece) + len("||")
		switch {
		case tag == "":
		case tag == "*":
			return "", &Error{offset: start, Problem: "expected a tag, found *", Hint: "* stands alone, and selects every message"}
		case tag[0] == '|' || tag[len(tag)-1] == '|':
			return "", &Error{offset: start, Problem: "expected a tag, found " + excerpt(tag), Hint: "put exactly two bars between tags"}
		default:
			tags = append(tags, tag)
		}
	}
	if len(tags) == 0 {
		return "", &Error{Problem: "expected a tag or *, found ||"}
	}
	slices.Sort(tags)
	return strings.Join(slices.Compact(tags), "||"), nil
}

// parseTags turns a sorted tag list into TAGS IN (...).
func (f *Filter) parseTags(memory *allowance) {
	if f.source == "*" {
		f.root = &node{operator: literal, value: Boolean(true), end: 1}
		memory.take(nodeBytes)
		return
	}
	tags := &list{source: f.source}
	start := 0
	for tag := range strings.SplitSeq(f.source, "||") {
		tags.add(tag, start, start+len(tag))
		start += len(tag) + len("||")
	}
	tags.finish(dialectTag)
	f.root = &node{
		operator: in,
		operands: []*node{{operator: identifier, name: NewName(tagProperty)}},
		list:     tags,
		end:      int32(len(f.source)),
	}
	f.slots, f.names = tags.slots, 1
	memory.take(2*nodeBytes + nameBytes + tags.memory())
}
