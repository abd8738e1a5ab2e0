package upgrade

import "robotlb/internal/testing/hetznersim"

func playSharedBalancers(w *world) {
	w.addNetwork()
	w.policy = `rules:
  - namespaces: [shop, blog]
    sharedBalancers: [edge]`
	w.create(
		newService("web", annotations{"robotlb/lb-algorithm": "round-robin"}),
		newMember("api", "cluster:edge", 443),
		newMember("blog/feed", "cluster:edge", 8080),
		newService("last-member", annotations{"robotlb/shared-balancer": "retained", "robotlb/deletion-policy": "retain"}),
		newService("founder", annotations{
			"robotlb/shared-balancer": "inherited", "robotlb/deletion-policy": "retain",
			"robotlb/lb-network": "cluster", "robotlb/lb-private-targets": "false",
		}),
	)
	w.runRecorded("last-member")

	// Loading gives the Services their age in the order of their names. The founder's name comes last, so only the
	// labels show that it holds port 443 and gives the settings.
	w.annotate("web", "robotlb/shared-balancer", "front")
	w.create(newMember("git", "front", 22), newMember("heir", "inherited", 22))
	w.runRecorded("founder")
	w.create(newMember("clash", "front", 443))
	stop := w.startRecorded()
	w.awaitReason("clash", "PortTaken")
	stop()
}

// playMoves leaves one move waiting for consent, and one that has its port open on both balancers.
func playMoves(w *world) {
	w.create(newMember("stays", "edge", 22), onPort(80, newService("held", nil)), newService("moving", fastChecks()))
	w.runRecorded()

	w.setHealth("edge.shop.shared", 443, hetznersim.Unhealthy, publicNodes...)
	w.annotate("held", "robotlb/shared-balancer", "edge")
	w.annotate("moving", "robotlb/shared-balancer", "edge")
	w.annotate("moving", "robotlb/allow-address-change", "true")
	stop := w.startRecorded()
	w.awaitReason("held", "ChangeHeldBack")
	w.awaitReason("moving", "ChangeHeldBack")
	stop()
	w.must(same("ports of the group", w.openPorts("edge.shop.shared"), []int{22, 443}))
}
