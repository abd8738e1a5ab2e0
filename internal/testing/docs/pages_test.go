package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const root = "../../.."

// page is a Markdown file, taken apart at its fences.
type page struct {
	// path is relative to the root.
	path string
	// lines are all of them, and prose those outside blocks.
	lines, prose []line
	blocks       []block
}

type line struct {
	where, text string
}

type block struct {
	where, language, text string
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pages(t *testing.T) []page {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(root, "docs"))
	check(t, err)
	all := []page{readPage(t, "README.md"), readPage(t, "CHANGELOG.md")}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".md" {
			all = append(all, readPage(t, filepath.Join("docs", entry.Name())))
		}
	}
	return all
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(root, path))
	check(t, err)
	p := page{path: path}
	var open *block
	var indent string
	for i, text := range strings.Split(string(content), "\n") {
		l := line{fmt.Sprintf("%s:%d", path, i+1), text}
		p.lines = append(p.lines, l)
		before, language, found := strings.Cut(text, "```")
		switch fence := found && strings.TrimSpace(before) == ""; {
		case fence && open == nil:
			open, indent = &block{where: l.where, language: language}, before
		case fence:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.text += strings.TrimPrefix(text, indent) + "\n"
		default:
			p.prose = append(p.prose, l)
		}
	}
	if open != nil {
		t.Fatalf("%s: the block is never closed", open.where)
	}
	return p
}
