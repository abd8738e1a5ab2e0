package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
	"robotlb/internal/slicex"
	"robotlb/internal/testing/hetznersim"
)

const anyPort = -1

// defers is the only excuse for a change that is not made. checkDeferrals makes sure that it is a true one.
func defers(p plan.Plan, parts balancer.Parts, port int) bool {
	return slices.ContainsFunc(p.Deferred, func(d balancer.Deferral) bool { return d.Part.Has(parts) && (port == anyPort || d.Port == port) })
}

func (r run) defers(parts balancer.Parts) bool { return defers(r.last.Plan, parts, anyPort) }

// defersPort is for the listener as a whole, and not only its health check.
func (r run) defersPort(port int) bool { return defers(r.last.Plan, balancer.PartProtocol, port) }

// defersTargets allows for a balancer that keeps the targets of the network that it has yet to leave.
func (r run) defersTargets() bool { return r.defers(balancer.PartTargets | balancer.PartNetwork) }

// checkDeferrals keeps the planner from passing by deferring a change for no reason, or without a word.
func (o outcome) checkDeferrals() {
	for _, d := range o.last.Deferred {
		o.expect(o.hasCauseFor(d), fmt.Sprintf("a cause for the deferral %+v", d))
	}
	hasNotice := func(d balancer.Deferral) bool { return slices.Contains(o.last.Warnings, d.Notice) }
	o.expect(len(o.last.Deferred) == 0 || slices.ContainsFunc(o.last.Deferred, hasNotice) || o.last.Decision.Problem != nil, "a warning of what is deferred")
	for _, warning := range o.last.Warnings {
		isItsNotice := func(d balancer.Deferral) bool { return d.Notice == warning }
		o.expect(warning.Reason != notice.ChangeHeldBack || slices.ContainsFunc(o.last.Deferred, isItsNotice), "a deferral behind "+warning.Message)
	}
}

// hasCauseFor goes by the simulator and the Service. A kind of deferral that it does not know has none.
func (o outcome) hasCauseFor(d balancer.Deferral) bool {
	type kind struct {
		part  balancer.Parts
		until balancer.Precondition
	}
	spec, now := o.spec, o.now
	listener, isOpen := now.Service(d.Port)
	port, isWanted := o.port(d.Port)
	hasTarget := func(matches func(balancer.Target) bool) bool {
		return slices.ContainsFunc(now.Targets, func(t hetznersim.Target) bool { return matches(balancer.Target(t)) })
	}
	restricted := spec.RestrictsSources || spec.PrivacyWish != "" || now.PrivateOnly && !o.saysPublic()
	// A switch of PROXY protocol moves a check to the nodePort at first, and so does the fallback from one that fails.
	movesCheck := listener.ProxyProtocol != port.ProxyProtocol || isOpen && isWanted && port.FallbackRetries != 0 && len(o.witnesses(listener)) == 0
	awaitsMove := isOpen && isWanted && (o.leadsToPreviousOwner(listener) || o.handedOver && movesCheck && listener.HealthCheck.Port != port.NodePort)
	leavesNetwork := now.Network != 0 && !o.attachmentUpToDate()
	smaller, named := capacity[spec.Type]
	return map[kind]bool{
		{balancer.PartListener, balancer.HandedOver}:          awaitsMove,
		{balancer.PartListener, balancer.RoomForTest}:         awaitsMove && !o.hasRoomForTest(now) && !spec.AllowInterruption,
		{balancer.PartListener, balancer.InterruptionAllowed}: awaitsMove && now.PrivateOnly && spec.Public && !spec.AllowInterruption,
		{balancer.PartListener, balancer.Private}:             isWanted && !spec.Public && !now.PrivateOnly,
		{balancer.PartListener, balancer.Confirmed}:           isWanted && !isOpen && restricted,
		// Only certificates and the redirect can be in each other's way.
		{balancer.PartListener, balancer.Fits}: isWanted && (port.Protocol == balancer.HTTPS || d.Port == balancer.RedirectPort) && len(certificatesOf(now)) > 0,

		{balancer.PartCheckRequest, balancer.ChecksPass}:  isOpen && isWanted && (o.failsItsTest(port) || len(o.witnesses(listener)) == 0),
		{balancer.PartCheckRequest, balancer.RoomForTest}: isOpen && isWanted && !o.hasRoomForTest(now) && !spec.AllowInterruption,
		{balancer.PartCheckRequest, balancer.HandedOver}:  isWanted && o.handedOver && (o.defers(balancer.PartProtocol) || o.defersTargets() && slices.ContainsFunc(now.Targets, o.isNoNode)),

		// checkWait makes sure that the checks do fail.
		{balancer.PartTargets, balancer.ChecksPass}:          isOpen && isWanted,
		{balancer.PartTargets, balancer.RoomForTest}:         o.defersPort(d.Port),
		{balancer.PartTargets, balancer.InterruptionAllowed}: !spec.AllowInterruption && (hasTarget(func(t balancer.Target) bool { return t.Server != 0 }) || awaitsMove && now.PrivateOnly && spec.Public),

		{balancer.PartNetwork, balancer.OldTargetsGone}:      leavesNetwork && hasTarget(balancer.Target.Private),
		{balancer.PartNetwork, balancer.InterruptionAllowed}: leavesNetwork && hasTarget(balancer.Target.Private),
		{balancer.PartNetwork, balancer.HandedOver}:          leavesNetwork && now.PrivateOnly && o.handedOver,

		{balancer.PartPublicInterface, balancer.HandedOver}:     now.PrivateOnly && o.handedOver,
		{balancer.PartPublicInterface, balancer.OldTargetsGone}: !spec.Public && hasTarget(func(t balancer.Target) bool { return !t.Private() }),
		{balancer.PartPublicInterface, balancer.Confirmed}:      restricted,

		{balancer.PartType, balancer.HandedOver}: named && slices.ContainsFunc(now.Services, o.leadsToPreviousOwner),
		{balancer.PartType, balancer.Fits}: named && (max(len(spec.Ports), len(now.Services)) > smaller.Listeners ||
			max(usedSlots(now), len(now.Targets)) >= smaller.Targets || len(certificatesOf(now)) > smaller.Certificates),
	}[kind{d.Part, d.Until}]
}

