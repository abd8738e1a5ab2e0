package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/traffic/cluster"
)

const (
	kubeProxyPort = 10256
	// firstNodePort begins the part of the control plane's range that the API server hands out last.
	firstNodePort = 20000
)

// checkKind is a health check that a listener should end up with.
type checkKind string

const (
	plainCheck     checkKind = "a slow check of the nodePort"
	kubeProxyCheck checkKind = "a quick check of kube-proxy"
	fallbackCheck  checkKind = "a quick check of the nodePort, with a warning"
)

func (t *trial) checkIn(m mode) checkKind {
	switch c := t.testCase; {
	case m == off, m == unset && !t.isLocal():
		return plainCheck
	case c.blocked, c.model.ChecksCarryProxyHeader:
		return fallbackCheck
	default:
		return kubeProxyCheck
	}
}

// awaitCheck waits until the listener has a health check, and robotlb's test of it is over.
func (t *trial) awaitCheck(ctx context.Context, want checkKind) error {
	port := int(t.service.Spec.Ports[0].NodePort)
	if want == kubeProxyCheck {
		port = cmp.Or(int(t.service.Spec.HealthCheckNodePort), kubeProxyPort)
	}
	return await(ctx, func() error {
		check := t.balancer.Listener().HealthCheck
		if quick := check.Interval == balancer.GracefulInterval; check.Port != port || quick == (want == plainCheck) {
			return fmt.Errorf("want %s, on port %d, but port %d is checked every %d s", want, port, check.Port, check.Interval)
		}
		if b, _ := t.world.project.Balancer(t.balancer.ID()); slices.ContainsFunc(b.Services, isTestListener) {
			return errors.New("a test listener is still open")
		}
		if want == fallbackCheck {
			return t.hasFallbackWarning(ctx)
		}
		return nil
	})
}

func isTestListener(listener hetznersim.Service) bool {
	return listener.ListenPort >= balancer.LowestTestPort
}

func (t *trial) hasFallbackWarning(ctx context.Context) error {
	selector := fmt.Sprintf("involvedObject.name=%s,type=%s,reason=%s", t.name, corev1.EventTypeWarning, notice.HealthCheckFallback)
	events, err := t.world.Client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err == nil && len(events.Items) == 0 {
		return fmt.Errorf("there is no event with %s", selector)
	}
	return err
}

// blockCheckPort closes the port before the Service exists, so that no health check ever passes there.
func (t *trial) blockCheckPort() error {
	switch {
	case !t.testCase.blocked:
		return nil
	case t.isLocal():
		port := firstNodePort + slices.Index(t.world.trials, t)
		t.service.Spec.HealthCheckNodePort = int32(port)
		return t.world.firewall((*cluster.Node).ClosePort, cluster.PrivateIP, port)
	default:
		// All Services share this port, so the case has public targets, which the others do not use.
		return t.world.firewall((*cluster.Node).ClosePort, cluster.PublicIP, kubeProxyPort)
	}
}
