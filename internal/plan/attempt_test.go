package plan_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
	"robotlb/internal/slicex"
	"robotlb/internal/testing/hetznersim"
)

// decision is what the planner returned. Its Problem is the error, which stops all steps, unlike the Plan's.
type decision struct {
	resolve.Decision
	Problem error
}

// decide plans on lists that were read after the given points, and loads only those that the planner asks for.
func (w *world) decide(attempt plan.Attempt, all, balancers hetzner.Seq) decision {
	for lists := plan.Balancers; ; {
		snapshot, err := w.client.Read(context.Background(), lists,
			hetzner.Freshness{Lists: plan.AllLists, After: all}, hetzner.Freshness{Lists: plan.Balancers, After: balancers})
		if err != nil {
			w.t.Fatalf("reading the project: %v", err)
		}
		snapshot.Refusals, snapshot.CreateWithoutTargets = w.refusals, w.inlineRefused
		p, problem := resolve.Decide(w.state, snapshot.Snapshot, attempt)
		if errors.Is(problem, desired.ErrOutdated) {
			topology := w.topology()
			topology.Balancers = snapshot.Balancers
			w.state = w.settings.For(w.service, topology)
			p, problem = resolve.Decide(w.state, snapshot.Snapshot, attempt)
		}
		if w.state.AsHCCM() != w.asHCCM {
			w.t.Fatalf("served as HCCM would: %t", w.state.AsHCCM())
		}
		if p.Missing == 0 {
			w.tamper(&p)
			return decision{p, problem}
		}
		lists |= p.Missing
	}
}

// run is how an attempt went.
type run struct {
	// last is the plan that it ended on.
	last  decision
	steps []string
	// surprised says that a step failed, or did something that no plan could know.
	surprised bool
	// waited says that an attempt ended with a wait for the health checks.
	waited bool
}

// enoughSteps is several times what the largest change takes.
const enoughSteps = 400

// followsOn reports whether a plan has the steps that were announced after the last one, in their order. There are two exceptions.
// The repair of a failing check comes first whenever it falls due, which depends on the targets that may yet pass the check.
// And steps may be left out to wait for the checks that a listener's change has started, since a target without a result counts as serving.
func followsOn(p plan.Plan, announced []string, last string) bool {
	steps := withoutTests(p.Steps)
	planned, startedChecks := keys(steps), strings.HasPrefix(last, "change listener") || strings.HasPrefix(last, "add listener")
	for _, step := range steps {
		if slices.Equal(planned, announced) || !changesOnlyCheck(step) {
			break
		}
		isOfItsListener := func(title string) bool { return title == plan.Title(step) }
		planned, announced, startedChecks = slicex.Without(planned, isOfItsListener), slicex.Without(announced, isOfItsListener), true
	}
	isNew := func(title string) bool { return !slices.Contains(announced, title) }
	return slices.Equal(planned, announced) ||
		startedChecks && p.Awaits == plan.PendingChecks && len(planned) < len(announced) && !slices.ContainsFunc(planned, isNew)
}

// changesOnlyCheck counts the PROXY header as part of the check, which may carry it.
func changesOnlyCheck(step plan.Step) bool {
	update, is := step.(plan.UpdateListener)
	update.From.Check, update.From.ProxyProtocol = update.To.Check, update.To.ProxyProtocol
	return is && len(update.From.Differences(update.To)) == 0
}

// withoutTests drops the steps on test listeners. Those follow the results of the checks, which other steps start anew.
func withoutTests(steps []plan.Step) []plan.Step {
	return slicex.Without(steps, func(step plan.Step) bool {
		add, _ := step.(plan.AddListener)
		remove, _ := step.(plan.RemoveListener)
		return add.Listener.IsTest() || remove.Listener.IsTest()
	})
}

