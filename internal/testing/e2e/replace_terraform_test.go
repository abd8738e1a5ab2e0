package e2e

import (
	"slices"
	"testing"
	"time"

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
	traefik.edit(hccm("algorithm-type", "least_connections", "ipv4-rdns", "shop.example.com"))
	want.Algorithm, want.IPv4.DNSPtr = hetznersim.LeastConnections, "shop.example.com"
	w.wantUntouched(want)
	traefik.wantReady()
}
