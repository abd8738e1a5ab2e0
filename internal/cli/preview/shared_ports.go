package preview

import (
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
)

// sharedPorts holds, for a check without a cluster, the first Service that asks for each port of a shared balancer.
type sharedPorts map[sharedPort]types.NamespacedName

type sharedPort struct {
	group  balancer.Group
	number int
}

// take warns of the ports that an earlier Service asks for too. Only the balancer could tell which of them holds one.
func (s sharedPorts) take(service types.NamespacedName, state desired.State) []notice.Notice {
	if state.Group.IsZero() {
		return nil
	}
	var warnings []notice.Notice
	for _, port := range state.Spec.Ports {
		for _, number := range port.Occupies() {
			key := sharedPort{state.Group, number}
			if first, taken := s[key]; !taken {
				s[key] = service
			} else if first != service {
				warnings = append(warnings, notice.New(notice.PortTaken,
					"Service %s asks for port %d of %s too, and only one of them gets it. Use another port, or another balancer.", first, number, desired.DescribePlace(state.Group)))
			}
		}
	}
	return warnings
}
