package main

import (
	"strings"
	"testing"
	"time"
)

func TestOnlyACountPastItsGoalFailsTheRun(t *testing.T) {
	for _, c := range []struct {
		name           string
		row            row
		marked, failed bool
	}{
		{"at the goal", row{requests: counted("requests", 45, 45)}, false, false},
		{"past the goal", row{requests: counted("requests", 46, 45)}, true, true},
		{"no goal", row{requests: figure{unit: count, value: 46}}, false, false},
		{"a further count", row{}.with(counted("writes", 1, 0)), true, true},
		{"a time", row{time: figure{unit: seconds, value: 6, goal: new(5.0)}}, true, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			results := table{rows: []row{c.row}}
			var out strings.Builder
			results.print(&out)
			if marked := strings.Contains(out.String(), "missed"); marked != c.marked {
				t.Errorf("marked as missed: %t, want %t\n%s", marked, c.marked, &out)
			}
			if missed := results.missedCounts(); (len(missed) > 0) != c.failed {
				t.Errorf("missed counts: %q, want any: %t", missed, c.failed)
			}
		})
	}
}

func TestAnyMissOnTheSimulatedClockFailsTheRun(t *testing.T) {
	lowest := func(value float64) figure { return figure{unit: percent, value: value, goal: new(40.0), atLeast: true} }
	for name, c := range map[string]struct {
		figure figure
		failed bool
	}{
		"a time at the goal":   {waited("delay", 2*time.Second, 2*time.Second), false},
		"a time past the goal": {waited("delay", 3*time.Second, 2*time.Second), true},
		"above a lower limit":  {lowest(49), false},
		"below a lower limit":  {lowest(39), true},
	} {
		t.Run(name, func(t *testing.T) {
			results := table{simulated: true, rows: []row{row{}.with(c.figure)}}
			if missed := results.missedCounts(); (len(missed) > 0) != c.failed {
				t.Errorf("misses: %q, want any: %t", missed, c.failed)
			}
		})
	}
}
