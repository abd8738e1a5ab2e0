package sharing

import (
	"strings"
	"testing"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
)

func TestStandbyKeepsNoCordonedNodeThatAMemberAvoids(t *testing.T) {
	member := func(cordons desired.Cordons, nodes ...balancer.Node) desired.Member {
		return desired.Member{Active: true, Cordons: cordons, Spec: desired.Spec{Nodes: nodes}}
	}
	a, b := balancer.Node{Name: "a"}, balancer.Node{Name: "b"}
	cluster := member(desired.Cordons{Avoids: true}, b)
	podOnA := member(desired.Cordons{}, a, b)
	noPodOnA := member(desired.Cordons{Unneeded: []string{"a"}}, balancer.Node{Name: "a", Availability: balancer.Availability{Standby: true}}, b)
	for name, c := range map[string]struct {
		members []desired.Member
		want    string
	}{
		"no Pod there":     {[]desired.Member{noPodOnA, cluster}, "b"},
		"another has one":  {[]desired.Member{noPodOnA, cluster, podOnA}, "a b"},
		"nobody avoids it": {[]desired.Member{noPodOnA}, "a b"},
	} {
		if got := strings.Join(balancer.Names(union(&Group{}, c.members)), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
