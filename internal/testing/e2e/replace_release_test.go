package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

func TestReplaceLabelsAndDeletesABalancerThatHCCMMade(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults, "web", "mail")
	web, mail := w.services["web"], w.services["mail"]
	mail.edit(hccm("name", "edge"))
	mail.editInConsole(func(b *hetznersim.Balancer) { b.Name, b.Created = "edge", w.now() })
	w.wantOnlyLabelWrites(func() { w.replace() })
	for _, s := range w.services {
		s.wantSameBalancer(s.hccmBalancer())
		s.wantEvent(notice.BalancerAdopted)
	}

	mail.delete()
	mail.wantGone()
	web.edit(fixtures.Type(corev1.ServiceTypeNodePort))
	web.wantReleased()
	w.wantBalancers(0)
}

func TestReplaceReleasesWhatWentWhileNoControllerRan(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults, "web", "api", "mail")
	web, api, mail := w.services["web"], w.services["api"], w.services["mail"]
	web.delete()
	api.edit(fixtures.Type(corev1.ServiceTypeNodePort))
	w.replace()
	web.wantGone()
	api.wantReleased()
	w.wantBalancers(1)
	mail.wantSameBalancer(mail.hccmBalancer())
}

func TestReplaceKeepsAnAddressForTheNextServiceOfTheName(t *testing.T) {
	t.Parallel()
	for name, keep := range map[string]func(*service){
		"retained":  func(s *service) { s.edit(fixtures.Annotations("deletion-policy", "retain")) },
		"protected": func(s *service) { s.editInConsole(func(b *hetznersim.Balancer) { b.Protected = true }) },
	} {
		t.Run(name, func(t *testing.T) {
			w, web := takenOver(t, hccmclusters.Defaults, "web")
			was := web.balancer()
			keep(web)
			w.allowNoTargets()
			web.delete()
			web.wantGone()
			web.wantEvent(notice.BalancerRetained)

			next := w.create("web")
			next.wantReplaced()
			next.wantSameBalancer(was)
			next.wantListeners(80)
			next.wantIngress(allAddresses(was)...)
			equal(t, "the balancer that HCCM would find", next.hccmBalancer().ID, was.ID)
		})
	}
}
