package desired_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
)

var (
	graceful        = annotated("graceful=true")
	abrupt          = annotated("graceful=false")
	checksKubeProxy = annotated("lb-check-port=10256", "lb-check-path=/healthz")
	onA             = local(on("a"))
)

func terminating(node string) discoveryv1.Endpoint { return unready(node, new(true), new(true)) }

// describeCheck ends with the retries of the fallback, if there is one.
func describeCheck(port desired.Port) string {
	c, fallback := port.Check, ""
	if port.FallbackRetries != 0 {
		fallback = fmt.Sprint(", else ", port.FallbackRetries)
	}
	request := fmt.Sprint(c.Protocol, " ", c.Port)
	if c.Protocol == balancer.HTTP {
		request += c.HTTP.Path
	}
	return fmt.Sprintf("%s every %d, timeout %d, retries %d", request, c.Interval, c.Timeout, c.Retries) + fallback
}

func TestGracefulHealthChecks(t *testing.T) {
	const (
		usual     = "tcp 30443 every 15, timeout 10, retries 3"
		nodePort  = "tcp 30443 every 3, timeout 2, retries 2"
		kubeProxy = "http 10256/healthz every 3, timeout 2, retries 2, else 5"
		// onlyPods is for a nodePort that fails only once the node's Pods are gone.
		onlyPods = "tcp 30443 every 3, timeout 2, retries 1"
		insisted = "http 32000/healthz every 3, timeout 2, retries 2"
		healthz  = insisted + ", else 1"
	)
	defaults := byDefault("lb-check-interval=20", "lb-timeout=8", "lb-retries=5", "lb-check-protocol=http", "lb-check-path=/ready")
	for name, c := range map[string]struct {
		edits   []edit
		want    string
		message []string
	}{
		"Local with nothing set":            {[]edit{onA}, healthz, nil},
		"Cluster with nothing set":          {nil, usual, nil},
		"the administrator opts out":        {[]edit{byDefault("graceful=false"), onA}, usual, nil},
		"the Service's check wins":          {[]edit{onA, annotated("lb-check-path=/ready")}, "http 30443/ready every 15, timeout 10, retries 3", nil},
		"the administrator's check wins":    {[]edit{defaults, onA}, "http 30443/ready every 20, timeout 8, retries 5", nil},
		"the administrator's timing wins":   {[]edit{byDefault("lb-check-interval=5", "lb-retries=3"), onA}, "http 32000/healthz every 5, timeout 2, retries 3, else 3", nil},
		"the administrator's nodePort wins": {[]edit{byDefault("lb-check-local-endpoints=false"), onA}, onlyPods, nil},
		"on by default":                     {[]edit{byDefault("graceful=true"), onA}, healthz, nil},
		"the Service opts out":              {[]edit{byDefault("graceful=true"), annotated("graceful=false"), onA}, usual, nil},

		"Cluster":                        {[]edit{graceful}, kubeProxy, nil},
		"Cluster with PROXY protocol":    {[]edit{graceful, annotated("lb-proxy-mode=true")}, kubeProxy, nil},
		"Cluster checking kube-proxy":    {[]edit{graceful, checksKubeProxy}, "http 10256/healthz every 3, timeout 2, retries 2", nil},
		"Local":                          {[]edit{graceful, onA}, healthz, nil},
		"Local before its first Pod":     {[]edit{graceful, local()}, healthz, []string{"NoTargets"}},
		"an endpoint names no node":      {[]edit{graceful, local(on("a"), discoveryv1.Endpoint{})}, nodePort, nil},
		"no healthCheckNodePort":         {[]edit{graceful, onA, spec(func(s *corev1.ServiceSpec) { s.HealthCheckNodePort = 0 })}, onlyPods, nil},
		"PROXY protocol":                 {[]edit{graceful, onA, annotated("lb-proxy-mode=true")}, healthz, nil},
		"PROXY protocol on another port": {[]edit{graceful, onA, annotated("lb-proxy-mode.22=true")}, healthz, nil},
		"PROXY protocol and lb-check-local-endpoints": {
			[]edit{graceful, onA, annotated("lb-proxy-mode.443=true", "lb-check-local-endpoints=true")}, insisted, nil,
		},
		"PROXY protocol and that as a default": {
			[]edit{graceful, onA, annotated("lb-proxy-mode.443=true"), byDefault("lb-check-local-endpoints=true")}, insisted, nil,
		},

		"defaults lose under Local":         {[]edit{defaults, graceful, onA}, healthz, nil},
		"defaults lose under Cluster":       {[]edit{defaults, graceful}, kubeProxy, nil},
		"defaults lose with PROXY protocol": {[]edit{defaults, graceful, onA, annotated("lb-proxy-mode=true")}, healthz, nil},
		"defaults lose to a default":        {[]edit{defaults, byDefault("graceful=true"), onA}, healthz, nil},
		"defaults fill in a custom check":   {[]edit{defaults, graceful, annotated("lb-check-port=8080")}, "http 8080/ready every 3, timeout 2, retries 2", nil},

		"the Service's interval":           {[]edit{graceful, onA, annotated("lb-check-interval=10")}, "http 32000/healthz every 10, timeout 2, retries 2, else 1", nil},
		"the Service's retries":            {[]edit{graceful, onA, annotated("lb-retries.443=4")}, "http 32000/healthz every 3, timeout 2, retries 4, else 4", nil},
		"a short timeout":                  {[]edit{graceful, annotated("lb-timeout=1")}, "http 10256/healthz every 3, timeout 1, retries 2, else 5", nil},
		"a long timeout needs an interval": {[]edit{graceful, annotated("lb-timeout=5")}, "http 10256/healthz every 5, timeout 5, retries 2, else 5", nil},
		"the Service's path":               {[]edit{graceful, onA, annotated("lb-check-path=/ready")}, "http 30443/ready every 3, timeout 2, retries 1", nil},
		"the same under Cluster":           {[]edit{graceful, annotated("lb-check-path=/ready")}, "http 30443/ready every 3, timeout 2, retries 5", nil},
		"the Service's protocol":           {[]edit{graceful, onA, annotated("lb-check-protocol=tcp")}, onlyPods, nil},
		"another port's path":              {[]edit{graceful, onA, annotated("lb-check-path.22=/ready")}, healthz, nil},
		"lb-check-local-endpoints is off":  {[]edit{graceful, onA, annotated("lb-check-local-endpoints=false")}, onlyPods, nil},
		"lb-check-tls is off":              {[]edit{graceful, onA, annotated("lb-check-tls=false")}, healthz, nil},
	} {
		t.Run(name, func(t *testing.T) {
			state := build(c.edits...).state()
			if got := describeCheck(state.Spec.Ports[1]); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			expectMessage(t, state, c.message...)
		})
	}
}

