package e2e

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const repairTime = 15 * time.Second

// The work arrives in the opposite order, and the names sort that way too.
func TestScarceRequestsGoInOrderOfHarm(t *testing.T) {
	w := start(t)
	edited, deleted := w.create("a-edited"), w.create("b-deleted")
	shrunk, down := w.createLocal(w.namespace, "c-shrunk", 1, 2), w.createLocal(w.namespace, "d-down", 1)
	w.emptyBudget(w.create("reader"))

	writes := w.requests(func() {
		w.instantly(func() { edited.edit(fixtures.Annotations("lb-algorithm", "round-robin")) })
		w.instantly(deleted.delete)
		w.instantly(func() { shrunk.runsOn(1) })
		w.instantly(func() { down.runsOn(2) })
		w.wait(time.Minute)
	}, hetznersim.Writes)

	var order []hetznersim.Op
	for _, write := range writes {
		order = append(order, write.Op)
	}
	equal(t, "order of the writes", order, []hetznersim.Op{
		hetznersim.OpAddTarget, hetznersim.OpDeleteBalancer, hetznersim.OpRemoveTarget, hetznersim.OpRemoveTarget, hetznersim.OpChangeAlgorithm,
	})
	down.wantServed(public(2))
	shrunk.wantServed(public(1))
	deleted.wantGone()
	edited.wantReady()
}

// Once any read has shown drift, its repair is a change like any other. So the resync has only one rival here.
func TestScarceRequestsGoToAChangeBeforeAnEarlierResync(t *testing.T) {
	w := start(t, "ROBOTLB_BUDGET_RESERVE=0")
	drifted, edited := w.create("a-drifted"), w.create("b-edited")
	w.wait(time.Minute)
	w.advance(slices.MinFunc(w.op.queue.Deadlines(), time.Time.Compare).Sub(w.now()) - time.Second/2)
	drifted.tamper(func(b *hetznersim.Balancer) { b.Algorithm = hetznersim.RoundRobin })
	w.sim.SetRemaining(0)
	writes := w.requests(func() {
		w.advance(2 * time.Second)
		w.instantly(func() { edited.edit(fixtures.Annotations("lb-algorithm", "round-robin")) })
		w.wait(time.Minute)
	}, hetznersim.Writes)

	var order []int64
	for _, write := range writes {
		order = append(order, write.BalancerID)
	}
	equal(t, "balancers in the order of their writes", order, []int64{edited.balancer().ID, drifted.balancer().ID})
}

func TestOutageIsRepairedAheadOfRoutineAdditions(t *testing.T) {
	t.Parallel()
	// Each prepares an empty budget, and then the work that waits when the Pod moves.
	for name, prepare := range map[string]func(w *world, reader *service, work func()){
		"the budget is known to be empty": func(w *world, reader *service, work func()) {
			w.emptyBudget(reader)
			w.instantly(work)
		},
		"a 429 shows it": func(w *world, _ *service, work func()) {
			w.sim.SetRemaining(0)
			w.instantly(work)
		},
		"the operator starts with it": func(w *world, _ *service, work func()) {
			w.stop()
			work()
			w.sim.SetRemaining(0)
			w.start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			routine, down := w.createMany(15), w.createLocal(w.namespace, "web-sole-pod", 1)
			prepare(w, routine[0], func() { w.addNode(3) })
			w.instantly(func() { down.runsOn(2) })
			w.advance(repairTime)
			if targets := down.balancer().TargetIPs(); !slices.Contains(targets, public(2)[0]) {
				t.Errorf("after %s the targets are %v, and none is live", repairTime, targets)
			}

			w.wait(4 * time.Minute)
			down.wantServed(public(2))
			for _, s := range routine {
				s.wantServed(public(1, 2, 3))
				s.wantNoEvent(notice.SyncLoadBalancerFailed)
			}
		})
	}
}

// A new process has no list yet to tell the outage from the rest.
func TestOutageThatPredatesARestartWithAnEmptyBudgetIsRepairedFirst(t *testing.T) {
	w := start(t)
	routine, down := w.createMany(15), w.createLocal(w.namespace, "web-sole-pod", 1)
	addresses := down.ingress()
	w.stop()
	w.addNode(3)
	down.runsOn(2)
	w.sim.SetRemaining(0)
	began := w.now()
	adds := w.requests(func() {
		w.start()
		down.wantIngress(addresses...)
		w.wait(4 * time.Minute)
	}, onAddTarget, hetznersim.OnBalancer(down.balancer().ID))

	down.wantServed(public(2))
	atMost(t, "time to the repair", adds[len(adds)-1].Time.Add(actionTime).Sub(began), repairTime)
	for _, s := range routine {
		s.wantServed(public(1, 2, 3))
	}
}

func TestNoMessageCallsTrafficUnaffectedWhileAChangeWaits(t *testing.T) {
	reassures := regexp.MustCompile(`(?i)not affected|unaffected|keeps? (on )?(serving|working|forwarding)|traffic (still|goes on|continues)`)
	w := newWorld(t)
	w.startWithThreeNodes()
	down, heavy := w.createLocal(w.namespace, "down", 1), w.createLocal(w.addNamespace(), "heavy", 1)
	w.sim.SetRemaining(belowHalf)
	w.repeat(2*time.Second, 30*time.Second, movePods(heavy))
	w.sim.SetRemaining(0)
	w.instantly(func() { down.runsOn(2) })

	down.wantCondition(notice.RateLimited, "delayed")
	heavy.wantEvent(notice.Throttled)
	for _, s := range []*service{down, heavy} {
		var messages []string
		for _, e := range s.events() {
			messages = append(messages, e.Note)
		}
		for _, condition := range s.get().Status.Conditions {
			messages = append(messages, condition.Message)
		}
		if i := slices.IndexFunc(messages, reassures.MatchString); i >= 0 {
			t.Errorf("%s says %q", s.key.Name, messages[i])
		}
	}
}

// No request can give a Service without Pods a live target, so its edits repair no outage.
func TestOutageGoesAheadOfEditsToServicesWithoutPods(t *testing.T) {
	w := start(t)
	w.sim.SetQuota(50)
	idle, down := w.createLocals(20, w.addNamespace), w.createLocal(w.namespace, "web-sole-pod", 1)
	w.together(func() {
		for _, s := range idle {
			s.runsOn()
		}
	})
	w.wait(25 * time.Minute)

	w.emptyBudget(w.create("reader"))
	w.instantly(func() {
		for _, s := range idle {
			s.edit(fixtures.Annotations("lb-algorithm", "round-robin"))
		}
	})
	w.advance(time.Second)
	atMost(t, "time to the repair", down.repairDelay(2), repairTime)
}
