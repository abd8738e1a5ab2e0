package lbsync

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Go cannot list the types that implement an interface, so this reads the planner's source.
func TestEachKindOfStepHasARowOfTraits(t *testing.T) {
	paths, err := filepath.Glob("../plan/*.go")
	if err != nil {
		t.Fatal(err)
	}
	var kinds, rows []string
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			if method, ok := declaration.(*ast.FuncDecl); ok && method.Recv != nil && method.Name.Name == "subject" {
				kinds = append(kinds, types.ExprString(method.Recv.List[0].Type))
			}
		}
	}
	for kind := range traitsByKind {
		rows = append(rows, kind.Name())
	}
	slices.Sort(kinds)
	slices.Sort(rows)
	if diff := cmp.Diff(kinds, rows); diff != "" {
		t.Errorf("traitsByKind needs one row for each kind of step (-kinds +rows):\n%s", diff)
	}
}
