package adoption_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/adoption"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/testing/fixtures"
)

var green, blue = owner.Cluster{ID: "id-green", Name: "prod"}, owner.Cluster{ID: "id-blue", Name: "prod"}

func service(name string, options ...fixtures.ServiceOption) *corev1.Service {
	s := fixtures.Service("shop", name, options...)
	s.UID = types.UID("id-green" + name)
	return s
}

func own(id int64, cluster owner.Cluster, name string, labels ...string) *balancer.Balancer {
	b := &balancer.Balancer{ID: id, Labels: owner.Claimed(owner.Record{Owner: owner.Owner{Cluster: cluster, Namespace: "shop", Name: name, UID: cluster.ID + name}})}
	for _, label := range labels {
		b.Labels[label] = "1"
	}
	return b
}

func shared(id int64, members ...string) *balancer.Balancer {
	membership := owner.Membership{Ports: map[int]owner.Holder{}}
	for i, name := range members {
		membership.Ports[80+i] = owner.HolderFor(balancer.Key{Namespace: "shop", Name: name})
	}
	labels := owner.Claimed(owner.Record{Owner: owner.OfGroup(balancer.Group{Namespace: "shop", Name: "edge"}, blue)})
	return &balancer.Balancer{ID: id, Labels: membership.WrittenTo(labels)}
}

func TestFromCluster(t *testing.T) {
	type (
		services  = []*corev1.Service
		balancers = []*balancer.Balancer
	)
	edge, third := fixtures.Annotations("shared-balancer", "edge"), owner.Cluster{ID: "id-third", Name: "prod"}
	for name, c := range map[string]struct {
		services  services
		balancers balancers
		want      string
	}{
		"namesakes":                    {services{service("a"), service("b")}, balancers{own(1, blue, "a"), own(2, green, "b"), own(3, blue, "c")}, "1 to 1; without [shop/b]"},
		"the one handed over there":    {services{service("a")}, balancers{own(1, blue, "a"), own(2, blue, "a", owner.LabelHandOver)}, "2 to 1; without []"},
		"a second run takes no spare":  {services{service("a")}, balancers{own(1, blue, "a"), own(2, green, "a", owner.LabelHandOver)}, "2 to 1; without []"},
		"a group with a new member":    {services{service("a", edge), service("new", edge)}, balancers{shared(1, "a")}, "1 to 2; without []"},
		"a group that is none here":    {services{service("a"), service("b")}, balancers{shared(1, "a", "b")}, "the same robotlb/shared-balancer"},
		"a group that was none there":  {services{service("a", edge), service("b", edge)}, balancers{own(1, blue, "a"), own(2, blue, "b")}, "name one with --balancer"},
		"a Service in the midst of it": {services{service("a")}, balancers{own(1, blue, "a"), shared(2, "a")}, "name one with --balancer"},
		"two clusters of the name":     {services{service("a")}, balancers{own(1, blue, "a"), own(2, third, "a")}, "id-blue, id-third"},
		"no namesake":                  {services{service("a")}, balancers{own(1, green, "a")}, "no Service here has a namesake"},
	} {
		cluster := adoption.Cluster{Settings: desired.Settings{Cluster: green}, Services: c.services, Project: balancer.Project{Balancers: c.balancers}}
		moves, without, err := cluster.FromCluster("prod", "")
		got := fmt.Sprint(err)
		if err == nil {
			got = ""
			for _, m := range moves {
				got += fmt.Sprintf("%d to %d; ", m.Balancer.ID, len(m.Services))
			}
			got += fmt.Sprint("without ", without)
		}
		if err == nil && got != c.want || !strings.Contains(got, c.want) {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}
