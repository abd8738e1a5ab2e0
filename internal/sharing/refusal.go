package sharing

import (
	"cmp"
	"fmt"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/policy"
)

// Terms are what a member has to accept of the balancer.
type Terms struct {
	// Public says that it would be reachable from the internet.
	Public bool
	// Network is the one from which a member with source ranges would be reachable on a private shared balancer, or nil.
	Network *balancer.Network
	// Refusal is set if the member asks for something else, or the policy keeps it out.
	Refusal error
}

// TermsFor compares what a member asks of the public interface and the network with what the balancer has and is to have.
func TermsFor(g *Group, s Settings, m desired.Member, reads *plan.Reads) Terms {
	terms, b := Terms{Public: s.Public}, g.Record.Balancer
	if !g.IsShared() {
		return terms
	}
	// While the addresses change, only the members that they change for are on the balancer.
	mustAcceptCurrentAddresses := b != nil && m.Key != s.Source.Key && len(g.listenersOf(m)) == 0
	terms.Public = s.Public || mustAcceptCurrentAddresses && b.Public
	switch {
	case g.AreGuests():
		terms.Refusal = refuseGuest(g, m)
	case terms.Public && !m.Spec.Public:
		terms.Refusal = refusal(g, m, "is private-only", "public", `set robotlb/lb-public-interface: "true"`, `robotlb/lb-public-interface: "false"`)
	default:
		terms.Refusal = refuseNetwork(g, s, m, mustAcceptCurrentAddresses, reads)
	}
	if terms.Refusal = cmp.Or(m.Denial, terms.Refusal); terms.Refusal == nil && !terms.Public && m.Spec.RestrictsSources {
		reads.Needs(plan.Networks)
		terms.Network = networkOf(g, s)
	}
	return terms
}

func networkOf(g *Group, s Settings) *balancer.Network {
	network, found := g.Project.Network(s.Network)
	if b := g.Record.Balancer; b != nil && b.Network != 0 {
		network, found = g.Project.NetworkByID(b.Network)
	}
	if !found {
		return nil
	}
	return &network
}

func refuseNetwork(g *Group, s Settings, m desired.Member, mustAcceptCurrentAddresses bool, reads *plan.Reads) error {
	if m.Spec.Network == "" || m.Spec.Kept.Invalid.Has(balancer.PartNetwork) || len(g.listenersOf(m)) > 0 && !m.Annotated.Has(balancer.PartNetwork) {
		return nil
	}
	reads.Needs(plan.Networks)
	asked, wanted, kept := g.Project.NetworkID(m.Spec.Network), g.Project.NetworkID(s.Network), s.Kept.Shared.Has(balancer.PartNetwork)
	if b := g.Record.Balancer; kept || mustAcceptCurrentAddresses && b.Network != 0 {
		wanted = b.Network
	}
	// The source hears from its own plan that its network does not exist.
	if asked == wanted && (asked != 0 || m.Key == s.Source.Key && !kept) {
		return nil
	}
	reads.NeedsFresh(plan.Networks)
	has, fix := describeNetwork(g, wanted, m)
	return refusal(g, m, "asks for network "+notice.Quote(m.Spec.Network), has, fix, "the same robotlb/lb-network")
}

func describeNetwork(g *Group, id int64, reader desired.Member) (has, fix string) {
	network, listed := g.Project.NetworkByID(id)
	switch {
	case id == 0:
		return "in no network", "set robotlb/lb-network: none"
	case !listed || reader.Spec.Limits.Judge(policy.Ask{Kind: policy.Network, Name: network.Name, ID: id}, g.Project) != nil:
		return "in another network", "set robotlb/lb-network: none"
	}
	return fmt.Sprintf("in network %q", network.Name), "name that network in robotlb/lb-network"
}

func refusal(g *Group, m desired.Member, asks, has, fix, onAll string) error {
	if !g.HoldsPort(m) {
		return notice.Stop(notice.SharingRefused, "The Service %s, but shared balancer %s is %s, so it gets no listener there. Give robotlb/shared-balancer another name or, to accept that, %s.",
			asks, g.Name, has, fix)
	}
	effect := "This one's open ports are still reachable there, and it gets no new ones."
	if m.Spec.ForbidsPublic() && g.Record.Balancer.Public {
		effect = "This one's ports are closed, and are kept for it."
	}
	return notice.Stop(notice.SharingRefused,
		"The Service %s, but shared balancer %s stays %s for its other Services. %s "+
			"Set %s on all of them, or move this one to another balancer with robotlb/shared-balancer and robotlb/allow-address-change.", asks, g.Name, has, effect, onAll)
}

// FirstNetwork returns the ID of the network that a member names while it has no listener on a shared balancer. Otherwise it returns 0.
func FirstNetwork(g *Group) int64 {
	if !g.IsShared() || g.Self.Spec.Network == "" || len(g.listenersOf(g.Self)) > 0 {
		return 0
	}
	return g.Project.NetworkID(g.Self.Spec.Network)
}
