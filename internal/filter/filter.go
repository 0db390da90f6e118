// Package filter compiles and evaluates message filters: JMS selectors, RocketMQ's SQL92 and tag lists.
// The dialects share one grammar and one evaluator, and differ in how they treat values of unlike types.
package filter

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on a filter. One that exceeds a limit does not compile.
const (
	// MaxLength is the most bytes in a filter, without its dialect prefix and the space around it.
	MaxLength = 1 << 20
	// MaxDepth is the deepest nesting of brackets, NOT and signs. A chain of operators adds none.
	MaxDepth = 256
	// MaxWildcardSpan is the most characters between two % of a LIKE pattern, where they have a _
	// between literal characters. Searching for such a part takes one bit of state for each.
	MaxWildcardSpan = 256
)

type dialect uint8

const (
	dialectJMS dialect = iota
	dialectConvert
	dialectSQL92
	dialectTag
)

var dialectNames = [...]string{
	dialectJMS:     "jms",
	dialectConvert: "convert_string_expressions",
	dialectSQL92:   "sql92",
	dialectTag:     "tag",
}

func dialectNamed(name string) (dialect, bool) {
	for candidate, known := range dialectNames {
		if name == known {
			return dialect(candidate), true
		}
	}
	return dialectJMS, false
}

// converts reports whether a string that spells a number or a boolean counts as one.
func (d dialect) converts() bool { return d == dialectConvert || d == dialectSQL92 }

// Result is what a filter says about a message.
type Result uint8

// Only Match lets a message through.
const (
	NoMatch Result = iota
	Match
	Failed // evaluation stopped at values that do not fit together; only sql92 fails
)

// String returns "no-match", "match" or "failed".
func (r Result) String() string { return [...]string{"no-match", "match", "failed"}[r] }

// WithNumericStrings returns the dialect that is like the named one, but reads a string as a number where
// it is compared with one.
func WithNumericStrings(name string) string {
	if name == "" || name == dialectNames[dialectJMS] {
		return dialectNames[dialectConvert]
	}
	return name
}

// Filter is a compiled filter. It is immutable. A nil *Filter matches everything.
type Filter struct {
	root    *node
	dialect dialect
	text    string // with the prefix
	source  string // what the nodes' offsets refer to

	memory int
	// slots and names bound those that it has in an Index.
	slots, names  int
	counts, calls bool
}

// Compile parses text in the dialect that its prefix names, or else in defaultDialect (empty means jms).
// Blank text gives a nil Filter. A mistake in the text gives an *Error.
func Compile(text, defaultDialect string) (*Filter, error) {
	return CompileWithin(text, defaultDialect, nil)
}

// CompileWithin is Compile, but asks grant for memory before it uses it, a part at a time.
// The parts add up to more than the filter's Memory. If one is refused, it returns ErrNoMemory.
func CompileWithin(text, defaultDialect string, grant func(bytes int64) bool) (*Filter, error) {
	return compileText(text, defaultDialect, grant, false)
}

// Load compiles the String of a filter that was stored. It accepts the names that only an earlier release
// did, which stay properties.
func Load(text string) (*Filter, error) { return compileText(text, "", nil, true) }

func compileText(text, defaultDialect string, grant func(bytes int64) bool, stored bool) (*Filter, error) {
	chosen, known := dialectNamed(defaultDialect)
	prefixed := prefixes{dialect: chosen}
	body := prefixed.read(text)
	lead := text[:len(text)-len(body)]
	body = strings.TrimRightFunc(body, unicode.IsSpace)
	if body == "" {
		return nil, nil //nolint:nilnil // No filter is a valid answer.
	}
	if !known && !prefixed.named && defaultDialect != "" {
		return nil, fmt.Errorf("unknown filter dialect %q: expected one of %s",
			defaultDialect, strings.Join(dialectNames[:], ", "))
	}
	memory := &allowance{grant: grant}
	source := body
	requoted := prefixed.hyphens && prefixed.dialect != dialectTag && len(body) <= MaxLength
	if requoted {
		source = quoteHyphenated(body)
	}
	compiled, mistake := compile(source, prefixed.dialect, memory, stored)
	if memory.refused {
		return nil, ErrNoMemory
	}
	if mistake != nil {
		if requoted {
			mistake.offset = unquotedOffset(body, mistake.offset)
		}
		mistake.Column = utf8.RuneCountInString(lead) + utf8.RuneCountInString(body[:mistake.offset]) + 1
		return nil, mistake
	}
	return compiled, nil
}

