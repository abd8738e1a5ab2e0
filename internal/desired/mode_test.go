package desired_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
	"robotlb/internal/testing/fixtures"
)

const balancerAddress = "192.0.2.200"

func replacesHCCM(in *input) {
	defaults, err := annotation.HCCMDefaults(in.Defaults, map[string]string{"HCLOUD_NETWORK": "net"})
	if err != nil {
		panic(err)
	}
	in.ReplaceHCCM, in.HCCMDefaults = true, defaults
}

func condition(kind string, status metav1.ConditionStatus, reason notice.Reason) edit {
	return func(in *input) {
		in.service.Status.Conditions = append(in.service.Status.Conditions, metav1.Condition{Type: kind, Status: status, Reason: string(reason)})
	}
}

func withCloudFinalizer(in *input) {
	in.service.Finalizers = append(in.service.Finalizers, desired.CloudFinalizer)
}

func withBalancer(labels balancer.Labels, public bool) edit {
	return func(in *input) {
		in.Balancers = append(in.Balancers, &balancer.Balancer{
			ID: 7, Name: "edge", Labels: labels, Public: public, IPv4: balancer.PublicAddress{IP: netip.MustParseAddr(balancerAddress)},
		})
	}
}

func ownerOfWeb(asHCCM bool) owner.Owner {
	return owner.Owner{Cluster: owner.Cluster{ID: "cluster"}, Namespace: "shop", Name: "web", UID: "uid", AsHCCM: asHCCM}
}

var (
	published  = service(fixtures.Ingress(balancerAddress))
	takingOver = condition(desired.HCCMCondition, metav1.ConditionFalse, "TakingOver")
	takenOver  = condition(desired.HCCMCondition, metav1.ConditionTrue, "TakenOver")

	hccmsLabel    = balancer.Labels{owner.LabelHCCM: "uid"}
	hccmsBalancer = withBalancer(hccmsLabel, true)
	ownBalancer   = withBalancer(claimedBy(ownerOfWeb(false)), true)
	takenBalancer = withBalancer(owner.Claimed(owner.Record{Owner: ownerOfWeb(true)}.With(hccmsLabel)), true)
)

func TestWhichServicesAreServedAsHCCMWould(t *testing.T) {
	for name, c := range map[string]struct {
		edits []edit
		// on and off are the answers with and without ROBOTLB_REPLACE_HCCM.
		on, off bool
	}{
		"a new one":                          {nil, true, false},
		"one with robotlb's class":           {[]edit{service(fixtures.Class("robotlb")), hccmsBalancer}, false, false},
		"HCCM's":                             {[]edit{withCloudFinalizer, published, hccmsBalancer}, true, false},
		"HCCM's, with robotlb's finalizer":   {[]edit{finalized, published, hccmsBalancer}, true, false},
		"HCCM's, with a stale label":         {[]edit{finalized, published, withBalancer(balancer.Labels{owner.LabelHCCM: "earlier"}, true)}, true, false},
		"robotlb's":                          {[]edit{finalized, published, ownBalancer}, false, false},
		"robotlb's, before its status":       {[]edit{ownBalancer}, false, false},
		"robotlb's, whose balancer is lost":  {[]edit{finalized, published}, false, false},
		"one that robotlb never got to":      {[]edit{finalized}, true, false},
		"one that robotlb had to leave":      {[]edit{finalized, published, condition(desired.ConditionType, metav1.ConditionFalse, notice.BalancerConflict)}, true, false},
		"taken over":                         {[]edit{finalized, published, takenOver, takenBalancer}, true, true},
		"taken over, then ignored a while":   {[]edit{published, takenBalancer}, true, true},
		"taken over, on a foreign balancer":  {[]edit{finalized, published, takenOver, hccmsBalancer}, true, true},
		"taken over, whose balancer is lost": {[]edit{finalized, published, takenOver}, true, true},
		"half taken over":                    {[]edit{finalized, published, takingOver, hccmsBalancer}, true, true},
		"the mode's label was removed":       {[]edit{finalized, published, takenOver, ownBalancer}, false, false},
		"after one that robotlb served":      {[]edit{withBalancer(owner.Released(owner.Record{Owner: ownerOfWeb(false)}), true)}, false, false},
		"after one that was taken over":      {[]edit{withBalancer(owner.Released(owner.Record{Owner: ownerOfWeb(true)}), true)}, true, true},
	} {
		if on, off := build(append(c.edits, replacesHCCM)...).state().AsHCCM(), build(c.edits...).state().AsHCCM(); on != c.on || off != c.off {
			t.Errorf("%s: got %t with the setting and %t without", name, on, off)
		}
	}
}

func planOn(state desired.State, balancers []*balancer.Balancer) (resolve.Decision, error) {
	return resolve.Decide(state, plan.Snapshot{Loaded: plan.AllLists, Project: balancer.Project{Balancers: balancers}}, plan.Attempt{})
}

func TestAStateFromAnOlderListIsNotPlanned(t *testing.T) {
	for name, now := range map[string]edit{"another mode": ownBalancer, "another public interface": withBalancer(hccmsLabel, false)} {
		if _, err := planOn(build(replacesHCCM).state(), build(now).Balancers); !errors.Is(err, desired.ErrOutdated) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestThePublicInterfaceStaysUnlessItIsSet(t *testing.T) {
	private, makesPublic := withBalancer(hccmsLabel, false), annotated(annotation.HCCMPrefix+"disable-public-network=false")
	for name, c := range map[string]struct {
		edits []edit
		want  bool
	}{
		"a new balancer":                     {nil, true},
		"a private one":                      {[]edit{private}, false},
		"a private one that is to be public": {[]edit{private, makesPublic}, true},
		"a new one, private by default":      {[]edit{byDefault("lb-public-interface=false")}, false},
		"a public one, private by default":   {[]edit{byDefault("lb-public-interface=false"), hccmsBalancer}, true},
	} {
		if state := build(append(c.edits, replacesHCCM)...).state(); state.Err != nil || state.Spec.Public != c.want {
			t.Errorf("%s: got public %t and %v", name, state.Spec.Public, state.Err)
		}
	}
}

func TestTurningTheSettingOffChangesNothingAndSaysWhatToDo(t *testing.T) {
	in := build(finalized, published, takenOver, takenBalancer)
	p, err := planOn(in.state(), in.Balancers)
	if len(p.Steps) > 0 || err == nil || !strings.Contains(err.Error(), "remove-label 7 "+owner.LabelAsHCCM) {
		t.Errorf("got the steps %v and %v", p.Steps, err)
	}
}

func TestHCCMsFinalizerMeansThatItRunsOnlyAfterTheTakeover(t *testing.T) {
	for name, c := range map[string]struct {
		progress edit
		want     error
	}{"during": {takingOver, nil}, "after": {takenOver, desired.ErrHCCMRuns}} {
		if err := build(replacesHCCM, finalized, withCloudFinalizer, c.progress, takenBalancer).state().Err; !errors.Is(err, c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestEveryEditOfHCCMsAnnotationsMovesTheHash(t *testing.T) {
	for _, e := range annotation.Equivalents {
		with := func(value int) desired.State {
			return build(replacesHCCM, finalized, takenOver, takenBalancer, annotated(fmt.Sprint(annotation.HCCMPrefix, e.Theirs, "=", value))).state()
		}
		if with(2).Hash == with(3).Hash {
			t.Errorf("%s: the hash stays", e.Theirs)
		}
	}
}
