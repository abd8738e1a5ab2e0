package annotation

import (
	"strings"

	"robotlb/internal/balancer"
)

// Sharing is what a Service's annotations say of which balancer it is to be on.
type Sharing struct {
	// Group is zero for a balancer of its own.
	Group balancer.Group
	// Unreadable says that robotlb/shared-balancer or robotlb/guest-of is invalid, or that both are set, so that Group means nothing.
	Unreadable         bool
	AllowAddressChange bool
}

func (n Name) picksBalancer() bool { return n == SharedBalancer || n == GuestOf }

// SharingOf reads only those annotations, and cannot fail.
func SharingOf(namespace string, annotations map[string]string) Sharing {
	var sharing Sharing
	var values Values
	for _, written := range Keys(annotations) {
		key, suffix, _ := lookUp(written)
		if suffix == "" && (key.Name.picksBalancer() || key.Name == AllowAddressChange) {
			err := values.set(key, Origin{Level: Service, Key: written, Text: annotations[written]})
			sharing.Unreadable = sharing.Unreadable || err != nil && key.Name.picksBalancer()
		}
	}
	if name, clusterWide := strings.CutPrefix(values.SharedBalancer, balancer.ClusterGroupPrefix); clusterWide {
		sharing.Group.Name = name
	} else if name != "" {
		sharing.Group = balancer.Group{Namespace: namespace, Name: name}
	}
	if values.GuestOf != "" {
		sharing.Unreadable = sharing.Unreadable || !sharing.Group.IsZero()
		sharing.Group = balancer.Group{Name: values.GuestOf, Guests: true}
	}
	sharing.AllowAddressChange = values.AllowAddressChange
	return sharing
}

// MayName is a quick test that is true whenever the annotations name the group.
func MayName(annotations map[string]string, group balancer.Group) bool {
	name := strings.ToLower(group.Name)
	for key, text := range annotations {
		if isOurs(key) && strings.Contains(strings.ToLower(text), name) {
			return true
		}
	}
	return false
}

// BalancerWide returns, in order, the keys and values of the annotations that are not about one listener.
func BalancerWide(annotations map[string]string) []string {
	var entries []string
	for _, written := range Keys(annotations) {
		if key, _, known := lookUp(written); known && !key.PerPort() && key.Name != ReconcileAt {
			entries = append(entries, written, annotations[written])
		}
	}
	return entries
}
