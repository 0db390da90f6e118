package filter

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
)

// Limits on a regular expression. Matching takes the product of its steps and the value's length.
const (
	maxRegexLength = 1024
	maxRegexSteps  = 512
)

// About what a compiled expression takes: in bytes, and in time for each step and byte of a value.
const (
	regexBytes          = 1024
	regexStepBytes      = 160
	regexRuneBytes      = 16
	regexCost      cost = 10
)

// lackedFunctions has ActiveMQ's and Artemis's other functions and operators, each with its remedy.
var lackedFunctions = map[string]string{
	"XPATH":    "a filter never reads the body, so have the sender copy the value into a property",
	"XQUERY":   "a filter never reads the body, so have the sender copy the value into a property",
	"INLIST":   "write name IN ('a', 'b'), or for a list in one property REGEX('(^|,)a(,|$)', name)",
	"MAKELIST": "write name IN ('a', 'b')",
	"SPLIT":    "test for one part with REGEX('(^|,)a(,|$)', name)",
	"REPLACE":  "test the value as it is, with LIKE or REGEX",
}

// regex is a pattern that is searched for anywhere in a value.
type regex struct {
	compiled *regexp.Regexp
	steps    int
}

// call follows a word that cannot be a name, since a bracket or a string comes next.
func (p *parser) call(word token) *node {
	name := strings.ToUpper(word.text)
	if remedy := lackedFunctions[name]; remedy != "" {
		p.fail(word.start, name+" is not supported", remedy)
	}
	if name != "REGEX" || !p.token.is("(") {
		return p.identifier(word)
	}
	p.calls = true
	var compiled *regex
	subject := p.nested(func() *node {
		text := p.token.text
		compiled = p.regex()
		p.expect(",")
		subject := p.sum()
		p.qualify(subject, text)
		return subject
	})
	p.expect(")")
	result := p.build(matches, word.start, subject)
	result.regex = compiled
	return result
}

// regex refuses what Java and RE2 would both accept and read differently.
func (p *parser) regex() *regex {
	start := p.token.start
	text := p.stringLiteral()
	switch {
	case p.mistake != nil:
		return nil
	case len(text) > maxRegexLength:
		p.fail(start, fmt.Sprintf("expected a regular expression of at most %d bytes", maxRegexLength), "")
		return nil
	case hasNestedClass(text):
		p.fail(start, "expected a regular expression with no [ or && inside a class", `write \[ for a bracket, and list a class's characters`)
		return nil
	}
	program, err := regexProgram(text)
	if err != nil {
		p.fail(start, "expected a regular expression: "+excerpt(strings.TrimPrefix(err.Error(), "error parsing regexp: ")),
			"the syntax is RE2's, which has no look-around, back-references or possessive quantifiers")
		return nil
	}
	if len(program.Inst) > maxRegexSteps {
		p.fail(start, fmt.Sprintf("expected a regular expression of at most %d steps, found %d", maxRegexSteps, len(program.Inst)), "use lower counts in {}")
		return nil
	}
	size := regexBytes
	for index := range program.Inst {
		size += regexStepBytes + len(program.Inst[index].Rune)*regexRuneBytes
	}
	if !p.take(size) {
		return nil
	}
	return &regex{regexp.MustCompile(text), len(program.Inst)}
}

func regexProgram(text string) (*syntax.Prog, error) {
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return syntax.Compile(parsed.Simplify())
}

func hasNestedClass(text string) bool {
	inClass := false
	for at := 0; at < len(text); at++ {
		switch {
		case text[at] == '\\':
			at++
		case inClass && (text[at] == '[' || strings.HasPrefix(text[at:], "&&")):
			return true
		case text[at] == '[', text[at] == ']':
			inClass = text[at] == '['
		}
	}
	return false
}

// search is false for NULL, and reads a number or a boolean as text, as ActiveMQ does.
func (e *evaluation) search(wanted *regex, value Value) outcome {
	text := value.text
	switch value.kind {
	case kindFailed:
		return value.absence()
	case kindNull, kindOpaque:
		return decided(false)
	case kindString:
	default:
		spelled, _ := value.AppendText(nil)
		text = string(spelled)
	}
	e.spent += cost(len(text)+1) * cost(wanted.steps) * regexCost
	if e.spent > e.limit {
		return outcome{truth: Invalid}
	}
	return decided(wanted.compiled.MatchString(text))
}
