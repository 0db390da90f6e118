package policy

import (
	"slices"
	"testing"
)

// everyName returns all those of up to most words.
func everyName(most int, words ...string) []string {
	all := slices.Clone(words)
	if most > 1 {
		for _, rest := range everyName(most-1, words...) {
			for _, first := range words {
				all = append(all, first+"."+rest)
			}
		}
	}
	return all
}

func TestOverlapAndCoversAgreeWithMatch(t *testing.T) {
	patterns, names := append(everyName(3, "a", "b", "*", "#"), ">", "a.>", "*.b.>"), everyName(5, "a", "b", "c")
	for _, outer := range patterns {
		for _, inner := range patterns {
			shared := slices.ContainsFunc(names, func(name string) bool { return Match(inner, name) && Match(outer, name) })
			if Overlap(outer, inner) != shared {
				t.Errorf("Overlap(%q, %q) = %v", outer, inner, !shared)
			}
			if Covers(outer, inner) && slices.ContainsFunc(names, func(name string) bool { return Match(inner, name) && !Match(outer, name) }) {
				t.Errorf("%q is said to cover %q", outer, inner)
			}
		}
	}
}
