// Package preview runs the operator's syncer over many Services, and stops
// before the first write. Its only I/O is the syncer's reads.
package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
	"robotlb/internal/summary"
)

// Cluster is what a plan needs beside its Service, trimmed.
type Cluster struct {
	Nodes []*corev1.Node
	// Slices are by Service.
	Slices map[types.NamespacedName][]*discoveryv1.EndpointSlice
	// Services are those that may own a balancer, in at least the subjects' namespaces and groups.
	Services []*corev1.Service
	// Others have a nodePort, and can own no balancer.
	Others []*corev1.Service
	// Assumed are balancers as they are to be taken, in place of those in the project.
	Assumed []*balancer.Balancer
}

// Subject is a Service to plan for.
type Subject struct {
	Service *corev1.Service
	// New says that it is not in the cluster yet.
	New bool
	// Source is its place in a file, if it is from one.
	Source string
	Notes  []string
	// Err says why the Service cannot be applied as written.
	Err error
}

// Key returns the Service's namespace and name.
func (s Subject) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: s.Service.Namespace, Name: s.Service.Name}
}

// Outcome is what the operator would do about one Service.
type Outcome struct {
	Subject
	Role desired.Role
	// Title is set only for a Service that is left to another controller.
	Title desired.Title
	// Group is zero unless the Service is on a shared balancer.
	Group balancer.Group
	// Balancer is the Service's present one without the listeners of other Services, or nil.
	Balancer *balancer.Balancer
	Changes  []plan.Change
	// Summary is what the operator would report.
	summary.Summary
	// Checks is the health of Balancer, or nil if it has no listener.
	Checks *balancer.HealthReport
	// Auto is nil unless the type of Balancer is auto.
	Auto *resolve.AutoSize
}

// LastReport returns the operator's own reason why the changes are still
// waiting. Hetzner refuses some things only when they are tried.
func (o *Outcome) LastReport() (notice.Notice, bool) {
	stored := desired.ReadStored(o.Service)
	if !stored.Reported() || len(o.Changes) == 0 || o.Failure != nil || o.Source != "" {
		return notice.Notice{}, false
	}
	last := stored.Ready
	return last, last.Reason.Degrades() && !slices.Contains(o.Warnings, last)
}

// Check validates the Services with no cluster and no project.
func Check(settings Settings, subjects []Subject) []Outcome {
	outcomes, balancers, ports := make([]Outcome, len(subjects)), tally{}, sharedPorts{}
	for i, subject := range subjects {
		state := subject.overrule(resolve.Offline(settings.In(subject.Service.Namespace).Check(subject.Service)))
		if state.Err == nil {
			state.Err = balancers.count(subject.Service, state)
			state.Warnings = append(state.Warnings, ports.take(subject.Key(), state)...)
		}
		outcomes[i] = withoutProject(settings.Cluster, subject, state)
		settings.warnOfUnknownLabels(&outcomes[i])
	}
	return outcomes
}

// overrule makes an error in the manifest the only thing to report about a state.
func (s Subject) overrule(state desired.State) desired.State {
	if s.Err != nil {
		state.Warnings, state.Other, state.Err = nil, nil, s.Err
	}
	return state
}

// withoutProject is the outcome of a Service for which Hetzner is not read.
func withoutProject(settings desired.Settings, subject Subject, state desired.State) Outcome {
	result := lbsync.Result{Phase: lbsync.Pending}
	switch {
	case state.Err != nil:
		result = lbsync.Result{Phase: lbsync.Failed, Err: state.Err}
	case state.Role == desired.Ignore:
		subject.Notes = slices.Concat(subject.Notes, whyIgnored(settings, subject.Service))
	}
	return Outcome{Subject: subject, Role: state.Role, Group: state.Group, Summary: summary.Summarize(state, result)}
}

// whyIgnored speaks only of Services that look as if they were meant for a load balancer.
func whyIgnored(settings desired.Settings, service *corev1.Service) []string {
	class := service.Spec.LoadBalancerClass
	switch {
	case annotation.Ignores(service.Annotations):
		return []string{"It has robotlb/ignore, so its balancer and its address stay as they are."}
	case service.Spec.Type != corev1.ServiceTypeLoadBalancer && len(annotation.Keys(service.Annotations)) == 0:
		return nil
	case service.Spec.Type != corev1.ServiceTypeLoadBalancer:
		return []string{"Its type is not LoadBalancer, so its robotlb/ annotations have no effect."}
	case service.DeletionTimestamp != nil:
		return []string{"It is being deleted."}
	case class == nil:
		return []string{"It has no loadBalancerClass, and ROBOTLB_REQUIRE_CLASS is set."}
	default:
		return []string{fmt.Sprintf("Its loadBalancerClass is %s, and robotlb serves %q.", notice.Quote(*class), settings.Class)}
	}
}

