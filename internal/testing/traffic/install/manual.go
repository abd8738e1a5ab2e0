package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// section returns the text under a heading of the second level.
func (w *world) section(page, heading string) (string, error) {
	content, err := os.ReadFile(filepath.Join(w.job.Root, page))
	if err != nil {
		return "", err
	}
	_, text, found := strings.Cut(string(content), "\n## "+heading+"\n")
	if !found {
		return "", fmt.Errorf("%s has no section %q", page, heading)
	}
	text, _, _ = strings.Cut(text, "\n## ")
	return text, nil
}

// example returns the first block of code in a section that starts with some text.
func (w *world) example(page, heading, start string) (string, error) {
	text, err := w.section(page, heading)
	if err != nil {
		return "", err
	}
	for i, block := range strings.Split(text, "```") {
		// The first line names the language.
		if _, code, _ := strings.Cut(block, "\n"); i%2 == 1 && strings.HasPrefix(code, start) {
			return code, nil
		}
	}
	return "", fmt.Errorf("the section %q of %s has no example that starts with %q", heading, page, start)
}
