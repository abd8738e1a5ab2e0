package soak

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// A squatter is a Service that gets a freed nodePort while a listener still forwards to it. Each has
// a port that no other Service has, so the port alone tells whether a listener is meant for it.

const (
	reusesNodePort      situation = "gives a freed nodePort to another Service"
	reusesAsServed      situation = "gives a freed nodePort to a Service of robotlb's"
	reusesPausedPort    situation = "gives away the nodePort of a paused Service"
	closesStrayListener situation = "closes a listener that leads to another Service"

	firstSquatterPort = 5400
	// earlierNodePort is outside the range from which the in-memory API allocates.
	earlierNodePort = 29998
)

var unservedKinds = []fixtures.ServiceOption{
	fixtures.Type(corev1.ServiceTypeNodePort), fixtures.Class("example.com/other"), fixtures.Annotations("ignore", "true"),
}

// maybeSquat comes after an operation, before the operator has seen it. It passes over a balancer
// that was handed over, where a listener may rightly lead to the previous owner.
func (w *world) maybeSquat() {
	var freed []int
	for _, b := range w.sim.Balancers() {
		for _, listener := range b.Services {
			if b.Labels[labelCluster] == clusterID && b.Labels["robotlb/hand-over"] == "" && w.isFreed(listener) {
				freed = append(freed, listener.DestinationPort)
			}
		}
	}
	if len(freed) > 0 && w.oneIn(3) {
		w.squat(pick(w, freed...), pick(w, unservedKinds...))
	}
}

func (w *world) isFreed(listener hetznersim.Service) bool {
	has := func(s *corev1.Service) bool { return hasNodePort(s, listener.DestinationPort) }
	return slices.ContainsFunc(w.superseded, func(old serviceVersion) bool { return has(old.service) }) &&
		!slices.ContainsFunc(sortedKeys(w.services), func(k key) bool { return has(w.services[k]) })
}

func hasNodePort(s *corev1.Service, number int) bool {
	return s != nil && slices.ContainsFunc(s.Spec.Ports, func(port corev1.ServicePort) bool { return int(port.NodePort) == number })
}

func (w *world) squat(nodePort int, kind fixtures.ServiceOption) {
	n := len(w.squatters)
	s := fixtures.Service(pick(w, namespaces...), fmt.Sprint("squatter-", n), fixtures.Ports(firstSquatterPort+n), fixtures.NodePorts(int32(nodePort)), kind)
	w.squatters = append(w.squatters, keyOf(s))
	w.submit(s)
	w.note(reusesNodePort, true)
	w.note(reusesAsServed, wantsBalancer(s))
}

func (w *world) reachesANode(b hetznersim.Balancer) bool {
	return slices.ContainsFunc(w.machines, func(m *machine) bool {
		return m.joined && slices.ContainsFunc(b.Targets, func(t hetznersim.Target) bool {
			return m.server != 0 && t.Server == m.server || t.IP == m.internalIP() && !m.noInternalIP || t.IP == m.externalIP() && !m.noExternalIP
		})
	})
}

// checkNoStrays is the invariant, for when the operator has had its time.
func (w *world) checkNoStrays() {
	for _, b := range w.sim.Balancers() {
		for _, listener := range b.Services {
			for _, k := range w.squatters {
				if s := w.services[k]; hasNodePort(s, listener.DestinationPort) && !asksFor(s, listener) && w.reachesANode(b) && !w.isLeftToHCCM(b) {
					w.failf("port %d of balancer %d leads to %s", listener.ListenPort, b.ID, k)
				}
			}
		}
	}
}

// isLeftToHCCM is true of a balancer whose Service still looks like one of a running HCCM.
func (w *world) isLeftToHCCM(b hetznersim.Balancer) bool {
	return slices.ContainsFunc(w.keys, func(k key) bool {
		s := w.services[k]
		return s != nil && b.Labels[labelHCCM] == string(s.UID) && slices.Contains(s.Finalizers, hccmFinalizer)
	})
}

// checkForSquatter checks a write in the reconcile of a squatter, and reports false for any other.
func (w *world) checkForSquatter(request write) bool {
	k := w.operator.current.key
	if !slices.Contains(w.squatters, k) {
		return false
	}
	if request.Op != hetznersim.OpDeleteService {
		if !slices.ContainsFunc(w.operator.current.versions, func(s *corev1.Service) bool { return s != nil && slices.Contains(s.Finalizers, finalizer) }) {
			w.failf("%s was sent for %s, which is not robotlb's", request.Op, k)
		}
		return true
	}
	b, body := request.balancer, request.body
	listener, open := listenerOn(b, body.Port)
	for _, other := range sortedKeys(w.services) {
		if open && other != k && asksFor(w.services[other], listener) {
			w.failf("port %d of balancer %d was closed for %s, although it serves %s", body.Port, b.ID, k, other)
		}
	}
	w.note(closesStrayListener, open && hasNodePort(w.services[k], listener.DestinationPort))
	return true
}

// onlySquatters stands in for a history's invariants, whose oracles do not know a served squatter. Those of checkWrite still apply.
type onlySquatters struct{}

