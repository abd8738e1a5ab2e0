package yamlfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"robotlb/internal/notice"
)

// Document is one YAML document or JSON value of a file, not yet parsed. Its errors count lines from the start
// of the file, and leave the file and the document for the caller to name.
type Document struct {
	Text   string
	IsJSON bool

	// Both count from 1.
	number, line int
	// err is the syntax error that ended a stream of JSON values.
	err error
}

// Place says where the document is in its file.
func (d Document) Place() string { return fmt.Sprintf("document %d (line %d)", d.number, d.line) }

// The YAML parser reads JSON, except for some tabs and the escaped slash.
var jsonAsYAML = strings.NewReplacer("\t", " ", `\\`, `\\`, `\/`, "/")

// Nodes parses the document, and returns its size with each alias counted as what it stands for. That is at
// most limit, so following the aliases ends, and takes time in proportion to limit.
func (d Document) Nodes(limit int) (root *yaml.Node, size int, err error) {
	if d.err != nil {
		return nil, 0, d.err
	}
	if len(d.Text) > limit {
		return nil, 0, tooLarge(limit)
	}
	if d.IsJSON {
		d.Text = jsonAsYAML.Replace(d.Text)
	}
	if root, err = parse(d, onlyRoot); err != nil {
		return nil, 0, err
	}
	w := walk{offset: d.line - 1, size: len(d.Text), limit: limit, anchors: map[*yaml.Node]int{}}
	_, err = w.visit(root)
	return root, w.size, err
}

// JSON converts as kubectl does, so that an unquoted yes is a boolean. Size and limit are as for Nodes,
// but JSON needs no parsing, and so has no limit.
func (d Document) JSON(limit int) (object json.RawMessage, size int, err error) {
	if d.IsJSON {
		return json.RawMessage(d.Text), len(d.Text), nil
	}
	// The converter expands aliases, so their size must be known first.
	root, size, err := d.Nodes(limit)
	if err != nil {
		return nil, 0, err
	}
	if err := checkSeparated(root); err != nil {
		return nil, 0, err
	}
	object, err = parse(d, func(text string) ([]byte, error) { return kubeyaml.YAMLToJSON([]byte(text)) })
	return object, size, err
}

// onlyRoot reads on to the end, where a plain Unmarshal would drop whatever follows a closing brace.
func onlyRoot(text string) (*yaml.Node, error) {
	var document, next yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}
	if err := decoder.Decode(&next); !errors.Is(err, io.EOF) {
		return nil, cmp.Or(err, errors.New("a second document begins without a line of ---"))
	}
	return document.Content[0], nil
}

// parse runs a parser, and adds the likely fix to its error.
func parse[T any](d Document, parser func(string) (T, error)) (T, error) {
	parsed, err := parser(d.Text)
	if err == nil {
		return parsed, nil
	}
	// With the lines before it left blank, the parser counts lines as an editor does.
	text := strings.Repeat("\n", d.line-1) + d.Text
	_, inPlace := parser(text)
	cause := notice.Escape(notice.Cut(cmp.Or(inPlace, err).Error(), 200))
	for _, hint := range hints {
		if at := hint.sign.FindStringIndex(text); at != nil {
			return parsed, fmt.Errorf("invalid %s; line %d %s", cause, strings.Count(text[:at[0]], "\n")+1, hint.fix)
		}
	}
	return parsed, fmt.Errorf("invalid %s; check the indentation, brackets and quotes", cause)
}

// hints are common causes of a syntax error that the parser's own message does not reveal.
var hints = []struct {
	sign *regexp.Regexp
	fix  string
}{
	{regexp.MustCompile(`[^\P{Cc}\t\n]`), "has a control character: save the file as plain text in UTF-8"},
	{regexp.MustCompile("(?m)^```"), "has a Markdown fence (```): remove it"},
	{regexp.MustCompile(`\x{A0}`), "has no-break spaces, as text copied from a web page may: replace them by spaces"},
	{regexp.MustCompile(`{{`), "looks like a template: pass the output of helm template"},
	{regexp.MustCompile(`(?m)^[ \t]*//`), "has a // comment, which neither JSON nor YAML allows"},
	{regexp.MustCompile(`(?m)^ *\t`), "has a tab: indent with spaces"},
	{regexp.MustCompile(`(?m)(\[|[,:-] ) *\*`), "has a value that begins with *: put it in quotes, unless it is an alias"},
}

// walk gives each node its line in the file, and adds up the size of the aliases without expanding them.
type walk struct {
	offset, size, limit int
	anchors             map[*yaml.Node]int
}

func (w *walk) visit(node *yaml.Node) (size int, err error) {
	node.Line += w.offset
	if node.Kind == yaml.AliasNode {
		size, complete := w.anchors[node.Alias]
		if !complete {
			return 0, fmt.Errorf("the alias on line %d is inside its own anchor; write the value out", node.Line)
		}
		if w.size += size; w.size > w.limit {
			return 0, fmt.Errorf("with the aliases (*name) up to line %d written out, %w; use fewer", node.Line, tooLarge(w.limit))
		}
		return size, nil
	}
	size = len(node.Value) + 1
	for _, child := range node.Content {
		childSize, err := w.visit(child)
		if err != nil {
			return 0, err
		}
		size += childSize
	}
	if node.Anchor != "" {
		w.anchors[node] = size
	}
	return size, nil
}

// checkSeparated rejects two objects in one document, of which the converter would keep only the last.
func checkSeparated(root *yaml.Node) error {
	if root.Kind != yaml.MappingNode {
		return nil
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(root.Content, 2) {
		key := pair[0]
		if seen[key.Value] {
			return fmt.Errorf("%s comes a second time on line %d; put a line of --- between two objects", notice.Quote(key.Value), key.Line)
		}
		seen[key.Value] = true
	}
	return nil
}
