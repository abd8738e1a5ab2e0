package desired_test

import (
	"fmt"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/sharing"
	"robotlb/internal/testing/fixtures"
)

// group is desired.Peers for members that have Pods.
type group struct {
	peerList
	slices map[string][]*discoveryv1.EndpointSlice
}

func (g group) Slices(service balancer.Key) []*discoveryv1.EndpointSlice {
	return g.slices[service.Name]
}

// groupOf returns the input of each member.
func groupOf(cluster edit, members ...[]edit) []input {
	g := &group{slices: map[string][]*discoveryv1.EndpointSlice{}}
	var inputs []input
	for i, edits := range members {
		in := build(append([]edit{cluster, annotated("shared-balancer=edge")}, edits...)...)
		in.service.Name, in.Peers = fmt.Sprintf("member-%02d", i), g
		g.settings, g.services, g.slices[in.service.Name] = &in.Settings, append(g.services, in.service), in.Slices
		inputs = append(inputs, in)
	}
	return inputs
}

func nodesFor(members desired.Members) sharing.Nodes {
	return sharing.NodesOf(sharing.Find(members, balancer.Project{}), members.All, &balancer.Report{})
}

func TestAPlanSeesThePeersNodesAsTheyDoThemselves(t *testing.T) {
	kinds := [][]edit{
		{annotated("node-selector=name=a")},
		{annotated("node-selector=name in (b,c)")},
		{annotated("node-selector=name!=a"), local(on("c"))},
		{local(on("a"), on("gone"))},
		{local(unready("b", nil, new(true)))},
		{local()},
		{local(on(""))},
		{annotated("graceful=true")},
		{},
	}
	for name, cluster := range map[string]edit{
		"plain":    func(*input) {},
		"cordoned": nodes("c", func(node *corev1.Node) { node.Spec.Unschedulable = true }),
		"leaving":  nodes("b", fixtures.Taint(desired.AutoscalerTaint)),
	} {
		for n := range len(kinds) * len(kinds) * len(kinds) {
			inputs := groupOf(cluster, kinds[n%len(kinds)], kinds[n/len(kinds)%len(kinds)], kinds[n/len(kinds)/len(kinds)])
			members := inputs[0].state().Members(nil)
			got := nodesFor(members)
			for i, in := range inputs {
				members.All[i] = in.state().Members(nil).All[i]
			}
			if want := nodesFor(members); !reflect.DeepEqual(got, want) {
				t.Fatalf("%s, group %d: got %+v, want %+v", name, n, got, want)
			}
		}
	}
}

func TestAPlanGoesThroughTheNodesOnceForMembersThatChooseAlike(t *testing.T) {
	allocations := func(nodeCount, memberCount int) float64 {
		members := make([][]edit, memberCount)
		for i := 1; i < memberCount; i += 2 {
			members[i] = []edit{local(on(fmt.Sprint(i)))}
		}
		state := groupOf(func(in *input) {
			for i := range nodeCount {
				in.Nodes = append(in.Nodes, robot(fmt.Sprint(i), 4+i))
			}
		}, members...)[0].state()
		return testing.AllocsPerRun(3, func() { nodesFor(state.Members(nil)) })
	}
	few, many := allocations(230, 3)-allocations(30, 3), allocations(230, 30)-allocations(30, 30)
	if many > 1.1*few {
		t.Errorf("200 more nodes take %.0f more allocations with 30 members, and %.0f with 3", many, few)
	}
}
