package sharing_test

import (
	"slices"
	"testing"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/sharing"
)

// A neighbour removes each test listener that it does not know, and the member would add it again without end.
func TestNeighbourKnowsTheTestOfAMemberThatKeepsItsTiming(t *testing.T) {
	cluster, group := owner.Cluster{ID: "here"}, balancer.Group{Namespace: "shop", Name: "edge"}
	broken, neighbour := balancer.Key{Namespace: "shop", Name: "broken"}, balancer.Key{Namespace: "shop", Name: "neighbour"}
	current := balancer.Listener{Port: 443, NodePort: 30443, Check: balancer.HealthCheck{Protocol: balancer.TCP, Port: 30443, Interval: 15, Timeout: 10, Retries: 3}}
	asked := desired.Port{Listener: current, Kept: balancer.Kept{Invalid: balancer.PartCheckTiming}}
	asked.Check = balancer.HealthCheck{Interval: 3, Timeout: 2, Retries: 2}.OfKubeProxy(30000)
	tested := current
	tested.Check = current.Check.OfKubeProxy(30000)
	test := balancer.TestListener(balancer.HighestTestPort, tested)

	labels := owner.Membership{Ports: map[int]owner.Holder{443: owner.HolderFor(broken)}}.WrittenTo(owner.Claimed(owner.Record{Owner: owner.OfGroup(group, cluster)}))
	g := sharing.Find(desired.Members{
		Group: group, Self: neighbour, Identity: owner.Identity{Owner: owner.Owner{Cluster: cluster, Namespace: "shop", Name: "neighbour"}},
		All: []desired.Member{{Key: neighbour, Active: true}, {Key: broken, Active: true, Spec: desired.Spec{Ports: []desired.Port{asked}}}},
	}, balancer.Project{Balancers: []*balancer.Balancer{{ID: 1, Labels: labels, Listeners: []balancer.Listener{current, test}}}})

	if awaited := sharing.OthersChecks(g); !slices.ContainsFunc(awaited, func(l balancer.Listener) bool { return l.CheckID() == test.CheckID() }) {
		t.Errorf("the neighbour awaits %+v, and not the test %+v", awaited, test)
	}
}
