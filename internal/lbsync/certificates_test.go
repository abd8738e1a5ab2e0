package lbsync_test

import (
	"slices"
	"testing"
	"time"

	"robotlb/internal/lbsync"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestCertificateThatArrivesLateForADeletedBalancerIsDeleted(t *testing.T) {
	f := newFixture(t, instantActions)
	f.sim.AddDNSZone("example.com")
	web := service("web", fixtures.Annotations("lb-protocol", "https", "lb-certificate-domains", "example.com"))
	f.sim.Inject(hetznersim.Fault{Kind: hetznersim.DelayRequest, Match: hetznersim.Ops(hetznersim.OpCreateCertificate), Delay: time.Minute, Times: 1})
	f.wantPhase(f.sync(web), lbsync.Failed)
	f.must(f.sim.DeleteBalancer(f.balancer("web").ID))

	// The new process knows nothing of the order, and makes another for the new balancer.
	f.restart()
	f.serve(web)
	f.clock.Step(resync)
	both := f.sim.Certificates()
	if len(both) != 2 {
		t.Fatalf("got the certificates %+v, want two", both)
	}

	f.wantPhase(f.attempt(web, lbsync.Resync), lbsync.Synced)
	if left := f.sim.Certificates(); len(left) != 1 || left[0].ID != both[0].ID || !slices.Contains(left[0].UsedBy, f.balancer("web").ID) {
		t.Errorf("got the certificates %+v, want only the first, in use", left)
	}
}

func TestNoCertificateIsOrderedForABalancerWhoseCreateMayStillFail(t *testing.T) {
	f := newFixture(t, slowActions)
	f.sim.AddDNSZone("example.com")
	web := service("web", fixtures.Ports(80, 443), fixtures.NodePorts(30080, 30443), fixtures.Annotations("lb-protocol.443", "https", "lb-certificate-domains", "example.com"))
	f.sim.Inject(hetznersim.Fault{Kind: hetznersim.FailAction, Match: hetznersim.Ops(hetznersim.OpCreateBalancer), Times: 1})
	f.wantPhase(f.sync(web), lbsync.InProgress)

	f.restart()
	f.sync(web)
	f.clock.Step(time.Minute)
	if balancers, certificates := f.sim.Balancers(), f.sim.Certificates(); len(balancers)+len(certificates) > 0 {
		t.Errorf("got the balancers %v and the certificates %+v", balancers, certificates)
	}
}
