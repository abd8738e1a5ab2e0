package desired

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// AutoscalerTaint marks a node that the cluster autoscaler is about to delete.
const AutoscalerTaint = "ToBeDeletedByClusterAutoscaler"

// filter is one rule for which nodes get traffic.
type filter struct {
	exclusion Exclusion
	keeps     func(*corev1.Node) bool
	// explain says why the filter rejected all of the given number of nodes. The filter by endpoints has a warning of its own.
	explain func(nodes int) string
	// standby says that a rejected node is on standby.
	standby bool
}

func (b *builder) nodes(topology Topology) []balancer.Node {
	if len(topology.Nodes) == 0 {
		b.noTargets("the cluster has no Nodes")
		return nil
	}
	chosen, standby := slices.Clone(topology.Nodes), map[*corev1.Node]bool{}
	for _, f := range b.filters(topology.Nodes) {
		before := len(chosen) - len(standby)
		chosen = slices.DeleteFunc(chosen, func(node *corev1.Node) bool {
			switch {
			case f.keeps(node):
			case f.standby:
				standby[node] = true
			default:
				delete(standby, node)
				return true
			}
			return false
		})
		switch {
		case before == 0 || len(chosen) > len(standby):
		case f.exclusion == ExcludedWithoutEndpoint:
			b.warnOfNoPod(slices.ContainsFunc(topology.Nodes, f.keeps))
		default:
			b.noTargets(f.explain(before))
		}
	}
	slices.SortFunc(chosen, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	return b.withTargets(chosen, standby)
}

func (b *builder) node(source *corev1.Node, standby bool) balancer.Node {
	availability := balancer.Availability{NotReady: !ready(source), Leaving: beingDeleted(source), Endpoints: b.endpointsOn(source), Standby: standby}
	if outOfService(source) {
		availability.Endpoints = balancer.NoEndpoints
	}
	node := withCandidates(balancer.Node{Name: source.Name, Availability: availability}, source, b.families())
	if b.asHCCM() && isRobot(source) && len(node.Internal) == 0 {
		node.Internal = node.External
	}
	return node
}

// unusableNodes lists the nodes that cannot serve, but for those among the chosen ones.
func (b *builder) unusableNodes(chosen []balancer.Node, topology Topology) []balancer.Node {
	var unusable []balancer.Node
	for _, source := range topology.Nodes {
		if (outOfService(source) || b.endpointsOn(source) == balancer.NoEndpoints) && !hasNode(chosen, source.Name) {
			unusable = append(unusable, b.node(source, false))
		}
	}
	return unusable
}

func hasNode(sorted []balancer.Node, name string) bool {
	return balancer.NodeNamed(sorted, name) != nil
}

func (b *builder) noTargets(why string) {
	b.Warnings = append(b.Warnings, balancer.NoTargets(why))
}

// warnOfNoPod does not blame the nodes, which may well be targets.
func (b *builder) warnOfNoPod(readyElsewhere bool) {
	cause, fix := "The Service has no ready Pod", "Check its Pods and its selector."
	if readyElsewhere {
		cause, fix = "The Service's ready Pods are all on nodes that may not be targets", "Move the Pods, or check robotlb/node-selector."
	}
	b.Warn(notice.NoTargets, "%s, so under externalTrafficPolicy: Local no node can serve it. %s Targets that the balancer has are kept.", cause, fix)
}

func (b *builder) filters(nodes []*corev1.Node) []filter {
	filters := b.filtersByNode()
	if b.avoidsCordoned(nodes, filters) {
		return append(filters, cordonFilter)
	}
	return filters
}

// filtersByNode are those that judge a node without regard to the others.
func (b *builder) filtersByNode() []filter {
	var filters []filter
	if selector := b.values.NodeSelector; selector != nil {
		filters = append(filters, filter{
			exclusion: ExcludedBySelector,
			keeps:     func(node *corev1.Node) bool { return selector.Matches(labels.Set(node.Labels)) },
			explain: func(nodes int) string {
				return fmt.Sprintf("0 of %d Kubernetes Nodes match %s. It selects by the Nodes' labels, not by labels at Hetzner", nodes, b.values.Origin(annotation.NodeSelector))
			},
		})
	}
	if !b.settings.StaticNodes || b.standby {
		filters = append(filters, b.policyFilter())
	}
	if !b.settings.IgnoreExclusionLabel {
		filters = append(filters, filter{
			exclusion: ExcludedByLabel,
			keeps:     func(node *corev1.Node) bool { return !excluded(node) },
			explain: func(nodes int) string {
				return fmt.Sprintf("all %d candidates have the label %s. Remove it from some, or set ROBOTLB_IGNORE_EXCLUSION_LABEL=true", nodes, corev1.LabelNodeExcludeBalancers)
			},
		})
	}
	return append(filters, filter{
		exclusion: ExcludedOutOfService,
		keeps:     func(node *corev1.Node) bool { return !outOfService(node) },
		explain: func(nodes int) string {
			return fmt.Sprintf("all %d candidates have the taint %s", nodes, corev1.TaintNodeOutOfService)
		},
	})
}

func (b *builder) policyFilter() filter {
	// HCCM does not look at the traffic policy, and leaves it to the health check.
	if b.endpoints != nil && (b.standby || !b.asHCCM()) {
		return filter{
			exclusion: ExcludedWithoutEndpoint,
			keeps:     func(node *corev1.Node) bool { return b.endpointsOn(node) != balancer.NoEndpoints },
			standby:   b.standby,
		}
	}
	// Not-ready nodes stay targets: removing a target cuts its connections, and the
	// health check is a better test of whether the node can serve traffic.
	return filter{
		exclusion: ExcludedLeaving,
		keeps:     func(node *corev1.Node) bool { return !beingDeleted(node) },
		explain: func(nodes int) string {
			return fmt.Sprintf("all %d candidates are being deleted or have the taint %s", nodes, AutoscalerTaint)
		},
		standby: b.standby,
	}
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

func beingDeleted(node *corev1.Node) bool {
	return node.DeletionTimestamp != nil || hasTaint(node, AutoscalerTaint)
}

func outOfService(node *corev1.Node) bool { return hasTaint(node, corev1.TaintNodeOutOfService) }

// excluded follows Kubernetes: any value excludes, unless it reads as false.
func excluded(node *corev1.Node) bool {
	value, labelled := node.Labels[corev1.LabelNodeExcludeBalancers]
	if !labelled {
		return false
	}
	exclude, err := strconv.ParseBool(value)
	return exclude || err != nil
}

func ready(node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}
