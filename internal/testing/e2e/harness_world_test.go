package e2e

import (
	"context"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/hetzner"
	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/hetznersim"
)

const (
	// resync is the default time between resyncs.
	resync = 300 * time.Second
	// actionTime is how long an action runs unless a test sets other switches.
	actionTime = time.Second
	// network is in every project. The nodes' InternalIPs are in its vSwitch subnet.
	network = "robots"
	// onNetwork is the setting that puts every balancer in it.
	onNetwork = "ROBOTLB_DEFAULT_NETWORK=" + network
)

// world is one test's cluster and Hetzner project.
type world struct {
	t     *testing.T
	ctx   context.Context
	clock *fakeClock

	plane *controlplane.ControlPlane
	// kube has every RBAC permission, and no cache.
	kube client.WithWatch
	live *snapshots

	sim *hetznersim.Sim
	// endpoint is the simulator's address on loopback.
	endpoint  string
	networkID int64

	namespace  string
	namespaces []string

	// pace and timeout go to the Hetzner client at the next start.
	pace    hetzner.Pace
	timeout time.Duration
	// op is nil while no operator runs.
	op         *runningOperator
	settings   []string
	policyFile string
	log        logBuffer

	// machines is nil while every target is healthy at once.
	machines atomic.Pointer[machines]

	batching         bool
	staleServices    bool
	mayHaveNoTargets atomic.Bool
}

// start returns a world whose operator runs with the given ROBOTLB_ variables.
func start(t *testing.T, settings ...string) *world {
	t.Helper()
	w := newWorld(t)
	w.start(settings...)
	return w
}

// newWorld returns a world with nodes 1 and 2, a project that has only a network, and no operator yet. It makes the
// test parallel.
//
// Whatever the test goes on to do, it fails if a balancer loses its last target, if a reconcile panics,
// or if the token shows in the log or in an event.
func newWorld(t *testing.T) *world {
	t.Helper()
	cluster := clusters.Borrow(t)
	// Not the test's context, which ends before the clean-up.
	w := &world{t: t, ctx: context.Background(), clock: newFakeClock(), plane: cluster.ControlPlane, live: newSnapshots()}
	var err error
	w.kube, err = client.NewWithWatch(w.live.observe(cluster.AdminConfig), client.Options{Mapper: cluster.Admin.RESTMapper()})
	w.must(err)
	w.sim = hetznersim.New(hetznersim.Options{Clock: w.clock, OwnAllIPs: true, Switches: hetznersim.Switches{ActionDuration: actionTime}})
	w.sim.Observe(w.guardTargets)
	robots, err := w.sim.AddNetwork(hetznersim.RobotNetwork(network))
	w.must(err)
	server := httptest.NewServer(w.sim)
	w.endpoint, w.networkID = server.URL+"/v1", robots.ID

	t.Cleanup(func() {
		w.stop()
		w.sim.ClearFaults()
		server.Close()
		w.guardOutput()
		w.explainFailure()
	})
	w.namespace = w.addNamespace()
	w.addNode(1)
	w.addNode(2)
	return w
}

func (w *world) now() time.Time { return w.clock.Now() }

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) addNamespace() string {
	w.t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	w.must(w.kube.Create(w.ctx, namespace))
	w.namespaces = append(w.namespaces, namespace.Name)
	return namespace.Name
}

// allowNoTargets is for tests in which a balancer is meant to be emptied.
func (w *world) allowNoTargets() { w.mayHaveNoTargets.Store(true) }

func (w *world) guardTargets(change hetznersim.Change) {
	before, after := change.Before, change.After
	if before == nil || after == nil || change.Cause == hetznersim.OpConsole || w.mayHaveNoTargets.Load() {
		return
	}
	if len(before.Targets) > 0 && len(after.Targets) == 0 {
		w.t.Errorf("%s left balancer %s without targets", change.Cause, after.Name)
	}
}

func (w *world) guardOutput() {
	output := w.logs()
	if strings.Contains(output, "Observed a panic") {
		w.t.Error("a reconcile panicked")
	}
	for _, namespace := range w.namespaces {
		var events eventsv1.EventList
		w.must(w.kube.List(w.ctx, &events, client.InNamespace(namespace)))
		output += events.String()
	}
	if strings.Contains(output, hetznersim.DefaultToken[:16]) {
		w.t.Error("the token is in the log or in an event")
	}
}

func (w *world) explainFailure() {
	if !w.t.Failed() {
		return
	}
	const shown = 25
	var lines []string
	for _, request := range tail(w.sim.Requests(), shown) {
		lines = append(lines, request.Time.Format(time.TimeOnly+".0 ")+request.String())
	}
	w.t.Log("the last requests:\n" + strings.Join(lines, "\n"))
	if testing.Verbose() {
		w.t.Log("the end of the log:\n" + strings.Join(tail(strings.Split(w.logs(), "\n"), shown), "\n"))
	}
}

func tail[T any](items []T, n int) []T { return items[max(len(items)-n, 0):] }
