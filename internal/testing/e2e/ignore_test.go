package e2e

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

var ignored = fixtures.Annotations("ignore", "true")

// forEachOrigin runs a test on a Service that robotlb has come to serve in each possible way. Its balancer is the
// project's only one, and leads to vm0, vm1 and vm2.
func forEachOrigin(t *testing.T, test func(*testing.T, *recordedWorld, *service, hetznersim.Balancer)) {
	t.Parallel()
	created := func(setting string) func(*testing.T) (*recordedWorld, *service) {
		return func(t *testing.T) (*recordedWorld, *service) {
			w := newRecordedWorld(t, hccmclusters.Defaults)
			w.replace(setting)
			return w, w.create("web")
		}
	}
	for name, serve := range map[string]func(*testing.T) (*recordedWorld, *service){
		"created without the switch": created(keepHCCM),
		"created with the switch":    created(replaceHCCM),
		"made by HCCM":               func(t *testing.T) (*recordedWorld, *service) { return takenOver(t, hccmclusters.Defaults, "web") },
		"made by Terraform": func(t *testing.T) (*recordedWorld, *service) {
			return takenOver(t, hccmclusters.TerraformMade, "traefik")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, s := serve(t)
			s.wantReady()
			test(t, w, s, w.sim.Balancers()[0])
		})
	}
}

func (s *service) wantNothingOfRobotlbs() {
	s.t.Helper()
	s.wantFinalizers()
	left := s.get().Status.Conditions
	meta.RemoveStatusCondition(&left, "robotlb/ExternalBalancer")
	equal(s.t, "conditions of "+s.key.Name, len(left), 0)
}

func TestIgnoreLeavesTheBalancerAndTheAddress(t *testing.T) {
	forEachOrigin(t, func(t *testing.T, w *recordedWorld, s *service, _ hetznersim.Balancer) {
		wantSameStatus := s.keepsStatus()
		w.wantNoWrites(func() {
			s.edit(ignored)
			s.wantNothingOfRobotlbs()
			w.removeNode("vm2")
			w.restart()
			w.wait(resync)
			s.wantNothingOfRobotlbs()
			wantSameStatus()
			equal(t, "orphans", w.metric("robotlb_orphaned_balancers"), 0)
			equal(t, "suggested deletions", w.suggestedDeletions(s), nil)

			s.delete()
			s.wantGone()
			w.wait(resync)
		})
	})
}

func TestIgnoreRemovedResumesWithTheSameBalancer(t *testing.T) {
	forEachOrigin(t, func(t *testing.T, w *recordedWorld, s *service, want hetznersim.Balancer) {
		wantSameStatus, replaced := s.keepsStatus(), s.replacesHCCM()
		s.edit(ignored)
		w.removeNode("vm2")
		w.restart()
		s.edit(fixtures.WithoutAnnotations("ignore"))

		want.Targets = withoutServer(want.Targets, vm2)
		w.wantState("the balancer", want)
		w.wantBalancers(1)
		s.wantReady()
		s.wantFinalizers(finalizer)
		equal(t, replacesConditionType, s.replacesHCCM(), replaced)
		wantSameStatus()
	})
}

func TestIgnoreWithAnUnreadableValueKeepsTheAddress(t *testing.T) {
	w, web := takenOver(t, hccmclusters.Defaults, "web")
	was, wantSameStatus := web.balancer(), web.keepsStatus()
	w.wantNoWrites(func() { web.edit(fixtures.Annotations("ignore", "ture")) })
	web.wantWarning("robotlb/ignore", "ture")
	wantSameStatus()

	w.allowNoTargets()
	web.delete()
	web.wantGone()
	web.wantEvent(notice.BalancerRetained)
	was.Services, was.Targets = nil, nil
	w.wantState("the balancer", was)
}

func TestIgnoreOnANewServiceGivesItNothing(t *testing.T) {
	withAndWithoutTheSwitch(t, func(_ *testing.T, w *recordedWorld) {
		w.wantNoWrites(func() {
			w.create("classless", ignored).wantIgnored()
			w.create("classed", ignored, fixtures.Class("robotlb")).wantIgnored()
		})
		w.create("served", fixtures.Annotations("ignore", "false")).wantReady()
	})
}

