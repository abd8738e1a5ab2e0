package upgrade

import (
	"errors"
	"testing"

	"robotlb/internal/testing/hetznersim"
)

func TestMemberThatLeavesClosesOnlyItsPort(t *testing.T) {
	forEachFormat(t, sharedBalancers, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		front, edge := w.balancer("web.shop"), w.balancer("edge.shared")
		w.deleteServices("git", "api")
		op := w.start()
		w.awaitGone("git", "api")
		op.awaitReconciled("clash")

		w.want(same("ports of the group founded in place", w.openPorts(front.Name), []int{443}))
		w.want(w.leadsTo(front, "web"))
		w.want(same("ports of the group across namespaces", w.openPorts(edge.Name), []int{8080}))
		w.want(w.leadsTo(edge, "blog/feed"))
		w.want(same("ports that had to be opened again", w.sim.Requests(hetznersim.Ops(hetznersim.OpAddService)), nil))
	})
}

func TestWaitingMemberGetsThePortOfAFounderThatLeaves(t *testing.T) {
	forEachFormat(t, sharedBalancers, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		front := w.balancer("web.shop")
		w.deleteServices("web")
		w.start()
		w.awaitGone("web")

		w.await(func() error { return errors.Join(w.leadsTo(front, "clash"), w.leadsTo(front, "git")) })
	})
}

func TestRetainedGroupGetsItsBalancerBack(t *testing.T) {
	forEachFormat(t, sharedBalancers, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		retained, names := w.balancer("retained.shop.shared"), w.balancerNames()
		w.create(newMember("newcomer", "retained", 25))
		w.start()
		w.awaitReason("newcomer", "BalancerReady")

		w.want(w.leadsTo(retained, "newcomer"))
		w.want(same("targets", w.balancer(retained.Name).TargetIPs(), publicNodes))
		w.want(same("balancers", w.balancerNames(), names))
	})
}

func TestLastMemberDeletesTheBalancerUnlessAFormerOneRetainedIt(t *testing.T) {
	forEachFormat(t, sharedBalancers, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		members := []string{"web", "git", "clash", "api", "blog/feed", "heir"}
		w.deleteServices(members...)
		w.start()
		w.awaitGone(members...)

		w.want(same("balancers", w.balancerNames(), []string{"inherited.shop.shared", "retained.shop.shared"}))
		w.want(same("ports of the retained balancer", w.openPorts("inherited.shop.shared"), nil))
	})
}

func TestMovesFinishOnceAllowed(t *testing.T) {
	forEachFormat(t, moves, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		edge := w.balancer("edge.shop.shared")
		w.annotate("held", "robotlb/allow-address-change", "true")
		w.setHealth(edge.Name, 443, hetznersim.Healthy, publicNodes...)
		w.start()

		w.await(func() error {
			return errors.Join(
				w.leadsTo(edge, "stays"), w.leadsTo(edge, "held"), w.leadsTo(edge, "moving"),
				// The old addresses work for another hour.
				same("balancers", w.balancerNames(), []string{edge.Name, "held.shop", "moving.shop"}),
			)
		})
		w.awaitAllReady()
	})
}

func TestMovesCanBeTakenBack(t *testing.T) {
	forEachFormat(t, moves, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		held, moving := w.balancer("held.shop"), w.balancer("moving.shop")
		w.removeAnnotations("held", "robotlb/shared-balancer")
		w.removeAnnotations("moving", "robotlb/shared-balancer")
		w.start().awaitReconciled()

		w.await(func() error { return same("ports of the group", w.openPorts("edge.shop.shared"), []int{22}) })
		w.want(w.serves(held, "held"))
		w.want(w.serves(moving, "moving"))
	})
}
