package e2e

import (
	"fmt"
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestAboveHalfOfTheBudgetNothingWaits(t *testing.T) {
	w := newWorld(t)
	w.startWithThreeNodes()
	web := w.createLocal(w.namespace, "web", 1)
	move := movePods(web)
	for n := range 30 {
		w.sim.SetRemaining(hetznersim.RequestsPerHour/2 + 20)
		web.wantSentWithin(0, func() { move(n) })
		w.settle()
	}
	web.wantServed(public(1))
	web.wantNoEvent(notice.Throttled)
	web.wantNoEvent(notice.RateLimited)
}

func TestHeavyServiceIsSlowedAndItsNeighboursAreNot(t *testing.T) {
	w := newWorld(t)
	w.startWithThreeNodes()
	heavy := w.createLocal(w.namespace, "heavy", 1)
	quiet := []*service{w.createLocal(w.namespace, "near", 1), w.createLocal(w.addNamespace(), "far", 1)}
	w.sim.SetRemaining(belowHalf)
	move := movePods(heavy)
	w.repeat(2*time.Second, 20*time.Second, move)

	before := w.sim.Remaining()
	w.wantSlowed(w.repeat(2*time.Second, 2*time.Minute, move))
	if gained := w.sim.Remaining() - before; gained < 2*(60-slowedPerMinute) {
		t.Errorf("the budget recovered by only %d in two minutes", gained)
	}
	heavy.wantEvent(notice.Throttled, "this Service", "its targets keep changing")
	for _, s := range quiet {
		s.wantSentWithin(quietDelay, func() { s.runsOn(1, 2) })
		s.wantNoWarnings()
	}

	w.instantly(func() { heavy.runsOn(2, 3) })
	w.wait(time.Minute)
	heavy.wantServed(public(2, 3))
}

func TestSlowedServiceHasItsEditsMergedAndIsReadyAfterTheLast(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.sim.SetRemaining(belowHalf)
	setInterval := func(n int) { web.edit(fixtures.Annotations("lb-check-interval", fmt.Sprint(11+n%40))) }
	w.repeat(time.Second, 40*time.Second, setInterval)
	w.wantSlowed(w.repeat(time.Second, time.Minute, setInterval))
	web.wantEvent(notice.Throttled, "this Service", "its ports or annotations keep changing")

	// One of these may find a turn free, but not the one after it.
	for n := 0; web.condition().Reason != string(notice.Throttled) && n < 5; n++ {
		w.repeat(time.Second, time.Second, func(int) { setInterval(n) })
	}
	web.wantCondition(notice.Throttled, "latest state")
	writes := w.requests(func() {
		w.instantly(func() { web.edit(fixtures.Annotations("lb-check-interval", "59")) })
		w.wait(2 * time.Minute)
	}, hetznersim.Writes)
	equal(t, "writes after the last edit", len(writes), 1)
	equal(t, "check interval", web.listener(80).HealthCheck.Interval, 59)
	web.wantReady()
}

func TestSlowedServiceIsReadyAgainWhenItsWaitingEditIsReverted(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.repeat(time.Second, 40*time.Second, func(int) { web.force() })
	w.sim.SetRemaining(belowHalf)
	w.repeat(time.Second, 10*time.Second, func(int) { web.force() })
	web.wantEvent(notice.Throttled, "robotlb/reconcile-at keeps changing")
	for n := 0; web.condition().Reason != string(notice.BalancerReady) && n < 30; n++ {
		w.advance(time.Second)
	}
	web.wantReady()

	w.wantNoWrites(func() {
		w.instantly(func() { web.edit(fixtures.Annotations("lb-algorithm", "round-robin")) })
		web.wantCondition(notice.Throttled)
		w.instantly(func() { web.edit(fixtures.WithoutAnnotations("lb-algorithm")) })
		w.wait(30 * time.Second)
	})
	web.wantReady()
}

func TestSlowingEndsWhenTheBudgetIsBackAboveHalf(t *testing.T) {
	w := newWorld(t)
	w.startWithThreeNodes()
	web := w.createLocal(w.namespace, "web", 1)
	move := movePods(web)
	w.sim.SetRemaining(belowHalf)
	w.repeat(2*time.Second, 40*time.Second, move)
	web.wantEvent(notice.Throttled)

	w.sim.SetRemaining(hetznersim.RequestsPerHour)
	w.wait(time.Minute)
	for n := range 5 {
		web.wantSentWithin(0, func() { move(n) })
		w.settle()
		web.wantReady()
	}
}

func TestNamespaceWhoseServicesComeAndGoIsSlowed(t *testing.T) {
	w := start(t)
	near, far := w.createLocal(w.namespace, "near", 1), w.createLocal(w.addNamespace(), "far", 1)
	w.sim.SetRemaining(belowHalf)
	previews := []*service{w.create("preview-0")}
	replace := func(int) {
		previews[len(previews)-1].delete()
		previews = append(previews, w.create(fmt.Sprint("preview-", len(previews))))
	}
	w.repeat(3*time.Second, 45*time.Second, replace)
	var lasting *service
	w.instantly(func() { lasting = w.create("lasting") })
	w.wantSlowed(w.repeat(3*time.Second, 90*time.Second, replace))
	lasting.wantEvent(notice.Throttled, "its namespace", "Services keep being created or deleted")
	lasting.wantIngress(lasting.address())
	for _, s := range []*service{near, far} {
		s.wantSentWithin(quietDelay, func() { s.runsOn(1, 2) })
	}

	w.wait(2 * time.Minute)
	last := len(previews) - 1
	previews[last].wantServed(public(1, 2))
	for _, s := range previews[:last] {
		s.wantGone()
	}
	w.wantBalancers(4)
}

// No Service spends more than four requests a minute, but together they outrun the refill.
func TestNamespaceOfManySlowlyChangingServicesIsSlowed(t *testing.T) {
	w := newWorld(t)
	w.startWithThreeNodes()
	services := w.createLocals(18, w.ownNamespace)
	far := w.createLocal(w.addNamespace(), "far", 1)
	w.sim.SetRemaining(belowHalf)
	moves := 0
	moveOne := func(int) {
		services[moves%len(services)].runsOn(1 + (1+moves/len(services))%3)
		moves++
	}
	w.repeat(4*time.Second, time.Minute, moveOne)
	w.wantSlowed(w.repeat(4*time.Second, 3*time.Minute, moveOne))
	services[len(services)-1].wantEvent(notice.Throttled, "its namespace", "the targets of its Services keep changing")
	far.wantSentWithin(quietDelay, func() { far.runsOn(1, 2) })

	w.instantly(func() {
		for _, s := range services {
			s.runsOn(3)
		}
	})
	w.wait(8 * time.Minute)
	for _, s := range services {
		s.wantServed(public(3))
	}
}

func TestFlappingServicesInManyNamespacesShareOneLimit(t *testing.T) {
	w := newWorld(t)
	w.startWithThreeNodes()
	services := w.createLocals(10, w.addNamespace)
	quiet := w.createLocal(w.namespace, "quiet", 1)
	w.sim.SetRemaining(belowHalf)
	move := movePods(services...)
	w.repeat(10*time.Second, 2*time.Minute, move)
	// By the end, each has been held to its tenth of the limit for long enough to look quiet.
	slowed := w.repeat(10*time.Second, 6*time.Minute, move)
	w.wantSlowed(slowed)
	quiet.wantSentWithin(quietDelay, func() { quiet.runsOn(1, 2) })

	for _, s := range services {
		if len(matching(slowed, hetznersim.All(hetznersim.Writes, hetznersim.OnBalancer(s.balancer().ID)))) == 0 {
			t.Errorf("%s got no write in six minutes", s.key.Name)
		}
	}
	w.instantly(func() { movePods(services...)(0) })
	w.wait(6 * time.Minute)
	for _, s := range services {
		s.wantServed(public(2))
	}
}

// Each spends less than a Service's allowance, and all together more than the refill.
func TestManyModestSpendersInManyNamespacesCannotDrainTheBudget(t *testing.T) {
	w := newWorld(t)
	w.startWithThreeNodes()
	services := w.createLocals(20, w.addNamespace)
	w.sim.SetRemaining(belowHalf)
	moves := 0
	moveOne := func(int) {
		services[moves%len(services)].runsOn(1 + (1+moves/len(services))%3)
		moves++
	}
	w.repeat(3*time.Second, 6*time.Minute, moveOne)
	before := w.sim.Remaining()
	w.repeat(3*time.Second, 3*time.Minute, moveOne)
	if after := w.sim.Remaining(); after <= before {
		t.Errorf("the budget went from %d to %d, and does not recover", before, after)
	}
}

func TestOneNodeChangeIsNotSlowedButNodesThatKeepChangingAre(t *testing.T) {
	w := start(t)
	services, quiet := w.createMany(12), w.createLocal(w.addNamespace(), "quiet", 1)
	w.sim.SetRemaining(belowHalf)
	joinOrLeave := func(n int) {
		if n%2 == 0 {
			w.addNode(3)
		} else {
			w.deleteNode(3)
		}
	}
	first := w.requests(func() { w.repeat(quietDelay, 2*quietDelay, joinOrLeave) }, hetznersim.Writes)
	equal(t, "writes for a node that joins and leaves", len(first), 2*len(services))

	w.repeat(10*time.Second, time.Minute, joinOrLeave)
	w.wantSlowed(w.repeat(10*time.Second, 2*time.Minute, joinOrLeave))
	services[len(services)-1].wantEvent(notice.Throttled, "nodes")
	quiet.wantSentWithin(quietDelay, func() { quiet.runsOn(1, 2) })

	w.wait(3 * time.Minute)
	for _, s := range services {
		s.wantServed(public(1, 2))
	}
}

func TestOneEditThatMakesABalancerPrivateIsNotSlowed(t *testing.T) {
	t.Parallel()
	for name, remaining := range map[string]int{"above half": 3000, "below half": belowHalf} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.growTo(12)
			w.start()
			db := w.create("db")
			w.wait(25 * time.Minute)

			w.sim.SetRemaining(remaining)
			delay := w.timeUntil(
				func() { db.edit(fixtures.Annotations("lb-network", network, "lb-public-interface", "false")) },
				func() bool { return db.balancer().PrivateOnly })
			atMost(t, "time for which the balancer stayed public", delay, time.Minute)
			db.wantNoEvent(notice.Throttled)
		})
	}
}

func TestOneNodeChangeThatPredatesARestartIsNotSlowed(t *testing.T) {
	w := start(t)
	w.sim.SetQuota(100)
	services := w.createMany(80)
	w.stop()
	w.addNode(3)
	w.sim.SetRemaining(belowHalf)
	w.start()
	w.wait(10 * time.Second)

	throttled := 0
	for _, s := range services {
		throttled += min(s.times(notice.Throttled), 1)
	}
	equal(t, "throttled Services", throttled, 0)
	equal(t, "targets added", w.sim.Count(onAddTarget), len(services))
}
