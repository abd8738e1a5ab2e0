// Package spelling finds the name that a misspelt one most likely means.
package spelling

import (
	"math"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Distance counts the letters to add, remove or replace to make one word of the other.
func Distance(a, b string) int { return levenshtein.ComputeDistance(a, b) }

// Within compares the lengths first, because the distance is costly and this runs in every reconcile.
func Within(a, b string, typos int) bool {
	return max(len(a)-len(b), len(b)-len(a)) <= typos && Distance(a, b) <= typos
}

// Nearest returns the index of the name that a word is closest to, in any case. Of equals, the first wins.
func Nearest(word string, names []string) int {
	// No real name is longer than this, and the distance takes time in proportion to the product of the lengths.
	const longest = 63
	const shortestPart = 4
	word = strings.ToLower(word[:min(len(word), longest)])
	nearest, fewest := 0, math.MaxInt
	for i, name := range names {
		name = strings.ToLower(name)
		distance := Distance(word, name)
		// A part of a long name is many edits away from it, so by distance alone any short name would be nearer.
		switch {
		case len(word) < shortestPart:
		case strings.HasPrefix(name, word):
			distance = min(distance, 1)
		case strings.Contains(name, word):
			distance = min(distance, 2)
		}
		if distance < fewest {
			nearest, fewest = i, distance
		}
	}
	return nearest
}
