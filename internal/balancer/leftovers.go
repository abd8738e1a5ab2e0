package balancer

// Leftovers are a cluster's balancers that serve no Service and are still billed.
type Leftovers struct {
	// Retained were kept on purpose.
	Retained []*Balancer
	// Orphans lost their Service without robotlb's clean-up.
	Orphans []*Balancer
}

// FindLeftovers returns the cluster's balancers, but for those in use.
func FindLeftovers(all []*Balancer, cluster Cluster, inUse func(*Balancer) bool) Leftovers {
	var leftovers Leftovers
	for _, b := range all {
		switch {
		case inUse(b):
		case b.Retained() && (b.InCluster(cluster) || Owner{Cluster: cluster}.sharesClusterName(b)):
			leftovers.Retained = append(leftovers.Retained, b)
		// One that was handed over may belong to a Service of any cluster.
		case b.InCluster(cluster) && !b.HandedOver():
			leftovers.Orphans = append(leftovers.Orphans, b)
		}
	}
	return leftovers
}
