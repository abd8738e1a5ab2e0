package soak

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/testing/hetznersim"
)

// inheritance is a Service and its balancer as HCCM left them.
type inheritance struct {
	service  *corev1.Service
	balancer hetznersim.Balancer
	// disturbed says that the Service or a node has been edited since, so that HCCM too would change the balancer.
	disturbed bool
}

// noteEdit is for every version of a Service, which may be nil. Ignoring one changes nothing that it asks for.
func (w *world) noteEdit(k key, s *corev1.Service) {
	for _, left := range w.inherited {
		if keyOf(left.service) != k {
			continue
		}
		if s == nil || s.DeletionTimestamp != nil {
			left.disturbed = true
			continue
		}
		asked := maps.Clone(s.Annotations)
		delete(asked, prefix+"ignore")
		left.disturbed = left.disturbed || !reflect.DeepEqual(s.Spec, left.service.Spec) || !maps.Equal(asked, left.service.Annotations)
	}
}

func (w *world) disturbAll() {
	for _, left := range w.inherited {
		left.disturbed = true
	}
}

// undisturbed returns nil unless the Service, its balancer and the nodes are as HCCM left them.
func (w *world) undisturbed(k key) *inheritance {
	for _, left := range w.inherited {
		if keyOf(left.service) == k && !left.disturbed && !w.own[left.balancer.ID].edited {
			return left
		}
	}
	return nil
}

// checkTakeOverRequest is for every write to Hetzner.
func (w *world) checkTakeOverRequest(request hetznersim.Request) {
	if k := w.operator.current.key; w.undisturbed(k) != nil && request.Op != hetznersim.OpUpdateBalancer {
		w.failf("%s was sent for %s, which is as HCCM left it", request.Op, k)
	}
}

// checkTakeOverWrite is for a write to a Service that is not ignored.
func (w *world) checkTakeOverWrite(before, after *corev1.Service) {
	k := keyOf(before)
	held := slices.Contains(after.Finalizers, finalizer) || slices.Contains(after.Finalizers, hccmFinalizer)
	left := w.undisturbed(k)
	switch {
	case wantsBalancer(before) && slices.Contains(before.Finalizers, hccmFinalizer) && !held:
		w.failf("%s lost HCCM's finalizer before it had robotlb's", k)
	case left != nil && !slices.Equal(ingressOf(before), ingressOf(after)) && !slices.Equal(ingressOf(left.service), ingressOf(after)):
		w.failf("%s is as HCCM left it, and its address went from %v to %v", k, ingressOf(before), ingressOf(after))
	case left != nil && isReady(after):
		w.note(takesOverUnchanged, true)
		w.note(takesOverForeign, w.own[left.balancer.ID].foreign)
	}
	if first := w.operator.current.versions[0]; first != nil {
		w.note(resumesTakeOver, meta.IsStatusConditionFalse(first.Status.Conditions, hccmCondition))
	}
}

// needsNoFinalizer is true of a Service that keeps HCCM's finalizer and cannot have HCCM's balancer. robotlb's finalizer would guard nothing there.
func (w *world) needsNoFinalizer(s *corev1.Service) bool {
	return slices.Contains(s.Finalizers, hccmFinalizer) && reasonOf(s) == "BalancerConflict" && !w.hasDelayedWrite(0) &&
		!slices.ContainsFunc(w.sim.Balancers(), func(b hetznersim.Balancer) bool { return w.proves(b, s) })
}

