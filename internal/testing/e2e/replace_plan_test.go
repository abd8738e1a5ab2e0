package e2e

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"robotlb/internal/testing/hccmclusters"
)

// takeoverPlan is the part of `robotlb plan --output=json` that a user reads before turning the switch on.
type takeoverPlan struct {
	Services []plannedService
	Summary  struct{ Errors, Warnings int }
}

type plannedService struct {
	Name    string
	Changes []struct{ Action, Subject string }
	Notes   []string
}

// planTakeover runs plan with the switch, HCCM's variables, and then the given settings.
func (w *recordedWorld) planTakeover(settings ...string) takeoverPlan {
	w.t.Helper()
	var plan takeoverPlan
	w.settings = slices.Concat([]string{replaceHCCM}, w.variables, settings)
	w.wantNoWrites(func() { w.must(json.Unmarshal([]byte(w.command("plan", "--output=json")), &plan)) })
	return plan
}

// changesBesideLabels leaves out the step that takes the balancer.
func (s plannedService) changesBesideLabels() []string {
	var changes []string
	for _, change := range s.Changes {
		if change.Action != "adopt" && change.Subject != "labels" {
			changes = append(changes, change.Action+" "+change.Subject)
		}
	}
	return changes
}

func (s plannedService) wantNote(t *testing.T, fragments ...string) {
	t.Helper()
	if !containsAll(strings.Join(s.Notes, "\n"), fragments) {
		t.Errorf("the plan for %s has no note with %q, only %q", s.Name, fragments, s.Notes)
	}
}

func TestReplacePlanShowsOnlyLabelsBeforehand(t *testing.T) {
	forEachRecording(t, func(t *testing.T, w *recordedWorld) {
		plan := w.planTakeover()
		var planned []string
		for _, s := range plan.Services {
			planned = append(planned, s.Name)
			equal(t, "changes to "+s.Name, s.changesBesideLabels(), nil)
			s.wantNote(t, "status.loadBalancer stays")
			w.services[s.Name].wantFinalizers(cloudFinalizer)
		}
		equal(t, "planned Services", planned, slices.Sorted(maps.Keys(w.services)))
		equal(t, "errors and warnings", plan.Summary.Errors+plan.Summary.Warnings, 0)
	})
}

func TestReplacePlanShowsWhatAWrongVariableWouldChange(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults, "web")
	b := w.services["web"].hccmBalancer()
	web := w.planTakeover("HCLOUD_LOAD_BALANCERS_DISABLE_PRIVATE_INGRESS=true").Services[0]
	equal(t, "changes", web.changesBesideLabels(), nil)
	web.wantNote(t, "status.loadBalancer changes", b.PrivateIP.String())
}

func TestReplacePlanSaysThatAnotherToolsBalancerGetsNoLabel(t *testing.T) {
	traefik := newRecordedWorld(t, hccmclusters.TerraformMade, "traefik").planTakeover().Services[0]
	equal(t, "changes", traefik.Changes, nil)
	traefik.wantNote(t, "Another tool", "never deleted")
}
