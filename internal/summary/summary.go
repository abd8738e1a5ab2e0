// Package summary decides, with no I/O, what users are told about the result of
// a sync. The operator writes that to the Service, and `robotlb plan` and
// `robotlb status` print it, so the three cannot disagree.
package summary

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
)

// Summary is the status and the events that follow from one sync.
type Summary struct {
	// Condition is the reason and message of robotlb/Ready. If it is nil, the status stays as it is.
	Condition *notice.Notice
	// Ingress replaces the Service's addresses, if SetIngress says so.
	Ingress    []corev1.LoadBalancerIngress
	SetIngress bool
	// BalancerID is that of the balancer which Ingress shows, or 0.
	BalancerID int64
	// Health is the reason and message of robotlb/TargetsHealthy, or nil for no such condition. It applies if SetHealth says so.
	Health    *notice.Notice
	SetHealth bool
	// AwaitsConsent says whether the Service is to have desired.ConsentCondition. It applies if SetAwaitsConsent says so.
	AwaitsConsent, SetAwaitsConsent bool
	// Private says whether the Service is to have desired.PrivateCondition. It applies if SetPrivate says so.
	Private, SetPrivate bool
	// FailedChecks are for desired.FailedCheckCondition. They apply if SetFailedChecks says so.
	FailedChecks    []balancer.FailedCheck
	SetFailedChecks bool
	// Formers are for desired.FormerCondition. They apply if SetFormers says so.
	Formers    []owner.Former
	SetFormers bool
	// Externals are for desired.ExternalCondition. They apply if SetExternals says so.
	Externals    owner.Externals
	SetExternals bool
	// Released says that the balancer is deleted or retained, so the Service's status and finalizer can go.
	Released bool

	// Events report what happened in this sync.
	Events []notice.Notice
	// Warnings describe a lasting state, so each is raised only when it first appears.
	Warnings []notice.Notice
	// Failure is the cause of a failed sync, or nil.
	Failure *notice.Notice
}

var (
	progressing = notice.New(notice.Progressing, "Hetzner is carrying out a change.")
	held        = notice.New(notice.Progressing,
		"Hetzner did not answer a request, which may still take effect. robotlb delays conflicting changes for up to 90 s.")
	pendingChecks = notice.New(notice.Progressing, "The change continues once a new target, or a new health check, has passed.")
	noAddress     = notice.New(notice.Progressing, "Hetzner has not assigned the balancer's address yet.")
)

// Summarize returns what to report about a sync of the state.
func Summarize(state desired.State, result lbsync.Result) Summary {
	if showsClosedAddress(state, result.Plan) {
		result.Plan.AddressLost, result.Plan.ClosedToPublic = true, true
	}
	result.Plan.AddressLost = result.Plan.AddressLost && !keepsAddressForNow(result) || isShutOut(state, result)
	s := summarizePhase(state, result)
	if result.Plan.AddressLost && s.Condition != nil {
		if s.SetIngress = true; !state.Listens(result.Plan.Balancer) {
			s.Ingress = nil
		}
	}
	s.addHealth(state, result)
	s.FailedChecks, s.SetFailedChecks = failedChecks(state, result), result.Planned
	s.addMissing(state, result)
	s.addPrivacy(state, result.Plan)
	shown, shownResult := s.addMove(state, result)
	if b := shownResult.Plan.Balancer; b != nil {
		s.BalancerID = b.ID
		s.warnOfNewAddress(state, b)
	}
	s.referToOwner(state)
	s.noteBalancer(shown, shownResult.Plan)
	s.hideUndecided(state)
	return s
}

// showsClosedAddress reports whether the status still has a public address although the Service's ports were closed and its
// balancer is private. No plan says so if the process that closed the ports was killed before it wrote the status.
func showsClosedAddress(state desired.State, p resolve.Decision) bool {
	return p.Owned && state.Role == desired.Serve && !p.Balancer.Public && !state.Listens(p.Balancer) &&
		slices.ContainsFunc(state.Identity.Published, func(address netip.Addr) bool { return address != p.Balancer.PrivateIP })
}

// keepsAddressForNow reports whether the plan's ports have yet to close because of a pause, or the balancer has yet to
// get its labels. Until then, the address may be all that ties it to the Service.
func keepsAddressForNow(result lbsync.Result) bool {
	p := result.Plan
	return p.Balancer != nil && !p.Owned || p.ClosedToPublic && result.Phase == lbsync.Paused
}

