package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/options"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// The cases in which all Services share one balancer.

const sharingPolicy = `rules:
  - namespaces: [tenant-*]
    sharedBalancers: [edge]
`

func memberNamespace(i int) string { return fmt.Sprintf("tenant-%02d", i) }

func newMember(i int) (*corev1.Service, error) {
	service, err := newService(memberNamespace(i), "web", corev1.ServiceTypeLoadBalancer)
	fixtures.Ports(8000 + i)(service)
	fixtures.Annotations("shared-balancer", "cluster:edge", "balancer-type", "auto")(service)
	return service, err
}

func (w *world) allowSharing() error {
	w.groupSize = w.size.services
	path := filepath.Join(w.rig.Dir, "policy.yaml")
	w.policySetting = []string{options.PolicyFileVariable + "=" + path}
	return os.WriteFile(path, []byte(sharingPolicy), 0o600)
}

// allShare checks that each group has one balancer, with no other listeners than those of its members. No two have the same port.
func (w *world) allShare(balancers []hetznersim.Balancer, services []corev1.Service) error {
	if groups := (len(services) + w.groupSize - 1) / w.groupSize; len(balancers) != groups {
		return fmt.Errorf("there are %d balancers, not %d", len(balancers), groups)
	}
	byPort := map[int]hetznersim.Balancer{}
	for _, b := range balancers {
		for _, listener := range b.Services {
			byPort[listener.ListenPort] = b
		}
	}
	if len(byPort) != len(services) {
		return fmt.Errorf("there are %d listeners for %d Services", len(byPort), len(services))
	}
	for _, service := range services {
		if err := w.serves(byPort[int(service.Spec.Ports[0].Port)], &service); err != nil {
			return fmt.Errorf("%s/%s: %w", service.Namespace, service.Name, err)
		}
	}
	return nil
}

func (w *world) sharedStart(ctx context.Context) ([]row, error) {
	if err := w.empty(ctx); err != nil {
		return nil, err
	}
	if err := w.stopOperator(); err != nil {
		return nil, err
	}
	if err := w.createServices(ctx); err != nil {
		return nil, err
	}
	s, err := w.measure(ctx, then(func(ctx context.Context) error { return w.startOperator(ctx) }, w.awaitServices))
	name := fmt.Sprintf("All %d are there when robotlb starts", w.size.services)
	return []row{s.row(name, 2, new(15.0)).timed(s.took, new(5.0))}, err
}

func (w *world) sharedJoinAndLeave(ctx context.Context) ([]row, error) {
	return w.joinAndLeaveAs(ctx, func(name string, s sample) row {
		return s.row(name, 1, new(4.0)).timed(s.untilLastWrite(), new(1.0))
	})
}

func (w *world) sharedDeleteAll(ctx context.Context) ([]row, error) {
	if err := w.served(ctx); err != nil {
		return nil, err
	}
	s, err := w.measure(ctx, then(w.deleteServices, w.awaitServices))
	return []row{s.row(fmt.Sprint("Delete all ", w.size.services), 2, nil).timed(s.took, nil)}, err
}

// sharedArrivals creates each Service once the one before has its address, so that no two can share a request.
func (w *world) sharedArrivals(ctx context.Context) ([]row, error) {
	if err := w.empty(ctx); err != nil {
		return nil, err
	}
	var arrivals []func(context.Context) error
	for range w.size.services {
		arrivals = append(arrivals, w.createService, w.awaitServices)
	}
	s, err := w.measure(ctx, then(arrivals...))
	name := fmt.Sprintf("All %d arrive one by one", w.size.services)
	// The first is in the create request. Each further one needs a label and a listener, and the type grows twice.
	writes := counted("writes", s.count(hetznersim.Writes), 1+2*(w.size.services-1)+2)
	return []row{s.row(name, oneEach(w.size), new(180.0)).timed(s.took, nil).with(writes)}, err
}
