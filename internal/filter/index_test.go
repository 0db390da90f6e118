package filter

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// generator draws filters and messages from a few names and values that are easy to confuse.
type generator struct{ *rand.Rand }

var (
	someNames   = []string{"a", "b", "TAGS"}
	someStrings = []string{"'x'", "'y'", "''", "'1'", "'01'", "'1.0'", "'true'", "'9007199254740993'"}
	someOthers  = []string{"0", "-0.0", "1", "1.0", "2.5", "TRUE", "FALSE", "9007199254740992", "9007199254740993", "9007199254740992.0"}
	someValues  = []Value{
		{}, Opaque(), Boolean(true), Boolean(false), Integer(0), Integer(1), Integer(1 << 53), Integer(1<<53 + 1),
		Float(math.Copysign(0, -1)), Float(1), Float(2.5), Float(1 << 53), Float(math.NaN()),
		String("x"), String("y"), String(""), String("1"), String("01"), String("1.0"), String("2.5"), String("TRUE"), String("9007199254740993"),
	}
)

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// indexedTerm returns a term that the index can look up.
func (g generator) indexedTerm() string {
	name, value := g.pick(someNames...), g.pick(g.pick(someStrings...), g.pick(someOthers...))
	return g.pick(name+" = "+value, value+" = "+name, name+" IN ("+g.pick(someStrings...)+", "+g.pick(someStrings...)+")", name)
}

func (g generator) condition(depth int) string {
	switch choice := g.IntN(10); {
	case depth > 0 && choice < 5:
		return "(" + g.condition(depth-1) + g.pick(" AND ", " OR ") + g.condition(depth-1) + g.pick(" AND ", " OR ") + g.condition(0) + ")"
	case depth > 0 && choice == 5:
		return "NOT " + g.condition(depth-1)
	case choice == 6:
		return g.pick(someNames...) + g.pick(" > 0", " <> 1", " IS NULL", " NOT IN ('x')", " LIKE '1%'", " = b", " + 0 = 1")
	default:
		return g.indexedTerm()
	}
}

func (g generator) filter() string {
	if g.IntN(10) == 0 {
		return g.pick("", "tag:*", "tag:x", "tag:y || 1")
	}
	return g.pick("jms:", "sql92:", "convert_string_expressions:") + g.condition(g.IntN(3))
}

func (g generator) message() Properties {
	properties := Properties{}
	for _, name := range someNames {
		properties[name] = someValues[g.IntN(len(someValues))]
	}
	return properties
}

func TestIndexAgreesWithPlainEvaluation(t *testing.T) {
	seen := map[Result]int{}
	for seed := range uint64(20) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		var index, twin Index[int]
		filters := map[int]*Filter{}
		for range 600 {
			item := g.IntN(60)
			if g.IntN(4) == 0 {
				delete(filters, item)
				index.Remove(item)
				twin.Remove(item)
			} else {
				filters[item] = mustCompile(t, g.filter())
				index.Add(item, filters[item])
				twin.Add(item, mustCompile(t, filters[item].String()))
			}
			source := g.message()
			var order, twinOrder []int
			visited := map[int]Result{}
			index.Match(source, Unlimited, func(item int, result Result) { order, visited[item] = append(order, item), result })
			twin.Match(source, Unlimited, func(item int, _ Result) { twinOrder = append(twinOrder, item) })
			if len(order) != len(visited) || !slices.Equal(order, twinOrder) || index.Len() != len(filters) {
				t.Fatalf("seed %d: visited %v and %v, with %d items of %d", seed, order, twinOrder, index.Len(), len(filters))
			}
			for item, f := range filters {
				got, reported := visited[item]
				want := f.Evaluate(source)
				if reported && (got != want || got == NoMatch) || !reported && want == Match {
					t.Fatalf("seed %d: %s on %v: the index gave %v, evaluation %v", seed, f, source, got, want)
				}
				delete(visited, item)
				seen[got]++
			}
			if len(visited) > 0 {
				t.Fatalf("seed %d: visited the removed items %v", seed, visited)
			}
		}
		for item := range maps.Keys(filters) {
			index.Remove(item)
		}
		if left := len(index.columns) + len(index.byName) + len(index.uncovered) + len(index.postings.runs) + index.Len(); left != 0 {
			t.Fatalf("seed %d: an emptied index still holds %d things", seed, left)
		}
	}
	if seen[Match] < 1000 || seen[NoMatch] < 1000 || seen[Failed] < 1000 {
		t.Errorf("the cases are lopsided: %v", seen)
	}
}

