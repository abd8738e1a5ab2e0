package balancer

// Node is a node that should get traffic, with its candidate targets in order of preference.
type Node struct {
	Name  string
	Ready bool
	// Internal is used by a balancer in a network, External by any other.
	Internal, External []Target
}