func (onlySquatters) checkRequest(hetznersim.Request, bool)  {}
func (onlySquatters) isDeleting(int64) bool                  { return false }
func (onlySquatters) checkChange(hetznersim.Change)          {}
func (onlySquatters) checkServiceWrite(_, _ *corev1.Service) {}

// maybeSquatEverywhere follows the end of a history. New Services give up a nodePort in every way that
// leaves its listener behind, and squatters of every kind take it.
func (w *world) maybeSquatEverywhere() {
	if w.err != nil || !w.oneIn(3) {
		return
	}
	w.invariants, w.profile.edits = onlySquatters{}, []operation{{1, func(*world) {}}}
	node := w.addMachine(false)
	served := func(s *corev1.Service) {
		fixtures.Class("robotlb")(s)
		fixtures.Annotations("balancer-type", "auto", "deletion-policy", "delete")(s)
		if w.setup.sharing {
			annotate(s, sharedBalancer, "cluster:edge")
		}
	}
	if w.setup.sharing {
		w.setGrants(map[string]string{"shop": "edge", "blog": "edge"})
	}
	anyKind := append([]fixtures.ServiceOption{served, served}, unservedKinds...)
	holders := []key{{Namespace: "shop", Name: "left"}, {Namespace: "blog", Name: "right"}}
	for i, k := range holders {
		w.submit(fixtures.Service(k.Namespace, k.Name, fixtures.ServicePorts(servicePort(int32(7100+i)), servicePort(int32(7200+i))), served))
	}
	w.squatters = slices.Concat(w.squatters, holders)
	earlier, elsewhere := w.addOfOtherCluster("earlier", node.externalIP().String()), w.addOfOtherCluster("elsewhere", "203.0.113.250")
	w.settle()

	calm := w.oneIn(2)
	w.squat(earlierNodePort, pick(w, anyKind...))
	for _, k := range holders {
		if !calm {
			w.operate(faultOperations)
		}
		nodePort := int(w.services[k].Spec.Ports[0].NodePort)
		w.freeNodePort(k)
		w.squat(nodePort, pick(w, anyKind...))
		w.run(w.pause())
	}
	if w.run(2 * time.Minute); calm {
		w.checkNoStrays()
	}
	w.stopFaults()
	w.allowTargets()
	w.setFirewall(firewall{})
	w.settle()
	if b, _ := w.sim.Balancer(elsewhere); len(b.Services) == 0 {
		w.failf("balancer %d lost its listener, although its targets are not this cluster's", elsewhere)
	}
	w.checkPortsReopen(holders)
	w.must(w.sim.DeleteBalancer(earlier))
	w.deleteEverything()
}

func (w *world) addOfOtherCluster(name, target string) int64 {
	b, err := w.sim.AddBalancer(hetznersim.Balancer{
		Name: name, Labels: map[string]string{labelCluster: name, labelNamespace: "shop", labelName: name, labelUID: name, "robotlb/claimed-uid": name},
		Services: []hetznersim.Service{{ListenPort: 80, DestinationPort: earlierNodePort}}, Targets: []hetznersim.Target{hetznersim.IPTarget(target)},
	})
	w.must(err)
	// Nothing tells the operator of a new balancer before its next list.
	w.run(resync + time.Minute)
	return b.ID
}

func (w *world) freeNodePort(k key) {
	if stop := pick(w, "", "paused", "ignore"); stop != "" {
		w.editService(k, "gets robotlb/"+stop, fixtures.Annotations(stop, "true"))
		w.note(reusesPausedPort, stop == "paused")
		w.run(w.pause())
	}
	switch w.rand.IntN(4) {
	case 0:
		w.editService(k, "gives up a port", func(s *corev1.Service) { s.Spec.Ports = s.Spec.Ports[1:] })
	case 1:
		// The API server gives a port without a nodePort its old one again, unless it has a new name.
		w.editService(k, "gets a new nodePort", func(s *corev1.Service) { s.Spec.Ports[0].Name, s.Spec.Ports[0].NodePort = "renamed", 0 })
	case 2:
		w.editService(k, "changes its type", fixtures.Type(corev1.ServiceTypeClusterIP))
	default:
		for w.services[k] != nil {
			if w.editService(k, "loses its finalizers", fixtures.Finalizers()); w.services[k] != nil {
				w.deleteService(k)
			}
		}
	}
}

// checkPortsReopen resumes the Services. No closing may cost one of them, or a squatter, a port for good.
func (w *world) checkPortsReopen(holders []key) {
	for _, k := range holders {
		if w.services[k] != nil {
			w.editService(k, "is resumed", fixtures.WithoutAnnotations("paused", "ignore"))
		}
	}
	w.settle()
	for _, k := range w.squatters {
		s := w.services[k]
		if !wantsBalancer(s) || !isReady(s) {
			continue
		}
		for _, port := range s.Spec.Ports {
			listener := hetznersim.Service{ListenPort: int(port.Port), DestinationPort: int(port.NodePort)}
			if !slices.ContainsFunc(w.sim.Balancers(), func(b hetznersim.Balancer) bool {
				open, _ := listenerOn(b, listener.ListenPort)
				return open.DestinationPort == listener.DestinationPort
			}) {
				w.failf("port %d of %s is closed", port.Port, k)
			}
		}
	}
}
