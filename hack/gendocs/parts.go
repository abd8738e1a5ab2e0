package main

import (
	"slices"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
)

// part is what a broken value holds, and the annotations that govern it.
type part struct {
	part  balancer.Parts
	Stays string
	Keys  []string
}

func parts() []part {
	all := []part{
		{part: balancer.PartType, Stays: "The type"},
		{part: balancer.PartAlgorithm, Stays: "The algorithm"},
		{part: balancer.PartLabels, Stays: "The extra labels"},
		{part: balancer.PartNetwork, Stays: "The network and the private address"},
		{part: balancer.PartTargetAddresses, Stays: "Whether the targets are private or public"},
		{part: balancer.PartPublicInterface, Stays: "The public interface; a public balancer opens no new port and keeps its listeners' protocols"},
		{part: balancer.PartReverseDNS, Stays: "The reverse DNS names"},
		{part: balancer.PartProtection, Stays: "The delete protection"},
		{part: balancer.PartTargets, Stays: "The targets"},
		{part: balancer.PartStandby | balancer.PartCheckTiming | balancer.PartCheckRequest, Stays: "The health checks, and whether nodes without a Pod stay targets"},
		{part: balancer.PartPublished, Stays: "Which addresses, or which hostname, the status shows"},
		{part: balancer.PartIPMode, Stays: "`ipMode`"},
		{part: balancer.PartProtocol, Stays: "The listener's protocol, certificates, redirect and sessions; a private-only balancer stays private, and no managed certificate is deleted"},
		{part: balancer.PartProxyProtocol, Stays: "The listener's PROXY protocol"},
		{part: balancer.PartSessions, Stays: "The listener's sessions and idle timeout; a `tcp` listener stays `tcp`"},
		{part: balancer.PartCheckTiming, Stays: "The health check's interval, timeout and retries"},
		{part: balancer.PartCheckRequest, Stays: "What the health check sends, and to which port"},
		{part: balancer.PartCreation, Stays: "Nothing: they matter only for a new balancer"},
		{part: balancer.NoPart, Stays: "Nothing: they count as described above, or else as `false`"},
	}
	for _, key := range annotation.Table {
		i := slices.IndexFunc(all, func(p part) bool { return p.part == key.Part })
		all[i].Keys = append(all[i].Keys, key.Name.Key())
	}
	return all
}
