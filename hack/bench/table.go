package main

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// unit is the format of a figure.
type unit string

const (
	count     unit = "%.0f"
	seconds   unit = "%.1f s"
	percent   unit = "%.1f%%"
	mebibytes unit = "%.0f MiB"
)

// figure is a measurement. The zero value is one that was not taken.
type figure struct {
	// name is for a figure that has no column of its own.
	name  string
	unit  unit
	value float64
	// goal is the most that is allowed, if there is a limit.
	goal *float64
	// atLeast makes the goal the least that is allowed.
	atLeast bool
}

func counted(name string, value, goal int) figure {
	return figure{name: name, unit: count, value: float64(value), goal: new(float64(goal))}
}

func waited(name string, value, goal time.Duration) figure {
	return figure{name: name, unit: seconds, value: value.Seconds(), goal: new(goal.Seconds())}
}

func (f figure) missed() bool {
	return f.goal != nil && (f.atLeast && f.value < *f.goal || !f.atLeast && f.value > *f.goal)
}

func (f figure) valueText() string {
	switch {
	case f.unit == "":
		return ""
	case f.missed():
		return fmt.Sprintf("**"+string(f.unit)+", missed**", f.value)
	}
	return fmt.Sprintf(string(f.unit), f.value)
}

func (f figure) goalText() string {
	if f.goal == nil {
		return ""
	}
	return fmt.Sprintf(string(f.unit), *f.goal)
}

func (f figure) String() string {
	return strings.TrimSpace(f.name+" "+f.valueText()) + f.goalSuffix()
}

func (f figure) goalSuffix() string {
	if f.goal == nil {
		return ""
	}
	return " (goal " + f.goalText() + ")"
}

type row struct {
	name           string
	floor          int
	requests       figure
	time, cpu      figure
	furtherFigures []figure
}

// table holds the results of one size.
type table struct {
	title string
	rows  []row
	peak  figure
	// simulated tables have only further figures, and none of those depends on the machine.
	simulated bool
}

// print writes Markdown.
func (t table) print(out io.Writer) {
	fmt.Fprintf(out, "### %s\n\n", t.title)
	if t.simulated {
		t.printFurtherFigures(out)
		return
	}
	fmt.Fprintln(out, "| Case | Requests | Floor | Goal | Time | Goal | CPU | Also |")
	fmt.Fprintln(out, "|---|--:|--:|--:|--:|--:|--:|---|")
	for _, r := range t.rows {
		fmt.Fprintf(out, "| %s | %s | %d | %s | %s | %s | %s | %s |\n", r.name, r.requests.valueText(), r.floor, r.requests.goalText(),
			r.time.valueText(), r.time.goalText(), r.cpu.valueText(), strings.Join(names(r.furtherFigures), "; "))
	}
	fmt.Fprintf(out, "\nPeak memory over all cases: %s.\n\n", t.peak)
}

// printFurtherFigures gives each figure a column, and starts a new table where the columns change.
func (t table) printFurtherFigures(out io.Writer) {
	previous := ""
	for _, r := range t.rows {
		header, line := "| Case |", "| "+r.name+" |"
		for _, f := range r.furtherFigures {
			header += " " + f.name + f.goalSuffix() + " |"
			line += " " + f.valueText() + " |"
		}
		if header != previous {
			if previous != "" {
				fmt.Fprintln(out)
			}
			fmt.Fprintf(out, "%s\n|---|%s\n", header, strings.Repeat("--:|", len(r.furtherFigures)))
		}
		fmt.Fprintln(out, line)
		previous = header
	}
	fmt.Fprintln(out)
}

// missedCounts lists the misses that a slow machine does not explain.
func (t table) missedCounts() []string {
	var missed []string
	for _, r := range t.rows {
		for _, f := range append([]figure{r.requests}, r.furtherFigures...) {
			if (f.unit == count || t.simulated) && f.missed() {
				missed = append(missed, fmt.Sprintf("%s: %s: %s %s, goal %s", t.title, r.name, f.name, fmt.Sprintf(string(f.unit), f.value), f.goalText()))
			}
		}
	}
	return missed
}
