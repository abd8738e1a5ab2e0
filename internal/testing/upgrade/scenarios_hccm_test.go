package upgrade

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/testing/hccmclusters"
)

// takeover is the scenario in which robotlb replaces HCCM for some Services of a recorded cluster.
func takeover(recording hccmclusters.Name, services ...string) scenario {
	return scenario{name: "hccm-" + string(recording), since: 2, play: func(w *world) {
		cluster, err := hccmclusters.Load(recording)
		w.must(err)
		cluster.KeepServices(services...)
		w.settings = append(cluster.Environment(), "ROBOTLB_REPLACE_HCCM=true")

		w.must(w.kube.DeleteAllOf(w.Context(), &corev1.Node{}))
		for _, node := range cluster.Nodes {
			w.create(&node)
		}
		uids := map[types.UID]types.UID{}
		for _, recorded := range cluster.Services {
			service := newService(recorded.Name, recorded.Annotations)
			service.Finalizers, service.Spec = recorded.Finalizers, recorded.Spec
			w.create(service)
			service.Status = recorded.Status
			w.must(w.kube.Status().Update(w.Context(), service))
			uids[recorded.UID] = service.UID
		}
		w.must(cluster.Seed(w.sim, uids))
		w.runRecorded()
	}}
}
