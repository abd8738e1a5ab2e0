package upgrade

import "robotlb/internal/testing/hetznersim"

const (
	// previousOwner is a machine of the cluster that a balancer is handed over from.
	previousOwner = "203.0.113.101"
	// testPort is that of the first listener on which a hand-over tries the new targets.
	testPort = 65535
)

// playHeldHandOver hands over another cluster's balancer while a firewall blocks this cluster's nodes.
func playHeldHandOver(w *world) {
	_, err := w.sim.AddBalancer(hetznersim.Balancer{
		Name:     "production",
		Services: []hetznersim.Service{{Protocol: hetznersim.TCP, ListenPort: 443, DestinationPort: 19999}},
		Targets:  []hetznersim.Target{hetznersim.IPTarget(previousOwner)},
	})
	w.must(err)
	w.setHealth("production", 0, hetznersim.Unhealthy, publicNodes...)
	w.setHealth("production", testPort, hetznersim.Unhealthy, previousOwner)
	w.create(newService("heir", fastChecks()))
	w.handOver("production", w.service("heir").UID)
	stop := w.startRecorded()
	w.awaitReason("heir", "ChangeHeldBack")
	stop()
	w.must(same("ports", w.openPorts("production"), []int{443, testPort}))
}

// playLeftAlone ends with a node that neither balancer has, so an operator that serves them would change them.
func playLeftAlone(w *world) {
	w.create(newService("ignored", nil), newService("paused", nil))
	w.runRecorded()

	w.annotate("ignored", "robotlb/ignore", "true")
	w.annotate("paused", "robotlb/paused", "true")
	w.editBalancer("paused.shop", func(b *hetznersim.Balancer) { b.Algorithm = hetznersim.RoundRobin })
	w.create(robotNode(3))
	stop := w.startRecorded()
	w.awaitReason("paused", "Paused")
	w.await(func() error { return same("finalizers", w.service("ignored").Finalizers, nil) })
	w.await(func() error { return same("conditions", w.service("ignored").Status.Conditions, nil) })
	stop()
}
