package plan

import "robotlb/internal/balancer"

// NetworkID returns the ID of the network that a plan would take for a name or an ID, or 0 for none.
func NetworkID(networks []balancer.Network, reference string) int64 {
	network, _ := find(networks, reference, identifyNetwork)
	return network.ID
}
