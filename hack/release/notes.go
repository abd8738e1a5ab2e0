package main

import (
	"fmt"
	"strings"

	"golang.org/x/mod/semver"
)

// releaseNotes returns the changelog's section of a version. A prerelease that has none gets the section "Unreleased".
func releaseNotes(changelog, version string) (string, error) {
	sections := map[string]string{}
	for _, section := range strings.Split(changelog, "\n## ")[1:] {
		heading, text, _ := strings.Cut(section, "\n")
		// A date may follow the version.
		name, _, _ := strings.Cut(heading, " ")
		sections[strings.TrimPrefix(name, "v")] = strings.TrimSpace(text) + "\n"
	}
	if text, found := sections[version]; found {
		return text, nil
	}
	if semver.Prerelease("v"+version) != "" {
		return sections["Unreleased"], nil
	}
	return "", fmt.Errorf(`CHANGELOG.md has no section for this release; rename "## Unreleased" to "## %s"`, version)
}
