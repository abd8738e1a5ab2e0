package lbmodel

import (
	"testing"

	"robotlb/internal/testing/hetznersim"
)

func TestStatusFollowsChecks(t *testing.T) {
	letters := map[hetznersim.HealthStatus]string{hetznersim.Healthy: "H", hetznersim.Unhealthy: "U", hetznersim.HealthUnknown: "?"}
	results := map[rune]hetznersim.Health{'+': {Status: hetznersim.Healthy}, '-': {Status: hetznersim.Unhealthy}}
	for _, c := range []struct {
		name         string
		retries      int
		checks, want string
	}{
		{"a new target is healthy with its first pass", 3, "-+", "?H"},
		{"a new target is unhealthy after the retries", 3, "---", "??U"},
		{"the same count in both directions", 3, "+---+++", "HHHUUUH"},
		{"a pass resets the failures", 2, "+-+-+--", "HHHHHHU"},
		{"a failure resets the passes", 2, "--+-++", "?UUUUH"},
		{"one retry follows every check", 1, "-+-+", "UHUH"},
	} {
		h, got := unchecked(), ""
		for _, check := range c.checks {
			h = h.after(results[check], c.retries)
			got += letters[h.reported.Status]
		}
		if got != c.want {
			t.Errorf("%s: checks %s gave %s, want %s", c.name, c.checks, got, c.want)
		}
	}
}
