package filter

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestLikeAgreesWithRegularExpressions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// The runs make parts that need the fallback table, or more than one word of state.
	run := strings.Repeat("ab", 17)
	literals := []string{"a", "a", "b", "é", "😀", "\n", "%", "_", "!", run}
	outcomes := map[bool]int{}
	for range 4000 {
		var like, expression, value strings.Builder
		pick := func() string { return literals[random.IntN(len(literals))] }
		for range random.IntN(9) {
			switch random.IntN(4) {
			case 0:
				like.WriteString("%")
				expression.WriteString(".*")
				value.WriteString(strings.Repeat(pick(), random.IntN(3)))
			case 1:
				like.WriteString("_")
				expression.WriteString(".")
				value.WriteString(pick())
			default:
				piece := pick()
				if strings.ContainsAny(piece, "%_!") {
					like.WriteString("!")
				}
				like.WriteString(piece)
				expression.WriteString(piece)
				if random.IntN(8) == 0 {
					piece = strings.Repeat(pick(), random.IntN(2))
				}
				value.WriteString(piece)
			}
		}
		compiled, _ := compilePattern(like.String(), '!', new(allowance).take)
		want := regexp.MustCompile("(?s)^" + expression.String() + "$").MatchString(value.String())
		if got := compiled.matches(value.String()); got != want {
			t.Fatalf("%q LIKE %q: got %v", &value, &like, got)
		}
		outcomes[want]++
	}
	if outcomes[true] < 500 || outcomes[false] < 500 {
		t.Errorf("the cases are lopsided: %v", outcomes)
	}
}

func TestLikeEdges(t *testing.T) {
	gap := func(piece string) string { return strings.Repeat(piece, MaxWildcardSpan-2) }
	long := strings.Repeat("a", 1000)
	for _, c := range []struct {
		like, value string
		want        bool
	}{
		{"ab%ba", "aba", false},
		{"%ab%ab%", "aba", false},
		{"%__%", "é", false},
		{"a!b!", "a!b!", true},
		{"_", "\xff", true},
		{"%\uFFFD", "\xff", false},
		{"%x" + gap("_") + "y%", "xx" + gap("é") + "y.", true},
		{"%x" + gap("_") + "y%", "x." + gap("é") + "y.", false},
		{"%" + gap("__") + "x" + gap("__") + "%", gap("aa") + "x" + gap("aa"), true},
		{"x" + gap("__") + "y%", "x" + gap("aa") + "y", true},
		{"%" + long + "b%", long + long + "b", true},
		{"%" + long + "b%", long[1:] + "b", false},
	} {
		compiled, ok := compilePattern(c.like, '!', new(allowance).take)
		if !ok || compiled.matches(c.value) != c.want {
			t.Errorf("%s LIKE %s: want %v", excerpt(c.value), excerpt(c.like), c.want)
		}
	}
}

// BenchmarkLike runs the patterns that are worst for backtracking. Their rate must not fall with the value's length.
func BenchmarkLike(b *testing.B) {
	for _, c := range []struct{ name, like string }{
		{"many parts", strings.Repeat("%a", 200) + "%b%"},
		{"long part", "%" + strings.Repeat("a", 500) + "b%"},
		{"wildcards", "%" + strings.Repeat("a_", 127) + "b%"},
	} {
		compiled := mustCompile(b, "a LIKE '"+c.like+"'")
		for _, size := range []int{1 << 12, 1 << 18} {
			source := Properties{"a": String(strings.Repeat("a", size))}
			b.Run(c.name+"/"+strconv.Itoa(size), func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					if compiled.Evaluate(source) != NoMatch {
						b.Fatal("matched")
					}
				}
			})
		}
	}
}
