package e2e

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/hetzner"
	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// The usual cluster has 20 Services with 2 ports on 10 nodes in a private network.
const usualServices, usualNodes = 20, 10

func newUsualCluster(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	w.growTo(usualNodes)
	// Longer than the real one, so that Services share a read on a slow machine too.
	w.pace = hetzner.Pace{Gather: 300 * time.Millisecond}
	return w
}

func (w *world) wantCost(what string, limit int, do func()) {
	w.t.Helper()
	sent := w.requests(do)
	counts := map[hetznersim.Op]int{}
	for _, request := range sent {
		counts[request.Op]++
	}
	w.t.Logf("%s: %d requests %v", what, len(sent), counts)
	atMost(w.t, "requests for "+what, len(sent), limit)
}

func wantAllServed(services []*service, targets []string) {
	for _, s := range services {
		s.t.Helper()
		s.wantServed(targets)
	}
}

func TestRequestsOfTheUsualCluster(t *testing.T) {
	w := newUsualCluster(t)
	var services []*service
	w.wantCost("creating all", 45, func() {
		w.start(onNetwork)
		services = w.createMany(usualServices, fixtures.Ports(80, 443))
	})
	wantAllServed(services, private(upTo(usualNodes)...))

	w.wantCost("a node that joins", 28, func() { w.addNode(usualNodes + 1) })
	wantAllServed(services, private(upTo(usualNodes+1)...))

	w.wantCost("a node that leaves", 28, func() { w.deleteNode(usualNodes + 1) })
	wantAllServed(services, private(upTo(usualNodes)...))

	w.wantCost("400 edits that do not concern us", 0, func() {
		for round := range 20 {
			w.together(func() {
				for _, n := range upTo(usualNodes) {
					w.editNode(n, fixtures.Label("round", fmt.Sprint(round)))
					services[(round*usualNodes+n)%usualServices].edit(fixtures.Annotations("example.com/round", fmt.Sprint(round)))
				}
			})
		}
	})

	w.wantNoWrites(func() {
		w.wantCost("a restart", 5, func() { w.restart() })
		w.wantCost("an idle resync", 2, func() { w.wait(resync) })
	})

	services[7].tamper(func(b *hetznersim.Balancer) { b.Targets = b.Targets[1:] })
	w.wantCost("a resync with one write and its poll", 2+2, func() { w.wait(resync) })
	wantAllServed(services, private(upTo(usualNodes)...))

	w.wantCost("deleting all", 48, func() {
		w.together(func() {
			for _, s := range services {
				s.delete()
			}
		})
	})
	w.wantBalancers(0)
}

func TestNodeThatIsRefusedForGoodCostsLittle(t *testing.T) {
	w := newUsualCluster(t)
	w.start(onNetwork)
	services := w.createMany(usualServices, fixtures.Ports(80, 443))
	w.refuseTarget(private(usualNodes+1), hetznersim.CodeIPNotInVSwitchSubnet)
	w.wantCost("the first hour", 150, func() {
		w.addNode(usualNodes + 1)
		w.advance(time.Hour)
	})
	for _, s := range services {
		s.wantCondition(notice.TargetRefused, nodeName(usualNodes+1))
	}

	w.acceptTarget(private(usualNodes + 1))
	w.wait(time.Minute)
	wantAllServed(services, private(upTo(usualNodes+1)...))
}

func TestInlineTargetsThatHetznerRejectsAreAddedOneByOne(t *testing.T) {
	t.Parallel()
	for name, fate := range map[string]hetznersim.InlineTargets{"refused": hetznersim.InlineRefused, "dropped": hetznersim.InlineDropped} {
		t.Run(name, func(t *testing.T) {
			w := start(t, onNetwork)
			w.sim.SetSwitches(hetznersim.Switches{ActionDuration: actionTime, InlinePrivateTargets: fate})
			services := w.createMany(8)
			// One rejected create teaches the operator to add targets separately. On a slow machine, another may have planned its request before the answer came.
			atMost(t, "creates", w.sim.Count(onCreate), len(services)+3)
			later := w.requests(func() { services = append(services, w.create("later")) }, onCreate)
			equal(t, "creates of a later Service", len(later), 1)

			wantAllServed(services, private(1, 2))
			equal(t, "targets added", w.sim.Count(onAddTarget), 2*len(services))
			services[0].wantNoWarnings()
		})
	}
}

func heartbeat(at time.Time) fixtures.NodeOption {
	return func(node *corev1.Node) {
		node.Status.Conditions[0].LastHeartbeatTime = metav1.NewTime(at)
		node.Status.Images = []corev1.ContainerImage{{Names: []string{at.String()}}}
	}
}

func TestHeartbeatsAndPodChurnStartNoReconcile(t *testing.T) {
	w := start(t)
	web, ingress := w.create("web"), w.create("ingress", fixtures.Local)
	ingress.runsOn(1)
	reconciles := w.reconciles()

	w.editNode(1, heartbeat(w.now()))
	web.runsOn(2)
	ingress.runsOn(1, 1)
	w.create("internal", fixtures.Type(corev1.ServiceTypeClusterIP)).runsOn(1)
	equal(t, "reconciles", w.reconciles(), reconciles)
}

func TestIdleHourOfManyServicesIsOnePagedListPerResync(t *testing.T) {
	const count, pages = 51, 2
	w := newWorld(t)
	w.sim.SetQuota(count)
	w.start()
	services := w.createMany(count)
	services[count-1].wantServed(public(1, 2))

	w.wantNoWrites(func() {
		w.wantCost("an idle hour", pages*int(time.Hour/resync), func() {
			for range 12 {
				w.editNode(1, heartbeat(w.now()))
				w.advance(5 * time.Minute)
			}
		})
	})
}

func TestNodeChangeCostsOneReadEvenWithMoreServicesThanWorkers(t *testing.T) {
	const count, pages = 70, 2
	w := newWorld(t)
	w.sim.SetQuota(count)
	w.start()
	services := w.createMany(count)
	// The one read must still follow the change.
	services[count-1].tamper(func(b *hetznersim.Balancer) { b.Targets = b.Targets[1:] })

	reads := w.requests(func() { w.addNode(3) }, onList)
	equal(t, "pages read", len(reads), pages)
	wantAllServed(services, public(1, 2, 3))
}