// verdict stops a check at its first failure, and keeps that.
type verdict struct {
	*testing.T
	failure string
}

func (v *verdict) Fatalf(format string, args ...any) {
	v.failure = fmt.Sprintf(format, args...)
	panic(v)
}

func failureOf(t *testing.T, check func(tester)) (failure string) {
	v := &verdict{T: t}
	defer func() {
		if r := recover(); r != nil && r != v {
			panic(r)
		}
		failure = v.failure
	}()
	check(v)
	return ""
}

func TestThePropertyCatchesAPlannerThatRefusesAChange(t *testing.T) {
	excuses := map[string]func(*resolve.Decision){
		"a bare warning": func(d *resolve.Decision) { d.Warn(notice.ChangeHeldBack, "Not now.") },
	}
	for until := balancer.ChecksHaveRun; until <= balancer.Confirmed; until++ {
		for _, part := range []balancer.Parts{balancer.PartListener, balancer.PartProxyProtocol, balancer.PartCheckRequest, balancer.PartTargets, balancer.PartNetwork} {
			excuses[fmt.Sprint("part ", part, " until ", until)] = func(d *resolve.Decision) {
				d.Defer(balancer.Deferral{Part: part, Port: 443, Until: until}.Because("Not now."))
			}
		}
	}
	turnOnProxyProtocol := func(excuse func(*resolve.Decision)) string {
		return failureOf(t, func(t tester) {
			w := newWorld(t, hetznersim.Switches{})
			w.start()
			w.serve(false)
			w.tamper = func(d *resolve.Decision) {
				steps := slicex.Without(d.Steps, func(step plan.Step) bool {
					update, is := step.(plan.UpdateListener)
					return is && update.From.ProxyProtocol != update.To.ProxyProtocol
				})
				if excuse != nil && len(steps) < len(d.Steps) {
					d.Steps = steps
					excuse(d)
				}
			}
			w.annotate("lb-proxy-mode", "true")
			w.start()
			w.serve(false)
		})
	}
	if failure := turnOnProxyProtocol(nil); failure != "" {
		t.Fatalf("the planner as it is fails: %s", failure)
	}
	for name, excuse := range excuses {
		if failure := turnOnProxyProtocol(excuse); !strings.HasPrefix(failure, "expected a") {
			t.Errorf("%s: got the verdict %q", name, failure)
		}
	}
}