// hccmViolationBy says why a request must not go to a balancer that HCCM had or would have had, or returns "".
func (w *world) hccmViolationBy(request hetznersim.Request, b hetznersim.Balancer, h *ownedBalancer) string {
	switch {
	case b.Labels[labelHCCM] == "":
		return ""
	case b.Labels[labelCluster] == "" && !w.allows(func(s serviceModel) bool { return w.proves(b, s.Service) }):
		return "is not the Service in its label"
	case h.foreign && (request.Op == hetznersim.OpUpdateBalancer || request.Op == hetznersim.OpDeleteBalancer):
		return "has it from another tool"
	}
	name := map[hetznersim.Op]string{
		hetznersim.OpChangeType:             "balancer-type",
		hetznersim.OpChangeAlgorithm:        "lb-algorithm",
		hetznersim.OpEnablePublicInterface:  "lb-public-interface",
		hetznersim.OpDisablePublicInterface: "lb-public-interface",
	}[request.Op]
	if request.Op == hetznersim.OpUpdateService && !h.unseen && !w.hasHadLateWrite(b.ID) && w.switchesProxy(request, b) {
		name = "lb-proxy-mode"
	}
	return when(name != "" && !w.allows(func(s serviceModel) bool {
		return !s.leavesUnset(name) || s.setPerPort(name) || s.turnsOffPerPort(name)
	}), "leaves "+name+" unset")
}

func (s serviceModel) turnsOffPerPort(name string) bool {
	return slices.ContainsFunc(s.ports(), func(p portModel) bool { return p.value(name) == "false" })
}

func (w *world) switchesProxy(request hetznersim.Request, b hetznersim.Balancer) bool {
	var body struct {
		ListenPort    int `json:"listen_port"`
		ProxyProtocol *bool
	}
	w.must(json.Unmarshal([]byte(request.Body), &body))
	return body.ProxyProtocol != nil && slices.ContainsFunc(b.Services, func(listener hetznersim.Service) bool {
		return listener.ListenPort == body.ListenPort && listener.ProxyProtocol != *body.ProxyProtocol
	})
}

func (w *world) mayRename(name string) bool {
	return w.allows(func(s serviceModel) bool {
		return s.Annotations[prefix+"balancer"] == "" && s.hccmAnnotation("balancer") == name
	})
}

// checkInherited looks at the balancers from HCCM that have no label of robotlb's, once the operator has come to rest.
func (w *world) checkInherited() {
	for _, left := range w.inherited {
		b, exists := w.sim.Balancer(left.balancer.ID)
		if !exists || b.Labels[labelCluster] != "" {
			continue
		}
		k, h := keyOf(left.service), w.own[b.ID]
		s := w.services[k]
		switch {
		case w.abandoned[b.Labels[labelHCCM]] || w.proves(b, s) && (wantsBalancer(s) || ignored(s) || slices.Contains(s.Finalizers, hccmFinalizer)):
		case !h.foreign:
			w.failf("balancer %d, which HCCM made for %s, is an orphan", b.ID, k)
		case len(b.Services)+len(withoutSelectors(b).Targets) > 0 && !h.edited:
			w.failf("balancer %d, which another tool made for %s, is not empty: %s", b.ID, k, describeBalancer(&b))
		default:
			w.note(emptiesForeign, true)
		}
	}
}

// noteServed counts the ways in which a Service that was compared with the oracle came to be served.
func (w *world) noteServed(s serviceModel, b hetznersim.Balancer) {
	w.noteResumed(s.Service, b)
	i := slices.IndexFunc(w.inherited, func(left *inheritance) bool { return left.balancer.ID == b.ID })
	w.note(endsCreatedAsHCCM, s.asHCCM() && i < 0)
	w.note(endsServedAsBefore, slices.Contains(w.servedBefore, b.ID) && s.Spec.LoadBalancerClass == nil)
	w.note(endsWithHCCMEdits, i >= 0 && slices.ContainsFunc(hccmSettings, func(setting hccmSetting) bool {
		name := hccmPrefix + setting.theirs
		return s.Annotations[name] != w.inherited[i].service.Annotations[name]
	}))
	w.note(endsWithPublicTargets, s.network() != 0 && s.Annotations[prefix+"lb-private-targets"] == "false")
	w.note(endsWithTwoReverseNames, !s.asHCCM() && s.reverseDNS()[0] != s.reverseDNS()[1])
}

// hccmCertificate returns the managed certificate that HCCM ordered for the Service.
func (w *world) hccmCertificate(s *corev1.Service) (int64, bool) {
	id, found := w.certificates["ccm-managed-certificate-"+string(s.UID)]
	return id, found
}
