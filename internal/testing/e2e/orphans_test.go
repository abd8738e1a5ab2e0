package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

var onDeleteListener = hetznersim.Ops(hetznersim.OpDeleteService)

// orphan returns the balancer of a vanished Service named web, and the nodePorts of its ports 80 and 443.
func (w *world) orphan() (b hetznersim.Balancer, http, https int32) {
	w.t.Helper()
	web := w.create("web", fixtures.Ports(80, 443))
	b, http, https = web.balancer(), int32(web.nodePort(80)), int32(web.nodePort(443))
	w.together(web.vanish)
	return b, http, https
}

func (w *world) wantOpenPorts(b hetznersim.Balancer, want ...int) {
	w.t.Helper()
	now, exists := w.sim.Balancer(b.ID)
	var open []int
	for _, listener := range now.Services {
		open = append(open, listener.ListenPort)
	}
	equal(w.t, "the orphan exists", exists, true)
	equal(w.t, "open ports of "+b.Name, open, want)
}

func TestOrphansListenerIsClosedWhenAnotherServiceGetsItsNodePort(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]fixtures.ServiceOption{
		"served": fixtures.Class("robotlb"), "another class": fixtures.Class("example.com/other"), "NodePort": fixtures.Type(corev1.ServiceTypeNodePort),
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			orphan, http, _ := w.orphan()
			w.wantNoWrites(func() { w.wait(resync) })

			db := w.create("db", kind, fixtures.Ports(5432), fixtures.NodePorts(http))
			w.wantOpenPorts(orphan, 443)
			db.wantEvent(notice.OrphanListenerClosed, "port 80", orphan.IPv4.Addr.String(), w.namespace+"/web")
			equal(t, "orphans", w.metric("robotlb_orphaned_balancers"), 1)

			w.wait(2 * resync)
			atMost(t, "requests of an idle resync", len(w.requests(func() { w.wait(resync) })), 1)
			equal(t, "events", db.times(notice.OrphanListenerClosed), 1)
		})
	}
}

func TestOrphansListenersAreClosedAfterARestartAndDespiteFaults(t *testing.T) {
	w := start(t)
	orphan, http, https := w.orphan()
	w.stop()
	db := w.create("db", fixtures.Type(corev1.ServiceTypeNodePort), fixtures.Ports(5432, 5433), fixtures.NodePorts(http, https))
	for _, kind := range []hetznersim.FaultKind{hetznersim.FailAction, hetznersim.LoseAnswer} {
		w.sim.Inject(hetznersim.Fault{Kind: kind, Match: onDeleteListener, Times: 1})
	}
	w.start()
	w.wait(time.Minute)
	w.wantOpenPorts(orphan)
	db.wantEvent(notice.SyncLoadBalancerFailed, "could not close")
	equal(t, "removals", w.sim.Count(onDeleteListener), 3)
	equal(t, "events", db.times(notice.OrphanListenerClosed), 2)
}

func TestRefusedClosingOfAnOrphansListenerBacksOff(t *testing.T) {
	w := start(t)
	_, http, _ := w.orphan()
	w.answerWith(hetznersim.CodeInvalidInput, onDeleteListener)
	db := w.create("db", fixtures.NodePorts(http))
	w.wait(resync)
	db.wantServed(public(1, 2))
	equal(t, "tries", w.sim.Count(onDeleteListener), 6)
}

func TestOrphanThatWasPutToUseSinceTheLastListLosesNoListener(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(*hetznersim.Balancer){
		"on other nodes": func(b *hetznersim.Balancer) { b.Targets = ipTargets(public(101)) },
		"without labels": func(b *hetznersim.Balancer) { clear(b.Labels) },
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			b, http, _ := w.orphan()
			w.must(w.sim.EditBalancer(b.ID, edit))
			w.database(int(http))
			w.wait(resync)
			w.wantOpenPorts(b, 80, 443)
		})
	}
}

func TestRestoredServiceWithItsOldNodePortsLosesNoListener(t *testing.T) {
	w := start(t)
	orphan, http, https := w.orphan()
	// The annotation keeps the Service from claiming the balancer at once.
	web := w.create("web", fixtures.Ports(80, 443), fixtures.NodePorts(http, https), fixtures.Annotations("lb-algorithm", "fastest"))
	w.wait(time.Minute)
	web.edit(fixtures.WithoutAnnotations("lb-algorithm"))
	web.wantSameBalancer(orphan)
	web.wantServed(public(1, 2))
	equal(t, "removals", w.sim.Count(onDeleteListener), 0)
}

func TestOrphanThatAnotherControllerServesTheServiceWithLosesNoListener(t *testing.T) {
	t.Parallel()
	t.Run("HCCM", func(t *testing.T) {
		w := start(t)
		orphan, http, https := w.orphan()
		w.stop()
		shop := w.create("shop", fixtures.Ports(80, 443), fixtures.NodePorts(http, https), fixtures.Annotations(hccmName, orphan.Name))
		w.must(w.sim.EditBalancer(orphan.ID, func(b *hetznersim.Balancer) { b.Labels[hccmLabel] = string(shop.uid) }))
		w.start("--require-class")
		w.wait(resync)
		w.wantOpenPorts(orphan, 80, 443)
	})
	t.Run("a robotlb with other class settings", func(t *testing.T) {
		w := start(t)
		orphan, http, https := w.orphan()
		w.restart("--require-class")
		w.wantNoRequests(func() { w.create("web", fixtures.Ports(80, 443), fixtures.NodePorts(http, https)) })
		w.wait(resync)
		w.wantOpenPorts(orphan, 80, 443)
	})
}

func TestOrphansListenerIsClosedForAServiceThatReturnsWithoutABalancer(t *testing.T) {
	w := start(t)
	orphan, http, _ := w.orphan()
	w.create("web", fixtures.Type(corev1.ServiceTypeNodePort), fixtures.NodePorts(http))
	w.wantOpenPorts(orphan, 443)
}

func TestOrphansListenerIsClosedAlthoughTheFirstListOmitsIt(t *testing.T) {
	w := start(t)
	orphan, http, _ := w.orphan()
	w.stop()
	w.create("db", fixtures.Type(corev1.ServiceTypeNodePort), fixtures.NodePorts(http))
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.OmitBalancers, Match: onList, Times: 1})
	w.start()
	w.wait(3 * resync)
	w.wantOpenPorts(orphan, 443)
}
