package e2e

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

func forEachRecording(t *testing.T, test func(*testing.T, *recordedWorld)) {
	for _, name := range hccmclusters.Names {
		t.Run(string(name), func(t *testing.T) { test(t, installRecording(t, loadRecording(t, name))) })
	}
}

// versionsSince returns every version of a Service after the given one, up to the present one.
func (s *service) versionsSince(was *corev1.Service) []*corev1.Service {
	s.t.Helper()
	watcher, err := client.NewWithWatch(plane.Config, client.Options{})
	s.w.must(err)
	watch, err := watcher.Watch(s.w.ctx, &corev1.ServiceList{}, client.InNamespace(s.key.Namespace), client.MatchingFields{"metadata.name": s.key.Name},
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
		w.wantNoWrites(func() {
			w.restart()
			w.wait(resync)
		})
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

func TestReplacePlanShowsOnlyLabelsBeforehand(t *testing.T) {
	forEachRecording(t, func(t *testing.T, w *recordedWorld) {
		var report struct {
			Services []struct {
				Name, Action string
				Changes      []struct{ Action, Subject string }
				Notes        []string
			}
			Summary struct{ Errors, Warnings int }
		}
		w.settings = append(w.variables, replaceHCCM)
		var output string
		w.wantNoWrites(func() { output = w.command("plan", "--output=json") })
		w.must(json.Unmarshal([]byte(output), &report))

		var planned []string
		for _, s := range report.Services {
			planned = append(planned, s.Name)
			for _, change := range s.Changes {
				if change.Action != "adopt" && change.Subject != "labels" {
					t.Errorf("the plan for %s has the step %+v", s.Name, change)
				}
			}
			if !containsAll(strings.Join(s.Notes, "\n"), []string{"status.loadBalancer", "stays"}) {
				t.Errorf("the plan for %s does not say that the status stays: %q", s.Name, s.Notes)
			}
			w.services[s.Name].wantFinalizers(cloudFinalizer)
		}
		equal(t, "planned Services", planned, slices.Sorted(maps.Keys(w.services)))
		if report.Summary.Errors+report.Summary.Warnings > 0 {
			t.Errorf("the plan has errors or warnings:\n%s", output)
		}
	})
}

func TestReplaceLabelsAndDeletesABalancerThatHCCMMade(t *testing.T) {
	for name, made := range map[string]func(*service){
		"with the default name": func(*service) {},
		"with the annotated name": func(s *service) {
			s.edit(hccm("name", "edge"))
			s.editInConsole(func(b *hetznersim.Balancer) { b.Name, b.Created = "edge", s.w.now() })
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newRecordedWorld(t, hccmclusters.Defaults, "web")
			web := w.services["web"]
			made(web)
			w.wantOnlyLabelWrites(func() { w.replace() })
			web.wantSameBalancer(web.hccmBalancer())

			web.delete()
			web.wantGone()
			w.wantBalancers(0)
		})
	}
}

func TestReplaceReleasesAServiceDeletedWithOnlyHCCMsFinalizer(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults, "web", "mail")
	web, mail := w.services["web"], w.services["mail"]
	web.delete()
	w.replace()
	web.wantGone()
	w.wantBalancers(1)
	mail.wantSameBalancer(mail.hccmBalancer())
}
