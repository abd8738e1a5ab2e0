// Package preview runs the operator's pipeline over many Services and stops
// before the first write. Its only I/O is through the Project that it is given.
package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
)

// Project is the reading half of hetzner.Client, which reads each list once.
type Project interface {
	Decide(context.Context, func(plan.Snapshot) (plan.Plan, error), ...hetzner.Demand) (hetzner.Decision, error)
}

// Cluster is what decides targets, trimmed.
type Cluster struct {
	Nodes []*corev1.Node
	// Slices are by Service.
	Slices map[types.NamespacedName][]*discoveryv1.EndpointSlice
}

// Subject is a Service to plan for.
type Subject struct {
	Service *corev1.Service
	// New says that it is not in the cluster yet.
	New bool
	// Source is its place in a file, if it is from one.
	Source string
	Notes  []string
	// Err says why the Service will not come to be as written.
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
	// Balancer is the Service's present one, or nil.
	Balancer *balancer.Balancer
	Changes  []plan.Change
	Warnings []notice.Notice
	// Problem stops the operator from changing anything.
	Problem *notice.Notice

	// unhealthy names the nodes behind the balancer's unhealthy targets.
	unhealthy map[balancer.Target]string
}

// NodeOf names the node behind an unhealthy target, if the Service wants that node.
func (o *Outcome) NodeOf(target balancer.Target) string { return o.unhealthy[target] }

// LastReport returns the operator's own reason why the changes are still
// waiting. Hetzner refuses some things only when they are tried.
func (o *Outcome) LastReport() (notice.Notice, bool) {
	condition := meta.FindStatusCondition(o.Service.Status.Conditions, desired.ConditionType)
	if condition == nil || len(o.Changes) == 0 || o.Source != "" {
		return notice.Notice{}, false
	}
	last := notice.Notice{Reason: notice.Reason(condition.Reason), Message: condition.Message}
	return last, last.Reason.Degrades() && !slices.Contains(o.Warnings, last)
}

func (o *Outcome) stop(err error) { o.Problem = new(notice.From(err)) }

// Check judges each Service by itself, with no cluster and no project.
func Check(settings desired.Settings, subjects []Subject) []Outcome {
	outcomes := make([]Outcome, len(subjects))
	for i, subject := range subjects {
		state := settings.Check(subject.Service)
		outcomes[i] = begin(settings, subject, state)
	}
	return outcomes
}

func begin(settings desired.Settings, subject Subject, state desired.State) Outcome {
	outcome := Outcome{Subject: subject, Role: state.Role}
	if subject.Err != nil {
		outcome.stop(subject.Err)
		return outcome
	}
	outcome.Warnings = state.Warnings
	switch {
	case state.Err != nil:
		outcome.stop(state.Err)
	case state.Role == desired.Ignore:
		outcome.Notes = slices.Concat(outcome.Notes, whyIgnored(settings, subject.Service))
	}
	return outcome
}

// whyIgnored speaks only of Services that look as if they were meant for a load balancer.
func whyIgnored(settings desired.Settings, service *corev1.Service) []string {
	class := service.Spec.LoadBalancerClass
	switch {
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
// project as those before it would leave it. An error is one of reading the project.
func Run(ctx context.Context, project Project, settings desired.Settings, cluster Cluster, subjects []Subject) ([]Outcome, error) {
	// Releases go first: a Service that waits for a name gets it on a later try.
	order := make([]int, len(subjects))
	for i := range order {
		order[i] = i
	}
	rank := func(i int) int {
		if settings.Role(subjects[i].Service) == desired.Release {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })

	r := run{project: project, settings: settings, cluster: cluster, future: newFuture()}
	outcomes := make([]Outcome, len(subjects))
	for _, i := range order {
		var err error
		if outcomes[i], err = r.outcome(ctx, subjects[i]); err != nil {
			return nil, err
		}
	}
	return outcomes, nil
}

type run struct {
	project  Project
	settings desired.Settings
	cluster  Cluster
	future   *future
}

func (r *run) outcome(ctx context.Context, subject Subject) (Outcome, error) {
	state := r.state(&subject)
	outcome := begin(r.settings, subject, state)
	if outcome.Role == desired.Ignore {
		return outcome, nil
	}
	planner := state.Planner(plan.Attempt{})
	if outcome.Problem != nil {
		planner = r.onlyFind(subject.Service)
	}
	for {
		decision, err := r.project.Decide(ctx, r.future.around(planner))
		if err != nil {
			return outcome, err
		}
		outcome.Balancer = cmp.Or(outcome.Balancer, decision.Balancer)
		outcome.unhealthy = unhealthyNodes(outcome.Balancer, state.Spec.Nodes)
		outcome.Warnings = slices.Concat(outcome.Warnings, decision.Warnings)
		if problem := cmp.Or(decision.Problem, r.future.clash(decision.Plan)); problem != nil {
			outcome.stop(problem)
			return outcome, nil
		}
		r.future.record(subject.Key(), decision.Plan)
		outcome.describe(decision.Steps, state.Spec)
		// A release deals with one balancer at a time, and several may carry the Service's label.
		if state.Role != desired.Release || decision.Balancer == nil || len(decision.Steps) == 0 {
			return outcome, nil
		}
	}
}

// state does not blame a Service that is not applied yet for having no endpoints.
func (r *run) state(subject *Subject) desired.State {
	topology := desired.Topology{Nodes: r.cluster.Nodes, Slices: r.cluster.Slices[subject.Key()]}
	if !subject.New || len(topology.Slices) > 0 || !r.settings.Matches(subject.Service) || !r.settings.FollowsEndpoints(subject.Service) {
		return r.settings.For(subject.Service, topology)
	}
	// An endpoint that names no node stands for any, so what is wrong with the nodes is still said.
	topology.Slices = []*discoveryv1.EndpointSlice{{Endpoints: []discoveryv1.Endpoint{{}}}}
	state := r.settings.For(subject.Service, topology)
	state.Spec.Nodes = nil
	subject.Notes = append(slices.Clip(subject.Notes), "Under externalTrafficPolicy: Local the targets are the nodes with a ready endpoint, which are known once the Service is applied.")
	return state
}

// onlyFind is the planner of a Service that must be edited first, and may have a balancer all the same.
func (r *run) onlyFind(service *corev1.Service) func(plan.Snapshot) (plan.Plan, error) {
	name, _, _ := annotation.ForRelease(service.Annotations, r.settings.Defaults)
	return func(facts plan.Snapshot) (plan.Plan, error) {
		claim, _ := r.settings.Identity(service, name).Find(facts.Balancers)
		return plan.Plan{Balancer: claim.Balancer}, nil
	}
}
