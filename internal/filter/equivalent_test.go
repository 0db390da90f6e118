package filter

import "testing"

func TestFiltersAreEquivalentSpacingAside(t *testing.T) {
	for _, test := range []struct {
		left, right string
		want        bool
	}{
		{"", " ", true},
		{"a=1 AND b IN('x','y')", " a = 1\n\tand b in ( 'x', 'y' ) ", true},
		{"a = 1", "jms: a /* one */ = 1 -- only\n", true},
		{"a IS NOT NULL OR b = TRUE", "a is not null or b = true", true},
		{"a CONTAINS 'x' AND (b) NOT ENDSWITH 'y'", "a contains 'x' and (b) not endswith 'y'", true},
		{"tag: A || B", "tag:B||A||B", true},

		{"", "TRUE", false},
		{"a = 1", "A = 1", false},
		{"a = 1", "a = 1 AND b = 2", false},
		{"a = 1", "a = '1'", false},
		{"a = 1", "sql92: a = 1", false},
		{"a = 'x y'", "a = 'xy'", false},
		{"a = 'x'", "a = 'X'", false},
		{"a = 'and'", "a = 'AND'", false},
		{"a = '/* x */'", "a = ''", false},
		{`"and" = 1`, `"AND" = 1`, false},
		{`a = "b"`, `a = 'b'`, false},
		{"contains = 1", "CONTAINS = 1", false},
		{"a AND NOT contains", "a AND NOT CONTAINS", false},
		{"a CONTAINS 'x' OR endswith", "a CONTAINS 'x' OR ENDSWITH", false},
		{"a = 1 - -1", "a = 1 -- 1", false},
		{"tag: A B", "tag: A  B", false},
		{"tag: a", "tag: A", false},
	} {
		left, right := mustCompile(t, test.left), mustCompile(t, test.right)
		if left.Equivalent(right) != test.want || right.Equivalent(left) != test.want {
			t.Errorf("%q and %q: want %v both ways", test.left, test.right, test.want)
		}
	}
}
