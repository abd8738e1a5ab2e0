package e2e

import (
	"maps"
	"strings"
	"testing"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestFeatureAutoTypeFollowsPortsUpButNotDown(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Ports(upTo(5)...), fixtures.Annotations("balancer-type", "auto"))
	size := func() string { return web.balancer().Type }
	equal(t, "five ports", size(), "lb11")

	walkThrough(web, size, []stage[string]{
		{"six ports", edits(fixtures.Ports(upTo(6)...)), "lb21"},
		{"one port", edits(fixtures.Ports(1)), "lb21"},
		{"a type by name", edits(fixtures.Annotations("balancer-type", "lb31")), "lb31"},
		{"auto again", edits(fixtures.Annotations("balancer-type", "auto")), "lb31"},
		{"removed", edits(fixtures.WithoutAnnotations("balancer-type")), "lb11"},
	})
	web.wantEvent(notice.BalancerChanged, "lb11", "lb21")

	var wide *service
	w.wantWritesOf(func() {
		wide = w.create("wide", fixtures.Ports(upTo(16)...), fixtures.Annotations("balancer-type", "auto"))
	}, hetznersim.OpCreateBalancer)
	equal(t, "a new one with 16 ports", wide.balancer().Type, "lb31")
	equal(t, "its listeners", len(wide.balancer().Services), 16)
}

func TestFeatureAutoTypeFollowsNodesAndIsOptIn(t *testing.T) {
	w := newWorld(t)
	w.growTo(25)
	w.start()
	auto, fixed := w.create("auto", fixtures.Annotations("balancer-type", "auto")), w.create("fixed")
	equal(t, "25 nodes", auto.balancer().Type, "lb11")

	w.addNode(26)
	equal(t, "26 nodes", auto.balancer().Type, "lb21")
	auto.wantServed(public(upTo(26)...))
	auto.wantNoWarnings()
	equal(t, "without auto", fixed.balancer().Type, "lb11")
	fixed.wantEvent(notice.TooManyTargets, "robotlb/balancer-type")

	w.deleteNode(26)
	w.restart()
	equal(t, "25 nodes again", auto.balancer().Type, "lb21")
	auto.wantServed(public(upTo(25)...))
}

func TestFeatureTypeDoesNotShrinkBelowThePorts(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Ports(upTo(6)...), fixtures.Annotations("balancer-type", "auto"))
	w.wantNoWrites(func() { web.edit(fixtures.WithoutAnnotations("balancer-type")) })
	web.wantCondition(notice.ChangeHeldBack, "lb21", "lb11")

	web.edit(fixtures.Ports(upTo(5)...))
	web.wantReady()
	equal(t, "type", web.balancer().Type, "lb11")
}

func TestFeatureRefusedDowngradeAffectsNothingElse(t *testing.T) {
	w := newWorld(t)
	w.sim.SetSwitches(hetznersim.Switches{ActionDuration: actionTime, DowngradeRefused: true})
	w.start()
	web := w.create("web", fixtures.Annotations("balancer-type", "lb21"))
	web.edit(fixtures.WithoutAnnotations("balancer-type"))
	web.wantFailure(notice.HetznerRefused, "invalid_load_balancer_type")

	w.addNode(3)
	web.wantTargets(public(1, 2, 3))
	web.wantIngress(web.address())
	web.edit(fixtures.Annotations("balancer-type", "auto"))
	web.wantReady()
}

// extraLabelsOf returns a balancer's labels without robotlb's own.
func extraLabelsOf(s *service) map[string]string {
	labels := s.balancer().Labels
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, "robotlb/") })
	return labels
}

func TestFeatureExtraLabels(t *testing.T) {
	w := start(t)
	web := w.create("web")
	web.tamper(func(b *hetznersim.Balancer) { b.Labels["by"] = "hand" })
	before := web.balancer().Labels

	walkThrough(web, func() map[string]string { return extraLabelsOf(web) }, []stage[map[string]string]{
		{"set", edits(fixtures.Annotations("lb-labels", "team=web, env=prod")), map[string]string{"by": "hand", "team": "web", "env": "prod"}},
		{"changed", edits(fixtures.Annotations("lb-labels", "team=shop,example.com/tier=1")), map[string]string{"by": "hand", "team": "shop", "example.com/tier": "1"}},
		{"removed", edits(fixtures.WithoutAnnotations("lb-labels")), map[string]string{"by": "hand"}},
	})
	equal(t, "labels afterwards", web.balancer().Labels, before)

	w.wantNoRequests(func() { web.edit(fixtures.Annotations("lb-labels", ownerLabel+"=other")) })
	web.wantFailure(notice.InvalidAnnotation, "robotlb/lb-labels", "reserved")
}

func TestFeatureDeleteProtectionIsSetAndNeverLifted(t *testing.T) {
	w := start(t)
	web := w.create("web")
	id := web.balancer().ID

	walkThrough(web, func() bool { return web.balancer().Protected }, []stage[bool]{
		{"set", edits(fixtures.Annotations("lb-delete-protection", "true")), true},
		{"removed", edits(fixtures.WithoutAnnotations("lb-delete-protection")), true},
	})
	w.wantNoWrites(func() { web.edit(fixtures.Annotations("lb-delete-protection", "false")) })
	web.wantEvent(notice.ProtectionKept, "hcloud load-balancer disable-protection "+idText(id)+" delete")
	web.wantReady()

	w.allowNoTargets()
	web.delete()
	web.wantGone()
	kept, found := w.sim.Balancer(id)
	equal(t, "kept and protected", found && kept.Protected, true)
}

func TestFeatureUnusedCostsNothing(t *testing.T) {
	w := start(t, onNetwork, openPool)
	web := w.create("web")
	w.wantIdleCost()
	w.addNode(3)
	web.force()
	web.delete()

	optional := hetznersim.Ops(hetznersim.OpListCertificates, hetznersim.OpListPrimaryIPs, hetznersim.OpListServers)
	equal(t, "reads for features not in use", w.sim.Requests(optional), nil)
	equal(t, "writes", operationsOf(w.sim.Requests(hetznersim.Writes)),
		[]hetznersim.Op{hetznersim.OpCreateBalancer, hetznersim.OpAddTarget, hetznersim.OpDeleteBalancer})
}
