package balancer

import "strconv"

// Key is a Service's namespace and name. One that is re-created has the same key.
type Key struct{ Namespace, Name string }

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// ClusterGroupPrefix starts the name of a group that is open to several namespaces.
const ClusterGroupPrefix = "cluster:"

// Group names the Services that share one balancer, its members. The zero value is no group.
type Group struct {
	// Namespace is empty for a cluster-wide group.
	Namespace, Name string
	// Guests says that the balancer is another tool's. Host is its ID once it is found, and until then Name is as in robotlb/guest-of.
	Guests bool  `json:",omitempty"`
	Host   int64 `json:",omitempty"`
}

// GuestsOf returns the group of the guests on a balancer.
func GuestsOf(host int64) Group {
	return Group{Name: strconv.FormatInt(host, 10), Guests: true, Host: host}
}

// IsZero reports whether this is no group.
func (g Group) IsZero() bool { return g.Name == "" }

// IsClusterWide reports whether the members may be in different namespaces.
func (g Group) IsClusterWide() bool { return g.Name != "" && g.Namespace == "" && !g.Guests }

// String returns the name as it is written in robotlb/shared-balancer.
func (g Group) String() string {
	if g.IsClusterWide() {
		return ClusterGroupPrefix + g.Name
	}
	return g.Name
}
