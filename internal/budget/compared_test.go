package budget_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/budget"
)

// A kind that no test compares with the heap could be charged anything.
func TestEveryKindOfMemoryIsComparedWithTheHeap(t *testing.T) {
	comparison := regexp.MustCompile(`budgettest\.Compare\(.*, budget\.(\w+),`)
	source, compared := os.DirFS(".."), map[string]bool{}
	err := fs.WalkDir(source, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(source, path)
		for _, match := range comparison.FindAllSubmatch(text, -1) {
			compared[strings.ToLower(string(match[1]))] = true
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for kind := range budget.Kinds {
		if !compared[kind.String()] {
			t.Errorf("no test calls budgettest.Compare for %s", kind)
		}
	}
}
