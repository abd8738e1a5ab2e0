package lbsync

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"robotlb/internal/balancer"
	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
)

var webOwner, mailOwner = ownerKey{service: balancer.Key{Name: "web"}}, ownerKey{service: balancer.Key{Name: "mail"}}

// withLateWrite returns a registry in which web has sent a step to balancer 1 and got no answer.
func withLateWrite(step plan.Step) (*registry, *ownerState, *clocktesting.FakeClock) {
	clock := clocktesting.NewFakeClock(time.Unix(1e9, 0))
	r := New(Config{Clock: clock, Hetzner: hetzner.New(hetzner.Config{Endpoint: "http://127.0.0.1:1", Clock: clock})}).services.balancers
	web := r.join(webOwner, time.Time{})
	web.lock()
	defer web.unlock()
	r.follow(web, 1)
	web.balancer.late.noteUnanswered(newWrite(step, &balancer.Balancer{ID: 1}, webOwner.service, webOwner), false, clock.Now())
	return r, web, clock
}

// waitsOn reports whether an owner's step waits once a plan has led it to a balancer.
func waitsOn(r *registry, o *ownerState, id int64, step plan.Step) bool {
	o.lock()
	defer o.unlock()
	r.follow(o, id)
	return waits(newWrite(step, &balancer.Balancer{ID: id}, o.key.service, o.key), &o.balancer.late)
}

func TestLateWriteStaysWithItsBalancerForTheNextOwner(t *testing.T) {
	r, web, _ := withLateWrite(plan.Protect{})
	r.leave(web)
	mail := r.join(mailOwner, time.Time{})
	for _, id := range []int64{1, 2} {
		if got := waitsOn(r, mail, id, plan.SetLabels{Purpose: plan.ToAdopt}); got != (id == 1) {
			t.Errorf("adopting balancer %d: waits = %t", id, got)
		}
	}
}

func TestLateAdoptionFollowsItsSenderToTheNextBalancer(t *testing.T) {
	r, web, _ := withLateWrite(plan.SetLabels{Balancer: &balancer.Balancer{ID: 1}, Purpose: plan.ToAdopt})
	if !waitsOn(r, web, 0, plan.Create{Balancer: &balancer.Balancer{}}) {
		t.Error("the create does not wait")
	}
}

func TestStateIsDroppedOnceNothingCanHappen(t *testing.T) {
	r, web, clock := withLateWrite(plan.Protect{})
	if r.leave(web); len(r.byID) != 1 || len(r.byOwner) != 1 {
		t.Errorf("while the write may arrive, %d balancers and %d owners are remembered", len(r.byID), len(r.byOwner))
	}
	clock.Step(lateWriteWindow)
	if r.unlock(r.lock(2)); len(r.byID)+len(r.byOwner) != 0 {
		t.Errorf("%d balancers and %d owners are left", len(r.byID), len(r.byOwner))
	}
}