func compile(body string, chosen dialect, memory *allowance, stored bool) (*Filter, *Error) {
	if len(body) > MaxLength {
		return nil, &Error{
			offset:  MaxLength,
			Problem: fmt.Sprintf("expected at most %d bytes, found %d", MaxLength, len(body)),
		}
	}
	for offset, character := range body {
		if character == utf8.RuneError && !strings.HasPrefix(body[offset:], string(utf8.RuneError)) {
			return nil, &Error{offset: offset, Problem: fmt.Sprintf("expected UTF-8, found the byte %#x", body[offset])}
		}
	}
	scratch := scratchBytes * len(body)
	if !memory.take(scratch + filterBytes + allocated(len(body))) {
		return nil, nil
	}
	if chosen == dialectTag {
		sorted, mistake := sortTags(body)
		if mistake != nil {
			return nil, mistake
		}
		body = sorted
	}
	// The nodes keep parts of the source, so it must be a copy: the caller's text may be a network buffer.
	prefix := dialectNames[chosen] + ":"
	compiled := &Filter{dialect: chosen, text: prefix + body}
	compiled.source = compiled.text[len(prefix):]
	if chosen == dialectTag {
		compiled.parseTags(memory)
	} else if mistake := compiled.parse(memory, stored); mistake != nil {
		return nil, mistake
	}
	compiled.memory = memory.used - scratch
	return compiled, nil
}

// Evaluate applies the filter to a message. It allocates nothing and is safe for concurrent use.
func (f *Filter) Evaluate(source Source) Result {
	result, _ := f.Weigh(source, Unlimited)
	return result
}

// Weigh is Evaluate, and also returns the work done, in units of about a quarter of a microsecond.
// It gives up rather than do more than limit. Then it returns units above that, and no valid result.
func (f *Filter) Weigh(source Source, limit int) (result Result, units int) {
	if f == nil {
		return Match, 1
	}
	run := evaluation{dialect: f.dialect, source: source, limit: cost(limit) * unitCost}
	switch run.test(f.root).truth {
	case True:
		result = Match
	case Invalid:
		result = Failed
	default:
		result = NoMatch
	}
	return result, run.spent.units()
}

// ReadsCount reports whether a redelivery can change what the filter says of a message.
func (f *Filter) ReadsCount() bool { return f != nil && f.counts }

// CallsFunction reports whether the filter has REGEX, which the first release cannot load.
func (f *Filter) CallsFunction() bool { return f != nil && f.calls }

// String returns the filter's text with its dialect prefix, which compiles to the same filter
// under any default dialect. It is empty for a nil Filter.
func (f *Filter) String() string {
	if f == nil {
		return ""
	}
	return f.text
}

// Error is a mistake in a filter's text.
type Error struct {
	Column  int    // in characters, from 1, counting the prefix
	Problem string // what was expected, and what was found
	Hint    string // how to mend a common slip; may be empty
	offset  int    // in bytes, after the prefix
}

// Error returns the column, the problem and the hint on one line.
func (e *Error) Error() string {
	text := fmt.Sprintf("invalid filter at column %d: %s", e.Column, e.Problem)
	if e.Hint != "" {
		text += " (hint: " + e.Hint + ")"
	}
	return text
}

// excerpt shortens users' text and escapes its control characters, to fit one line of a message.
func excerpt(text string) string {
	const limit = 60
	var shown strings.Builder
	for _, character := range text {
		switch {
		case shown.Len() >= limit:
			return shown.String() + "..."
		case unicode.IsPrint(character):
			shown.WriteRune(character)
		default:
			shown.WriteString(strings.Trim(fmt.Sprintf("%+q", character), "'"))
		}
	}
	return shown.String()
}
