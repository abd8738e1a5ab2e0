package e2e

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/hetznersim"
)

const (
	healthConditionType = "robotlb/TargetsHealthy"
	// kubeProxyPort is where kube-proxy answers for the node as a whole.
	kubeProxyPort = 10256
	// checkTime is how long the default health check takes to change a target's health.
	checkTime = 45 * time.Second
)

// openPorts holds the ports that answer at each IP address or cloud server.
type openPorts map[hetznersim.Target]map[int]bool

// machines is how the nodes answer a balancer, as kube-proxy would.
type machines struct {
	// foreign are the machines that are no nodes of this cluster.
	foreign openPorts
	open    openPorts
	blocked func(target hetznersim.Target, port int) bool
	// refuses says which health checks get a wrong answer from an open port.
	refuses func(hetznersim.Service) bool
}

func (m *machines) answers(target hetznersim.Target, port int) bool {
	machine := hetznersim.Target{IP: target.IP, Server: target.Server}
	return m.open[machine][port] && (m.blocked == nil || !m.blocked(target, port))
}

// startWithChecks is start with nodes 1 to n, in a world where health checks take time and follow the Pods.
func startWithChecks(t *testing.T, nodes int, settings ...string) *world {
	t.Helper()
	w := newWorld(t)
	w.growTo(nodes)
	w.machines.Store(&machines{})
	w.start(settings...)
	return w
}

// firewall replaces the rule for what the balancers cannot reach. With nil, they reach everything.
func (w *world) firewall(blocked func(target hetznersim.Target, port int) bool) {
	w.t.Helper()
	w.updateMachines(func(m *machines) { m.blocked = blocked })
}

func everything(hetznersim.Target, int) bool              { return true }
func privateTargets(target hetznersim.Target, _ int) bool { return target.Private() }
func publicTargets(target hetznersim.Target, _ int) bool  { return !target.Private() }

func targetsAt(ips []string) func(hetznersim.Target, int) bool {
	return func(target hetznersim.Target, _ int) bool { return slices.Contains(ipTargets(ips), target) }
}

// addForeignMachines adds machines of another cluster, which answer on one port.
func (w *world) addForeignMachines(ips []string, port int) {
	w.t.Helper()
	w.updateMachines(func(m *machines) {
		m.foreign = openPorts{}
		for _, target := range ipTargets(ips) {
			m.foreign[target] = map[int]bool{port: true}
		}
	})
}

// updateMachines gives the simulator's health checks the cluster as it is now.
func (w *world) updateMachines(changes ...func(*machines)) {
	w.t.Helper()
	last := w.machines.Load()
	if last == nil {
		return
	}
	m := *last
	for _, change := range changes {
		change(&m)
	}
	for _, live := range w.live.byResource {
		w.refresh(live)
	}
	m.open = openPorts{}
	maps.Copy(m.open, m.foreign)
	for _, node := range w.live.nodes.Items {
		ports := portsOf(node, w.live.services.Items, w.live.endpointSlices.Items)
		for _, address := range node.Status.Addresses {
			m.open[hetznersim.IPTarget(address.Address)] = ports
		}
		if server, err := strconv.ParseInt(strings.TrimPrefix(node.Spec.ProviderID, "hcloud://"), 10, 64); err == nil {
			m.open[hetznersim.Target{Server: server}] = ports
		}
	}
	w.machines.Store(&m)
	w.sim.RunHealthChecks(func(_ hetznersim.Balancer, target hetznersim.Target, listener hetznersim.Service) bool {
		return m.answers(target, listener.HealthCheck.Port) && (m.refuses == nil || !m.refuses(listener))
	})
}

