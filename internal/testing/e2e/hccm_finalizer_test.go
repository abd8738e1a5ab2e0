package e2e

import (
	"testing"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

func TestFinalizerComesOffWhereHCCMsBalancerCameFirst(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]fixtures.ServiceOption{
		"plain":               nil,
		"with an annotation":  edits(fixtures.Annotations("lb-algorithm", "round-robin")),
		"with a broken one":   edits(fixtures.Annotations("lb-retries", "many")),
		"that names a group":  edits(sharing("edge")),
		"with HCCM's own too": edits(hccm("location", "fsn1")),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			web := w.create("web", append(options, fixtures.Finalizers(finalizer, cloudFinalizer))...)
			theirs := w.seed(hetznersim.Balancer{Name: web.hccmDefaultName(), Labels: map[string]string{hccmLabel: string(web.uid)}})
			web.editStatus(fixtures.Ingress(theirs.IPv4.Addr.String()))
			w.wantNoWrites(func() {
				w.start()
				web.wantFinalizers(cloudFinalizer)
				version := web.get().ResourceVersion
				w.wait(2 * resync)
				w.restart()
				equal(t, "the Service's version at rest", web.get().ResourceVersion, version)
			})
			web.wantIngress(theirs.IPv4.Addr.String())
		})
	}
}

func TestFinalizerStaysWhereRobotlbsBalancerCameFirst(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.seed(hetznersim.Balancer{Name: web.hccmDefaultName(), Labels: map[string]string{hccmLabel: string(web.uid)}})
	web.edit(fixtures.Finalizers(finalizer, cloudFinalizer))
	w.wait(2 * resync)
	web.wantFinalizers(finalizer, cloudFinalizer)
}

func TestReplaceTakesItsFinalizerOffWhereARunningHCCMCameFirst(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults)
	w.replace()
	lift := w.answerWith(hetznersim.CodeResourceLimitExceeded, hetznersim.Writes)
	web := w.create("web")
	web.wantFinalizers(finalizer)
	w.seed(hetznersim.Balancer{Name: web.hccmDefaultName(), Labels: map[string]string{hccmLabel: string(web.uid)}})
	web.edit(fixtures.Finalizers(finalizer, cloudFinalizer))
	lift()
	w.wait(2 * resync)
	web.wantConflict("cloud controller manager")
	web.wantFinalizers(cloudFinalizer)

	web.force()
	web.wantFinalizers(finalizer)
}
