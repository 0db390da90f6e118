package filter

import (
	"strings"
	"unicode"
)

// prefixes is what a filter's text says before its expression.
type prefixes struct {
	dialect dialect
	// named says that a prefix has chosen the dialect.
	named bool
	// hyphens lets a name have hyphens without quotes.
	hyphens bool
}

// read returns what follows the prefixes. Artemis's may be stacked, and the last of a pair counts. Any other
// dialect is followed by its expression alone, since a tag may look like a prefix.
func (p *prefixes) read(text string) (body string) {
	body = strings.TrimLeftFunc(text, unicode.IsSpace)
	for {
		prefix, rest, found := strings.Cut(body, ":")
		chosen, isDialect := dialectNamed(prefix)
		last := false
		switch {
		case !found:
			return body
		case isDialect && chosen == dialectConvert:
			p.dialect, p.named = chosen, true
		case isDialect && !p.named:
			p.dialect, p.named, last = chosen, true, true
		case prefix == "no_convert_string_expressions":
			p.dialect, p.named = dialectJMS, true
		case (prefix == "hyphenated_props" || prefix == "no_hyphenated_props") && p.dialect != dialectTag:
			p.hyphens = prefix == "hyphenated_props"
		default:
			return body
		}
		body = strings.TrimLeftFunc(rest, unicode.IsSpace)
		if last {
			return body
		}
	}
}

// eachHyphenated visits the names that have a hyphen, until it is told to stop.
func eachHyphenated(body string, visit func(word token) (more bool)) {
	words := lexer{source: body, hyphens: true}
	for words.advance(); words.token.kind != tokenEnd; words.advance() {
		if words.token.kind == tokenWord && strings.Contains(words.token.text, "-") && !visit(words.token) {
			return
		}
	}
}

// quoteHyphenated puts those names in double quotes, so that the stored text needs no prefix for them.
func quoteHyphenated(body string) string {
	var quoted strings.Builder
	done := 0
	eachHyphenated(body, func(word token) bool {
		quoted.WriteString(body[done:word.start] + `"` + word.text + `"`)
		done = word.end
		return true
	})
	return quoted.String() + body[done:]
}

// unquotedOffset turns an offset in the result of quoteHyphenated into one in its argument.
func unquotedOffset(body string, offset int) int {
	eachHyphenated(body, func(word token) bool {
		if word.start >= offset {
			return false
		}
		offset = max(offset-len(`""`), word.start)
		return true
	})
	return min(offset, len(body))
}
