package preview

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
)

// Setup is what a Service with no annotations would meet.
type Setup struct {
	Problem  *notice.Notice
	Warnings []notice.Notice
}

// CheckSetup tries the cluster-wide defaults on the project and the nodes, by
// planning for a Service that leaves everything to them.
func CheckSetup(ctx context.Context, project Project, settings desired.Settings, cluster Cluster) (Setup, error) {
	// Port 80 would contradict a cluster-wide redirect.
	plain := &corev1.Service{Spec: corev1.ServiceSpec{
		Type:              corev1.ServiceTypeLoadBalancer,
		LoadBalancerClass: &settings.Class,
		Ports:             []corev1.ServicePort{{Port: 443, NodePort: 30443}},
	}}
	state := settings.For(plain, desired.Topology{Nodes: cluster.Nodes})
	if state.Err != nil {
		return Setup{Warnings: append(state.Warnings, notice.From(state.Err))}, nil //nolint:nilerr // Such defaults work if every Service adds what they lack.
	}
	decision, err := project.Decide(ctx, func(facts plan.Snapshot) (plan.Plan, error) {
		facts.Balancers = nil
		return state.Planner(plan.Attempt{})(facts)
	})
	setup := Setup{Warnings: slices.Concat(state.Warnings, decision.Warnings)}
	if decision.Problem != nil {
		setup.Problem = new(notice.From(decision.Problem))
	}
	return setup, err
}
