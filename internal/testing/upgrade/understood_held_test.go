package upgrade

import (
	"errors"
	"testing"

	"robotlb/internal/testing/hetznersim"
)

func TestHeldHandOverFinishesOnceTheTestListenerPasses(t *testing.T) {
	forEachFormat(t, heldHandOver, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		production := w.balancer("production")
		w.setHealth(production.Name, testPort, hetznersim.Healthy, publicNodes...)
		w.start()

		// The nodes cannot pass the check of the real listener while that asks for the previous owner's nodePort.
		w.await(func() error { return w.leadsTo(production, "heir") })
		w.setHealth(production.Name, 443, hetznersim.Healthy, publicNodes...)
		w.await(func() error {
			return errors.Join(w.serves(production, "heir"), same("ports", w.openPorts(production.Name), []int{443}))
		})
		w.want(same("listeners added", w.sim.Requests(hetznersim.Ops(hetznersim.OpAddService)), nil))
		w.want(same("balancers", w.balancerNames(), []string{production.Name}))
	})
}

func TestResumedServicesHaveTheSameBalancers(t *testing.T) {
	forEachFormat(t, leftAlone, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		balancers := map[string]hetznersim.Balancer{"ignored": w.balancer("ignored.shop"), "paused": w.balancer("paused.shop")}
		w.removeAnnotations("ignored", "robotlb/ignore")
		w.removeAnnotations("paused", "robotlb/paused")
		w.start().awaitReconciled()

		for name, was := range balancers {
			w.want(w.leadsTo(was, name))
			w.want(same("targets of "+name, w.balancer(was.Name).TargetIPs(), []string{"203.0.113.1", "203.0.113.2", "203.0.113.3"}))
		}
		w.want(same("the algorithm that was changed by hand", w.balancer("paused.shop").Algorithm, balancers["ignored"].Algorithm))
		w.want(same("balancers", w.balancerNames(), []string{"ignored.shop", "paused.shop"}))
	})
}
