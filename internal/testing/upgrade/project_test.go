package upgrade

import (
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/testing/hetznersim"
)

// The addresses of the two Robot nodes that a scenario starts with.
var (
	publicNodes  = []string{"203.0.113.1", "203.0.113.2"}
	privateNodes = []string{"10.1.0.1", "10.1.0.2"}
)

func (w *world) balancer(name string) hetznersim.Balancer {
	w.Helper()
	b, found := w.sim.BalancerNamed(name)
	if !found {
		w.Fatalf("there is no balancer %s", name)
	}
	return b
}

func (w *world) addNetwork() int64 {
	w.Helper()
	network, err := w.sim.AddNetwork(hetznersim.RobotNetwork("cluster"))
	w.must(err)
	return network.ID
}

func (w *world) editBalancer(name string, edit func(*hetznersim.Balancer)) {
	w.Helper()
	w.must(w.sim.EditBalancer(w.balancer(name).ID, edit))
}

func (w *world) handOver(balancer string, to types.UID) {
	w.Helper()
	w.editBalancer(balancer, func(b *hetznersim.Balancer) { b.Labels["robotlb/service-uid"] = string(to) })
}

// setHealth sets the result of a port's check on some IP targets. Port zero is every port.
func (w *world) setHealth(balancer string, port int, status hetznersim.HealthStatus, targets ...string) {
	w.Helper()
	for _, ip := range targets {
		w.sim.SetHealth(w.balancer(balancer).ID, hetznersim.IPTarget(ip), hetznersim.Health{ListenPort: port, Status: status})
	}
}

// serves checks that a stored balancer is now the Service's own, and forwards to it on both nodes.
func (w *world) serves(stored hetznersim.Balancer, name string) error {
	w.Helper()
	b := w.balancer(stored.Name)
	return errors.Join(
		w.leadsTo(stored, name),
		same("claimed UID", b.Labels["robotlb/claimed-uid"], string(w.service(name).UID)),
		same("targets", b.TargetIPs(), publicNodes),
	)
}

// leadsTo checks that the Service shows the address of a stored balancer, whose listener forwards to it.
func (w *world) leadsTo(stored hetznersim.Balancer, name string) error {
	w.Helper()
	b, port := w.balancer(stored.Name), w.service(name).Spec.Ports[0]
	listener, _ := b.Service(int(port.Port))
	address := stored.IPv4.Addr
	if stored.PrivateOnly {
		address = stored.PrivateIP
	}
	return errors.Join(
		same("ID of "+stored.Name, b.ID, stored.ID),
		same("address of "+name, w.address(name), address.String()),
		same("private-only for "+name, b.PrivateOnly, stored.PrivateOnly),
		same("destination port for "+name, listener.DestinationPort, int(port.NodePort)),
	)
}

func (w *world) openPorts(balancer string) []int {
	w.Helper()
	var ports []int
	for _, listener := range w.balancer(balancer).Services {
		ports = append(ports, listener.ListenPort)
	}
	slices.Sort(ports)
	return ports
}

func (w *world) labelKeys(balancer string) []string {
	w.Helper()
	return slices.Sorted(maps.Keys(w.balancer(balancer).Labels))
}

func (w *world) balancerNames() []string {
	var names []string
	for _, b := range w.sim.Balancers() {
		names = append(names, b.Name)
	}
	slices.Sort(names)
	return names
}

func (w *world) certifiedDomains() []string {
	var domains []string
	for _, certificate := range w.sim.Certificates() {
		domains = append(domains, certificate.Domains...)
	}
	return domains
}