// isShutOut reports whether a member shows the address of a shared balancer where it has no listener, and is not about to get one.
func isShutOut(state desired.State, result lbsync.Result) bool {
	p := result.Plan
	// The phase of a move is that of its second balancer, and hides that nothing is left to do on the first.
	isDone := result.Other != nil && len(p.Steps)+len(p.Avoided) == 0
	return p.Owned && (p.Problem != nil || isDone) && !state.Group.IsZero() && !state.Listens(p.Balancer) && state.Identity.ShowsAddressOf(p.Balancer)
}

func summarizePhase(state desired.State, result lbsync.Result) Summary {
	s := Summary{Events: slices.Concat(result.Stuck, stepEvents(result, false)), Warnings: slices.Concat(creationWarnings(result), state.Warnings)}
	all := slices.Concat(state.Warnings, result.Plan.Warnings)
	// The warnings of a plan that is being applied may be gone after its next step.
	if slices.Contains([]lbsync.Phase{lbsync.Synced, lbsync.Failed, lbsync.Pending}, result.Phase) {
		s.Warnings = append(s.Warnings, result.Plan.Warnings...)
	}
	switch result.Phase {
	case lbsync.Synced:
		s.summarizeSuccess(state, result, all)
		return s
	case lbsync.Failed:
		s.Failure = new(notice.From(result.Err))
		s.Condition = s.Failure
	case lbsync.Paused:
		s.Condition = new(notice.From(result.Err))
		s.Warnings = append(s.Warnings, *s.Condition)
	case lbsync.Pending, lbsync.InProgress:
		s.Condition = problemOr(result.Plan.Problem, degradedOr(all, progressing))
	case lbsync.AwaitingLateWrite:
		s.Condition = problemOr(result.Plan.Problem, degradedOr(all, held))
	case lbsync.RateLimited:
		s.summarizeWait(result)
	case lbsync.Probing:
		// The target counts as refused until the probe has succeeded.
	case lbsync.Queued:
		// Whether this Service needs a change is not known yet.
	case lbsync.Outdated:
		s.Warnings = creationWarnings(result)
	}
	// The address goes out as soon as the balancer is ours and listens, so that
	// one failing step does not keep a working Service pending. It is never cleared here.
	if p := result.Plan; s.Condition != nil && p.Owned && state.Listens(p.Balancer) && state.HasPorts() {
		s.Ingress, s.SetIngress = state.Ingress(p.Balancer)
	}
	return s
}

// addPrivacy remembers that a Service has been private, until it asks to be public itself.
func (s *Summary) addPrivacy(state desired.State, p resolve.Decision) {
	switch {
	case state.Spec.AsksForPublic():
		s.SetPrivate = true
	case p.ClosedToPublic, p.Owned && !p.Balancer.Public && state.Role == desired.Serve && state.Listens(p.Balancer):
		s.Private, s.SetPrivate = true, true
	}
}

// hideUndecided keeps robotlb's reports off a Service that may be another controller's. One that
// waits for an address is still told why.
func (s *Summary) hideUndecided(state desired.State) {
	if state.Title != desired.Undecided {
		return
	}
	if s.Condition, s.Warnings = nil, nil; state.Identity.HasAddress() {
		s.Failure = nil
	}
}

// PreviousOwners names the Services of this cluster from which the sync took a balancer that was handed over.
func PreviousOwners(state desired.State, result lbsync.Result) []balancer.Key {
	var keys []balancer.Key
	for _, applied := range result.Applied {
		if step, ok := applied.Step.(plan.SetLabels); ok && owner.HandedOver(step.Balancer) && owner.InCluster(step.Balancer, state.Identity.Owner.Cluster) {
			keys = append(keys, owner.LabelledFor(step.Balancer))
		}
	}
	return keys
}

func (s *Summary) summarizeSuccess(state desired.State, result lbsync.Result, warnings []notice.Notice) {
	if state.Role == desired.Release && !result.Plan.Leave {
		if s.Released = true; result.Plan.Remember.Whole {
			s.Events = append(s.Events, emptied(result.Plan.Balancer))
		}
		return
	}
	s.Ingress, s.SetIngress = state.Ingress(result.Plan.Balancer)
	if state.Role == desired.Serve && !s.SetIngress {
		s.Condition = new(noAddress)
		return
	}
	done := desired.UpToDate(result.Plan.Balancer)
	if result.Plan.Awaits == plan.PendingChecks {
		done = pendingChecks
	}
	s.Condition = degradedOr(warnings, done)
}

func problemOr(problem error, otherwise *notice.Notice) *notice.Notice {
	if problem != nil {
		return new(notice.From(problem))
	}
	return otherwise
}

func degradedOr(warnings []notice.Notice, otherwise notice.Notice) *notice.Notice {
	if degrading, degraded := notice.FirstDegrading(warnings); degraded {
		return &degrading
	}
	return &otherwise
}
