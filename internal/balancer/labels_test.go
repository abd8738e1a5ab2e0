package balancer_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"robotlb/internal/balancer"
	"robotlb/internal/testing/hetznersim"
)

// Balancers keep these labels across robotlb releases. If this test has to change, an upgrade loses
// track of every existing balancer.
func TestStoredLabelsNeverChange(t *testing.T) {
	classed := web
	classed.Class = "example.com/lb"
	markers := balancer.Labels{}.WithExtra(balancer.Labels{"env": "prod"})
	for _, marker := range []string{balancer.MarkerServerTargets, balancer.MarkerCertificates, balancer.MarkerReverseDNS("lb.example.com")} {
		markers.Mark(marker, true)
	}
	for name, c := range map[string]struct{ got, want balancer.Labels }{
		"claimed": {balancer.Labels{"team": "x", "robotlb/service-uid": "old", "robotlb/retained": "true"}.Claimed(classed), balancer.Labels{
			"team": "x", "robotlb/service-uid": "uid-web", "robotlb/claimed-uid": "uid-web", "robotlb/cluster-id": "here", "robotlb/cluster-name": "prod",
			"robotlb/service-namespace": "shop", "robotlb/service-name": "web", "robotlb/class": "0861567a24cc",
		}},
		"claimed without a cluster name or class": {claimed(classed).Claimed(owner(balancer.Cluster{ID: "there"}, "a", "b")), balancer.Labels{
			"robotlb/service-uid": "uid-other", "robotlb/claimed-uid": "uid-other", "robotlb/cluster-id": "there",
			"robotlb/service-namespace": "a", "robotlb/service-name": "b",
		}},
		"retained": {balancer.Labels{"team": "x"}.Claimed(classed).Retained(classed), balancer.Labels{
			"team": "x", "robotlb/retained": "true", "robotlb/cluster-id": "here", "robotlb/cluster-name": "prod",
			"robotlb/service-namespace": "shop", "robotlb/service-name": "web",
		}},
		"certificate": {balancer.CertificateLabels(web, 42), balancer.Labels{
			"robotlb/balancer-id": "42", "robotlb/cluster-id": "here", "robotlb/service-namespace": "shop", "robotlb/service-name": "web",
		}},
		// A digest is the first 12 hex digits of the SHA-256.
		"markers": {markers, balancer.Labels{
			"env": "prod", "robotlb/label-b77349bf1fa9": "true", "robotlb/rdns-cdf98d8ab14e": "true",
			"robotlb/server-targets": "true", "robotlb/certificates": "true",
		}},
	} {
		if diff := cmp.Diff(c.want, c.got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestExtraLabelsComeAndGoAndOthersStay(t *testing.T) {
	original := balancer.Labels{"team": "x"}
	second := original.WithExtra(balancer.Labels{"env": "prod", "tier": "1"}).WithExtra(balancer.Labels{"env": "test"})
	if second["env"] != "test" || second.Has("tier") || second["team"] != "x" {
		t.Errorf("after a change: %v", second)
	}
	if diff := cmp.Diff(balancer.Labels{"team": "x"}, second.WithExtra(nil)); diff != "" {
		t.Errorf("after the removal (-want +got):\n%s", diff)
	}
	if original.Claimed(web); len(original) != 1 {
		t.Errorf("the original, which is shared, was changed: %v", original)
	}
}

func TestTheLongestNamesFitHetznersRules(t *testing.T) {
	long := strings.Repeat("a", 63)
	prefixed := long + "." + long + ".example.com/" + long
	o := balancer.Owner{Cluster: balancer.Cluster{ID: "5f0c9d0e-0c1b-4a52-9a3e-7d1f2b3c4d5e", Name: long}, Namespace: long, Name: long, UID: "uid", Class: prefixed}
	labels := claimed(o).WithExtra(balancer.Labels{prefixed: long})
	labels.Mark(balancer.MarkerReverseDNS(long+"."+long+".example.com"), true)

	first := public(1, balancer.DefaultName(o), claimed(owner(unrelated, "a", "b")))
	spare, _, err := balancer.Identity{Owner: o}.NewName([]*balancer.Balancer{first})
	if err != nil {
		t.Fatal(err)
	}
	sim := hetznersim.New(hetznersim.Options{})
	for _, b := range []hetznersim.Balancer{{Name: first.Name, Labels: labels}, {Name: spare, Labels: labels.Retained(o)}} {
		if _, err := sim.AddBalancer(b); err != nil {
			t.Error(err)
		}
	}
}
