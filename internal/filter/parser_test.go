package filter

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestMistakesNameColumnExpectationAndHint(t *testing.T) {
	for _, c := range []struct {
		text          string
		column        int
		problem, hint string
	}{
		{"a = ‘x’", 5, "expected a property or a value, found ‘", "typographic"},
		{"a = 'x’", 5, "expected ' to close", "typographic"},
		{"a = 'it's'", 9, "found s", ""},
		{"a == 1", 3, "expected an operator or the end of the filter, found ==", "write = "},
		{"  sql92:  größe == 1", 17, "found ==", "write = "},
		{"a = NULL", 5, "found NULL", "IS NULL"},
		{"a <> null", 6, "found null", "IS NOT NULL"},
		{"TagA || TagB", 6, "found ||", "tag:"},
		{"*", 1, "found *", "tag:*"},
		{"a = 1 || b = 2", 7, "found ||", "write OR"},
		{"a = 1 && b = 2", 7, "found &&", "write AND"},
		{"!a", 1, "found !", "write NOT"},
		{"a => 1", 3, "found =>", ">="},
		{"SQL92: a = 1", 6, "found :", "lower case"},
		{"order.id = 1", 6, "found .", "double quotes"},
		{"like = 1", 1, "found like", `"like"`},
		{`a IN ("x")`, 7, "expected a string in single quotes", "single quotes"},
		{"a IN ('x', 2)", 12, "found 2", "only strings"},
		{"a IN ('x' 'y')", 11, "expected a comma or )", ""},
		{"(a = 1", 7, "expected an operator or ), found the end of the filter", ""},
		{"a < b < c", 7, "found <", ""},
		{"a NOT = 1", 7, "expected BETWEEN, IN, LIKE", ""},
		{"a IS 1", 6, "expected NULL", ""},
		{"a BETWEEN 1 OR 2", 13, "expected AND", ""},
		{"a > 'abc'", 5, "expected a number, found a string: 'abc'", "only = and <>"},
		{"a > '1'", 5, "found a string", "without quotes"},
		{"a + 'x' = 1", 5, "expected a number", ""},
		{"-TRUE = 1", 2, "expected a number, found a condition", ""},
		{"a + 1", 1, "expected a condition, found a number: a + 1", ""},
		{"a OR 'x'", 6, "expected a condition", ""},
		{"a + 1 LIKE 'x'", 1, "expected a string", ""},
		{"a LIKE 'x' ESCAPE ''", 19, "one escape character", ""},
		{`"" = 1`, 1, "expected a property", "single quotes"},
		{"a = 08", 5, "expected a number", "octal"},
		{"a = 0o7", 5, "expected a number", "single quotes"},
		{"a = 12abc", 5, "found 12abc", "single quotes"},
		{"a = 1e999", 5, "64 bits", ""},
		{"a = -9223372036854775809", 6, "64 bits", ""},
		{"a = 1 /* note", 7, "expected */", ""},
		{"a = 1 \x00", 7, `found \x00`, ""},
		{"é = '\xff'", 6, "expected UTF-8", ""},
		{"sql92:a = 0x10", 11, "decimal", "hexadecimal"},
		{"sql92:a BETWEEN 5 AND -1.5", 17, "lower bound first", ""},
		{"tag:A ||  *", 11, "found *", "alone"},
		{"tag:A ||| B", 9, "found | B", "two bars"},
	} {
		_, err := Compile(c.text, "jms")
		mistake, ok := errors.AsType[*Error](err)
		if !ok || mistake.Column != c.column || !strings.Contains(mistake.Problem, c.problem) ||
			!strings.Contains(mistake.Hint, c.hint) || c.hint == "" && mistake.Hint != "" {
			t.Errorf("%q: got %v; want column %d, %q and the hint %q", c.text, err, c.column, c.problem, c.hint)
		}
	}
}

