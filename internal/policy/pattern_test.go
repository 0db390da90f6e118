package policy

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	for _, test := range []struct {
		pattern, name string
		want          bool
	}{
		{"orders", "orders", true},
		{"orders", "orders.eu", false},
		{"orders.*", "orders.eu", true},
		{"orders.*", "orders", false},
		{"orders.*", "orders.eu.new", false},
		{"orders.#", "orders", true},
		{"orders.#", "orders.eu.new", true},
		{"orders.#", "ordersx", false},
		{"orders.>", "orders", false},
		{"orders.>", "orders.eu.new", true},
		{"#.new", "orders.new.new", true},
		{"a.>.c", "a.b.c", false},
		{"a.>.c", "a.>.c", true},
		{"ord*", "orders", false},
		{"a.*.b", "a..b", true},
	} {
		if got := Match(test.pattern, test.name); got != test.want {
			t.Errorf("Match(%q, %q) = %v", test.pattern, test.name, got)
		}
	}
}

func TestIsPattern(t *testing.T) {
	for name, want := range map[string]bool{
		"#": true, "*": true, ">": true, "a.*.b": true, "a.>": true,
		"": false, "a.b": false, "a*": false, "c#.jobs": false, "a.>.b": false,
	} {
		if got := IsPattern(name); got != want {
			t.Errorf("IsPattern(%q) = %v", name, got)
		}
	}
}

func matchByDefinition(pattern, name []string) bool {
	switch {
	case len(pattern) == 0:
		return len(name) == 0
	case pattern[0] == "#":
		return matchByDefinition(pattern[1:], name) || len(name) > 0 && matchByDefinition(pattern, name[1:])
	case len(name) == 0:
		return false
	case len(pattern) == 1 && pattern[0] == ">":
		return true
	}
	return (pattern[0] == "*" || pattern[0] == name[0]) && matchByDefinition(pattern[1:], name[1:])
}

func TestMatchAgreesWithTheDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := func(alphabet ...string) []string {
		chosen := make([]string, 1+random.IntN(6))
		for index := range chosen {
			chosen[index] = alphabet[random.IntN(len(alphabet))]
		}
		return chosen
	}
	for range 100_000 {
		pattern, name := words("a", "b", "", "*", "#", "#", ">"), words("a", "a", "b", "", "#", ">")
		if got := Match(strings.Join(pattern, "."), strings.Join(name, ".")); got != matchByDefinition(pattern, name) {
			t.Fatalf("Match(%q, %q) = %v", pattern, name, got)
		}
	}
}

// Trying every way to share the words among the wildcards would never finish.
func TestMatchFinishesWithManyOpenWildcards(t *testing.T) {
	if Match(strings.Repeat("#.a.", 250)+"b", strings.Repeat("a.", 500)+"c") {
		t.Error("matched a name with another last word")
	}
}
