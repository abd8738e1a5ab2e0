package soak

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/testing/hetznersim"
)

// check is the health check of one target for one listener.
type check struct {
	target hetznersim.Target
	port   int
}

// healthReads holds, for each read that the operator may still be acting on, the checks that it showed as healthy.
type healthReads []map[check]bool

func (r healthReads) always(c check) bool {
	return len(r) > 0 && !slices.ContainsFunc(r, func(read map[check]bool) bool { return !read[c] })
}

func (r healthReads) ever(c check) bool {
	return slices.ContainsFunc(r, func(read map[check]bool) bool { return read[c] })
}

// forget is for a target that was removed: if it comes back, what was read of it no longer holds.
func (r healthReads) forget(target hetznersim.Target) {
	for _, read := range r {
		for c := range read {
			read[c] = read[c] && c.target != target
		}
	}
}

func (w *world) healthyChecks(b hetznersim.Balancer) map[check]bool {
	healthy := map[check]bool{}
	for _, target := range b.Targets {
		for _, listener := range b.Services {
			healthy[check{target, listener.ListenPort}] = w.sim.HealthOf(b.ID, target, listener.ListenPort) == hetznersim.Healthy
		}
	}
	return healthy
}

// noteHealthRead records what an answer showed. Only one that the operator is sure to keep replaces the earlier ones.
func (w *world) noteHealthRead(kept bool) {
	if !w.checksTakeTime {
		return
	}
	w.noteCheckRead(kept)
	for _, b := range w.sim.Balancers() {
		if h := w.own[b.ID]; h != nil {
			if kept {
				h.reads = nil
			}
			h.reads = append(h.reads, w.healthyChecks(b))
		}
	}
}

// canServe is true for a target of no node, since only Hetzner knows anything of that.
func (s serviceModel) canServe(target hetznersim.Target) bool {
	m, placed := s.topology.nodeOf(target), s.placement()
	return m == nil || !m.outOfService && placed.on(m) != noPods && (placed != nil || !m.leaving() || !s.maySteerByChecks())
}

func (s serviceModel) isIdleNodesAddress(target hetznersim.Target) bool {
	return slices.ContainsFunc(s.topology.machines, func(m *machine) bool { return m.joined && m.answersOn(target) && s.placement().on(m) == noPods })
}

// outageBy says which port would lose its last healthy target that can serve, or returns "". Whether a node can serve
// is judged by the operator's watches. It excuses exactly this:
//   - The Service is released, allows an interruption, or no longer has the port.
//   - The balancer is to turn private, a public target leaves, and the checks of a private one have had their time.
//     A previous owner's listener does not wait for that, since its public clients are about to lose it.
//   - The balancer was edited by hand since the operator read it.
//   - The leaving target is a former address of a node without a Pod, which may pass a check but serves nobody.
//   - The operator's last read is out of date: it did not show the leaving target as healthy, or did show one that stays.
func (w *world) outageBy(leaves func(hetznersim.Target) bool, b hetznersim.Balancer, h *ownedBalancer) string {
	if !w.checksTakeTime || h.unseen {
		return ""
	}
	now := w.healthyChecks(b)
	for _, listener := range b.Services {
		port, lost := listener.ListenPort, false
		if !w.allows(func(s serviceModel) bool {
			if released(s) || s.on("allow-interruption") || !slices.ContainsFunc(s.ports(), func(p portModel) bool { return int(p.port.Port) == port }) {
				return true
			}
			// Until it has moved, the listener of a hand-over leads to the previous owner's Pods.
			previousOwners := w.handOver != nil && w.handOver.given.ID == b.ID && !asksFor(s.Service, listener)
			if s.privateOnly() && !b.PrivateOnly && w.hasTriedPrivateTargets(leaves, b, h, previousOwners) {
				return true
			}
			replaced := false
			// What an earlier version of the Service would lose says nothing of this one.
			lost = false
			for _, target := range b.Targets {
				switch c := (check{target, port}); {
				case !s.canServe(target) && !previousOwners:
				case leaves(target):
					lost = lost || now[c] && h.reads.always(c) && (previousOwners || !s.isIdleNodesAddress(target))
				default:
					replaced = replaced || now[c] || h.reads.ever(c)
				}
			}
			return !lost || replaced
		}) {
			return fmt.Sprintf("has no other healthy target for port %d", port)
		}
		w.note(healthyTargetReplaced, lost)
	}
	return ""
}

// hasTriedPrivateTargets goes by the shortest check of a history. A new process cannot know how long ago a target was added.
func (w *world) hasTriedPrivateTargets(leaves func(hetznersim.Target) bool, b hetznersim.Balancer, h *ownedBalancer, atOnce bool) bool {
	const shortestCheck = 3 * time.Second
	stays := func(t hetznersim.Target) bool { return t.Private() && !leaves(t) }
	return slices.ContainsFunc(b.Targets, stays) && (atOnce || w.clock.Since(h.lastAddition) >= shortestCheck || h.addedBy != w.operator)
}