func TestIndexReportsEveryFailureOfItsOwnTerms(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 0))}
	for range 5000 {
		f, source := mustCompile(t, "sql92:"+g.indexedTerm()+g.pick("", " OR "+g.indexedTerm())), g.message()
		if got, want := indexResult(f, source), f.Evaluate(source); got != want {
			t.Fatalf("%s on %v: the index gave %v, evaluation %v", f, source, got, want)
		}
	}
}

func TestIndexSkipsFailuresOfFiltersThatCannotMatch(t *testing.T) {
	f := mustCompile(t, "sql92: amount > 10 AND region = 'r1'")
	for region, want := range map[string]Result{"r1": Failed, "r2": NoMatch} {
		if got := indexResult(f, Properties{"amount": String("many"), "region": String(region)}); got != want {
			t.Errorf("region %s: got %v, want %v", region, got, want)
		}
	}
}

// shapes are families of filters of which one member matches shapeMessage.
var shapes = []struct{ name, format string }{
	{"equality", "region = 'r%d' AND amount > 10"},
	{"shared term first", "type = 'order' AND region = 'r%d'"},
	{"shared term last", "region = 'r%d' AND type IN ('order', 'refund') AND rush"},
	{"in", "region IN ('r%[1]d', 's%[1]d')"},
	{"or", "region = 's%[1]d' OR (type = 'order' AND id = %[1]d)"},
	{"large integers", "serial = 9000000000000%06d"},
	{"sql92 number", "sql92: code IS NOT NULL AND code = %d"},
	{"sql92 quoted number", "sql92: id = '%d'"},
	{"tags", "tag: r%[1]d || s%[1]d"},
}

var shapeMessage = Properties{
	"type": String("order"), "region": String("r17"), "TAGS": String("r17"), "amount": Integer(20),
	"id": Integer(17), "code": String("17"), "serial": Integer(9000000000000000017), "rush": Boolean(true),
}

// shapeIndex holds the matching member, 17, among count members.
func shapeIndex(tb testing.TB, format string, count int) *Index[int] {
	tb.Helper()
	index := new(Index[int])
	for item := range count {
		if count == 1 {
			item = 17
		}
		index.Add(item, mustCompile(tb, fmt.Sprintf(format, item)))
	}
	return index
}

func TestIndexWorkFollowsMatches(t *testing.T) {
	for _, shape := range shapes {
		index := shapeIndex(t, shape.format, 10_000)
		source := &recordingSource{Properties: shapeMessage}
		var matched []int
		index.Match(source, Unlimited, func(item int, _ Result) { matched = append(matched, item) })
		if !slices.Equal(matched, []int{17}) || len(source.names) > 12 {
			t.Errorf("%s: matched %v after %d lookups", shape.name, matched, len(source.names))
		}
		visits := 0
		if allocations := testing.AllocsPerRun(10, func() { index.Match(shapeMessage, Unlimited, func(int, Result) { visits++ }) }); allocations != 0 {
			t.Errorf("%s: matching allocates %v times", shape.name, allocations)
		}
	}
}

func BenchmarkIndexMatch(b *testing.B) {
	for _, shape := range shapes {
		for _, count := range []int{1, 10_000} {
			b.Run(shape.name+"/"+strconv.Itoa(count), func(b *testing.B) {
				index, visits := shapeIndex(b, shape.format, count), 0
				b.ReportAllocs()
				for b.Loop() {
					index.Match(shapeMessage, Unlimited, func(int, Result) { visits++ })
				}
				if visits != b.N {
					b.Fatalf("%d visits for %d messages", visits, b.N)
				}
			})
		}
	}
}

func BenchmarkIndexAddRemove(b *testing.B) {
	for _, count := range []int{1, 10_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			index, f := shapeIndex(b, "type = 'order' AND amount > %d", count), mustCompile(b, "type = 'order'")
			for b.Loop() {
				index.Add(-1, f)
				index.Remove(-1)
			}
		})
	}
}
