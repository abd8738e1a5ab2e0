package plan_test

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
	"robotlb/internal/testing/hetznersim"
)

func (w *world) must(_ any, err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("seeding: %v", err)
	}
}

// These need a project with something in it that the property's lacks.
func TestWhatCannotWorkIsNotTried(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*world)
		reason  notice.Reason
		says    string
	}{
		"the name is a stranger's": {set("balancer", "api-server"), notice.BalancerConflict, "robotlb adopt"},
		"two Primary IPs of one family": {func(w *world) {
			w.must(w.AddPrimaryIP(hetznersim.PrimaryIP{Name: "second", Labels: map[string]string{"pool": "services"}}))
			w.annotate("lb-primary-ip", "spare,second")
		}, notice.ConflictingSettings, "one family"},
		"an assigned Primary IP": {func(w *world) {
			w.must(w.AddBalancer(hetznersim.Balancer{Name: "holder", IPv4: hetznersim.PublicAddress{PrimaryIP: primaryIPs[0].ID}}))
			w.annotate("lb-primary-ip", "spare")
		}, notice.PrimaryIPUnavailable, "assigned"},
		"a Primary IP outside the selector": {func(w *world) {
			w.must(w.AddPrimaryIP(hetznersim.PrimaryIP{Name: "reserved"}))
			w.annotate("lb-primary-ip", "reserved")
		}, notice.PrimaryIPUnavailable, "ROBOTLB_PRIMARY_IP_SELECTOR"},
		"a network without subnets": {func(w *world) {
			w.must(w.AddNetwork(hetznersim.Network{Name: "bare", Range: prefix("10.0.0.0/8")}))
			w.annotate("lb-network", "bare")
		}, notice.NetworkUnusable, "no subnets"},
		"a network in another zone": {set("lb-network", "far", "lb-network-zone", "eu-central"), notice.NetworkUnusable, "us-east"},
		"a move to a network with only a vSwitch": {func(w *world) {
			n := hetznersim.RobotNetwork("robots")
			n.Subnets = n.Subnets[1:]
			w.must(w.AddNetwork(n))
			w.seed(own, hetznersim.Balancer{Network: mainNetwork})
			w.annotate("lb-network", "robots")
		}, notice.NetworkUnusable, "no subnet of type cloud"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, hetznersim.Switches{})
			c.prepare(w)
			w.start()
			last := w.settle(false).last
			if slices.ContainsFunc(w.Requests(hetznersim.Writes), func(r hetznersim.Request) bool {
				return r.Op == hetznersim.OpCreateBalancer || r.Op == hetznersim.OpDetachFromNetwork
			}) {
				t.Errorf("it was tried: %v", w.Requests(hetznersim.Writes))
			}
			problem := cmp.Or(last.Problem, last.Decision.Problem)
			if problem == nil || notice.From(problem).Reason != c.reason || !strings.Contains(problem.Error(), c.says) {
				t.Errorf("got %v, want %s with %q", problem, c.reason, c.says)
			}
		})
	}
}

func TestOfTwoBalancersThePublishedOneIsServed(t *testing.T) {
	w, r := servedAfter(t, func(w *world) {
		w.must(w.AddBalancer(hetznersim.Balancer{Name: "older", Labels: own.labels}))
		w.seed(own, hetznersim.Balancer{})
	})
	if !r.warns(notice.DuplicateBalancer) || r.last.Balancer.ID != w.mine {
		t.Errorf("served %s, with the warnings %v", r.last.Balancer, r.last.Warnings)
	}
}

func TestCertificatesGoWithTheServiceEvenIfItsBalancerIsGone(t *testing.T) {
	w, _ := servedAfter(t, set("lb-protocol", "https", "lb-certificate-domains", "a.example.com"))
	w.must(nil, w.DeleteBalancer(w.mine))
	w.service.DeletionTimestamp = &metav1.Time{}
	w.start()
	if r := w.settle(false); len(r.steps) != 1 || len(w.managedCertificates()) > 0 {
		t.Errorf("after %q these are left: %v", r.steps, w.managedCertificates())
	}
}

func TestABlockedAddressIsReported(t *testing.T) {
	w, _ := servedAfter(t, set())
	snapshot, err := w.client.Read(context.Background(), plan.AllLists)
	w.must(nil, err)
	for _, b := range snapshot.Balancers {
		b.IPv4.Blocked = true
	}
	if p, err := resolve.Decide(w.state, snapshot.Snapshot, plan.Attempt{}); err != nil || len(p.Steps) > 0 || len(p.Warnings) != 1 || p.Warnings[0].Reason != notice.AddressBlocked {
		t.Errorf("got %v and %+v", err, p)
	}
}
