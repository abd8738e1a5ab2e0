package owner

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// Marks are what labels record beside the owner. A marker is written before the thing that it stands for is made.
type Marks struct {
	// Extra are the user's labels. With KeepsExtra, they stay as they are.
	Extra      balancer.Labels
	KeepsExtra bool

	// ServerTargets, Certificates and ReverseDNS only add markers. Markers lists those that may go again.
	ServerTargets, Certificates bool
	ReverseDNS                  []string
	PrivateByDefault            bool
}

// Converted returns the labels that give the balancer to the record's owner, from a Service or a group that uses it already.
func Converted(r Record) balancer.Labels { return claimed(r.labels, r.Owner) }

// Claimed returns the balancer's labels with the owner's written over any earlier owner's.
func Claimed(r Record) balancer.Labels { return numberHandOver(r, Converted(r)) }

// Adopts reports whether Claimed gives the balancer an owner that it has not had.
func Adopts(r Record) bool {
	return r.labels[LabelClaimedUID] != r.Owner.UID || r.labels[LabelServiceUID] != r.Owner.UID
}

// Released returns the labels of a balancer that is retained for the next owner of the same namespace and name.
func Released(r Record) balancer.Labels {
	labels := Claimed(r)
	delete(labels, LabelServiceUID)
	delete(labels, LabelClaimedUID)
	delete(labels, LabelClass)
	dropMembers(labels)
	mark(labels, LabelRetained, true)
	return labels
}

// Marked returns the labels of a balancer that is served. All are the project's balancers.
func Marked(r Record, marks Marks, all []*balancer.Balancer) balancer.Labels {
	labels := Claimed(r)
	if !marks.KeepsExtra {
		labels = withExtra(labels, marks.Extra)
	}
	mark(labels, MarkerPrivateByDefault, marks.PrivateByDefault)
	mark(labels, MarkerServerTargets, marks.ServerTargets || labels.Has(MarkerServerTargets))
	mark(labels, MarkerCertificates, marks.Certificates || labels.Has(MarkerCertificates))
	for _, name := range marks.ReverseDNS {
		if name != "" {
			labels[MarkerReverseDNS(name)] = marked
		}
	}
	// A new balancer notes one that was the Service's, and is handed over but not claimed.
	for _, b := range all {
		if r.Balancer == nil && HandedOver(b) && b.Labels[LabelClaimedUID] == r.Owner.UID {
			labels[LabelReplaces] = strconv.FormatInt(b.ID, 10)
		}
	}
	return labels
}

// Unwanted says what the owner no longer asks for.
type Unwanted struct {
	Certificates bool
	// ReverseDNS is for all names but the WantedNames.
	ReverseDNS  bool
	WantedNames []string
	Ports       []int
}

// Markers lists the labels that may go once the unwanted things have. The marker for server targets
// never does: an action from before a restart may still be adding such a target, which without
// the marker would look manually added and never be removed.
func Markers(r Record, unwanted Unwanted) []balancer.Marker {
	if !r.MayLabel {
		return nil
	}
	var markers []balancer.Marker
	if unwanted.Certificates {
		markers = append(markers, balancer.Marker{Key: MarkerCertificates, Part: balancer.PartCertificates})
	}
	for _, port := range unwanted.Ports {
		markers = append(markers, balancer.Marker{Key: portLabel(port), Part: balancer.PartListener, Port: port})
	}
	var present []string
	if b := r.Balancer; b != nil {
		present = []string{b.IPv4.ReverseDNS, b.IPv6.ReverseDNS}
	}
	for key := range r.labels {
		isFor := func(name string) bool { return MarkerReverseDNS(name) == key }
		if unwanted.ReverseDNS && strings.HasPrefix(key, markerReverseDNSPrefix) && !slices.ContainsFunc(unwanted.WantedNames, isFor) {
			name, _ := slicex.Find(present, isFor)
			markers = append(markers, balancer.Marker{Key: key, Part: balancer.PartReverseDNS, Name: name})
		}
	}
	return markers
}

// Confidential lists the keys whose values must not go into one Service's events, because they name Services of other namespaces.
func Confidential(r Record, next balancer.Labels) []string {
	if !GroupOf(&balancer.Balancer{Labels: r.labels}).IsClusterWide() {
		return nil
	}
	return slicex.Filter(slices.AppendSeq(slices.Collect(maps.Keys(r.labels)), maps.Keys(next)), namesMember)
}

// mark sets or clears a marker.
func mark(l balancer.Labels, marker string, on bool) {
	if on {
		l[marker] = marked
	} else {
		delete(l, marker)
	}
}

// claimed returns the labels with the owner's written over any earlier owner's.
func claimed(l balancer.Labels, owner Owner) balancer.Labels {
	labels := balancer.Labels{}
	maps.Copy(labels, l)
	delete(labels, LabelRetained)
	delete(labels, LabelClusterName)
	delete(labels, LabelClass)
	labels[LabelServiceUID] = owner.UID
	labels[LabelClaimedUID] = owner.UID
	if !owner.Shared || !owner.namedIn(l) {
		dropMembers(labels)
	}
	writeName(labels, owner)
	if owner.Cluster.Name != "" {
		labels[LabelClusterName] = owner.Cluster.Name
	}
	if owner.Class != "" {
		labels[LabelClass] = classLabel(owner.Class)
	}
	// HCCM's server targets would go on leading to the previous owner.
	mark(labels, MarkerServerTargets, labels.Has(MarkerServerTargets) || labels.Has(LabelHCCM) && labels[LabelHCCM] != owner.UID && l.Has(LabelServiceUID) && !l.Has(LabelClusterID))
	switch {
	case owner.AsHCCM:
		labels[LabelHCCM] = owner.UID
	case labels.Has(LabelAsHCCM) || labels[LabelHCCM] != owner.UID:
		// HCCM would delete the balancer with the Service that its label names.
		delete(labels, LabelHCCM)
	}
	mark(labels, LabelAsHCCM, owner.AsHCCM)
	return labels
}

// writeName writes the labels that tell the owner also once it has another UID.
func writeName(l balancer.Labels, owner Owner) {
	for _, key := range []string{LabelNamespace, LabelName, LabelShared} {
		delete(l, key)
	}
	l[LabelClusterID], l[owner.nameLabel()] = owner.Cluster.ID, owner.Name
	if owner.Namespace != "" {
		l[LabelNamespace] = owner.Namespace
	}
}

// withExtra returns the labels with the user's extra labels added, and without extra labels that
// robotlb added earlier and that are no longer desired.
func withExtra(l balancer.Labels, extra balancer.Labels) balancer.Labels {
	labels := balancer.Labels{}
	for key, value := range l {
		ours := !strings.HasPrefix(key, balancer.LabelPrefix) && l.Has(markerLabel(key))
		if !ours && !strings.HasPrefix(key, markerLabelPrefix) {
			labels[key] = value
		}
	}
	for key, value := range extra {
		labels[key] = value
		mark(labels, markerLabel(key), true)
	}
	return labels
}
