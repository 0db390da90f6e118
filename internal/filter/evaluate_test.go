package filter

import (
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// The table of cases tells only match from no match. These rows pin the other truths.
func TestTruths(t *testing.T) {
	const convert = "convert_string_expressions:"
	for _, c := range []struct {
		text, properties string
		want             Truth
	}{
		{"a <> 1", `{"a": "x"}`, False},
		{"NOT (a > 1)", `{"a": "x"}`, True},
		{"a != 1", `{"a": 2}`, True},
		{"a > b", `{"a": "y", "b": "x"}`, False},
		{"a > b", `{"a": true, "b": false}`, False},
		{"a NOT IN ('x')", `{"a": 1}`, False},
		{"a IN ('1')", `{"a": 1}`, False},
		{"a NOT LIKE 'x'", `{"a": 1}`, False},
		{"a NOT BETWEEN 1 AND 2", `{"a": "x"}`, False},
		{"a BETWEEN b AND 2", `{"a": 1}`, Unknown},
		{"a BETWEEN b AND 2", `{"a": 3}`, False},
		{"a BETWEEN 0 AND b", `{"a": 3}`, Unknown},
		{"a NOT BETWEEN b AND 2", `{"a": 3}`, True},
		{"a NOT BETWEEN b AND 2", `{"a": 1}`, Unknown},
		{"a AND b", `{"b": true}`, Unknown},
		{"a AND b", `{"b": false}`, False},
		{"a OR b", `{"b": false}`, Unknown},
		{"NOT a", `{"a": 1}`, Unknown},
		{"(a > 1) = TRUE", `{"a": 2}`, True},
		{"(a > 1) IS NULL", `{}`, True},
		{"a IS NOT NULL AND NOT a = a", `{"a": []}`, True},
		{"a / 0 = 1", `{"a": 1}`, Unknown},
		{"a / 0.0 > 1", `{"a": 1}`, Unknown},
		{"a % 3 = -1 AND a / 2 = -3", `{"a": -7}`, True},
		{"a % 2 = 1.5", `{"a": 7.5}`, True},
		{"a - (b - 1) = 2 AND a / (b * 2) = 0", `{"a": 3, "b": 2}`, True},
		{"a--1 = 3 AND +a = - -2", `{"a": 2}`, True},
		{"a + 1 > 0", `{"a": 9223372036854775807}`, Unknown},
		{"-a > 0", `{"a": -9223372036854775808}`, Unknown},
		{"a + 1 = 3", `{"a": "2"}`, Unknown},
		{"a /* one */ = 1 -- and only\n OR b", `{"a": 1}`, True},
		{"a = 1_000 AND b = 0b11 AND c = 0x1fL AND d = 0xFFFFFFFFFFFFFFFF", `{"a": 1000, "b": 3, "c": 31, "d": -1}`, True},
		{"a = 1.5f AND a = 15e-1D AND a = 0x1.8p0 AND 2d = 2 AND 09.5 = 9.5 AND 0x1e+1 = 31", `{"a": 1.5}`, True},
		{"0.1f = 0.1", `{}`, False},
		{`"a""b" = 1 AND "in" = 2 AND €uro = 3 AND iſ = 4`, `{"a\"b": 1, "in": 2, "€uro": 3, "iſ": 4}`, True},
		{"contains CONTAINS '%_' AND a STARTSWITH '_' AND a NOT ENDSWITH '%'", `{"contains": "a%_b", "a": "_x"}`, True},
		{convert + "a + 1 = 3", `{"a": "2"}`, True},
		{convert + "a = '2' AND a IN ('x', '2.0')", `{"a": 2}`, True},
		{convert + "a = TRUE AND b = FALSE", `{"a": "TRUE", "b": "false"}`, True},
		{convert + "a = FALSE", `{"a": "no"}`, False},
		{convert + "a = b", `{"a": "1", "b": "01"}`, False},
		{"sql92: a > 100", `{"a": "abc"}`, Invalid},
		{"sql92: a > 100", `{"a": "1e999"}`, Invalid},
		{"sql92: a > 100", `{}`, Unknown},
		{"sql92: 1 < a", `{"a": 2.5}`, Invalid},
		{"sql92: a > -1", `{"a": "2.5"}`, Invalid},
		{"sql92: a > b AND 2.5 > 1", `{"a": "2.5", "b": "1"}`, True},
		{"sql92: a > b", `{"a": "y", "b": "x"}`, Invalid},
		{"sql92: a BETWEEN 1 AND 3", `{"a": "2.5"}`, Invalid},
		{"sql92: a BETWEEN 1.0 AND 3.0", `{"a": "2.5"}`, True},
		{"sql92: a NOT BETWEEN 5 AND 1", `{"a": "3"}`, True},
		{"sql92: a = 'x'", `{"a": 1}`, Invalid},
		{"sql92: a IN ('1', '2')", `{"a": 3}`, False},
		{"sql92: a IN ('x', '2')", `{"a": 3}`, Invalid},
		{"sql92: a IN ('x', '2')", `{"a": 2}`, True},
		{"sql92: a CONTAINS '1'", `{"a": 1}`, Invalid},
		{"sql92: a = 'x' AND b > 1", `{"a": "y", "b": "y"}`, False},
		{"sql92: a / 0 IS NULL", `{"a": 1}`, Invalid},
		{"sql92: (a > 1) = b", `{"a": "x"}`, Invalid},
		{"sql92: a", `{"a": "true"}`, Unknown},
		{"tag: 1 || 2", `{"TAGS": 1}`, False},
		{"tag: jms:a", `{"TAGS": "jms:a"}`, True},
	} {
		compiled, source := mustCompile(t, c.text), jsonProperties(t, c.properties)
		want := map[Truth]Result{True: Match, Invalid: Failed}[c.want]
		if truth, result := compiled.Explain(source)[0].Truth, compiled.Evaluate(source); truth != c.want || result != want {
			t.Errorf("%s on %s: got %v and %v, want %v and %v", c.text, c.properties, truth, result, c.want, want)
		}
		if allocations := testing.AllocsPerRun(5, func() { compiled.Evaluate(source) }); allocations != 0 {
			t.Errorf("%s on %s allocates %v times", c.text, c.properties, allocations)
		}
	}
}

func TestIntegerArithmeticNeverWraps(t *testing.T) {
	edges := []int64{math.MinInt64, math.MinInt64 + 1, -1 << 32, -2, -1, 0, 1, 2, 1 << 31, 1 << 32, math.MaxInt64}
	exact := map[operator]func(z, x, y *big.Int) *big.Int{
		plus: (*big.Int).Add, minus: (*big.Int).Sub, multiply: (*big.Int).Mul, divide: (*big.Int).Quo, remainder: (*big.Int).Rem,
	}
	for operation, calculate := range exact {
		for _, left := range edges {
			for _, right := range edges {
				if right == 0 && operation >= divide {
					continue
				}
				want := calculate(new(big.Int), big.NewInt(left), big.NewInt(right))
				if got, fits := calculateIntegers(operation, left, right); fits != want.IsInt64() || fits && got != want.Int64() {
					t.Errorf("operator %d on %d and %d: got %d, fits %v; want %v", operation, left, right, got, fits, want)
				}
			}
		}
	}
}

func FuzzSpelledNumber(f *testing.F) {
	for _, seed := range []string{
		"", "-", ".", "+7", "007", "-0", "7.", ".5", "1e", "1e+3", "1E-999", "0e999", "1e999", "0x10", "1_0", " 1", "1 ", "NaN", "Inf",
		"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809", "99999999999999999999",
		"1.7976931348623157E308", "1.8e308", "0.00017e312", "0.00018e312", strings.Repeat("9", 400), "1e99999999999999999999",
		"1.7976931348623158E308", "1.7976931348623159E308", leastOverflow, leastOverflow[:308] + "1.9",
	} {
		f.Add(seed)
	}
	decimal := regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	f.Fuzz(func(t *testing.T, text string) {
		var want Value
		if integer, err := strconv.ParseInt(text, 10, 64); err == nil {
			want = Integer(integer)
		} else if float, err := strconv.ParseFloat(text, 64); err == nil && decimal.MatchString(text) {
			want = Float(float)
		}
		if got, ok := spelledNumber(text); ok == want.IsNull() || ok && got != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, ok, want)
		}
	})
}

