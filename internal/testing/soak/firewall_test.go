package soak

import (
	"slices"
	"time"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// kubeProxyPort answers on every node that is up and not leaving.
const kubeProxyPort = 10256

// firewall says which of the nodes' addresses drop the balancers' packets.
type firewall struct{ private, public bool }

// switchFirewall blocks one kind of address, or opens both again.
func (w *world) switchFirewall() {
	if w.firewall != (firewall{}) || !w.checksTakeTime {
		w.setFirewall(firewall{})
		return
	}
	w.tally.faults++
	w.setFirewall(pick(w, firewall{private: true}, firewall{public: true}))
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
	w.switchFirewall()
	for _, k := range w.keys {
		if wantsBalancer(w.services[k]) {
			w.editService(k, "is edited", fixtures.Annotations("lb-network", pick(w, "blue", "green", "none")))
		}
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
		switch port, open := ports[listener.HealthCheck.Port]; {
		case i < 0 || machines[i].down() || target.Private() && blocked.private || !target.Private() && blocked.public:
			return false
		case listener.HealthCheck.Port == kubeProxyPort:
			return !machines[i].leaving()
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
