package owner_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"robotlb/internal/balancer"
	"robotlb/internal/owner"
	"robotlb/internal/testing/hetznersim"
)

// Balancers keep these labels across robotlb releases. If this test has to change, an upgrade loses
// track of every existing balancer.
func TestStoredLabelsNeverChange(t *testing.T) {
	classed := web
	classed.Class = "example.com/lb"
	markers := owner.Marked(recordOf(web, nil), owner.Marks{
		Extra: balancer.Labels{"env": "prod"}, ServerTargets: true, Certificates: true, ReverseDNS: []string{"lb.example.com"},
	}, nil)
	maps.DeleteFunc(markers, func(key, _ string) bool { return claimed(web).Has(key) })
	for name, c := range map[string]struct{ got, want balancer.Labels }{
		"claimed": {owner.Claimed(recordOf(classed, balancer.Labels{"team": "x", "robotlb/service-uid": "old", "robotlb/retained": "true"})), balancer.Labels{
			"team": "x", "robotlb/service-uid": "uid-web", "robotlb/claimed-uid": "uid-web", "robotlb/cluster-id": "here", "robotlb/cluster-name": "prod",
			"robotlb/service-namespace": "shop", "robotlb/service-name": "web", "robotlb/class": "0861567a24cc",
		}},
		"claimed without a cluster name or class": {owner.Claimed(recordOf(another(owner.Cluster{ID: "there"}, "a", "b"), claimed(classed))), balancer.Labels{
			"robotlb/service-uid": "uid-other", "robotlb/claimed-uid": "uid-other", "robotlb/cluster-id": "there",
			"robotlb/service-namespace": "a", "robotlb/service-name": "b",
		}},
		"retained": {owner.Released(recordOf(classed, balancer.Labels{"team": "x"})), balancer.Labels{
			"team": "x", "robotlb/retained": "true", "robotlb/cluster-id": "here", "robotlb/cluster-name": "prod",
			"robotlb/service-namespace": "shop", "robotlb/service-name": "web",
		}},
		"certificate": {owner.CertificateLabels(owner.Identity{Owner: web}.Record([]*balancer.Balancer{public(42, "web", claimed(web))})), balancer.Labels{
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
	withExtra := func(labels, extra balancer.Labels) balancer.Labels {
		return owner.Marked(recordOf(web, labels), owner.Marks{Extra: extra}, nil)
	}
	second := withExtra(withExtra(original, balancer.Labels{"env": "prod", "tier": "1"}), balancer.Labels{"env": "test"})
	if second["env"] != "test" || second.Has("tier") || second["team"] != "x" {
		t.Errorf("after a change: %v", second)
	}
	if diff := cmp.Diff(owner.Claimed(recordOf(web, original)), withExtra(second, nil)); diff != "" {
		t.Errorf("after the removal (-want +got):\n%s", diff)
	}
	if len(original) != 1 {
		t.Errorf("the original, which is shared, was changed: %v", original)
	}
}

func TestTheLongestNamesFitHetznersRules(t *testing.T) {
	long := strings.Repeat("a", 63)
	prefixed := long + "." + long + ".example.com/" + long
	o := owner.Owner{Cluster: owner.Cluster{ID: "5f0c9d0e-0c1b-4a52-9a3e-7d1f2b3c4d5e", Name: long}, Namespace: long, Name: long, UID: "uid", Class: prefixed}
	labels := owner.Marked(recordOf(o, nil), owner.Marks{Extra: balancer.Labels{prefixed: long}, ReverseDNS: []string{long + "." + long + ".example.com"}}, nil)

	first := public(1, owner.DefaultName(o), claimed(another(unrelated, "a", "b")))
	spare, _, err := owner.Identity{Owner: o}.NewName([]*balancer.Balancer{first})
	if err != nil {
		t.Fatal(err)
	}
	sim := hetznersim.New(hetznersim.Options{})
	for _, b := range []hetznersim.Balancer{{Name: first.Name, Labels: labels}, {Name: spare, Labels: owner.Released(recordOf(o, labels))}} {
		if _, err := sim.AddBalancer(b); err != nil {
			t.Error(err)
		}
	}
}
