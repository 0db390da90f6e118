// Package style checks the rules of the Go source that the linters cannot.
package style

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// covered are the directories, with all below them, whose headers are checked.
var covered = []string{
	"internal/admin",
	"internal/amqp",
	"internal/auth",
	"internal/broker",
	"internal/budget",
	"internal/config",
	"internal/core",
	"internal/engine",
	"internal/filter",
	"internal/frontend",
	"internal/gateway",
	"internal/listener",
	"internal/load",
	"internal/message",
	"internal/offline",
	"internal/ordered",
	"internal/policy",
	"internal/pool",
	"internal/queue",
	"internal/record",
	"internal/rocketmq",
	"internal/route",
	"internal/stomp",
	"internal/topology",
	"internal/transport",
}

// A reader takes the header of an if or a switch for its condition, and misses any other step there.
func TestAHeaderDeclaresOnlyWhatItsConditionTests(t *testing.T) {
	t.Chdir("../..")
	files := token.NewFileSet()
	for _, directory := range covered {
		err := filepath.WalkDir(directory, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") {
				return err
			}
			file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			for _, step := range hiddenSteps(file) {
				t.Errorf("%s: make this step a statement of its own", files.Position(step.Pos()))
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestWhichHeadersHideAStep(t *testing.T) {
	for statement, hides := range map[string]bool{
		"if err := f(); err != nil {}":        false,
		"if _, err = f(); err != nil {}":      false,
		"if value, found := m[k]; found {}":   false,
		"if a, b := f(), g(); a < b {}":       false,
		"switch n := f(); { case n > 0: }":    false,
		"switch v := f(); v.(type) {}":        false,
		"if f(); done {}":                     true,
		"if n++; n > 1 {}":                    true,
		"if n += 2; n > 1 {}":                 true,
		"if a.b = c; a.b {}":                  true,
		"if value, err = f(); err != nil {}":  true,
		"if n := f(); a.n {}":                 true,
		"if a, b := f(), g(); a {}":           true,
		"if a {} else if f(); b {}":           true,
		"switch n := f(); kind { case 1: n }": true,
		"switch f(); v := value.(type) {}":    true,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", fmt.Sprintf("package p; func _() { %s }", statement), 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(hiddenSteps(file)) > 0; got != hides {
			t.Errorf("%s: hides a step: got %t, want %t", statement, got, hides)
		}
	}
}

// hiddenSteps returns the statements in headers that do more than feed the condition.
func hiddenSteps(file *ast.File) (steps []ast.Stmt) {
	for node := range ast.Preorder(file) {
		step, conditions := headerOf(node)
		if step != nil && !feeds(step, variablesIn(conditions)) {
			steps = append(steps, step)
		}
	}
	return steps
}

// headerOf returns the statement in the header of an if or a switch, or nil, and what is tested after it.
func headerOf(node ast.Node) (step ast.Stmt, conditions []ast.Node) {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Init, []ast.Node{node.Cond}
	case *ast.TypeSwitchStmt:
		return node.Init, []ast.Node{node.Assign}
	case *ast.SwitchStmt:
		if node.Tag != nil {
			conditions = append(conditions, node.Tag)
		}
		for _, clause := range node.Body.List {
			for _, each := range clause.(*ast.CaseClause).List {
				conditions = append(conditions, each)
			}
		}
		return node.Init, conditions
	}
	return nil, nil
}

// variablesIn returns the names that the nodes use, other than those of fields and methods.
func variablesIn(nodes []ast.Node) map[string]bool {
	names := map[string]bool{}
	var visit func(ast.Node) bool
	visit = func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Ident:
			names[node.Name] = true
		case *ast.SelectorExpr:
			ast.Inspect(node.X, visit)
			return false
		}
		return true
	}
	for _, each := range nodes {
		ast.Inspect(each, visit)
	}
	return names
}

// feeds reports whether a step only sets variables that are tested. A declaration
// may also take the other results of the call that it tests, as in "value, found :=".
func feeds(step ast.Stmt, tested map[string]bool) bool {
	assignment, is := step.(*ast.AssignStmt)
	if !is || (assignment.Tok != token.DEFINE && assignment.Tok != token.ASSIGN) {
		return false
	}
	var used []bool
	for _, target := range assignment.Lhs {
		variable, is := target.(*ast.Ident)
		if !is {
			return false
		}
		if variable.Name != "_" {
			used = append(used, tested[variable.Name])
		}
	}
	if assignment.Tok == token.DEFINE && len(assignment.Rhs) == 1 {
		return slices.Contains(used, true)
	}
	return len(used) > 0 && !slices.Contains(used, false)
}
