package resolve

import (
	"cmp"
	"net/netip"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/sharing"
	"robotlb/internal/slicex"
)

// withoutHost is for a guest that no balancer has granted a port.
func withoutHost(in input) resolution {
	all := in.Project.Balancers
	r := refused(cmp.Or(in.Self.Spec.CheckHCCM(all), sharing.RefuseHost(in.Group), in.Self.Spec.Problem))
	if r.addressLost = in.Self.Spec.ShowsHost(all); r.fatal == nil {
		sharing.WarnNotGranted(in.Group, in.Self, &r.Report)
	}
	return r
}

// withoutPorts is for a guest that has no listener on its host, and gets none.
func withoutPorts(in input, r resolution) resolution {
	r.goal.Removal.Listeners, r.goal.Removal.Targets = sharing.OwnPart(in.Group)
	r.problem = cmp.Or(sharing.RefuseHost(in.Group), r.problem)
	// The host may have another address by now than the one in the status.
	r.addressLost = r.addressLost || !in.Members.Identity.Externals.Of(in.Record.BalancerID()).IsEmpty()
	r.NeedsFresh(plan.Balancers)
	return r
}

// leave takes the Service's part off another tool's balancer.
func leave(in input, record owner.Record, r resolution) resolution {
	group := *in.Group
	group.Record = record
	if r.goal.Removal.Listeners, r.goal.Removal.Targets = sharing.OwnPart(&group); record.Whole() {
		removeCertificates(in, &r, record)
	}
	return r
}

// limitTargets narrows a layout's targets to the IP targets that the host's owner allows.
func limitTargets(in input, l *layout) {
	b, t, removable := in.Record.Balancer, &l.targets, sharing.RemovableTargets(in.Group)
	t.Fixed = slicex.Without(b.Targets, func(target balancer.Target) bool { return slices.Contains(removable, target) })
	if !in.Record.Grant.Targets {
		t.Nodes, l.surplus = nil, removable
		return
	}
	if l.interim = !in.HoldsPort(in.Self); l.interim {
		// The other guests count its nodes only once it has a listener, and would remove them again.
		t.Nodes = nil
		return
	}
	// The planner removes no target unless one of its own takes over, but here the owner's may.
	wanted, results := balancer.NodesByTarget(t.Nodes), b.IndexHealth()
	l.surplus = slicex.Filter(removable, func(target balancer.Target) bool {
		return len(wanted) > 0 && wanted[target] == nil && !slices.ContainsFunc(b.Listeners, func(listener balancer.Listener) bool {
			isHealthy := func(t balancer.Target) bool { return results.Of(t, listener.Port) == balancer.Healthy }
			return results.Of(target, listener.Port) != balancer.Unhealthy && !slices.ContainsFunc(t.Fixed, isHealthy)
		})
	})
	t.Nodes = slicex.Without(t.Nodes, func(node balancer.Node) bool {
		return node.Server() != 0 || slices.ContainsFunc(node.Targets(), func(target balancer.Target) bool { return slices.Contains(t.Fixed, target) })
	})
}

// warnOfUselessTargets is for a guest with Pods that none of the host's targets leads to.
func warnOfUselessTargets(in input, l layout, after *balancer.Balancer, own []balancer.Listener, report *balancer.Report) {
	results, nodes := after.IndexHealth(), balancer.NodesByTarget(in.Self.Spec.Nodes, l.matched)
	mayServe := func(t balancer.Target) bool {
		if node := nodes[t]; node != nil {
			mine := balancer.NodeNamed(in.Self.Spec.Nodes, node.Name)
			return mine != nil && mine.CanServe()
		}
		// A machine may be a node under an address that Kubernetes does not know.
		return slices.ContainsFunc(own, func(listener balancer.Listener) bool { return results.Of(t, listener.Port) == balancer.Healthy })
	}
	serving := balancer.Required(in.Self.Spec.Nodes)
	if len(own) == 0 || len(serving) == 0 || slices.ContainsFunc(after.Reached(), mayServe) {
		return
	}
	fix := "Its owner has to add some as targets"
	if !in.Record.Grant.Targets && slices.ContainsFunc(serving, func(node balancer.Node) bool { return node.Server() == 0 }) {
		fix += ", or let robotlb add Robot nodes with the label " + owner.TargetsGrant
	}
	report.Warn(notice.NoTargets, "None of the targets of the balancer in robotlb/guest-of is a node that can serve this Service (%s). %s.", notice.List(balancer.Names(serving)), fix)
}

// toRemember returns what is the Service's on another tool's balancer, before and after the steps.
func toRemember(in input, end plan.End, steps []plan.Step) owner.External {
	if !in.AreGuests() || in.Record.Balancer == nil {
		return owner.External{BalancerID: in.Record.BalancerID(), Whole: in.Record.Whole()}
	}
	e := owner.External{BalancerID: in.Record.BalancerID(), Listeners: slices.Clip(in.Self.External.Listeners)}
	for _, step := range steps {
		switch step := step.(type) {
		case plan.AddListener:
			if !step.Listener.IsTest() {
				e.Listeners = append(e.Listeners, owner.RouteOf(step.Listener))
			}
		case plan.UpdateListener:
			e.Listeners = append(e.Listeners, owner.RouteOf(step.To))
		case plan.AddTarget:
			e.Targets = append(e.Targets, step.Target.IP)
		}
	}
	if len(e.Listeners) > 0 || end == plan.Serve {
		e.Targets = append(e.Targets, slicex.Map(sharing.TargetsToRemember(in.Group), func(t balancer.Target) netip.Addr { return t.IP })...)
	}
	return e
}