func TestRejectedNumbersAllocateNothing(t *testing.T) {
	for _, text := range []string{"abc", "1e999", "1.8e308", leastOverflow, "99999999999999999999", strings.Repeat("9", 400)} {
		if allocations := testing.AllocsPerRun(5, func() { spelled(text) }); allocations != 0 {
			t.Errorf("%s allocates %v times", excerpt(text), allocations)
		}
	}
}

// recordingSource notes the names that it is asked for.
type recordingSource struct {
	Properties
	names []Name
}

func (s *recordingSource) Lookup(name *Name) Value {
	s.names = append(s.names, *name)
	return s.Properties.Lookup(name)
}

func TestOnlyNeededNamesAreRead(t *testing.T) {
	source := &recordingSource{Properties: Properties{"b": Integer(1)}}
	mustCompile(t, `JMSPriority > 4 OR jmstype = 'x' OR "JMSXGroupID" = 'x' OR b = 1 OR c = 1`).Evaluate(source)
	want := []Name{{"JMSPriority", JMSPriority}, {"jmstype", NoHeader}, {"JMSXGroupID", JMSXGroupID}, {"b", NoHeader}}
	if !slices.Equal(source.names, want) {
		t.Errorf("read %v, want %v", source.names, want)
	}
}

func TestConcurrentEvaluation(t *testing.T) {
	compiled := mustCompile(t, "sql92: a LIKE '%x_z%' AND b IN ('1', '2')")
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			source := Properties{"a": String("wxyz"), "b": Integer(int64(worker))}
			for range 1000 {
				if got := compiled.Evaluate(source); (got == Match) != (worker == 1 || worker == 2) {
					t.Errorf("b = %d gave %v", worker, got)
					return
				}
			}
		})
	}
	group.Wait()
}

func TestExplain(t *testing.T) {
	compiled := mustCompile(t, "(a = 1\nOR NOT (b / 0 > a)) AND c LIKE 'x%' AND d")
	got := compiled.Explain(Properties{"a": Integer(2), "b": Float(3), "c": Opaque(), "d": Boolean(true)})
	want := []Step{
		{Depth: 0, Text: "AND", Truth: False},
		{Depth: 1, Text: "OR", Truth: Unknown},
		{Depth: 2, Text: "a = 1", Truth: False, Reason: "a is the integer 2"},
		{Depth: 2, Text: "NOT", Truth: Unknown},
		{Depth: 3, Text: "(b / 0 > a)", Truth: Unknown, Reason: "b is the floating-point number 3.0, a is the integer 2: division by zero"},
		{Depth: 1, Text: "c LIKE 'x%'", Truth: False, Reason: "c is of a type that filters cannot compare: a string is needed"},
		{Depth: 1, Text: "d", Truth: True, Reason: "d is the boolean TRUE", Skipped: true},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%+v\nwant\n%+v", got, want)
	}
}
