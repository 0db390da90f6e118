package filter

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenWord
	tokenQuotedName
	tokenString
	tokenNumber
	tokenSymbol
)

type token struct {
	kind       tokenKind
	text       string // for a string or a quoted name, without its quoting
	start, end int
}

// is reports whether the token is the given symbol, or the given keyword in any case.
func (t token) is(text string) bool {
	// Equal lengths keep letters that only fold to ASCII, such as the long s, out of keywords.
	return (t.kind == tokenWord || t.kind == tokenSymbol) && len(t.text) == len(text) && strings.EqualFold(t.text, text)
}

func (t token) isReserved() bool {
	for _, word := range [...]string{"AND", "OR", "NOT", "BETWEEN", "IN", "LIKE", "ESCAPE", "IS", "NULL", "TRUE", "FALSE"} {
		if t.is(word) {
			return true
		}
	}
	return false
}

// lexer reads one token at a time. After the first mistake it gives only tokenEnd,
// so the parser unwinds without checking each step.
type lexer struct {
	source      string
	token       token
	previousEnd int
	mistake     *Error
	// hyphens lets a name go on past a hyphen.
	hyphens bool
}

func (l *lexer) fail(offset int, problem, hint string) {
	if l.mistake == nil {
		l.mistake = &Error{offset: offset, Problem: problem, Hint: hint}
	}
	l.token = token{start: len(l.source), end: len(l.source)}
}

func (l *lexer) advance() {
	l.previousEnd = l.token.end
	start := l.skipSpace(l.token.end)
	rest := l.source[start:]
	first, size := utf8.DecodeRuneInString(rest)
	kind := tokenSymbol
	switch {
	case rest == "":
		kind = tokenEnd
	case first == '\'':
		l.readQuoted(tokenString, start)
		return
	case first == '"':
		l.readQuoted(tokenQuotedName, start)
		return
	case isDigit(rest[0]), first == '.' && len(rest) > 1 && isDigit(rest[1]):
		kind, size = tokenNumber, numberLength(rest)
	case startsName(first):
		kind, size = tokenWord, len(rest)-len(strings.TrimLeftFunc(rest, l.continuesName))
	case len(rest) > 1:
		switch rest[:2] {
		case "<>", "<=", ">=", "!=", "==", "&&", "||", "=>", "=<":
			size = 2
		}
	}
	l.token = token{kind: kind, text: rest[:size], start: start, end: start + size}
}

// skipSpace also skips comments. Two hyphens start one only before a space, since a--1 is arithmetic.
func (l *lexer) skipSpace(offset int) int {
	rest := l.source[offset:]
	for {
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		switch {
		case strings.HasPrefix(rest, "/*"):
			_, after, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				l.fail(len(l.source)-len(rest), "expected */ to close the comment that starts here", "")
			}
			rest = after
		case strings.HasPrefix(rest, "--") && len(rest) > 2 && strings.IndexByte(" \t\r\n", rest[2]) >= 0:
			_, rest, _ = strings.Cut(rest, "\n")
		default:
			return len(l.source) - len(rest)
		}
	}
}

// readQuoted reads up to the closing quote. A doubled quote stands for one.
func (l *lexer) readQuoted(kind tokenKind, start int) {
	quote := l.source[start : start+1]
	end := start + 1
	for {
		length := strings.Index(l.source[end:], quote)
		if length < 0 {
			hint := "write a quote inside quotes twice, as in 'it''s'"
			if strings.ContainsAny(l.source[start:], typographicQuotes) {
				hint = typographicHint
			}
			l.fail(start, "expected "+quote+" to close the quote that starts here", hint)
			return
		}
		end += length + 1
		if !strings.HasPrefix(l.source[end:], quote) {
			break
		}
		end++
	}
	text := strings.ReplaceAll(l.source[start+1:end-1], quote+quote, quote)
	l.token = token{kind: kind, text: text, start: start, end: end}
}

// numberLength takes everything that could belong to a number, so that 12abc is one bad number and not two tokens.
func numberLength(text string) int {
	exponents := "eE"
	if hasRadix(text, "xX") {
		exponents = "pP"
	}
	for offset, character := range text {
		signsExponent := (character == '+' || character == '-') && strings.IndexByte(exponents, text[offset-1]) >= 0
		if !signsExponent && character != '.' && !continuesName(character) {
			return offset
		}
	}
	return len(text)
}

func isDigit(character byte) bool { return '0' <= character && character <= '9' }

// startsName and continuesName follow Java's rules for identifiers.
func startsName(character rune) bool {
	return unicode.IsLetter(character) || unicode.In(character, unicode.Sc, unicode.Pc, unicode.Nl)
}

func continuesName(character rune) bool {
	return startsName(character) || unicode.In(character, unicode.Nd, unicode.Mn, unicode.Mc)
}

func (l *lexer) continuesName(character rune) bool {
	return continuesName(character) || (l.hyphens && character == '-')
}
