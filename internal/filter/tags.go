package filter

import (
	"slices"
	"strings"
	"unicode"
)

// tagProperty is the application property that holds a message's tag.
const tagProperty = "TAGS"

// compileTags turns a tag list into TAGS IN (...). The stored text has the tags sorted,
// so that two consumers who list the same tags have the same filter.
func compileTags(prefix, body string) (*Filter, *Error) {
	if body == "*" {
		root := &node{operator: literal, value: Boolean(true), end: 1}
		return &Filter{root: root, dialect: dialectTag, text: prefix + body, source: "*"}, nil
	}
	var tags []string
	offset := 0
	for piece := range strings.SplitSeq(body, "||") {
		tag := strings.TrimSpace(piece)
		start := offset + len(piece) - len(strings.TrimLeftFunc(piece, unicode.IsSpace))
		offset += len(piece) + len("||")
		switch {
		case tag == "":
		case tag == "*":
			return nil, &Error{offset: start, Problem: "expected a tag, found *", Hint: "* stands alone, and selects every message"}
		case tag[0] == '|' || tag[len(tag)-1] == '|':
			return nil, &Error{offset: start, Problem: "expected a tag, found " + excerpt(tag), Hint: "put exactly two bars between tags"}
		default:
			tags = append(tags, strings.Clone(tag))
		}
	}
	if len(tags) == 0 {
		return nil, &Error{Problem: "expected a tag or *, found ||"}
	}
	slices.Sort(tags)
	tags = slices.Compact(tags)
	source := strings.Join(tags, "||")
	root := &node{
		operator: in,
		operands: []*node{{operator: identifier, name: NewName(tagProperty)}},
		list:     newList(tags, dialectTag),
		end:      int32(len(source)),
	}
	return &Filter{root: root, dialect: dialectTag, text: prefix + source, source: source}, nil
}
