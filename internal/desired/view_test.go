package desired_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
	"robotlb/internal/testing/fixtures"
)

func TestAChangeInAGroupConcernsFewMembers(t *testing.T) {
	edge := balancer.Group{Namespace: "shop", Name: "edge"}
	// Member 0 is the source, and member 3 waits for the port of member 2.
	always, everyone := []string{"member-00", "member-03"}, []string{"member-00", "member-01", "member-02", "member-03"}
	for name, c := range map[string]struct {
		change func([]*corev1.Service, *balancer.Balancer)
		want   []string
	}{
		"a listener's setting":    {func(s []*corev1.Service, _ *balancer.Balancer) { fixtures.Annotations("lb-retries", "5")(s[0]) }, always},
		"another member's type":   {func(s []*corev1.Service, _ *balancer.Balancer) { fixtures.Annotations("balancer-type", "lb21")(s[1]) }, always},
		"the source's type":       {func(s []*corev1.Service, _ *balancer.Balancer) { fixtures.Annotations("balancer-type", "lb21")(s[0]) }, everyone},
		"a pause":                 {func(s []*corev1.Service, _ *balancer.Balancer) { fixtures.Annotations("paused", "true")(s[1]) }, everyone},
		"the balancer's network":  {func(_ []*corev1.Service, b *balancer.Balancer) { b.Network = 7 }, everyone},
		"a member loses its port": {func(_ []*corev1.Service, b *balancer.Balancer) { delete(b.Labels, "robotlb/port-81") }, []string{"member-00", "member-01", "member-03"}},
	} {
		var members [][]edit
		for i, port := range []int{80, 81, 82, 82} {
			members = append(members, []edit{service(fixtures.Ports(port)), service(fixtures.NodePorts(int32(30000 + i)))})
		}
		inputs, labelled := groupOf(func(*input) {}, members...), owner.Membership{Ports: map[int]owner.Holder{}, SettingsFrom: "shop.member-00"}
		for i := range 3 {
			labelled.Ports[80+i] = owner.Holder(fmt.Sprintf("shop.member-%02d", i))
		}
		b := &balancer.Balancer{ID: 1, Public: true, Labels: labelled.WrittenTo(claimedBy(owner.OfGroup(edge, inputs[0].Cluster)))}
		seen := map[balancer.Key]*desired.Seen{}
		for i := range inputs {
			inputs[i].Balancers = []*balancer.Balancer{b}
			seen[desired.KeyOf(inputs[i].service)] = inputs[i].state().Seen()
		}

		c.change(inputs[0].Peers.Services(), b)
		keys := inputs[0].Concerned(edge, inputs[0].Topology, func(key balancer.Key) *desired.Seen { return seen[key] })
		if got := slicex.Map(keys, func(key balancer.Key) string { return key.Name }); !slices.Equal(got, c.want) {
			t.Errorf("%s concerns %v, want %v", name, got, c.want)
		}
	}
}
