package preview

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/policy"
)

// Settings are the cluster-wide settings, and the policy that narrows them for each namespace.
type Settings struct {
	Cluster desired.Settings
	// Policy is nil for none.
	Policy *policy.Policy
	// NamespaceLabels are by the namespace's name.
	NamespaceLabels map[string]map[string]string
}

// In returns the settings for a namespace. One that is not known is taken to have only the label that the API server gives to all.
func (s Settings) In(namespace string) desired.Settings {
	labels, known := s.NamespaceLabels[namespace]
	if !known {
		labels = map[string]string{corev1.LabelMetadataName: namespace}
	}
	return s.Cluster.Under(s.Policy.RuleFor(namespace, labels))
}

// failOnViolation makes an error of what a live balancer keeps against its rule, so that a pipeline catches it.
func (o *Outcome) failOnViolation() {
	i := slices.IndexFunc(o.Warnings, func(warning notice.Notice) bool { return warning.Reason == notice.PolicyDenied })
	if i >= 0 && o.Failure == nil && o.Role == desired.Serve {
		o.Failure = new(o.Warnings[i])
		o.Warnings = slices.Delete(o.Warnings, i, i+1)
	}
}

// warnOfUnknownLabels keeps a Service from passing unnoticed only because its rule was not found.
func (s Settings) warnOfUnknownLabels(o *Outcome) {
	namespace := o.Service.Namespace
	if _, known := s.NamespaceLabels[namespace]; !known && o.Role == desired.Serve && s.Policy.NeedsLabels(namespace) {
		o.Warnings = append(slices.Clip(o.Warnings), notice.New(notice.PolicyDenied,
			"The labels of namespace %s are not known, so another rule of the policy may apply. Add its Namespace to the manifests.", namespace))
	}
}

// tally holds, by namespace, the owners of the balancers that would be created.
type tally map[string][]owner.Owner

// count refuses a Service for which those before it leave no room.
func (t tally) count(service *corev1.Service, state desired.State) error {
	owners, next := t[service.Namespace], owner.Owner{Name: service.Name}
	if !state.Group.IsZero() {
		next = owner.Owner{Name: state.Group.Name, Shared: true}
	}
	if !state.HasPorts() || state.Group.IsClusterWide() || state.Group.Guests || slices.Contains(owners, next) {
		return nil
	}
	if err := state.Spec.Limits.Judge(policy.Ask{Kind: policy.Count, Number: len(owners) + 1}, balancer.Project{}); err != nil {
		return err
	}
	t[service.Namespace] = append(owners, next)
	return nil
}
