package plan_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	clusterID   = "this-cluster"
	clusterName = "prod"
	firstUID    = "first"
	// foreignLabel is somebody else's, and has to outlast everything.
	foreignLabel = "team"
)

var settings = desired.Settings{
	Cluster: balancer.Cluster{ID: clusterID, Name: clusterName}, Class: "robotlb", PrimaryIPsAllowed: true, Defaults: annotation.BuiltInDefaults(),
}

// world is one Service, its nodes, and the project in which it is served.
type world struct {
	project
	t       tester
	service *corev1.Service
	nodes   []*corev1.Node
	state   desired.State
	client  *hetzner.Client
	// refusals and inlineRefused stand for what the syncer remembers.
	refusals      map[plan.Route]string
	inlineRefused bool

	// mine is the ID of the balancer that the Service may use, or 0.
	mine int64
	// changes are those that no invariant was checked against yet.
	changes []hetznersim.Change
	// hadCloudNode says that robotlb was once asked for a server target on this balancer.
	hadCloudNode bool
	// held is the problem of the plan whose step is being applied.
	held  error
	tally map[string]int
}

func newWorld(t tester, switches hetznersim.Switches) *world {
	w := &world{project: newProject(t, switches), t: t, tally: map[string]int{}, nodes: robots(0, 2)}
	w.service = fixtures.Service("shop", "web", fixtures.UID(firstUID), fixtures.Finalizers(desired.Finalizer), fixtures.ServicePorts(servicePorts(30000, 443)...))
	w.Observe(func(change hetznersim.Change) {
		if change.Cause != hetznersim.OpConsole {
			w.changes = append(w.changes, change)
		}
	})
	return w
}

func (w *world) reached(what string) { w.tally[what]++ }

// seed adds a balancer under the Service's default name, and publishes its address.
func (w *world) seed(from origin, b hetznersim.Balancer) {
	b.Name, b.Labels = "prod.web.shop", with(from.labels, foreignLabel, "x")
	b, err := w.AddBalancer(b)
	if err != nil {
		w.t.Fatalf("seeding: %v", err)
	}
	w.t.Logf("seeded (%s): %s", from.name, summary(b))
	if from.mine {
		w.mine = b.ID
	}
	address := b.IPv4.Addr
	if b.PrivateOnly {
		address = b.PrivateIP
	}
	w.service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address.String()}}
}

func summary(b hetznersim.Balancer) string {
	var ports []int
	for _, listener := range b.Services {
		ports = append(ports, listener.ListenPort)
	}
	var targets []balancer.Target
	for _, target := range b.Targets {
		targets = append(targets, balancer.Target(target))
	}
	return fmt.Sprintf("%s, private-only %t, network %d as %s, ports %v, targets %v", b.Type, b.PrivateOnly, b.Network, b.PrivateIP, ports, targets)
}

func (w *world) topology() desired.Topology { return desired.Topology{Nodes: w.nodes} }

// start is a start of the operator: nothing is known of the project, not even what it refuses.
func (w *world) start() {
	w.state = settings.For(w.service, w.topology())
	w.hadCloudNode = w.hadCloudNode || slices.ContainsFunc(w.state.Spec.Nodes, func(n balancer.Node) bool { return len(n.Internal) > 0 && n.Internal[0].Server != 0 })
	w.refusals, w.inlineRefused = map[plan.Route]string{}, false
	w.client = hetzner.New(hetzner.Config{
		Endpoint: hetznersim.Endpoint, Transport: w.Sim, Clock: w.clock, PrimaryIPSelector: "pool=services",
		Token: func() string { return hetznersim.DefaultToken },
	})
	var nodes []string
	for _, n := range w.nodes {
		nodes = append(nodes, n.Name)
	}
	w.t.Logf("START %v, source ranges %v, ports %d, nodes %v", w.service.Annotations, w.service.Spec.LoadBalancerSourceRanges, len(w.service.Spec.Ports), nodes)
}

// decision is what the planner returned. Its Problem is the error, which stops all steps, unlike the Plan's.
type decision struct {
	plan.Plan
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
		p, problem := w.state.Plan(snapshot.Snapshot, attempt)
		if p.Missing == 0 {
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
}

// enoughSteps is several times what the largest change takes.
const enoughSteps = 400

// attempt takes up to limit steps as the operator does: the first of a plan, and then a new plan.
func (w *world) attempt(limit int, forced bool) run {
	w.clock.Step(time.Minute)
	attempt := plan.Attempt{Failed: map[plan.Key]bool{}, Done: map[plan.Key]int{}, Forced: forced}
	began := w.client.NextSeq()
	staleSince := began
	var r run
	var announced []string
	for {
		r.last = w.decide(attempt, began, staleSince)
		if planned := keys(r.last.Steps); announced != nil && !slices.Equal(planned, announced) {
			w.t.Fatalf("after %q the plan changed, though nothing unknown had happened:\nwas %q\nnow %q (problem: %v)", r.steps[len(r.steps)-1], announced, planned, r.last.Problem)
		}
		if len(r.last.Steps) == 0 || len(r.steps) == limit {
			return r
		}
		step := r.last.Steps[0]
		r.steps, announced = append(r.steps, plan.Title(step)), nil
		w.held = r.last.Plan.Problem
		failure := w.apply(r.last.Balancer, step)
		w.checkInvariants()
		if hetzner.NeedsRead(step) || failure != nil && failure.NeedsRead() {
			staleSince = w.client.NextSeq()
		}
		switch {
		case failure == nil:
			attempt.Done[plan.KeyOf(step)]++
			w.reached(fmt.Sprintf("step: %T", step))
			if w.foreseeable(step) && r.last.Poll == 0 {
				announced = keys(r.last.Steps[1:])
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
		// Servers are looked up only while a working target is at stake. After that, Hetzner is asked.
		return step.Target.Server == 0 || works(balancer.Target{Server: step.Target.Server, UsePrivateIP: !step.Target.UsePrivateIP}, b)
	case plan.SetPublic:
		return !step.On || !w.switches.AddressesHiddenWhileOff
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
	case plan.ChangeType:
		return w.switches.DowngradeRefused && step.To.MaxTargets < step.From.MaxTargets
	}
	return false
}

// settle makes attempts until nothing is polled for, and checks that a second plan is empty.
func (w *world) settle(forced bool) run {
	r := w.attempt(enoughSteps, forced)
	if r.last.Problem != nil && len(r.steps) > 0 {
		w.t.Fatalf("the steps %q were taken before this came out: %v", r.steps, r.last.Problem)
	}
	if r.last.Poll != 0 {
		w.reached("awaited a certificate")
		later := w.attempt(enoughSteps, false)
		r = run{later.last, append(r.steps, later.steps...)}
	}
	if len(r.last.Steps) > 0 || r.last.Poll != 0 {
		w.t.Fatalf("no end after %d steps; next: %q", len(r.steps), keys(r.last.Steps))
	}
	w.clock.Step(time.Minute)
	now := w.client.NextSeq()
	second := w.decide(plan.Attempt{}, now, now)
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
