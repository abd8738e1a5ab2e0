package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/testing/hetznersim"
)

// servedAfter serves the usual Service, changed by the edits one after the
// other, and returns the last change. All of the property's checks apply.
func servedAfter(t *testing.T, edits ...func(*world)) (*world, run) {
	w := newWorld(t, hetznersim.Switches{})
	var r run
	for _, change := range edits {
		change(w)
		w.start()
		r = w.serve(false)
	}
	return w, r
}

func set(pairs ...string) func(*world) { return func(w *world) { w.annotate(pairs...) } }

func on(nodes []*corev1.Node, pairs ...string) func(*world) {
	return func(w *world) {
		w.nodes = nodes
		w.annotate(pairs...)
	}
}

func all(edits ...func(*world)) func(*world) {
	return func(w *world) {
		for _, edit := range edits {
			edit(w)
		}
	}
}

// are puts Robot nodes in a state.
func are(state nodeState, numbers ...int) func(*world) {
	return func(w *world) {
		for _, number := range numbers {
			w.states[fmt.Sprint("robot-", number)] = state
		}
	}
}

// The property accepts a change that is held back with a warning. These
// examples pin down which changes must go through, and which must not.
func TestExamples(t *testing.T) {
	inMain, cloud := set("lb-network", "main"), []*corev1.Node{cloudNode(9101), cloudNode(9102)}
	private := on(robots(0, 1), "lb-network", "main", "lb-public-interface", "false")
	for name, c := range map[string]struct {
		from, to func(*world)
		steps    []string
		warning  notice.Reason
	}{
		"a node is replaced":          {inMain, on(robots(1, 2)), []string{"add target 10.1.0.4", "remove target 10.1.0.2"}, ""},
		"no node qualifies":           {inMain, on(nil), nil, ""},
		"only a refused node":         {inMain, on(oddNodes[1:2]), []string{"add target 10.1.9.1"}, notice.TargetRefused},
		"a full balancer":             {on(robots(7, 25)), on(robots(8, 25)), []string{"remove target 100.64.0.9", "add target 100.64.0.34"}, ""},
		"a ready node past the limit": {on(robots(0, 25)), on(robots(0, 30)), nil, notice.TooManyTargets},
		"a ready node replaces one that is not": {on(robots(0, 25)), all(on(robots(0, 26)), are(notReady, 6)),
			[]string{"remove target 100.64.0.8", "add target 100.64.0.27"}, ""},
		"another location": {inMain, set("lb-location", "fsn1"), nil, notice.ImmutableSetting},
		"another name":     {inMain, set("balancer", "edge"), nil, ""},
		"going private-only": {on(robots(0, 1)), private,
			[]string{"add network 9001", "add target 10.1.0.2", "remove target 100.64.0.2", "change public interface"}, ""},
		"leaving the network": {private, set("lb-network", "", "lb-public-interface", "true"),
			[]string{"change public interface", "add target 100.64.0.2", "remove target 10.1.0.2", "remove network 9001"}, ""},
		"a move is bridged": {on(robots(0, 1), "lb-network", "main"), set("lb-private-ip", "10.0.1.7"),
			[]string{"add target 100.64.0.2", "remove target 10.1.0.2", "remove network 9001", "add network 9001", "add target 10.1.0.2", "remove target 100.64.0.2"}, ""},
		"no move while the kind of target is unreadable": {inMain, set("lb-private-ip", "10.0.1.7", "lb-private-targets", invalid), nil, ""},
		"the targets turn public in the network": {on(robots(0, 1), "lb-network", "main"), set("lb-private-targets", "false"),
			[]string{"add target 100.64.0.2", "remove target 10.1.0.2"}, ""},
		"a move with public targets needs no bridge": {set("lb-network", "main", "lb-private-targets", "false"), set("lb-network", "twin"),
			[]string{"remove network 9001", "add network 9002"}, ""},
		"a private-only move waits for leave": {private, set("lb-network", "twin"), nil, notice.ChangeHeldBack},
		"a private-only move with leave": {private, set("lb-network", "twin", "allow-interruption", "true"),
			[]string{"remove target 10.1.0.2", "remove network 9001", "add network 9002", "add target 10.1.0.2"}, ""},
		"leave is not enough where no node fits": {private, set("lb-network", "cloud", "allow-interruption", "true"), nil, notice.ChangeHeldBack},
		"servers turn private one by one": {on(cloud), inMain, []string{
			"add network 9001", "remove target server 9101", "add target server 9101 (private)", "remove target server 9102", "add target server 9102 (private)",
		}, ""},
		"the only server waits for leave": {on(cloud[:1]), inMain, []string{"add network 9001"}, notice.ChangeHeldBack},
		"port 80 takes the place of the redirect": {set("lb-protocol.443", "https", "lb-certificates", "uploaded-0", "lb-redirect-http", "true"),
			func(w *world) {
				w.annotate("lb-redirect-http", "")
				w.service.Spec.Ports = servicePorts(30000, 80, 443)
			}, []string{"change listener 443", "add listener 80"}, ""},
		"a certificate that fails replaces none": {set("lb-protocol", "https", "lb-certificate-domains", "a.example.com"),
			set("lb-certificate-domains", "not.delegated.test"), []string{"add certificate for not.delegated.test"}, notice.CertificateFailed},
		"a smaller type":                {on(robots(0, 26), "balancer-type", "lb21"), on(robots(0, 25), "balancer-type", ""), []string{"remove target 100.64.0.27", "change type"}, ""},
		"source ranges cut nothing off": {inMain, func(w *world) { w.service.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24"} }, nil, notice.SourceRangesNotEnforced},
	} {
		t.Run(name, func(t *testing.T) {
			_, r := servedAfter(t, c.from, c.to)
			if diff := cmp.Diff(c.steps, r.steps); diff != "" || r.last.Problem != nil {
				t.Errorf("problem %v, steps (-want +got):\n%s", r.last.Problem, diff)
			}
			if warned := len(r.last.Warnings) > 0; warned != (c.warning != "") || warned && !r.warns(c.warning) {
				t.Errorf("got the warnings %v, want %q", r.last.Warnings, c.warning)
			}
		})
	}
}

func TestABalancerIsCreatedWholeInOneStep(t *testing.T) {
	if _, r := servedAfter(t, on(robots(0, 10), "lb-network", "main", "lb-protocol", "https", "lb-certificates", "uploaded-0", "lb-labels", "env=prod")); len(r.steps) != 1 {
		t.Errorf("got %q", r.steps)
	}
}

func TestFailingAdditionsCostOneTargetAndSpoilNothingElse(t *testing.T) {
	for name, c := range map[string]struct{ from, to func(*world) }{
		"a full balancer gets other nodes":     {on(robots(0, 25)), on(robots(30, 25))},
		"a full balancer gets other addresses": {on(robots(0, 25)), set("lb-network", "main")},
		"servers turn private":                 {on(append(robots(0, 1), cloudNode(9101), cloudNode(9102))), set("lb-network", "main")},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := servedAfter(t, c.from)
			before, _ := w.Balancer(w.mine)
			c.to(w)
			w.annotate("lb-algorithm", "round-robin", "lb-proxy-mode", "true")
			w.Inject(hetznersim.Fault{Match: hetznersim.Ops(hetznersim.OpAddTarget)})
			w.start()
			for range 3 {
				w.attempt(enoughSteps, false)
			}
			if now, _ := w.Balancer(w.mine); len(now.Targets) < len(before.Targets)-1 || now.Algorithm != hetznersim.RoundRobin || !now.Services[0].ProxyProtocol {
				t.Errorf("from %d targets to %s", len(before.Targets), summary(now))
			}
		})
	}
}

