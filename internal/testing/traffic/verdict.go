package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"robotlb/internal/testing/traffic/cluster"
	"robotlb/internal/testing/traffic/lbmodel"
	"robotlb/internal/testing/traffic/web"
)

// maxStall is how late a request may be sent before losses can no longer be blamed on robotlb.
const maxStall = web.Timeout / 2

// result is what one run measured.
type result struct {
	run
	Duration         time.Duration
	Requests, Failed int
	// FailedAtRest counts those sent long after the change was over.
	FailedAtRest int
	// FailedByRemoval counts those that were under way on a target when it was removed.
	FailedByRemoval int
	// Failing is the time from sending the first failed request to sending the last.
	Failing time.Duration
	// Outage is the longest such time in which no request that was sent got an answer.
	Outage    time.Duration
	Downloads int
	// CutOn names the node of the Pod of each cut download.
	CutOn []string
	// Writes counts the Hetzner writes to this run's balancer. Lists and polls are shared, so
	// GroupRequests counts all Hetzner requests of the GroupRuns runs in the cluster.
	Writes, GroupRequests, GroupRuns int
	LongestStall                     time.Duration
	// Error says why the scenario did not happen as planned.
	Error string
}

func summarize(tally web.Tally, rest time.Time) result {
	r := result{Requests: tally.Requests(), Failed: len(tally.Failures), Downloads: tally.Downloads, CutOn: tally.CutOn}
	var sent []time.Time
	for _, failure := range tally.Failures {
		sent = append(sent, failure.Sent)
		if failure.Sent.After(rest) {
			r.FailedAtRest++
		}
		if errors.Is(failure.Err, lbmodel.ErrRemoved) {
			r.FailedByRemoval++
		}
	}
	if len(sent) > 0 {
		slices.SortFunc(sent, time.Time.Compare)
		r.Failing = sent[len(sent)-1].Sub(sent[0])
		r.Outage = longestOutage(sent, slices.SortedFunc(slices.Values(tally.Answered), time.Time.Compare))
	}
	return r
}

// longestOutage takes the sorted times at which requests were sent.
func longestOutage(failed, answered []time.Time) (longest time.Duration) {
	var began time.Time
	answersBefore := -1
	for _, sent := range failed {
		if answers, _ := slices.BinarySearchFunc(answered, sent, time.Time.Compare); answers != answersBefore {
			began, answersBefore = sent, answers
		}
		longest = max(longest, sent.Sub(began))
	}
	return longest
}

// goal is one demand on a result.
type goal struct {
	text string
	met  func(result) bool
}

var (
	someFail       = goal{"some fail", func(r result) bool { return r.Failed > 0 }}
	noneAtRest     = goal{"none at rest", func(r result) bool { return r.FailedAtRest == 0 }}
	noCuts         = goal{"0 cut", func(r result) bool { return len(r.CutOn) == 0 }}
	noWrites       = goal{"0 writes", func(r result) bool { return r.Writes == 0 }}
	onlyItsOwnCuts = goal{"only its own cut", func(r result) bool {
		return !slices.ContainsFunc(r.CutOn, func(node string) bool { return node != cluster.NodeName(leavingNode) })
	}}
	// While a dead Pod gets half of the requests, a dozen fail in a row by chance, but not those of a whole second.
	noOutage = goal{"never all for 1 s", func(r result) bool { return r.Outage < time.Second }}
	// The change must remove targets that carry traffic, and no operator can save what is under way on them.
	noneFailIfTargetsWait = goal{"old targets stay; if new ones wait, 0 fail but on a removed target", func(r result) bool {
		return r.TrafficBeforeCheck || r.Failed == r.FailedByRemoval
	}}
	// A target that another member needs has none of this one's Pods, and only a check can show that.
	noneFailAtAllIfTargetsWait = goal{"if new targets wait, 0 fail", func(r result) bool { return r.TrafficBeforeCheck || r.Failed == 0 }}
)

func failedAtMost(limit int) goal {
	text := fmt.Sprintf("at most %d fail", limit)
	if limit == 0 {
		text = "0 fail"
	}
	return goal{text, func(r result) bool { return r.Failed <= limit }}
}

func failingAtMost(limit time.Duration) goal {
	return goal{fmt.Sprintf("for at most %.0f s", limit.Seconds()), func(r result) bool { return r.Failing <= limit }}
}

func (r result) goals() []goal { return r.testCase().goals[r.Mode] }

// faults lists the goals that were missed, and the reasons why the figures cannot be trusted.
func (r result) faults() []string {
	if r.LongestStall > maxStall && r.Failed+len(r.CutOn) > 0 {
		return []string{fmt.Sprintf("the machine was too busy to measure, and requests were sent up to %.1f s late; "+
			"try -parallel 1, or as root, which raises the test's priority", r.LongestStall.Seconds())}
	}
	var faults []string
	if r.Error != "" {
		faults = append(faults, r.Error)
	}
	// The requests and downloads that were still under way at the end are not counted.
	if want := 0.95 * web.RequestsPerSecond * r.Duration.Seconds(); float64(r.Requests) < want {
		faults = append(faults, fmt.Sprintf("only %d requests were made in %.0f s", r.Requests, r.Duration.Seconds()))
	}
	if r.Downloads < web.Downloads {
		faults = append(faults, fmt.Sprintf("only %d downloads were made", r.Downloads))
	}
	for _, g := range r.goals() {
		if !g.met(r) {
			faults = append(faults, fmt.Sprintf("missed %q", g.text))
		}
	}
	return faults
}

func misses(results []result) []string {
	var lines []string
	for _, r := range results {
		if faults := r.faults(); len(faults) > 0 {
			lines = append(lines, fmt.Sprintf("%s: %s", r.run, strings.Join(faults, "; ")))
		}
	}
	return lines
}
