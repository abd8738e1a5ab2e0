package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	hccmLabel      = "hcloud-ccm/service-uid"
	hccmName       = "load-balancer.hetzner.cloud/name"
	cloudFinalizer = "service.kubernetes.io/load-balancer-cleanup"
)

func (s *service) hccmDefaultName() string {
	return ("a" + strings.ReplaceAll(string(s.uid), "-", ""))[:32]
}

func hostnameIngress(s *corev1.Service) {
	s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "lb.example.com"}}
}

func TestServiceThatHCCMServesIsLeftAlone(t *testing.T) {
	t.Parallel()
	const earlier = "uid-of-an-earlier-service"
	for name, c := range map[string]struct {
		// An empty name is HCCM's default, and the label "own" is the Service's UID.
		name, label, status string
		privateOnly         bool
		service             []fixtures.ServiceOption
	}{
		"public address":              {label: "own", status: "address"},
		"private address":             {label: "own", status: "address", privateOnly: true},
		"hostname":                    {name: "edge", label: "own", status: "hostname"},
		"no status yet":               {name: "edge", label: "own"},
		"only the default name":       {status: "hostname"},
		"only the private address":    {name: "edge", status: "address", privateOnly: true},
		"stale label and annotation":  {name: "edge", label: earlier, status: "hostname", service: edits(fixtures.Annotations(hccmName, "edge"))},
		"made for HCCM to take":       {name: "edge", service: edits(fixtures.Annotations(hccmName, "edge"))},
		"a name of the Rust robotlb":  {name: "db", label: "own", status: "address"},
		"that name and a stale label": {name: "db", label: earlier, status: "address"},
		"no port that robotlb serves": {label: "own", status: "address", service: edits(fixtures.Ports(), fixtures.AddPort("dns", 53, corev1.ProtocolUDP))},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			db := w.create("db", append(c.service, fixtures.Finalizers(cloudFinalizer))...)
			theirs := hetznersim.Balancer{Name: c.name, Labels: map[string]string{}, Network: w.networkID, PrivateOnly: c.privateOnly}
			if c.name == "" {
				theirs.Name = db.hccmDefaultName()
			}
			if c.label != "" {
				theirs.Labels[hccmLabel] = strings.Replace(c.label, "own", string(db.uid), 1)
			}
			theirs = w.seed(theirs)
			switch {
			case c.status == "hostname":
				db.editStatus(hostnameIngress)
			case c.privateOnly:
				db.editStatus(fixtures.Ingress(theirs.PrivateIP.String()))
			case c.status == "address":
				db.editStatus(fixtures.Ingress(theirs.IPv4.Addr.String()))
			}
			shown := db.ingress()

			w.wantNoWrites(func() {
				w.start()
				w.wait(resync)
				db.wantFailure(notice.BalancerConflict, fmt.Sprintf("--balancer %d", theirs.ID))
				equal(t, "finalizers", db.get().Finalizers, []string{cloudFinalizer})
				db.delete()
			})
			db.wantIngress(shown...)
		})
	}
}

func TestReleaseLeavesHCCMsAddressAndBalancer(t *testing.T) {
	w := newWorld(t)
	db := w.create("db", fixtures.Finalizers(cloudFinalizer, finalizer))
	theirs := w.seed(hetznersim.Balancer{Name: "db", Labels: map[string]string{hccmLabel: string(db.uid)}})
	db.editStatus(fixtures.Ingress(theirs.IPv4.Addr.String()))
	db.delete()
	w.start()
	w.wait(resync)
	equal(t, "finalizers", db.get().Finalizers, []string{cloudFinalizer})
	db.wantIngress(theirs.IPv4.Addr.String())
	w.wantUntouched(theirs)
}

func TestCloudFinalizerStopsRobotlbOnlyTogetherWithHCCMsAnnotations(t *testing.T) {
	const location = "load-balancer.hetzner.cloud/location"
	w := start(t)
	web := w.create("web", fixtures.Finalizers(cloudFinalizer), fixtures.Annotations(location, "fsn1"))
	web.wantFailure(notice.BalancerConflict, "cloud controller manager")
	w.wantBalancers(0)

	web.edit(fixtures.WithoutAnnotations(location))
	web.force()
	web.wantServed(public(1, 2))
	equal(t, "has the finalizer", slices.Contains(web.get().Finalizers, finalizer), true)
}

func TestHCCMsBalancerIsServedOnceHandedOver(t *testing.T) {
	w := newWorld(t)
	web := w.create("web", fixtures.Finalizers(cloudFinalizer), fixtures.Annotations(hccmName, "edge"))
	theirs := w.seed(hetznersim.Balancer{Name: "edge", Labels: map[string]string{hccmLabel: string(web.uid)}})
	w.start()
	w.handOver(theirs, web)
	web.wantSameBalancer(theirs)
	web.wantServed(public(1, 2))
	equal(t, "finalizers", web.get().Finalizers, []string{cloudFinalizer, finalizer})
}

func TestServiceWithABalancerOfEachControllerIsWarnedAndStillServed(t *testing.T) {
	w := start(t)
	web := w.create("web")
	theirs := w.seed(hetznersim.Balancer{Name: web.hccmDefaultName(), Labels: map[string]string{hccmLabel: string(web.uid)}})
	w.addNode(3)
	web.wantServed(public(1, 2, 3))
	web.wantEvent(notice.DuplicateBalancer, "cloud controller manager", theirs.Name)
	w.wantUntouched(theirs)
}

func TestHCCMsServiceGetsNoFinalizerAfterARateLimit(t *testing.T) {
	w := newWorld(t)
	db := w.create("db", fixtures.Finalizers(cloudFinalizer))
	w.seed(hetznersim.Balancer{Name: "edge", Labels: map[string]string{hccmLabel: string(db.uid)}})
	lift := w.answerWith(hetznersim.CodeRateLimitExceeded, onList)
	w.start()
	db.wantCondition(notice.RateLimited)
	lift()
	w.wait(resync)
	db.wantFailure(notice.BalancerConflict)
	equal(t, "finalizers", db.get().Finalizers, []string{cloudFinalizer})
}

func TestServiceThatServiceLBTouchedIsServedAndWarnedOnce(t *testing.T) {
	w := newWorld(t)
	web := w.create("web", fixtures.Finalizers(cloudFinalizer), fixtures.Annotations("lb-public-interface", "true"))
	web.editStatus(fixtures.Ingress(private(1, 2)...))
	w.start()
	web.wantServed(public(1, 2))
	web.wantEvent(notice.AddressChanged, web.address())
	equal(t, "AddressChanged events", len(web.events(notice.AddressChanged)), 1)
}
