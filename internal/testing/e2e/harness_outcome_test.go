package e2e

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/notice"
	"robotlb/internal/testing/hetznersim"
)

// These are spelt out, because users and the Rust robotlb depend on the very words.
const (
	finalizer     = "robotlb/finalizer"
	ownerLabel    = "robotlb/service-uid"
	conditionType = "robotlb/Ready"
)

// equal takes nil and empty for the same.
func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{})); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func atMost[T cmp.Ordered](t *testing.T, what string, got, limit T) {
	t.Helper()
	if got > limit {
		t.Errorf("%s: %v, want at most %v", what, got, limit)
	}
}

func containsAll(text string, fragments []string) bool {
	return !slices.ContainsFunc(fragments, func(fragment string) bool { return !strings.Contains(text, fragment) })
}

// requests returns what Hetzner was asked while do ran.
func (w *world) requests(do func(), matches ...hetznersim.Match) []hetznersim.Request {
	before := w.sim.Count(matches...)
	do()
	return w.sim.Requests(matches...)[before:]
}

func (w *world) wantNoRequests(do func()) {
	w.t.Helper()
	if sent := w.requests(do); len(sent) > 0 {
		w.t.Errorf("want no request, got %v", sent)
	}
}

func (w *world) wantNoWrites(do func()) {
	w.t.Helper()
	if sent := w.requests(do, hetznersim.Writes); len(sent) > 0 {
		w.t.Errorf("want no write, got %v", sent)
	}
}

func (w *world) wantBalancers(count int) {
	w.t.Helper()
	equal(w.t, "balancers in the project", len(w.sim.Balancers()), count)
}

// balancer returns the one balancer that is labelled as the Service's, alone or among others.
func (s *service) balancer() hetznersim.Balancer {
	s.t.Helper()
	owned := slices.DeleteFunc(s.w.sim.Balancers(), func(b hetznersim.Balancer) bool { return b.Labels[ownerLabel] != string(s.uid) && !s.isMemberOf(b) })
	if len(owned) != 1 {
		s.t.Fatalf("%s has %d balancers, want one; condition: %+v", s.key.Name, len(owned), s.condition())
	}
	return owned[0]
}

// tamper changes the Service's balancer as a person would in the Hetzner Console.
func (s *service) tamper(edit func(*hetznersim.Balancer)) {
	s.t.Helper()
	s.w.must(s.w.sim.EditBalancer(s.balancer().ID, edit))
}

func (s *service) listener(port int) hetznersim.Service {
	s.t.Helper()
	listener, found := s.balancer().Service(port)
	if !found {
		s.t.Fatalf("the balancer of %s does not listen on %d; condition: %+v", s.key.Name, port, s.condition())
	}
	return listener
}

// wantListeners checks that the balancer has these ports and no other, each leading to its nodePort.
func (s *service) wantListeners(ports ...int) {
	s.t.Helper()
	got, want := map[int]int{}, map[int]int{}
	for _, listener := range s.balancer().Services {
		got[listener.ListenPort] = listener.DestinationPort
	}
	for _, port := range ports {
		want[port] = s.nodePort(port)
	}
	equal(s.t, "listeners of "+s.key.Name, got, want)
}

func (s *service) wantTargets(ips []string) {
	s.t.Helper()
	equal(s.t, "IP targets of "+s.key.Name, slices.Sorted(slices.Values(s.balancer().TargetIPs())), slices.Sorted(slices.Values(ips)))
}

// ingress returns the addresses and host names in the status.
func (s *service) ingress() []string {
	s.t.Helper()
	var all []string
	for _, entry := range s.get().Status.LoadBalancer.Ingress {
		all = append(all, cmp.Or(entry.IP, entry.Hostname))
	}
	return all
}

func (s *service) wantIngress(want ...string) {
	s.t.Helper()
	equal(s.t, "ingress of "+s.key.Name, s.ingress(), want)
}

// address returns the public IPv4 address of the Service's balancer.
func (s *service) address() string {
	s.t.Helper()
	return s.balancer().IPv4.Addr.String()
}

