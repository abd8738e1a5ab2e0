package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestSelection(t *testing.T) {
	for _, c := range []struct {
		flags selection
		want  string
	}{
		{selection{cases: "rolling-update", repeat: 1}, "false 0 wait; false 0 at once; unset 0 wait; unset 0 at once"},
		{selection{cases: "turn-off", repeat: 2}, "unset 0 wait; unset 0 wait; unset 0 at once; unset 0 at once"},
		{selection{cases: "reboot-cluster", modes: "true", retries: "1,3", repeat: 1}, "true 1 wait; true 1 at once; true 3 wait; true 3 at once"},
		{selection{cases: "rollout", repeat: 1}, `-case "rollout" is unknown: expected rolling-update, `},
		{selection{retries: "0", repeat: 1}, `-retries "0" is unknown: expected 1, 2, 3, 4, 5`},
		{selection{cases: "firewall", modes: "true", repeat: 1}, "nothing to run: "},
	} {
		runs, err := c.flags.runs()
		var described []string
		for _, r := range runs {
			described = append(described, fmt.Sprintf("%s %d %s", r.Mode, r.Retries, result{run: r}.newTargetsText()))
		}
		if got := strings.Join(described, "; "); got != c.want && (err == nil || !strings.HasPrefix(err.Error(), c.want)) {
			t.Errorf("%+v: got %q and %v, want %q", c.flags, got, err, c.want)
		}
	}
}
