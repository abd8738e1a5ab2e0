package yamlfile

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// describe gives each document's place, the line of its root and its JSON, or else the first error.
func describe(text string) string {
	documents, err := Documents([]byte(text))
	if err != nil {
		return err.Error()
	}
	var found []string
	for doc := range documents {
		root, _, err := doc.Nodes(1 << 20)
		if err != nil {
			return fmt.Sprintf("%s: %v", doc.Place(), err)
		}
		object, _, err := doc.JSON(1 << 20)
		if err != nil {
			return fmt.Sprintf("%s: %v", doc.Place(), err)
		}
		found = append(found, fmt.Sprintf("%s %d %s", doc.Place(), root.Line, object))
	}
	return strings.Join(found, "; ")
}

func TestEveryEncodingAndLineEndGivesTheSameDocuments(t *testing.T) {
	const text = "# one\na: yes\n---\n\n---\n{\"b\":\"\\/\"}\n[1]\n"
	const want = `document 1 (line 2) 2 {"a":true}; document 2 (line 6) 6 {"b":"\/"}; document 3 (line 7) 7 [1]`
	for _, end := range []string{"\n", "\r\n", "\r"} {
		plain := strings.ReplaceAll(text, "\n", end)
		wide := strings.Join(strings.Split(plain, ""), "\x00")
		for _, saved := range []string{plain, "\uFEFF" + plain, "\xff\xfe" + wide + "\x00", "\xfe\xff\x00" + wide} {
			if got := describe(saved); got != want {
				t.Errorf("%q: got %s, want %s", saved, got, want)
			}
		}
	}
}

func TestErrorsCountLinesFromTheStartOfTheFile(t *testing.T) {
	for second, want := range map[string]string{
		"b: 1\nc: d: e":         "document 2 (line 3): invalid yaml: line 4: mapping values",
		"b: 1\nc: [*prod]":      "line 4 has a value that begins with *",
		"b: 1\nc: {{ .Value }}": "line 4 looks like a template",
		"b: 1\nc: &c [*c]":      "the alias on line 4 is inside its own anchor",
		"b: 1\nb: 2":            "a second time on line 4",
		"b: 1\nc: \x01":         "line 4 has a control character",
		"b: 1\nc: caf\xe9":      "line 4 is not UTF-8",
		"{}\n{":                 "document 3 (line 4): invalid JSON",
	} {
		for _, end := range []string{"\n", "\r\n", "\r"} {
			text := strings.ReplaceAll("\uFEFFa: 1\n---\n"+second, "\n", end)
			if got := describe(text); !strings.Contains(got, want) {
				t.Errorf("%q: got %s, want %s", text, got, want)
			}
		}
	}
}

func TestTheLimitIsExact(t *testing.T) {
	const text = "a: &a xxxxxxxxx\nb: *a\n"
	const aliased = len("xxxxxxxxx") + 1
	doc := Document{Text: text, line: 1}
	for _, short := range []int{0, 1} {
		if _, err := Read(strings.NewReader(text), len(text)-short); errors.Is(err, ErrTooLarge) != (short > 0) {
			t.Errorf("reading with %d bytes too few: %v", short, err)
		}
		if _, _, err := doc.Nodes(len(text) + aliased - short); errors.Is(err, ErrTooLarge) != (short > 0) {
			t.Errorf("parsing with %d bytes too few: %v", short, err)
		}
	}
}
