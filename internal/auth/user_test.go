package auth

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/test/seed"
)

func TestMain(m *testing.M) {
	seed.Properties()
	m.Run()
}

func granted(pattern string) *User { return NewUser("ann", Grants{Consume: {pattern}}) }

func TestMay(t *testing.T) {
	for _, each := range []struct {
		grant, name string
		want        bool
	}{
		{"a.*", "a.b", true}, {"a.*", "a.*", true}, {"a.*", "a.#", false}, {"a.*", "a.>", false}, {"a.b", "a.*", false},
		{"a.#", "a.>", true}, {"a.>", "a.#", false}, {"a.>", "a.*.#", true}, {"a.#", "#", false}, {"#", "#", true},
		{"#.z", "a.#.z", true}, {"a.b", "a.b::group", true}, {"#.z", "secret::a.z", false}, {"a", "A", false},
	} {
		if got := granted(each.grant).May(Consume, each.name); got != each.want {
			t.Errorf("%+v: got %t", each, got)
		}
	}
	if granted("#").May(Browse, "a") || UserOf(t.Context()).May(Consume, "a") || !Everyone().May(Manage, "#") {
		t.Error("an action implies another, nobody has rights, or everyone has none")
	}
}

func TestAnAllowedPatternMatchesOnlyAllowedNames(t *testing.T) {
	names := []string{"a", "b", "c"}
	for index := 0; strings.Count(names[index], ".") < 4; index++ {
		names = append(names, names[index]+".a", names[index]+".b", names[index]+".c")
	}
	words := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "*", "#", ">"}), 1, 4)
	rapid.Check(t, func(t *rapid.T) {
		grant := strings.Join(words.Draw(t, "grant"), ".")
		for _, drawn := range rapid.SliceOfN(words, 30, 30).Draw(t, "patterns") {
			pattern := strings.Join(drawn, ".")
			if !granted(pattern).May(Consume, pattern) {
				t.Fatalf("%q does not allow itself", pattern)
			}
			if !granted(grant).May(Consume, pattern) {
				continue
			}
			for _, name := range names {
				if policy.Match(pattern, name) && !policy.Match(grant, name) {
					t.Fatalf("%q allows %q, which reaches %q", grant, pattern, name)
				}
			}
		}
	})
}
