package diagnosis

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
)

// Hetzner's reasons for a failed health check.
const (
	noConnection    = "layer4_no_connection"
	connectTimeout  = "layer4_timeout"
	responseTimeout = "layer7_timeout"
	wrongStatus     = "unexpected_http_status"
	wrongContent    = "unexpected_http_content"
)

// symptom is one way in which a listener's check fails. Targets with the same one likely have the same cause.
type symptom struct {
	port       int
	reason     string
	httpStatus int
	// nodeDown says that Kubernetes finds the node not Ready either, and noNode that it does not know it.
	nodeDown, noNode bool
}

// failing is a symptom with the targets that show it.
type failing struct {
	symptom
	listener balancer.Listener
	targets  []balancer.Target
	names    []string
}

func (t *tracer) findInChecks() {
	for _, f := range t.groupFailures() {
		if f.listener.Check.Port == f.listener.NodePort && t.hasUnknownTargetPort(f.port) {
			continue
		}
		severity := Degraded
		if t.count(f.port, balancer.Healthy) == 0 {
			severity = Broken
		}
		t.add(severity, CheckFailed, fmt.Sprintf("The health check of port %d fails on %s: %s.", f.port, notice.List(f.names), f.describe()), t.fixes(f)...)
	}
}

func (t *tracer) groupFailures() []*failing {
	var groups []*failing
	bySymptom := map[symptom]*failing{}
	for i, listener := range t.listeners {
		for _, node := range t.Nodes {
			if node.NotTarget != nil || node.Health[i].Status != balancer.Unhealthy {
				continue
			}
			s := symptom{listener.Port, node.Health[i].Reason, node.Health[i].HTTPStatus, node.Name != "" && !node.Ready, node.Name == ""}
			if bySymptom[s] == nil {
				bySymptom[s] = &failing{symptom: s, listener: listener}
				groups = append(groups, bySymptom[s])
			}
			f := bySymptom[s]
			f.targets, f.names = append(f.targets, node.target), append(f.names, cmp.Or(node.Name, node.Target))
		}
	}
	return groups
}

func (f *failing) describe() string {
	port := f.listener.Check.Port
	switch f.reason {
	case noConnection:
		return fmt.Sprintf("the connection to port %d fails", port)
	case connectTimeout:
		return fmt.Sprintf("the connection to port %d times out", port)
	case responseTimeout:
		return fmt.Sprintf("port %d accepts the connection, but sends no answer in time", port)
	case wrongStatus:
		return fmt.Sprintf("port %d answers with HTTP status %d", port, f.httpStatus)
	case wrongContent:
		return fmt.Sprintf("the answer of port %d lacks the expected text", port)
	}
	return fmt.Sprintf("Hetzner gives no known reason for port %d", port)
}

// fixes returns the likely ones first. An empty one does not apply to this path.
func (t *tracer) fixes(f *failing) []string {
	var fixes []string
	switch {
	case f.noNode && t.Group.Guests:
		fixes = []string{"Owner's target: it is no node of this cluster. Ask the balancer's owner to add nodes as targets."}
	case f.noNode:
		fixes = []string{"Stray target: it is no node of this cluster. If robotlb plan does not remove it, remove it in Hetzner."}
	case f.nodeDown:
		fixes = []string{"Node: Kubernetes finds it not Ready too. Repair it: kubectl describe node " + f.names[0]}
	case f.reason == connectTimeout:
		fixes = []string{t.firewallFix(f), t.routeFix(f), t.forwardingFix(f)}
	case f.reason == noConnection:
		fixes = []string{t.listeningFix(f), t.firewallFix(f), t.routeFix(f)}
	case f.reason == responseTimeout:
		fixes = []string{mtuFix(f.targets), checkProxyFix(f.listener), t.slowFix(f)}
	case f.reason == wrongStatus || f.reason == wrongContent:
		fixes = t.answerFixes(f)
	default:
		fixes = []string{t.firewallFix(f), t.routeFix(f), t.listeningFix(f)}
		if f.listener.Check.Protocol == balancer.HTTP {
			fixes = append(fixes, checkProxyFix(f.listener), t.hostFix(f), mtuFix(f.targets))
		}
	}
	return applicable(fixes)
}

