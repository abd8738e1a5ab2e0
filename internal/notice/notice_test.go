package notice_test

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"robotlb/internal/notice"
)

// declaredReasons reads the constants from the source, so that a new one cannot be left out.
func declaredReasons(t *testing.T) []string {
	file, err := parser.ParseFile(token.NewFileSet(), "reasons.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	var reasons []string
	for node := range ast.Preorder(file) {
		spec, isValue := node.(*ast.ValueSpec)
		if !isValue || fmt.Sprint(spec.Type) != "Reason" {
			continue
		}
		name := spec.Names[0].Name
		if value := spec.Values[0].(*ast.BasicLit).Value; value != strconv.Quote(name) {
			t.Errorf("the constant %s has the value %s", name, value)
		}
		reasons = append(reasons, name)
	}
	return reasons
}

func TestReferenceDocumentsEveryReasonOnce(t *testing.T) {
	var documented []string
	for _, entry := range notice.Reference {
		documented = append(documented, string(entry.Reason))
		if entry.Meaning == "" || entry.Fix == "" && entry.Class != notice.Normal && entry.Class != notice.State {
			t.Errorf("%s lacks its meaning or its fix", entry.Reason)
		}
	}
	declared := declaredReasons(t)
	slices.Sort(declared)
	slices.Sort(documented)
	if !slices.Equal(declared, documented) {
		t.Errorf("declared:   %v\ndocumented: %v", declared, documented)
	}
}

func TestFirstDegradingSkipsAdvisoryNotices(t *testing.T) {
	advice := []notice.Notice{{Reason: notice.UnknownAnnotation}, {Reason: notice.PortSkipped}, {Reason: notice.BalancerCreated}}
	if n, found := notice.FirstDegrading(advice); found {
		t.Errorf("%s degrades", n.Reason)
	}
	for _, reason := range []notice.Reason{notice.NoTargets, notice.InvalidAnnotation, notice.CertificatePending} {
		if n, _ := notice.FirstDegrading(append(advice, notice.Notice{Reason: reason}, notice.Notice{Reason: notice.TooManyPorts})); n.Reason != reason {
			t.Errorf("got %q, want %s", n.Reason, reason)
		}
	}
}

func TestFromKeepsTheReasonOfAWrappedProblem(t *testing.T) {
	wrapped := fmt.Errorf("planning: %w", notice.Stop(notice.UnknownType, "no type %s", "lb99"))
	if got, want := notice.From(wrapped), notice.New(notice.UnknownType, "no type lb99"); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := notice.From(errors.New("disk full")); got.Reason != notice.UnexpectedError || !strings.Contains(got.Message, "disk full") {
		t.Errorf("got %v", got)
	}
}

func TestUserTextIsTruncatedAndEscaped(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{notice.Quote("a\n\"b\"\x1b[2J\u202e"), `"a\n\"b\"\x1b[2J\u202e"`},
		{notice.Quote(strings.Repeat("x", 5000)), `"` + strings.Repeat("x", 97) + `..."`},
		{notice.Cut("abcdef", 6), "abcdef"},
		{notice.Cut("abcdefg", 6), "abc..."},
		{notice.List([]string{"a", "b", "c", "d", "e"}), "a, b, c, d, e"},
		{notice.List([]string{"a", "b", "c", "d", "e", "f", "g"}), "a, b, c, d, e and 2 more"},
	} {
		if c.got != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
	for limit := 3; limit < 20; limit++ {
		if cut := notice.Cut(strings.Repeat("€", 10), limit); len(cut) > limit || !utf8.ValidString(cut) {
			t.Errorf("cut to %d bytes: %q", limit, cut)
		}
	}
}
