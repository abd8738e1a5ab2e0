package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

func forEachRecording(t *testing.T, test func(*testing.T, *recordedWorld)) {
	t.Parallel()
	for _, name := range hccmclusters.Names {
		t.Run(string(name), func(t *testing.T) { test(t, installRecording(t, loadRecording(t, name))) })
	}
}

// versionsSince returns every version of a Service after the given one, up to the present one.
func (s *service) versionsSince(was *corev1.Service) []*corev1.Service {
	s.t.Helper()
	watch, err := s.w.kube.Watch(s.w.ctx, &corev1.ServiceList{}, client.InNamespace(s.key.Namespace), client.MatchingFields{"metadata.name": s.key.Name},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: was.ResourceVersion, TimeoutSeconds: new(int64(waitTimeout.Seconds()))}})
	s.w.must(err)
	defer watch.Stop()

	var all []*corev1.Service
	for last, present := was, s.get(); last.ResourceVersion != present.ResourceVersion; all = append(all, last) {
		var ok bool
		if last, ok = (<-watch.ResultChan()).Object.(*corev1.Service); !ok {
			s.t.Fatalf("the watch of %s ended early", s.key.Name)
		}
	}
	return all
}

func TestReplaceTakesOverAndChangesOnlyLabels(t *testing.T) {
	forEachRecording(t, func(t *testing.T, w *recordedWorld) {
		before := map[*service]*corev1.Service{}
		for _, s := range w.services {
			before[s] = s.get()
		}
		w.wantOnlyLabelWrites(func() {
			w.replace()
			w.wait(resync + time.Minute)
		})
		w.wantNoWrites(func() { w.restart() })
		w.wantIdleCost()
		for s, was := range before {
			s.wantReplaced()
			s.wantNoWarnings()
			for _, version := range s.versionsSince(was) {
				equal(t, "status.loadBalancer of "+was.Name, version.Status.LoadBalancer, was.Status.LoadBalancer)
				equal(t, "annotations of "+was.Name, version.Annotations, was.Annotations)
				if len(version.Finalizers) == 0 {
					t.Errorf("%s was without a finalizer for a moment", was.Name)
				}
			}
		}
	})
}

func TestReplaceFinishesATakeoverThatWasCutShort(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults, "web", "api", "mail")
	begun := func(s *corev1.Service) {
		s.Status.Conditions = []metav1.Condition{{Type: replacesConditionType, Status: metav1.ConditionFalse, Reason: "TakingOver", LastTransitionTime: metav1.Now()}}
	}
	var statusChecks []func()
	for name, finalizers := range map[string][]string{"web": {cloudFinalizer}, "api": {cloudFinalizer, finalizer}, "mail": {finalizer}} {
		s := w.services[name]
		s.editStatus(begun)
		s.edit(fixtures.Finalizers(finalizers...))
		statusChecks = append(statusChecks, s.keepsStatus())
	}
	w.wantOnlyLabelWrites(func() { w.replace() })
	for _, s := range w.services {
		s.wantReplaced()
		s.wantNoWarnings()
	}
	for _, check := range statusChecks {
		check()
	}
}

func TestReplaceWaitsForHetznerBeforeItTakesOver(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]hetznersim.Match{"no list": onList, "no label": hetznersim.Ops(hetznersim.OpUpdateBalancer)} {
		t.Run(name, func(t *testing.T) {
			w := newRecordedWorld(t, hccmclusters.RobotPrivate, "postgres")
			postgres := w.services["postgres"]
			wantSameStatus := postgres.keepsStatus()
			w.wantOnlyLabelWrites(func() {
				lift := w.answerWith(hetznersim.CodeUnavailable, fault)
				w.replace()
				w.wait(time.Minute)
				postgres.wantCondition(notice.HetznerUnavailable)
				wantSameStatus()
				lift()
				w.wait(resync)
			})
			postgres.wantReplaced()
			postgres.wantSameBalancer(postgres.hccmBalancer())
			wantSameStatus()
		})
	}
}

func TestReplaceWithoutHCCMsNetworkDetachesNothing(t *testing.T) {
	t.Parallel()
	for _, recording := range []hccmclusters.Name{hccmclusters.RobotPrivate, hccmclusters.Defaults} {
		t.Run(string(recording), func(t *testing.T) {
			w := installRecording(t, loadRecording(t, recording))
			var statusChecks []func()
			for _, s := range w.services {
				statusChecks = append(statusChecks, s.keepsStatus())
			}
			w.wantOnlyLabelWrites(func() { w.replace("HCLOUD_NETWORK=") })
			for _, s := range w.services {
				s.wantFailure(notice.ConflictingSettings, "HCLOUD_NETWORK")
			}
			for _, check := range statusChecks {
				check()
			}
		})
	}
}
