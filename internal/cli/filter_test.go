package cli

import (
	"strings"
	"testing"
)

func TestFilterCommand(t *testing.T) {
	for _, c := range []struct {
		name           string
		arguments      []string
		input          string
		status         int
		output, errors string
	}{
		{
			name: "an int matches", arguments: []string{"qty > 10", "-p", "qty:int=20"},
			output: "match\n  true  qty > 10  qty is the integer 20\n",
		},
		{
			name: "a double matches", arguments: []string{"qty > 10", "-p", "qty:double=20.5"},
			output: "match\n  true  qty > 10  qty is the floating-point number 20.5\n",
		},
		{
			name: "a string misses with advice", arguments: []string{"qty > 10", "-p", "qty=20"},
			output: "no-match\n  false  qty > 10  qty is the string '20': values of unlike types do not compare; " +
				"the prefix convert_string_expressions: would convert the string\n",
		},
		{
			name: "a converted string matches", arguments: []string{"qty > 10", "-p", "qty=20", "--dialect", "convert_string_expressions"},
			output: "match\n  true  qty > 10  qty is the string '20'\n",
		},
		{
			name: "a missing property is unknown", arguments: []string{"qty > 10"},
			output: "no-match\n  unknown  qty > 10  qty is not set\n",
		},
		{
			name: "a failure hides later terms", arguments: []string{"sql92: a > 1 OR b", "-p", "a=abc", "-p", "b:bool=true"},
			output: "failed\n" +
				"  error  OR\n" +
				"  error    a > 1  a is the string 'abc': a number is needed\n" +
				"  true     b      (not reached) b is the boolean TRUE\n",
		},
		{
			name: "every number type", arguments: []string{"a + b + c + d = 6.5", "-p", "a:byte=1", "-p", "b:short=2", "-p", "c:long=3", "-p", "d:float=0.5"},
			output: "match\n  true  a + b + c + d = 6.5  a is the integer 1, b is the integer 2, c is the integer 3, d is the floating-point number 0.5\n",
		},
		{
			name: "standard input in UTF-16", arguments: []string{"-", "-p", "a:bool=true"}, input: "\xff\xfea\x00\r\x00\n\x00",
			output: "match\n  true  a  a is the boolean TRUE\n",
		},
		{
			name: "standard input", arguments: []string{"-", "-p", "TAGS=B"}, input: "tag: B || A\n",
			output: "match\n  true  A||B  TAGS is the string 'B'\n",
		},
		{
			name: "control characters stay text", arguments: []string{"a = 'x'", "-p", "a=\x1b[2J\t"},
			output: "no-match\n  false  a = 'x'  a is the string '\\x1b[2J\\t'\n",
		},
		{
			name: "blank", arguments: []string{" "},
			output: "match\n  a blank filter selects every message\n",
		},
		{
			name: "a mistake gets a caret", arguments: []string{"größe == 1"}, status: exitFailure,
			errors: "column 7: expected an operator or the end of the filter, found == (hint: write = for equality)\n  größe == 1\n        ^\n",
		},
		{
			name: "endless input", arguments: []string{"-"}, input: strings.Repeat(" ", 3<<20), status: exitFailure,
			errors: "longer than the limit",
		},
		{name: "unknown dialect", arguments: []string{"a", "--dialect", "sql"}, status: exitUsage, errors: `unknown filter dialect "sql"`},
		{name: "forgotten quotes", arguments: []string{"a", "=", "1"}, status: exitUsage, errors: "in quotes"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var output, errors strings.Builder
			status := Run(t.Context(), append([]string{"filter"}, c.arguments...), strings.NewReader(c.input), &output, &errors)
			if status != c.status || output.String() != c.output || !strings.Contains(errors.String(), c.errors) {
				t.Errorf("got status %d, output\n%s\nerrors\n%s\nwant status %d, output\n%s\nerrors with\n%s",
					status, &output, &errors, c.status, c.output, c.errors)
			}
		})
	}
}
