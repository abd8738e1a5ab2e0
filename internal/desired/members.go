package desired

import (
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/owner"
)

// Member is a Service that asks for a balancer, or that the labels of a shared one still name.
type Member struct {
	Key balancer.Key
	// Domains are those of the managed certificates that it asks for, as far as they can be read.
	Domains [][]string
	// Active says that it is to be served on this balancer. If not, its listeners stay as they are:
	// it is ignored, or has yet to remove them itself. The fields below are set only for an active one.
	Active bool
	// Spec is what it asks for. Its Identity is that of the Service.
	Spec Spec
	// Annotated are the balancer-wide parts for which it has an annotation.
	Annotated balancer.Parts
	// Denial is set if the policy does not let its namespace use the group.
	Denial error
	// Retains says that it wants the balancer kept after the last member.
	Retains bool
	// Waits says that it has been told that a port is taken.
	Waits   bool
	Cordons Cordons
	// Standby is set for a member with the Local policy, unless the plan is for it. Spec.Nodes then has only the nodes with
	// its Pods, and these are all that it chooses, as if it had no Pod. Members that choose alike have the same slice, here and in Spec.Nodes.
	Standby []balancer.Node
	// External is what a guest has on its host, whether or not it is active.
	External owner.External
}

// Holder returns the member's name in labels.
func (m Member) Holder() owner.Holder { return owner.HolderFor(m.Key) }

// Members are the Services on one balancer, as one of them sees them. A Service that does not share is a group of one.
type Members struct {
	// Group is the zero value for a Service that does not share.
	Group balancer.Group
	// Self is the Service that the plan is for, and Identity is its own.
	Self     balancer.Key
	Identity owner.Identity
	// All include Self, and are sorted by age, the oldest first.
	All []Member
	// Now is the time for which they were worked out.
	Now time.Time
	// HostTaken says that the host of guests is, whole, that of a Service which was taken over from HCCM.
	HostTaken bool
	// Converted is a balancer that is to become theirs by its labels alone, or nil.
	Converted *Conversion
	// AllowAddressChange is Self's.
	AllowAddressChange bool
	// Survey sets a project against the whole cluster, which takes a while.
	Survey func(balancer.Project) owner.Survey
	// Eligible are the nodes that a member without a node selector could use, cordoned or not, and Unusable those that are out of service.
	Eligible, Unusable []balancer.Node
}

// Conversion is a balancer that only one Service uses, and that passes in place to a group or back to the Service.
type Conversion struct {
	User  balancer.Key
	Match owner.Match
}
