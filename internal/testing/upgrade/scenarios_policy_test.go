package upgrade

import corev1 "k8s.io/api/core/v1"

// playPolicy brings in a policy when some Services already have their balancers.
func playPolicy(w *world) {
	w.addNetwork()
	w.create(
		newService("retains-in-time", annotations{"robotlb/deletion-policy": "retain"}),
		newService("blog/public-before", annotations{"robotlb/lb-network": "cluster"}),
	)
	w.runRecorded()

	w.policy = `rules:
  - namespaces: [shop]
    types: [lb11]
    retain: false
  - namespaces: [blog]
    defaults:
      lb-public-interface: "false"
      lb-network: cluster`
	w.create(newService("retains-too-late", nil), newService("denied-type", nil), newService("blog/private", nil))
	stop := w.startRecorded()
	for _, name := range []string{"retains-too-late", "denied-type", "blog/private"} {
		w.awaitReason(name, "BalancerReady")
	}
	w.annotate("retains-too-late", "robotlb/deletion-policy", "retain")
	w.annotate("denied-type", "robotlb/balancer-type", "lb31")
	for _, name := range []string{"retains-in-time", "retains-too-late", "denied-type"} {
		w.awaitReason(name, "PolicyDenied")
	}
	stop()
}

func playExposure(w *world) {
	w.addNetwork()
	w.create(
		newService("private", annotations{"robotlb/lb-network": "cluster", "robotlb/lb-public-interface": "false"}),
		newService("source-ranges", nil),
	)
	w.runRecorded()

	w.edit("source-ranges", func(service *corev1.Service) { service.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24"} })
	stop := w.startRecorded()
	w.awaitWarning("source-ranges", "SourceRangesNotEnforced")
	stop()
}

func playPrivateCluster(w *world) {
	w.addNetwork()
	w.create(newService("private", nil))
	w.runRecorded()
}
