package upgrade

import (
	"fmt"
	"net/netip"

	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

// scenario is an installation to record. Only TestRecord plays it; the other tests read its snapshots.
type scenario struct {
	name     string
	settings []string
	// since is the first version that has the scenario, or zero if all have it.
	since int
	// play starts with two Robot nodes and an empty project. The settings and the policy that it ends with are recorded.
	play func(*world)
}

const (
	// customClass has a slash, so its label holds a digest.
	customClass = "example.com/hetzner"
	// foreignUID is that of a Service in another cluster.
	foreignUID types.UID = "00000000-0000-4000-8000-000000000001"
)

var (
	defaultSettings = scenario{name: "default-settings", play: playDefaultSettings}
	cloudNodes      = scenario{name: "cloud-nodes", play: playCloudNodes}
	unclaimed       = scenario{name: "unclaimed-hand-over", play: playUnclaimed}
	namedCluster    = scenario{
		name:     "named-cluster",
		settings: []string{"ROBOTLB_CLUSTER_NAME=prod", "ROBOTLB_LOAD_BALANCER_CLASS=" + customClass},
		play:     playNamedCluster,
	}

	sharedBalancers = scenario{name: "shared-balancers", since: 2, play: playSharedBalancers}
	moves           = scenario{name: "moves", since: 2, play: playMoves}
	heldHandOver    = scenario{name: "held-hand-over", since: 2, play: playHeldHandOver}
	leftAlone       = scenario{name: "left-alone", since: 2, play: playLeftAlone}
	underPolicy     = scenario{name: "policy", since: 2, play: playPolicy}
	exposure        = scenario{name: "exposure", since: 2, play: playExposure}
	privateCluster  = scenario{
		name:     "private-cluster",
		settings: []string{"ROBOTLB_DEFAULT_NETWORK=cluster", "ROBOTLB_DEFAULT_LB_PUBLIC_INTERFACE=false"},
		since:    2,
		play:     playPrivateCluster,
	}

	hccmDefaults  = takeover(hccmclusters.Defaults, "web", "mail")
	hccmRobot     = takeover(hccmclusters.RobotPrivate, "postgres")
	hccmTerraform = takeover(hccmclusters.TerraformMade, "traefik")

	scenarios = []scenario{
		defaultSettings, cloudNodes, unclaimed, namedCluster, sharedBalancers, moves, heldHandOver, leftAlone, underPolicy,
		exposure, privateCluster, hccmDefaults, hccmRobot, hccmTerraform,
	}
)

func playDefaultSettings(w *world) {
	w.addNetwork()
	w.create(
		newService("plain", nil),
		withClass("robotlb", newService("class", nil)),
		newService("named", annotations{"robotlb/balancer": "storefront"}),
		newService("in-network", annotations{"robotlb/lb-network": "cluster", "robotlb/lb-publish-private-ip": "true"}),
		newService("private-only", annotations{"robotlb/lb-network": "cluster", "robotlb/lb-public-interface": "false"}),
		newService("proxy-ipv6", annotations{"robotlb/lb-proxy-mode": "true", "robotlb/lb-ipv6": "true"}),
		newService("hostname", annotations{"robotlb/lb-hostname": "lb.example.com"}),
		newService("protected", annotations{"robotlb/lb-delete-protection": "true"}),
		newService("labels", annotations{"robotlb/lb-labels": "team=web,example.com/env=prod"}),
		newService("reverse-dns", annotations{"robotlb/lb-reverse-dns": "mail.example.com"}),
		newService("certificate", annotations{"robotlb/lb-protocol": "https", "robotlb/lb-certificate-domains": "example.com,*.example.com"}),
		newService("other-certificate", annotations{"robotlb/lb-protocol": "https", "robotlb/lb-certificate-domains": "shop.example.com"}),
		newService("retained", annotations{"robotlb/deletion-policy": "retain"}),
		newService("old-owner", annotations{"robotlb/deletion-policy": "retain"}),
		newService("given-away", nil),
	)
	w.runRecorded("retained", "old-owner")

	// The operator must tell its own labels and reverse DNS names from these.
	w.editBalancer("labels.shop", func(b *hetznersim.Balancer) { b.Labels["cost-center"] = "42" })
	w.editBalancer("plain.shop", func(b *hetznersim.Balancer) { b.IPv4.DNSPtr = "by-hand.example.com" })

	// One hand-over is claimed by its new owner. The other's is in another cluster, and never claims it.
	w.create(newService("new-owner", nil))
	w.handOver("old-owner.shop", w.service("new-owner").UID)
	w.must(w.kube.Delete(w.Context(), w.service("given-away")))
	w.handOver("given-away.shop", foreignUID)
	stop := w.startRecorded()
	w.awaitGone("given-away")
	w.awaitAllReady()
	stop()
}

func playCloudNodes(w *world) {
	server, err := w.sim.AddServer(hetznersim.Server{
		Name:       "cloud-1",
		IPv4:       netip.MustParseAddr("198.51.100.70"),
		PrivateNet: []hetznersim.ServerNetwork{{Network: w.addNetwork(), IP: netip.MustParseAddr("10.0.0.70")}},
	})
	w.must(err)
	node := newNode("cloud-1", "10.0.0.70", "198.51.100.70")
	node.Spec.ProviderID = fmt.Sprint("hcloud://", server.ID)
	w.create(node, newService("public", nil), newService("in-network", annotations{"robotlb/lb-network": "cluster"}))
	w.runRecorded()
}

// playUnclaimed hands a balancer over while no operator runs, as during an upgrade.
func playUnclaimed(w *world) {
	w.create(newService("old-owner", nil))
	w.runRecorded()
	w.create(newService("new-owner", nil))
	w.handOver("old-owner.shop", w.service("new-owner").UID)
}

func playNamedCluster(w *world) {
	w.create(
		newService("plain", nil),
		withClass(customClass, newService("class", nil)),
		withClass(customClass, newService("retained", annotations{"robotlb/deletion-policy": "retain"})),
	)
	w.runRecorded("retained")
}