// condition returns the zero value if the Service has none of robotlb's.
func (s *service) condition() metav1.Condition {
	s.t.Helper()
	return *cmp.Or(meta.FindStatusCondition(s.get().Status.Conditions, conditionType), &metav1.Condition{})
}

// wantCondition checks the reason, the status that goes with it, and that the message has all the fragments.
func (s *service) wantCondition(reason notice.Reason, fragments ...string) {
	s.t.Helper()
	got := s.condition()
	if got.Reason != string(reason) || (got.Status == metav1.ConditionTrue) != (reason == notice.BalancerReady) || !containsAll(got.Message, fragments) {
		s.t.Errorf("condition of %s is %s, %s: %q; want %s with %q", s.key.Name, got.Status, got.Reason, got.Message, reason, fragments)
	}
}

func (s *service) wantReady() {
	s.t.Helper()
	s.wantCondition(notice.BalancerReady)
}

// wantServed checks that the Service is ready, shows just its public IPv4 address, and leads to these targets.
func (s *service) wantServed(targets []string) {
	s.t.Helper()
	s.wantReady()
	s.wantIngress(s.address())
	s.wantTargets(targets)
}

func (s *service) wantGone() {
	s.t.Helper()
	if s.exists() {
		s.t.Errorf("%s still exists; condition: %+v", s.key.Name, s.condition())
	}
}

// event is one line of `kubectl describe`.
type event struct {
	Type   string
	Reason notice.Reason
	Note   string
	Count  int
}

func (e event) String() string {
	return fmt.Sprintf("\n%s %s x%d: %s", e.Type, e.Reason, e.Count, e.Note)
}

// events returns robotlb's events on the Service, of the given reasons, or all; the last written comes last.
func (s *service) events(reasons ...notice.Reason) []event {
	s.t.Helper()
	var list eventsv1.EventList
	// The API server's periodic repair of addresses and ports warns about any Service that it catches being created.
	ours := client.MatchingFields{"regarding.uid": string(s.uid), "reportingController": "robotlb"}
	s.w.must(s.w.kube.List(s.w.ctx, &list, client.InNamespace(s.key.Namespace), ours))
	slices.SortFunc(list.Items, func(a, b eventsv1.Event) int {
		return cmp.Or(cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)), cmp.Compare(a.ResourceVersion, b.ResourceVersion))
	})
	var events []event
	for _, item := range list.Items {
		if reason := notice.Reason(item.Reason); len(reasons) == 0 || slices.Contains(reasons, reason) {
			events = append(events, event{item.Type, reason, item.Note, int(cmp.Or(item.Series, &eventsv1.EventSeries{Count: 1}).Count)})
		}
	}
	return events
}

// times counts how often an event was raised, repeats included.
func (s *service) times(reason notice.Reason) int {
	s.t.Helper()
	var count int
	for _, e := range s.events(reason) {
		count += e.Count
	}
	return count
}

// wantEvent checks that an event of this reason has all the fragments.
func (s *service) wantEvent(reason notice.Reason, fragments ...string) {
	s.t.Helper()
	if !slices.ContainsFunc(s.events(reason), func(e event) bool { return containsAll(e.Note, fragments) }) {
		s.t.Errorf("%s has no %s event with %q, only %v", s.key.Name, reason, fragments, s.events())
	}
}

func (s *service) wantNoEvent(reason notice.Reason) {
	s.t.Helper()
	if events := s.events(reason); len(events) > 0 {
		s.t.Errorf("%s has unwanted events: %v", s.key.Name, events)
	}
}

func (s *service) wantNoWarnings() {
	s.t.Helper()
	if warnings := slices.DeleteFunc(s.events(), func(e event) bool { return e.Type == "Normal" }); len(warnings) > 0 {
		s.t.Errorf("%s has warnings: %v", s.key.Name, warnings)
	}
}

// wantFailure checks that the last attempt failed: the condition has the cause, and an event says the same.
func (s *service) wantFailure(cause notice.Reason, fragments ...string) {
	s.t.Helper()
	s.wantCondition(cause, fragments...)
	event := notice.SyncLoadBalancerFailed
	if cause == notice.PolicyDenied {
		event = cause
	}
	s.wantEvent(event, fragments...)
}
