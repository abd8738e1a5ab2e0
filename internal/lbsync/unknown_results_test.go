package lbsync_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/lbsync"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

var queuedActions = hetznersim.Switches{ActionDuration: time.Second, Busy: hetznersim.BusyQueues, EffectAtEnd: true}

// syncAnnounced is the first sync of a process that finds robotlb/WritePending on the Service.
func (f *fixture) syncAnnounced(s *corev1.Service) lbsync.Result {
	f.restart()
	request := f.request(s, lbsync.Changed)
	request.WritePending = true
	return f.syncer.Sync(f.t.Context(), request)
}

// closeListener has another Service close the port of a balancer, as long as that leads to the nodePort.
func (f *fixture) closeListener(port, nodePort int) lbsync.ClosingResult {
	return f.closeListenerOf(nil, port, nodePort)
}

func (f *fixture) closeListenerOf(keeper *owner.Service, port, nodePort int) lbsync.ClosingResult {
	return f.syncer.Strays.Close(f.t.Context(), balancer.Key{Namespace: "shop", Name: "recipient"}, func(project plan.Snapshot) ([]owner.Stray, owner.Lookups) {
		var strays []owner.Stray
		for _, b := range project.Balancers {
			if listener, open := b.Listener(port); open && listener.NodePort == nodePort {
				strays = append(strays, owner.Stray{Balancer: b, Listener: listener, Keeper: keeper})
			}
		}
		return strays, owner.Lookups{}
	}, func() {})
}

func TestCreateUnderANewNameWaitsForThatOfThePreviousProcess(t *testing.T) {
	f := newFixture(t, instantActions)
	f.sim.Inject(hetznersim.Fault{Kind: hetznersim.DelayRequest, Match: hetznersim.Writes, Delay: time.Minute, Times: 1})
	f.wantPhase(f.sync(service("web")), lbsync.Failed)

	renamed := service("web", fixtures.Annotations("balancer", "front-door"))
	f.syncAnnounced(renamed)
	f.serve(renamed)
	f.clock.Step(time.Minute)
	if all := f.sim.Balancers(); len(all) != 1 {
		t.Errorf("the Service has %d balancers", len(all))
	}
}

func TestLateRetainDoesNotHitABalancerThatServesAgain(t *testing.T) {
	for name, restarts := range map[string]bool{"of this process": false, "of the previous process": true} {
		t.Run(name, func(t *testing.T) {
			f, retain := newFixture(t, instantActions), fixtures.Annotations("deletion-policy", "retain")
			web := service("web", retain)
			f.serve(web)
			f.sim.Inject(hetznersim.Fault{Kind: hetznersim.DelayRequest, Match: hetznersim.Ops(hetznersim.OpUpdateBalancer), Delay: time.Minute, Times: 1})
			release, announced := f.request(service("web", retain, deleted), lbsync.Changed), false
			release.Announce = func() error { announced = true; return nil }
			if f.wantPhase(f.syncer.Sync(t.Context(), release), lbsync.Failed); !announced {
				t.Error("the next process would not expect the labels")
			}

			if restarts {
				f.syncAnnounced(web)
			} else {
				f.sync(web)
			}
			f.clock.Step(time.Minute)
			if b := f.balancer("web"); b.Labels["robotlb/retained"] != "true" || len(b.Services)+len(b.Targets) > 0 {
				t.Fatalf("got the labels %v with the listeners %v and the targets %v", b.Labels, b.Services, b.Targets)
			}
			f.serve(web)
			f.wantTargets("web", 1, 2)
		})
	}
}

func TestLateLabelsOfAPreviousProcessDoNotUndoARetain(t *testing.T) {
	f, retain := newFixture(t, instantActions), fixtures.Annotations("deletion-policy", "retain")
	f.serve(service("web", retain))
	f.sim.Inject(hetznersim.Fault{Kind: hetznersim.DelayRequest, Match: hetznersim.Ops(hetznersim.OpUpdateBalancer), Delay: time.Minute, Times: 1})
	// A reverse DNS name needs a label.
	edit := f.request(service("web", retain, fixtures.Annotations("lb-reverse-dns", "web.example.com")), lbsync.Changed)
	gone := service("web", retain, deleted)
	announced := false
	edit.Announce = func() error { announced = true; return nil }
	if f.wantPhase(f.syncer.Sync(t.Context(), edit), lbsync.Failed); !announced {
		t.Error("the next process would not expect the labels")
	}

	f.syncAnnounced(gone)
	f.serve(gone)
	f.clock.Step(time.Minute)
	if labels := f.balancer("web").Labels; labels["robotlb/retained"] != "true" {
		t.Errorf("got the labels %v", labels)
	}
}

func TestStuckRemovalsDoNotEmptyABalancerTogether(t *testing.T) {
	f, web := newFixture(t, queuedActions), service("web")
	f.nodes = []int{1, 2, 3}
	f.settle(web)
	f.sim.Inject(hetznersim.Fault{Kind: hetznersim.StickAction, Match: hetznersim.Ops(hetznersim.OpRemoveTarget), Times: 1})
	for _, f.nodes = range [][]int{{2, 3}, {1, 3}, {1, 2}} {
		f.attempt(web, lbsync.Changed)
	}
	f.sim.ReleaseActions()
	f.clock.Step(time.Minute)
	if f.sim.RunningActions() > 0 || len(f.balancer("web").Targets) == 0 {
		t.Fatalf("%d actions still run, and the targets are %v", f.sim.RunningActions(), f.balancer("web").Targets)
	}
	f.settle(web)
	f.wantTargets("web", 1, 2)
}

