package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/desired"
	"robotlb/internal/metrics"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
)

var (
	web  = client.ObjectKey{Namespace: "default", Name: "web"}
	mqtt = client.ObjectKey{Namespace: "default", Name: "mqtt"}
)

func (s *demoEnv) operatorHasRead(context.Context) error {
	if !slices.ContainsFunc(s.project.Requests(), func(r hetznersim.Request) bool { return r.Status == http.StatusOK }) {
		return errors.New("the operator has not read the project's balancers")
	}
	return nil
}

func (s *demoEnv) conditionIs(reason notice.Reason) step {
	return func(ctx context.Context) error {
		var service corev1.Service
		if err := s.cluster.Get(ctx, web, &service); err != nil {
			return err
		}
		condition := meta.FindStatusCondition(service.Status.Conditions, desired.ConditionType)
		if condition == nil || condition.Reason != string(reason) {
			return fmt.Errorf("the Service's condition is not %s, but %v", reason, condition)
		}
		return nil
	}
}

// reported checks for an event whose message holds a text.
func (s *demoEnv) reported(reason notice.Reason, text string) step {
	return func(ctx context.Context) error {
		var events corev1.EventList
		if err := s.cluster.List(ctx, &events, client.MatchingFields{"involvedObject.name": web.Name, "reason": string(reason)}); err != nil {
			return err
		}
		if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, text) }) {
			return fmt.Errorf("no %s event says %q", reason, text)
		}
		return nil
	}
}

// both returns a Service and the project's only balancer.
func (s *demoEnv) both(ctx context.Context, key client.ObjectKey) (corev1.Service, hetznersim.Balancer, error) {
	var service corev1.Service
	balancers := s.project.Balancers()
	if len(balancers) != 1 {
		return service, hetznersim.Balancer{}, fmt.Errorf("the project has %d balancers, not one", len(balancers))
	}
	err := s.cluster.Get(ctx, key, &service)
	return service, balancers[0], err
}

// servesAll checks that the Services publish the address of the only balancer, which has as many listeners as they have ports.
func (s *demoEnv) servesAll(keys ...client.ObjectKey) step {
	return func(ctx context.Context) error {
		var ports, listeners int
		for _, key := range keys {
			service, balancer, err := s.both(ctx, key)
			if err != nil {
				return err
			}
			if err := s.publishes(ctx, key, balancer); err != nil {
				return err
			}
			ports, listeners = ports+len(service.Spec.Ports), len(balancer.Services)
		}
		if listeners != ports {
			return fmt.Errorf("the balancer has %d listeners for %d ports", listeners, ports)
		}
		return nil
	}
}

func (s *demoEnv) isShared(ctx context.Context) error {
	_, b, err := s.both(ctx, web)
	if err == nil && b.Labels[owner.LabelShared] == "" {
		return errors.New("the balancer is not labelled as shared")
	}
	return err
}

// showBalancer prints the simulator's own view, which must have these targets and a listener for each port.
func (s *demoEnv) showBalancer(targets ...string) step {
	return func(ctx context.Context) error {
		service, balancer, err := s.both(ctx, web)
		if err != nil {
			return err
		}
		var listeners []string
		for _, port := range service.Spec.Ports {
			listener, found := balancer.Service(int(port.Port))
			if !found || listener.DestinationPort != int(port.NodePort) {
				return fmt.Errorf("no listener leads from port %d to node port %d", port.Port, port.NodePort)
			}
			listeners = append(listeners, fmt.Sprintf("%d->%d", listener.ListenPort, listener.DestinationPort))
		}
		fmt.Printf("\n  Hetzner now has:\n    %s at %s, ports %s, targets %s\n",
			balancer.Name, balancer.IPv4.Addr, strings.Join(listeners, " "), strings.Join(balancer.TargetIPs(), " "))
		if !slices.Equal(balancer.TargetIPs(), targets) {
			return fmt.Errorf("the targets are not %v", targets)
		}
		return nil
	}
}

// editAndAwaitSkip makes an edit and waits until robotlb has reconciled the Service and skipped it.
// Without that wait, a request count of zero would prove nothing.
func (s *demoEnv) editAndAwaitSkip(edit step) step {
	return func(ctx context.Context) error {
		// The operator's own last status write triggers a reconcile too.
		if err := rig.Sleep(ctx, 500*time.Millisecond); err != nil {
			return err
		}
		before, err := s.operator.Reconciles(ctx)
		if err != nil {
			return err
		}
		if err := edit(ctx); err != nil {
			return err
		}
		return until(func(ctx context.Context) error {
			after, err := s.operator.Reconciles(ctx)
			if err == nil && after[metrics.Skipped] == before[metrics.Skipped] {
				return errors.New("robotlb has not skipped a pass")
			}
			return err
		})(ctx)
	}
}

func (s *demoEnv) pausedAfter429(context.Context) error {
	requests := s.project.Requests()
	i := slices.IndexFunc(requests, func(r hetznersim.Request) bool { return r.Status == http.StatusTooManyRequests })
	if i < 0 || i == len(requests)-1 {
		return errors.New("no request was answered with 429 and followed by another")
	}
	if pause := requests[i+1].Time.Sub(requests[i].Time); pause < 5*time.Second {
		return fmt.Errorf("robotlb paused for only %s", pause)
	}
	return nil
}

func (s *demoEnv) nothingLeft(context.Context) error {
	if balancers, addresses := len(s.project.Balancers()), len(s.project.PrimaryIPs()); balancers+addresses > 0 {
		return fmt.Errorf("the Service is gone, but %d balancers and %d addresses are left", balancers, addresses)
	}
	return nil
}
