package diagnosis

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
)

// Code names a finding or a cause for scripts.
type Code string

// The codes of findings.
const (
	NotServed         Code = "not-served"
	NoBalancer        Code = "no-balancer"
	NotPublished      Code = "not-published"
	WrongAddress      Code = "wrong-address"
	AddressBlocked    Code = "address-blocked"
	NoListener        Code = "no-listener"
	WrongNodePort     Code = "wrong-node-port"
	NoTargets         Code = "no-targets"
	CheckFailed       Code = "check-failed"
	CheckPending      Code = "check-pending"
	AllIdle           Code = "all-idle"
	NoEndpoints       Code = "no-endpoints"
	NoReadyEndpoints  Code = "no-ready-endpoints"
	EndpointsNoTarget Code = "endpoints-off-target"
	UnknownTargetPort Code = "unknown-target-port"
	Unchecked         Code = "unchecked"
	NotReported       Code = "not-reported"
	NoMinReadySeconds Code = "no-min-ready-seconds"
	NoPreStopSleep    Code = "no-prestop-sleep"
	OneReplica        Code = "one-replica"
	RecreateStrategy  Code = "recreate-strategy"
)

// The codes of why a node is not a target, beside NoBalancer.
const (
	NotSelected     Code = "not-selected"
	Excluded        Code = "excluded"
	OutOfService    Code = "out-of-service"
	Leaving         Code = "leaving"
	Cordoned        Code = "cordoned"
	NoLocalEndpoint Code = "no-local-endpoint"
	NoAddress       Code = "no-address"
	NodeNotReady    Code = "not-ready"
	NoRoom          Code = "no-room"
	Refused         Code = "refused"
	NotAdded        Code = "not-added"
)

// Severity is what a finding means for clients.
type Severity string

// The severities.
const (
	// Broken means that the clients of some port get no answer.
	Broken   Severity = "broken"
	Degraded Severity = "degraded"
	Note     Severity = "note"
)

// Finding is one place where the path breaks, or may.
type Finding struct {
	Severity Severity `json:"severity"`
	Code     Code     `json:"code"`
	Message  string   `json:"message"`
	// Fixes start with the most likely one.
	Fixes []string `json:"fixes"`
}

func (t *tracer) add(severity Severity, code Code, message string, fixes ...string) {
	t.Findings = append(t.Findings, Finding{severity, code, message, append([]string{}, fixes...)})
}

func (t *tracer) findNotServed() {
	why := strings.Join(t.Notes, " ")
	switch {
	case t.Role == desired.Release:
		t.add(Note, NotServed, "The Service no longer wants a balancer, and the operator has yet to release it.", t.operatorFix())
		return
	case t.Title.LeftAlone():
		t.add(Note, NotServed, t.Warnings[0].Message)
		return
	case why == "":
		why = fmt.Sprintf("Its type is %s, not LoadBalancer.", t.Service.Spec.Type)
	}
	t.add(Note, NotServed, "robotlb does not serve this Service. "+why)
}

func (t *tracer) find() {
	switch {
	case len(t.inspection.Ports) == 0:
		t.add(Broken, NoListener, "None of the Service's ports can have a listener.", "Add a TCP port with a nodePort.")
	case t.BalancerUnseen:
		t.findInReport()
	case t.Balancer == nil:
		t.add(Broken, NoBalancer, "The Service has no balancer.", t.operatorFix())
	default:
		t.findInAddresses()
		t.findInListeners()
		t.findInTargets()
	}
	if !t.EndpointsUnseen {
		t.findInEndpoints()
	}
	switch unserved := t.unservedPorts(); {
	case t.BalancerUnseen:
	case slices.ContainsFunc(t.Findings, func(f Finding) bool { return f.Severity == Broken || f.Code == CheckPending }):
	case len(unserved) > 0:
		t.add(Broken, AllIdle, fmt.Sprintf("No target is healthy for %s: each one's node has no ready endpoint, or is being drained.", describePorts(unserved)),
			"Run a Pod on a node that is a target and stays in service.")
	default:
		t.noteUnchecked()
	}
}

// operatorFix is for a difference that the operator should have removed.
func (t *tracer) operatorFix() string {
	if reason := t.problem(); reason != "" {
		return fmt.Sprintf("Fix the error %s.", reason)
	}
	return fmt.Sprintf("If no warning explains this and it lasts, check that the operator runs, and read its events: kubectl -n %s describe service %s",
		t.Service.Namespace, t.Service.Name)
}

func (t *tracer) findInAddresses() {
	b := t.Balancer
	if len(t.Published) == 0 {
		t.add(Degraded, NotPublished, unpublished, t.operatorFix())
	}
	own := []netip.Addr{b.PrivateIP}
	if b.Public {
		own = append(own, b.IPv4.IP, b.IPv6.IP)
	}
	for _, text := range t.Published {
		if ip, err := netip.ParseAddr(text); err == nil && !slices.Contains(own, ip) {
			t.add(Broken, WrongAddress, fmt.Sprintf("The Service's status shows %s, where its balancer does not listen.", ip),
				"If another controller, such as MetalLB or k3s's ServiceLB, writes the status too, keep it away with loadBalancerClass.", t.operatorFix())
		}
	}
	for _, address := range []balancer.PublicAddress{b.IPv4, b.IPv6} {
		if b.Public && address.Blocked {
			t.add(Broken, AddressBlocked, fmt.Sprintf("Hetzner has blocked the address %s.", address.IP), "Contact Hetzner's support.")
		}
	}
}

