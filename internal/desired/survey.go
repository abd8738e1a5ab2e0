package desired

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/owner"
)

// Survey sets a project against the cluster's Services and Nodes, which may be trimmed. settingsFor gives those of a namespace.
func (s Settings) Survey(project balancer.Project, services []*corev1.Service, nodes []*corev1.Node, settingsFor func(namespace string) Settings) owner.Survey {
	survey := owner.Survey{Cluster: s.Cluster, Balancers: project.Balancers, Machines: owner.Machines{Servers: project.Servers}}
	if network := cmp.Or(s.Defaults.Network, s.HCCMDefaults.Network); network != "" {
		survey.Machines.DefaultNetwork = new(project.NetworkID(network))
	}
	for _, service := range services {
		if !s.IsSurveyed(service) {
			continue
		}
		surveyed := settingsFor(service.Namespace).Surveyed(service)
		if s.TitleTo(service, Topology{Balancers: project.Balancers}).LeftAlone() {
			surveyed.Adopts, surveyed.Managed = false, false
		}
		surveyed.StaysOut = surveyed.Paused && settingsFor(service.Namespace).staysOutOf(surveyed.Group, service, project.Balancers)
		survey.Services = append(survey.Services, surveyed)
	}
	for _, node := range nodes {
		id, isCloud := serverID(node)
		survey.Machines.Nodes = append(survey.Machines.Nodes, owner.Machine{
			Name: node.Name, Addresses: allAddresses(node), Server: id, MayBeServer: !isCloud && !isRobot(node),
		})
	}
	return survey
}

// IsSurveyed reports whether a balancer can be the Service's or lead to it.
func (s Settings) IsSurveyed(service *corev1.Service) bool {
	return s.MayOwnBalancer(service) || len(NodePorts(service)) > 0
}

// Surveyed returns what a Survey knows of the Service.
func (s Settings) Surveyed(service *corev1.Service) *owner.Service {
	surveyed := &owner.Service{
		Identity: s.Identity(service, ""), LoadBalancer: service.Spec.Type == corev1.ServiceTypeLoadBalancer,
		Adopts: s.Matches(service) && service.DeletionTimestamp == nil, Managed: s.Role(service) != Ignore, Paused: hasPause(service),
		ForbidsPublic: annotation.ForbidsPublic(service.Annotations), LooksNew: !s.wasServed(service),
		HCCMFinalizer: service.Spec.LoadBalancerClass == nil && HasCloudFinalizer(service),
	}
	surveyed.TakenOver = s.ReplaceHCCM && surveyed.Managed && ReadStored(service).Takeover == TakenOver && !surveyed.HCCMFinalizer
	if group := GroupOf(service); s.refuseGroup(service, group) == nil {
		surveyed.Group = group
	}
	surveyed.Routes = map[int]int{}
	for _, port := range service.Spec.Ports {
		if isTCP(port) {
			surveyed.Routes[int(port.Port)] = int(port.NodePort)
		}
	}
	return surveyed
}

func (s State) survey(project balancer.Project) owner.Survey {
	var services []*corev1.Service
	if s.peers != nil {
		services = s.peers.AllServices()
	}
	return s.settings.Survey(project, services, s.nodes, func(string) Settings { return *s.settings })
}

// isInUseByOther reports whether a balancer is labelled for another Service that exists.
func (s State) isInUseByOther(b *balancer.Balancer) bool {
	return slices.ContainsFunc(Topology{Peers: s.peers}.services(), func(other *corev1.Service) bool {
		return KeyOf(other) != s.Key && (owner.ServiceUID(b) == string(other.UID) && other.UID != "" || owner.HasMember(b, s.settings.Cluster, KeyOf(other)))
	})
}