func TestClosingDoesNotFollowAStuckMoveOfItsListener(t *testing.T) {
	for name, restarts := range map[string]bool{"of this process": false, "of the previous process": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, queuedActions)
			f.serve(service("web"))
			f.sim.Inject(hetznersim.Fault{Kind: hetznersim.StickAction, Times: 1})
			f.attempt(service("web", fixtures.NodePorts(30090)), lbsync.Changed)
			var keeper *owner.Service
			if restarts {
				keeper = &owner.Service{}
				f.restart()
				f.wantPhase(f.sync(service("web")), lbsync.Synced)
				f.clock.Step(f.closeListenerOf(keeper, 80, 30080).RequeueAfter)
			}

			if result := f.closeListenerOf(keeper, 80, 30080); result.Err == nil {
				t.Errorf("the closing reports no obstacle: %+v", result)
			}
			f.sim.ReleaseActions()
			f.clock.Step(time.Minute)
			f.closeListenerOf(keeper, 80, 30080)
			if open := f.balancer("web").Services; len(open) != 1 || open[0].DestinationPort != 30090 {
				t.Errorf("got the listeners %+v", open)
			}
		})
	}
}

func TestSyncWaitsForTheActionOfAClosing(t *testing.T) {
	f := newFixture(t, queuedActions)
	f.serve(service("web"))
	f.closeListener(80, 30080)
	moved := service("web", fixtures.NodePorts(30090))
	f.wantRequests(0, func() { f.wantPhase(f.sync(moved), lbsync.Queued) })
	f.pollActions()
	f.wantApplied(f.serve(moved), "add listener 80")
}

func TestTargetWhoseAnswerWasLostGetsTimeForItsFirstCheck(t *testing.T) {
	for name, kind := range map[string]hetznersim.FaultKind{"no answer": hetznersim.DropAnswer, "a stuck action": hetznersim.StickActionWithEffect} {
		t.Run(name, func(t *testing.T) {
			f, web := newFixture(t, instantActions), service("web")
			f.settle(web)
			f.nodes = []int{1, 2, 3}
			f.sim.Inject(hetznersim.Fault{Kind: kind, Match: onAddTarget, Times: 1})
			if wait := f.serve(web).RequeueAfter; wait > time.Minute {
				t.Errorf("its health is read in %v", wait)
			}
			f.wantTargets("web", 1, 2, 3)
		})
	}
}

func TestTheEndOfAStuckActionDoesNotPassForItsLateRepetition(t *testing.T) {
	f, web := newFixture(t, queuedActions), service("web")
	f.settle(web)
	f.nodes = []int{1, 2, 3}
	f.sim.Inject(hetznersim.Fault{Kind: hetznersim.StickAction, Match: onAddTarget, Times: 1})
	f.wantPhase(f.attempt(web, lbsync.Changed), lbsync.Failed)
	f.sim.Inject(hetznersim.Fault{Kind: hetznersim.DelayRequest, Match: onAddTarget, Delay: time.Minute, Times: 1})
	f.wantPhase(f.attempt(web, lbsync.Changed), lbsync.Failed)
	f.sim.ReleaseActions()
	f.clock.Step(5 * time.Second)

	f.serve(service("web", fixtures.Annotations("deletion-policy", "retain"), deleted))
	f.clock.Step(time.Minute)
	f.wantTargets("web")
}

func TestAStepThatFoundTheBalancerLockedIsPlannedAgainOnANewRead(t *testing.T) {
	f, web, other := newFixture(t, slowActions), service("web"), service("other", fixtures.NodePorts(30090))
	f.settle(web)
	f.settle(other)
	f.sim.Inject(hetznersim.Fault{Kind: hetznersim.StickAction, Times: 1})
	fixtures.Annotations("lb-algorithm", "round-robin")(web)
	f.sync(web)
	f.restart()
	wait := f.sync(web).RequeueAfter

	// Another Service reads the balancers while the action is still running.
	f.nodes = []int{1, 2, 3}
	f.sync(other)
	f.nodes = []int{1, 2}
	f.sim.ReleaseActions()
	f.clock.Step(wait)
	f.wantRequests(0, func() { f.serve(web) }, hetznersim.Ops(hetznersim.OpChangeAlgorithm))
}

func TestDeleteIsNotQueuedBehindAStuckAction(t *testing.T) {
	switches := queuedActions
	switches.DeleteAnswers204 = true
	f, web := newFixture(t, switches), service("web")
	f.settle(web)
	id := f.balancer("web").ID
	f.sim.Inject(hetznersim.Fault{Kind: hetznersim.StickAction, Times: 1})
	f.attempt(service("web", fixtures.NodePorts(30090)), lbsync.Changed)
	f.wantPhase(f.attempt(service("web", deleted), lbsync.Changed), lbsync.Failed)

	f.sim.ReleaseActions()
	f.clock.Step(time.Minute)
	if f.serve(web); f.balancer("web").ID != id {
		t.Error("the Service has lost its balancer")
	}
	if f.serve(service("web", deleted)); len(f.sim.Balancers()) > 0 {
		t.Error("the balancer is never deleted")
	}
}

func TestAStepThatWasQueuedBehindAStuckActionIsFollowedByARead(t *testing.T) {
	f := newFixture(t, queuedActions)
	f.settle(service("web"))
	f.sim.Inject(hetznersim.Fault{Kind: hetznersim.StickAction, Match: onAddTarget, Times: 1})
	f.nodes = []int{1, 2, 3}
	web := service("web", fixtures.Annotations("lb-algorithm", "round-robin"))
	f.sync(web)
	f.pollActions()
	f.wantPhase(f.sync(web), lbsync.InProgress)

	f.sim.ReleaseActions()
	f.pollActions()
	f.wantPhase(f.sync(web), lbsync.Synced)
	f.wantTargets("web", 1, 2, 3)
}
