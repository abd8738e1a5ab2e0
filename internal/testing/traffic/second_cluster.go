package main

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/testing/hetznersim"
)

// clusterName is the name of both clusters, so that a Service and its namesake want the same balancer.
const clusterName = "prod"

// addSecondCluster starts a cluster with two nodes and its own robotlb, on the same Hetzner project.
func (w *world) addSecondCluster(ctx context.Context) error {
	neighbour, err := w.StartNeighbour(ctx, "second")
	if err != nil {
		return err
	}
	// The quota must not be what keeps a robotlb from buying a further balancer.
	w.project.SetQuota(3 * len(w.trials))
	w.project.Observe(func(c hetznersim.Change) {
		if c.Before == nil {
			w.created.Add(1)
		}
	})
	w.variables = append(w.variables, "ROBOTLB_CLUSTER_NAME="+clusterName)
	w.second = &world{
		Cluster: neighbour, nodeNumbers: numbers(joiningNode+1, joiningNode+2),
		project: w.project, variables: w.variables, binary: w.binary, log: w.log.With("cluster", "second"),
	}
	return w.second.boot(ctx, w.binary)
}

// deployInBothClusters leaves the balancer with the first cluster.
func (t *trial) deployInBothClusters(ctx context.Context) error {
	t.namesake = &trial{
		run: t.run, testCase: t.testCase, workload: t.workload, world: t.world.second, name: t.name,
		service: t.service.DeepCopy(), balancer: t.balancer, log: t.log.With("cluster", "second"),
	}
	// The first cluster hands out none of these ports, so no two Services have the same one by chance.
	port := int32(firstNodePort + 2*slices.Index(t.world.trials, t))
	t.namesake.service.Spec.Ports[0].NodePort = port
	if t.isLocal() {
		t.namesake.service.Spec.HealthCheckNodePort = port + 1
	}
	if err := t.deploy(ctx); err != nil {
		return err
	}
	return t.namesake.deployWithoutBalancer(ctx)
}

// deployWithoutBalancer waits until robotlb has seen the Service, and found its balancer's name taken.
func (t *trial) deployWithoutBalancer(ctx context.Context) error {
	if err := t.createWorkload(ctx); err != nil {
		return err
	}
	if _, err := t.world.Client.CoreV1().Services(namespace).Create(ctx, t.service, metav1.CreateOptions{}); err != nil {
		return err
	}
	return t.awaitReadyCondition(ctx, metav1.ConditionFalse)
}

// awaitReadyCondition also brings the trial's copy of the Service up to date.
func (t *trial) awaitReadyCondition(ctx context.Context, want metav1.ConditionStatus) error {
	return await(ctx, func() error {
		service, err := t.world.Client.CoreV1().Services(namespace).Get(ctx, t.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		t.service = service
		if !meta.IsStatusConditionPresentAndEqual(service.Status.Conditions, "robotlb/Ready", want) {
			return fmt.Errorf("robotlb/Ready is not %s; the conditions are %v", want, service.Status.Conditions)
		}
		return nil
	})
}

// noFurtherBalancer also counts those that have been deleted again.
func (w *world) noFurtherBalancer() error {
	if created := int(w.created.Load()); created != len(w.trials) {
		return fmt.Errorf("%d balancers were created for %d addresses", created, len(w.trials))
	}
	return nil
}
