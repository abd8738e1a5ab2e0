package annotation

import (
	"strings"

	"robotlb/internal/spelling"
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
	stem := strings.TrimPrefix(name, "lb-")
	if guess, ok := commonMistakes[stem]; ok {
		return guess
	}
	var spellings []string
	var meant []Name
	for _, key := range Table {
		spellings, meant = append(spellings, strings.TrimPrefix(string(key.Name), "lb-")), append(meant, key.Name)
	}
	for _, equivalent := range Equivalents {
		if equivalent.Ours != "" {
			spellings, meant = append(spellings, equivalent.Theirs), append(meant, equivalent.Ours)
		}
	}
	return meant[spelling.Nearest(stem, spellings)]
}