func (t *tracer) findInListeners() {
	for _, port := range t.Ports {
		switch l := port.Listener; {
		case port.Protocol != string(corev1.ProtocolTCP):
			t.add(Note, NoListener, fmt.Sprintf("Port %d/%s has no listener, because Hetzner balances only TCP.", port.Port, port.Protocol))
		case l == nil && slices.Contains(t.inspection.UnwantedPorts, port.Port):
			t.add(Note, NoListener, fmt.Sprintf("Port %d has no listener, because its robotlb/lb-protocol is none.", port.Port))
		case l == nil && port.NodePort == 0:
			t.add(Broken, NoListener, fmt.Sprintf("Port %d has no listener, because it has no nodePort.", port.Port),
				"Give it one, or set allocateLoadBalancerNodePorts: true.")
		case t.BalancerUnseen:
		case l == nil:
			t.add(Broken, NoListener, fmt.Sprintf("The balancer has no listener on port %d.", port.Port), t.operatorFix())
		case l.DestinationPort != port.NodePort:
			t.add(Broken, WrongNodePort, fmt.Sprintf("The listener on port %d forwards to port %d of the nodes, but the Service's nodePort is %d.",
				port.Port, l.DestinationPort, port.NodePort), t.operatorFix())
		}
	}
}

func (t *tracer) findInTargets() {
	if len(t.targets()) == 0 {
		t.add(Broken, NoTargets, "The balancer has no target.", "Remove the cause that keeps a node from being a target; each node's is listed.")
		return
	}
	pending := slices.DeleteFunc(t.unservedPorts(), func(port int) bool { return t.count(port, balancer.UnknownHealth) == 0 })
	if len(pending) > 0 {
		t.add(Note, CheckPending, fmt.Sprintf("Hetzner has not finished checking the targets of %s.", describePorts(pending)), "Look again in a minute.")
	}
	if t.checksCanPass() {
		t.findInChecks()
	}
}

// checksCanPass is false without an endpoint. The checks then fail whatever the network does, and advice on it would mislead.
func (t *tracer) checksCanPass() bool { return t.EndpointsUnseen || t.Endpoints.serving() > 0 }

const unpublished = "The Service's status has no address, so DNS records and Ingresses that follow it have none."

func (t *tracer) findInEndpoints() {
	service := t.Service
	pods := fmt.Sprintf("kubectl -n %s get pods -o wide -l %s", service.Namespace, labels.Set(service.Spec.Selector))
	switch e := t.Endpoints; {
	case e == Endpoints{} && len(service.Spec.Selector) == 0:
		t.add(Broken, NoEndpoints, "The Service has no endpoints, and no selector.", "Give it a selector, or check the controller that should write its EndpointSlices.")
	case e == Endpoints{}:
		t.add(Broken, NoEndpoints, "The Service has no endpoints.", "Check that its selector matches running Pods: "+pods)
	case e.Ready == 0:
		severity, fix := Broken, "Find out why the Pods are not ready"
		if e.Terminating > 0 && len(t.unservedPorts()) == 0 {
			severity = Degraded
		}
		if len(service.Spec.Selector) > 0 {
			fix += ": " + pods
		}
		t.add(severity, NoReadyEndpoints, "None of the Service's endpoints is ready.", fix)
	default:
		t.findOffTarget()
		t.findUnknownTargetPorts()
	}
}

// unservedPorts have a listener, but no healthy target.
func (t *tracer) unservedPorts() []int {
	var ports []int
	for _, l := range t.listeners {
		if t.count(l.Port, balancer.Healthy) == 0 {
			ports = append(ports, l.Port)
		}
	}
	return ports
}

// findOffTarget looks for Pods that get no traffic, since under Local a node forwards only to its own.
func (t *tracer) findOffTarget() {
	if !desired.IsLocal(t.Service) || len(t.targets()) == 0 {
		return
	}
	var names []string
	stranded := 0
	for _, node := range t.Nodes {
		if node.NotTarget != nil && node.Endpoints.Ready > 0 {
			names, stranded = append(names, node.Name), stranded+node.Endpoints.Ready
		}
	}
	if stranded == 0 {
		return
	}
	severity := Degraded
	if stranded == t.Endpoints.Ready {
		severity = Broken
	}
	t.add(severity, EndpointsNoTarget,
		fmt.Sprintf("The ready endpoints on %s get no traffic: under externalTrafficPolicy: Local, only those on a target do.", notice.List(names)),
		"Remove the cause that keeps the node from being a target, or run the Pods on nodes that are targets.")
}

func (t *tracer) findUnknownTargetPorts() {
	for _, port := range t.Service.Spec.Ports {
		if t.hasUnknownTargetPort(int(port.Port)) && isTCP(port) {
			t.add(Broken, UnknownTargetPort, fmt.Sprintf("Port %d has the targetPort %q, but no Pod has a container port of that name.", port.Port, port.TargetPort.StrVal),
				"Name the port in the Pod's spec, or give the targetPort as a number.")
		}
	}
}

func (t *tracer) hasUnknownTargetPort(number int) bool {
	return slices.Contains(t.inspection.Ports, number) && slices.ContainsFunc(t.Service.Spec.Ports, func(port corev1.ServicePort) bool {
		return isTCP(port) && int(port.Port) == number && lacksNamedPort(port, t.slices)
	})
}
