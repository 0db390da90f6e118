package filter

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Values that no decoded character takes.
const (
	anyCharacter rune = -1 - iota // _ in a pattern
	noEscape
	invalidCharacter // a byte of a value that is not UTF-8
)

// segment is a part of a pattern that has no %.
type segment []rune

// pattern is a compiled LIKE pattern: head%middle%middle%tail. The ends are anchored, and the leftmost
// place of each middle part is as good as any other. So nothing backtracks: the value is read once.
type pattern struct {
	head   segment
	middle []search
	tail   segment
	exact  bool // the pattern has no %, and is all in head
}

// compilePattern reports false for a pattern over MaxWildcardSpan, or once take refuses it memory.
// The escape character is an ordinary one unless %, _ or itself follows.
func compilePattern(text string, escape rune, take func(bytes int) bool) (*pattern, bool) {
	characters := []rune(text)
	compiled := &pattern{exact: true}
	// Each segment is written over the characters that it is read from.
	current := segment(characters[:0])
	for i := 0; i < len(characters); i++ {
		switch character := characters[i]; {
		case character == escape && i+1 < len(characters) && slices.Contains([]rune{'%', '_', escape}, characters[i+1]):
			i++
			current = append(current, characters[i])
		case character == '_':
			current = append(current, anyCharacter)
		case character != '%':
			current = append(current, character)
		case compiled.exact:
			compiled.head, compiled.exact = slices.Clone(current), false
			current = current[:0]
		case len(current) > 0:
			part, ok := newSearch(current)
			if !ok || !take(part.memory()) {
				return nil, false
			}
			compiled.middle = append(compiled.middle, part)
			current = current[:0]
		}
	}
	if compiled.exact {
		compiled.head = slices.Clone(current)
	} else {
		compiled.tail = slices.Clone(current)
	}
	return compiled, take((cap(compiled.head) + cap(compiled.tail)) * characterBytes)
}

func (p *pattern) matches(text string) bool {
	text, ok := p.head.cutFromStart(text)
	if !ok || p.exact {
		return ok && text == ""
	}
	text, ok = p.tail.cutFromEnd(text)
	for i := 0; ok && i < len(p.middle); i++ {
		text, ok = p.middle[i].cutThrough(text)
	}
	return ok
}

// checked keeps a bad byte from passing for the replacement character.
func checked(character rune, size int) (rune, int) {
	if character == utf8.RuneError && size == 1 {
		return invalidCharacter, 1
	}
	return character, size
}

func (s segment) cutFromStart(text string) (string, bool) {
	for _, wanted := range s {
		character, size := checked(utf8.DecodeRuneInString(text))
		if size == 0 || wanted != character && wanted != anyCharacter {
			return "", false
		}
		text = text[size:]
	}
	return text, true
}

func (s segment) cutFromEnd(text string) (string, bool) {
	for i := len(s) - 1; i >= 0; i-- {
		character, size := checked(utf8.DecodeLastRuneInString(text))
		if size == 0 || s[i] != character && s[i] != anyCharacter {
			return "", false
		}
		text = text[:len(text)-size]
	}
	return text, true
}

// search finds the leftmost place of a segment in linear time.
type search struct {
	before, after int     // the lengths of the runs of _ at its ends, which need no searching
	text          string  // what is between them, if that has no _
	fallback      []int32 // Knuth-Morris-Pratt's table, for a long text
	automaton     *shiftAnd
}

// shortText is the length up to which even the worst case of strings.Index is a small cost for each byte.
const shortText = 32

func newSearch(whole segment) (search, bool) {
	start, end := 0, len(whole)
	for start < end && whole[start] == anyCharacter {
		start++
	}
	for start < end && whole[end-1] == anyCharacter {
		end--
	}
	s := search{before: start, after: len(whole) - end}
	core := whole[start:end]
	if slices.Contains(core, anyCharacter) {
		if len(core) > MaxWildcardSpan {
			return s, false
		}
		s.automaton = newShiftAnd(core)
		return s, true
	}
	s.text = string(core)
	if len(s.text) > shortText {
		s.fallback = make([]int32, len(s.text))
		for i := 1; i < len(s.text); i++ {
			s.fallback[i] = s.extend(s.fallback[i-1], s.text[i])
		}
	}
	return s, true
}

// extend returns how much of the text is matched after one more byte.
func (s *search) extend(matched int32, next byte) int32 {
	for matched > 0 && s.text[matched] != next {
		matched = s.fallback[matched-1]
	}
	if s.text[matched] == next {
		matched++
	}
	return matched
}

// cutThrough returns what follows the segment's first place in text.
func (s *search) cutThrough(text string) (string, bool) {
	text, ok := cutCharacters(text, s.before)
	switch {
	case !ok:
	case s.automaton != nil:
		text, ok = s.automaton.cutThrough(text)
	case s.fallback != nil:
		text, ok = s.cutThroughLongText(text)
	default:
		_, text, ok = strings.Cut(text, s.text)
	}
	if !ok {
		return "", false
	}
	return cutCharacters(text, s.after)
}

func cutCharacters(text string, count int) (string, bool) {
	for ; count > 0 && text != ""; count-- {
		_, size := utf8.DecodeRuneInString(text)
		text = text[size:]
	}
	return text, count == 0
}

func (s *search) cutThroughLongText(text string) (string, bool) {
	var matched int32
	for i := range len(text) {
		if matched = s.extend(matched, text[i]); int(matched) == len(s.text) {
			return text[i+1:], true
		}
	}
	return "", false
}

// positions has one bit for each character of a segment.
type positions [MaxWildcardSpan / 64]uint64

// shiftAnd tracks every partial match of a segment at once: bit i of the state says that the
// segment's first i+1 characters end at the character just read.
type shiftAnd struct {
	length     int
	characters []rune      // sorted, so anyCharacter is first
	accepted   []positions // for each of characters, where the segment allows it
}

func newShiftAnd(core segment) *shiftAnd {
	characters := slices.Compact(slices.Sorted(slices.Values(core)))
	accepted := make([]positions, len(characters))
	for position, wanted := range core {
		for i, character := range characters {
			if wanted == character || wanted == anyCharacter {
				accepted[i][position/64] |= 1 << (position % 64)
			}
		}
	}
	return &shiftAnd{length: len(core), characters: characters, accepted: accepted}
}

func (a *shiftAnd) cutThrough(text string) (string, bool) {
	var state positions
	lastWord, lastBit := (a.length-1)/64, uint64(1)<<((a.length-1)%64)
	for text != "" {
		character, size := checked(utf8.DecodeRuneInString(text))
		text = text[size:]
		accepted := &a.accepted[0]
		if i, found := slices.BinarySearch(a.characters, character); found {
			accepted = &a.accepted[i]
		}
		carry := uint64(1)
		for word := range lastWord + 1 {
			state[word], carry = (state[word]<<1|carry)&accepted[word], state[word]>>63
		}
		if state[lastWord]&lastBit != 0 {
			return text, true
		}
	}
	return "", false
}