func applicable(fixes []string) []string {
	return slices.DeleteFunc(fixes, func(fix string) bool { return fix == "" })
}

func (t *tracer) answerFixes(f *failing) []string {
	check := f.listener.Check
	switch {
	case f.reason == wrongContent:
		return []string{fmt.Sprintf("Answer: make %s return the text %s, or change robotlb/lb-check-response.", check.HTTP.Path, notice.Quote(check.HTTP.Response))}
	case f.httpStatus == http.StatusServiceUnavailable && t.checksKubeProxy(f):
		return []string{"kube-proxy: it sees no ready endpoint on the node, or is unhealthy itself. Unless a Pod has just started, read its log there."}
	case f.httpStatus == http.StatusServiceUnavailable && check.Port == balancer.KubeProxyPort:
		return []string{"kube-proxy: it is unhealthy, or the node is being deleted. Read its log there."}
	}
	fixes := []string{fmt.Sprintf("Answer: the check expects status %s from %s. Fix the Pods, or set robotlb/lb-check-path, robotlb/lb-check-host or robotlb/lb-check-status-codes.",
		strings.Join(check.HTTP.StatusCodes, " or "), check.HTTP.Path)}
	switch f.httpStatus {
	case http.StatusBadRequest:
		// A web server also answers this to a PROXY header that it does not expect.
		return slices.Insert(fixes, 0, checkProxyFix(f.listener), t.hostFix(f))
	case http.StatusUpgradeRequired:
		return slices.Insert(fixes, 0, t.hostFix(f))
	}
	return fixes
}

func (t *tracer) setupFaults(l balancer.Listener) plan.SetupFaults {
	return plan.SetupFaultsOf(l, int(t.Service.Spec.HealthCheckNodePort))
}

func (t *tracer) hostFix(f *failing) string {
	if fault := t.setupFaults(f.listener).Answer; fault != "" {
		return "Host: " + fault + "."
	}
	return ""
}

func (t *tracer) checksKubeProxy(f *failing) bool {
	return f.listener.Check.Port == int(t.Service.Spec.HealthCheckNodePort)
}

func (t *tracer) firewallFix(f *failing) string {
	ports, where := []int{f.listener.Check.Port, f.listener.NodePort}, "the node's own firewall"
	switch {
	case slices.ContainsFunc(f.targets, func(target balancer.Target) bool { return target.IP.IsValid() }):
		where = "the Robot firewall and " + where
	// Cloud Firewalls do not filter private networks.
	case slices.ContainsFunc(f.targets, func(target balancer.Target) bool { return !target.Private() }):
		where = "the server's Cloud Firewall and " + where
	}
	return fmt.Sprintf("Firewall: allow TCP from %s to %s in %s.", t.describeSources(f.targets), describePorts(ports), where)
}

func (t *tracer) describeSources(targets []balancer.Target) string {
	var sources []string
	for _, source := range plan.CheckSources(t.Balancer, targets) {
		sources = append(sources, source.String())
	}
	return cmp.Or(strings.Join(sources, " and "), "the balancer")
}

func onVSwitch(target balancer.Target) bool { return target.IP.IsValid() && target.Private() }

func (t *tracer) routeFix(f *failing) string {
	if !slices.ContainsFunc(f.targets, onVSwitch) || !t.Balancer.PrivateIP.IsValid() {
		return ""
	}
	return fmt.Sprintf("Route: on the node, `ip route get %s` must name the vSwitch's VLAN interface and gateway. If not, add a route to the network through that gateway.", t.Balancer.PrivateIP)
}

func mtuFix(targets []balancer.Target) string {
	if !slices.ContainsFunc(targets, onVSwitch) {
		return ""
	}
	return "MTU: if small answers arrive and large ones or TLS handshakes hang, set the MTU of the vSwitch's VLAN interface to 1400, and fit the CNI's to it."
}

// forwardingFix is for a check that passes through the node to a Pod.
func (t *tracer) forwardingFix(f *failing) string {
	switch {
	case !slices.Contains(desired.NodePorts(t.Service), f.listener.Check.Port) || t.checksKubeProxy(f):
		return ""
	case desired.IsLocal(t.Service):
		return "Pod network: check that no NetworkPolicy keeps the balancer's address from the Pods."
	}
	return "Pod network: check that the node reaches the Pods on other nodes, and that no NetworkPolicy blocks it."
}

