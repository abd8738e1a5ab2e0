package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/owner"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
)

// The edits of a simulation. Each returns once the operator's watch has seen it, so that the clock cannot run ahead of it.

// seenObjects holds a seenObject for each UID.
type seenObjects struct{ sync.Map }

type seenObject struct {
	version int
	deleted bool
}

// versionOf relies on the API server's resourceVersions being etcd's revisions.
func versionOf(object client.Object) int {
	version, _ := strconv.Atoi(object.GetResourceVersion())
	return version
}

func (s *seenObjects) note(object client.Object, deleted bool) {
	s.Store(object.GetUID(), seenObject{versionOf(object), deleted || object.GetDeletionTimestamp() != nil})
}

func (s *seenObjects) await(ctx context.Context, object client.Object, deleted bool) error {
	return spinUntil(ctx, "the operator sees "+object.GetName(), func() bool {
		value, _ := s.Load(object.GetUID())
		seen, _ := value.(seenObject)
		return seen.version >= versionOf(object) && seen.deleted == deleted
	})
}

func (s *simulation) add(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		if err := s.cluster.Create(ctx, object); err != nil {
			return err
		}
		if err := s.seen.await(ctx, object, false); err != nil {
			return err
		}
	}
	return nil
}

func (s *simulation) remove(ctx context.Context, object client.Object) error {
	if err := s.cluster.Delete(ctx, object); err != nil {
		return err
	}
	return s.seen.await(ctx, object, true)
}

func (s *simulation) annotate(ctx context.Context, service *corev1.Service, key, value string) error {
	if err := s.patch(ctx, service, `{"metadata":{"annotations":{%q:%q}}}`, key, value); err != nil {
		return err
	}
	return s.seen.await(ctx, service, false)
}

// workload is a Service and the nodes that its Pods are on.
type workload struct {
	service *corev1.Service
	slice   *discoveryv1.EndpointSlice
	nodes   []int
}

// addWorkload turns graceful mode off, so that each move of a Pod needs requests.
func (s *simulation) addWorkload(ctx context.Context, namespace, name string) (*workload, error) {
	w := &workload{
		service: fixtures.Service(namespace, name, fixtures.Local, fixtures.Annotations("graceful", "false")),
		slice:   fixtures.EndpointSlice(namespace, name, "pods", fixtures.Endpoint(nodeName(0))),
		nodes:   []int{0},
	}
	return w, s.add(ctx, w.slice, w.service)
}

func (s *simulation) movePods(ctx context.Context, w *workload, nodes ...int) error {
	w.nodes, w.slice.Endpoints = nodes, nil
	for _, node := range nodes {
		w.slice.Endpoints = append(w.slice.Endpoints, fixtures.Endpoint(nodeName(node)))
	}
	if err := s.cluster.Update(ctx, w.slice); err != nil {
		return err
	}
	return s.seen.await(ctx, w.slice, false)
}

// balancerOf returns the zero value for a Service that has none.
func (s *simulation) balancerOf(service *corev1.Service) hetznersim.Balancer {
	for _, b := range s.project.Balancers() {
		if b.Labels[owner.LabelServiceUID] == string(service.UID) {
			return b
		}
	}
	return hetznersim.Balancer{}
}

func (s *simulation) hasTargets(service *corev1.Service, nodes []int) error {
	got := slices.Sorted(slices.Values(s.balancerOf(service).TargetIPs()))
	if want := nodeIPs(nodes); !slices.Equal(got, want) {
		return fmt.Errorf("the targets of %s are %v, not %v", service.Name, got, want)
	}
	return nil
}

// untilSent makes an edit, and returns how long it took until Hetzner accepted such a request.
func (s *simulation) untilSent(ctx context.Context, match hetznersim.Match, edit func() error) (time.Duration, error) {
	accepted := hetznersim.All(match, func(r hetznersim.Request) bool { return r.Code == "" })
	earlier, began := s.project.Count(accepted), s.clock.Now()
	if err := edit(); err != nil {
		return 0, err
	}
	_, err := s.advanceUntil(ctx, 10*time.Minute, func() error {
		if s.project.Count(accepted) == earlier {
			return errors.New("the change has not been sent")
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return s.project.Requests(accepted)[earlier].Time.Sub(began), nil
}

// simulateAfresh runs an act with a new operator and a new project on one clock, and leaves the cluster without Services.
func (w *world) simulateAfresh(ctx context.Context, actionDuration time.Duration, act func(*simulation) error) error {
	return w.withNewProject(ctx, actionDuration, func(project *rig.Project, clock *simulatedClock) error { return w.simulate(ctx, project, clock, act) })
}

func (w *world) withNewProject(ctx context.Context, actionDuration time.Duration, act func(*rig.Project, *simulatedClock) error) error {
	clock := newSimulatedClock()
	project, err := rig.NewProject(hetznersim.Options{Clock: clock, Quota: 100, Switches: hetznersim.Switches{ActionDuration: actionDuration}})
	if err != nil {
		return err
	}
	defer project.Close()
	return errors.Join(act(project, clock), w.dropServices(ctx))
}

// dropServices needs no operator.
func (w *world) dropServices(ctx context.Context) error {
	var services corev1.ServiceList
	if err := w.cluster.List(ctx, &services); err != nil {
		return err
	}
	return inParallel(ctx, len(services.Items), func(ctx context.Context, i int) error {
		service := &services.Items[i]
		if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
			return nil
		}
		return errors.Join(
			w.patch(ctx, service, `{"metadata":{"finalizers":null}}`),
			client.IgnoreNotFound(w.cluster.Delete(ctx, service)),
			client.IgnoreNotFound(w.cluster.Delete(ctx, fixtures.EndpointSlice(service.Namespace, service.Name, "pods"))))
	})
}
