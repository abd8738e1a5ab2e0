package main

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// printTable writes Markdown.
func printTable(out io.Writer, results []result) {
	fmt.Fprintln(out, "| Case | Graceful | New targets | Failed requests | First to last | All in a row | Cut downloads | Hetzner writes | All Hetzner requests | Goal | Verdict |")
	fmt.Fprintln(out, "|---|---|---|--:|--:|--:|--:|--:|--:|---|---|")
	var stall time.Duration
	for _, r := range results {
		fmt.Fprintf(out, "| %s | %s | %s | %d of %d | %s | %s | %d of %d | %d | %d for %d runs | %s | %s |\n",
			r.testCase().title, r.modeText(), r.newTargetsText(), r.Failed, r.Requests, r.spanText(r.Failing), r.spanText(r.Outage),
			len(r.CutOn), r.Downloads, r.Writes, r.GroupRequests, r.GroupRuns, r.goalText(), r.verdict())
		stall = max(stall, r.LongestStall)
	}
	fmt.Fprintln(out, "\nThe balancer is a model. Graceful is robotlb/graceful at the start. New targets wait for their first check, or get traffic at once.")
	fmt.Fprintln(out, "All in a row is the longest time in which every request failed.")
	fmt.Fprintln(out, "Runs in one cluster share lists and polls, so all their Hetzner requests are counted together.")
	fmt.Fprintf(out, "No request was sent more than %.2f s late for lack of CPU time.\n", stall.Seconds())
}

func (r result) modeText() string {
	text := string(r.Mode)
	if r.Retries > 0 {
		text += fmt.Sprint(", retries ", r.Retries)
	}
	if r.RoundRobin {
		text += ", round robin"
	}
	return text
}

func (r result) newTargetsText() string {
	if r.TrafficBeforeCheck {
		return "at once"
	}
	return "wait"
}

func (r result) spanText(span time.Duration) string {
	if r.Failed == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f s", span.Seconds())
}

func (r result) goalText() string {
	var texts []string
	for _, g := range r.goals() {
		texts = append(texts, g.text)
	}
	return strings.Join(texts, ", ")
}

func (r result) verdict() string {
	switch {
	case len(r.faults()) > 0:
		return fmt.Sprintf("**failed** (%s)", r.run)
	case len(r.goals()) == 0:
		return "reported"
	default:
		return "met"
	}
}
