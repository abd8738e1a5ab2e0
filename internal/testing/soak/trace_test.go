package soak

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/testing/hetznersim"
)

// trace is a history as a person can read it.
type trace []line

type line struct {
	at   time.Duration
	text string
	// detail may hold UIDs and nodePorts, which a real API server picks at random.
	detail string
}

func (t trace) String() string {
	var text strings.Builder
	for _, l := range t {
		fmt.Fprintf(&text, "%9.2f %s %s\n", l.at.Seconds(), l.text, l.detail)
	}
	return text.String()
}

// outline is what two runs of one seed must agree on.
func (t trace) outline() []string {
	lines := make([]string, len(t))
	for i, l := range t {
		lines[i] = fmt.Sprintf("%.2f %s", l.at.Seconds(), l.text)
	}
	return lines
}

func (w *world) logf(format string, args ...any) { w.logDetail("", format, args...) }

func (w *world) logDetail(detail, format string, args ...any) {
	if w.tracing && w.err == nil {
		w.trace = append(w.trace, line{w.clock.Since(epoch), fmt.Sprintf(format, args...), detail})
	}
}

func describeService(s *corev1.Service) string {
	if s == nil {
		return "gone"
	}
	var ports []string
	for _, port := range s.Spec.Ports {
		ports = append(ports, fmt.Sprintf("%d/%s%s", port.Port, port.Protocol, when(port.NodePort != 0, "+node")))
	}
	text := fmt.Sprint(s.Spec.Type, " ", s.Spec.ExternalTrafficPolicy, ports, when(s.Spec.HealthCheckNodePort != 0, " +check"),
		when(s.DeletionTimestamp != nil, " deleting"), " finalizers", s.Finalizers, " ingress", ingressOf(s))
	if class := s.Spec.LoadBalancerClass; class != nil {
		text += " class " + *class
	}
	if condition := conditionOf(s); condition != nil {
		text += " " + condition.Reason
	}
	if condition := meta.FindStatusCondition(s.Status.Conditions, healthCondition); condition != nil {
		text += " " + condition.Reason
	}
	return text
}

func describeBalancer(b *hetznersim.Balancer) string {
	if b == nil {
		return "gone"
	}
	var ports []string
	for _, listener := range b.Services {
		ports = append(ports, fmt.Sprintf("%d/%s", listener.ListenPort, listener.Protocol))
	}
	return fmt.Sprint(b.Type, " ", b.IPv4.Addr, when(b.PrivateOnly, " private-only"), when(b.Protected, " protected"),
		when(b.Network != 0, fmt.Sprintf(" %s in %d", b.PrivateIP, b.Network)), " ", ports, " ", targetNames(b.Targets))
}

func targetNames(targets []hetznersim.Target) []string {
	names := make([]string, len(targets))
	for i, target := range targets {
		names[i] = target.IP.String()
		if isSelector(target) {
			names[i] = target.Selector
		}
		if target.Server != 0 {
			names[i] = fmt.Sprintf("server-%d%s", target.Server, when(target.UsePrivateIP, "-private"))
		}
	}
	return names
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
