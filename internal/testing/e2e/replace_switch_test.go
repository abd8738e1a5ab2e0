package e2e

import (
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
