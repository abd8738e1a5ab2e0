package e2e

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"robotlb/internal/cli"
	"robotlb/internal/notice"
	"robotlb/internal/slicex"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

var deleteCommand = regexp.MustCompile(`hcloud load-balancer delete (\d+)`)

// handOver sets the owner label by hand, and has the operator look.
func (w *world) handOver(b hetznersim.Balancer, to *service) {
	w.t.Helper()
	w.must(w.sim.EditBalancer(b.ID, func(b *hetznersim.Balancer) { b.Labels[ownerLabel] = string(to.uid) }))
	to.force()
}

// suggestedDeletions returns the IDs that the Services' events and conditions, plan and status give a delete command for.
func (w *world) suggestedDeletions(services ...*service) []int64 {
	w.t.Helper()
	var text bytes.Buffer
	for _, command := range []string{"plan", "status"} {
		var problems bytes.Buffer
		cli.Run(w.ctx, cli.Process{Args: []string{command, "--kubeconfig=" + w.plane.Kubeconfig}, Env: w.environment(), Stdout: &text, Stderr: &problems})
		equal(w.t, "errors of "+command, problems.String(), "")
	}
	for _, s := range services {
		fmt.Fprintln(&text, s.events(), s.condition().Message)
	}
	var ids []int64
	for _, match := range deleteCommand.FindAllStringSubmatch(strings.Join(strings.Fields(text.String()), " "), -1) {
		id, err := strconv.ParseInt(match[1], 10, 64)
		w.must(err)
		ids = append(ids, id)
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

// wantServedBy is for a Service that may have a second balancer.
func (s *service) wantServedBy(was hetznersim.Balancer, targets []string) {
	s.t.Helper()
	s.wantReady()
	s.wantIngress(was.IPv4.Addr.String())
	now, _ := s.w.sim.Balancer(was.ID)
	listener, _ := now.Service(80)
	equal(s.t, "nodePort behind the address", listener.DestinationPort, s.nodePort(80))
	equal(s.t, "targets behind the address", slices.Sorted(slices.Values(now.TargetIPs())), targets)
}

func TestLabelSetByHandMovesAnAddress(t *testing.T) {
	t.Parallel()
	for _, to := range []string{"name", "namespace", "cluster"} {
		t.Run("to another "+to, func(t *testing.T) {
			w := start(t)
			old := w.create("pay", fixtures.Local, notGraceful)
			old.runsOn(1)
			production := old.balancer()
			var heir *service
			switch to {
			case "name":
				heir = w.create("payments", fixtures.Local, notGraceful)
			case "namespace":
				heir = w.create("pay", fixtures.Local, notGraceful, fixtures.Namespace(w.addNamespace()))
			case "cluster":
				w.stop()
				old.tamper(func(b *hetznersim.Balancer) { b.Labels[clusterLabel] = "another-cluster" })
				old.vanish()
				w.start()
				heir = w.create("pay", fixtures.Local, notGraceful)
			}
			heir.runsOn(2)
			spare := heir.balancer()

			writes := w.requests(func() {
				w.handOver(production, heir)
				w.wait(time.Minute)
			}, hetznersim.Writes, hetznersim.OnBalancer(production.ID))
			// Where the old Service answers on the heir's nodes too, only a test listener can tell whether the heir does.
			order := slicex.Without(operationsOf(writes), func(op hetznersim.Op) bool { return op == hetznersim.OpAddService || op == hetznersim.OpDeleteService })
			equal(t, "order", order[:min(4, len(order))], []hetznersim.Op{hetznersim.OpUpdateBalancer, hetznersim.OpAddTarget, hetznersim.OpUpdateService, hetznersim.OpRemoveTarget})
			heir.wantServedBy(production, public(2))
			heir.wantNoEvent(notice.StatusOverwritten)
			if to != "cluster" {
				old.wantIngress()
				old.wantCondition(notice.BalancerHandedOver, "allow-address-change")
				old.wantUnsaid("robotlb adopt")
				w.wantBalancers(2)
				old.edit(mayMove)
				old.wantIngress(old.address())
				old.wantEvent(notice.AddressChanged, production.IPv4.Addr.String(), old.address())
				equal(t, "suggested deletions", w.suggestedDeletions(old), []int64{spare.ID})
				old.delete()
			}

			// Neither the status nor the operator's memory decides which balancer wins.
			w.stop()
			heir.editStatus(fixtures.Ingress(spare.IPv4.Addr.String()))
			w.wantNoWrites(func() {
				w.start()
				w.wait(resync)
			})
			heir.wantServedBy(production, public(2))
			heir.wantEvent(notice.DuplicateBalancer, fmt.Sprint("hcloud load-balancer delete ", spare.ID))
			equal(t, "suggested deletions", w.suggestedDeletions(heir), []int64{spare.ID})

			w.must(w.sim.DeleteBalancer(spare.ID))
			w.wait(resync)
			heir.wantServedBy(production, public(2))
			w.wantBalancers(1)
		})
	}
}

func TestServiceThatGaveItsBalancerToAnotherClusterKeepsPublishingUntilItMayChange(t *testing.T) {
	t.Parallel()
	for name, annotations := range map[string][]string{"address": nil, "hostname": {"lb-hostname", "lb.example.com"}} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			old := w.create("pay", fixtures.Annotations("balancer", "edge"), fixtures.Annotations(annotations...))
			address, shown := old.address(), old.ingress()
			old.tamper(func(b *hetznersim.Balancer) { b.Labels[ownerLabel] = "uid-in-another-cluster" })
			w.wantNoWrites(func() { w.wait(2 * resync) })
			old.wantIngress(shown...)
			old.wantCondition(notice.BalancerHandedOver)

			old.edit(mayMove)
			old.wantIngress()
			old.wantCondition(notice.BalancerConflict, "Last known address: "+address)

			old.edit(fixtures.WithoutAnnotations("balancer"))
			old.wantEvent(notice.AddressChanged, address, old.address())
		})
	}
}