// portsOf takes it that a Service under the Cluster policy has a Pod somewhere.
func portsOf(node corev1.Node, services []corev1.Service, endpointSlices []discoveryv1.EndpointSlice) map[int]bool {
	scaledDown := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == autoscalerTaint })
	ports := map[int]bool{kubeProxyPort: !scaledDown && node.DeletionTimestamp == nil}
	for _, service := range services {
		ready, serving := false, service.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal
		for _, slice := range endpointSlices {
			for _, endpoint := range slice.Endpoints {
				if slice.Namespace != service.Namespace || slice.Labels[discoveryv1.LabelServiceName] != service.Name {
					continue
				}
				if endpoint.NodeName == nil {
					serving = true
				} else if *endpoint.NodeName == node.Name {
					ready, serving = ready || *endpoint.Conditions.Ready, serving || *endpoint.Conditions.Serving
				}
			}
		}
		ports[int(service.Spec.HealthCheckNodePort)] = ready
		for _, port := range service.Spec.Ports {
			ports[int(port.NodePort)] = serving
		}
	}
	return ports
}

func terminatingOn(n int) discoveryv1.Endpoint {
	endpoint := endpointOn(n)
	endpoint.Conditions = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(true), Terminating: new(true)}
	return endpoint
}

// rollTo moves the Service's only Pod as a rolling update does, with 10 s each of minReadySeconds and preStop sleep.
func (s *service) rollTo(from, to int) {
	s.t.Helper()
	s.runsOn(from, to)
	s.w.wait(10 * time.Second)
	s.setSlice("main", terminatingOn(from), endpointOn(to))
	s.w.wait(10 * time.Second)
	s.runsOn(to)
}

// guardTraffic fails the test if a write ever takes from a balancer's port 80 the last target that answers.
func (w *world) guardTraffic(id int64) {
	w.sim.Observe(func(change hetznersim.Change) {
		if change.Before != nil && change.After != nil && change.After.ID == id && w.forwards(*change.Before) && !w.forwards(*change.After) {
			w.t.Errorf("after %s no target answers: %+v", change.Cause, *change.After)
		}
	})
}

// forwards reports whether some target answers on the port that port 80 leads to.
func (w *world) forwards(b hetznersim.Balancer) bool {
	listener, _ := b.Service(80)
	return slices.ContainsFunc(b.Targets, func(t hetznersim.Target) bool { return w.machines.Load().answers(t, listener.DestinationPort) })
}

// isTestListener knows a listener that only tries a health check by its forwarding to the discard port.
func isTestListener(l hetznersim.Service) bool { return l.DestinationPort == 9 }

// awaitTest lets the test of a new health check end, if the Service waits for one.
func (s *service) awaitTest() {
	s.t.Helper()
	if s.condition().Reason == string(notice.Progressing) {
		s.w.wait(time.Minute)
	}
}

// health returns the zero value if the Service has no robotlb/TargetsHealthy.
func (s *service) health() metav1.Condition {
	s.t.Helper()
	return *cmp.Or(meta.FindStatusCondition(s.get().Status.Conditions, healthConditionType), &metav1.Condition{})
}

// wantHealth is wantCondition for robotlb/TargetsHealthy.
func (s *service) wantHealth(reason notice.Reason, fragments ...string) {
	s.t.Helper()
	status := map[notice.Reason]metav1.ConditionStatus{
		notice.TargetsHealthy: metav1.ConditionTrue, notice.SomeTargetsUnhealthy: metav1.ConditionTrue,
		notice.HealthUnknown: metav1.ConditionUnknown, notice.NoHealthyTargets: metav1.ConditionFalse,
	}[reason]
	if got := s.health(); got.Reason != string(reason) || got.Status != status || !containsAll(got.Message, fragments) {
		s.t.Errorf("health of %s is %s, %s: %q; want %s with %q", s.key.Name, got.Status, got.Reason, got.Message, reason, fragments)
	}
}

// wantTargetMetric checks the Service's series of robotlb_service_targets, given as those of the states that are not 0.
func (s *service) wantTargetMetric(want map[string]float64) {
	s.t.Helper()
	got := map[string]float64{}
	for state := range strings.FieldsSeq("healthy unhealthy unknown idle") {
		if count := s.w.metric("robotlb_service_targets", s.key.Name, state); count != 0 {
			got[state] = count
		}
	}
	equal(s.t, "targets of "+s.key.Name+" in the metric", got, want)
}
