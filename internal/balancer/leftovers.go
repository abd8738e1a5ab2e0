package balancer

// Leftovers are a cluster's balancers that serve no Service and are still billed.
type Leftovers struct {
	// Retained were kept on purpose.
	Retained []*Balancer
	// Orphans lost their Service without robotlb's clean-up.
	Orphans []*Balancer
}

// OrphanListener is a listener of an orphan that forwards to a nodePort of another Service.
type OrphanListener struct {
	Balancer *Balancer
	Listener Listener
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

// MayBeServedWith reports whether an orphan is meant to forward to this LoadBalancer Service: HCCM has
// taken the orphan for it, or it is the orphan's Service, restored, which the class settings leave out.
func (id Identity) MayBeServedWith(orphan *Balancer) bool {
	return id.isHCCMs(orphan) && id.hccmFinds(orphan) || id.Owner.namedIn(orphan.Labels) && orphan.ServedUnder(id.Owner.Class)
}
