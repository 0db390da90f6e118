package message

import "unicode/utf8"

// TextChecker checks that a text is UTF-8 as it streams by, in pieces that may cut a character.
// The zero value stands at the start of a text.
type TextChecker struct {
	cut    [utf8.UTFMax]byte // the start of a character that the last piece cut
	length int
}

// Continues reports whether the text can still be UTF-8 after piece.
func (c *TextChecker) Continues(piece []byte) bool {
	for c.length > 0 && len(piece) > 0 {
		c.cut[c.length] = piece[0]
		c.length++
		piece = piece[1:]
		if character := c.cut[:c.length]; utf8.FullRune(character) {
			c.length = 0
			if !utf8.Valid(character) {
				return false
			}
		}
	}
	whole := WholeCharacters(piece)
	c.length += copy(c.cut[c.length:], piece[whole:])
	return utf8.Valid(piece[:whole])
}

// Complete reports whether the text may end here.
func (c *TextChecker) Complete() bool { return c.length == 0 }

// WholeCharacters returns the length of text without a last character that is cut short.
func WholeCharacters(text []byte) int {
	for start := max(0, len(text)-utf8.UTFMax+1); start < len(text); start++ {
		if !utf8.FullRune(text[start:]) {
			return start
		}
	}
	return len(text)
}
