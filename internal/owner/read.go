package owner

import (
	"fmt"

	"robotlb/internal/balancer"
)

// InCluster reports whether robotlb labelled the balancer in this cluster.
func InCluster(b *balancer.Balancer, cluster Cluster) bool {
	return cluster.ID != "" && b.Labels[LabelClusterID] == cluster.ID && !passedOnByHCCM(b)
}

// Retained reports whether the balancer was kept after its Service was deleted, and has no new owner yet.
func Retained(b *balancer.Balancer) bool {
	return b.Labels.Has(LabelRetained) && !b.Labels.Has(LabelServiceUID) && !passedOnByHCCM(b)
}

// unlabelled reports whether the balancer has no labels of robotlb's that still count.
func unlabelled(b *balancer.Balancer) bool {
	return !b.Labels.Has(LabelServiceUID) && !b.Labels.Has(LabelClusterID) || passedOnByHCCM(b)
}

// ServedUnder reports whether the balancer was last reconciled for a Service of this class. The
// Rust robotlb recorded no class, and served Services with no class or with the class robotlb.
func ServedUnder(b *balancer.Balancer, class string) bool {
	if !b.Labels.Has(LabelClusterID) {
		return class == "" || class == "robotlb"
	}
	return b.Labels[LabelClass] == classLabel(class)
}

// ServiceUID returns the UID of the Service that the balancer is labelled for, by robotlb or else by HCCM.
func ServiceUID(b *balancer.Balancer) string {
	if unlabelled(b) {
		return b.Labels[LabelHCCM]
	}
	return b.Labels[LabelServiceUID]
}

// LeftIn reports whether the balancer was last served in a namespace of the cluster, or is retained for one.
func LeftIn(b *balancer.Balancer, cluster Cluster, namespace string) bool {
	inCluster := InCluster(b, cluster) || Retained(b) && Owner{Cluster: cluster}.sharesClusterName(b)
	return inCluster && !HandedOver(b) && b.Labels[LabelNamespace] == namespace
}

// LastOwner describes the Service or the group for which robotlb last labelled the balancer.
func LastOwner(b *balancer.Balancer) string {
	switch group := GroupOf(b); {
	case group.IsZero():
		return "Service " + LabelledFor(b).String()
	case group.IsClusterWide():
		return "the Services that share " + group.String()
	default:
		return "the Services that share " + group.String() + " in namespace " + group.Namespace
	}
}

// LabelledFor returns the key of the Service for which robotlb last labelled the balancer.
func LabelledFor(b *balancer.Balancer) balancer.Key {
	return balancer.Key{Namespace: b.Labels[LabelNamespace], Name: b.Labels[LabelName]}
}

// HasOwner reports whether a Service or a group is named by its UID in robotlb's label.
func HasOwner(b *balancer.Balancer) bool { return b.Labels.Has(LabelServiceUID) }

// HasHCCMLabel reports whether HCCM has used the balancer, or robotlb in its place.
func HasHCCMLabel(b *balancer.Balancer) bool { return b.Labels.Has(LabelHCCM) }

// ServedAsHCCM reports whether robotlb last served the balancer as HCCM would.
func ServedAsHCCM(b *balancer.Balancer) bool { return b.Labels.Has(LabelAsHCCM) }

// StopServingAsHCCMCommand is the command that makes ServedAsHCCM false.
func StopServingAsHCCMCommand(b *balancer.Balancer) string {
	return fmt.Sprintf("hcloud load-balancer remove-label %d %s", b.ID, LabelAsHCCM)
}

// PrivateByDefault reports whether the balancer follows a namespace's private default, and was not public before that.
func PrivateByDefault(b *balancer.Balancer) bool { return b.Labels.Has(MarkerPrivateByDefault) }

// HasAddedServers reports whether robotlb has ever added a server target to the balancer.
func HasAddedServers(b *balancer.Balancer) bool { return b.Labels.Has(MarkerServerTargets) }

// HasOrderedCertificates reports whether robotlb may have ordered a managed certificate for the balancer.
func HasOrderedCertificates(b *balancer.Balancer) bool { return b.Labels.Has(MarkerCertificates) }
