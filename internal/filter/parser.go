package filter

import (
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"
)

// parser is a recursive descent over this grammar, loosest binding first:
//
//	or        = and {OR and}
//	and       = negation {AND negation}
//	negation  = NOT negation | predicate
//	predicate = sum [comparison sum | IS [NOT] NULL | [NOT] test]
//	test      = BETWEEN sum AND sum | IN (string {, string}) | LIKE string [ESCAPE string]
//	          | CONTAINS string | STARTSWITH string | ENDSWITH string
//	sum       = product {(+ | -) product}
//	product   = signed {(* | / | %) signed}
//	signed    = (+ | -) signed | literal | name | REGEX(string, sum) | (or)
type parser struct {
	lexer
	dialect dialect
	depth   int
	names   map[string]*Name
	memory  *allowance
	// slots bounds those that the filter's terms have in an Index.
	slots int
	// stored says that an earlier release may have accepted the text.
	stored bool
	// counts and calls are the Filter's.
	counts, calls bool
}

type symbol struct {
	text     string
	operator operator
}

var (
	comparisons = []symbol{
		{"=", equal}, {"<>", notEqual}, {"!=", notEqual},
		{"<", less}, {"<=", lessOrEqual}, {">", greater}, {">=", greaterOrEqual},
	}
	signs   = []symbol{{"+", plus}, {"-", minus}}
	factors = []symbol{{"*", multiply}, {"/", divide}, {"%", remainder}}
)

func (f *Filter) parse(memory *allowance, stored bool) *Error {
	p := &parser{lexer: lexer{source: f.source}, dialect: f.dialect, names: map[string]*Name{}, memory: memory, stored: stored}
	p.advance()
	root := p.or()
	if p.token.kind != tokenEnd {
		p.expected("an operator or the end of the filter")
	}
	p.require(root, booleanType, "")
	f.root, f.slots, f.names = root, p.slots+len(p.names), len(p.names)
	f.counts, f.calls = p.counts, p.calls
	return p.mistake
}

// take ends the parse if it may not have so much more memory.
func (p *parser) take(bytes int) bool {
	if !p.memory.take(bytes) {
		p.fail(p.token.start, ErrNoMemory.Error(), "")
	}
	return !p.memory.refused
}

// advance counts the copy that the lexer makes of a text with doubled quotes.
func (p *parser) advance() {
	p.lexer.advance()
	quoted := p.token.kind == tokenString || p.token.kind == tokenQuotedName
	if quoted && len(p.token.text) < p.token.end-p.token.start-len("''") {
		p.take(allocated(len(p.token.text)))
	}
}

func (p *parser) or() *node  { return p.junction("OR", or, p.and) }
func (p *parser) and() *node { return p.junction("AND", and, p.negation) }

func (p *parser) junction(keyword string, joiner operator, operand func() *node) *node {
	first := operand()
	if !p.token.is(keyword) {
		return first
	}
	operands := []*node{p.require(first, booleanType, "")}
	for p.accept(keyword) {
		operands = append(operands, p.require(operand(), booleanType, ""))
	}
	return p.build(joiner, int(first.start), operands...)
}

func (p *parser) negation() *node {
	if !p.token.is("NOT") {
		return p.predicate()
	}
	start := p.token.start
	return p.build(not, start, p.require(p.nested(p.negation), booleanType, ""))
}

func (p *parser) predicate() *node {
	left := p.sum()
	if comparison, ok := p.match(comparisons); ok {
		p.advance()
		right := p.sum()
		if comparison != equal && comparison != notEqual {
			p.requireOrdered(left, right)
		}
		p.slots++
		p.qualify(left, right.value.text)
		p.qualify(right, left.value.text)
		return p.build(comparison, int(left.start), left, right)
	}
	if p.accept("IS") {
		negated := p.accept("NOT")
		p.expect("NULL")
		result := p.build(isNull, int(left.start), left)
		result.negated = negated
		return result
	}
	negated := p.accept("NOT")
	var result *node
	switch {
	case p.accept("BETWEEN"):
		result = p.between(left, negated)
	case p.accept("IN"):
		result = p.in(left)
	case p.accept("LIKE"):
		p.qualify(left, p.token.text)
		result = p.matching(left, p.likePattern())
	case p.accept("CONTAINS"):
		p.qualify(left, p.token.text)
		result = p.matching(left, p.containsPattern())
	case p.accept("STARTSWITH"):
		p.qualify(left, p.token.text)
		result = p.matching(left, &pattern{head: p.literalSegment()})
	case p.accept("ENDSWITH"):
		result = p.matching(left, &pattern{tail: p.literalSegment()})
	default:
		if negated {
			p.expected("BETWEEN, IN, LIKE, CONTAINS, STARTSWITH or ENDSWITH")
		}
		return left
	}
	result.negated = negated
	return result
}