func TestIgnoreSetWhileTheOperatorIsDownSurvivesADeletion(t *testing.T) {
	w, web := takenOver(t, hccmclusters.Defaults, "web")
	w.stop()
	web.edit(ignored)
	web.delete()
	w.wantNoWrites(func() { w.replace() })
	web.wantGone()
}

func TestIgnoreExemptsAServiceFromTheTakeover(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults, "web")
	web := w.services["web"]
	web.edit(ignored)
	was := web.get()
	w.wantNoWrites(func() { w.replace() })
	equal(t, "the Service", web.get(), was)
}

func TestIgnoreIsTheWayBackToHCCM(t *testing.T) {
	w, web := takenOver(t, hccmclusters.Defaults, "web")
	for name, s := range map[string]*service{"taken over": web, "created": w.create("new")} {
		s.edit(ignored)
		equal(t, "name of the balancer that was "+name, s.hccmBalancer().Name, s.hccmDefaultName())
		w.wantNoWrites(func() {
			// This is what HCCM does when it takes the Service.
			s.edit(fixtures.Finalizers(cloudFinalizer))
			s.editStatus(hostnameIngress)
			w.wait(resync)
		})
		s.wantFinalizers(cloudFinalizer)
		s.wantIngress("lb.example.com")
		s.wantNoWarnings()
	}
}

func TestIgnoreRemovedTakesOverFromHCCMAgain(t *testing.T) {
	w, web := takenOver(t, hccmclusters.Defaults, "web")
	wantSameStatus := web.keepsStatus()
	w.wantNoWrites(func() {
		web.edit(fixtures.Finalizers(finalizer, cloudFinalizer))
		web.wantConflict(`robotlb/ignore: "true"`)
		web.edit(ignored)
		web.wantFinalizers(cloudFinalizer)
		equal(t, "conditions", web.get().Status.Conditions, nil)

		web.edit(fixtures.WithoutAnnotations("ignore"))
	})
	web.wantReplaced()
	wantSameStatus()
}

func TestIgnoreRemovedAfterTheSwitchChangesNoServiceOfRobotlbs(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults)
	w.replace(keepHCCM)
	web := w.create("web")
	w.wantNoWrites(func() {
		web.edit(ignored)
		w.replace()
		web.edit(fixtures.WithoutAnnotations("ignore"))
	})
	web.wantRobotlbsDefaults()
}

func TestIgnoreExemptsAServiceOfServiceLB(t *testing.T) {
	w := start(t)
	traefik := w.create("traefik", ignored, fixtures.Finalizers(cloudFinalizer))
	traefik.editStatus(fixtures.Ingress(private(1, 2)...))
	was := traefik.get()
	w.restart()
	w.wait(resync)
	equal(t, "the Service", traefik.get(), was)
	w.wantBalancers(0)
}

func TestIgnoreStopsAChangeThatIsUnderWay(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.instantly(func() { web.edit(fixtures.Ports(81, 82, 83)) })
	w.wantNoWrites(func() {
		web.edit(ignored)
		w.wait(resync)
	})
	web.wantNothingOfRobotlbs()

	web.edit(fixtures.WithoutAnnotations("ignore"))
	web.wantListeners(81, 82, 83)
	web.wantServed(public(1, 2))
}

func TestIgnoreFreesAServiceWhoseDeletionHangs(t *testing.T) {
	w := start(t)
	web := w.create("web")
	was := web.balancer()
	lift := w.answerWith(hetznersim.CodeInvalidInput, onDelete)
	web.delete()
	equal(t, "the Service exists", web.exists(), true)
	web.edit(ignored)
	web.wantGone()
	lift()
	w.wait(resync)
	w.wantUntouched(was)
	equal(t, "orphans", w.metric("robotlb_orphaned_balancers"), 1)
}

func TestIgnoreOnARestoredServiceKeepsItsBalancerForLater(t *testing.T) {
	w := start(t)
	was, _, _ := w.orphan()
	web := w.create("web", ignored)
	w.wantNoWrites(func() { w.wait(resync) })
	equal(t, "orphans", w.metric("robotlb_orphaned_balancers"), 0)
	equal(t, "suggested deletions", w.suggestedDeletions(web), nil)

	web.edit(fixtures.WithoutAnnotations("ignore"))
	web.wantSameBalancer(was)
	web.wantServed(public(1, 2))
}