func TestStoredText(t *testing.T) {
	for _, c := range []struct{ text, dialect, want string }{
		{" \t\n", "jms", ""},
		{"sql92: ", "jms", ""},
		{" a = 1 ", "", "jms:a = 1"},
		{"a = 1", "sql92", "sql92:a = 1"},
		{" jms: a = 1", "tag", "jms:a = 1"},
		{"a = 'tag:x'", "jms", "jms:a = 'tag:x'"},
		{"B || A|| B ||", "tag", "tag:A||B"},
		{"A | B", "tag", "tag:A | B"},
		{"tag: * ", "jms", "tag:*"},
	} {
		compiled, err := Compile(c.text, c.dialect)
		if err != nil || compiled.String() != c.want || (compiled == nil) != (c.want == "") {
			t.Errorf("%q as %s: got %q, %v; want %q", c.text, c.dialect, compiled, err, c.want)
		}
	}
	if _, err := Compile("a = 1", "sql"); err == nil {
		t.Error("an unknown default dialect was accepted")
	}
}

func TestLimits(t *testing.T) {
	values := make([]string, 10_000)
	for i := range values {
		values[i] = fmt.Sprintf("'ID:AMQP_UUID:%036d'", i)
	}
	last := values[len(values)-1]
	source := Properties{"a": String(strings.Trim(last, "'")), "n": Integer(1), "b": Boolean(true)}
	nest := func(open, inside, closing string, depth int) string {
		return strings.Repeat(open, depth) + inside + strings.Repeat(closing, depth)
	}
	longest := "b" + strings.Repeat(" ", MaxLength-len("bOR b")) + "OR b"
	for _, text := range []string{
		"a IN (" + strings.Join(values, ", ") + ")",
		"(a = " + strings.Join(values, ") OR (a = ") + ")",
		strings.Repeat("b AND ", 50_000) + "b",
		strings.Repeat("n + ", 50_000) + "0 = 50000",
		nest("(", "b", ")", MaxDepth),
		nest("NOT ", "b", "", MaxDepth),
		"jms: " + longest,
	} {
		compiled := mustCompile(t, mustCompile(t, text).String())
		if plain, indexed := compiled.Evaluate(source), indexResult(compiled, source); plain != Match || indexed != Match {
			t.Errorf("%s: got %v, and %v through the index", excerpt(text), plain, indexed)
		}
	}
	for text, want := range map[string]string{
		nest("(", "b", ")", MaxDepth+1):                               "256 levels",
		nest("NOT ", "b", "", MaxDepth+1):                             "256 levels",
		nest("-", "n = 1", "", MaxDepth+1):                            "256 levels",
		strings.Repeat("(", MaxLength):                                "256 levels",
		longest + "b":                                                 "at most 1048576 bytes",
		"a LIKE '%x" + strings.Repeat("_", MaxWildcardSpan-1) + "x%'": "at most 256 characters",
	} {
		if _, err := Compile(text, "jms"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", excerpt(text), err, want)
		}
	}
}

func FuzzCompile(f *testing.F) {
	f.Add("hyphenated_props:convert_string_expressions:a-b = 1 OR REGEX('^[a-c]+', a)", "2")
	for _, c := range readCases(f) {
		f.Add(c.dialect+":"+c.text, "2")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		compiled, err := Compile(text, "jms")
		if err != nil {
			mistake, ok := errors.AsType[*Error](err)
			if !ok || mistake.Column < 1 || mistake.Column > utf8.RuneCountInString(text)+1 ||
				strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("bad error %q", err)
			}
			return
		}
		again, err := Compile(compiled.String(), "tag")
		if err != nil || again.String() != compiled.String() {
			t.Fatalf("%q came back as %q, %v", compiled, again, err)
		}
		source := Properties{"a": String(value), "b": spelled(value), "c": Float(2.5), "TAGS": String(value)}
		result := compiled.Evaluate(source)
		if stored, indexed := again.Evaluate(source), indexResult(compiled, source); stored != result || (indexed == Match) != (result == Match) {
			t.Fatalf("plain %v, from stored text %v, through the index %v", result, stored, indexed)
		}
		if steps := compiled.Explain(source); compiled != nil && (steps[0].Truth == True) != (result == Match) {
			t.Fatalf("the result is %v, the explanation %+v", result, steps)
		}
	})
}
