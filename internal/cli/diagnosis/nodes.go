package diagnosis

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/slicex"
)

// Node is a node, a target, or usually both. A node with two targets, as during a move to a network, is listed twice.
type Node struct {
	// Name is empty for a target that is no node of the cluster, and Target for a node that is no target.
	Name      string    `json:"name"`
	Target    string    `json:"target"`
	Ready     bool      `json:"ready"`
	Endpoints Endpoints `json:"endpoints"`
	// Health has one result for each listener.
	Health []Result `json:"health"`
	// NotTarget is nil for a target, and if the balancer was not seen.
	NotTarget *Cause `json:"notTarget"`

	target balancer.Target
}

// Result is a target's health for one port.
type Result struct {
	Port   int             `json:"port"`
	Status balancer.Health `json:"status"`
	// Reason and HTTPStatus are Hetzner's, for an unhealthy target.
	Reason     string `json:"reason"`
	HTTPStatus int    `json:"httpStatus"`
}

// Cause is why a node is not a target.
type Cause struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

var exclusions = map[desired.Exclusion]Cause{
	desired.ExcludedBySelector:      {NotSelected, "its labels do not match robotlb/node-selector"},
	desired.ExcludedByLabel:         {Excluded, "it has the label " + corev1.LabelNodeExcludeBalancers},
	desired.ExcludedOutOfService:    {OutOfService, "it has the taint " + corev1.TaintNodeOutOfService},
	desired.ExcludedLeaving:         {Leaving, "it is being deleted or scaled down"},
	desired.ExcludedCordoned:        {Cordoned, "it is cordoned"},
	desired.ExcludedWithoutEndpoint: {NoLocalEndpoint, "it has no ready endpoint, and externalTrafficPolicy is Local"},
}

func (t *tracer) traceNodes(endpoints map[string]Endpoints) {
	nodes := t.identifyNodes()
	results := t.judgeHealth(nodes)
	owned := map[balancer.Target]bool{}
	for i, node := range nodes {
		row := Node{Name: node.Name, Ready: !node.NotReady, Endpoints: endpoints[node.Name], Health: []Result{}}
		targets := t.targetsOf(node)
		for _, target := range targets {
			row.target, row.Target, row.Health, owned[target] = target, target.String(), results[target], true
			t.Nodes = append(t.Nodes, row)
		}
		if len(targets) == 0 {
			if !t.BalancerUnseen {
				row.NotTarget = new(t.whyNotTarget(node, t.inspection.Nodes[i]))
			}
			t.Nodes = append(t.Nodes, row)
		}
	}
	for _, target := range t.targets() {
		if !owned[target] {
			t.Nodes = append(t.Nodes, Node{target: target, Target: target.String(), Health: results[target]})
		}
	}
}

func (t *tracer) targets() []balancer.Target {
	if t.Balancer == nil {
		return nil
	}
	return t.Balancer.Reached()
}

func (t *tracer) targetsOf(node balancer.Node) []balancer.Target {
	candidates := node.Targets()
	return slices.DeleteFunc(slices.Clone(t.targets()), func(target balancer.Target) bool { return !slices.Contains(candidates, target) })
}

// identifyNodes gives server targets to the nodes that are cloud servers although their provider ID does not say so.
func (t *tracer) identifyNodes() []balancer.Node {
	servers := balancer.IndexServers(t.Servers)
	nodes := make([]balancer.Node, len(t.inspection.Nodes))
	for i, inspected := range t.inspection.Nodes {
		nodes[i] = inspected.Node
		// A Robot server behind NAT has the public address of a cloud server, so a target of its own goes first.
		if id := servers.Match(inspected.Node, t.Balancer, 0); id != 0 && len(t.targetsOf(inspected.Node)) == 0 {
			nodes[i] = inspected.OnServer(id)
		}
	}
	return nodes
}

// judgeHealth sets the failures, and returns each target's results.
func (t *tracer) judgeHealth(nodes []balancer.Node) map[balancer.Target][]Result {
	if t.Balancer == nil {
		return nil
	}
	checks := t.Checks
	if checks == nil {
		// A Service whose error prevents a plan may have a live balancer all the same.
		checks = new(t.Balancer.AssessHealth(balancer.NodesByTarget(nodes), func(string) bool { return true }))
	}
	t.failures = slicex.Filter(checks.Failures, func(f balancer.CheckFailure) bool { return HasPort(t.Service, f.Port) })
	index, results := t.Balancer.IndexHealth(), map[balancer.Target][]Result{}
	for _, target := range t.targets() {
		results[target] = []Result{}
		for _, listener := range t.listeners {
			results[target] = append(results[target], t.result(target, listener.Port, index.Of(target, listener.Port)))
		}
	}
	return results
}

func (t *tracer) result(target balancer.Target, port int, reported balancer.Health) Result {
	i := slices.IndexFunc(t.failures, func(f balancer.CheckFailure) bool { return f.Target == target && f.Port == port })
	switch {
	case reported == balancer.Healthy:
		return Result{Port: port, Status: balancer.Healthy}
	case i >= 0:
		return Result{port, balancer.Unhealthy, t.failures[i].Detail, t.failures[i].HTTPStatus}
	case reported == balancer.Unhealthy:
		return Result{Port: port, Status: balancer.Idle}
	}
	return Result{Port: port, Status: balancer.UnknownHealth}
}

func (t *tracer) whyNotTarget(node balancer.Node, inspected desired.InspectedNode) Cause {
	switch hasAddress := len(node.Candidates(t.inspection.PrivateTargets)) > 0; {
	case t.Group.Guests && t.Balancer != nil && (t.inspection.OwnersTargets || node.Server() != 0):
		return Cause{NotAdded, "the balancer's owner has not added it"}
	case inspected.Exclusion != desired.NotExcluded:
		return exclusions[inspected.Exclusion]
	case !hasAddress:
		return Cause{NoAddress, t.whyNoAddress(inspected)}
	case node.NotReady:
		return Cause{NodeNotReady, "it is not Ready"}
	case t.Balancer == nil:
		return Cause{NoBalancer, "the Service has no balancer"}
	// A full balancer is not offered a refused node either.
	case t.warns(notice.TooManyTargets):
		return Cause{NoRoom, "the balancer's type has no room for it; see the warning TooManyTargets"}
	case t.warns(notice.TargetRefused):
		return Cause{Refused, "its address cannot be a target; see the warning TargetRefused"}
	case t.problem() != "":
		return Cause{NotAdded, "the operator has not added it; see the error " + string(t.problem())}
	}
	return Cause{NotAdded, "the operator has not added it yet"}
}

func (t *tracer) whyNoAddress(node desired.InspectedNode) string {
	switch {
	case node.NeedsIPv4:
		return "the balancer reaches it only over IPv4, which the Service's ipFamilies lack"
	case t.inspection.PrivateTargets:
		return "it has no InternalIP that the balancer can use"
	}
	return "it has no public address that the balancer can use"
}

// warns includes the operator's last report, since Hetzner refuses some things only when they are tried.
func (t *tracer) warns(reason notice.Reason) bool {
	last, reported := t.LastReport()
	return reported && last.Reason == reason || slices.ContainsFunc(t.Warnings, func(n notice.Notice) bool { return n.Reason == reason })
}

// problem returns the reason of the Service's error, or "".
func (t *tracer) problem() notice.Reason {
	if t.Failure != nil {
		return t.Failure.Reason
	}
	if last, reported := t.LastReport(); reported && last.Reason.Class() == notice.Failure {
		return last.Reason
	}
	return ""
}
