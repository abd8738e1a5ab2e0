package plan_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/testing/hetznersim"
)

// TestPropertyAsHCCM takes over what HCCM has left, and goes on as TestProperty does.
func TestPropertyAsHCCM(t *testing.T) {
	cases := []string{
		"took over", "compared with HCCM", "handed over by HCCM's label", "emptied a foreign balancer", "served a foreign balancer",
		"presented HCCM's certificate", "ordered a certificate as HCCM", "skipped a node without a provider ID", "retained", "injected failure",
		"step: plan.Create", "step: plan.Rename", "step: plan.Delete", "held: InvalidAnnotation",
	}
	for _, from := range hccmOrigins {
		cases = append(cases, "origin: "+from)
	}
	for _, field := range keptFields {
		cases = append(cases, "kept: "+field.theirs)
	}
	checkHistories(t, cases, func(t *rapid.T, w *world) {
		w.drawRounds(t, w.drawTakeover(t))
	})
}

// drawTakeover reports whether the Service has a balancer of HCCM's.
func (w *world) drawTakeover(t *rapid.T) bool {
	w.replaceHCCM(drawHCCMVariables(t))
	if oneIn(t, 5, "a new Service") {
		return false
	}
	from := pick(t, "origin", hccmOrigins...)
	w.reached("origin: " + from)
	w.seedAsHCCM(from, w.drawServedByHCCM(t))
	if w.mine == 0 {
		w.start()
		w.handOverAsAdvised(w.serve(false))
	}
	if !oneIn(t, 6, "edited before robotlb starts") {
		w.takeOver()
	}
	return true
}

// takeOver expects no change but labels, and the same status.
func (w *world) takeOver() {
	before, _ := w.Balancer(w.mine)
	w.start()
	r := w.serve(false)
	now, _ := w.Balancer(w.mine)
	if w.mine != w.foreign {
		before.Labels = now.Labels
	}
	if !reflect.DeepEqual(before, now) || len(r.steps) > 1 || r.last.Decision.Problem != nil {
		w.t.Fatalf("taking over took the steps %q, with the problem %v", r.steps, r.last.Decision.Problem)
	}
	w.expectIngress(r, w.service.Status.LoadBalancer.Ingress)
	w.markTakenOver()
	w.reached("took over")
}

func (w *world) expectIngress(r run, want []corev1.LoadBalancerIngress) {
	got, known := w.state.Ingress(r.last.Balancer)
	if diff := gocmp.Diff(want, got); diff != "" || !known {
		w.t.Fatalf("the status is not HCCM's (-want +got):\n%s", diff)
	}
}

// handOverAsAdvised runs the command that the warning gives for a balancer with a stale label.
func (w *world) handOverAsAdvised(r run) {
	command := fmt.Sprintf("robotlb adopt %s --balancer %d", desired.KeyOf(w.service), w.foreign)
	if r.last.Problem == nil || !strings.Contains(r.last.Problem.Error(), command) {
		w.t.Fatalf("no advice to hand the balancer over: %v", r.last.Problem)
	}
	w.must(nil, w.EditBalancer(w.foreign, func(b *hetznersim.Balancer) { b.Labels[owner.LabelHCCM] = string(w.service.UID) }))
	w.mine = w.foreign
	w.reached("handed over by HCCM's label")
}

// recreateAsHCCM makes the Service a new one, to which a foreign balancer no longer belongs.
func (w *world) recreateAsHCCM() {
	w.service.Status.LoadBalancer.Ingress, w.service.CreationTimestamp = nil, metav1.NewTime(w.clock.Now())
	w.markTakenOver()
	if w.mine == w.foreign {
		w.mine = 0
	}
}

// brokenForHCCM has the invariants that keep the way back to HCCM, and to the tool that made the balancer, open.
func (w *world) brokenForHCCM(before, after *hetznersim.Balancer) string {
	switch {
	case !w.asHCCM:
	case before != nil && before.ID == w.foreign && after == nil:
		return "deleted a foreign balancer"
	case after == nil:
	case after.ID == w.foreign && (!maps.Equal(before.Labels, after.Labels) || before.Name != after.Name):
		return "labelled or renamed a foreign balancer"
	case after.ID == w.foreign && len(selectors(*before)) != len(selectors(*after)):
		return "took a label selector from a foreign balancer"
	case after.Labels[owner.LabelHCCM] != string(w.service.UID):
		return "left the balancer without HCCM's label"
	}
	return ""
}

