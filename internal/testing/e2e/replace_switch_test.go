package e2e

import (
	"fmt"
	"testing"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

// wantRobotlbsDefaults is for a Service without robotlb/ annotations, among the nodes of a recording.
func (s *service) wantRobotlbsDefaults() {
	s.t.Helper()
	b := s.balancer()
	equal(s.t, "balancer of "+s.key.Name,
		[]any{b.Name, b.Type, b.Location, b.Algorithm, b.Network, b.Labels[hccmLabel]},
		[]any{s.defaultName(), "lb11", "hel1", hetznersim.LeastConnections, int64(0), ""})
	s.wantReady()
	s.wantIngress(s.address())
	equal(s.t, replacesConditionType+" of "+s.key.Name, s.replacesHCCM(), false)
}

func TestReplaceLeavesRobotlbsOwnServicesAsTheyAre(t *testing.T) {
	class, unread := fixtures.Class("robotlb"), hccm("type", "lb21")
	w := newRecordedWorld(t, hccmclusters.Defaults)
	w.start(w.variables...)
	all := []*service{w.create("plain"), w.create("annotated", unread), w.create("classed", class, unread)}

	w.wantNoWrites(func() {
		w.replace()
		w.wait(resync)
		w.restart()
	})
	for _, s := range append(all, w.create("later", class, unread)) {
		s.wantRobotlbsDefaults()
	}
}

func TestReplaceLeavesOtherClassesAlone(t *testing.T) {
	w := start(t, replaceHCCM)
	other := w.create("other", fixtures.Class("example.com/other"), fixtures.Finalizers(cloudFinalizer), hccm("location", "fsn1"))
	other.delete()
	other.wantFinalizers(cloudFinalizer)
	w.wantBalancers(0)
}

func TestReplaceTurnedOffAgainFreezesWhatItTookOver(t *testing.T) {
	t.Parallel()
	for recording, name := range map[hccmclusters.Name]string{hccmclusters.RobotPrivate: "ingress", hccmclusters.TerraformMade: "traefik"} {
		t.Run(name, func(t *testing.T) {
			w, s := takenOver(t, recording, name)
			wantSameStatus := s.keepsStatus()
			w.wantNoWrites(func() {
				w.restart(keepHCCM)
				s.wantCondition(notice.BalancerConflict)
				w.wait(resync)
				w.restart()
				s.wantCondition(notice.BalancerConflict)
				wantSameStatus()

				w.replace()
			})
			s.wantReplaced()
			wantSameStatus()
		})
	}
}

func TestReplaceTurnedOffServesByRobotlbsAnnotationsOnceTheLabelIsRemoved(t *testing.T) {
	w, api := takenOver(t, hccmclusters.Defaults, "api")
	was := api.balancer()
	w.restart(keepHCCM)
	api.wantConflict(fmt.Sprintf("hcloud load-balancer remove-label %d %s", was.ID, asHCCMLabel))

	api.tamper(func(b *hetznersim.Balancer) { delete(b.Labels, asHCCMLabel) })
	api.force()
	api.wantReady()
	api.wantSameBalancer(was)
	api.wantIngress(api.address())
	equal(t, "protocol", api.listener(80).Protocol, hetznersim.TCP)
	equal(t, replacesConditionType, api.replacesHCCM(), false)

	w.wantNoWrites(func() { w.replace() })
	equal(t, replacesConditionType+" with the switch", api.replacesHCCM(), false)
}

func TestReplaceTurnedOffStillReleasesWhatItTookOver(t *testing.T) {
	w, traefik := takenOver(t, hccmclusters.TerraformMade, "traefik")
	theirs, web := traefik.hccmBalancer(), w.create("web")
	w.restart(keepHCCM)
	for _, s := range []*service{traefik, web} {
		s.delete()
		s.wantGone()
	}
	w.wantBalancers(1)
	w.wantEmptied(theirs)
}

func TestReplaceLeavesTheRustRobotlbsServicesAsTheyAre(t *testing.T) {
	w := newWorld(t)
	labelled, unlabelled := w.create("labelled"), w.create("unlabelled")
	labelled.leftByRust(labelled.defaultName(), map[string]string{ownerLabel: string(labelled.uid)}, public(1, 2))
	unlabelled.leftByRust(unlabelled.defaultName(), nil, public(1, 2))
	w.wantOnlyLabelWrites(func() { w.start(replaceHCCM, "HCLOUD_NETWORK="+network) })
	labelled.wantRobotlbsDefaults()
	unlabelled.wantRobotlbsDefaults()
}

func TestReplaceRestoresALostBalancerAsItWasServed(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults, "web")
	w.start(w.variables...)
	own, web := w.create("own", fixtures.Annotations("lb-public-interface", "true")), w.services["web"]
	w.replace()
	w.deleteInConsole(own, web)
	w.restart()
	own.edit(consent)
	w.wait(resync)
	own.wantRobotlbsDefaults()
	web.wantReplaced()
	web.wantIngress(allAddresses(web.hccmBalancer())...)
}