// attempt takes up to limit steps as the operator does: the first of a plan, and then a new plan.
func (w *world) attempt(limit int, forced bool) run {
	w.clock.Step(w.pause)
	w.t.Logf("  (%s later)", w.pause)
	w.pause = settleTime
	attempt := plan.Attempt{Failed: map[plan.Key]bool{}, Done: map[plan.Key]int{}, Forced: forced}
	began := w.client.NextSeq()
	staleSince, reread := began, true
	var readAt time.Time
	var r run
	var announced []string
	var wasPending bool
	for {
		if reread {
			readAt = w.clock.Now()
		}
		// It is news that the last plan has found the new targets failing.
		if ptr.Deref(w.awaitedHealth, false) && !ptr.Deref(attempt.AwaitedHealth, false) {
			announced = nil
		}
		attempt.Filling, attempt.AwaitedHealth, attempt.ChecksPending = w.filling, w.awaitedHealth, readAt.Before(w.checksStarted.Add(settleTime))
		previous := r.last
		attempt.FailedChecks, attempt.Settled = w.failedChecks, func(string) bool { return !readAt.Before(w.started.Add(settleTime)) }
		r.last = w.decide(attempt, began, staleSince)
		if r.last.Problem == nil {
			w.filling, w.awaitedHealth = r.last.Filling, new(r.last.AwaitedHealth)
			// Histories leave repeated tests to the next start, so that a plan does not change with the time.
			w.failedChecks = slicex.Map(r.last.FailedChecks, func(f balancer.FailedCheck) balancer.FailedCheck {
				f.Retest = w.clock.Now().AddDate(1, 0, 0)
				return f
			})
		}
		if reread {
			w.noteShown(r.last.Balancer)
			// New results are news, and so is that the checks have had their time.
			if b := previous.Balancer; b != nil && r.last.Balancer != nil && (!slices.Equal(b.Health, r.last.Balancer.Health) || wasPending && !attempt.ChecksPending) {
				announced = nil
			}
		}
		if planned := keys(withoutTests(r.last.Steps)); announced != nil && !followsOn(r.last.Plan, announced, r.steps[len(r.steps)-1]) {
			w.t.Logf("  was: %s\n  now: %s", slicex.Map(previous.Steps[1:], plan.Step.Describe), slicex.Map(r.last.Steps, plan.Step.Describe))
			w.t.Fatalf("after %q the plan changed, though nothing unknown had happened:\nwas %q\nnow %q\nproblem: %v, held: %v, deferred: %v", r.steps[len(r.steps)-1], announced, planned, r.last.Problem, r.last.Decision.Problem, r.last.Deferred)
		}
		if len(r.last.Steps) == 0 || len(r.steps) == limit {
			return r
		}
		step := r.last.Steps[0]
		r.steps, announced = append(r.steps, plan.Title(step)), nil
		w.held = r.last.Decision.Problem
		w.checkOrder(step)
		foreseeable := !w.staysPrivateForHandOver()
		failure := w.apply(r.last.Balancer, step)
		foreseeable = foreseeable && w.foreseeable(step)
		w.checkInvariants()
		if reread = lbsync.NeedsRead(step) || failure != nil && failure.NeedsRead(); reread {
			staleSince = w.client.NextSeq()
		}
		wasPending = attempt.ChecksPending
		if failure == nil && plan.StartsChecks(step) {
			w.checksStarted = w.clock.Now()
		}
		r.surprised = r.surprised || failure != nil || !foreseeable
		switch {
		case failure == nil:
			attempt.Done[plan.KeyOf(step)]++
			w.reached(fmt.Sprintf("step: %T", step))
			if foreseeable && r.last.Poll == 0 {
				announced = keys(withoutTests(r.last.Steps[1:]))
			}
		case failure.Kind == hetzner.TargetRefused:
			w.refusals[plan.RouteTo(step.(plan.AddTarget).Target, r.last.Balancer.Network)] = failure.TargetFix
		default:
			attempt.Failed[plan.KeyOf(step)] = true
		}
	}
}

func keys(steps []plan.Step) []string {
	listed := []string{}
	for _, step := range steps {
		listed = append(listed, plan.Title(step))
	}
	return listed
}

