package policy

import "strings"

// IsPattern reports whether name holds a wildcard: a word that is * or #, or a
// final word that is >. Those characters are plain text inside a longer word.
func IsPattern(name string) bool {
	if !strings.ContainsAny(name, "*#>") {
		return false
	}
	shape := shapeOf(name)
	return shape.single > 0 || shape.open > 0
}

// Match reports whether pattern chooses name. Words are split at dots: * stands
// for one word, # for any number, and a final > for one or more.
//
// A mismatch returns only to the latest #, since whatever an earlier one could
// absorb the latest can too. So the work is at most the product of the lengths.
func Match(pattern, name string) bool {
	inPattern, inName := 0, 0
	afterHash, absorbed := -1, 0
	for inName <= len(name) {
		if inPattern <= len(pattern) {
			want, nextInPattern := wordAt(pattern, inPattern)
			if want == "#" {
				inPattern, afterHash, absorbed = nextInPattern, nextInPattern, inName
				continue
			}
			if want == ">" && nextInPattern > len(pattern) {
				return true
			}
			if word, nextInName := wordAt(name, inName); want == "*" || want == word {
				inPattern, inName = nextInPattern, nextInName
				continue
			}
		}
		if afterHash < 0 {
			return false
		}
		_, absorbed = wordAt(name, absorbed)
		inPattern, inName = afterHash, absorbed
	}
	for inPattern <= len(pattern) {
		var want string
		want, inPattern = wordAt(pattern, inPattern)
		if want != "#" {
			return false
		}
	}
	return true
}

// Widen returns a pattern as a consumer means it, to whom a final > also stands for no word.
func Widen(pattern string) string {
	if stem, found := strings.CutSuffix(pattern, ".>"); found {
		return stem + ".#"
	}
	return pattern
}

// wordAt returns the word that starts at offset, and the offset of the next
// one, which is past len(text) after the last word.
func wordAt(text string, offset int) (word string, next int) {
	word, _, _ = strings.Cut(text[offset:], ".")
	return word, offset + len(word) + 1
}

// shape counts a pattern's words by kind. A final > counts as * followed by #.
type shape struct{ literal, single, open int }

func shapeOf(pattern string) shape {
	var counts shape
	for offset := 0; offset <= len(pattern); {
		var word string
		word, offset = wordAt(pattern, offset)
		switch {
		case word == "*":
			counts.single++
		case word == "#":
			counts.open++
		case word == ">" && offset > len(pattern):
			counts.single++
			counts.open++
		default:
			counts.literal++
		}
	}
	return counts
}
