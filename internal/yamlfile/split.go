package yamlfile

import (
	"encoding/json"
	"fmt"
	"iter"
	"strings"
)

// Documents yields the documents that are not empty one by one, so that the caller can stop at the first that
// is wrong or too many. The parsers' own streams would not do: they build a document before its size is known,
// and take either YAML or JSON values in a row, but not both.
func Documents(data []byte) (iter.Seq[Document], error) {
	text, err := decode(data)
	if err != nil {
		return nil, err
	}
	return func(yield func(Document) bool) {
		number := 0
		for part := range splitYAML(text) {
			for doc := range splitJSON(part) {
				number++
				if doc.number = number; !yield(doc) {
					return
				}
			}
		}
	}, nil
}

// splitYAML cuts at the markers, which YAML allows nowhere else at the start of a line.
func splitYAML(text string) iter.Seq[Document] {
	return func(yield func(Document) bool) {
		start, startLine, offset, number := -1, 0, 0, 0
		for line := range strings.Lines(text) {
			number++
			content, isMarker := cutMarker(line)
			if isMarker && start >= 0 {
				if !yield(Document{line: startLine, Text: text[start:offset]}) {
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
			yield(Document{line: startLine, Text: text[start:]})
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
func splitJSON(part Document) iter.Seq[Document] {
	return func(yield func(Document) bool) {
		if !strings.ContainsAny(strings.TrimSpace(part.Text)[:1], "{[") {
			yield(part)
			return
		}
		decoder := json.NewDecoder(strings.NewReader(part.Text))
		for line, counted, first := part.line, 0, true; ; first = false {
			start := len(part.Text) - len(strings.TrimLeft(part.Text[decoder.InputOffset():], " \t\n"))
			line, counted = line+strings.Count(part.Text[counted:start], "\n"), start
			err := decoder.Decode(&skipped{})
			switch {
			case err == nil:
				if yield(Document{line: line, Text: part.Text[start:decoder.InputOffset()], IsJSON: true}) {
					continue
				}
			case first:
				yield(part)
			case !onlyComments(part.Text[start:]):
				yield(Document{line: line, err: fmt.Errorf("invalid JSON: %w", err)})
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
