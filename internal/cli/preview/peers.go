package preview

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
)

// peers is desired.Peers for a cluster in which the subjects have been applied.
type peers struct {
	settings Settings
	cluster  Cluster
	services []*corev1.Service
}

func newPeers(settings Settings, cluster Cluster, subjects []Subject) *peers {
	p := &peers{settings: settings, cluster: cluster, services: slices.Clone(cluster.Services)}
	for _, subject := range subjects {
		if subject.Err == nil {
			p.services = slices.DeleteFunc(p.services, func(s *corev1.Service) bool { return Subject{Service: s}.Key() == subject.Key() })
			if settings.Cluster.MayOwnBalancer(subject.Service) {
				p.services = append(p.services, subject.Service)
			}
		}
	}
	return p
}

func (p *peers) Services() []*corev1.Service { return p.services }

func (p *peers) AllServices() []*corev1.Service { return slices.Concat(p.services, p.cluster.Others) }

func (p *peers) Slices(service balancer.Key) []*discoveryv1.EndpointSlice {
	return p.cluster.Slices[types.NamespacedName(service)]
}

func (p *peers) SettingsFor(namespace string) (desired.Settings, bool) {
	return p.settings.In(namespace), true
}
