package plan

import (
	"fmt"
	"slices"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/slicex"
)

// A test costs about six requests, so a check that has failed is tried again rarely.
const (
	firstRetest = time.Hour
	laterRetest = 24 * time.Hour
)

func failureOf(d *draft, l balancer.Listener) (balancer.FailedCheck, bool) {
	return slicex.Find(d.plan.FailedChecks, func(f balancer.FailedCheck) bool { return isOf(f, l) })
}

// hasEverFailed reports whether a listener's check has failed, so that only a test can clear it.
func hasEverFailed(d *draft, l balancer.Listener) bool {
	_, failed := failureOf(d, l)
	return failed
}

func awaitsRetest(d *draft, l balancer.Listener) bool {
	failure, failed := failureOf(d, l)
	return failed && d.snapshot.Now.Before(failure.Retest)
}

func retestNow(d *draft, l balancer.Listener) {
	if failure, _ := failureOf(d, l); awaitsRetest(d, l) {
		setFailure(d, l, failure.Nodes, 0)
	}
}

func isOf(f balancer.FailedCheck, l balancer.Listener) bool {
	return f.Port == l.Check.Port && f.ID == l.CheckID()
}

// withFailures adds those of the known failures that are about one of the candidates.
func withFailures(failures, known []balancer.FailedCheck, candidates []balancer.Listener) []balancer.FailedCheck {
	return slices.Concat(failures, slicex.Filter(known, func(f balancer.FailedCheck) bool {
		return !slices.Contains(failures, f) && slices.ContainsFunc(candidates, func(l balancer.Listener) bool { return isOf(f, l) })
	}))
}

// recallFailures carries over the failures that still say something: none of a check that works now, and none of
// a check that robotlb chose where the nodePort fails too, since the nodes or the way to them are at fault then.
func recallFailures(c checked, wanted Listener) {
	works := c.current.ChecksLike(wanted.Listener) && c.passesAnywhere() && !c.attempt.ChecksPending
	if len(c.attempt.FailedChecks) > 0 && !works && (!wanted.isChosen() || !c.current.ChecksNodePort() || !c.isUnreachable()) {
		c.plan.FailedChecks = withFailures(c.plan.FailedChecks, c.attempt.FailedChecks, wanted.candidates())
	}
}

func noteFailure(d *draft, l balancer.Listener, targets []balancer.Target) {
	names := slicex.Map(targets, func(t balancer.Target) string {
		if node := d.node(t); node != nil {
			return node.Name
		}
		return t.String()
	})
	switch nodes := notice.List(slices.Compact(slices.Sorted(slices.Values(names)))); {
	case !hasEverFailed(d, l):
		setFailure(d, l, nodes, firstRetest)
	case !awaitsRetest(d, l):
		setFailure(d, l, nodes, laterRetest)
	}
}

func setFailure(d *draft, l balancer.Listener, nodes string, wait time.Duration) {
	d.plan.FailedChecks = append(slicex.Without(d.plan.FailedChecks, func(f balancer.FailedCheck) bool { return isOf(f, l) }),
		balancer.FailedCheck{ID: l.CheckID(), Port: l.Check.Port, Nodes: nodes, Retest: d.snapshot.Now.Add(wait).Truncate(time.Second).UTC()})
}

func explainFailure(d *draft, l balancer.Listener) string {
	failure, _ := failureOf(d, l)
	return fmt.Sprintf("the check of %s failed on %s. Hetzner checks from %s. Likely causes: %s. To test again now, change robotlb/reconcile-at.",
		l.Check, failure.Nodes, describeSources(d.simulated, d.simulated.Targets), likelyCauses(l, d.goal.HealthCheckNodePort))
}
