package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	yamlnodes "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/yaml"

	"robotlb/internal/notice"
)

// decodeText returns UTF-8 with plain line ends and no byte-order marks.
func decodeText(raw []byte) (string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil || bytes.IndexByte(decoded, 0) >= 0 {
		return "", errors.New("it is not text in UTF-8, or in UTF-16 with a byte-order mark; save it as UTF-8")
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	// Concatenated files can have byte-order marks in the middle.
	text = strings.TrimPrefix(strings.ReplaceAll(text, "\n\uFEFF", "\n"), "\uFEFF")
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) {
			return "", fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", number)
		}
	}
	return text, nil
}

// document is one part of a file. Empty ones are left out, and not counted.
type document struct {
	// line is where its text begins in the file, counted from 1.
	line   int
	text   string
	isJSON bool
	// err is the syntax error that ended a stream of JSON values.
	err error
}

// split yields the documents one by one, so that the reader can stop at the first that is wrong or too many.
func split(text string) iter.Seq[document] {
	return func(yield func(document) bool) {
		for part := range splitYAML(text) {
			for doc := range splitJSON(part) {
				if !yield(doc) {
					return
				}
			}
		}
	}
}

// splitYAML cuts at the markers, which YAML allows nowhere else at the start of a line.
func splitYAML(text string) iter.Seq[document] {
	return func(yield func(document) bool) {
		start, startLine, offset, number := -1, 0, 0, 0
		for line := range strings.Lines(text) {
			number++
			content, isMarker := cutMarker(line)
			if isMarker && start >= 0 {
				if !yield(document{line: startLine, text: text[start:offset]}) {
					return
				}
				start = -1
			}
			if trimmed := strings.TrimSpace(content); start < 0 && trimmed != "" && trimmed[0] != '#' && content[0] != '%' {
				start, startLine = offset+len(line)-len(content), number
			}
			offset += len(line)
		}
		if start >= 0 {
			yield(document{line: startLine, text: text[start:]})
		}
	}
}

func cutMarker(line string) (rest string, isMarker bool) {
	for _, marker := range []string{"---", "..."} {
		if rest, found := strings.CutPrefix(line, marker); found && (rest == "" || strings.ContainsAny(rest[:1], " \t\n")) {
			return rest, true
		}
	}
	return line, false
}

// splitJSON yields one or more JSON values, as jq prints them. A part that does not begin with one is
// left whole for the YAML parser, whose flow style begins with a brace too.
func splitJSON(part document) iter.Seq[document] {
	return func(yield func(document) bool) {
		if !strings.ContainsAny(strings.TrimSpace(part.text)[:1], "{[") {
			yield(part)
			return
		}
		decoder := json.NewDecoder(strings.NewReader(part.text))
		for line, counted, first := part.line, 0, true; ; first = false {
			start := len(part.text) - len(strings.TrimLeft(part.text[decoder.InputOffset():], " \t\n"))
			line, counted = line+strings.Count(part.text[counted:start], "\n"), start
			err := decoder.Decode(&skipped{})
			switch {
			case err == nil:
				if yield(document{line: line, text: part.text[start:decoder.InputOffset()], isJSON: true}) {
					continue
				}
			case first:
				yield(part)
			case !onlyComments(part.text[start:]):
				yield(document{line: line, err: fmt.Errorf("invalid JSON: %w", err)})
			}
			return
		}
	}
}

// skipped takes any JSON value without copying it.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

func onlyComments(text string) bool {
	for range splitYAML(text) {
		return false
	}
	return true
}

