package lbsync_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/lbsync"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

var onRetryCertificate = hetznersim.Ops(hetznersim.OpRetryCertificate)

// withFailedCertificate returns a Service whose certificate fails at every issuance, just after robotlb/reconcile-at was changed.
func withFailedCertificate(t *testing.T) (*fixture, *corev1.Service) {
	f := newFixture(t, instantActions)
	web := service("web", fixtures.Annotations("lb-protocol", "https", "lb-certificate-domains", "example.org"))
	f.serve(web)
	f.clock.Step(time.Minute)
	f.attempt(web, lbsync.Resync)
	if certificates := f.sim.Certificates(); len(certificates) != 1 || certificates[0].Issuance != hetznersim.IssuanceFailed {
		t.Fatalf("got the certificates %+v", certificates)
	}
	fixtures.Annotations("reconcile-at", "1")(web)
	return f, web
}

func TestReconcileAtRetriesACertificateExactlyOnce(t *testing.T) {
	for name, c := range map[string]struct {
		fault hetznersim.Fault
		// sent counts the requests for a retry, whatever came of them.
		sent int
	}{
		"the first read fails":       {hetznersim.Fault{Match: hetznersim.Reads, Times: 1}, 1},
		"the retry gets no answer":   {hetznersim.Fault{Kind: hetznersim.DropRequest, Match: onRetryCertificate, Times: 1}, 2},
		"the retry is refused":       {hetznersim.Fault{Match: onRetryCertificate, Code: hetznersim.CodeInvalidInput}, 1},
		"another step keeps failing": {hetznersim.Fault{Match: hetznersim.Ops(hetznersim.OpAddTarget)}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			f, web := withFailedCertificate(t)
			f.nodes = []int{1, 2, 3}
			f.sim.Inject(c.fault)
			f.wantRequests(c.sent, func() {
				f.wantPhase(f.attempt(web, lbsync.Changed), lbsync.Failed)
				for range 3 {
					f.clock.Step(resync)
					f.attempt(web, lbsync.Retry)
				}
			}, onRetryCertificate)
		})
	}
}

func TestReconcileAtSurvivesAnotherEdit(t *testing.T) {
	f, web := withFailedCertificate(t)
	f.sim.Inject(hetznersim.Fault{Code: hetznersim.CodeRateLimitExceeded, Times: 1})
	f.wantPhase(f.sync(web), lbsync.RateLimited)
	f.nodes = []int{1, 2, 3}
	f.wantRequests(1, func() { f.serve(web) }, onRetryCertificate)
}

func TestReconcileAtIsNotRepeatedAfterARestartOrInAPreview(t *testing.T) {
	f, web := withFailedCertificate(t)
	f.serve(web)
	f.restart()
	result, err := f.syncer.Preview(t.Context(), f.request(web, lbsync.Changed).State, nil)
	f.must(err)
	f.wantPhase(result, lbsync.Synced)
	f.wantRequests(0, func() { f.serve(web) }, onRetryCertificate)
}
