package resolve

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/sharing"
	"robotlb/internal/slicex"
)

// keepWide gives the kept parts of the balancer as a whole the values that it has. The network is for keepConnectivity.
func keepWide(s sharing.Settings, b *balancer.Balancer) sharing.Settings {
	kept := s.Kept.All()
	balancer.Keep(kept, balancer.PartType, &s.Type, b.Type.Name)
	balancer.Keep(kept, balancer.PartAlgorithm, &s.Algorithm, b.Algorithm)
	// These only ever ask for a change, so the zero value keeps what there is.
	balancer.Keep(kept, balancer.PartCreation, &s.LocationRequested, false)
	balancer.Keep(kept, balancer.PartCreation, &s.PrimaryIPs, nil)
	balancer.Keep(kept, balancer.PartCreation, &s.HCCM.Name, "")
	balancer.Keep(kept, balancer.PartProtection, &s.Protect, false)
	balancer.Keep(kept, balancer.PartProtection, &s.Unprotect, false)
	balancer.Keep(kept, balancer.PartReverseDNS, &s.ReverseDNS, balancer.ReverseDNS{})
	return s
}

// keepConnectivity keeps the network, the public interface and the kind of target where one cannot change without another.
func keepConnectivity(in input, l *layout) {
	b, asksPublic, kept := in.Record.Balancer, l.Public, &l.Kept
	if !b.Public && slices.ContainsFunc(l.ports, func(port sharing.Port) bool { return keepsProtocol(port, b) }) {
		// That listener may be meant to get TLS, or to close, before the internet can reach it.
		kept.Invalid |= balancer.PartPublicInterface
	}
	balancer.Keep(kept.All(), balancer.PartPublicInterface, &l.Public, b.Public)
	if kept.All().Has(balancer.PartTargetAddresses) && l.attachment != nil && b.Network != 0 {
		// A move goes over public targets, after which nothing would tell which kind the balancer had.
		kept.Invalid |= balancer.PartNetwork
	}
	inNetwork := l.attachment != nil
	if balancer.Keep(kept.All(), balancer.PartNetwork, &inNetwork, b.Network != 0); !l.Public && !inNetwork {
		// A private-only balancer needs a network.
		kept.Invalid |= balancer.PartNetwork | balancer.PartPublicInterface
		l.Public = b.Public
	}
	if l.Public && !asksPublic {
		// The spec of a private-only balancer has no reverse DNS name, whatever the Service says.
		kept.Invalid |= balancer.PartReverseDNS
	}
	if kept.All().Has(balancer.PartNetwork) {
		keepNetwork(in, l)
	}
	hasPrivateTargets := slices.ContainsFunc(b.Targets, func(t balancer.Target) bool { return t.Private() && t.IsNode() })
	balancer.Keep(kept.All(), balancer.PartTargetAddresses, &l.PublicTargets, b.Public && !hasPrivateTargets)
	l.PublicTargets = l.PublicTargets && l.Public
}

func keepNetwork(in input, l *layout) {
	var listed bool
	if l.attachment, listed = l.PresentAttachment(in.Record.Balancer, in.Project); !listed {
		l.Kept.Invalid |= balancer.PartTargets
	}
	// The limits are the source's, and no other member may learn of them.
	if l.attachment != nil && l.Source.Key == in.Self.Key {
		_ = l.judge(l.Limits, in.Project, askFor(l.attachment.Network), true)
	}
}

// keepsProtocol reports whether the port has a listener that cannot get the protocol asked for.
func keepsProtocol(port sharing.Port, b *balancer.Balancer) bool {
	current, open := b.Listener(port.Port)
	return open && port.InvalidParts(current).Has(balancer.PartProtocol)
}

// keepPorts gives the invalid parts of each port the values of its listener. A port that has no
// listener has no such values, and stays closed. Wide are the invalid parts of the balancer as a whole.
func keepPorts(f *findings, ports []sharing.Port, has sharing.Holding, wide balancer.Parts) []sharing.Port {
	var kept []sharing.Port
	for _, port := range ports {
		invalid := &port.Kept.Invalid
		if has.Public && wide.Has(balancer.PartPublicInterface) {
			// The Service may be meant to be private, so no port opens and none loses its TLS.
			*invalid |= balancer.PartProtocol
		}
		current, open := balancer.OnPort(has.Listeners, port.Port)
		if !open && *invalid != balancer.NoPart {
			f.keepsCertificates = f.keepsCertificates || invalid.Has(balancer.PartProtocol) || len(port.Domains) > 0
			continue
		}
		if *invalid = port.InvalidParts(current); invalid.Has(balancer.PartProtocol) {
			port.Domains, f.keepsCertificates = nil, true
		}
		port.Listener = port.Keeping(*invalid, current)
		kept = append(kept, port)
	}
	// Only one listener can have the redirect, and one that keeps its protocol does not give it up.
	keepsRedirect := func(port sharing.Port) bool {
		return port.Kept.Invalid.Has(balancer.PartProtocol) && port.HTTP.Redirect
	}
	if !slices.ContainsFunc(kept, keepsRedirect) {
		return kept
	}
	return slicex.Map(kept, func(port sharing.Port) sharing.Port {
		port.HTTP.Redirect = keepsRedirect(port)
		return port
	})
}
