package main

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"robotlb/internal/testing/traffic/lbmodel"
	"robotlb/internal/testing/traffic/web"
)

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		name string
		mode mode
		edit func(*result)
		// want is the verdict, or the fault for which the run fails.
		want string
	}{
		{"rolling-update", unset, func(*result) {}, "met"},
		{"rolling-update", unset, func(r *result) { r.Failed = 1 }, `missed "0 fail"`},
		{"rolling-update", unset, func(r *result) { r.CutOn = []string{"node-1"} }, `missed "0 cut"`},
		{"rolling-update", unset, func(r *result) { r.Writes = 1 }, `missed "0 writes"`},
		{"rolling-update", unset, func(r *result) { r.Requests = 2000 }, "only 2000 requests were made in 60 s"},
		{"rolling-update", unset, func(r *result) { r.Downloads = 3 }, "only 3 downloads were made"},
		{"rolling-update", unset, func(r *result) { r.LongestStall = 3 * time.Second }, "met"},
		{"rolling-update", off, func(r *result) { r.Failed, r.LongestStall = 500, 3*time.Second }, "the machine was too busy to measure, " +
			"and requests were sent up to 3.0 s late; try -parallel 1, or as root, which raises the test's priority"},
		{"rolling-update", off, func(*result) {}, `missed "some fail"`},
		{"rolling-update", off, func(r *result) { r.Failed, r.Writes = 500, 4 }, "met"},
		{"turn-off", unset, func(r *result) { r.Writes = 1 }, "met"},
		{"sole-pod", unset, func(r *result) { r.Failed = 300 }, "reported"},
		{"sole-pod", unset, func(r *result) { r.Error = "the Pod did not move" }, "the Pod did not move"},
		{"proxy-header", unset, func(r *result) { r.Failed = 300 }, "met"},
		{"proxy-header", unset, func(r *result) { r.Failed = 301 }, `missed "at most 300 fail"`},
		{"proxy-header", unset, func(r *result) { r.Failed, r.FailedAtRest = 1, 1 }, `missed "none at rest"`},
		{"node-dies", unset, func(r *result) { r.Failed, r.Failing, r.CutOn = 30, 10*time.Second, []string{"node-1"} }, "met"},
		{"node-dies", unset, func(r *result) { r.Failed, r.Failing = 30, 11*time.Second }, `missed "for at most 10 s"`},
		{"node-dies", unset, func(r *result) { r.Failed, r.CutOn = 30, []string{"node-1", "node-2"} }, `missed "only its own cut"`},
		{"node-dies-cluster", on, func(r *result) { r.Failed, r.Outage = 900, 300*time.Millisecond }, "met"},
		{"node-dies-cluster", on, func(r *result) { r.Failed, r.Outage = 900, time.Second }, `missed "never all for 1 s"`},
		{"firewall", unset, func(r *result) { r.Failed, r.FailedByRemoval = 1, 1 }, "met"},
		{"firewall", unset, func(r *result) { r.Failed, r.TrafficBeforeCheck = 90, true }, "met"},
		{"firewall", unset, func(r *result) { r.Failed = 1 }, fmt.Sprintf("missed %q", noneFailIfTargetsWait.text)},
		{"shared-in-place", off, func(r *result) { r.Failed, r.TrafficBeforeCheck = 90, true }, "met"},
		{"shared-in-place", off, func(r *result) { r.Failed = 1 }, `missed "if new targets wait, 0 fail"`},
	} {
		r := result{run: run{Case: c.name, Mode: c.mode}, Duration: time.Minute, Requests: 3040, Downloads: 40}
		c.edit(&r)
		got, failed := r.verdict(), len(misses([]result{r})) > 0
		if failed != strings.Contains(got, "failed") {
			t.Errorf("%+v: the table says %s, which disagrees with the exit status", r, got)
		}
		if failed {
			got = strings.Join(r.faults(), "; ")
		}
		if got != c.want {
			t.Errorf("%+v: got %s, want %s", r, got, c.want)
		}
	}
}

func TestSummaryOfFailures(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	// A timeout is recorded after a refusal that was sent later.
	r := summarize(web.Tally{Answered: []time.Time{at(32), at(9), at(12)}, Failures: []web.Failure{
		{Sent: at(11), Err: errors.New("refused")},
		{Sent: at(10), Err: errors.New("timeout")},
		{Sent: at(31), Err: fmt.Errorf("10.1.0.11: %w", lbmodel.ErrRemoved)},
		{Sent: at(29), Err: errors.New("timeout")},
	}}, at(20))
	if r.Requests != 7 || r.Failed != 4 || r.Outage != 2*time.Second || r.Failing != 21*time.Second || r.FailedAtRest != 2 || r.FailedByRemoval != 1 {
		t.Errorf("got %+v", r)
	}
}