// foreseeable reports whether a step that succeeded did just what the plan took it to do.
func (w *world) foreseeable(step plan.Step) bool {
	b, _ := w.Balancer(w.mine)
	switch step := step.(type) {
	case plan.OrderCertificate, plan.RetryCertificate:
		return false
	case plan.RemoveTarget:
		// A move that was held for the last private target goes ahead once that has made room for another.
		spec, isPrivate := w.state.Spec, func(t hetznersim.Target) bool { return balancer.Target(t).Private() }
		if !spec.Public && !spec.AllowInterruption && step.Target.Private() && !slices.ContainsFunc(b.Targets, isPrivate) {
			return false
		}
		// Servers are looked up only while a working target is at stake. After that, Hetzner is asked.
		return step.Target.Server == 0 || works(balancer.Target{Server: step.Target.Server, UsePrivateIP: !step.Target.UsePrivateIP}, b)
	case plan.RemoveListener:
		// Once port 80 is closed, a restricted Service's redirect would open it. And a closed port has no values to keep.
		port, wanted := w.port(step.Listener.Port)
		if slices.Contains(step.Listener.Occupies(), balancer.RedirectPort) && (w.state.Spec.RestrictsSources || w.state.Spec.PrivacyWish != "") || port.Kept.All() != balancer.NoPart {
			return false
		}
		// Once the Service's ports are closed for privacy, the listeners that it does not want go at their usual turn.
		if wanted && !w.state.Spec.Public && !slices.ContainsFunc(b.Services, func(l hetznersim.Service) bool { _, open := w.port(l.ListenPort); return open }) && len(b.Services) > 0 {
			return false
		}
		// The certificates that a broken setting has kept on it may have held the type. And one that the policy denies could stay only while it was in use.
		if (w.held != nil || w.state.Spec.Limits.Certificates.Limited) && len(step.Listener.HTTP.Certificates) > 0 {
			return false
		}
		// A balancer without listeners carries no traffic, so the next plan adds the nodes on standby.
		return len(b.Services) > 0 || !w.state.Spec.KeepsStandby
	case plan.SetPublic:
		// A balancer whose adoption has failed counts as live only while it has the address in the status.
		unclaimed := b.Labels[owner.LabelClaimedUID] != b.Labels[owner.LabelServiceUID]
		// A broken setting keeps the kind of target, which a balancer without any shows only by its public interface.
		if w.state.Spec.Kept.Invalid.Has(balancer.PartTargetAddresses) && !slices.ContainsFunc(b.Targets, isPrivateNodeTarget) {
			return false
		}
		return step.On && !w.switches.AddressesHiddenWhileOff || !step.On && !unclaimed
	case plan.ChangeType:
		// Without a free listener, the checks no longer wait for a test.
		return w.hasRoomForTest(b) || step.To.MaxListeners > step.From.MaxListeners
	case plan.Create:
		return len(b.Targets) == len(step.Balancer.Targets)
	}
	return true
}

// apply sends a step and waits for its end. The simulator enforces the
// API's rules: it may refuse only what the planner could not know.
func (w *world) apply(b *balancer.Balancer, step plan.Step) *hetzner.Error {
	action, err := w.client.Apply(context.Background(), b, step, func() {})
	failure, answered := errors.AsType[*hetzner.Error](err)
	if err != nil && !answered {
		w.t.Fatalf("%s: %v", step.Describe(), err)
	}
	for finished := answered; !finished; {
		if next, running := w.client.NextPoll(); running {
			w.clock.SetTime(next)
			w.client.Poll(context.Background())
		}
		finished, failure = action.Outcome()
	}
	if failure == nil {
		w.inlineRefused = w.inlineRefused || action.TargetsRefused != nil
		w.t.Logf("  %s", step.Describe())
		return nil
	}
	w.t.Logf("  %s FAILED: %v", step.Describe(), failure)
	w.clock.Step(5 * time.Second) // An action whose answer was lost may still hold the balancer.
	if !w.excused(step, failure) {
		w.t.Fatalf("the step broke a rule of the API: %v", failure)
	}
	return failure
}

