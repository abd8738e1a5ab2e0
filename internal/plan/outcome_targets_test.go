package plan_test

import (
	"fmt"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/testing/hetznersim"
)

func targetsArePrivate(spec desired.Spec) bool { return spec.Network != "" && !spec.PublicTargets }

// nodesWithAddress picks the nodes anew for a spec whose kind of target is not the one that the Service asks for.
func nodesWithAddress(spec desired.Spec) []balancer.Node {
	return slices.DeleteFunc(slices.Concat(spec.Nodes, spec.OtherNodes), func(n balancer.Node) bool { return len(n.Candidates(targetsArePrivate(spec))) == 0 })
}

// keepPrivateTargets is for a balancer that stays private for the sake of a restriction, and so can have no public target.
func (o *outcome) keepPrivateTargets() {
	if o.spec.PublicTargets && o.now.PrivateOnly && (!o.saysPublic() || o.spec.RestrictsSources || o.spec.PrivacyWish != "") {
		o.spec.PublicTargets = false
		o.spec.Nodes, o.spec.OtherNodes = nodesWithAddress(o.spec), nil
	}
}

func (o outcome) has(t balancer.Target) bool {
	return slices.Contains(o.now.Targets, hetznersim.Target(t))
}

func (o outcome) had(t balancer.Target) bool {
	return slices.Contains(o.before.Targets, hetznersim.Target(t))
}

func (o outcome) usable(t balancer.Target) bool {
	// A balancer that is on its way to being private takes no public target.
	staysPublic := o.spec.Public && (!o.saysPrivate() || !targetsArePrivate(o.spec))
	return works(t, o.now) && (t.Private() && targetsArePrivate(o.spec) || !t.Private() && staysPublic)
}

// isFull allows for the slot that robotlb keeps for a selector that matches no server.
func (o outcome) isFull() bool {
	limit := capacity[o.now.Type].Targets
	if asked, named := capacity[o.spec.Type]; named {
		limit = min(limit, asked.Targets)
	}
	return max(usedSlots(o.now), len(o.now.Targets)) >= limit-1
}

func (o outcome) nodesThatNeedSlots() int {
	count := 0
	for _, node := range o.spec.Nodes {
		if state := o.stateOf(node.Name); !o.getsNoTraffic(state) && (!state.is(notReady) || slices.ContainsFunc(node.Targets(), o.had)) {
			count++
		}
	}
	return count
}

func (o outcome) checkTargets() {
	left := slices.Clone(o.now.Targets)
	var served int
	var leftOut, spare []string
	for _, node := range o.withoutSkippedNodes(o.spec.Nodes) {
		ways, all, state := node.Candidates(targetsArePrivate(o.spec)), node.Targets(), o.stateOf(node.Name)
		count, available := len(left), !state.is(notReady) && !o.getsNoTraffic(state)
		left = slices.DeleteFunc(left, func(t hetznersim.Target) bool { return slices.Contains(all, balancer.Target(t)) })
		o.expect(count-len(left) <= 1 || o.defersTargets(), "one address of "+node.Name)
		if !available {
			o.checkUnavailableNode(node, state)
		}
		switch {
		case !available && slices.ContainsFunc(ways, o.has):
			spare = append(spare, node.Name)
		case !available:
		case slices.ContainsFunc(ways, o.has):
			served++
		case len(ways) == 0:
			o.expect(false, "an address of "+node.Name, notice.NodeWithoutAddress, notice.NoTargets)
		case slices.ContainsFunc(ways, o.usable):
			o.expect(o.defersTargets(), "a target for "+node.Name, notice.TooManyTargets)
			// In HCCM mode a node without a Pod is wanted too, but it has no claim to another's slot.
			if !state.is(noPod) {
				leftOut = append(leftOut, node.Name)
			}
		case o.now.PrivateOnly && o.defers(balancer.PartPublicInterface) && !slices.ContainsFunc(ways, balancer.Target.Private):
			// A public address waits for the public interface.
		default:
			o.expect(o.defersTargets(), "a target for "+node.Name, notice.TargetRefused, notice.TooManyTargets)
		}
	}
	o.expect(len(leftOut) == 0 || len(spare) == 0 || o.defersTargets(), fmt.Sprintf("the slots of %v to go to %v", spare, leftOut))
	left = slices.DeleteFunc(left, func(t hetznersim.Target) bool { return !t.IP.IsValid() })
	if served > 0 {
		o.expect(len(left) == 0 || o.defersTargets(), fmt.Sprint("no surplus target such as ", left))
	}
	if o.warns(notice.TooManyTargets) {
		o.expect(o.isFull() || len(o.last.Avoided) > 0 || o.defersTargets(), "every slot in use")
	}
}

