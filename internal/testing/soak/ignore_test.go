package soak

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func ignored(s *corev1.Service) bool { return s != nil && s.Annotations[prefix+"ignore"] == "true" }

func (w *world) switchIgnore(k key) {
	if ignored(w.services[k]) {
		w.editService(k, "is no longer ignored", pick(w, without("ignore"), fixtures.Annotations("ignore", "false")))
	} else {
		w.editService(k, "is ignored", fixtures.Annotations("ignore", "true"))
	}
}

// checkNotIgnored is for every write to Hetzner. Only a reconcile that began before the annotation came may still send one.
func (w *world) checkNotIgnored(request hetznersim.Request) {
	if current := w.operator.current; !slices.ContainsFunc(current.versions, func(s *corev1.Service) bool { return !ignored(s) }) {
		w.failf("%s was sent for %s, which is ignored", request.Op, current.key)
	}
}

// checkWriteToIgnored allows only that robotlb's finalizer and conditions go. after is empty if the write completed the deletion.
func (w *world) checkWriteToIgnored(before, after *corev1.Service) {
	k, uid := keyOf(before), string(before.UID)
	others := slices.DeleteFunc(slices.Clone(before.Finalizers), func(name string) bool { return name == finalizer })
	isNew := func(c metav1.Condition) bool {
		return !reflect.DeepEqual(&c, meta.FindStatusCondition(before.Status.Conditions, c.Type))
	}
	switch {
	case !slices.Equal(after.Finalizers, before.Finalizers) && !slices.Equal(after.Finalizers, others):
		w.failf("the finalizers of %s, which is ignored, went from %v to %v", k, before.Finalizers, after.Finalizers)
	case after.UID != "" && !slices.Equal(ingressOf(before), ingressOf(after)):
		w.failf("the address of %s, which is ignored, went from %v to %v", k, ingressOf(before), ingressOf(after))
	case slices.ContainsFunc(after.Status.Conditions, isNew):
		w.failf("%s is ignored, and got a condition", k)
	}
	if own := w.balancersOf(k); len(own) > 0 {
		w.leftAlone[uid] = own[0].ID
	}
	w.abandoned[uid] = true
}

// noteResumed counts a Service that is served again by the balancer that it had when it was ignored. Any
// other balancer would have failed the history as a duplicate, unless the first one is gone.
func (w *world) noteResumed(s *corev1.Service, b hetznersim.Balancer) {
	w.note(resumesAfterIgnore, w.leftAlone[string(s.UID)] == b.ID)
}

// resumeSome takes the annotation off half of the Services that have it.
func (w *world) resumeSome() {
	for _, k := range w.keys {
		if ignored(w.services[k]) && w.oneIn(2) {
			w.switchIgnore(k)
		}
	}
}

// ignoreSome comes before the last deletions, which then meet the annotation before or after the operator has seen it.
func (w *world) ignoreSome() {
	for _, k := range w.keys {
		if wantsBalancer(w.services[k]) && w.oneIn(8) {
			w.switchIgnore(k)
			w.run(w.pause())
		}
	}
}

func (w *world) noteDeletion(s *corev1.Service) {
	if ignored(s) && len(w.balancersOf(keyOf(s))) > 0 {
		w.note(deletedWhileIgnored, !w.setup.replacesHCCM)
		w.note(deletedWhileIgnoredAsHCCM, w.modelOf(s).asHCCM())
	}
}
