package filter

import (
	"errors"
	"strings"
	"testing"
)

func TestArtemisPrefixesStack(t *testing.T) {
	source := Properties{"a-b": String("2"), "a": Integer(5), "b": Integer(3), "TAGS": String("hyphenated_props:x")}
	for text, want := range map[string]string{
		"hyphenated_props:a-b = '2' AND a - b = 2":                             `jms:"a-b" = '2' AND a - b = 2`,
		"hyphenated_props:convert_string_expressions: a-b = 2":                 `convert_string_expressions:"a-b" = 2`,
		"convert_string_expressions:hyphenated_props:a-b = 2 OR a = 'x-y'":     `convert_string_expressions:"a-b" = 2 OR a = 'x-y'`,
		"hyphenated_props:no_hyphenated_props:a-b = 2":                         "jms:a-b = 2",
		`convert_string_expressions:no_convert_string_expressions:NOT "a-b"=2`: `jms:NOT "a-b"=2`,
		"tag:hyphenated_props:x":                                               "tag:hyphenated_props:x",
	} {
		compiled := mustCompile(t, text)
		if compiled.String() != want || compiled.Evaluate(source) != Match {
			t.Errorf("%s is %s, and gives %v", text, compiled, compiled.Evaluate(source))
		}
	}
	_, err := Compile("hyphenated_props:a-b = c-d AND ==", "jms")
	if mistake, ok := errors.AsType[*Error](err); !ok || mistake.Column != 32 {
		t.Errorf("the error is %v", err)
	}
}

func TestRegexSearchesAsActiveMQDoes(t *testing.T) {
	source := Properties{"p": String("XAAX"), "n": Integer(42), "list": String("a,b,c"), "regex": Integer(1)}
	for text, want := range map[string]Result{
		"REGEX('AA', p)": Match, "REGEX('^AA$', p)": NoMatch, "regex('(?i)^xa+x$', p) AND regex = 1": Match, "REGEX('^4', n)": Match,
		"REGEX('.*', absent)": NoMatch, "NOT REGEX('.*', absent)": Match, "REGEX('(^|,)b(,|$)', list) = TRUE": Match, `REGEX('[\[A]', p)`: Match,
	} {
		if got := mustCompile(t, text).Evaluate(source); got != want {
			t.Errorf("%s gives %v", text, got)
		}
	}
	long := Properties{"p": String(strings.Repeat("a", 1<<16))}
	if _, units := mustCompile(t, "REGEX('a{100}b', p)").Weigh(long, 1000); units <= 1000 {
		t.Errorf("a long search is counted as %d units", units)
	}
}

func TestWhatThePeersHaveAndTheBrokerLacksIsRefusedWithARemedy(t *testing.T) {
	texts := map[string]string{
		"XPATH '//title'": "never reads the body", "a = 1 AND xquery '//a'": "never reads the body", "INLIST(SPLIT(a, ','), 'x')": "IN (",
		"SPLIT(a, ',') = 'x'": "REGEX", "MAKELIST('a') = b": "IN (", "REPLACE(a, 'b', 'c') = 'd'": "LIKE",
		"REGEX('(?=a)', p)": "look-around", "REGEX('[a-z&&b]', p)": "inside a class", "REGEX('a{1000}', p)": "512 steps", "REGEX(a, p)": "a string",
	}
	for name, remedy := range lackedNames {
		texts[`"`+name+`" IS NULL`] = remedy
		stored, err := Load(`jms:"` + name + `" = 1`)
		if err != nil || stored.Evaluate(Properties{name: Integer(1)}) != Match {
			t.Errorf("a stored filter on %s gives %v", name, err)
		}
	}
	for text, remedy := range texts {
		if _, err := Compile(text, "jms"); err == nil || !strings.Contains(err.Error(), remedy) {
			t.Errorf("%s gives the error %v", text, err)
		}
	}
}
