package policy

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"robotlb/internal/notice"
	"robotlb/internal/spelling"
)

func errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", node.Line, fmt.Sprintf(format, args...))
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// value is a YAML node, with the words by which a message refers to it.
type value struct {
	name string
	node *yaml.Node
}

func (v value) mustBe(expected string) error {
	found := notice.Quote(v.node.Value)
	switch {
	case v.node.Kind == yaml.MappingNode:
		found = "a map"
	case v.node.Kind == yaml.SequenceNode:
		found = "a list"
	case isNull(v.node):
		found = "empty"
	case v.hasCustomTag():
		found = "the YAML tag " + notice.Quote(v.node.Tag)
	}
	return errorAt(v.node, "%s must be %s, but is %s", v.name, expected, found)
}

// hasCustomTag finds a value such as !prod, of which YAML would drop the first word.
func (v value) hasCustomTag() bool { return !strings.HasPrefix(v.node.ShortTag(), "!!") }

// text takes any scalar as it is written, so that an ID or a switch needs no quotes.
func (v value) text() (string, error) {
	if v.node.Kind != yaml.ScalarNode || isNull(v.node) || v.hasCustomTag() {
		return "", v.mustBe("one piece of text")
	}
	return v.node.Value, nil
}

func (v value) boolean() (bool, error) {
	on, err := strconv.ParseBool(v.node.Value)
	if err != nil || v.node.ShortTag() != "!!bool" {
		return false, v.mustBe("true or false, without quotes")
	}
	return on, nil
}

func (v value) count() (int, error) {
	n, err := strconv.Atoi(v.node.Value)
	if err != nil || n < 0 || v.node.ShortTag() != "!!int" {
		return 0, v.mustBe("a whole number from 0 up, without quotes")
	}
	return n, nil
}

// list reads each item of a list. Null is an error, because it could mean no limit or nothing allowed.
func list[T any](v value, read func(value) (T, error)) ([]T, error) {
	switch {
	case isNull(v.node):
		return nil, errorAt(v.node, "%s has no value, which is ambiguous; leave it out, or write [] for an empty list", v.name)
	case v.node.Kind != yaml.SequenceNode:
		return nil, v.mustBe("a list, such as [a, b]")
	}
	var items []T
	for _, node := range v.node.Content {
		item, err := read(value{"an item of " + v.name, resolve(node)})
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// entry is one key of a map with its value.
type entry struct {
	key *yaml.Node
	value
}

// entries lists a map's own entries, and then those that it merges in with << and does not override.
func (v value) entries() ([]entry, error) { return v.appendEntries(nil, map[string]bool{}) }

func (v value) appendEntries(entries []entry, taken map[string]bool) ([]entry, error) {
	if v.node.Kind != yaml.MappingNode {
		return nil, v.mustBe("a map, such as {key: value} or {}")
	}
	var merged []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key, node := resolve(pair[0]), resolve(pair[1])
		name, err := value{"a key of " + v.name, key}.text()
		if err != nil {
			return nil, err
		}
		if first, repeated := lines[name]; repeated {
			return nil, errorAt(pair[0], "%s is already set on line %d; keep one", notice.Quote(name), first)
		}
		lines[name] = pair[0].Line
		switch merges := key.ShortTag() == "!!merge"; {
		case merges && node.Kind == yaml.SequenceNode:
			merged = node.Content
		case merges:
			merged = []*yaml.Node{node}
		case !taken[name]:
			taken[name] = true
			entries = append(entries, entry{key, value{notice.Escape(notice.Cut(name, 100)), node}})
		}
	}
	for _, node := range merged {
		var err error
		if entries, err = (value{"what << merges", resolve(node)}).appendEntries(entries, taken); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// fields holds the reader of each key that a map may have.
type fields map[string]func(value) error

// into makes a field that stores what it reads.
func into[T any](place *T, read func(value) (T, error)) func(value) error {
	return func(v value) (err error) {
		*place, err = read(v)
		return err
	}
}

func listOf[T any](read func(value) (T, error)) func(value) ([]T, error) {
	return func(v value) ([]T, error) { return list(v, read) }
}

func (f fields) read(v value) error {
	entries, err := v.entries()
	if err != nil {
		return err
	}
	for _, e := range entries {
		read, known := f[e.key.Value]
		if !known {
			keys := slices.Sorted(maps.Keys(f))
			return errorAt(e.key, "%s has no key %s; the nearest is %s, so check the spelling and the indentation",
				v.name, notice.Quote(e.key.Value), keys[spelling.Nearest(e.key.Value, keys)])
		}
		if err := read(e.value); err != nil {
			return err
		}
	}
	return nil
}
