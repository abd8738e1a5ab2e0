package e2e

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/cli"
	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

const (
	replaceHCCM           = "ROBOTLB_REPLACE_HCCM=true"
	keepHCCM              = "ROBOTLB_REPLACE_HCCM=false"
	replacesConditionType = "robotlb/ReplacesHCCM"
	asHCCMLabel           = "robotlb/as-hccm"
	hccmPrefix            = "load-balancer.hetzner.cloud/"
)

// The servers behind the cloud nodes of the recorded clusters.
const (
	vm0 int64 = 4700 + iota
	vm1
	vm2
)

// recordedWorld is a world that HCCM has left behind. Its operator does not run yet.
type recordedWorld struct {
	*world
	services map[string]*service
	// variables are those that HCCM ran with.
	variables []string
}

// newRecordedWorld installs a recording with the named Services only.
func newRecordedWorld(t *testing.T, name hccmclusters.Name, services ...string) *recordedWorld {
	t.Helper()
	cluster := loadRecording(t, name)
	cluster.KeepServices(services...)
	return installRecording(t, cluster)
}

func loadRecording(t *testing.T, name hccmclusters.Name) *hccmclusters.Cluster {
	t.Helper()
	cluster, err := hccmclusters.Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

func installRecording(t *testing.T, cluster *hccmclusters.Cluster) *recordedWorld {
	t.Helper()
	w := &recordedWorld{world: newWorld(t), services: map[string]*service{}, variables: cluster.Environment()}
	w.must(w.kube.DeleteAllOf(w.ctx, &corev1.Node{}))
	for _, node := range cluster.Nodes {
		w.must(w.kube.Create(w.ctx, &node))
	}
	uids := map[types.UID]types.UID{}
	for _, recorded := range cluster.Services {
		s := w.create(recorded.Name, func(s *corev1.Service) {
			s.Annotations, s.Finalizers, s.Spec = recorded.Annotations, recorded.Finalizers, recorded.Spec
		})
		s.editStatus(func(s *corev1.Service) { s.Status = recorded.Status })
		w.services[recorded.Name], uids[recorded.UID] = s, s.uid
	}
	for _, slice := range cluster.EndpointSlices {
		slice.Namespace = w.namespace
		w.must(w.kube.Create(w.ctx, &slice))
	}
	w.must(cluster.Seed(w.sim, uids))
	return w
}

// takenOver returns one Service of a recording, which the operator has taken over.
func takenOver(t *testing.T, recording hccmclusters.Name, name string) (*recordedWorld, *service) {
	t.Helper()
	w := newRecordedWorld(t, recording, name)
	w.replace()
	w.services[name].wantReplaced()
	return w, w.services[name]
}

// replace starts the operator with the switch, HCCM's variables, and then the given settings.
func (w *recordedWorld) replace(settings ...string) {
	w.t.Helper()
	w.stop()
	w.start(slices.Concat([]string{replaceHCCM}, w.variables, settings)...)
}

// removeNode deletes a node of a recording.
func (w *world) removeNode(name string) {
	w.t.Helper()
	w.must(w.kube.Delete(w.ctx, fixtures.Node(name)))
	w.settle()
}

// command runs a command of robotlb's with the operator's settings, and returns its output.
func (w *world) command(arguments ...string) string {
	w.t.Helper()
	var output, problems bytes.Buffer
	cli.Run(w.ctx, cli.Process{Args: append(arguments, "--kubeconfig="+w.plane.Kubeconfig), Env: w.environment(), Stdout: &output, Stderr: &problems})
	equal(w.t, "errors of "+arguments[0], problems.String(), "")
	return output.String()
}

// hccm is fixtures.Annotations for keys with HCCM's prefix.
func hccm(pairs ...string) fixtures.ServiceOption {
	for i := 0; i < len(pairs); i += 2 {
		pairs[i] = hccmPrefix + pairs[i]
	}
	return fixtures.Annotations(pairs...)
}

func withoutHCCM(keys ...string) fixtures.ServiceOption {
	for i := range keys {
		keys[i] = hccmPrefix + keys[i]
	}
	return fixtures.WithoutAnnotations(keys...)
}

func serverTargets(usePrivateIP bool, servers ...int64) []hetznersim.Target {
	var targets []hetznersim.Target
	for _, server := range servers {
		targets = append(targets, hetznersim.Target{Server: server, UsePrivateIP: usePrivateIP})
	}
	return targets
}

func withoutServer(targets []hetznersim.Target, server int64) []hetznersim.Target {
	return slices.DeleteFunc(targets, func(target hetznersim.Target) bool { return target.Server == server })
}

// hccmBalancer returns the one balancer that HCCM would find by its label.
func (s *service) hccmBalancer() hetznersim.Balancer {
	s.t.Helper()
	found := slices.DeleteFunc(s.w.sim.Balancers(), func(b hetznersim.Balancer) bool { return b.Labels[hccmLabel] != string(s.uid) })
	if len(found) != 1 {
		s.t.Fatalf("%s has %d balancers with HCCM's label, want one; condition: %+v", s.key.Name, len(found), s.condition())
	}
	return found[0]
}

// editInConsole is tamper for a balancer that may have none of robotlb's labels. It returns the result.
func (s *service) editInConsole(edit func(*hetznersim.Balancer)) hetznersim.Balancer {
	s.t.Helper()
	id := s.hccmBalancer().ID
	s.w.must(s.w.sim.EditBalancer(id, edit))
	b, _ := s.w.sim.Balancer(id)
	return b
}

// wantState compares a whole balancer, apart from robotlb's labels and the order of the targets.
func (w *world) wantState(what string, want hetznersim.Balancer) {
	w.t.Helper()
	normalized := func(b hetznersim.Balancer) hetznersim.Balancer {
		b.Labels = maps.Clone(b.Labels)
		maps.DeleteFunc(b.Labels, func(key, _ string) bool { return strings.HasPrefix(key, "robotlb/") })
		b.Targets = slices.SortedFunc(slices.Values(b.Targets), func(a, b hetznersim.Target) int {
			return cmp.Or(a.IP.Compare(b.IP), cmp.Compare(a.Server, b.Server))
		})
		return b
	}
	got, _ := w.sim.Balancer(want.ID)
	equal(w.t, what, normalized(got), normalized(want))
}

// wantOnlyLabelWrites checks that do changes nothing in Hetzner but robotlb's labels on balancers.
func (w *world) wantOnlyLabelWrites(do func()) {
	w.t.Helper()
	balancers, certificates := w.sim.Balancers(), w.sim.Certificates()
	for _, request := range w.requests(do, hetznersim.Writes) {
		if request.Op != hetznersim.OpUpdateBalancer {
			w.t.Errorf("want only label writes, got %v with %s", request, request.Body)
		}
	}
	w.wantBalancers(len(balancers))
	for _, was := range balancers {
		w.wantState("balancer "+was.Name, was)
	}
	equal(w.t, "certificates", w.sim.Certificates(), certificates)
}

// balancerEdit is an edit of a Service, and the whole of its effect on the balancer.
type balancerEdit struct {
	name   string
	edit   []fixtures.ServiceOption
	effect func(*hetznersim.Balancer)
}

func noEffect(*hetznersim.Balancer) {}

// wantEffects makes each edit in turn, and checks that the balancer changes in just that way.
func (s *service) wantEffects(id int64, steps ...balancerEdit) {
	s.t.Helper()
	for _, step := range steps {
		want, _ := s.w.sim.Balancer(id)
		step.effect(&want)
		s.edit(step.edit...)
		s.w.awaitNewTargets()
		s.awaitTest()
		s.w.wantState(step.name, want)
		if s.wantReady(); s.t.Failed() {
			s.t.Fatalf("at step %q", step.name)
		}
	}
	s.w.wantNoWrites(func() { s.w.wait(resync + time.Minute) })
}

// keepsStatus returns a check that status.loadBalancer is still as it is now.
func (s *service) keepsStatus() (check func()) {
	s.t.Helper()
	was := s.get().Status.LoadBalancer
	return func() {
		s.t.Helper()
		equal(s.t, "status.loadBalancer of "+s.key.Name, s.get().Status.LoadBalancer, was)
	}
}

func (s *service) wantFinalizers(want ...string) {
	s.t.Helper()
	equal(s.t, "finalizers of "+s.key.Name, slices.Sorted(slices.Values(s.get().Finalizers)), slices.Sorted(slices.Values(want)))
}

func (s *service) replacesHCCM() bool {
	s.t.Helper()
	return meta.IsStatusConditionTrue(s.get().Status.Conditions, replacesConditionType)
}

// wantReplaced checks that robotlb serves the Service in place of HCCM.
func (s *service) wantReplaced() {
	s.t.Helper()
	s.wantReady()
	s.wantFinalizers(finalizer)
	equal(s.t, replacesConditionType+" of "+s.key.Name, s.replacesHCCM(), true)
}

// wantWarning checks that a Warning of any reason has all the fragments.
func (s *service) wantWarning(fragments ...string) {
	s.t.Helper()
	events := s.events()
	if !slices.ContainsFunc(events, func(e event) bool { return e.Type == corev1.EventTypeWarning && containsAll(e.Note, fragments) }) {
		s.t.Errorf("%s has no warning with %q, only %v", s.key.Name, fragments, events)
	}
}

func (s *service) wantConflict(fragments ...string) {
	s.t.Helper()
	s.wantCondition(notice.BalancerConflict, fragments...)
	s.wantWarning(fragments...)
}