func (w *world) excused(step plan.Step, failure *hetzner.Error) bool {
	code := hetznersim.Code(failure.Code)
	if slices.Contains([]hetznersim.Code{hetznersim.CodeServerError, hetznersim.CodeTimeout, hetznersim.CodeActionFailed}, code) {
		w.reached("injected failure")
		return true
	}
	switch step := step.(type) {
	case plan.AddTarget:
		b, _ := w.Balancer(w.mine)
		w.reached("refused target")
		// A network's subnets are known, so a target outside them is never worth a request.
		unknowable := slices.Contains(refusedIPs, step.Target.IP) || step.Target.Server != 0 && !works(step.Target, b)
		return failure.Kind == hetzner.TargetRefused && unknowable
	case plan.Create:
		return failure.Late && code == hetznersim.CodeIPNotOwned
	case plan.Detach:
		// The last read came just after an earlier detach, and still showed the network.
		b, _ := w.Balancer(w.mine)
		return w.switches.NetworkLingers > 0 && b.Network == 0 && code == hetznersim.CodeServiceError
	case plan.ChangeType:
		return w.switches.DowngradeRefused && step.To.MaxTargets < step.From.MaxTargets
	}
	return false
}

// maxWaits is more than any change needs: a hand-over that also moves the balancer waits for the
// checks of the detour, of the test listener, of the moved listeners and of the final targets. Each port may add the test of its own check.
const maxWaits = 12

// settle makes attempts until nothing is waited for, and checks that a second plan is empty.
func (w *world) settle(forced bool) run {
	r := w.attempt(enoughSteps, forced)
	if r.last.Problem != nil && len(r.steps) > 0 {
		w.t.Fatalf("the steps %q were taken before this came out: %v", r.steps, r.last.Problem)
	}
	w.checkUnusableNodesWent(r)
	for waits, quiet := 0, false; len(r.last.Steps) > 0 || r.last.Poll != 0 || !quiet && (r.last.Awaits != plan.NoWait || r.warns(notice.ChangeHeldBack) || w.clock.Now().Before(w.checksStarted.Add(settleTime)) || waits == 0); waits++ {
		if len(r.last.Steps) > 0 || waits == 2*(maxWaits+len(w.service.Spec.Ports)) {
			w.t.Fatalf("no end after %d steps and %d waits; next: %q, deferred: %v", len(r.steps), waits, keys(r.last.Steps), r.last.Deferred)
		}
		if r.last.Poll != 0 {
			w.reached("awaited a certificate")
		}
		// The syncer also reads the checks before they have had their time.
		early := r.last.Awaits == plan.PendingChecks && waits%2 == 0
		if early {
			w.pause = 4 * time.Second
		}
		later := w.attempt(enoughSteps, false)
		quiet = !early && later.last.Awaits != plan.PendingChecks && !slices.ContainsFunc(later.steps, func(step string) bool { return step != "change type" || !w.switches.DowngradeRefused })
		r = run{later.last, append(r.steps, later.steps...), r.surprised || later.surprised, r.waited || r.last.Awaits != plan.NoWait}
	}
	w.clock.Step(settleTime)
	now := w.client.NextSeq()
	second := w.decide(plan.Attempt{AwaitedHealth: w.awaitedHealth, FailedChecks: w.failedChecks}, now, now)
	if w.switches.DowngradeRefused {
		second.Steps = slices.DeleteFunc(second.Steps, func(step plan.Step) bool { _, is := step.(plan.ChangeType); return is })
	}
	if len(second.Steps) > 0 {
		w.t.Fatalf("a second plan is not empty: %q", keys(second.Steps))
	}
	return r
}

func (r run) warns(reasons ...notice.Reason) bool {
	return slices.ContainsFunc(r.last.Warnings, func(n notice.Notice) bool { return slices.Contains(reasons, n.Reason) })
}
