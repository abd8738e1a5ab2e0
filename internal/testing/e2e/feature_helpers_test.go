package e2e

import (
	"net/netip"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// wantIdleCost checks that a resync costs the one shared list, whatever features are in use,
// and the list of certificates if some balancer presents one. In the minute before that, the
// health checks that follow the last change may be read.
func (w *world) wantIdleCost() {
	w.t.Helper()
	w.wantNoWrites(func() { atMost(w.t, "reads in the first minute", len(w.requests(func() { w.wait(time.Minute) })), 4) })
	want := []hetznersim.Op{hetznersim.OpListBalancers}
	if slices.ContainsFunc(w.sim.Certificates(), func(c hetznersim.Certificate) bool { return len(c.UsedBy) > 0 }) {
		want = append(want, hetznersim.OpListCertificates)
	}
	got := operationsOf(w.requests(func() { w.wait(resync) }))
	equal(w.t, "requests of an idle round", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

// wantWritesOf checks that do makes just these writes, in this order.
func (w *world) wantWritesOf(do func(), want ...hetznersim.Op) {
	w.t.Helper()
	equal(w.t, "writes", operationsOf(w.requests(do, hetznersim.Writes)), want)
}

func operationsOf(requests []hetznersim.Request) []hetznersim.Op {
	var ops []hetznersim.Op
	for _, request := range requests {
		ops = append(ops, request.Op)
	}
	return ops
}

// atEveryStep fails the test if a change to a balancer, its creation included, ever breaks a rule.
func (w *world) atEveryStep(rule string, holds func(hetznersim.Balancer) bool) {
	w.sim.Observe(func(change hetznersim.Change) {
		if change.After != nil && !holds(*change.After) {
			w.t.Errorf("%s broke the rule that %s: %+v", change.Cause, rule, *change.After)
		}
	})
}

// stage is one edit in a feature's life, and what it should lead to.
type stage[T any] struct {
	name string
	edit []fixtures.ServiceOption
	want T
}

func edits(changes ...fixtures.ServiceOption) []fixtures.ServiceOption { return changes }

// walkThrough makes each edit in turn. After each, the Service is in order on
// the balancer that it began with, and costs nothing extra while idle.
func walkThrough[T any](s *service, observe func() T, stages []stage[T]) {
	s.t.Helper()
	id := s.balancer().ID
	for _, stage := range stages {
		s.edit(stage.edit...)
		s.awaitTest()
		equal(s.t, stage.name, observe(), stage.want)
		equal(s.t, stage.name+": the balancer", s.balancer().ID, id)
		s.wantReady()
		s.w.wantIdleCost()
		if s.t.Failed() {
			s.t.Fatalf("at stage %q", stage.name)
		}
	}
	s.wantNoWarnings()
}

func (s *service) wantIPModes(want ...corev1.LoadBalancerIPMode) {
	s.t.Helper()
	var got []corev1.LoadBalancerIPMode
	for _, entry := range s.get().Status.LoadBalancer.Ingress {
		got = append(got, *entry.IPMode)
	}
	equal(s.t, "ipModes of "+s.key.Name, got, want)
}

// wantAllTargets is wantTargets for every kind of target.
func (s *service) wantAllTargets(want ...hetznersim.Target) {
	s.t.Helper()
	got := s.balancer().Targets
	if len(got) != len(want) || slices.ContainsFunc(want, func(target hetznersim.Target) bool { return !slices.Contains(got, target) }) {
		s.t.Errorf("targets of %s are %+v, want %+v", s.key.Name, got, want)
	}
}

func (w *world) uploadCertificate(name string) int64 {
	w.t.Helper()
	certificate, err := w.sim.AddCertificate(hetznersim.Certificate{Name: name})
	w.must(err)
	return certificate.ID
}

// spareSubnet is a second cloud subnet of the usual network.
const spareSubnet = "10.2.0.0/24"

func (w *world) addSpareSubnet() {
	w.t.Helper()
	w.must(w.sim.AddSubnet(w.networkID, hetznersim.Subnet{Range: netip.MustParsePrefix(spareSubnet)}))
}

func wantWithin(t *testing.T, ip netip.Addr, subnet string) {
	t.Helper()
	if !netip.MustParsePrefix(subnet).Contains(ip) {
		t.Errorf("the private address %s is outside %s", ip, subnet)
	}
}

func idText(id int64) string { return strconv.FormatInt(id, 10) }

// underSwitches runs a test under the default behaviour of Hetzner and under each named variant.
func underSwitches(t *testing.T, variants map[string]hetznersim.Switches, test func(*testing.T, *world)) {
	t.Parallel()
	t.Run("default", func(t *testing.T) { test(t, newWorld(t)) })
	for name, switches := range variants {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			switches.ActionDuration = actionTime
			w.sim.SetSwitches(switches)
			test(t, w)
		})
	}
}
