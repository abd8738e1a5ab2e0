package lbsync_test

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"robotlb/internal/hetzner"
	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

var (
	instantActions = hetznersim.Switches{}
	slowActions    = hetznersim.Switches{ActionDuration: time.Second}

	onList = hetznersim.Ops(hetznersim.OpListBalancers)
)

func TestSyncReturnsWhileAnActionRunsAndTheNextOneContinues(t *testing.T) {
	f, web := newFixture(t, slowActions), service("web")
	f.wantPhase(f.sync(web), lbsync.InProgress)
	if wait, unfinished := f.syncer.Unfinished(f.request(web, lbsync.Changed).State); wait != hetzner.ActionDeadline || !unfinished {
		t.Errorf("Unfinished gives %v, %t", wait, unfinished)
	}
	f.wantRequests(0, func() { f.wantPhase(f.sync(web), lbsync.InProgress) })

	if f.pollActions(); f.woken != 1 {
		t.Errorf("the end of the action woke the caller %d times", f.woken)
	}
	result := f.sync(web)
	f.wantPhase(result, lbsync.Synced)
	f.wantApplied(result, `create balancer "web.shop"`)
	f.wantTargets("web", 1, 2)
	if result.RequeueAfter > time.Minute || result.Plan.Balancer.ID != f.balancer("web").ID {
		t.Errorf("got the balancer %v and a resync in %v", result.Plan.Balancer, result.RequeueAfter)
	}
}

func TestUpdatesAreReturnedTogetherWhenTheAttemptEnds(t *testing.T) {
	f, web := newFixture(t, slowActions), service("web")
	f.serve(web)
	f.nodes = []int{2, 3}
	for range 2 {
		f.wantApplied(f.sync(web))
		f.pollActions()
	}
	f.wantApplied(f.sync(web), "add target "+nodeIP(3), "remove target "+nodeIP(1))
	f.wantApplied(f.sync(web))
}

func TestOverlappingSyncsOfOneBalancerCreateItOnce(t *testing.T) {
	f := newFixture(t, instantActions)
	request := f.request(service("web"), lbsync.Changed)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { f.syncer.Sync(t.Context(), request) })
	}
	callers.Wait()
	if writes := f.sim.Requests(hetznersim.Writes); len(writes) != 1 {
		t.Errorf("got the writes %v", writes)
	}
}

func TestReadOnlySyncAndPreviewWriteNothing(t *testing.T) {
	f := newFixture(t, instantActions)
	request := f.request(service("web"), lbsync.Changed)
	request.ReadOnly = true
	previewed, err := f.syncer.Preview(t.Context(), request.State, nil)
	f.must(err)
	if f.syncer.Len() != 0 {
		t.Error("the preview is remembered")
	}
	for _, result := range []lbsync.Result{previewed, f.syncer.Sync(t.Context(), request)} {
		if result.Phase != lbsync.Pending || len(result.Plan.Steps) != 1 || f.sim.Count(hetznersim.Writes) != 0 {
			t.Errorf("got %+v after the writes %v", result, f.sim.Requests(hetznersim.Writes))
		}
	}
}

func TestInvalidStateCostsNoRequestButAPreviewFindsItsBalancer(t *testing.T) {
	f := newFixture(t, instantActions)
	f.serve(service("web"))
	invalid := service("web", fixtures.Annotations("lb-algorithm", "fastest"))
	f.wantRequests(0, func() { f.wantPhase(f.sync(invalid), lbsync.Failed) })

	result, err := f.syncer.Preview(t.Context(), f.request(invalid, lbsync.Changed).State, nil)
	f.must(err)
	if notice.From(result.Err).Reason != notice.InvalidAnnotation || result.Plan.Balancer == nil {
		t.Errorf("got %v and the balancer %v", result.Err, result.Plan.Balancer)
	}
}

func TestFailedStepDoesNotStopTheOthers(t *testing.T) {
	f := newFixture(t, instantActions)
	f.serve(service("web"))
	f.nodes = []int{1, 2, 3}
	f.sim.Inject(hetznersim.Fault{Match: hetznersim.Ops(hetznersim.OpAddTarget), Code: hetznersim.CodeResourceLimitExceeded})
	result := f.attempt(service("web", fixtures.Annotations("lb-algorithm", "round-robin")), lbsync.Changed)
	f.wantPhase(result, lbsync.Failed)
	f.wantApplied(result, "change algorithm")
	if cause := notice.From(result.Err); cause.Reason != notice.QuotaExceeded {
		t.Errorf("got %+v", cause)
	}
}

