package owner

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// OfGroup returns the owner of a group's balancer. Its UID is derived, so it is the same whichever members exist.
func OfGroup(g balancer.Group, cluster Cluster) Owner {
	return Owner{Cluster: cluster, Namespace: g.Namespace, Name: g.Name, UID: "shared-" + longDigest(cluster.ID+"/"+g.Namespace+"/"+g.Name), Shared: true, Guests: g.Guests, Host: g.Host}
}

// longDigest is long enough that no tenant can find another text with the same hash.
func longDigest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:20])
}

// Holder stands for a member in the labels of a shared balancer. It is made of the Service's
// namespace and name and not of its UID, so that it still fits after a restore.
type Holder string

const maxLabelValue = 63

// HolderFor returns the Service's name in labels. Neither part can have a dot, and a digest has none.
func HolderFor(k balancer.Key) Holder {
	name := k.Namespace + "." + k.Name
	if len(name) > maxLabelValue {
		return Holder(longDigest(name))
	}
	return Holder(name)
}

// The labels of a shared balancer. Like those for ownership, they never change their meaning.
const (
	// LabelShared has the group's name, in place of LabelName. A cluster-wide group has no LabelNamespace.
	LabelShared = balancer.LabelPrefix + "shared-balancer"
	// LabelSettingsFrom names the member whose balancer-wide settings apply.
	LabelSettingsFrom = balancer.LabelPrefix + "settings-from"
	// MarkerSettingsInherited says that this member is not the founder, so that only its annotations count and not its defaults.
	MarkerSettingsInherited = balancer.LabelPrefix + "settings-inherited"
	// MarkerPublicTargets keeps robotlb/lb-private-targets: "false" in force once the founder has left.
	// The targets cannot show that, because a move to another network goes over public ones too.
	MarkerPublicTargets = balancer.LabelPrefix + "public-targets"
	// LabelRetainFor names a member, present or past, that has asked for the balancer to be retained.
	LabelRetainFor = balancer.LabelPrefix + "retain-for"
	// labelPortPrefix is followed by a port number, and names the member that holds the port.
	labelPortPrefix = balancer.LabelPrefix + "port-"
)

// Membership is who holds what on a shared balancer.
type Membership struct {
	Ports map[int]Holder
	// The others have the values of LabelSettingsFrom, LabelRetainFor, MarkerSettingsInherited and MarkerPublicTargets.
	SettingsFrom, RetainFor  Holder
	Inherited, PublicTargets bool
}

// MembershipIn reads the labels of a shared balancer.
func MembershipIn(l balancer.Labels) Membership {
	m := Membership{
		Ports: map[int]Holder{}, SettingsFrom: Holder(l[LabelSettingsFrom]), RetainFor: Holder(l[LabelRetainFor]),
		Inherited: l.Has(MarkerSettingsInherited), PublicTargets: l.Has(MarkerPublicTargets),
	}
	for key, value := range l {
		if text, isPort := strings.CutPrefix(key, labelPortPrefix); isPort {
			if port, err := strconv.Atoi(text); err == nil {
				m.Ports[port] = Holder(value)
			}
		}
	}
	return m
}

// MembershipOf reads a balancer's labels.
func MembershipOf(b *balancer.Balancer) Membership { return MembershipIn(b.Labels) }

// Members lists, sorted, those that hold a port or give the settings.
func (m Membership) Members() []Holder {
	members := slices.Collect(maps.Values(m.Ports))
	if m.SettingsFrom != "" {
		members = append(members, m.SettingsFrom)
	}
	slices.Sort(members)
	return slices.Compact(members)
}

// Names reports whether a Service is among the Members.
func (m Membership) Names(service balancer.Key) bool {
	return slices.Contains(m.Members(), HolderFor(service))
}

// WrittenTo returns the labels with this membership. A port whose holder is "" is freed.
func (m Membership) WrittenTo(l balancer.Labels) balancer.Labels {
	labels := maps.Clone(l)
	set := func(key string, holder Holder) {
		if labels[key] = string(holder); holder == "" {
			delete(labels, key)
		}
	}
	for port, holder := range m.Ports {
		set(portLabel(port), holder)
	}
	set(LabelSettingsFrom, m.SettingsFrom)
	set(LabelRetainFor, m.RetainFor)
	mark(labels, MarkerSettingsInherited, m.Inherited)
	mark(labels, MarkerPublicTargets, m.PublicTargets)
	return labels
}

func portLabel(port int) string { return labelPortPrefix + strconv.Itoa(port) }

func holderOf(b *balancer.Balancer, port int) Holder { return Holder(b.Labels[portLabel(port)]) }

// namesMember reports whether a label's value is a Holder, or a member's namespace.
func namesMember(key string) bool {
	return strings.HasPrefix(key, labelPortPrefix) || key == LabelSettingsFrom || key == LabelRetainFor || isReservation(key)
}

func dropMembers(l balancer.Labels) {
	maps.DeleteFunc(l, func(key, _ string) bool {
		return namesMember(key) || key == MarkerSettingsInherited || key == MarkerPublicTargets
	})
}

// GroupOf returns the group for which robotlb last labelled the balancer.
func GroupOf(b *balancer.Balancer) balancer.Group {
	if !b.Labels.Has(LabelShared) {
		return balancer.Group{}
	}
	return balancer.Group{Namespace: b.Labels[LabelNamespace], Name: b.Labels[LabelShared]}
}

// HasMember reports whether the balancer is shared in the cluster, and its labels name the Service.
func HasMember(b *balancer.Balancer, cluster Cluster, service balancer.Key) bool {
	if !b.Labels.Has(LabelShared) || !InCluster(b, cluster) || HandedOver(b) {
		return false
	}
	// This runs for every balancer in every reconcile, so it reads only the labels that have the name.
	holder := string(HolderFor(service))
	for key, value := range b.Labels {
		if value == holder && MembershipIn(balancer.Labels{key: value}).Names(service) {
			return true
		}
	}
	return false
}

// PartOf returns a shared balancer with only the listeners that a member holds. Any other is returned whole.
func PartOf(b *balancer.Balancer, service balancer.Key) *balancer.Balancer {
	if b == nil || !b.Labels.Has(LabelShared) {
		return b
	}
	part, holder := *b, HolderFor(service)
	part.Listeners = slicex.Without(b.Listeners, func(l balancer.Listener) bool { return holderOf(b, l.Port) != holder })
	return &part
}

// PartOf returns a group's balancer, which may be nil, with only the Service's listeners.
func (id Identity) PartOf(group balancer.Group, b *balancer.Balancer) *balancer.Balancer {
	if b != nil && group.Guests {
		return id.GuestOn(b).PartOf(b)
	}
	return PartOf(b, id.Owner.Key())
}

// FindFor returns the balancer of the group that the identity stands for. Of several, a member stays with the one that names it.
func (id Identity) FindFor(member balancer.Key, all []*balancer.Balancer) (Match, bool) {
	match, found := id.Find(all)
	if !found || !id.Owner.Shared || HandedOver(match.Balancer) {
		return match, found
	}
	candidates := match.All()
	if i := slices.IndexFunc(candidates, func(b *balancer.Balancer) bool { return HasMember(b, id.Owner.Cluster, member) }); i > 0 {
		match.Balancer = candidates[i]
		match.Duplicates = slices.Delete(candidates, i, i+1)
	}
	return match, true
}
