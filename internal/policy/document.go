package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"robotlb/internal/notice"
)

// MaxBytes limits a policy, with each YAML alias counted as the text that it stands for. A ConfigMap
// holds no more.
const MaxBytes = 1 << 20

// document returns the root of the only YAML document, or nil if there is none.
func document(data []byte) (*yaml.Node, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("the policy is larger than %d MiB; cover more namespaces per rule, with a glob or a selector", MaxBytes>>20)
	}
	text := normalize(data)
	if err := checkCharacters(text); err != nil {
		return nil, err
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(text, err)
		case isNull(next.Content[0]):
			continue
		case root != nil:
			return nil, errorAt(&next, "a second document begins; put all rules in one list")
		}
		root = next.Content[0]
		aliases := aliasBudget{room: MaxBytes - len(data), sizes: map[*yaml.Node]int{}}
		if _, err := aliases.measure(root); err != nil {
			return nil, err
		}
	}
}

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// The YAML parser reads JSON, except for some tabs and the escaped slash.
	jsonAsYAML = strings.NewReplacer("\t", " ", `\\`, `\\`, `\/`, "/")
)

func normalize(data []byte) string {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	text := lineEnds.Replace(string(data))
	if json.Valid(data) {
		return jsonAsYAML.Replace(text)
	}
	return text
}

// checkCharacters rejects what the YAML parser would reject without naming a line.
func checkCharacters(text string) error {
	unreadable := func(r rune) bool {
		return unicode.IsControl(r) && r != '\t' && r != '\n' || r == '\uFFFE' || r == '\uFFFF'
	}
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) || strings.ContainsFunc(line, unreadable) {
			return fmt.Errorf("line %d: it is not UTF-8, or holds a control character; save the file as plain text in UTF-8", number)
		}
	}
	return nil
}

var (
	// bareStar finds a value such as *.example.com, which YAML reads as an alias.
	bareStar      = regexp.MustCompile(`(^|[\s\[,])\*`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	linePrefix    = regexp.MustCompile(`^line (\d+): `)
)

func syntaxError(text string, err error) error {
	// The parser names no line for an error in the first, nor for an unknown anchor.
	line, cause := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	if prefix := linePrefix.FindString(cause); prefix != "" {
		_, _ = fmt.Sscanf(prefix, "line %d", &line) // The pattern has matched the digits.
		cause = cause[len(prefix):]
	}
	anchor := unknownAnchor.FindStringSubmatch(cause)
	if anchor != nil {
		before, _, _ := strings.Cut(text, "*"+anchor[1])
		line = strings.Count(before, "\n") + 1
	}
	fix := "check the indentation, brackets and quotes from this line on"
	switch {
	case anchor != nil || strings.Contains(cause, "alphabetic or numeric") && bareStar.MatchString(text):
		fix = "put a value that begins with * in quotes"
	case strings.Contains(text, "\n\t"):
		fix = "indent with spaces, not tabs"
	}
	return fmt.Errorf("line %d: invalid YAML: %s; %s", line, notice.Escape(notice.Cut(cause, 200)), fix)
}

// aliasBudget charges aliases for their expanded size without expanding them. Once a document has
// passed, following its aliases ends, and takes time in proportion to MaxBytes at most.
type aliasBudget struct {
	room  int
	sizes map[*yaml.Node]int
}

func (b *aliasBudget) measure(node *yaml.Node) (int, error) {
	if node.Kind == yaml.AliasNode {
		size, complete := b.sizes[node.Alias]
		if !complete {
			return 0, errorAt(node, "the alias %s is inside its own anchor, or refers to another document; write the value out", notice.Quote("*"+node.Value))
		}
		if b.room -= size; b.room < 0 {
			return 0, errorAt(node, "with its aliases (*name) written out, the policy is larger than %d MiB; use fewer", MaxBytes>>20)
		}
		return size, nil
	}
	total := len(node.Value) + 1
	for _, child := range node.Content {
		size, err := b.measure(child)
		if err != nil {
			return 0, err
		}
		total += size
	}
	if node.Anchor != "" {
		b.sizes[node] = total
	}
	return total, nil
}
