package preview

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/summary"
)

// Setup is what a Service with no annotations would run into.
type Setup struct {
	Problem  *notice.Notice
	Warnings []notice.Notice
}

// CheckSetup tries the cluster-wide defaults on the project and the nodes, by
// planning for a Service that leaves everything to them.
func CheckSetup(ctx context.Context, syncer *lbsync.Syncer, settings desired.Settings, cluster Cluster) (Setup, error) {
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
	result, err := syncer.Preview(ctx, state, func(snapshot plan.Snapshot) plan.Snapshot {
		snapshot.Balancers = nil
		return snapshot
	})
	if err != nil {
		return Setup{}, err
	}
	s := summary.Summarize(state, result)
	return Setup{Problem: s.Failure, Warnings: s.Warnings}, nil
}
