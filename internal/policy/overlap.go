package policy

import (
	"slices"
	"strings"
)

// Covers reports whether outer matches every name that inner does. It compares word by word, so it may
// say no to a contrived pair such as "*.#" and "#.a", but never says yes wrongly.
func Covers(outer, inner string) bool {
	return align(wordsOf(outer), wordsOf(inner), func(wide, narrow string) bool { return narrow != "#" && (wide == "*" || wide == narrow) })
}

// Overlap reports whether some name matches both patterns.
func Overlap(a, b string) bool {
	first, second := wordsOf(a), wordsOf(b)
	switch {
	case !slices.Contains(second, "#"):
		return align(first, second, mayBeSame)
	case !slices.Contains(first, "#"):
		return align(second, first, mayBeSame)
	}
	// Each has a # to absorb the middle of the other, so only their ends can differ.
	startsAgree := agreeUpToHash(first, second)
	slices.Reverse(first)
	slices.Reverse(second)
	return startsAgree && agreeUpToHash(first, second)
}

func mayBeSame(a, b string) bool { return a == b || a == "*" || b == "*" }

// agreeUpToHash needs a # in both.
func agreeUpToHash(a, b []string) bool {
	for index := 0; a[index] != "#" && b[index] != "#"; index++ {
		if !mayBeSame(a[index], b[index]) {
			return false
		}
	}
	return true
}

// align reports whether outer's words stand for all of inner's: a # for any number, and another for one that it fits.
func align(outer, inner []string, fits func(outer, inner string) bool) bool {
	inOuter, afterHash, absorbed := 0, -1, 0
	for inInner := 0; inInner < len(inner); {
		switch {
		case inOuter < len(outer) && outer[inOuter] == "#":
			inOuter++
			afterHash, absorbed = inOuter, inInner
		case inOuter < len(outer) && fits(outer[inOuter], inner[inInner]):
			inOuter++
			inInner++
		case afterHash < 0:
			return false
		default:
			absorbed++
			inOuter, inInner = afterHash, absorbed
		}
	}
	return !slices.ContainsFunc(outer[inOuter:], func(word string) bool { return word != "#" })
}

// wordsOf splits a pattern, and spells out a final > as * and #.
func wordsOf(pattern string) []string {
	words := strings.Split(pattern, ".")
	if last := len(words) - 1; words[last] == ">" {
		return append(words[:last], "*", "#")
	}
	return words
}
