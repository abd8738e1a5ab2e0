package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// Kind is a kind of thing that a rule can limit. Of several violations, that of the first kind is reported.
type Kind int

// The kinds.
const (
	Public Kind = iota
	Retain
	// Protection is delete protection that a balancer has although its Service does not ask for it.
	Protection
	Type
	Location
	Zone
	Network
	PrimaryIP
	Domain
	Certificate
	// Count is one more balancer in the namespace.
	Count
)

// Ask is one thing that a Service asks for, or that its balancer has.
type Ask struct {
	Kind Kind
	// Value is as the user wrote it. Name and ID are what it resolves to, and are zero if there is no such thing.
	Value, Name string
	ID          int64
	// Number is for Count, and Balancer for Protection.
	Number   int
	Balancer *balancer.Balancer
}

// listed describes a kind for which a rule has a list.
type listed struct {
	singular, plural, fix string
	allowed               func(Limits) Allowed
	// id resolves the rule's items as a Service's are resolved, so that two things whose names differ only in letter
	// case are told apart. It is nil where Hetzner chooses the names, which spares the request for that list.
	id func(project balancer.Project, item string) int64
}

var lists = map[Kind]listed{
	Type:     {"balancer type", "types", "Change robotlb/balancer-type", func(l Limits) Allowed { return l.Types }, nil},
	Location: {"location", "locations", "Change robotlb/lb-location", func(l Limits) Allowed { return l.Locations }, nil},
	Zone:     {"network zone", "locations", "Name a location in robotlb/lb-location", func(l Limits) Allowed { return l.Locations }, nil},
	Domain:   {"certificate domain", "domains", "Change robotlb/lb-certificate-domains", func(l Limits) Allowed { return l.CertificateDomains }, nil},
	Network:  {"network", "networks", "Change robotlb/lb-network", func(l Limits) Allowed { return l.Networks }, balancer.Project.NetworkID},
	Certificate: {"certificate", "certificates", "Change robotlb/lb-certificates", func(l Limits) Allowed { return l.Certificates },
		func(project balancer.Project, item string) int64 {
			certificate, _ := project.Certificate(item)
			return certificate.ID
		}},
	PrimaryIP: {"Primary IP", "Primary IPs", "Change robotlb/lb-primary-ip or spec.loadBalancerIP", func(l Limits) Allowed { return l.PrimaryIPs },
		func(project balancer.Project, item string) int64 {
			ip, _ := project.PrimaryIP(item)
			return ip.ID
		}},
}

// Judge returns the denial of one thing, or nil. This is the only place that decides it. The denial
// is the same for something that does not exist, so that it tells nothing of the project.
func (l Limits) Judge(ask Ask, project balancer.Project) error {
	if list, isListed := lists[ask.Kind]; isListed && !l.lists(list, ask, project) {
		return denied(list.singular+" "+notice.Quote(cmp.Or(ask.Value, ask.Name)), fmt.Sprintf("Allowed %s: %s", list.plural, list.allowed(l)), list.fix)
	}
	switch {
	case ask.Kind == Public && l.NoPublic:
		return denied("a public balancer", "Allowed: private-only ones", `Set robotlb/lb-public-interface: "false" and name a network in robotlb/lb-network`)
	case ask.Kind == Retain && l.NoRetain:
		return denied("a balancer to be kept after its Service, by the deletion policy retain or by delete protection", "Allowed: delete",
			`Set robotlb/deletion-policy: delete and robotlb/lb-delete-protection: "false"`)
	case ask.Kind == Protection && l.NoRetain:
		return denied("delete protection, which robotlb never turns off", "Allowed: none", "Run "+ask.Balancer.UnprotectCommand())
	case ask.Kind == Count && l.MaxBalancers != nil && ask.Number > *l.MaxBalancers:
		return denied(fmt.Sprintf("balancer number %d", ask.Number), fmt.Sprintf("Allowed: %d, counting retained, orphaned and ignored ones", *l.MaxBalancers),
			"Delete a Service of type LoadBalancer")
	}
	return nil
}

func (l Limits) lists(list listed, ask Ask, project balancer.Project) bool {
	switch allowed := list.allowed(l); {
	case !allowed.Limited:
		return true
	case ask.Kind == Domain:
		return l.AllowsDomain(ask.Value)
	case ask.Kind == Zone:
		// Hetzner may pick any location in the zone.
		return !slices.ContainsFunc(project.Locations, func(in balancer.Location) bool {
			return in.Zone == ask.Value && !allowed.Allows(in.Name, strconv.FormatInt(in.ID, 10))
		})
	case ask.ID == 0:
		return allowed.Allows(cmp.Or(ask.Name, ask.Value))
	case list.id == nil:
		return allowed.Allows(ask.Name, strconv.FormatInt(ask.ID, 10))
	default:
		return slices.ContainsFunc(allowed.Items, func(item string) bool { return list.id(project, item) == ask.ID })
	}
}

// JudgeGroup returns the denial of a cluster-wide group that the namespace's rule does not list, or nil.
func (l Limits) JudgeGroup(group balancer.Group) error {
	switch {
	case !group.IsClusterWide() || slices.Contains(l.SharedBalancers, group.Name):
		return nil
	case !l.Applies:
		return notice.Stop(notice.PolicyDenied,
			"Shared balancer %s is only for namespaces whose rule in the policy lists %q under sharedBalancers, and this one has no rule. "+
				"Ask an administrator, or leave out %q to share within the namespace.", group, group.Name, balancer.ClusterGroupPrefix)
	}
	return denied("shared balancer "+group.String(), "Allowed under sharedBalancers: "+cmp.Or(notice.List(l.SharedBalancers), "none"), "Change robotlb/shared-balancer")
}

func denied(what, allowed, fix string) error {
	return notice.Stop(notice.PolicyDenied, "The policy for this namespace does not allow %s. %s. %s, or ask an administrator.", what, allowed, fix)
}

// TypeHint completes the advice to use a larger type.
func (l Limits) TypeHint() string {
	if l.Types.Limited {
		return fmt.Sprintf(" The policy for this namespace allows these types: %s.", l.Types)
	}
	return ""
}
