package e2e

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

var retained = fixtures.Annotations("deletion-policy", "retain")

// neverMoreThan fails the test if the project ever has more balancers.
func (w *world) neverMoreThan(limit int) {
	var count atomic.Int64
	w.sim.Observe(func(change hetznersim.Change) {
		switch {
		case change.After == nil:
			count.Add(-1)
		case change.Before == nil && count.Add(1) > int64(limit):
			w.t.Errorf("%s is one balancer more than %d", change.After.Name, limit)
		}
	})
}

func withReason(all []*service, reason notice.Reason) []*service {
	return slices.DeleteFunc(slices.Clone(all), func(s *service) bool { return s.condition().Reason != string(reason) })
}

func TestQuotaHoldsForServicesCreatedTogether(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*world){
		"no fault":    func(*world) {},
		"late create": func(w *world) { w.delayNext(onCreate, 40*time.Second) },
		"lost answer": func(w *world) { w.sim.Inject(hetznersim.Fault{Kind: hetznersim.LoseAnswer, Match: onCreate, Times: 2}) },
		"refusal":     func(w *world) { w.answerOnceWith(hetznersim.CodeResourceLimitExceeded, onCreate) },
	} {
		t.Run(name, func(t *testing.T) {
			w := startWithRule(t, "maxBalancers: 2")
			w.neverMoreThan(2)
			fault(w)
			all := w.createMany(6)
			w.restart()
			w.wait(2 * resync)
			served, denied := withReason(all, notice.BalancerReady), withReason(all, notice.PolicyDenied)
			if len(served) != 2 || len(denied) != 4 {
				t.Fatalf("%d are served and %d denied", len(served), len(denied))
			}
			denied[0].wantDenied("balancer number 3", "Allowed: 2")

			served[0].delete()
			equal(t, "served once one has gone", len(withReason(denied, notice.BalancerReady)), 1)
		})
	}
}

func TestQuotaCountsBalancersThatNoServiceUses(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(*service){
		"retained":            func(s *service) { s.edit(retained); s.delete() },
		"orphaned":            func(s *service) { s.w.together(s.vanish) },
		"ignored":             func(s *service) { s.edit(fixtures.Annotations("ignore", "true")) },
		"ignored and deleted": func(s *service) { s.edit(fixtures.Annotations("ignore", "true")); s.delete() },
	} {
		t.Run(name, func(t *testing.T) {
			w := startWithRule(t, "maxBalancers: 1")
			w.allowNoTargets()
			first := w.create("first")
			left := first.balancer()
			leave(first)
			second := w.create("second")
			second.wantDenied("Allowed: 1, counting retained, orphaned and ignored")
			w.wantBalancers(1)

			w.must(w.sim.DeleteBalancer(left.ID))
			w.wait(resync)
			second.wantServed(public(1, 2))
		})
	}
}

func TestQuotaIsPerNamespaceAndGivesARetainedBalancerBack(t *testing.T) {
	w := newTenantWorld(t)
	w.allowNoTargets()
	w.writePolicy("rules: [{namespaces: [test-*], maxBalancers: 1}]")
	w.startWithPolicy()
	web := w.create("web", retained)
	was := web.balancer()
	w.create("web", fixtures.Namespace(w.addNamespace())).wantReady()

	web.delete()
	web = w.create("web")
	web.wantReady()
	web.wantSameBalancer(was)
}

func TestAHopelessRequestCostsNoReadsOfItsOwn(t *testing.T) {
	w := startWithRule(t, "networks: []", "certificates: []", "maxBalancers: 0")
	for i, ask := range []fixtures.ServiceOption{
		fixtures.Annotations("lb-network", "guess"), fixtures.Annotations("lb-protocol", "https", "lb-certificates", "guess"), fixtures.Ports(80),
	} {
		for j := range 3 {
			w.create(fmt.Sprint("web-", i, "-", j), ask).wantDenied()
			w.wait(31 * time.Second)
		}
	}
	w.wait(time.Hour)
	// A resync reads the balancers and the certificates.
	atMost(t, "requests in an hour", len(w.requests(func() { w.wait(time.Hour) })), 2*int(time.Hour/resync)+2)
}

func TestNothingIsRetainedAgainstTheRule(t *testing.T) {
	w := startWithRule(t, "retain: false")
	for round, ask := range []fixtures.ServiceOption{retained, fixtures.Annotations("lb-delete-protection", "true"), fixtures.Annotations("deletion-policy", "unreadable"), fixtures.Annotations("deletion-policy.80", "retain")} {
		w.create(fmt.Sprint("at-once-", round), ask).delete()

		later := w.create(fmt.Sprint("later-", round))
		later.edit(ask)
		later.delete()
		later.wantGone()
		later.wantEvent(notice.PolicyDenied, "Allowed: delete")

		unseen := w.create(fmt.Sprint("unseen-", round))
		w.stop()
		unseen.edit(ask)
		unseen.delete()
		w.restart()
		w.wantBalancers(0)
	}
}
