package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

// joinByName adds a Service as HCCM leaves it after finding a balancer by the name in its annotation.
func (w *recordedWorld) joinByName(name string, b hetznersim.Balancer, status corev1.LoadBalancerStatus) *service {
	w.t.Helper()
	s := w.create(name, fixtures.Finalizers(cloudFinalizer), hccm("name", b.Name), fixtures.Ports(8443))
	s.editStatus(func(s *corev1.Service) { s.Status.LoadBalancer = status })
	return s
}

// forwardOnlyTo gives a balancer the listener that HCCM makes for a Service of joinByName. Older versions leave their label as it is.
func (s *service) forwardOnlyTo(id int64, updatesLabel bool) hetznersim.Balancer {
	s.t.Helper()
	listener := hetznersim.Service{Protocol: hetznersim.TCP, ListenPort: 8443, DestinationPort: s.nodePort(8443)}
	s.w.must(s.w.sim.EditBalancer(id, func(b *hetznersim.Balancer) {
		if b.Services = []hetznersim.Service{listener}; updatesLabel {
			b.Labels[hccmLabel] = string(s.uid)
		}
	}))
	b, _ := s.w.sim.Balancer(id)
	return b
}

// goBackAndPassOn takes web over, gives it back to HCCM and deletes it there. HCCM then uses its protected balancer for shop.
func goBackAndPassOn(t *testing.T, updatesLabel bool) (w *recordedWorld, shop *service, passed hetznersim.Balancer) {
	t.Helper()
	w, web := takenOver(t, hccmclusters.Defaults, "web")
	passed, status := web.editInConsole(func(b *hetznersim.Balancer) { b.Protected, b.Name = true, "edge" }), web.get().Status.LoadBalancer
	web.edit(ignored)
	w.stop()
	web.delete()
	shop = w.joinByName("shop", passed, status)
	return w, shop, shop.forwardOnlyTo(passed.ID, updatesLabel)
}

func TestHCCMsNewerLabelWinsOverRobotlbsOldOnes(t *testing.T) {
	w, shop, passed := goBackAndPassOn(t, true)
	defer shop.keepsStatus()()
	namesake := w.create("web")
	w.replace()
	shop.wantReplaced()
	w.wantState("the balancer that HCCM passed on", passed)
	equal(t, "balancer of shop", shop.balancer().ID, passed.ID)
	equal(t, "the namesake has that balancer", namesake.balancer().ID == passed.ID, false)
}

func TestABalancerThatHCCMUsesUnderAStaleLabelIsNotTaken(t *testing.T) {
	w, shop, passed := goBackAndPassOn(t, false)
	defer shop.keepsStatus()()
	namesake := w.create("web")
	w.wantNoWrites(func() {
		w.replace()
		w.wait(2 * resync)
		shop.wantConflict("hand it over")
		namesake.wantConflict("Service " + shop.key.String())
		namesake.delete()
	})
	namesake.wantGone()
	w.wantUntouched(passed)
}

func TestTwoServicesWithOneHCCMNameKeepTheirStatus(t *testing.T) {
	t.Parallel()
	for name, forwardsToSecond := range map[string]bool{"it forwards to the one in its label": false, "it forwards to the other": true} {
		t.Run(name, func(t *testing.T) {
			w := newRecordedWorld(t, hccmclusters.Defaults, "web")
			web := w.services["web"]
			b := web.editInConsole(func(b *hetznersim.Balancer) { b.Name, b.Created = "edge", time.Now().Add(time.Minute) })
			web.edit(hccm("name", "edge"))
			second := w.joinByName("second", b, web.get().Status.LoadBalancer)
			if forwardsToSecond {
				b = second.forwardOnlyTo(b.ID, false)
			}
			defer web.keepsStatus()()
			defer second.keepsStatus()()
			w.replace()
			w.wait(2 * resync)
			second.wantConflict()
			w.wantState("the balancer", b)
			w.wantBalancers(1)
		})
	}
}

func TestAnotherToolsBalancerIsRememberedWithoutItsSigns(t *testing.T) {
	t.Parallel()
	for name, strip := range map[string]func(*hetznersim.Balancer){
		"HCCM's label": func(b *hetznersim.Balancer) { delete(b.Labels, hccmLabel) },
		"every sign of that tool": func(b *hetznersim.Balancer) {
			b.Labels, b.Targets, b.Created = map[string]string{hccmLabel: b.Labels[hccmLabel]}, serverTargets(true, vm0, vm1, vm2), time.Now().Add(time.Minute)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, traefik := takenOver(t, hccmclusters.TerraformMade, "traefik")
			id := traefik.hccmBalancer().ID
			w.must(w.sim.EditBalancer(id, strip))
			theirs, _ := w.sim.Balancer(id)
			w.replace()
			w.removeNode("vm2")
			traefik.wantReplaced()
			theirs.Targets = withoutServer(theirs.Targets, vm2)
			w.wantUntouched(theirs)
			equal(t, "series of its targets", len(w.series("robotlb_service_targets")) > 0, true)

			w.allowNoTargets()
			traefik.delete()
			traefik.wantGone()
			w.wantEmptied(theirs)
		})
	}
}

func TestStatusListsABalancerThatWasLeftToAnotherTool(t *testing.T) {
	w, traefik := takenOver(t, hccmclusters.TerraformMade, "traefik")
	theirs := traefik.hccmBalancer()
	w.allowNoTargets()
	traefik.delete()
	if status := w.command("status"); !containsAll(status, []string{"Left to another tool", theirs.Name}) {
		t.Errorf("robotlb status does not list the balancer:\n%s", status)
	}
	equal(t, "orphans", w.series("robotlb_orphaned_balancers"), []float64{0})
}
