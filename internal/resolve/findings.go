package resolve

import (
	"cmp"

	"robotlb/internal/balancer"
	"robotlb/internal/plan"
	"robotlb/internal/policy"
)

// findings are what resolving brings to light beside the goal.
type findings struct {
	balancer.Report
	plan.Reads
	// problem is the first setting that cannot be applied.
	problem error
	// violation is what a balancer in service keeps against the policy. That is no failure: a rule that
	// is tightened takes nothing from such a balancer, and must not slow its retries.
	violation error
	violated  policy.Kind

	addressLost bool
	// keepsCertificates says that a port's domains are unknown, or that it stays closed for now. A certificate cannot be ordered again at will.
	keepsCertificates bool
}

func (f *findings) fail(problem error) { f.problem = cmp.Or(f.problem, problem) }

// judge returns the denial of something that would be new. What the balancer has already is only noted as a violation.
func (f *findings) judge(limits policy.Limits, project balancer.Project, ask policy.Ask, has bool) error {
	if !has {
		return limits.Judge(ask, project)
	}
	ask.Value = cmp.Or(ask.Name, ask.Value)
	f.violate(limits.Judge(ask, project), ask.Kind)
	return nil
}

func (f *findings) violate(violation error, kind policy.Kind) {
	if violation != nil && (f.violation == nil || kind < f.violated) {
		f.violation, f.violated = violation, kind
	}
}

// merge adds all of other findings. The first problem stays.
func (f *findings) merge(other findings) {
	f.Add(other.Report)
	f.Needs(other.Needed)
	f.NeedsFresh(other.Fresh)
	f.fail(other.problem)
	f.violate(other.violation, other.violated)
	f.addressLost, f.keepsCertificates = f.addressLost || other.addressLost, f.keepsCertificates || other.keepsCertificates
}
