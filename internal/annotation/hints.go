package annotation

import (
	"math"
	"strings"

	"github.com/agnivade/levenshtein"
)

// commonMistakes are wrong keys that people derive from the flag names, and that are too far from
// the right key for edit distance to find it.
var commonMistakes = map[string]Name{
	"type":           BalancerType,
	"name":           BalancerName,
	"interval":       CheckInterval,
	"check-timeout":  CheckTimeout,
	"check-retries":  CheckRetries,
	"proxy-protocol": ProxyMode,
	"rdns":           ReverseDNS,
	"zone":           NetworkZone,
}

// nearest returns the real key that a misspelt one most likely means.
func nearest(written string) string {
	name, suffix, _ := strings.Cut(strings.ToLower(written[len(Prefix):]), ".")
	best := nearestName(name)
	if suffix != "" && byName[best].PerPort() {
		return best.Key() + ".<port>"
	}
	return best.Key()
}

func nearestName(name string) Name {
	// No real key is longer than this, and the edit distance takes time in proportion to the
	// product of the lengths.
	const longest = 63
	const shortestAbbreviation = 4
	stem := strings.TrimPrefix(name[:min(len(name), longest)], "lb-")
	if guess, ok := commonMistakes[stem]; ok {
		return guess
	}
	best, shortest := BalancerName, math.MaxInt
	consider := func(spelling string, meant Name) {
		distance := levenshtein.ComputeDistance(stem, spelling)
		// An abbreviation is many edits away from its key, so by edit distance any short key would be nearer.
		if len(stem) >= shortestAbbreviation && strings.HasPrefix(spelling, stem) {
			distance = min(distance, 1)
		}
		if distance < shortest {
			best, shortest = meant, distance
		}
	}
	for _, key := range Table {
		consider(strings.TrimPrefix(string(key.Name), "lb-"), key.Name)
	}
	for _, equivalent := range Equivalents {
		if equivalent.Ours != "" {
			consider(equivalent.Theirs, equivalent.Ours)
		}
	}
	return best
}