func selectors(b hetznersim.Balancer) []hetznersim.Target {
	return slices.DeleteFunc(slices.Clone(b.Targets), func(t hetznersim.Target) bool { return t.Selector == "" })
}

func (o outcome) checkEmptied() {
	o.expect(o.now.IPv4 == o.before.IPv4 && len(o.now.Services) == 0 && slices.Equal(o.now.Targets, selectors(o.before)), "only the address and the label selectors")
	o.reached("emptied a foreign balancer")
}

// withoutSkippedNodes leaves out a node that has no provider ID, unless the balancer has it as a target.
func (o outcome) withoutSkippedNodes(nodes []balancer.Node) []balancer.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n balancer.Node) bool {
		skipped := o.asHCCM && n.Name == withoutProviderID.Name && len(nodes) > 1 && !slices.ContainsFunc(n.Targets(), o.has) && o.warns(notice.NodeWithoutAddress)
		if skipped {
			o.reached("skipped a node without a provider ID")
		}
		return skipped
	})
}

func (o outcome) isComparableWithHCCM() bool {
	switch m := o.model(); {
	case !o.asHCCM, slices.ContainsFunc(slices.Collect(maps.Keys(o.service.Annotations)), isOurs):
	case len(o.last.Avoided) > 0, len(o.last.Deferred) > 0, o.warns(notice.TooManyPorts):
	// A listener that has to close while the balancer turns private loses the values that nothing sets.
	case !o.before.PrivateOnly && o.now.PrivateOnly && slices.ContainsFunc(o.before.Services, func(l hetznersim.Service) bool {
		return slices.Contains(o.steps, fmt.Sprint("remove listener ", l.ListenPort)) && slices.Contains(o.steps, fmt.Sprint("add listener ", l.ListenPort))
	}):
	// robotlb does not keep the check that robotlb/graceful has left.
	case slices.ContainsFunc(o.before.Services, func(l hetznersim.Service) bool { return isChosen(l.HealthCheck) }):
	// HCCM asks for the redirect on every port, which Hetzner refuses.
	case m.is("http-redirect-http") && len(o.spec.Ports) > 1:
	// A retained balancer comes with the certificate of the earlier Service, which HCCM would not find.
	case m.get("certificate-type") == "managed" && m.get("protocol") == "https" && m.managed == 0 && o.service.UID != firstUID:
	default:
		return true
	}
	return false
}

// checkAgainstHCCM expects a Service that has only HCCM's annotations to get what HCCM would have made of the same balancer.
func (o outcome) checkAgainstHCCM() {
	// HCCM opens a new port whatever the source ranges are.
	if !o.isComparableWithHCCM() || o.isRestrictedOn(o.now) {
		return
	}
	from := o.before
	if from.ID == 0 {
		from.Type, from.Algorithm = "lb11", hetznersim.RoundRobin
	}
	want := o.model().balancer(from)
	describe := func(b hetznersim.Balancer) []any {
		return []any{b.Type, b.Algorithm, b.PrivateOnly, b.Network, slices.SortedFunc(slices.Values(b.Services), func(a, b hetznersim.Service) int { return a.ListenPort - b.ListenPort })}
	}
	diff := listenerDiff(describe(want), describe(o.now))
	o.expect(diff == "", "HCCM's balancer (-want +got):\n"+diff)
	o.expectIngress(o.run, o.model().ingress(o.now))
	o.reached("compared with HCCM")
}

// managedFor returns the issued certificate that stands for a port's domains, or 0. One that has HCCM's label
// does so for the domains in HCCM's annotation, whatever its own are.
func (o outcome) managedFor(port desired.Port) int64 {
	var id int64
	for _, c := range o.Certificates() {
		labelled := c.Labels[owner.LabelHCCM] == string(o.service.UID)
		switch {
		case c.Issuance != hetznersim.IssuanceCompleted || len(port.Domains) == 0:
		case labelled && (slices.Equal(c.Domains, port.Domains) || strings.Join(port.Domains, ",") == o.model().get("http-managed-certificate-domains")):
			return c.ID
		case slices.Equal(c.Domains, port.Domains) && c.ID != o.theirCertificate:
			id = c.ID
		}
	}
	return id
}
