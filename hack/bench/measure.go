package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
)

// quietPeriod is how long no request must come before a case is over. It is longer than the operator waits to poll an action
// or to look again for an address, so that those requests count.
const quietPeriod = 2500 * time.Millisecond

// sample is what one case cost.
type sample struct {
	requests []hetznersim.Request
	began    time.Time
	// took is until the act returned; cpu and requests go on until everything has settled.
	took, cpu time.Duration
}

// measure runs an act, and counts every request from its start until the balancers are right and the operator is silent.
func (w *world) measure(ctx context.Context, act func(context.Context) error) (s sample, err error) {
	before := w.operator
	var spent time.Duration
	if before != nil {
		if spent, err = cpuTime(before.PID()); err != nil {
			return s, err
		}
	}
	earlier := w.project.Count()
	s.began = time.Now()
	if err := act(ctx); err != nil {
		return s, err
	}
	s.took = time.Since(s.began)
	if err := w.settle(ctx); err != nil {
		return s, err
	}
	s.requests = w.project.Requests()[earlier:]
	s.cpu, err = cpuTime(w.operator.PID())
	s.cpu -= spent
	progress("  %d requests: %v", len(s.requests), s.byOperation())
	return s, err
}

func (s sample) byOperation() map[hetznersim.Op]int {
	counts := map[hetznersim.Op]int{}
	for _, request := range s.requests {
		counts[request.Op]++
	}
	return counts
}

func (s sample) count(match hetznersim.Match) int {
	n := 0
	for _, request := range s.requests {
		if match(request) {
			n++
		}
	}
	return n
}

// untilLastWrite is how long it took until Hetzner had been sent every change.
func (s sample) untilLastWrite() time.Duration {
	var last time.Duration
	for _, request := range s.requests {
		if request.Write {
			last = max(last, request.Time.Sub(s.began))
		}
	}
	return last
}

func (s sample) row(name string, floor int, goal *float64) row {
	return row{
		name: name, floor: floor,
		requests: figure{name: "requests", unit: count, value: float64(len(s.requests)), goal: goal},
		cpu:      figure{unit: seconds, value: s.cpu.Seconds()},
	}
}

func (r row) timed(d time.Duration, goal *float64) row {
	r.time = figure{unit: seconds, value: d.Seconds(), goal: goal}
	return r
}

func (r row) with(figures ...figure) row {
	r.furtherFigures = append(r.furtherFigures, figures...)
	return r
}

// settle waits until all is in order and no request has come for a while.
func (w *world) settle(ctx context.Context) error {
	began := time.Now()
	return rig.Await(ctx, waitTimeout, func() error {
		requests := w.project.Requests()
		if silence := time.Since(requests[len(requests)-1].Time); silence < quietPeriod || time.Since(began) < quietPeriod/5 {
			return errors.Join(errors.New("robotlb keeps sending requests"), rig.Sleep(ctx, 200*time.Millisecond))
		}
		return w.inOrder(ctx)
	})
}

// inOrder keeps a low count honest: it checks, in the simulator's own state, that the job was done.
func (w *world) inOrder(ctx context.Context) error {
	services, err := w.list(ctx)
	if err != nil {
		return err
	}
	balancers := w.project.Balancers()
	if len(services) != w.services {
		return fmt.Errorf("there are %d Services, not %d", len(services), w.services)
	}
	if w.groupSize > 0 {
		return w.allShare(balancers, services)
	}
	if len(balancers) != w.services {
		return fmt.Errorf("there are %d balancers, not %d", len(balancers), w.services)
	}
	byUID := map[string]hetznersim.Balancer{}
	for _, b := range balancers {
		byUID[b.Labels[owner.LabelServiceUID]] = b
	}
	for _, service := range services {
		if err := w.serves(byUID[string(service.UID)], &service); err != nil {
			return fmt.Errorf("%s: %w", service.Name, err)
		}
	}
	return nil
}

func (w *world) serves(b hetznersim.Balancer, service *corev1.Service) error {
	if ingress := service.Status.LoadBalancer.Ingress; len(ingress) != 1 || ingress[0].IP != b.IPv4.Addr.String() {
		return fmt.Errorf("it publishes %v, but its balancer is at %s", ingress, b.IPv4.Addr)
	}
	for _, port := range service.Spec.Ports {
		if listener, _ := b.Service(int(port.Port)); listener.DestinationPort != int(port.NodePort) {
			return fmt.Errorf("no listener leads from port %d to its node port", port.Port)
		}
	}
	full := targetLimit
	if w.groupSize > 0 {
		full = largestTargetLimit
	}
	if w.crowded && len(b.Targets) != full || !w.crowded && !slices.Equal(b.TargetIPs(), nodeIPs(w.pool)) {
		return fmt.Errorf("its targets are %v", b.TargetIPs())
	}
	if ready := meta.FindStatusCondition(service.Status.Conditions, desired.ConditionType); ready == nil || ready.Status != metav1.ConditionTrue {
		return fmt.Errorf("its condition is %v", ready)
	}
	return nil
}

// awaitServices waits until the cluster holds the Services that it should, and all have an address.
func (w *world) awaitServices(ctx context.Context) error {
	return rig.Await(ctx, waitTimeout, func() error {
		services, err := w.list(ctx)
		if err != nil {
			return err
		}
		pending := slices.ContainsFunc(services, func(s corev1.Service) bool { return len(s.Status.LoadBalancer.Ingress) == 0 })
		if pending || len(services) != w.services {
			return fmt.Errorf("of %d Services, where %d should be, some may have no address", len(services), w.services)
		}
		return nil
	})
}
