package controller

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/policy"
)

// Policy is the administrator's policy as it is now.
type Policy interface {
	// RuleFor returns nil for no rule. It reports false while the namespace's labels are needed and not known.
	RuleFor(namespace string) (rule *policy.Rule, known bool)
	// Failing reports whether the file cannot be loaded, so that an older policy or policy.Unusable is in force.
	Failing() bool
}

// errRuleUnknown makes a Service wait for the watch of the namespaces, since no rule would limit nothing.
var errRuleUnknown = fmt.Errorf("the Service's namespace is not cached yet: %w", errSuperseded)

func (r *Reconciler) settingsFor(namespace string) (desired.Settings, bool) {
	settings := r.Settings
	if settings.Now = r.Clock.Now(); r.Policy == nil {
		return settings, true
	}
	rule, known := r.Policy.RuleFor(namespace)
	return settings.Under(rule), known
}

// retryDenied lets the Services of a namespace that the policy has refused try again now, because one of its balancers is gone.
func (r *Reconciler) retryDenied(namespace string) {
	if r.Policy == nil {
		return
	}
	for _, service := range r.Cache.Services() {
		if service.Namespace == namespace && desired.ReadStored(service).DeniedByPolicy() {
			r.backoff.Forget(client.ObjectKeyFromObject(service))
			r.resyncNow([]balancer.Key{desired.KeyOf(service)})
		}
	}
}

func setForbidsRetain(service *corev1.Service, state desired.State, now time.Time) {
	setWhile(service, state.ForbidsRetain && !state.RetainRefused, now, metav1.Condition{
		Type: desired.DeletionCondition, Reason: "Policy", Message: "The balancer is deleted with the Service, as is the rule in this namespace. This needs no action.",
	})
	setWhile(service, state.RetainRefused, now, metav1.Condition{
		Type:   desired.NoRetainCondition,
		Reason: "Policy", Message: "The policy for this namespace does not allow retaining the balancer. It is deleted with the Service regardless of the annotations, unless it already has delete protection.",
	})
}
