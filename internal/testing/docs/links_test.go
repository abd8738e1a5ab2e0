package docs

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	linkPattern    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	headingPattern = regexp.MustCompile(`^#+ (.+)$`)
	// GitHub leaves these out of a heading's anchor.
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

type link struct {
	where string
	// path is relative to the root.
	path, anchor string
}

func (p page) relativeLinks() []link {
	var links []link
	for _, l := range p.prose {
		for _, match := range linkPattern.FindAllStringSubmatch(l.text, -1) {
			if !strings.Contains(match[1], "://") {
				path, anchor, _ := strings.Cut(match[1], "#")
				links = append(links, link{l.where, filepath.Join(filepath.Dir(p.path), cmp.Or(path, filepath.Base(p.path))), anchor})
			}
		}
	}
	return links
}

func (p page) anchors() []string {
	var anchors []string
	for _, l := range p.prose {
		if match := headingPattern.FindStringSubmatch(l.text); match != nil {
			anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
		}
	}
	return anchors
}

func TestRelativeLinksResolve(t *testing.T) {
	for _, p := range pages(t) {
		for _, l := range p.relativeLinks() {
			if _, err := os.Stat(filepath.Join(root, l.path)); err != nil {
				t.Errorf("%s: there is no %s", l.where, l.path)
			} else if l.anchor != "" && !slices.Contains(readPage(t, l.path).anchors(), l.anchor) {
				t.Errorf("%s: %s has no heading #%s", l.where, l.path, l.anchor)
			}
		}
	}
}

func TestReadmeLeadsToEveryPage(t *testing.T) {
	all := pages(t)
	links := all[0].relativeLinks()
	for _, p := range all[1:] {
		if !slices.ContainsFunc(links, func(l link) bool { return l.path == p.path }) {
			t.Errorf("README.md has no link to %s", p.path)
		}
	}
}
