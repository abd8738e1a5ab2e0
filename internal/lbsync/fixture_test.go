package lbsync_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/lbsync"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const resync = 5 * time.Minute

var settings = desired.Settings{Cluster: owner.Cluster{ID: "this-cluster"}, Class: "robotlb", Defaults: annotation.BuiltInDefaults()}

// fixture is a Syncer, the simulator and a fake clock. There is no API server.
type fixture struct {
	t        *testing.T
	clock    *clocktesting.FakeClock
	sim      *hetznersim.Sim
	syncer   *lbsync.Syncer
	settings desired.Settings
	// nodes are the numbers of the cluster's nodes.
	nodes []int
	woken int
	// members are the Services that share balancers.
	members []*corev1.Service
}

func newFixture(t *testing.T, switches hetznersim.Switches) *fixture {
	f := &fixture{t: t, clock: clocktesting.NewFakeClock(time.Unix(1e9, 0)), settings: settings, nodes: []int{1, 2}}
	f.sim = hetznersim.New(hetznersim.Options{Clock: f.clock, Switches: switches, OwnAllIPs: true})
	f.restart()
	return f
}

// restart replaces the Syncer and its client by ones that remember nothing.
func (f *fixture) restart() {
	client := hetzner.New(hetzner.Config{Endpoint: hetznersim.Endpoint, Token: func() string { return hetznersim.DefaultToken }, Clock: f.clock, Transport: f.sim})
	f.syncer = lbsync.New(lbsync.Config{Hetzner: client, Clock: f.clock, Resync: resync, BudgetReserve: 10})
}

func service(name string, options ...fixtures.ServiceOption) *corev1.Service {
	base := []fixtures.ServiceOption{fixtures.UID(types.UID("uid-" + name)), fixtures.Finalizers(desired.Finalizer), fixtures.NodePorts(30080)}
	return fixtures.Service("shop", name, append(base, options...)...)
}

func deleted(s *corev1.Service) { s.DeletionTimestamp = &metav1.Time{} }

func nodeIP(number int) string { return fmt.Sprint("203.0.113.", number) }

func (f *fixture) request(s *corev1.Service, trigger lbsync.Trigger) lbsync.Request {
	topology := desired.Topology{Peers: f}
	topology.Balancers, _ = f.syncer.Hetzner.Balancers()
	for _, n := range f.nodes {
		topology.Nodes = append(topology.Nodes, fixtures.Node(fmt.Sprint("node-", n), fixtures.ExternalIPs(nodeIP(n)), fixtures.InternalIPs(fmt.Sprint("10.1.0.", 10+n))))
	}
	return lbsync.Request{State: f.settings.For(s, topology), Trigger: trigger, Started: f.syncer.Hetzner.NextSeq(), Wake: func() { f.woken++ }, Announce: func() error { return nil }}
}

func (f *fixture) Services() []*corev1.Service                      { return f.members }
func (f *fixture) AllServices() []*corev1.Service                   { return f.members }
func (f *fixture) Slices(balancer.Key) []*discoveryv1.EndpointSlice { return nil }
func (f *fixture) SettingsFor(string) (desired.Settings, bool)      { return f.settings, true }

// sync is one call of Sync after an edit.
func (f *fixture) sync(s *corev1.Service) lbsync.Result {
	return f.syncer.Sync(f.t.Context(), f.request(s, lbsync.Changed))
}

// attempt syncs until the attempt has ended, and moves the clock as its waits need. The result has all applied steps.
func (f *fixture) attempt(s *corev1.Service, trigger lbsync.Trigger) lbsync.Result {
	f.t.Helper()
	var applied []lbsync.AppliedStep
	for range 300 {
		result := f.syncer.Sync(f.t.Context(), f.request(s, trigger))
		applied = append(applied, result.Applied...)
		if result.Phase == lbsync.Synced || result.Phase == lbsync.Failed {
			result.Applied = applied
			return result
		}
		if !f.pollActions() {
			f.clock.Step(result.RequeueAfter)
		}
	}
	f.t.Fatal("the attempt does not end")
	return lbsync.Result{}
}

// serve is an attempt after an edit, which must succeed.
func (f *fixture) serve(s *corev1.Service) lbsync.Result {
	f.t.Helper()
	result := f.attempt(s, lbsync.Changed)
	f.wantPhase(result, lbsync.Synced)
	return result
}

// settle serves a Service, and goes on with the syncs that come before the next resync. The result has all applied steps.
func (f *fixture) settle(s *corev1.Service) lbsync.Result {
	f.t.Helper()
	result := f.serve(s)
	for range 20 {
		if result.RequeueAfter > 2*time.Minute {
			return result
		}
		f.clock.Step(result.RequeueAfter)
		applied := result.Applied
		result = f.attempt(s, lbsync.Resync)
		f.wantPhase(result, lbsync.Synced)
		result.Applied = append(applied, result.Applied...)
	}
	f.t.Fatal("the syncs do not end")
	return result
}

// pollActions moves the clock until no action is polled any more, and reports whether there was one.
func (f *fixture) pollActions() (polled bool) {
	client := f.syncer.Hetzner
	for next, running := client.NextPoll(); running; next, running = client.NextPoll() {
		f.clock.SetTime(next)
		client.Poll(f.t.Context())
		polled = true
	}
	return polled
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) balancer(name string) hetznersim.Balancer {
	f.t.Helper()
	b, found := f.sim.BalancerNamed(name + ".shop")
	if !found {
		f.t.Fatalf("%s has no balancer", name)
	}
	return b
}

func (f *fixture) wantPhase(result lbsync.Result, want lbsync.Phase) {
	f.t.Helper()
	if result.Phase != want {
		f.t.Fatalf("the phase is %d with error %v, want %d", result.Phase, result.Err, want)
	}
}

func (f *fixture) wantTargets(name string, nodes ...int) {
	f.t.Helper()
	var want []string
	for _, n := range nodes {
		want = append(want, nodeIP(n))
	}
	if got := slices.Sorted(slices.Values(f.balancer(name).TargetIPs())); !slices.Equal(got, want) {
		f.t.Errorf("the targets of %s are %v, want %v", name, got, want)
	}
}

// wantRequests checks how many matching requests Hetzner gets while do runs.
func (f *fixture) wantRequests(want int, do func(), matches ...hetznersim.Match) {
	f.t.Helper()
	before := f.sim.Count(matches...)
	do()
	if sent := f.sim.Requests(matches...)[before:]; len(sent) != want {
		f.t.Errorf("got %d requests, want %d: %v", len(sent), want, tail(sent))
	}
}

func tail(requests []hetznersim.Request) []hetznersim.Request {
	return requests[max(len(requests)-10, 0):]
}

func (f *fixture) wantApplied(result lbsync.Result, want ...string) {
	f.t.Helper()
	var got []string
	for _, applied := range result.Applied {
		got = append(got, plan.Title(applied.Step))
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("applied %q, want %q", got, want)
	}
}