func (p *parser) between(left *node, negated bool) *node {
	low := p.sum()
	p.expect("AND")
	high := p.sum()
	p.requireOrdered(left, low, high)
	if p.dialect == dialectSQL92 && !negated && low.value.isNumber() && high.value.isNumber() &&
		compareNumbers(greater, low.value, high.value) {
		p.fail(int(low.start), fmt.Sprintf("expected the lower bound first, found %v before %v", low.value, high.value), "")
	}
	return p.build(between, int(left.start), left, low, high)
}

func (p *parser) in(left *node) *node {
	p.require(left, stringType, "")
	p.expect("(")
	entries := &list{source: p.source}
	for more := true; more; more = p.accept(",") {
		if p.token.kind == tokenNumber {
			p.expectedWithHint("a string in single quotes", "IN takes only strings; join comparisons of numbers with OR")
		}
		start, end := p.token.start+len("'"), p.token.end-len("'")
		p.qualify(left, p.token.text)
		entries.add(p.stringLiteral(), start, end)
	}
	if !p.accept(")") {
		p.expected("a comma or )")
	}
	result := p.build(in, int(left.start), left)
	entries.finish(p.dialect)
	p.take(entries.memory())
	p.slots += entries.slots
	result.list = entries
	return result
}

func (p *parser) matching(left *node, compiled *pattern) *node {
	result := p.build(like, int(left.start), p.require(left, stringType, ""))
	result.pattern = compiled
	p.take(patternBytes)
	return result
}

func (p *parser) literalSegment() segment {
	literal := segment(p.stringLiteral())
	p.take(cap(literal) * characterBytes)
	return literal
}

func (p *parser) containsPattern() *pattern {
	part, _ := newSearch(segment(p.stringLiteral())) // only a _ can exceed the limit
	p.take(part.memory())
	return &pattern{middle: []search{part}}
}

func (p *parser) likePattern() *pattern {
	start := p.token.start
	text := p.stringLiteral()
	escape := noEscape
	if p.accept("ESCAPE") {
		if p.token.kind == tokenString && utf8.RuneCountInString(p.token.text) != 1 {
			p.expected("one escape character")
		}
		escape, _ = utf8.DecodeRuneInString(p.stringLiteral())
	}
	compiled, ok := compilePattern(text, escape, p.take)
	if !ok {
		p.fail(start, fmt.Sprintf("expected at most %d characters in a part of the pattern that is between two %% and has _ inside", MaxWildcardSpan), "")
	}
	return compiled
}

func (p *parser) sum() *node     { return p.arithmetic(signs, p.product) }
func (p *parser) product() *node { return p.arithmetic(factors, p.signed) }

func (p *parser) arithmetic(joiners []symbol, operand func() *node) *node {
	first := operand()
	joiner, more := p.match(joiners)
	if !more {
		return first
	}
	operands := []*node{p.require(first, numberType, "")}
	for ; more; joiner, more = p.match(joiners) {
		p.advance()
		next := p.require(operand(), numberType, "")
		next.joiner = joiner
		operands = append(operands, next)
	}
	return p.build(chain, int(first.start), operands...)
}

func (p *parser) signed() *node {
	sign, ok := p.match(signs)
	if !ok {
		return p.primary()
	}
	start := p.token.start
	return p.nested(func() *node {
		if p.token.kind == tokenNumber {
			return p.number(start, sign == minus)
		}
		return p.build(sign, start, p.require(p.signed(), numberType, ""))
	})
}

