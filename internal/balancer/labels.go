package balancer

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
)

// Labels are the labels of a Hetzner resource.
type Labels map[string]string

// LabelPrefix starts the key of every label that robotlb keeps for itself.
const LabelPrefix = "robotlb/"

// The labels that record ownership. They outlive every release of robotlb, so
// their keys and meanings never change.
const (
	// LabelServiceUID names the owner. Setting it by hand hands a balancer over.
	LabelServiceUID = LabelPrefix + "service-uid"
	// LabelClaimedUID repeats the UID as robotlb wrote it. Where the two
	// differ, somebody has handed the balancer over and the rest is stale.
	LabelClaimedUID  = LabelPrefix + "claimed-uid"
	LabelClusterID   = LabelPrefix + "cluster-id"
	LabelClusterName = LabelPrefix + "cluster-name"
	LabelNamespace   = LabelPrefix + "service-namespace"
	LabelName        = LabelPrefix + "service-name"
	// LabelClass is the Service's loadBalancerClass, absent for none.
	LabelClass = LabelPrefix + "class"
	// LabelRetained replaces both UIDs on a balancer that outlived its Service.
	LabelRetained = LabelPrefix + "retained"
	// LabelHandOver numbers the hand-overs to one Service. The balancer with the highest is served.
	LabelHandOver = LabelPrefix + "hand-over"
	// LabelReplaces holds the ID of the balancer that the Service had handed over when this one was created.
	LabelReplaces = LabelPrefix + "replaces"
	// LabelBalancerID ties a managed certificate to its balancer.
	LabelBalancerID = LabelPrefix + "balancer-id"
	// LabelAsHCCM marks a balancer whose Service is served as HCCM would.
	LabelAsHCCM = LabelPrefix + "as-hccm"
	// LabelHCCM is the only label of hcloud-cloud-controller-manager (HCCM). It holds the Service's UID.
	LabelHCCM = "hcloud-ccm/service-uid"
)

// Marker labels record which optional parts of a balancer robotlb created, so that it can remove
// those when their annotation is removed, and leave manually added ones alone.
const (
	MarkerServerTargets = LabelPrefix + "server-targets"
	MarkerCertificates  = LabelPrefix + "certificates"
	// MarkerPrivateByDefault tells a balancer that follows a namespace's private default from one that was public before it.
	MarkerPrivateByDefault = LabelPrefix + "private-by-default"

	markerLabelPrefix      = LabelPrefix + "label-"
	markerReverseDNSPrefix = LabelPrefix + "rdns-"
	marked                 = "true"
)

// MarkerReverseDNS marks a reverse DNS name as set by robotlb.
func MarkerReverseDNS(name string) string { return markerReverseDNSPrefix + Digest(name) }

func markerLabel(key string) string { return markerLabelPrefix + Digest(key) }

// Digest returns a short, stable hash of text that does not fit in a label.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

// Has reports whether the key is present.
func (l Labels) Has(key string) bool {
	_, ok := l[key]
	return ok
}

// Mark sets or clears a marker.
func (l Labels) Mark(marker string, on bool) {
	if on {
		l[marker] = marked
	} else {
		delete(l, marker)
	}
}

// KeepReverseDNSMarkers clears the markers of all names but the given ones.
func (l Labels) KeepReverseDNSMarkers(names ...string) {
	maps.DeleteFunc(l, func(key, _ string) bool {
		return strings.HasPrefix(key, markerReverseDNSPrefix) &&
			!slices.ContainsFunc(names, func(name string) bool { return MarkerReverseDNS(name) == key })
	})
}

// Claimed returns the labels with the owner's written over any earlier owner's.
func (l Labels) Claimed(owner Owner) Labels {
	labels := Labels{}
	maps.Copy(labels, l)
	delete(labels, LabelRetained)
	delete(labels, LabelClusterName)
	delete(labels, LabelClass)
	labels[LabelServiceUID] = owner.UID
	labels[LabelClaimedUID] = owner.UID
	if !owner.Shared || !owner.namedIn(l) {
		labels.dropMembers()
	}
	labels.name(owner)
	if owner.Cluster.Name != "" {
		labels[LabelClusterName] = owner.Cluster.Name
	}
	if owner.Class != "" {
		labels[LabelClass] = classLabel(owner.Class)
	}
	switch {
	case owner.AsHCCM:
		labels[LabelHCCM] = owner.UID
	case labels.Has(LabelAsHCCM):
		delete(labels, LabelHCCM)
	}
	labels.Mark(LabelAsHCCM, owner.AsHCCM)
	return labels
}

// name writes the labels that tell the owner also once it has another UID.
func (l Labels) name(owner Owner) {
	for _, key := range []string{LabelNamespace, LabelName, LabelShared} {
		delete(l, key)
	}
	l[LabelClusterID], l[owner.nameLabel()] = owner.Cluster.ID, owner.Name
	if owner.Namespace != "" {
		l[LabelNamespace] = owner.Namespace
	}
}

// Retained returns the labels of a balancer that is kept for the next Service with the owner's
// namespace and name.
func (l Labels) Retained(owner Owner) Labels {
	labels := l.Claimed(owner)
	delete(labels, LabelServiceUID)
	delete(labels, LabelClaimedUID)
	delete(labels, LabelClass)
	labels.dropMembers()
	labels.Mark(LabelRetained, true)
	return labels
}

// WithExtra returns the labels with the user's extra labels added, and without extra labels that
// robotlb added earlier and that are no longer desired.
func (l Labels) WithExtra(extra Labels) Labels {
	labels := Labels{}
	for key, value := range l {
		ours := !strings.HasPrefix(key, LabelPrefix) && l.Has(markerLabel(key))
		if !ours && !strings.HasPrefix(key, markerLabelPrefix) {
			labels[key] = value
		}
	}
	for key, value := range extra {
		labels[key] = value
		labels.Mark(markerLabel(key), true)
	}
	return labels
}

// CertificateLabels are the labels of a managed certificate.
func CertificateLabels(owner Owner, balancerID int64) Labels {
	labels := Labels{LabelBalancerID: strconv.FormatInt(balancerID, 10)}
	labels.name(owner)
	return labels
}

// classLabel makes a class fit a label value, which allows no slash.
func classLabel(class string) string {
	if len(content.IsLabelValue(class)) == 0 {
		return class
	}
	return Digest(class)
}