func TestChangedClassSettingsLeaveTheBalancerAlone(t *testing.T) {
	w, _ := servedAfter(t, set())
	strict := settings
	strict.RequireClass = true
	w.state = strict.For(w.service, w.topology())
	if r := w.settle(false); len(r.steps) > 0 || !r.last.Leave || !r.warns(notice.NoLongerServed) {
		t.Errorf("got %q and %+v", r.steps, r.last.Plan)
	}

	// A Service whose own class is another now is one that was edited, and its balancer goes.
	w.service.Spec.LoadBalancerClass = new("metallb")
	w.start()
	before, _ := w.Balancer(w.mine)
	w.release(before)
}

func TestStepsSayWhatChanges(t *testing.T) {
	w, _ := servedAfter(t, set())
	w.nodes, w.service.Spec.Ports = robots(1, 2), servicePorts(31000, 443, 80)
	w.annotate("balancer-type", "lb21", "lb-labels", "env=prod", "lb-reverse-dns", "lb.example.com")
	w.start()
	var lines []string
	for _, step := range w.decide(plan.Attempt{AssumeHealthy: true}, 0, 0).Steps {
		lines = append(lines, step.Describe().String())
	}
	for _, want := range []string{
		`change labels (env "prod"`, "change type (lb11 -> lb21)", "add target 100.64.0.4 (node robot-2)", "remove target 100.64.0.2",
		"change listener 443 (node port 30443 -> 31443, check port 30443 -> 31443)", "add listener 80 (tcp 80 -> 31080)", "change IPv6 reverse DNS (lb.example.com)",
	} {
		if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, want) }) {
			t.Errorf("no line starts with %q:\n%s", want, strings.Join(lines, "\n"))
		}
	}
}