func TestCreateWithALostAnswerCountsAsApplied(t *testing.T) {
	f := newFixture(t, instantActions)
	f.sim.Inject(hetznersim.Fault{Kind: hetznersim.DropAnswer, Match: hetznersim.Writes, Times: 1})
	f.wantApplied(f.serve(service("web")), `create balancer "web.shop"`)
}

func TestRateLimitPausesTheAttemptAndDoesNotEndIt(t *testing.T) {
	f, web := newFixture(t, instantActions), service("web")
	f.serve(web)
	f.nodes = []int{1, 2, 3}
	lift := f.sim.Inject(hetznersim.Fault{Match: hetznersim.Writes, Code: hetznersim.CodeRateLimitExceeded})
	// More pauses than the loop allows plans.
	for range 200 {
		result := f.sync(web)
		f.wantPhase(result, lbsync.RateLimited)
		f.clock.Step(result.RequeueAfter)
	}
	lift()
	f.serve(web)
	f.wantTargets("web", 1, 2, 3)
}

func TestCancelledSyncKeepsItsAppliedStepsForTheNext(t *testing.T) {
	f, web := newFixture(t, slowActions), service("web")
	f.sync(web)
	f.pollActions()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	f.wantApplied(f.syncer.Sync(ctx, f.request(web, lbsync.Changed)))
	f.wantApplied(f.serve(web), `create balancer "web.shop"`)
}

func TestBusyDelayHoldsBeforeTheFirstWrite(t *testing.T) {
	f, web := newFixture(t, slowActions), service("web")
	f.serve(web)
	f.sim.Inject(hetznersim.Fault{Kind: hetznersim.StickActionWithEffect, Times: 1})
	fixtures.Annotations("lb-algorithm", "round-robin")(web)
	f.sync(web)

	// After a restart, this removal first asks for running actions.
	f.restart()
	f.nodes = []int{1}
	first := f.sync(web)
	if first.Phase != lbsync.InProgress || first.Wrote || first.RequeueAfter != 2*time.Second {
		t.Fatalf("got %+v", first)
	}
	f.clock.Step(time.Second)
	f.wantRequests(0, func() { f.wantPhase(f.sync(web), lbsync.InProgress) })

	f.sim.ReleaseActions()
	f.serve(web)
	f.wantTargets("web", 1)
}

func TestLoopEndsIfAnotherToolKeepsMakingWork(t *testing.T) {
	f := newFixture(t, instantActions)
	f.sim.AddDNSZone("example.com")
	web := service("web", fixtures.Annotations("lb-protocol", "https", "lb-certificate-domains", "example.com"))
	f.serve(web)
	labels, made := f.sim.Certificates()[0].Labels, 0
	// Each copy has robotlb's labels and is not wanted, so robotlb deletes it and reads the list again.
	f.sim.BeforeRequest(func(request hetznersim.Request) (err error) {
		if made < 500 && request.Op == hetznersim.OpListCertificates {
			made++
			_, err = f.sim.AddCertificate(hetznersim.Certificate{Name: "copy-" + strconv.Itoa(made), Labels: labels, Domains: []string{"old.example.com"}})
		}
		return err
	})
	fixtures.Annotations("reconcile-at", "now")(web)
	result := f.sync(web)
	if result.Phase != lbsync.Failed || !strings.Contains(result.Err.Error(), "another tool") || made > 100 {
		t.Errorf("got %v after %d rounds", result.Err, made)
	}
}

func TestLargestChangeStaysWithinTheBound(t *testing.T) {
	f, web := newFixture(t, slowActions), service("web", fixtures.Annotations("balancer-type", "lb31"))
	f.nodes = nil
	for n := range 120 {
		f.nodes = append(f.nodes, n+1)
	}
	f.serve(web)
	for i := range f.nodes {
		f.nodes[i] += 120
	}
	// Only the free slots are filled until a new target is healthy.
	steps := len(f.serve(web).Applied)
	if result := f.settle(web); steps+len(result.Applied) != 240 || len(result.Applied) < 200 {
		t.Errorf("got %d steps, and %d after the first health check", steps, len(result.Applied))
	}
}

func TestReleaseDeletesAndForgetLeavesNothing(t *testing.T) {
	f := newFixture(t, slowActions)
	f.serve(service("web"))
	gone := service("web", deleted)
	result := f.serve(gone)
	if _, isDelete := result.Applied[0].Step.(plan.Delete); !isDelete || len(f.sim.Balancers()) != 0 {
		t.Errorf("applied %v, and the project has %v", result.Applied, f.sim.Balancers())
	}
	if f.syncer.Forget(f.request(gone, lbsync.Changed).State.Key); f.syncer.Len() != 0 {
		t.Error("the balancer is still remembered")
	}
}