// toJSON converts as kubectl does, so that an unquoted yes is a boolean here too.
// The bytes that expanding aliases adds to the text are subtracted from room.
func (d document) toJSON(room *int) (json.RawMessage, error) {
	if d.isJSON || d.err != nil {
		return json.RawMessage(d.text), d.err
	}
	if len(d.text) > MaxDocument {
		return nil, fmt.Errorf("it is larger than %d MiB; split it, or pass it as JSON", MaxDocument>>20)
	}
	if estimateYAMLValues(d.text) > maxDocumentValues {
		return nil, fmt.Errorf("it has more than %d lines and values; split it, or pass it as JSON", maxDocumentValues)
	}
	// Nodes keep aliases as references, so their size is known before they are expanded.
	root, err := parseNodes(d.text)
	if err != nil {
		return nil, d.syntaxError(err)
	}
	size := expandedSize(root, map[*yamlnodes.Node]int{})
	if size > MaxDocument {
		return nil, fmt.Errorf("its aliases (*name) expand to more than %d MiB; write the values out", MaxDocument>>20)
	}
	if *room -= max(size-len(d.text), 0); *room < 0 {
		return nil, errTooLarge
	}
	if err := d.checkSeparated(root); err != nil {
		return nil, err
	}
	object, err := yaml.YAMLToJSON([]byte(d.text))
	if err != nil {
		return nil, d.syntaxError(err)
	}
	return object, nil
}

// parseNodes reads on to the end, where a plain Unmarshal would drop whatever follows a closing brace.
func parseNodes(text string) (*yamlnodes.Node, error) {
	var root, next yamlnodes.Node
	decoder := yamlnodes.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(&root); err != nil {
		return nil, err
	}
	if err := decoder.Decode(&next); !errors.Is(err, io.EOF) {
		return nil, cmp.Or(err, errors.New("a second document begins without a line of ---"))
	}
	return &root, nil
}

// syntaxError counts lines from the start of the file, not of the document.
func (d document) syntaxError(err error) error {
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	var line int
	if _, scanErr := fmt.Sscanf(cause, "line %d:", &line); scanErr == nil {
		_, rest, _ := strings.Cut(cause, ":")
		cause = fmt.Sprintf("near line %d:%s", d.line+line-1, rest)
	}
	cause = notice.Cut(cause, 200)
	if i := slices.IndexFunc(syntaxHints, func(s syntaxHint) bool { return s.sign.MatchString(d.text) }); i >= 0 {
		cause += "; " + syntaxHints[i].fix
	}
	return fmt.Errorf("invalid YAML: %s", cause)
}

// syntaxHint is a common cause of a syntax error that the parser's own message does not reveal.
type syntaxHint struct {
	sign *regexp.Regexp
	fix  string
}

var syntaxHints = []syntaxHint{
	{regexp.MustCompile("(?m)^```"), "remove the Markdown fence (```)"},
	{regexp.MustCompile(`\x{A0}`), "it holds no-break spaces, as text copied from a web page may; replace them by spaces"},
	{regexp.MustCompile(`{{`), "if this is a template, pass the output of helm template"},
	{regexp.MustCompile(`(?m)^\s*//`), "neither JSON nor YAML has // comments"},
	{regexp.MustCompile(`(?m)^ *\t`), "indent with spaces, not tabs"},
}

// expandedSize is the length of a node with its aliases written out, or just past MaxDocument.
func expandedSize(node *yamlnodes.Node, anchors map[*yamlnodes.Node]int) int {
	const tooLarge = MaxDocument + 1
	if node.Alias != nil {
		if size, finished := anchors[node.Alias]; finished {
			return size
		}
		// The alias is inside its own anchor.
		return tooLarge
	}
	size := len(node.Value) + 1
	for _, child := range node.Content {
		size = min(size+expandedSize(child, anchors), tooLarge)
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size
}

// checkSeparated rejects two objects in one document, of which the converter would keep only the last.
func (d document) checkSeparated(root *yamlnodes.Node) error {
	if len(root.Content) == 0 || root.Content[0].Kind != yamlnodes.MappingNode {
		return nil
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(root.Content[0].Content, 2) {
		key := pair[0]
		if seen[key.Value] {
			return fmt.Errorf("%s comes a second time on line %d; put a line of --- between two objects", notice.Quote(key.Value), d.line+key.Line-1)
		}
		seen[key.Value] = true
	}
	return nil
}