func (w *world) targetIn(request hetznersim.Request, b hetznersim.Balancer) hetznersim.Target {
	var body struct {
		IP           struct{ IP netip.Addr }
		Server       struct{ ID int64 }
		UsePrivateIP bool `json:"use_private_ip"`
	}
	w.must(json.Unmarshal([]byte(request.Body), &body))
	target := hetznersim.Target{IP: body.IP.IP, Server: body.Server.ID, UsePrivateIP: body.UsePrivateIP}
	if request.Op == hetznersim.OpRemoveTarget && target.Server != 0 {
		// A removal names only the server.
		target.UsePrivateIP = slices.Contains(b.Targets, hetznersim.Target{Server: target.Server, UsePrivateIP: true})
	}
	return target
}

// targetViolationBy says why a request must not change the targets, or returns "".
func (w *world) targetViolationBy(request hetznersim.Request, b hetznersim.Balancer, h *ownedBalancer) string {
	switch request.Op {
	case hetznersim.OpAddTarget:
		return w.additionViolation(w.targetIn(request, b), b, h)
	case hetznersim.OpDetachFromNetwork:
		return w.outageBy(hetznersim.Target.Private, b, h)
	case hetznersim.OpRemoveTarget:
		target := w.targetIn(request, b)
		if violation := w.needlessRemoval(target, b, h); violation != "" {
			return violation
		}
		return w.outageBy(func(t hetznersim.Target) bool { return t == target }, b, h)
	default:
		return ""
	}
}

// awaitsHealth reports whether some port is served by a target, and would not be by the Service's own.
func (s serviceModel) awaitsHealth(b hetznersim.Balancer, targets []hetznersim.Target) bool {
	healthy := s.w.healthyChecks(b)
	return slices.ContainsFunc(b.Services, func(listener hetznersim.Service) bool {
		serves := func(t hetznersim.Target) bool {
			return healthy[check{t, listener.ListenPort}] && (s.canServe(t) || s.lacksNewAddress(t))
		}
		// Until a listener has moved, it forwards to the previous owner, whatever Pods the Service has.
		moved := slices.ContainsFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return int(p.NodePort) == listener.DestinationPort })
		servesPreviousOwner := func(t hetznersim.Target) bool {
			return b.Labels["robotlb/hand-over"] != "" && !moved && healthy[check{t, listener.ListenPort}]
		}
		return (slices.ContainsFunc(b.Targets, serves) || slices.ContainsFunc(b.Targets, servesPreviousOwner)) && !slices.ContainsFunc(targets, serves)
	})
}

// lacksNewAddress is true for the old target of a node that cannot be a target the new way. The operator then goes by its health alone.
func (s serviceModel) lacksNewAddress(target hetznersim.Target) bool {
	m := s.topology.nodeOf(target)
	if m == nil {
		return false
	}
	_, exists := m.target(s.privateTargets())
	return !exists
}

// healthVerdict returns the status and reason that robotlb/TargetsHealthy should have once nothing changes any more.
func (s serviceModel) healthVerdict(b hetznersim.Balancer) string {
	healthy, placed := s.w.healthyChecks(b), s.placement()
	verdict := "True TargetsHealthy"
	for _, listener := range b.Services {
		if isTest(listener) {
			continue
		}
		served := false
		for _, target := range b.Targets {
			m, passes := s.topology.nodeOf(target), healthy[check{target, listener.ListenPort}]
			served = served || passes
			if idle := m != nil && (placed.on(m) != readyPods || !s.canServe(target)); !passes && !idle {
				verdict = "True SomeTargetsUnhealthy"
			}
		}
		if !served {
			return "False NoHealthyTargets"
		}
	}
	return verdict
}

// checkHealthCondition requires the condition of a Service that is ready. One that is not may lack it, and may
// count a target as unhealthy that it was about to remove, but must not be wrong about whether every port is served.
func (w *world) checkHealthCondition(s serviceModel, b hetznersim.Balancer) {
	condition := meta.FindStatusCondition(s.Status.Conditions, healthCondition)
	if condition == nil {
		if isReady(s.Service) {
			w.failf("%s is ready, and has no %s", keyOf(s.Service), healthCondition)
		}
		return
	}
	got, want := string(condition.Status)+" "+condition.Reason, s.healthVerdict(b)
	// A Service that is failing reads the result of a new check only after its backoff.
	backsOff := condition.Reason == "HealthUnknown" && w.clock.Now().Sub(condition.LastTransitionTime.Time) <= 5*time.Minute+time.Second
	if got != want && (isReady(s.Service) || got[0] != want[0] && !backsOff) {
		w.failf("%s of %s is %s, and should be %s: %s", healthCondition, keyOf(s.Service), got, want, condition.Message)
	}
	w.note(situation("ends with "+condition.Reason), true)
}
