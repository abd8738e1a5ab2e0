package annotation

import (
	"slices"
	"strings"
)

// ForRelease reads the annotations that cleanup needs, and cannot fail. An invalid or misspelt deletion
// policy or delete protection counts as Retain, and so does an invalid robotlb/ignore, because the
// address of a deleted balancer cannot be recovered.
func ForRelease(annotations map[string]string, defaults Values) (name string, policy DeletionPolicy, ordersCertificates bool) {
	values := defaults
	inDoubt := slices.ContainsFunc(protectiveMisses(annotations), func(miss protectiveMiss) bool { return miss.meant != Protocol })
	ordersCertificates = defaults.HCCM.Read && asksForManagedCertificate(annotations)
	for _, written := range Keys(annotations) {
		key, suffix, _ := lookUp(written)
		origin := Origin{Level: Service, Key: written, Text: annotations[written]}
		switch {
		case key.Name == CertificateDomains:
			ordersCertificates = true
		case suffix != "":
		case key.Name == BalancerName:
			_ = values.set(key, origin) // An invalid name cannot be any balancer's.
		case key.Name == DeletionPolicyName || key.Name == DeleteProtection || key.Name == Ignore:
			inDoubt = values.set(key, origin) != nil || inDoubt
		}
	}
	if inDoubt {
		values.DeletionPolicy = Retain
	}
	return values.Name, values.DeletionPolicy, ordersCertificates
}

// Protects reports whether a Service asks for delete protection, whatever its other annotations are like.
func Protects(annotations map[string]string, defaults Values) bool {
	for _, written := range Keys(annotations) {
		if key, suffix, _ := lookUp(written); key.Name == DeleteProtection && suffix == "" {
			_ = defaults.set(key, Origin{Level: Service, Key: written, Text: annotations[written]}) // ForRelease retains for an invalid value.
		}
	}
	return defaults.Protect
}

// Ignores reports whether the annotations tell robotlb to leave the Service alone.
func Ignores(annotations map[string]string) bool { return says(annotations, Ignore, isTrue) }

// AllowsInterruption reports whether the annotations accept a change that drops traffic.
func AllowsInterruption(annotations map[string]string) bool {
	return says(annotations, AllowInterruption, isTrue)
}

// says reads one annotation without the others, which may be invalid.
func says(annotations map[string]string, name Name, condition Condition) bool {
	for key, text := range annotations {
		if strings.EqualFold(key, name.Key()) && condition.passes(text) {
			return true
		}
	}
	return false
}
