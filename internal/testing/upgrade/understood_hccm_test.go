package upgrade

import (
	"slices"
	"testing"

	"robotlb/internal/testing/hetznersim"
)

func TestTakenOverBalancersFollowTheNodes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		scenario
		node    string
		removed hetznersim.Target
	}{
		{hccmDefaults, "vm2", hetznersim.Target{Server: 4702}},
		{hccmRobot, "n0", hetznersim.IPTarget("10.0.16.10")},
		{hccmTerraform, "vm2", hetznersim.Target{Server: 4702, UsePrivateIP: true}},
	} {
		t.Run(c.name, func(t *testing.T) {
			forEachFormat(t, c.scenario, func(t *testing.T, stored snapshot) {
				w := load(t, stored)
				want, services := w.sim.Balancers(), w.serviceStates()
				for i := range want {
					want[i].Targets = slices.DeleteFunc(want[i].Targets, func(target hetznersim.Target) bool { return target == c.removed })
				}
				if same("balancers", w.sim.Balancers(), want) == nil {
					t.Fatalf("no balancer has the target %v", c.removed)
				}
				w.deleteNode(c.node)
				w.start().awaitReconciled()

				w.want(same("balancers", w.sim.Balancers(), want))
				for i, now := range w.serviceStates() {
					w.want(same("addresses of "+now.Name, now.Status.LoadBalancer, services[i].Status.LoadBalancer))
				}
			})
		})
	}
}

func TestTakenOverBalancerIsDeletedWithItsService(t *testing.T) {
	forEachFormat(t, hccmRobot, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		w.deleteServices("postgres")
		w.start()
		w.awaitGone("postgres")

		w.want(same("balancers", w.balancerNames(), nil))
	})
}

func TestAnotherToolsBalancerIsEmptiedButNotDeleted(t *testing.T) {
	forEachFormat(t, hccmTerraform, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		want := w.balancer("shop-traefik")
		want.Services = nil
		want.Targets = slices.DeleteFunc(want.Targets, func(target hetznersim.Target) bool { return target.Selector == "" })
		w.deleteServices("traefik")
		w.start()
		w.awaitGone("traefik")

		w.want(same("balancers", w.sim.Balancers(), []hetznersim.Balancer{want}))
	})
}

func TestTakenOverBalancersStayAsTheyAreWithoutTheSetting(t *testing.T) {
	forEachFormat(t, hccmDefaults, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		w.start("--replace-hccm=false")
		w.awaitReason("web", "BalancerConflict")
		w.awaitReason("mail", "BalancerConflict")

		w.want(same("writes to Hetzner", w.sim.Requests(hetznersim.Writes), nil))
	})
}
