package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/desired"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
)

// The cases in which health checks take time, so that the reads of health are counted.

const (
	kubeProxyPort = 10256
	// healthWindow covers the reads of health that follow the last change.
	healthWindow = 2 * time.Minute
	// idleGoal is one resync every 300 s.
	idleGoal = 12
)

// local compares new Local Services with new Cluster ones, and measures giving Local ones the graceful checks.
func (w *world) local(ctx context.Context) ([]row, error) {
	var cluster, created, upgraded checkedSample
	err := errors.Join(
		w.simulateAfresh(ctx, rig.ActionDuration, func(s *simulation) (err error) {
			_, cluster, err = s.createChecked(ctx, corev1.ServiceExternalTrafficPolicyCluster, nodePortCheck)
			return err
		}),
		w.simulateAfresh(ctx, rig.ActionDuration, func(s *simulation) (err error) {
			_, created, err = s.createChecked(ctx, corev1.ServiceExternalTrafficPolicyLocal, gracefulCheck)
			return err
		}),
		w.withNewProject(ctx, rig.ActionDuration, func(project *rig.Project, clock *simulatedClock) (err error) {
			upgraded, err = w.upgrade(ctx, project, clock)
			return err
		}))
	ratio := figure{name: "Requests, as a share of `Cluster`'s", unit: percent, value: 100 * float64(len(created.requests)) / float64(len(cluster.requests)), goal: new(200.0)}
	return []row{
		cluster.row("Create %d `Cluster` Services"),
		created.row("Create %d `Local` Services"),
		upgraded.row("Upgrade %d `Local` Services to graceful checks"),
		{name: "New `Local` Services", furtherFigures: []figure{ratio}},
	}, err
}

func (w *world) upgrade(ctx context.Context, project *rig.Project, clock *simulatedClock) (upgraded checkedSample, err error) {
	var all []*workload
	err = w.simulate(ctx, project, clock, func(s *simulation) (err error) {
		all, _, err = s.createChecked(ctx, corev1.ServiceExternalTrafficPolicyLocal, nodePortCheck)
		return err
	}, "ROBOTLB_DEFAULT_GRACEFUL=false")
	if err != nil {
		return upgraded, err
	}
	earlier := project.Count()
	err = w.simulate(ctx, project, clock, func(s *simulation) (err error) {
		for _, workload := range all {
			if err := s.seen.await(ctx, workload.service, false); err != nil {
				return err
			}
		}
		upgraded, err = s.measureChecked(ctx, earlier, all, gracefulCheck)
		return err
	})
	return upgraded, err
}

// createChecked creates the usual number of Services at once, each with Pods on two nodes.
func (s *simulation) createChecked(ctx context.Context, policy corev1.ServiceExternalTrafficPolicy, want wantedCheck) ([]*workload, checkedSample, error) {
	s.queue.Pause()
	var all []*workload
	for i := range usual.services {
		service, err := newService(namespace, serviceNamed(i).Name, corev1.ServiceTypeLoadBalancer)
		if err != nil {
			return nil, checkedSample{}, err
		}
		service.Spec.ExternalTrafficPolicy = policy
		nodes := []int{i % poolSize, (i + 1) % poolSize}
		slice := fixtures.EndpointSlice(namespace, service.Name, "pods", fixtures.Endpoint(nodeName(nodes[0])), fixtures.Endpoint(nodeName(nodes[1])))
		if err := s.add(ctx, slice, service); err != nil {
			return nil, checkedSample{}, err
		}
		all = append(all, &workload{service, slice, nodes})
	}
	s.project.RunHealthChecks(answersOf(all))
	earlier := s.project.Count()
	s.queue.Resume()
	created, err := s.measureChecked(ctx, earlier, all, want)
	return all, created, err
}