func TestHandOverCanBeUndone(t *testing.T) {
	w := start(t)
	old, heir := w.create("old", mayMove), w.create("heir", mayMove)
	production, spare := old.balancer(), heir.balancer()
	w.handOver(production, heir)
	w.wait(time.Minute)
	replacement := old.balancer()
	w.handOver(production, old)
	w.wait(time.Minute)
	old.wantServedBy(production, public(1, 2))
	heir.wantServedBy(spare, public(1, 2))
	equal(t, "suggested deletions", w.suggestedDeletions(old), []int64{replacement.ID})
}

func TestPreviousOwnerBuysNoBalancerOnceTheOneThatItGaveAwayIsGone(t *testing.T) {
	w := start(t)
	old := w.create("pay")
	id := old.balancer().ID
	old.tamper(func(b *hetznersim.Balancer) { b.Labels[ownerLabel] = "uid-in-another-cluster" })
	w.wait(resync)
	w.must(w.sim.DeleteBalancer(id))
	w.wait(2 * resync)
	w.restart()
	w.wantBalancers(0)
	old.wantCondition(notice.BalancerHandedOver)
	old.wantIngress()

	old.edit(mayMove)
	old.wantServed(public(1, 2))
}

func TestAFreedPrivateAddressOnAHandedOverBalancerIsNoHandOver(t *testing.T) {
	w := start(t, onNetwork, privateDefault)
	db := w.create("db")
	freed := db.balancer().PrivateIP
	db.edit(fixtures.Annotations("paused", "true"))
	w.deleteInConsole(db)
	w.wait(2 * resync)

	old, heir := w.create("old"), w.create("heir")
	equal(t, "the address that the network gives out next", old.balancer().PrivateIP, freed)
	w.handOver(old.balancer(), heir)
	w.wait(time.Minute)
	w.restart()

	db.edit(fixtures.WithoutAnnotations("paused"))
	db.wantReady()
	db.wantEvent(notice.AddressChanged, freed.String())
	old.wantCondition(notice.BalancerHandedOver)
}