// checkUnavailableNode is for a node that is NotReady or on standby. The invariants keep it from being added.
func (o outcome) checkUnavailableNode(node balancer.Node, state nodeState) {
	ways := slices.DeleteFunc(slices.Clone(node.Candidates(targetsArePrivate(o.spec))), func(t balancer.Target) bool { return !o.usable(t) })
	standby, isTarget := o.getsNoTraffic(state), slices.ContainsFunc(ways, o.has)
	stays := slices.ContainsFunc(ways, o.had) && o.before.Network == o.now.Network && o.before.PrivateIP == o.now.PrivateIP && o.attachmentUpToDate()
	// A broken setting can keep a check that a node without a Pod would pass.
	passesWithoutPod := o.isLocal() && slices.ContainsFunc(o.now.Services, func(l hetznersim.Service) bool { return l.HealthCheck.Port == kubeProxyPort })
	// While a check that was asked for is tested, the old one stays, and may be too slow to keep traffic from the node.
	wasSlow := slices.ContainsFunc(o.before.Services, func(l hetznersim.Service) bool {
		port, wanted := o.port(l.ListenPort)
		want, _ := o.listenerFor(port)
		return wanted && !sameRequest(want, l) && (l.HealthCheck.Interval > port.Check.Interval || !o.isLocal() || l.HealthCheck.Port == kubeProxyPort)
	})
	switch {
	case len(ways) == 0 || standby && (o.spec.Kept.Invalid.Has(balancer.PartStandby) || passesWithoutPod || wasSlow):
	case !isTarget && o.isFull():
		if standby {
			o.reached("left out a node on standby for want of a slot")
		}
	case o.before.ID == 0 && !state.is(notReady|beingDeleted):
		o.expect(isTarget, "a new balancer to have "+node.Name)
	case stays && standby:
		o.expect(isTarget || o.defersTargets(), node.Name+" to stay on standby")
		o.reached("kept a node on standby")
	case stays:
		o.expect(isTarget || o.defersTargets(), node.Name+" to stay while it is NotReady")
		o.reached("kept a NotReady node")
	}
}

func (o outcome) stillTests(listener hetznersim.Service) bool {
	return isTest(listener) && slices.ContainsFunc(o.now.Services, func(l hetznersim.Service) bool {
		return !isTest(l) && o.handedOver && o.defersPort(l.ListenPort)
	})
}

// checkWait keeps the planner from passing by holding every change.
func (o outcome) checkWait() {
	if o.last.Awaits == plan.NoWait {
		return
	}
	o.reached("held for a healthy target")
	o.expect(o.last.Awaits != plan.PendingChecks && o.warns(notice.ChangeHeldBack), "a held change to say why")
	checksClosedPort := o.service.Annotations["robotlb/lb-check-port"] == closedPort
	if o.firewall != open || checksClosedPort || o.last.Awaits == plan.HeldCheck || o.asksKubeProxyInVain() || !o.hasRoomForTest(o.now) && slices.ContainsFunc(o.now.Services, o.leadsToPreviousOwner) {
		return
	}
	for _, node := range o.withoutSkippedNodes(o.spec.Nodes) {
		reachable := slices.ContainsFunc(node.Candidates(targetsArePrivate(o.spec)), o.usable)
		if !o.attachmentUpToDate() && targetsArePrivate(o.spec) {
			reachable = reachable && slices.ContainsFunc(node.External, func(t balancer.Target) bool { return !t.Private() && o.usable(t) })
		}
		o.expect(o.stateOf(node.Name) != 0 || !reachable, "no wait, since "+node.Name+" answers")
	}
}

// checkPreview expects the plan that was made beforehand to lead to the same balancer, unless
// something turned out otherwise: a step failed, or a check of one of the nodes did.
func (o outcome) checkPreview(preview decision) {
	failed := preview.Balancer != nil && slices.ContainsFunc(preview.Balancer.Health, func(h balancer.TargetHealth) bool {
		_, isNode := o.machines[hetznersim.Target(h.Target)]
		return isNode && h.Health == balancer.Unhealthy
	})
	inService := slices.ContainsFunc(o.spec.Nodes, func(n balancer.Node) bool { return o.stateOf(n.Name) == 0 && slices.ContainsFunc(n.Targets(), o.has) })
	// A preview takes a check to pass that has no result yet, and so holds back one that is replaced at once when it fails.
	holdsCheck := slices.ContainsFunc(preview.Deferred, func(d balancer.Deferral) bool {
		return d.Part == balancer.PartCheckRequest && d.Until == balancer.RoomForTest
	})
	if o.surprised || failed || holdsCheck || !inService || preview.Poll != 0 || len(o.last.Deferred) > 0 || o.firewall != open || len(o.last.FailedChecks) > 0 {
		return
	}
	if o.waited {
		o.reached("previewed a change that waits")
	}
	b := preview.Result
	o.expect(preview.Awaits == plan.NoWait && b.Network == o.now.Network && b.Public != o.now.PrivateOnly && b.Type.Name == o.now.Type,
		fmt.Sprintf("the preview %q to reach the end", keys(preview.Steps)))
	// A balancer with targets but no listeners takes nodes on standby only until a plan has to wait for a check, which a preview never does.
	stopsFilling := len(o.before.Targets) > 0 && len(o.before.Services) == 0 && o.spec.KeepsStandby
	o.expect(stopsFilling || len(b.Targets) == len(o.now.Targets) && (o.isFull() || !slices.ContainsFunc(b.Targets, func(t balancer.Target) bool { return !o.has(t) })),
		fmt.Sprintf("the targets %v of the preview %q", b.Targets, keys(preview.Steps)))
	o.expect(len(b.Listeners) == len(o.now.Services), fmt.Sprint("the listeners of the preview, ", b.Listeners))
	for _, previewed := range b.Listeners {
		listener, _ := o.now.Service(previewed.Port)
		o.expect(listener.DestinationPort == previewed.NodePort && listener.HealthCheck.Interval == previewed.Check.Interval, fmt.Sprint("the preview's listener ", previewed))
	}
}
