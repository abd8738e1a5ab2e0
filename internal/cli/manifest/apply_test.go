package manifest

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"robotlb/internal/testing/fixtures"
)

// The live Service here has no record of kubectl apply, as under Helm. The
// merge with such a record is tested against kubectl itself, in package cli.
func TestSimulateApplyOverALiveService(t *testing.T) {
	live := fixtures.Service("", "web",
		fixtures.UID("live"), fixtures.Finalizers("held"), fixtures.Annotations("old", "gone"), fixtures.Class("robotlb"), fixtures.Local,
		fixtures.ServicePorts(corev1.ServicePort{Name: "http", Port: 80, Protocol: corev1.ProtocolTCP, NodePort: 30080}),
		fixtures.Ingress("192.0.2.1"))
	live.Spec.IPFamilies, live.Spec.HealthCheckNodePort = []corev1.IPFamily{corev1.IPv6Protocol}, 32000
	tests := map[string]struct{ spec, want string }{
		"same":             {"type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80}]", `"robotlb" [30080] 32000`},
		"no longer Local":  {"type: LoadBalancer, ports: [{port: 80}]", `"robotlb" [30080] 0`},
		"port renumbered":  {"type: LoadBalancer, ports: [{name: http, port: 8080}]", `"robotlb" [30080] 0`},
		"name moved":       {"type: LoadBalancer, ports: [{name: http, port: 8080}, {name: old, port: 80}]", `"robotlb" [<not allocated yet> 30080] 0`},
		"nodePort moved":   {"type: LoadBalancer, ports: [{name: http, port: 80}, {name: b, port: 81, nodePort: 30080}]", `"robotlb" [<not allocated yet> 30080] 0`},
		"nodePort chosen":  {"type: LoadBalancer, ports: [{port: 80, nodePort: 31000}]", `"robotlb" [31000] 0`},
		"type takes class": {"type: NodePort, loadBalancerClass: robotlb, ports: [{port: 80}]", `"" [30080] 0`},
	}
	apply := func(spec string) (*corev1.Service, error) {
		manifests, err := read("{apiVersion: v1, kind: Service, metadata: {name: web, uid: other, annotations: {a: b}}, spec: {" + spec + "}}")
		if err != nil || manifests[0].Err != nil {
			t.Fatal(manifests, err)
		}
		return manifests[0].SimulateApply(live)
	}
	for name, test := range tests {
		s, err := apply(test.spec)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var nodePorts []int32
		for _, port := range s.Spec.Ports {
			nodePorts = append(nodePorts, port.NodePort)
		}
		if got := HidePlaceholders(fmt.Sprintf("%q %v %d", ptr.Deref(s.Spec.LoadBalancerClass, ""), nodePorts, s.Spec.HealthCheckNodePort)); got != test.want {
			t.Errorf("%s: want %s, got %s", name, test.want, got)
		}
		const kept = "live [held] map[a:b] [IPv6] 1"
		if got := fmt.Sprintf("%s %v %v %v %d", s.UID, s.Finalizers, s.Annotations, s.Spec.IPFamilies, len(s.Status.LoadBalancer.Ingress)); got != kept {
			t.Errorf("%s: want %s, got %s", name, kept, got)
		}
	}
	_, err := apply("type: LoadBalancer, loadBalancerClass: metallb, ports: [{port: 80}]")
	expectError(t, err, `cannot change from "robotlb" to "metallb"`)

	live.Annotations[corev1.LastAppliedConfigAnnotation] = `{"spec": `
	_, err = apply("type: LoadBalancer, ports: [{port: 80}]")
	expectError(t, err, "kubectl apply set-last-applied")
}