// answersOf answers health checks as kube-proxy would.
func answersOf(all []*workload) hetznersim.Answers {
	return func(_ hetznersim.Balancer, target hetznersim.Target, listener hetznersim.Service) bool {
		check := listener.HealthCheck
		for _, w := range all {
			hasPod := slices.Contains(nodeIPs(w.nodes), target.IP.String())
			switch {
			case check.Port == int(w.service.Spec.HealthCheckNodePort):
				// The port is open on every node, and answers 503 on those without a Pod.
				return hasPod || check.Protocol == hetznersim.TCP
			case slices.Contains(desired.NodePorts(w.service), check.Port):
				return hasPod || !desired.IsLocal(w.service)
			}
		}
		return check.Port == kubeProxyPort
	}
}

// wantedCheck reports whether a listener of a Service has the health check that a case should lead to.
type wantedCheck func(*corev1.Service, hetznersim.Service) bool

func nodePortCheck(_ *corev1.Service, listener hetznersim.Service) bool {
	return listener.HealthCheck == hetznersim.HealthCheck{Protocol: hetznersim.TCP, Port: listener.DestinationPort, Interval: 15, Timeout: 10, Retries: 3}
}

func gracefulCheck(service *corev1.Service, listener hetznersim.Service) bool {
	return listener.HealthCheck.Protocol == hetznersim.HTTP && listener.HealthCheck.Port == int(service.Spec.HealthCheckNodePort)
}

// checkedSample has the requests until the last read of health, and counts those of the hour after.
type checkedSample struct {
	sample
	idle int
}

func (c checkedSample) row(nameFormat string) row {
	return row{name: fmt.Sprintf(nameFormat, usual.services), furtherFigures: []figure{
		{name: "Requests", unit: count, value: float64(len(c.requests))},
		{name: "Writes", unit: count, value: float64(c.count(hetznersim.Writes))},
		{name: "All are done and healthy after", unit: seconds, value: c.took.Seconds()},
		counted("Requests in the next hour", c.idle, idleGoal),
	}}
}

// measureChecked leaves out so many earlier requests.
func (s *simulation) measureChecked(ctx context.Context, earlier int, all []*workload, want wantedCheck) (c checkedSample, err error) {
	done := func() error {
		for _, w := range all {
			if err := s.isHealthy(ctx, w, want); err != nil {
				return fmt.Errorf("%s: %w", w.service.Name, err)
			}
		}
		return nil
	}
	if c.took, err = s.advanceUntil(ctx, 10*time.Minute, done); err != nil {
		return c, err
	}
	if err := s.advance(ctx, healthWindow); err != nil {
		return c, err
	}
	c.requests = s.project.Requests()[earlier:]
	progress("  %d requests: %v", len(c.requests), c.byOperation())
	err = s.advance(ctx, time.Hour)
	c.idle = s.project.Count() - earlier - len(c.requests)
	return c, errors.Join(err, done())
}

// isHealthy also fails while a test listener is left.
func (s *simulation) isHealthy(ctx context.Context, w *workload, want wantedCheck) error {
	b := s.balancerOf(w.service)
	if len(b.Services) != len(w.service.Spec.Ports) {
		return fmt.Errorf("its balancer has %d listeners", len(b.Services))
	}
	for _, listener := range b.Services {
		if !want(w.service, listener) {
			return fmt.Errorf("port %d has the check %+v", listener.ListenPort, listener.HealthCheck)
		}
		for _, ip := range nodeIPs(w.nodes) {
			if !slices.Contains(b.TargetIPs(), ip) || s.project.HealthOf(b.ID, hetznersim.IPTarget(ip), listener.ListenPort) != hetznersim.Healthy {
				return fmt.Errorf("%s is no healthy target of port %d", ip, listener.ListenPort)
			}
		}
	}
	var service corev1.Service
	if err := s.cluster.Get(ctx, client.ObjectKeyFromObject(w.service), &service); err != nil {
		return err
	}
	if all := service.Status.Conditions; !meta.IsStatusConditionTrue(all, desired.ConditionType) || !meta.IsStatusConditionTrue(all, desired.HealthCondition) {
		return fmt.Errorf("its conditions are %v", all)
	}
	return nil
}
