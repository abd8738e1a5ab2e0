package desired_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/testing/fixtures"
)

func TestInspectNamesTheMostLastingExclusion(t *testing.T) {
	labelled := nodes("bc", fixtures.Label(corev1.LabelNodeExcludeBalancers, ""))
	in := build(local(on("z")), labelled, annotated("node-selector=name!=c"))
	var got []desired.Exclusion
	for _, node := range in.Inspect(in.service, in.Topology).Nodes {
		got = append(got, node.Exclusion)
	}
	if want := []desired.Exclusion{desired.ExcludedWithoutEndpoint, desired.ExcludedByLabel, desired.ExcludedBySelector}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestInspectAgreesWithTheState(t *testing.T) {
	shares := annotated("shared-balancer=edge")
	for name, edits := range map[string][]edit{
		"Local":                        {local(on("a"))},
		"cordoned":                     {cordon("a")},
		"most are cordoned":            {cordon("ab")},
		"graceful":                     {local(on("a")), annotated("graceful=true")},
		"a Local member":               {local(on("a")), shares},
		"a Local member, static nodes": {local(on("a")), shares, func(in *input) { in.StaticNodes = true }},
	} {
		in := build(edits...)
		var got []balancer.Node
		for _, node := range in.Inspect(in.service, in.Topology).Nodes {
			if node.Exclusion == desired.NotExcluded || node.Standby {
				got = append(got, node.Node)
			}
		}
		if want := in.state().Spec.Nodes; !slices.EqualFunc(got, want, func(a, b balancer.Node) bool { return a.Name == b.Name && a.Availability == b.Availability }) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