func describeNodes(nodes []balancer.Node) string {
	var described []string
	for _, node := range nodes {
		text := node.Name
		for _, flag := range []struct {
			set  bool
			name string
		}{
			{node.NotReady, "NotReady"}, {node.Leaving, "leaving"}, {node.Endpoints == balancer.TerminatingEndpoints, "terminating"},
			{node.Endpoints == balancer.NoEndpoints, "noPod"}, {node.Standby, "standby"},
		} {
			if flag.set {
				text += "+" + flag.name
			}
		}
		described = append(described, text)
	}
	return strings.Join(described, " ")
}

var (
	scaledDown   = taint("b", desired.AutoscalerTaint)
	outOfService = taint("b", corev1.TaintNodeOutOfService)
	brokenSwitch = []edit{finalized, annotated("graceful=maybe")}
)

var standbyCases = map[string]struct {
	edits           []edit
	nodes, unusable string
	message         []string
}{
	"checks too slow to steer":     {[]edit{onA, byDefault("lb-check-interval=15")}, "a", "b+noPod c+noPod", nil},
	"a check of the Service's own": {[]edit{onA, annotated("lb-check-port.443=8080")}, "a", "b+noPod c+noPod", nil},
	"Local, not graceful":          {[]edit{abrupt, local(on("a"), terminating("b"))}, "a b+terminating", "c+noPod", nil},
	"Local":                        {[]edit{local(on("a"), terminating("b"))}, "a b+terminating c+noPod+standby", "", nil},
	"a ready Pod comes first":      {[]edit{abrupt, local(terminating("a"), on("a"), on("b"), terminating("b"))}, "a b", "c+noPod", nil},
	"a Pod that is not ready":      {[]edit{graceful, local(on("a"), unready("b", new(false), nil))}, "a b+noPod+standby c+noPod+standby", "", nil},
	"no Pod at all":                {[]edit{graceful, local()}, "a+noPod+standby b+noPod+standby c+noPod+standby", "", []string{"NoTargets", "has no ready Pod"}},
	"an endpoint names no node":    {[]edit{graceful, local(on("a"), discoveryv1.Endpoint{})}, "a b c", "", nil},
	"PROXY protocol":               {[]edit{graceful, onA, annotated("lb-proxy-mode=true")}, "a b+noPod+standby c+noPod+standby", "", nil},
	"a check of another nodePort":  {[]edit{graceful, onA, annotated("lb-check-port=https")}, "a b+noPod+standby c+noPod+standby", "", nil},
	"a check of a host port":       {[]edit{graceful, onA, annotated("lb-check-port.443=8080")}, "a", "b+noPod c+noPod", []string{"IneffectiveAnnotation", "graceful", "lb-check-port.443"}},
	"selector and exclusion":       {[]edit{graceful, onA, annotated("node-selector=name!=b"), exclude("c", "")}, "a", "b+noPod c+noPod", nil},
	"the only Pod is excluded":     {[]edit{graceful, onA, exclude("a", "")}, "b+noPod+standby c+noPod+standby", "", []string{"NoTargets", exclusionLabel}},
	"standby without an address":   {[]edit{graceful, onA, nodes("b", noExternal), provider("b", "hrobot://1")}, "a c+noPod+standby", "b+noPod", nil},

	"NotReady":                  {[]edit{nodes("b", notReady)}, "a b+NotReady c", "", nil},
	"out of service":            {[]edit{outOfService}, "a c", "b+noPod", nil},
	"out of service with a Pod": {[]edit{graceful, local(on("a"), on("b")), outOfService}, "a c+noPod+standby", "b+noPod", nil},
	"all out of service":        {[]edit{taint("abc", corev1.TaintNodeOutOfService)}, "", "a+noPod b+noPod c+noPod", []string{"NoTargets", corev1.TaintNodeOutOfService}},

	"scaled down":                             {[]edit{graceful, scaledDown}, "a c", "", nil},
	"scaled down, checking kube-proxy":        {[]edit{graceful, checksKubeProxy, scaledDown}, "a b+leaving+standby c", "", nil},
	"the same without graceful":               {[]edit{checksKubeProxy, scaledDown}, "a c", "", nil},
	"the same for one port only":              {[]edit{graceful, annotated("lb-check-port.443=10256", "lb-check-path.443=/healthz"), scaledDown}, "a c", "", nil},
	"the same with /livez, which never fails": {[]edit{graceful, checksKubeProxy, annotated("lb-check-path=/livez"), scaledDown}, "a c", "", nil},
	"scaled down with a Pod":                  {[]edit{graceful, local(on("b")), scaledDown}, "a+noPod+standby b+leaving c+noPod+standby", "", nil},

	"cordoned, checking kube-proxy":    {[]edit{graceful, checksKubeProxy, cordon("b")}, "a c", "", nil},
	"the same while it is scaled down": {[]edit{graceful, checksKubeProxy, cordon("b"), scaledDown}, "a b+leaving+standby c", "", nil},

	"static":                 {[]edit{static, onA}, "a b+noPod c+noPod", "", nil},
	"static and graceful":    {[]edit{static, graceful, onA}, "a b+noPod+standby c+noPod+standby", "", nil},
	"static, out of service": {[]edit{static, outOfService}, "a c", "b+noPod", nil},

	"a broken switch":         {append([]edit{onA}, brokenSwitch...), "a b+noPod+standby c+noPod+standby", "", nil},
	"a broken switch, static": {append([]edit{static, onA}, brokenSwitch...), "a b+noPod c+noPod", "", nil},
}

