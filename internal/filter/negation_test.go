package filter

import "testing"

var expressionDialects = []string{"jms:", "convert_string_expressions:", "sql92:"}

// truthOf also checks that the evaluator, the index and the explanation agree.
func truthOf(t *testing.T, text string, source Properties) Truth {
	t.Helper()
	compiled := mustCompile(t, text)
	truth := compiled.Explain(source)[0].Truth
	want := map[Truth]Result{True: Match, Invalid: Failed}[truth]
	if evaluated, indexed := compiled.Evaluate(source), indexResult(compiled, source); evaluated != want || indexed != want {
		t.Errorf("%s on %v is explained as %v, evaluated as %v and indexed as %v", text, source, truth, evaluated, indexed)
	}
	return truth
}

func TestNeitherFormOfATestSelectsAValueOfAnotherType(t *testing.T) {
	notStrings := []Value{Integer(0), Float(2.5), Boolean(true), Opaque()}
	notNumbers := []Value{String("foo"), Boolean(true), Opaque()}
	for _, test := range []struct {
		plain, negated string
		values         []Value
	}{
		{"p IN ('foo')", "p NOT IN ('foo')", notStrings},
		{"p LIKE 'f%'", "p NOT LIKE 'f%'", notStrings},
		{"p CONTAINS 'f'", "p NOT CONTAINS 'f'", notStrings},
		{"p STARTSWITH 'f'", "p NOT STARTSWITH 'f'", notStrings},
		{"p ENDSWITH 'f'", "p NOT ENDSWITH 'f'", notStrings},
		{"p = 'foo'", "p <> 'foo'", notStrings},
		{"p = 1.0", "p != 1.0", notNumbers},
		{"p BETWEEN 1.0 AND 2.0", "p NOT BETWEEN 1.0 AND 2.0", notNumbers},
		{"p = TRUE", "p <> TRUE", []Value{String("foo"), Integer(1), Opaque()}},
	} {
		for _, prefix := range expressionDialects {
			want, wantInsideNot := False, True
			if prefix == "sql92:" {
				want, wantInsideNot = Invalid, Invalid
			}
			for _, text := range []string{test.plain, test.negated} {
				for _, value := range test.values {
					source := Properties{"p": value}
					got, gotInsideNot := truthOf(t, prefix+text, source), truthOf(t, prefix+"NOT ("+text+")", source)
					if got != want || gotInsideNot != wantInsideNot {
						t.Errorf("%s%s with p = %v is %v, and %v inside NOT; want %v and %v", prefix, text, value, got, gotInsideNot, want, wantInsideNot)
					}
				}
				if got := truthOf(t, prefix+text, nil); got != Unknown {
					t.Errorf("%s%s without p is %v", prefix, text, got)
				}
			}
		}
	}
}

func TestANegatedFormIsTheComparisonsThatItAbbreviates(t *testing.T) {
	for short, long := range map[string]string{
		"p NOT IN ('x')":            "p <> 'x'",
		"p NOT IN ('1', '2.5')":     "p <> '1' AND p <> '2.5'",
		"p NOT IN ('1', 'x')":       "p <> '1' AND p <> 'x'",
		"p NOT IN ('true')":         "p <> 'true'",
		"p NOT BETWEEN 1.0 AND 2.0": "p < 1.0 OR p > 2.0",
	} {
		for _, prefix := range expressionDialects {
			for _, value := range someValues {
				source := Properties{"p": value}
				if got, want := truthOf(t, prefix+short, source), truthOf(t, prefix+long, source); got != want {
					t.Errorf("with p = %v, %s%s is %v and %s is %v", value, prefix, short, got, long, want)
				}
			}
		}
	}
}

func TestTheExplanationOfANegatedFormNamesTheType(t *testing.T) {
	got := mustCompile(t, "p NOT IN ('foo')").Explain(Properties{"p": Integer(0)})[0]
	if want := (Step{Text: "p NOT IN ('foo')", Truth: False, Reason: "p is the integer 0: a string is needed"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
