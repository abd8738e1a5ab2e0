package desired_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/desired"
	"robotlb/internal/testing/fixtures"
)

func TestWhatMovesTheHash(t *testing.T) {
	for name, c := range map[string]struct {
		base   []edit
		change edit
		moves  bool
	}{
		"status": {[]edit{finalized}, func(in *input) {
			in.service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.200"}}
			in.service.Status.Conditions = []metav1.Condition{{Type: desired.ConditionType}}
		}, false},
		"status that meets loadBalancerIP": {[]edit{finalized, spec(func(s *corev1.ServiceSpec) { s.LoadBalancerIP = "192.0.2.200" })},
			func(in *input) {
				in.service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.200"}}
			}, false},
		"resourceVersion":              {nil, func(in *input) { in.service.ResourceVersion = "2" }, false},
		"our finalizer":                {nil, finalized, false},
		"labels":                       {nil, func(in *input) { in.service.Labels = map[string]string{"a": "b"} }, false},
		"another annotation":           {nil, func(in *input) { in.service.Annotations["example.com/note"] = "x" }, false},
		"the order of nodes":           {nil, func(in *input) { slices.Reverse(in.Nodes) }, false},
		"a node's labels":              {nil, nodes("a", fixtures.Label("x", "y")), false},
		"readiness, all fit":           {nil, nodes("a", notReady), false},
		"readiness, past the limit":    {[]edit{manyNodes}, nodes("a", notReady), false},
		"graceful, a Pod moves":        {[]edit{local(on("a"))}, func(in *input) { in.Slices = nil; local(on("b"))(in) }, false},
		"graceful, a node drains":      {[]edit{graceful, checksKubeProxy}, taint("a", desired.AutoscalerTaint), false},
		"an endpoint terminates":       {[]edit{local(on("a"))}, func(in *input) { in.Slices = nil; local(terminating("a"))(in) }, false},
		"a node left out":              {[]edit{abrupt, local(on("a"))}, func(in *input) { in.Nodes = in.Nodes[:2] }, false},
		"a cordon under Local":         {[]edit{local(on("a"))}, cordon("b"), false},
		"a second endpoint":            {[]edit{local(on("a"))}, local(on("a")), false},
		"nodes, while invalid and new": {[]edit{annotated("lb-retries=0")}, manyNodes, false},
		"nodes, while released":        {[]edit{finalized, deleted}, manyNodes, false},

		"UID":                           {nil, func(in *input) { in.service.UID = "other" }, true},
		"a nodePort":                    {nil, spec(func(s *corev1.ServiceSpec) { s.Ports[0].NodePort++ }), true},
		"any of the spec":               {nil, spec(func(s *corev1.ServiceSpec) { s.Selector = map[string]string{"a": "b"} }), true},
		"an annotation":                 {nil, annotated("lb-retries=5"), true},
		"reconcile-at":                  {[]edit{annotated("reconcile-at=1")}, annotated("reconcile-at=2"), true},
		"one bad value for another":     {[]edit{annotated("lb-retries=0")}, annotated("lb-retries=6"), true},
		"the older source ranges":       {nil, olderSourceRanges("192.0.2.0/24"), true},
		"a wish for privacy":            {nil, annotated("service.beta.kubernetes.io/aws-load-balancer-scheme=internal"), true},
		"nodes, while invalid and live": {[]edit{finalized, annotated("lb-retries=0")}, manyNodes, true},
		"a node goes":                   {nil, func(in *input) { in.Nodes = in.Nodes[1:] }, true},
		"a node's address":              {nil, nodes("a", func(n *corev1.Node) { n.Status.Addresses[4].Address = "192.0.2.99" }), true},
		"a node's server":               {[]edit{provider("a", "hcloud://1")}, provider("a", "hcloud://2"), true},
		"graceful by default":           {nil, byDefault("graceful=true"), true},
		"out of service":                {nil, taint("a", corev1.TaintNodeOutOfService), true},
		"graceful, the last Pod goes":   {[]edit{graceful, local(on("a"))}, func(in *input) { in.Slices = nil }, true},
		"an endpoint's node":            {[]edit{abrupt, local(on("a"))}, local(on("b")), true},
		"why no node qualifies":         {[]edit{exclude("abc", "")}, func(in *input) { in.Nodes = nil }, true},
		"deletion":                      {[]edit{finalized}, deleted, true},
	} {
		if moved := build(c.base...).state().Hash != build(append(c.base, c.change)...).state().Hash; moved != c.moves {
			t.Errorf("%s: moved is %t", name, moved)
		}
	}
}
