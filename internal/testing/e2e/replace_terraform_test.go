package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

func isNodeTarget(target hetznersim.Target) bool { return target.Selector == "" }

// wantEmptied checks that a balancer has lost its listeners and the nodes, and nothing else.
func (w *world) wantEmptied(was hetznersim.Balancer) {
	w.t.Helper()
	was.Services, was.Targets = nil, slices.DeleteFunc(slices.Clone(was.Targets), isNodeTarget)
	w.wantUntouched(was)
}

func TestReplaceNeverLabelsOrDeletesAnotherToolsBalancer(t *testing.T) {
	t.Parallel()
	dropLabels := func(b *hetznersim.Balancer) { b.Labels = map[string]string{hccmLabel: b.Labels[hccmLabel]} }
	dropSelector := func(b *hetznersim.Balancer) { b.Targets = serverTargets(true, vm0, vm1, vm2) }
	makeRecent := func(b *hetznersim.Balancer) { b.Created = time.Now().Add(time.Minute) }
	for name, changes := range map[string][]func(*hetznersim.Balancer){
		"as recorded":                 nil,
		"only other labels":           {dropSelector, makeRecent},
		"only a label selector":       {dropLabels, makeRecent},
		"only older than the Service": {dropLabels, dropSelector},
	} {
		t.Run(name, func(t *testing.T) {
			w := newRecordedWorld(t, hccmclusters.TerraformMade, "traefik")
			traefik := w.services["traefik"]
			for _, change := range changes {
				traefik.editInConsole(change)
			}
			theirs := traefik.hccmBalancer()
			w.wantNoWrites(func() { w.replace() })
			traefik.wantReplaced()

			w.removeNode("vm2")
			theirs.Targets = withoutServer(theirs.Targets, vm2)
			w.wantUntouched(theirs)

			w.allowNoTargets()
			traefik.delete()
			traefik.wantGone()
			w.wait(resync)
			w.wantEmptied(theirs)
			traefik.wantEvent(notice.BalancerRetained, theirs.Name)
			equal(t, "suggested deletions", w.suggestedDeletions(), nil)
		})
	}
}

func TestReplaceEmptiesAnotherToolsBalancerWhoseServiceWasDeletedBeforehand(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.TerraformMade, "traefik")
	traefik := w.services["traefik"]
	theirs := traefik.editInConsole(func(b *hetznersim.Balancer) { b.Targets = append(b.Targets, hetznersim.IPTarget("10.0.16.10")) })
	traefik.delete()
	w.replace()
	traefik.wantGone()
	w.wantEmptied(theirs)
}

func TestReplaceEditsAnotherToolsBalancerWithoutLabellingIt(t *testing.T) {
	w, traefik := takenOver(t, hccmclusters.TerraformMade, "traefik")
	want := traefik.hccmBalancer()
	w.restart("ROBOTLB_DEFAULT_LB_LABELS=team=x")
	traefik.edit(hccm("algorithm-type", "least_connections", "ipv4-rdns", "shop.example.com", "name", "edge"))
	want.Algorithm, want.IPv4.DNSPtr = hetznersim.LeastConnections, "shop.example.com"
	w.wantUntouched(want)
	traefik.wantReady()
	if status := w.command("status"); !containsAll(status, []string{want.IPv4.Addr.String(), "Ready"}) {
		t.Errorf("robotlb status does not show the balancer:\n%s", status)
	}
}

func TestReplaceFillsAnotherToolsBalancerAgain(t *testing.T) {
	w, traefik := takenOver(t, hccmclusters.TerraformMade, "traefik")
	theirs, was := traefik.hccmBalancer(), traefik.get()
	w.allowNoTargets()
	traefik.edit(fixtures.Type(corev1.ServiceTypeNodePort))
	traefik.wantReleased()
	w.wantEmptied(theirs)

	traefik.edit(fixtures.Type(corev1.ServiceTypeLoadBalancer))
	traefik.wantReplaced()
	w.wantState("the balancer of the same Service", theirs)

	traefik.delete()
	next := w.create("traefik", func(s *corev1.Service) { s.Annotations, s.Spec = was.Annotations, was.Spec })
	next.runSuggestedHandOver(theirs.ID)
	next.force()
	next.wantReplaced()
	theirs.Labels[hccmLabel] = string(next.uid)
	w.wantState("the balancer of the next Service", theirs)
	equal(t, "labels", next.hccmBalancer().Labels, theirs.Labels)
	equal(t, "status.loadBalancer", next.get().Status.LoadBalancer, was.Status.LoadBalancer)
}

func TestReplaceOrdersAndDeletesACertificateForAnotherToolsBalancer(t *testing.T) {
	w, traefik := takenOver(t, hccmclusters.TerraformMade, "traefik")
	w.sim.AddDNSZone("example.com")
	theirs := traefik.hccmBalancer()
	traefik.edit(managedFor("example.com"))
	w.wait(issuedAndSeen)
	traefik.wantReplaced()
	listener, _ := traefik.hccmBalancer().Service(443)
	equal(t, "protocol", listener.Protocol, hetznersim.HTTPS)

	w.allowNoTargets()
	traefik.delete()
	w.wantEmptied(theirs)
	equal(t, "certificates", w.sim.Certificates(), nil)
}
