package desired

import (
	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
)

// peerNodes chooses the nodes of a group's other members. It goes through the cluster once for
// all that choose alike, so that a plan does not cost the members times the nodes.
type peerNodes struct {
	all     []*corev1.Node
	byName  map[string]*corev1.Node
	choices map[nodeRule]nodeChoice
}

// nodeRule is all that a member's choice of nodes depends on, but for where its Pods are.
type nodeRule struct {
	selector               string
	local, standby, asHCCM bool
}

type nodeChoice struct {
	nodes   []balancer.Node
	cordons Cordons
}

func newPeerNodes(all []*corev1.Node) *peerNodes {
	p := &peerNodes{all: all, byName: make(map[string]*corev1.Node, len(all)), choices: map[nodeRule]nodeChoice{}}
	for _, node := range all {
		p.byName[node.Name] = node
	}
	return p
}

// addTo returns the member with its nodes and cordons.
func (p *peerNodes) addTo(m Member, b *builder) Member {
	if b.invalid.Has(balancer.PartTargets) {
		m.Cordons = b.cordons(nil, Topology{Nodes: p.all})
		return m
	}
	choice := p.withoutPods(*b)
	if m.Spec.Nodes, m.Cordons = choice.nodes, choice.cordons; b.endpoints == nil {
		return m
	}
	var withPods []*corev1.Node
	for name := range b.endpoints.ipv4 {
		if node := p.byName[name]; node != nil {
			withPods = append(withPods, node)
		}
	}
	m.Spec.Nodes, m.Standby = b.nodes(Topology{Nodes: withPods}), choice.nodes
	return m
}

func (p *peerNodes) withoutPods(b builder) nodeChoice {
	rule := nodeRule{local: b.endpoints != nil, standby: b.standby, asHCCM: b.asHCCM()}
	if b.values.NodeSelector != nil {
		rule.selector = b.values.NodeSelector.String()
	}
	choice, known := p.choices[rule]
	if !known {
		if rule.local {
			b.endpoints = &endpointsByFamily{}
		}
		choice.nodes = b.nodes(Topology{Nodes: p.all})
		choice.cordons = b.cordons(choice.nodes, Topology{Nodes: p.all})
		p.choices[rule] = choice
	}
	return choice
}
