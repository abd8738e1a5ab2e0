package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
)

func TestAMisspeltRetainKeepsTheAddress(t *testing.T) {
	t.Parallel()
	for key, placement := range map[string]fixtures.ServiceOption{"robotlb/deletion-polcy": unshared, "robotlb.io/deletion-policy": sharing("edge")} {
		t.Run(key, func(t *testing.T) {
			w := start(t)
			w.allowNoTargets()
			web := w.create("web", placement)
			was := web.balancer()

			web.edit(fixtures.Annotations(key, "retain"))
			web.wantFailure(notice.InvalidAnnotation, key, "robotlb/deletion-policy")
			web.delete()
			web.wantGone()

			w.create("web", placement).wantReadyAt(was, 80)
		})
	}
}

func TestAMisspeltNoneOpensNoPort(t *testing.T) {
	status := edits(fixtures.AddPort("status-port", 15021, corev1.ProtocolTCP), fixtures.Annotations("lb-protocol.status", "none"))
	w := start(t)
	fresh := w.create("fresh", status...)
	fresh.wantFailure(notice.InvalidAnnotation, "robotlb/lb-protocol.status", "status-port")
	w.wantBalancers(0)

	live := w.create("live")
	w.wantNoWrites(func() { live.edit(status...) })
	live.wantFailure(notice.InvalidAnnotation, "robotlb/lb-protocol.status")
	live.wantListeners(80)

	live.edit(fixtures.WithoutAnnotations("lb-protocol.status"), fixtures.Annotations("lb-protocol.status-port", "none"))
	live.wantReady()
	live.wantListeners(80)
}
