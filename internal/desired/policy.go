package desired

import (
	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/policy"
)

// Under returns the settings for the Services that a rule covers. The rule may be nil.
func (s Settings) Under(rule *policy.Rule) Settings {
	if rule == nil {
		return s
	}
	if s.limits = rule.Limits; s.limits.Unknown {
		s.Defaults.BreakNamespaceDefaults()
		s.HCCMDefaults.BreakNamespaceDefaults()
	}
	for _, d := range rule.Defaults {
		// The policy's reader has checked the text.
		_ = s.Defaults.SetNamespaceDefault(d.Key, d.Text)
		_ = s.HCCMDefaults.SetNamespaceDefault(d.Key, d.Text)
	}
	return s
}

// errPolicyUnusable does not give the cause, which may quote the rules of other namespaces.
var errPolicyUnusable = notice.Stop(notice.PolicyUnusable,
	"robotlb cannot use its policy file, so it only keeps the targets in step with the nodes. Every setting stays as it is, no balancer is created, no port opens, and a deletion waits. "+
		"Ask an administrator to correct the file; robotlb's log names the cause.")

// keepAllSettings is for a rule that is not known, and may deny anything. No rule has a say in the targets.
func (b *builder) keepAllSettings() {
	b.problem, b.unreadable = errPolicyUnusable, true
	b.invalid |= balancer.SharedParts | balancer.PartPublished | balancer.PartIPMode
	for port := range b.portInvalid {
		b.portInvalid[port] = balancer.PartListener
	}
}

// forbidsRetain returns the Service's next Stored.ForbidsRetain and Stored.RetainRefused.
func (s Settings) forbidsRetain(service *corev1.Service, m mode) (forbids, refused bool) {
	if !s.limits.Unknown && !s.limits.NoRetain {
		return false, false
	}
	stored, asks := ReadStored(service), asksToRetain(service, s.defaultsFor(m))
	if s.limits.Unknown {
		return stored.ForbidsRetain, stored.RetainRefused
	}
	return stored.ForbidsRetain || !asks, stored.RetainRefused || stored.ForbidsRetain && asks
}

// asksToRetain goes by the release, which reads more annotations as "retain" than the parser does.
func asksToRetain(service *corev1.Service, defaults annotation.Values) bool {
	_, deletionPolicy, _ := annotation.ForRelease(service.Annotations, defaults)
	return deletionPolicy == annotation.Retain
}

var notRetained = notice.New(notice.PolicyDenied,
	"The balancer is not retained, because the policy for this namespace did not allow that when the Service began to ask for it. Allowed: delete.")

func (s Settings) neighbours(service *corev1.Service, all []*corev1.Service) []owner.Neighbour {
	var found []owner.Neighbour
	for _, other := range all {
		if other.Namespace != service.Namespace || other.UID == service.UID {
			continue
		}
		// Only this condition tells of a create that an earlier process sent.
		creating, group := ReadStored(other).WritePending, GroupOf(other)
		found = append(found, owner.Neighbour{UID: string(other.UID), Creating: creating && group.IsZero()})
		if creating && !group.IsZero() && !group.IsClusterWide() && !group.Guests {
			found = append(found, owner.Neighbour{UID: owner.OfGroup(group, s.Cluster).UID, Creating: true})
		}
	}
	return found
}

// sparesPublic reports whether the public interface of a live balancer stays as it is. A namespace's
// default is for new balancers, because adding it to a rule must not take away an address in use.
func sparesPublic(v annotation.Values) bool {
	return v.UnsetParts().Has(balancer.PartPublicInterface) || v.Origin(annotation.PublicInterface).Level == annotation.Namespace
}

func (b *builder) keepsPublic() bool {
	return !b.values.Broken(annotation.PublicInterface) && sparesPublic(b.values)
}

func (b *builder) privateByDefault() bool {
	return !b.settings.Defaults.Public && sparesPublic(b.settings.Defaults)
}

// keepPublic sets the public interface to the one that the balancer has.
func (b *builder) keepPublic(public bool) {
	if origin := b.values.Origin(annotation.PublicInterface); public && !b.values.Public && origin.Level == annotation.Namespace {
		warning := notice.New(notice.PrivacyNotEnforced,
			`The balancer was public before %s applied, and stays so. Make it private with robotlb/lb-public-interface: "false", or acknowledge it with "true".`, origin)
		warning.Advisory = true
		b.Warnings = append(b.Warnings, warning)
	}
	b.values.Public = public
}
