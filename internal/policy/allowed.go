package policy

import (
	"slices"
	"strings"

	"robotlb/internal/notice"
)

// Limits is what the administrator's policy lets one namespace ask for. The zero value limits nothing.
type Limits struct {
	// Applies says that a rule matched the namespace, even if that rule limits nothing.
	Applies bool
	// Unknown says that there is no usable policy, so that any rule may apply, with any defaults.
	Unknown bool

	Types, Locations, Networks, Certificates Allowed
	// CertificateDomains holds patterns; see AllowsDomain.
	CertificateDomains Allowed
	PrimaryIPs         Allowed

	NoPublic bool
	// NoRetain forbids delete protection too, which also keeps a balancer after its Service.
	NoRetain bool
	// MaxBalancers is nil when there is no limit.
	MaxBalancers *int
	// SharedBalancers names the cluster-wide shared balancers that the namespace may join. It is a
	// grant and not a limit: an empty list allows none.
	SharedBalancers []string
}

// AllowsDomain reports whether a managed certificate may be ordered for a domain. The pattern
// *.example.com allows every name and wildcard below example.com, at any depth, but not example.com
// itself. Any other pattern allows only itself.
func (l Limits) AllowsDomain(domain string) bool {
	domain = strings.ToLower(strings.TrimSuffix(domain, "."))
	return l.CertificateDomains.Allows(domain) || slices.ContainsFunc(l.CertificateDomains.Items, func(pattern string) bool {
		parent, wildcard := strings.CutPrefix(strings.ToLower(pattern), "*.")
		below, found := strings.CutSuffix(domain, "."+parent)
		return wildcard && found && below != ""
	})
}

// Allowed is the values that a setting may take. The zero value allows all, and a limited one
// without items allows none.
type Allowed struct {
	Limited bool
	Items   []string
}

// None reports whether nothing is allowed.
func (a Allowed) None() bool { return a.Limited && len(a.Items) == 0 }

// Allows reports whether one thing is allowed under any of its names, whatever their letter case.
func (a Allowed) Allows(names ...string) bool {
	return !a.Limited || slices.ContainsFunc(a.Items, func(item string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(item, name) })
	})
}

// String describes the allowed values for a message. It cuts a long list, because an event's size is limited.
func (a Allowed) String() string {
	switch {
	case !a.Limited:
		return "any"
	case a.None():
		return "none"
	}
	return notice.ListFirst(10, a.Items)
}
