package soak

import (
	"slices"
	"time"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	// kubeProxyPort answers on every node that is up and not leaving.
	kubeProxyPort = 10256
	// Nothing listens on closedPort, and no application has missingPath.
	closedPort  = "9999"
	missingPath = "/missing"
)

// firewall says which of the nodes' addresses, or which of their ports, drop the balancers' packets.
type firewall struct{ private, public, healthCheckNodePorts, kubeProxyPort bool }

var portFirewalls = []firewall{{healthCheckNodePorts: true}, {kubeProxyPort: true}}

func (f firewall) blocksAddresses() bool { return f.private || f.public }

// chooseChecks decides how Hetzner's checks behave, and whether the nodes have blocked one of kube-proxy's ports all along.
func (w *world) chooseChecks() {
	w.checksTakeTime = w.oneIn(2)
	w.checksCarryHeader = w.checksTakeTime && w.oneIn(2)
	if w.logf("checks take time: %t, and carry the PROXY header: %t", w.checksTakeTime, w.checksCarryHeader); w.checksTakeTime && w.oneIn(3) {
		w.setFirewall(pick(w, portFirewalls...))
	}
}

// switchFirewall blocks one kind of address or port, or opens all again.
func (w *world) switchFirewall() {
	if w.firewall != (firewall{}) || !w.checksTakeTime {
		w.setFirewall(firewall{})
		return
	}
	w.tally.faults++
	w.setFirewall(pick(w, firewall{private: true}, firewall{public: true}, pick(w, portFirewalls...)))
}

func (w *world) setFirewall(f firewall) {
	w.logf("fault: the firewall blocks %+v", f)
	w.firewall = f
	w.recheck()
}

// moveBehindFirewall sends every Service to another network, or to none, just as one kind of address is blocked.
// Few histories meet a settled balancer with both by chance.
func (w *world) moveBehindFirewall() {
	w.setFirewall(firewall{})
	w.run(2 * time.Minute)
	w.setFirewall(pick(w, firewall{private: true}, firewall{public: true}))
	for _, k := range w.keys {
		if wantsBalancer(w.services[k]) {
			w.editService(k, "is edited", fixtures.Annotations("lb-network", pick(w, "blue", "green", "none")))
		}
	}
}

// maybeBlockKubeProxy closes both of its kinds of port under Services that have come to rest, which few histories end with by chance.
func (w *world) maybeBlockKubeProxy() {
	if w.checksTakeTime && !w.firewall.blocksAddresses() && w.oneIn(3) {
		w.run(2 * time.Minute)
		w.setFirewall(firewall{healthCheckNodePorts: true, kubeProxyPort: true})
	}
}

// down says that nothing on the machine answers. A node can be NotReady and still forward, so only half of those are down.
func (m *machine) down() bool { return m.outOfService || m.notReady && m.number%2 == 1 }

// answersOn also holds for an address that the Node no longer shows, and for a machine that has left the cluster.
func (m *machine) answersOn(target hetznersim.Target) bool {
	if !target.IP.IsValid() {
		return target.Server == m.server
	}
	return m.server == 0 && target.IP.As4()[3]%100 == m.number
}

// answers returns which checks pass in the cluster as it is now.
func (w *world) answers() hetznersim.Answers {
	type listening struct {
		placement placement
		needs     pods
	}
	ports := map[int]listening{}
	for _, s := range w.services {
		placed := w.modelOf(s).placement()
		ports[int(s.Spec.HealthCheckNodePort)] = listening{placed, readyPods}
		for _, port := range s.Spec.Ports {
			ports[int(port.NodePort)] = listening{placed, drainingPods}
		}
	}
	machines, blocked := copyMachines(w.machines), w.firewall
	return func(_ hetznersim.Balancer, target hetznersim.Target, listener hetznersim.Service) bool {
		i := slices.IndexFunc(machines, func(m *machine) bool { return m.answersOn(target) })
		check := listener.HealthCheck
		port, open := ports[check.Port]
		// kube-proxy takes a PROXY header for a malformed request.
		garbled := w.checksCarryHeader && listener.ProxyProtocol && check.HTTP != nil
		switch {
		case i < 0 || machines[i].down() || target.Private() && blocked.private || !target.Private() && blocked.public:
			return false
		case check.HTTP != nil && check.HTTP.Path == missingPath:
			return false
		case check.Port == kubeProxyPort:
			return !blocked.kubeProxyPort && !garbled && !machines[i].leaving()
		case port.needs == readyPods && (blocked.healthCheckNodePorts || garbled):
			return false
		default:
			return open && port.placement.on(machines[i]) >= port.needs
		}
	}
}

// recheck follows every change of the cluster.
func (w *world) recheck() {
	if w.checksTakeTime {
		w.sim.RunHealthChecks(w.answers())
	}
}
