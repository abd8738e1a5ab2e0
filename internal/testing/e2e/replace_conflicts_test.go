package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

// runSuggestedHandOver runs the command in the Service's condition, which has to be about this balancer.
func (s *service) runSuggestedHandOver(id int64) {
	s.t.Helper()
	arguments := s.adopting(hetznersim.Balancer{ID: id})
	s.wantConflict("robotlb adopt " + strings.Join(arguments, " "))
	s.runsOn(1)
	s.w.beginAdopt("y\n", arguments...)
}

func TestReplaceClaimsNothingByNameAlone(t *testing.T) {
	t.Parallel()
	stale := func(b *hetznersim.Balancer) { b.Labels[hccmLabel] = "uid-of-an-earlier-service" }
	unlabelled := func(b *hetznersim.Balancer) { delete(b.Labels, hccmLabel) }
	for name, c := range map[string]struct {
		recording hccmclusters.Name
		service   string
		label     func(*hetznersim.Balancer)
	}{
		"annotated name, stale label": {hccmclusters.TerraformMade, "traefik", stale},
		"annotated name, no label":    {hccmclusters.TerraformMade, "traefik", unlabelled},
		"default name, stale label":   {hccmclusters.Defaults, "web", stale},
	} {
		t.Run(name, func(t *testing.T) {
			w := newRecordedWorld(t, c.recording, c.service)
			s := w.services[c.service]
			theirs, wantSameStatus := s.editInConsole(c.label), s.keepsStatus()
			w.wantNoWrites(func() {
				w.replace()
				w.wait(resync)
			})
			s.wantConflict("robotlb adopt")
			wantSameStatus()

			s.runSuggestedHandOver(theirs.ID)
			w.wantOnlyLabelWrites(s.force)
			s.wantReplaced()
			equal(t, "the balancer that HCCM would find", s.hccmBalancer().ID, theirs.ID)
			wantSameStatus()
		})
	}
}

func TestReplaceDoesNotDeleteABalancerThatOnlyHasTheName(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults)
	theirs := w.seed(handMade("edge"))
	w.replace()
	w.wantNoWrites(func() {
		web := w.create("web", hccm("name", theirs.Name))
		web.wantConflict(theirs.Name)
		web.wantIngress()
		web.delete()
		web.wantGone()
	})
}

func TestReplaceDoesNotFightARunningHCCM(t *testing.T) {
	w, web := takenOver(t, hccmclusters.Defaults, "web")
	addresses := web.ingress()
	w.wantNoWrites(func() {
		web.edit(func(s *corev1.Service) { s.Finalizers = append(s.Finalizers, cloudFinalizer) })
		web.wantConflict("cloud controller manager")

		web.editStatus(hostnameIngress)
		web.edit(hccm("algorithm-type", "least_connections"))
		w.removeNode("vm2")
		w.wait(resync)
		w.restart()
	})
	web.wantConflict("cloud controller manager")
	web.wantFinalizers(finalizer, cloudFinalizer)
	web.wantIngress("lb.example.com")

	web.edit(fixtures.Finalizers(finalizer))
	web.wantReplaced()
	web.wantIngress(addresses...)
	web.wantAllTargets(serverTargets(false, vm0, vm1)...)
	equal(t, "algorithm", web.balancer().Algorithm, hetznersim.LeastConnections)
}

func TestReplaceResumesOnceTheUserSaysThatHCCMHasStopped(t *testing.T) {
	w, web := takenOver(t, hccmclusters.Defaults, "web")
	for range 2 {
		web.edit(fixtures.Finalizers(finalizer, cloudFinalizer))
		web.wantConflict("HCLOUD_LOAD_BALANCERS_ENABLED=false", "robotlb/reconcile-at")
		w.restart()
		w.wantNoWrites(web.force)
		web.wantReplaced()
	}
}

func TestReplaceLeavesANewServiceToARunningHCCM(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults)
	w.replace()
	var web *service
	w.wantNoWrites(func() {
		w.together(func() {
			web = w.create("web")
			web.edit(fixtures.Finalizers(cloudFinalizer))
		})
		w.wait(resync)
		w.restart()
	})
	web.wantConflict("cloud controller manager")
	web.wantFinalizers(cloudFinalizer)
}

func TestReplaceDoesNotTakeTheBalancerThatAnotherServiceNames(t *testing.T) {
	t.Parallel()
	for recording, name := range map[hccmclusters.Name]string{hccmclusters.Defaults: "web", hccmclusters.TerraformMade: "traefik"} {
		t.Run(name, func(t *testing.T) {
			w, owner := takenOver(t, recording, name)
			w.wantNoWrites(func() {
				other := w.create("other", hccm("name", owner.hccmBalancer().Name))
				other.wantConflict(owner.hccmBalancer().Name)
				other.wantIngress()
				other.delete()
				other.wantGone()
			})
			owner.wantReplaced()
		})
	}
}
