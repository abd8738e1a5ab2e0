package balancer

// Key is a Service's namespace and name. One that is re-created has the same key.
type Key struct{ Namespace, Name string }

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// ClusterGroupPrefix starts the name of a group that is open to several namespaces.
const ClusterGroupPrefix = "cluster:"

// Group names the Services that share one balancer, its members. The zero value is no group.
type Group struct {
	// Namespace is empty for a cluster-wide group.
	Namespace, Name string
}

// IsZero reports whether this is no group.
func (g Group) IsZero() bool { return g.Name == "" }

// IsClusterWide reports whether the members may be in different namespaces.
func (g Group) IsClusterWide() bool { return g.Name != "" && g.Namespace == "" }

// String returns the name as it is written in robotlb/shared-balancer.
func (g Group) String() string {
	if g.IsClusterWide() {
		return ClusterGroupPrefix + g.Name
	}
	return g.Name
}
