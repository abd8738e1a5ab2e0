// Package hccm holds what robotlb does differently for a Service that it serves in place of Hetzner's
// cloud controller manager (HCCM), so that a takeover changes nothing. It does no I/O.
//
// HCCM's annotations are translated by the table annotation.Equivalents, and its label is read by package owner.
package hccm

import (
	"slices"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
)

// Settings are what only a Service that is served as HCCM would can ask for. With the zero value, no method changes anything.
type Settings struct {
	On bool
	// Name is from HCCM's annotation, which renames a live balancer too.
	Name string
	// PicksPrimaryIPs says that the Primary IPs come from HCCM's annotations, which mean nothing to a live balancer.
	PicksPrimaryIPs bool
	// NetworkUnset says that nothing names a network, or none.
	NetworkUnset bool
	// NeedsProviderID says to leave out the nodes that have none of Hetzner's.
	NeedsProviderID bool
	Certificate     Certificate
}

// CheckNetwork returns an error if HCCM would have detached the balancer, which may be nil. Its variable was probably not copied.
func (s Settings) CheckNetwork(b *balancer.Balancer) error {
	if !s.NetworkUnset || b == nil || b.Network == 0 {
		return nil
	}
	return notice.Stop(notice.ConflictingSettings,
		"The balancer is in a network, but HCLOUD_NETWORK is not set, so it stays as it is. "+
			"Set that variable on robotlb as it was on Hetzner's cloud controller manager, or detach the balancer with robotlb/lb-network: none.")
}

// NameFor returns the name that a balancer is to have.
func (s Settings) NameFor(b *balancer.Balancer, all []*balancer.Balancer, report *balancer.Report) string {
	switch {
	case s.Name == "" || s.Name == b.Name:
	case balancer.Named(all, s.Name) != nil:
		report.Warn(notice.NameTaken, "The balancer keeps the name %q, because another one is named %s. Choose another name, or rename that one.", b.Name, notice.Quote(s.Name))
	default:
		return s.Name
	}
	return b.Name
}

// Nodes leaves out the nodes that HCCM would, unless the balancer depends on such nodes. The matched ones were found
// among the cloud servers by their addresses.
func (s Settings) Nodes(nodes, matched []balancer.Node, b *balancer.Balancer, report *balancer.Report) []balancer.Node {
	if !s.NeedsProviderID {
		return nodes
	}
	matchedNames := balancer.Names(matched)
	lacksID := func(node balancer.Node) bool { return node.MayBeServer() || slices.Contains(matchedNames, node.Name) }
	with, without := slicex.Without(nodes, lacksID), slicex.Filter(nodes, lacksID)
	if len(with) == 0 || len(without) == 0 || slices.ContainsFunc(without, b.HasNode) {
		return nodes
	}
	report.Warn(notice.NodeWithoutAddress,
		"Some nodes are not targets, as with Hetzner's cloud controller manager, because they have no Hetzner provider ID: %s. To use them, set robotlb/node-selector.",
		notice.List(balancer.Names(without)))
	return with
}

// Marks returns what the labels are to record. HCCM removes any server target that is no node, and never resets a reverse DNS name.
func (s Settings) Marks(marks owner.Marks) owner.Marks {
	if s.On {
		marks.ServerTargets, marks.ReverseDNS = true, nil
	}
	return marks
}

// ChangesReverseDNS reports whether HCCM would replace a name, for which it needs no marker.
func (s Settings) ChangesReverseDNS(from, to string) bool {
	return s.On && to != "" && !strings.EqualFold(strings.TrimSuffix(from, "."), to)
}

// KeepsTargetCount reports whether the balancer keeps as many targets as it has. HCCM counts a
// label selector as one target, and what Hetzner has taken from it must stay.
func (s Settings) KeepsTargetCount() bool { return s.On }
