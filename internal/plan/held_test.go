package plan_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/testing/hetznersim"
)

// invalid is a value that no annotation allows, because it is not UTF-8.
const invalid = "\xff"

// drawInvalid repairs the last edit's broken settings, and may break others.
func (w *world) drawInvalid(t *rapid.T) {
	maps.DeleteFunc(w.service.Annotations, func(_, value string) bool { return value == invalid })
	w.annotate("lb-timeout.443", "")
	for range pick(t, "invalid annotations", 0, 0, 0, 0, 0, 0, 0, 0, 1, 3) {
		key := pick(t, "invalid annotation", annotation.Table...)
		name := string(key.Name)
		if key.PerPort() && oneIn(t, 3, "of one port") {
			name += ".443"
		}
		w.annotate(name, invalid)
	}
	if oneIn(t, 30, "timeout past the interval") {
		w.annotate("lb-timeout.443", "60")
	}
}

func (o outcome) wasLive() bool {
	uid := string(o.service.UID)
	if o.before.Labels[owner.LabelHCCM] == uid && o.before.Labels[owner.LabelRetained] == "" {
		return true
	}
	return o.before.Labels[owner.LabelServiceUID] == uid && o.before.Labels[owner.LabelClaimedUID] == uid
}

// checkHeld checks what must follow the Service in spite of a broken setting. The invariants check what must not.
func (o outcome) checkHeld() {
	reason := notice.From(o.last.Decision.Problem).Reason
	o.t.Logf("  held: %v", o.last.Decision.Problem)
	o.reached("held: " + string(reason))
	o.checkProblem(reason)
	o.expect(o.before.ID == o.now.ID, "the balancer to have existed")
	o.expect(o.spec.Kept.Invalid.Has(balancer.PartAlgorithm) || string(o.now.Algorithm) == string(o.spec.Algorithm), "the algorithm")
	for _, listener := range o.now.Services {
		port, wanted := o.port(listener.ListenPort)
		if o.stillTests(listener) {
			continue
		}
		o.expect(wanted, fmt.Sprint("no listener on ", listener.ListenPort))
		o.expect(listener.DestinationPort == port.NodePort || o.defersPort(port.Port), fmt.Sprint("the nodePort of ", port.Port), notice.TooManyPorts)
	}
	for _, port := range o.spec.Ports {
		if _, open := o.now.Service(port.Port); !open && port.Kept.Invalid != balancer.NoPart {
			o.reached("kept a new port closed")
		}
	}
	if o.spec.Kept.Invalid.Has(balancer.PartTargets) {
		return
	}
	// The targets are those for the network and the public interface that the balancer is left with.
	turnsPrivate := !o.spec.Public && !o.spec.Kept.Invalid.Has(balancer.PartPublicInterface) && o.now.Network != 0
	o.spec.Network, o.spec.Public = "", !o.now.PrivateOnly && !turnsPrivate
	if o.now.Network != 0 {
		o.spec.Network = fmt.Sprint(o.now.Network)
	}
	if o.spec.Kept.Invalid.Has(balancer.PartTargetAddresses) {
		// A private balancer without such a target has no kind to keep, and takes public ones once it is public.
		gotPublic := slices.ContainsFunc(o.now.Targets, func(t hetznersim.Target) bool { return !balancer.Target(t).Private() })
		o.spec.PublicTargets = (!o.before.PrivateOnly || gotPublic && !slices.ContainsFunc(o.before.Targets, isPrivateNodeTarget)) && !slices.ContainsFunc(o.now.Targets, isPrivateNodeTarget)
	}
	o.spec.PublicTargets = o.spec.PublicTargets && o.spec.Public
	o.spec.Nodes = nodesWithAddress(o.spec)
	o.checkTargets()
	if !slices.Equal(o.before.Targets, o.now.Targets) {
		o.reached("targets followed in spite of a broken setting")
	}
}

func isPrivateNodeTarget(t hetznersim.Target) bool {
	return t.Selector == "" && balancer.Target(t).Private()
}

func (w *world) changedHeldPart(before, after hetznersim.Balancer) string {
	spec := w.state.Spec
	if spec.Network == "missing" || spec.Network == "far" {
		spec.Kept.Invalid |= balancer.PartNetwork
	}
	if spec.Type == "lb99" {
		spec.Kept.Invalid |= balancer.PartType
	}
	for part, read := range map[balancer.Parts]func(hetznersim.Balancer) any{
		balancer.PartType:            func(b hetznersim.Balancer) any { return b.Type },
		balancer.PartAlgorithm:       func(b hetznersim.Balancer) any { return b.Algorithm },
		balancer.PartLabels:          func(b hetznersim.Balancer) any { return b.Labels["env"] },
		balancer.PartNetwork:         func(b hetznersim.Balancer) any { return fmt.Sprint(b.Network, b.PrivateIP) },
		balancer.PartPublicInterface: func(b hetznersim.Balancer) any { return b.PrivateOnly },
		balancer.PartProtection:      func(b hetznersim.Balancer) any { return b.Protected },
		balancer.PartTargets:         func(b hetznersim.Balancer) any { return fmt.Sprint(b.Targets) },
		balancer.PartReverseDNS: func(b hetznersim.Balancer) any {
			return before.PrivateOnly == after.PrivateOnly && strings.HasSuffix(b.IPv4.DNSPtr, ".example.com")
		},
	} {
		if spec.Kept.Invalid.Has(part) && read(before) != read(after) {
			return fmt.Sprintf("changed a held part from %v to %v", read(before), read(after))
		}
	}
	return ""
}

func (w *world) changedHeldListener(before, after hetznersim.Balancer) string {
	for _, port := range w.state.Spec.Ports {
		if slices.Contains(port.Certificates, "missing") {
			port.Kept.Invalid |= balancer.PartProtocol
		}
		old, wasOpen := before.Service(port.Port)
		now, open := after.Service(port.Port)
		switch {
		case !open || port.Kept.Invalid == balancer.NoPart:
		case !wasOpen:
			return "opened a port that has a broken setting"
		case port.Kept.Invalid.Has(balancer.PartProtocol) && before.PrivateOnly && !after.PrivateOnly:
			return "made a port public whose protocol is broken"
		case w.handedOver && checksNodePort(now) && !checksNodePort(old) && !slices.ContainsFunc(before.Targets, func(t hetznersim.Target) bool { return !w.isNoNode(t) }):
			// Before the first node joins a previous owner's machines, the check has to be one that tells them apart.
		default:
			if diff := listenerDiff(heldValues(old, port.Kept.Invalid), heldValues(now, port.Kept.Invalid)); diff != "" {
				return fmt.Sprintf("changed a held part of listener %d:\n%s", port.Port, diff)
			}
		}
	}
	return ""
}

// listenerDiff ignores the order of certificates and status codes.
func listenerDiff(a, b any) string {
	return gocmp.Diff(a, b, cmpopts.EquateEmpty(), cmpopts.SortSlices(cmp.Less[int64]), cmpopts.SortSlices(cmp.Less[string]))
}

func heldValues(l hetznersim.Service, held balancer.Parts) map[balancer.Parts]any {
	check := l.HealthCheck
	values := map[balancer.Parts]any{
		balancer.PartProtocol:      []any{l.Protocol, l.HTTP},
		balancer.PartProxyProtocol: l.ProxyProtocol,
		balancer.PartCheckTiming:   []int{check.Interval, check.Timeout, check.Retries},
		balancer.PartCheckRequest:  []any{check.Protocol, check.HTTP},
	}
	maps.DeleteFunc(values, func(part balancer.Parts, _ any) bool { return !held.Has(part) })
	return values
}
