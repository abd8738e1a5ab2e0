package desired_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
)

// servedAt is a Service as robotlb leaves it.
func servedAt(ips ...string) edit {
	return func(in *input) {
		finalized(in)
		showing(ips...)(in)
		condition(desired.ConditionType, metav1.ConditionTrue, notice.BalancerReady)(in)
		condition(desired.HealthCondition, metav1.ConditionTrue, notice.TargetsHealthy)(in)
	}
}

func behindHostname(address string) edit {
	return func(in *input) {
		servedAt()(in)
		showingHostname(in)
		in.service.Status.Conditions[0].Message = "Fine. Address: " + address + "."
	}
}

func TestWhatFollowsFromMissingBalancers(t *testing.T) {
	const one, two = "198.51.100.1", "198.51.100.2"
	type outcome string
	const refused, stale, gone, goesOn outcome = "refused", "stale", "the address is gone", "goes on"
	web, api := servedAt(one), beside("api", servedAt(two))
	allows, awaits := annotated("allow-address-change=true"), condition(desired.ConsentCondition, metav1.ConditionTrue, notice.BalancersMissing)
	failed, shares := condition(desired.ConditionType, metav1.ConditionFalse, notice.InvalidAnnotation), annotated("shared-balancer=edge")
	for name, c := range map[string]struct {
		edits []edit
		want  outcome
	}{
		"two":                        {[]edit{web, api}, refused},
		"two behind hostnames":       {[]edit{behindHostname(one), beside("api", behindHostname(two))}, refused},
		"two of the Rust robotlb":    {[]edit{finalized, showing(one), beside("api", finalized, showing(two))}, refused},
		"two that HCCM had":          {[]edit{replacesHCCM, hccmAnnotated, withCloudFinalizer, showing(one), api}, refused},
		"a new Service":              {[]edit{api, beside("db", web)}, refused},
		"a new group":                {[]edit{shares, api, beside("db", web)}, refused},
		"one of them is deleted":     {[]edit{web, deleted, api}, refused},
		"the other is deleted":       {[]edit{web, beside("api", servedAt(two), deleted)}, refused},
		"a new Service is deleted":   {[]edit{finalized, deleted, api, beside("db", web)}, goesOn},
		"other clusters' are there":  {[]edit{web, api, inProject("web", "198.51.100.7", labelsFor("other", "web", "x"))}, refused},
		"so is the private address":  {[]edit{servedAt("10.0.0.5"), api, inProject("x", "10.0.0.5", labelsFor("other", "x", "x"))}, refused},
		"consent":                    {[]edit{web, allows, awaits, api}, gone},
		"consent left from a move":   {[]edit{web, allows, api}, stale},
		"only the other has consent": {[]edit{web, beside("api", servedAt(two), allows, awaits)}, refused},

		"one":                       {[]edit{web}, gone},
		"one, invalid":              {[]edit{web, annotated("lb-retries=many")}, gone},
		"one shared":                {[]edit{web, shares, beside("api", behindHostname(one), shares)}, gone},
		"the other is ignored":      {[]edit{web, beside("api", servedAt(two), annotated("ignore=true"))}, gone},
		"the other is MetalLB's":    {[]edit{web, beside("api", showing(two))}, gone},
		"one of the cluster's left": {[]edit{web, api, inProject("x", "198.51.100.7", labelsFor("cluster", "x", "x"))}, gone},
		"the other was handed over": {[]edit{web, api, inProject("x", two, labelsFor("other", "x", "x"))}, gone},
		"HCCM serves this cluster":  {[]edit{web, api, hccmServesDB}, gone},
		"the group has a new one":   {[]edit{web, shares, inProject("edge", two, groupLabels("api"))}, gone},

		"a private one was handed over": {[]edit{servedAt("10.0.0.5"), api, inProject("x", "10.0.0.5", labelsFor("other", "x", "x")), handedOverWithItsPort}, goesOn},
		"its labels were removed":       {[]edit{web, api, inProject("x", one, nil)}, goesOn},
		"it has another":                {[]edit{web, inProject("web", two, labelsFor("cluster", "web", "uid"))}, goesOn},
		"two given to robotlb":          {[]edit{finalized, failed, showing(one), beside("api", finalized, failed, showing(two))}, goesOn},
		"MetalLB was quicker":           {[]edit{finalized, showing("10.0.16.1"), beside("api", finalized, showing("10.0.16.2"))}, goesOn},
	} {
		in := build(c.edits...)
		p, err := resolve.Decide(in.state(), plan.Snapshot{Loaded: plan.AllLists, Project: balancer.Project{Balancers: in.Balancers}}, plan.Attempt{})
		got := goesOn
		switch {
		case err != nil && notice.From(err).Reason == notice.BalancersMissing:
			if got = refused; strings.Contains(err.Error(), "had already") {
				got = stale
			}
			if p.AddressGone || len(p.Steps) > 0 {
				t.Errorf("%s: refused, but the plan is %+v", name, p)
			}
		case p.AddressGone:
			got = gone
		}
		if got != c.want {
			t.Errorf("%s: %s, want %s (%v)", name, got, c.want, err)
		}
	}
}

func handedOverWithItsPort(in *input) {
	b := in.Balancers[0]
	b.Labels[owner.LabelHandOver], b.Listeners = "1", []balancer.Listener{{Port: int(in.service.Spec.Ports[0].Port)}}
}

func hccmAnnotated(in *input) {
	in.service.Annotations["load-balancer.hetzner.cloud/location"] = "fsn1"
}

func TestReleaseThatDeletedTheLastBalancerEnds(t *testing.T) {
	state := build(servedAt("198.51.100.1"), deleted, beside("api", servedAt("198.51.100.2"), deleted)).state()
	attempt := plan.Attempt{Done: map[plan.Key]int{plan.KeyOf(plan.Delete{Balancer: &balancer.Balancer{ID: 1}}): 1}}
	if _, err := resolve.Decide(state, plan.Snapshot{Loaded: plan.AllLists}, attempt); err != nil {
		t.Error(err)
	}
}