// Run returns an Outcome for each Subject, in their order. Each plan sees the
// project as those before it would leave it. It also returns the balancers as all of them would.
// An error is one of reading the project.
func Run(ctx context.Context, syncer *lbsync.Syncer, settings Settings, cluster Cluster, subjects []Subject) ([]Outcome, []*balancer.Balancer, error) {
	// Releases go first: a Service that waits for a name gets it on a later try. Those that share
	// go last and by age, as the operator gives out ports and picks the founder.
	order := make([]int, len(subjects))
	for i := range order {
		order[i] = i
	}
	const sharers = 2
	rank := func(i int) int {
		switch service := subjects[i].Service; {
		case settings.Cluster.Role(service) == desired.Release:
			return 0
		case desired.GroupOf(service).IsZero():
			return 1
		}
		return sharers
	}
	slices.SortStableFunc(order, func(a, b int) int {
		if rank(a) == sharers && rank(b) == sharers {
			return desired.ByAge(subjects[a].Service, subjects[b].Service)
		}
		return cmp.Compare(rank(a), rank(b))
	})

	r := run{syncer: syncer, settings: settings, cluster: cluster, future: newFuture(), peers: newPeers(settings, cluster, subjects)}
	for _, b := range cluster.Assumed {
		r.future.changed[b.ID] = b
	}
	outcomes := make([]Outcome, len(subjects))
	for _, i := range order {
		var err error
		if outcomes[i], err = r.outcome(ctx, subjects[i]); err != nil {
			return nil, nil, err
		}
	}
	return outcomes, r.future.adjust(lbsync.Known(syncer.Hetzner)).Balancers, nil
}

type run struct {
	syncer   *lbsync.Syncer
	settings Settings
	cluster  Cluster
	future   *future
	peers    *peers
}

func (r *run) outcome(ctx context.Context, subject Subject) (Outcome, error) {
	if r.settings.Cluster.Role(subject.Service) == desired.Ignore {
		return withoutProject(r.settings.Cluster, subject, subject.overrule(desired.State{})), nil
	}
	state, result, err := r.preview(ctx, &subject)
	if state.Title.LeftAlone() && state.Err == nil {
		return Outcome{Subject: subject, Title: state.Title, Summary: summary.Summary{Warnings: state.Warnings}}, nil
	}
	// A release deals with one balancer at a time, and several may carry the Service's label.
	for next := result; err == nil && state.Role == desired.Release && next.Phase == lbsync.Pending && next.Plan.Balancer != nil; {
		_, next, err = r.preview(ctx, &subject)
		result.Plan.Steps = slices.Concat(result.Plan.Steps, next.Plan.Steps)
		result.Plan.Warnings = slices.Concat(result.Plan.Warnings, next.Plan.Warnings)
	}
	if err != nil {
		return Outcome{}, err
	}
	var steps []plan.Step
	if result.Phase != lbsync.Failed {
		steps = result.Plan.Steps
	}
	if result.Phase == lbsync.Pending && result.Plan.Problem != nil {
		// The operator makes the steps, and then fails the attempt.
		result.Phase, result.Err = lbsync.Failed, result.Plan.Problem
	}
	outcome := Outcome{
		Subject: subject, Role: state.Role, Group: state.Group, Balancer: state.PartOf(result.Plan.Balancer),
		Summary: summary.Summarize(state, result), Checks: result.Health, Auto: result.Plan.Auto,
	}
	outcome.describe(steps, state.Spec)
	outcome.noteTakeOver(state, result.Plan)
	outcome.failOnViolation()
	r.settings.warnOfUnknownLabels(&outcome)
	return outcome, nil
}

// preview plans for one Service, and lets the later plans see the effect.
func (r *run) preview(ctx context.Context, subject *Subject) (desired.State, lbsync.Result, error) {
	state := subject.overrule(r.state(subject))
	if state.Title.LeftAlone() && state.Err == nil {
		return state, lbsync.Result{}, nil
	}
	result, err := r.previewState(ctx, subject, state)
	if result.Phase == lbsync.Outdated {
		return r.preview(ctx, subject)
	}
	if err == nil {
		err = r.addMove(ctx, subject, state, &result)
	}
	return state, result, err
}

func (r *run) previewState(ctx context.Context, subject *Subject, state desired.State) (lbsync.Result, error) {
	result, err := r.syncer.Preview(ctx, state, r.future.adjust)
	result.Plan = r.future.joinPlanned(subject, state, result.Plan)
	if conflict := r.future.conflict(result.Plan); conflict != nil {
		result.Phase, result.Err = lbsync.Failed, conflict
	} else {
		r.future.record(*subject, state.Owner(), result.Plan)
	}
	return result, err
}

// state does not blame a Service that is not applied yet for having no endpoints.
func (r *run) state(subject *Subject) desired.State {
	project := r.future.adjust(r.syncer.Hetzner.Cached().Snapshot)
	topology := desired.Topology{Nodes: r.cluster.Nodes, Slices: r.cluster.Slices[subject.Key()], Balancers: project.Balancers, Peers: r.peers}
	settings := r.settings.In(subject.Service.Namespace)
	if !subject.New || len(topology.Slices) > 0 || !settings.Matches(subject.Service) || !desired.IsLocal(subject.Service) {
		return settings.For(subject.Service, topology)
	}
	// With an endpoint on every node, what is wrong with the nodes is still said.
	var everywhere []discoveryv1.Endpoint
	for _, node := range topology.Nodes {
		everywhere = append(everywhere, discoveryv1.Endpoint{NodeName: &node.Name})
	}
	topology.Slices = []*discoveryv1.EndpointSlice{
		{AddressType: discoveryv1.AddressTypeIPv4, Endpoints: everywhere}, {AddressType: discoveryv1.AddressTypeIPv6, Endpoints: everywhere},
	}
	state := settings.For(subject.Service, topology)
	switch {
	case state.Spec.KeepsStandby:
		for i := range state.Spec.Nodes {
			state.Spec.Nodes[i].Standby = true
		}
	case settings.FollowsEndpoints(subject.Service, state):
		state.Spec.Nodes, state.Spec.OtherNodes = nil, nil
		subject.Notes = append(slices.Clip(subject.Notes), "Under externalTrafficPolicy: Local the targets are the nodes with a ready endpoint, which are known once the Service is applied.")
	}
	return state
}
