package filter

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
)

type tableCase struct {
	dialect, text, result string
	properties            Properties
}

func readCases(tb testing.TB) []tableCase {
	tb.Helper()
	data, err := os.ReadFile("testdata/cases.tsv")
	if err != nil {
		tb.Fatal(err)
	}
	var cases []tableCase
	for line := range strings.Lines(string(data)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		columns := strings.Split(line, "\t")
		if len(columns) != 5 {
			tb.Fatalf("row %q has %d columns, want 5", line, len(columns))
		}
		cases = append(cases, tableCase{columns[0], columns[1], columns[3], jsonProperties(tb, columns[2])})
	}
	if len(cases) == 0 {
		tb.Fatal("the table has no rows")
	}
	return cases
}

func jsonProperties(tb testing.TB, text string) Properties {
	tb.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var decoded map[string]any
	if err := decoder.Decode(&decoded); err != nil {
		tb.Fatalf("properties %s: %v", text, err)
	}
	properties := Properties{}
	for name, value := range decoded {
		switch value := value.(type) {
		case string:
			properties[name] = String(value)
		case bool:
			properties[name] = Boolean(value)
		case json.Number:
			if integer, err := value.Int64(); err == nil {
				properties[name] = Integer(integer)
			} else if float, err := value.Float64(); err == nil {
				properties[name] = Float(float)
			}
		default:
			properties[name] = Opaque()
		}
	}
	return properties
}

func mustCompile(tb testing.TB, text string) *Filter {
	tb.Helper()
	compiled, err := Compile(text, "jms")
	if err != nil {
		tb.Fatalf("%s: %v", excerpt(text), err)
	}
	return compiled
}

func indexResult(f *Filter, source Source) Result {
	var index Index[int]
	index.Add(1, f)
	found := NoMatch
	index.Match(source, Unlimited, func(_ int, result Result) { found = result })
	return found
}

func TestTableOfCases(t *testing.T) {
	for _, c := range readCases(t) {
		t.Run(c.dialect+":"+c.text, func(t *testing.T) {
			compiled, err := Compile(c.text, c.dialect)
			if c.result == "refused" {
				if mistake := new(Error); !errors.As(err, &mistake) {
					t.Fatalf("got error %v, want a refusal", err)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			for way, result := range map[string]Result{
				"by default dialect": compiled.Evaluate(c.properties),
				"by prefix":          mustCompile(t, c.dialect+":"+c.text).Evaluate(c.properties),
				"from stored text":   mustCompile(t, compiled.String()).Evaluate(c.properties),
				"through the index":  indexResult(compiled, c.properties),
			} {
				if (result == Match) != (c.result == "match") {
					t.Errorf("%s on %v: got %v, want %s", way, c.properties, result, c.result)
				}
			}
			if allocations := testing.AllocsPerRun(5, func() { compiled.Evaluate(c.properties) }); allocations != 0 {
				t.Errorf("evaluation allocates %v times", allocations)
			}
		})
	}
}
