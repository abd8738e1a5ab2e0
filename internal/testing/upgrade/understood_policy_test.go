package upgrade

import (
	"errors"
	"testing"

	"robotlb/internal/testing/hetznersim"
)

func TestRetainStaysForbiddenOnlyForWhoAskedTooLate(t *testing.T) {
	forEachFormat(t, underPolicy, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		w.deleteServices("retains-in-time", "retains-too-late")
		w.start()
		w.awaitGone("retains-in-time", "retains-too-late")

		w.want(same("balancers", w.balancerNames(), []string{"denied-type.shop", "private.blog", "public-before.blog", "retains-in-time.shop"}))
	})
}

func TestLiftedPolicyAllowsTheDeniedTypeAndExposesNothing(t *testing.T) {
	forEachFormat(t, underPolicy, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		denied, private := w.balancer("denied-type.shop"), w.balancer("private.blog")
		w.policy = "rules: []"
		w.deleteNode("robot-1")
		w.start()

		w.await(func() error {
			return errors.Join(
				same("type", w.balancer(denied.Name).Type, "lb31"),
				same("private targets", w.balancer(private.Name).TargetIPs(), privateNodes[1:]),
			)
		})
		w.want(w.leadsTo(denied, "denied-type"))
		w.want(w.leadsTo(private, "blog/private"))
	})
}

func TestBalancersKeepTheirExposureAndFollowTheNodes(t *testing.T) {
	t.Parallel()
	type expected struct {
		service, balancer string
		nodes             []string
	}
	for _, c := range []struct {
		scenario
		services []expected
	}{
		{exposure, []expected{{"private", "private.shop", privateNodes}, {"source-ranges", "source-ranges.shop", publicNodes}}},
		{privateCluster, []expected{{"private", "private.shop", privateNodes}}},
		{underPolicy, []expected{
			{"blog/private", "private.blog", privateNodes},
			{"blog/public-before", "public-before.blog", privateNodes},
			{"denied-type", "denied-type.shop", publicNodes},
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			forEachFormat(t, c.scenario, func(t *testing.T, stored snapshot) {
				w := load(t, stored)
				var checks []func() error
				for _, want := range c.services {
					was := w.balancer(want.balancer)
					checks = append(checks, func() error {
						return errors.Join(w.leadsTo(was, want.service), same("targets of "+was.Name, w.balancer(was.Name).TargetIPs(), want.nodes[1:]))
					})
				}
				w.deleteNode("robot-1")
				w.start()

				for _, check := range checks {
					w.await(check)
				}
			})
		})
	}
}

func TestUnenforcedSourceRangesEndReadinessAndCloseNothing(t *testing.T) {
	forEachFormat(t, exposure, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		was := w.balancer("source-ranges.shop")
		w.start().awaitReconciled("source-ranges")

		w.awaitReason("source-ranges", "SourceRangesNotEnforced")
		w.want(w.leadsTo(was, "source-ranges"))
		w.want(same("writes to Hetzner", w.sim.Requests(hetznersim.Writes), nil))
	})
}

func TestUpgradeThatDropsThePrivateDefaultExposesNothing(t *testing.T) {
	forEachFormat(t, privateCluster, func(t *testing.T, stored snapshot) {
		stored.settings = []string{"ROBOTLB_DEFAULT_NETWORK=cluster"}
		w := load(t, stored)
		was := w.balancer("private.shop")
		w.start()

		w.awaitReason("private", "ChangeHeldBack")
		w.want(w.leadsTo(was, "private"))
		w.want(same("writes to Hetzner", w.sim.Requests(hetznersim.Writes), nil))
	})
}
