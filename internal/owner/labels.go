package owner

import (
	"k8s.io/apimachinery/pkg/api/validate/content"

	"robotlb/internal/balancer"
)

// The labels that record ownership. They outlive every release of robotlb, so
// their keys and meanings never change.
const (
	// LabelServiceUID names the owner. Setting it by hand hands a balancer over.
	LabelServiceUID = balancer.LabelPrefix + "service-uid"
	// LabelClaimedUID repeats the UID as robotlb wrote it. Where the two
	// differ, somebody has handed the balancer over and the rest is stale.
	LabelClaimedUID  = balancer.LabelPrefix + "claimed-uid"
	LabelClusterID   = balancer.LabelPrefix + "cluster-id"
	LabelClusterName = balancer.LabelPrefix + "cluster-name"
	LabelNamespace   = balancer.LabelPrefix + "service-namespace"
	LabelName        = balancer.LabelPrefix + "service-name"
	// LabelClass is the Service's loadBalancerClass, absent for none.
	LabelClass = balancer.LabelPrefix + "class"
	// LabelRetained replaces both UIDs on a balancer that outlived its Service.
	LabelRetained = balancer.LabelPrefix + "retained"
	// LabelHandOver numbers the hand-overs to one Service. The balancer with the highest is served.
	LabelHandOver = balancer.LabelPrefix + "hand-over"
	// LabelReplaces holds the ID of the balancer that the Service had handed over when this one was created.
	LabelReplaces = balancer.LabelPrefix + "replaces"
	// LabelBalancerID ties a managed certificate to its balancer.
	LabelBalancerID = balancer.LabelPrefix + "balancer-id"
	// LabelAsHCCM marks a balancer whose Service is served as HCCM would.
	LabelAsHCCM = balancer.LabelPrefix + "as-hccm"
	// LabelHCCM is the only label of hcloud-cloud-controller-manager (HCCM). It holds the Service's UID.
	LabelHCCM = "hcloud-ccm/service-uid"
)

// Marker labels record which optional parts of a balancer robotlb created, so that it can remove
// those when their annotation is removed, and leave manually added ones alone.
const (
	MarkerServerTargets = balancer.LabelPrefix + "server-targets"
	MarkerCertificates  = balancer.LabelPrefix + "certificates"
	// MarkerPrivateByDefault tells a balancer that follows a namespace's private default from one that was public before it.
	MarkerPrivateByDefault = balancer.LabelPrefix + "private-by-default"

	markerLabelPrefix      = balancer.LabelPrefix + "label-"
	markerReverseDNSPrefix = balancer.LabelPrefix + "rdns-"
	marked                 = "true"
)

// MarkerReverseDNS marks a reverse DNS name as set by robotlb.
func MarkerReverseDNS(name string) string { return markerReverseDNSPrefix + balancer.Digest(name) }

func markerLabel(key string) string { return markerLabelPrefix + balancer.Digest(key) }

// classLabel makes a class fit a label value, which allows no slash.
func classLabel(class string) string {
	if len(content.IsLabelValue(class)) == 0 {
		return class
	}
	return balancer.Digest(class)
}