func (p *parser) primary() *node {
	first := p.token
	switch {
	case first.kind == tokenNumber:
		return p.number(first.start, false)
	case first.kind == tokenString:
		return p.literal(first.start, String(first.text))
	case first.is("TRUE"), first.is("FALSE"):
		return p.literal(first.start, Boolean(first.is("TRUE")))
	case first.is("("):
		inner := p.nested(p.or)
		if !p.accept(")") {
			p.expected("an operator or )")
		}
		inner.start, inner.end = int32(first.start), int32(p.previousEnd)
		return inner
	case first.isReserved() && !first.is("NULL"):
		p.expectedWithHint("a property or a value", `to use a keyword as a name, put it in double quotes: "`+first.text+`"`)
	case first.kind == tokenQuotedName && first.text == "":
		p.expected("a property or a value")
	case first.kind == tokenQuotedName, first.kind == tokenWord && !first.is("NULL"):
		p.advance()
		if first.kind == tokenWord && (p.token.is("(") || p.token.kind == tokenString) {
			return p.call(first)
		}
		return p.identifier(first)
	default:
		p.expected("a property or a value")
	}
	return &node{}
}

func (p *parser) number(start int, negative bool) *node {
	text := p.token.text
	value, err := numberLiteral(text, negative)
	otherRadix := hasRadix(text, "xXbB0123456789_")
	switch {
	case p.dialect == dialectSQL92 && otherRadix:
		p.expectedWithHint("a decimal number without a leading zero", "sql92 has no octal or hexadecimal numbers")
	case errors.Is(err, strconv.ErrRange):
		p.expected("a number that fits in 64 bits")
	case err != nil && hasRadix(text, "0123456789"):
		p.expectedWithHint("a number", "a leading zero makes a number octal")
	case err != nil:
		p.expectedWithHint("a number", "a string takes single quotes")
	}
	return p.literal(start, value)
}

// literal makes a node of the current token.
func (p *parser) literal(start int, value Value) *node {
	p.advance()
	result := p.build(literal, start)
	result.value = value
	return result
}

func (p *parser) stringLiteral() string {
	if p.token.kind != tokenString {
		p.expected("a string in single quotes")
	}
	text := p.token.text
	p.advance()
	return text
}

// nested passes the token that opens a level, and parses what is inside.
func (p *parser) nested(inside func() *node) *node {
	if p.depth == MaxDepth {
		p.fail(p.token.start, fmt.Sprintf("expected at most %d levels of nesting", MaxDepth), "a chain of AND or OR needs no brackets")
		return &node{}
	}
	p.advance()
	p.depth++
	result := inside()
	p.depth--
	return result
}

// build makes a node that ends with the last token read.
func (p *parser) build(kind operator, start int, operands ...*node) *node {
	p.take(nodeBytes)
	return &node{operator: kind, operands: operands, start: int32(start), end: int32(p.previousEnd)}
}

func (p *parser) require(operand *node, wanted staticType, hint string) *node {
	if found := operand.staticType(); p.mistake == nil && found != anyType && found != wanted {
		text := excerpt(p.source[operand.start:operand.end])
		p.fail(int(operand.start), fmt.Sprintf("expected %v, found %v: %s", wanted, found, text), hint)
	}
	return operand
}

func (p *parser) requireOrdered(operands ...*node) {
	for _, operand := range operands {
		hint := "strings and booleans allow only = and <>"
		if _, ok := spelledNumber(operand.value.text); ok {
			hint = "write the number without quotes"
		}
		p.require(operand, numberType, hint)
	}
}

func (p *parser) match(symbols []symbol) (operator, bool) {
	for _, candidate := range symbols {
		if p.token.is(candidate.text) {
			return candidate.operator, true
		}
	}
	return literal, false
}

func (p *parser) accept(text string) bool {
	found := p.token.is(text)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.expected(text)
	}
}

func (p *parser) expected(what string) { p.expectedWithHint(what, p.hint()) }

func (p *parser) expectedWithHint(what, hint string) {
	found := "the end of the filter"
	if p.token.kind != tokenEnd {
		found = excerpt(p.source[p.token.start:p.token.end])
	}
	p.fail(p.token.start, "expected "+what+", found "+found, hint)
}
