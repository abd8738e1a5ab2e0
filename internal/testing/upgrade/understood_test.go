package upgrade

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"robotlb/internal/testing/hetznersim"
)

// An operator that ignored the stored data would change nothing either, so these tests make it act on that data. Each
// edit comes before the operator starts, which then has only the snapshot to go by and cannot first mark a part anew.

func TestRemovedAnnotationsAreUndone(t *testing.T) {
	forEachFormat(t, defaultSettings, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		w.removeAnnotations("labels", "robotlb/lb-labels")
		w.removeAnnotations("reverse-dns", "robotlb/lb-reverse-dns")
		w.removeAnnotations("certificate", "robotlb/lb-certificate-domains", "robotlb/lb-protocol")
		ownership := []string{
			"robotlb/claimed-uid", "robotlb/cluster-id", "robotlb/service-name", "robotlb/service-namespace", "robotlb/service-uid",
		}
		w.start().awaitReconciled()

		w.want(same("labels", w.labelKeys("labels.shop"), append([]string{"cost-center"}, ownership...)))

		b := w.balancer("reverse-dns.shop")
		if !strings.HasSuffix(b.IPv4.DNSPtr, ".clients.your-server.de") || b.IPv6.DNSPtr != "" {
			t.Errorf("reverse DNS names = %q and %q, want Hetzner's defaults", b.IPv4.DNSPtr, b.IPv6.DNSPtr)
		}
		w.want(same("labels without reverse DNS", w.labelKeys("reverse-dns.shop"), ownership))

		w.want(same("certificates", w.certifiedDomains(), []string{"shop.example.com"}))
		w.want(same("labels without a certificate", w.labelKeys("certificate.shop"), ownership))
	})
}

func TestNodeChangeIsFollowed(t *testing.T) {
	forEachFormat(t, defaultSettings, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		w.deleteNode("robot-1")
		w.create(robotNode(3))
		want := map[string][]string{}
		for _, b := range w.sim.Balancers() {
			switch {
			case b.Name == "retained.shop", b.Name == "given-away.shop":
				want[b.Name] = b.TargetIPs()
			case b.Network != 0:
				want[b.Name] = []string{"10.1.0.2", "10.1.0.3"}
			default:
				want[b.Name] = []string{"203.0.113.2", "203.0.113.3"}
			}
		}
		w.start().awaitReconciled()

		got := map[string][]string{}
		for _, b := range w.sim.Balancers() {
			got[b.Name] = b.TargetIPs()
		}
		w.want(same("targets", got, want))
	})
}

func TestRemovedCloudNodeLeavesTheTargets(t *testing.T) {
	forEachFormat(t, cloudNodes, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		w.deleteNode("cloud-1")
		w.start().awaitReconciled()

		target := hetznersim.IPTarget
		w.want(same("public targets", w.balancer("public.shop").Targets, []hetznersim.Target{target("203.0.113.1"), target("203.0.113.2")}))
		w.want(same("private targets", w.balancer("in-network.shop").Targets, []hetznersim.Target{target("10.1.0.1"), target("10.1.0.2")}))
	})
}

func TestDeletedServicesAreCleanedUp(t *testing.T) {
	forEachFormat(t, defaultSettings, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		services := w.services()
		for _, service := range services {
			w.must(w.kube.Delete(t.Context(), &service))
		}
		w.start()
		for _, service := range services {
			w.awaitGone(service.Name)
		}

		w.want(same("balancers", w.balancerNames(), []string{"given-away.shop", "protected.shop", "retained.shop"}))
		w.want(same("certificates", w.certifiedDomains(), nil))
	})
}

func TestNewServiceGetsARetainedBalancerButNotOneHandedOver(t *testing.T) {
	forEachFormat(t, defaultSettings, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		retained, givenAway := w.balancer("retained.shop"), w.balancer("given-away.shop")
		w.create(newService("retained", nil), newService("given-away", nil))
		op := w.start()
		op.awaitReconciled()

		w.want(w.serves(retained, "retained"))
		w.want(same("retained balancers", op.metric("robotlb_retained_balancers"), 0))
		w.want(same("the balancer that was handed over", w.balancer("given-away.shop"), givenAway))
	})
}

func TestUnclaimedHandOverIsCompleted(t *testing.T) {
	forEachFormat(t, unclaimed, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		handedOver := w.balancer("old-owner.shop")
		op := w.start()
		w.awaitReason("old-owner", "BalancerHandedOver")
		w.annotate("old-owner", "robotlb/allow-address-change", "true")
		w.awaitAllReady()

		w.want(w.serves(handedOver, "new-owner"))
		if address := w.address("old-owner"); address == "" || address == handedOver.IPv4.Addr.String() {
			t.Errorf("the old owner's address = %q, want a new one", address)
		}
		w.want(same("number of balancers", len(w.sim.Balancers()), 2))
		w.want(same("orphans", op.metric("robotlb_orphaned_balancers"), 0))
	})
}

func TestChangedClassSettingDeletesNoBalancer(t *testing.T) {
	forEachFormat(t, namedCluster, func(t *testing.T, stored snapshot) {
		w := load(t, stored)
		w.start("--load-balancer-class=other", "--require-class=true")
		w.awaitReason("class", "NoLongerServed")
		w.awaitReason("plain", "NoLongerServed")

		w.want(same("writes to Hetzner", w.sim.Requests(hetznersim.Writes), nil))
	})
}

func TestNewClusterOfTheSameNameGetsARetainedBalancer(t *testing.T) {
	forEachFormat(t, namedCluster, func(t *testing.T, stored snapshot) {
		// Without kube-system, the recorded cluster ID is not replaced, and so is another cluster's.
		stored.kubernetes = slices.DeleteFunc(stored.kubernetes, func(object *unstructured.Unstructured) bool { return object.GetKind() != "Node" })
		w := load(t, stored)
		retained := w.balancer("prod.retained.shop")
		w.create(newService("retained", nil))
		w.start().awaitReconciled()

		w.want(w.serves(retained, "retained"))
	})
}