func TestWhichNodesAreOnStandbyOrUnusable(t *testing.T) {
	for name, c := range standbyCases {
		t.Run(name, func(t *testing.T) {
			state := build(c.edits...).state()
			if nodes, unusable := describeNodes(state.Spec.Nodes), describeNodes(state.Spec.UnusableNodes); nodes != c.nodes || unusable != c.unusable {
				t.Errorf("got %q and the unusable %q, want %q and %q", nodes, unusable, c.nodes, c.unusable)
			}
			expectMessage(t, state, c.message...)
		})
	}
}

func TestWhatABrokenValueHoldsUnderGraceful(t *testing.T) {
	const check = balancer.PartCheckTiming | balancer.PartCheckRequest
	for name, c := range map[string]struct {
		edits       []edit
		whole       balancer.Parts
		of22, of443 balancer.Parts
	}{
		"the switch":     {brokenSwitch, balancer.PartStandby, check, check},
		"PROXY protocol": {[]edit{finalized, graceful, onA, annotated("lb-proxy-mode.443=maybe")}, 0, 0, balancer.PartProxyProtocol},
		"the retries":    {[]edit{finalized, graceful, onA, annotated("lb-retries.22=0")}, 0, balancer.PartCheckTiming, 0},
	} {
		spec := build(c.edits...).state().Spec
		if spec.Problem == nil || spec.Kept.Invalid != c.whole || spec.Ports[0].Kept.Invalid != c.of22 || spec.Ports[1].Kept.Invalid != c.of443 {
			t.Errorf("%s: got %v, and held %b, %b and %b", name, spec.Problem, spec.Kept.Invalid, spec.Ports[0].Kept.Invalid, spec.Ports[1].Kept.Invalid)
		}
	}
	expectMessage(t, build(annotated("graceful=maybe")).state(), "InvalidAnnotation", "robotlb/graceful", "maybe")
}