func TestHandOverToAMistypedUIDCanBeUndone(t *testing.T) {
	w := start(t)
	web := w.create("web")
	production := web.balancer()
	web.tamper(func(b *hetznersim.Balancer) { b.Name, b.Labels[ownerLabel] = "any-name", "mistyped" })
	w.wait(resync)
	web.wantCondition(notice.BalancerHandedOver)
	w.handOver(production, web)
	web.wantServedBy(production, public(1, 2))
	w.wantBalancers(1)
}

func TestLaterHandOverWinsAndNeitherIsToBeDeleted(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Annotations("lb-location", "hel1", "allow-interruption", "true"))
	spare, first, second := web.balancer(), handMade("first"), w.seed(handMade("second"))
	first.Location = "fsn1"
	w.handOver(w.seed(first), web)
	web.wantEvent(notice.ImmutableSetting, "fsn1", "match the balancer")
	w.handOver(second, web)
	w.restart()
	web.wantServedBy(second, public(1, 2))
	equal(t, "suggested deletions", w.suggestedDeletions(web), []int64{spare.ID})
}

func TestTwoHandOversAtOnceDoNotTakeTurns(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Annotations("allow-interruption", "true"))
	first, second := w.seed(handMade("first")), w.seed(handMade("second"))
	w.together(func() {
		w.handOver(first, web)
		w.handOver(second, web)
	})
	w.wantNoWrites(func() { w.restart() })
	web.wantServedBy(first, public(1, 2))
}

func TestHandedOverBalancerOutlivesAServiceThatRetainsOrNeverClaimedIt(t *testing.T) {
	t.Parallel()
	for name, claimed := range map[string]bool{"retained": true, "not claimed": false} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			w.allowNoTargets()
			heir, old := w.create("heir"), w.create("old")
			production := old.balancer()
			if claimed {
				heir.edit(fixtures.Annotations("deletion-policy", "retain"))
				w.handOver(production, heir)
			} else {
				old.tamper(func(b *hetznersim.Balancer) { b.Labels[ownerLabel] = string(heir.uid) })
			}
			heir.delete()
			heir.wantGone()
			w.wantRetained(production)
			w.create("heir").wantServedBy(production, public(1, 2))
		})
	}
}

func TestOldTargetsStayUntilTheListenerHasMoved(t *testing.T) {
	w := start(t)
	old, heir := w.create("old", fixtures.Local, notGraceful), w.create("heir", fixtures.Local, notGraceful)
	old.runsOn(1)
	heir.runsOn(2)
	production := old.balancer()
	lift := w.answerWith(hetznersim.CodeInvalidInput, hetznersim.Ops(hetznersim.OpUpdateService))
	w.handOver(production, heir)
	now, _ := w.sim.Balancer(production.ID)
	equal(t, "targets", now.TargetIPs(), public(1, 2))

	lift()
	w.wait(resync)
	heir.wantServedBy(production, public(2))
}

func TestListenerStaysUntilANewTargetIsIn(t *testing.T) {
	w := start(t)
	old, heir := w.create("old", fixtures.Local, notGraceful), w.create("heir", fixtures.Local, notGraceful)
	old.runsOn(1)
	heir.runsOn(2)
	production := old.balancer()
	was := old.nodePort(80)
	lift := w.answerWith(hetznersim.CodeInvalidInput, hetznersim.Ops(hetznersim.OpAddTarget))
	w.handOver(production, heir)
	now, _ := w.sim.Balancer(production.ID)
	listener, _ := now.Service(80)
	equal(t, "nodePort", listener.DestinationPort, was)
	lift()
	w.wait(resync)
	heir.wantServedBy(production, public(2))
}
