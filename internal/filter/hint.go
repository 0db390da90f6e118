package filter

import (
	"strings"
	"unicode/utf8"
)

const (
	typographicQuotes = "‘’‚“”„«»`´"
	typographicHint   = "replace typographic quotes with plain ones, as in 'text'"
	tagHint           = "a tag list needs its prefix, as in tag:TagA || TagB"
)

// hint guesses which common slip made the current token unexpected.
func (l *lexer) hint() string {
	found := l.token
	first, _ := utf8.DecodeRuneInString(found.text)
	switch {
	case found.kind == tokenSymbol && strings.ContainsRune(typographicQuotes, first):
		return typographicHint
	case found.kind == tokenQuotedName:
		return "strings take single quotes; double quotes make a property name"
	case found.is("=="):
		return "write = for equality"
	case found.is("=>"), found.is("=<"):
		return "write >= or <="
	case found.is("&&"), found.is("&"):
		return "write AND"
	case found.is("!"):
		return "write NOT"
	case found.is("*") && l.source == "*":
		return "write tag:* or no filter to select every message"
	case found.is("||"), found.is("|"):
		if strings.ContainsAny(l.source, "=<>'") {
			return "write OR"
		}
		return tagHint
	case found.is("NULL"):
		return "write IS NULL or IS NOT NULL"
	case found.is(":"):
		return "a filter takes one prefix, in lower case: " + strings.Join(dialectNames[:], ": or ") + ":"
	case found.is("."):
		return `put a name that has dots or hyphens in double quotes, as in "order.id"`
	default:
		return ""
	}
}