func (t *tracer) listeningFix(f *failing) string {
	port, known := f.listener.Check.Port, ""
	if fault := t.setupFaults(f.listener).Connection; fault != "" {
		known = " Likely causes: " + fault + "."
	}
	if t.checksKubeProxy(f) {
		return fmt.Sprintf("kube-proxy: check that it, or its replacement, runs on the node and serves the healthCheckNodePort %d on the target's address.%s", port, known)
	}
	if port == balancer.KubeProxyPort {
		return fmt.Sprintf("kube-proxy: check that it, or its replacement, serves port %d on the target's address.%s", port, known)
	}
	for _, own := range t.Service.Spec.Ports {
		if int(own.NodePort) == port && isTCP(own) {
			return fmt.Sprintf("Pods: check that they listen on the targetPort %s, and that kube-proxy or its replacement serves nodePorts on the target's address.%s", &own.TargetPort, known)
		}
	}
	return fmt.Sprintf("Check port: %d is no nodePort of the Service, so something on the node itself must listen there. Start that, or change robotlb/lb-check-port.", port)
}

func (t *tracer) slowFix(f *failing) string {
	if t.checksKubeProxy(f) {
		return t.listeningFix(f)
	}
	return fmt.Sprintf("Pods: they must answer %s within %d s. Fix them, or raise robotlb/lb-timeout.", f.listener.Check.HTTP.Path, f.listener.Check.Timeout)
}

func checkProxyFix(l balancer.Listener) string {
	switch {
	case l.Check.Port == l.NodePort:
		return proxyFix(l.ProxyProtocol, []int{l.Port})
	case l.ProxyProtocol:
		return fmt.Sprintf("PROXY protocol: the check may carry the header, which port %d may not expect. Check the nodePort instead.", l.Check.Port)
	}
	return ""
}

// proxyFix names the balancer's end. The Pods' end cannot be read from Kubernetes.
func proxyFix(on bool, ports []int) string {
	switch {
	case len(ports) == 0:
		return ""
	case on:
		return fmt.Sprintf("PROXY protocol: the balancer sends the header on %s. The Pods must expect it; if they do not, turn robotlb/lb-proxy-mode off.", describePorts(ports))
	}
	return fmt.Sprintf("PROXY protocol: the balancer sends no header on %s. If the Pods expect one, set robotlb/lb-proxy-mode: \"true\".", describePorts(ports))
}

// noteUnchecked lists the faults that leave a health check passing.
func (t *tracer) noteUnchecked() {
	var withProxy, withoutProxy, unchecked []int
	var hidden string
	for _, l := range t.listeners {
		hidden = cmp.Or(hidden, t.setupFaults(l).Hidden)
		if l.ProxyProtocol {
			withProxy = append(withProxy, l.Port)
		} else {
			withoutProxy = append(withoutProxy, l.Port)
		}
		if l.Check.Port != l.NodePort {
			unchecked = append(unchecked, l.NodePort)
		}
	}
	fixes := []string{proxyFix(true, withProxy), proxyFix(false, withoutProxy), mtuFix(t.Balancer.Targets)}
	if len(unchecked) > 0 {
		fixes = append(fixes, fmt.Sprintf("Firewall: traffic goes to %s of the nodes, and the health check to another. Allow both from %s.",
			describePorts(unchecked), t.describeSources(t.Balancer.Targets)))
	}
	if hidden != "" {
		fixes = append(fixes, "kube-proxy: the check passes even where the nodePort refuses, and "+hidden+".")
	}
	t.add(Note, Unchecked, "Every listener has a healthy target. If clients fail all the same, look at what a health check does not show.", applicable(fixes)...)
}

func describePorts(ports []int) string {
	var texts []string
	for _, port := range slices.Compact(slices.Sorted(slices.Values(ports))) {
		texts = append(texts, strconv.Itoa(port))
	}
	if len(texts) == 1 {
		return "port " + texts[0]
	}
	return "ports " + strings.Join(texts, ", ")
}
