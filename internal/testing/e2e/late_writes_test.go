package e2e

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// lateWrites is long enough for every late write to happen and for the operator to stop expecting one.
const lateWrites = 2 * time.Minute

var onRemoveTarget = hetznersim.Ops(hetznersim.OpRemoveTarget)

// delayNext makes the next matching request time out, and take effect after the delay.
func (w *world) delayNext(match hetznersim.Match, delay time.Duration) {
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.DelayRequest, Match: match, Delay: delay, Times: 1})
}

func (s *service) showsPendingWrite() bool {
	return meta.IsStatusConditionTrue(s.get().Status.Conditions, "robotlb/WritePending")
}

// The world fails any test in which a balancer loses its last target.
func TestLateRemovalDoesNotEmptyABalancer(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		delay     time.Duration
		meanwhile func(*world)
	}{
		"25 s late":                    {25 * time.Second, func(*world) {}},
		"after its retry succeeded":    {time.Minute, func(w *world) { w.advance(10 * time.Second) }},
		"sent by the previous process": {time.Minute, func(w *world) { w.stop() }},
		"retried by the previous process": {time.Minute, func(w *world) {
			w.advance(10 * time.Second)
			w.stop()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			web := w.create("web", fixtures.Local, notGraceful)
			web.runsOn(1)
			w.delayNext(onRemoveTarget, c.delay)
			web.runsOn(2)
			c.meanwhile(w)
			web.runsOn(1)
			if w.op == nil {
				w.restart()
			}
			w.advance(c.delay + 15*time.Second)
			if targets := web.balancer().TargetIPs(); !containsAll(fmt.Sprint(targets), public(1)) {
				t.Errorf("soon after the late removal, the Pod's node is not among %v", targets)
			}
			w.wait(lateWrites)
			web.wantServed(public(1))
		})
	}
}

func TestServiceShowsAPendingWriteBeforeItIsSent(t *testing.T) {
	w := start(t)
	shown := make(chan bool, 2)
	w.sim.BeforeRequest(func(request hetznersim.Request) error {
		if onCreate(request) || onRemoveTarget(request) {
			shown <- (&service{t: t, w: w, key: client.ObjectKey{Namespace: w.namespace, Name: "web"}}).showsPendingWrite()
		}
		return nil
	})
	web := w.create("web")
	w.deleteNode(2)
	// This is what tells the next process that the write may be on its way.
	equal(t, "at the create and the removal", []bool{<-shown, <-shown}, []bool{true, true})
	web.wantServed(public(1))
	equal(t, "at rest", web.showsPendingWrite(), false)
}

func TestServiceIsReadyWhileALateWriteIsOnlyWatchedFor(t *testing.T) {
	w := start(t)
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.DropRequest, Match: onCreate, Times: 1})
	web := w.create("web")
	w.advance(10 * time.Second)
	web.wantReady()
	equal(t, "pending after the retry", web.showsPendingWrite(), true)
	w.restart()
	equal(t, "pending after a restart", web.showsPendingWrite(), true)
	w.wait(lateWrites)
	equal(t, "pending in the end", web.showsPendingWrite(), false)
}

func TestLateDetachDoesNotEmptyABalancer(t *testing.T) {
	t.Parallel()
	for _, sender := range []string{"this process", "the previous process"} {
		t.Run("sent by "+sender, func(t *testing.T) {
			w := start(t, onNetwork)
			web := w.create("web")
			w.delayNext(hetznersim.Ops(hetznersim.OpDetachFromNetwork), 40*time.Second)
			web.edit(fixtures.Annotations("lb-network", "none"))
			w.awaitNewTargets()
			if sender != "this process" {
				w.stop()
			}
			web.edit(fixtures.WithoutAnnotations("lb-network"))
			if w.op == nil {
				w.start(onNetwork)
			}
			w.awaitNewTargets()
			web.wantCondition(notice.Progressing, "did not answer")
			w.wait(lateWrites)
			web.wantServed(private(1, 2))
		})
	}
}

func TestLateCreateLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(*world){
		"deleted at once":          func(*world) {},
		"deleted after the retry":  func(w *world) { w.advance(10 * time.Second) },
		"deleted during a restart": func(w *world) { w.stop() },
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			w.delayNext(onCreate, 25*time.Second)
			web := w.create("web")
			meanwhile(w)
			web.delete()
			if w.op == nil {
				w.restart()
			}
			w.wait(lateWrites)
			web.wantGone()
			w.wantBalancers(0)
		})
	}
}

func TestEarlierOfTwoLateCreatesIsNotTakenForTheLater(t *testing.T) {
	w := start(t)
	// The backoff grows until it puts 40 s between the two late requests.
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.DropRequest, Match: onCreate, Times: 3})
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.DelayRequest, Match: onCreate, Delay: time.Minute, Times: 2})
	web := w.create("web")
	w.advance(100 * time.Second)
	equal(t, "creates", w.sim.Count(onCreate), 5)
	web.delete()
	equal(t, "BalancerCreated events", web.times(notice.BalancerCreated), 1)
	w.wait(lateWrites)
	web.wantGone()
	w.wantBalancers(0)
}

func TestLateAdoptionLeavesNoOrphan(t *testing.T) {
	w := start(t)
	w.allowNoTargets()
	w.create("web", fixtures.Annotations("deletion-policy", "retain")).delete()
	w.delayNext(hetznersim.Ops(hetznersim.OpUpdateBalancer), 25*time.Second)
	web := w.create("web")
	web.delete()
	w.wait(lateWrites)
	web.wantGone()
	w.wantBalancers(0)
}

func TestLateCreateMakesNoDuplicateUnderANewName(t *testing.T) {
	w := start(t)
	w.delayNext(onCreate, 25*time.Second)
	web := w.create("web")
	web.edit(fixtures.Annotations("balancer", "other"))
	w.wait(lateWrites)
	w.wantBalancers(1)
	web.wantIngress(web.address())
	web.wantEvent(notice.BalancerCreated)
}

func TestLateOrderLeavesNoCertificateBehind(t *testing.T) {
	t.Parallel()
	onOrder := hetznersim.Ops(hetznersim.OpCreateCertificate)
	t.Run("that is no longer wanted", func(t *testing.T) {
		w := startWithDNS(t)
		w.delayNext(onOrder, time.Minute)
		web := w.create("web", fixtures.Ports(443), managedFor("example.com"))
		w.advance(45 * time.Second)
		web.edit(fixtures.WithoutAnnotations("lb-protocol.443", "lb-certificate-domains"))
		w.wait(lateWrites + resync)
		web.wantReady()
		equal(t, "certificates", w.certificateDomains(), nil)
	})
	t.Run("of a lost balancer", func(t *testing.T) {
		w := startWithDNS(t)
		w.delayNext(onOrder, time.Minute)
		web := w.create("web", fixtures.Ports(443), managedFor("example.com"))
		w.must(w.sim.DeleteBalancer(web.balancer().ID))
		w.wait(lateWrites + issuedAndSeen)
		web.wantPresented("example.com")
		equal(t, "certificates", w.certificateDomains(), []string{"example.com"})
	})
}

func TestLateListenerDoesNotStayOnARetainedBalancer(t *testing.T) {
	w := start(t)
	w.allowNoTargets()
	web := w.create("web", fixtures.Annotations("deletion-policy", "retain"))
	w.delayNext(hetznersim.Ops(hetznersim.OpAddService), 50*time.Second)
	web.edit(fixtures.Ports(80, 5432))
	web.delete()
	w.wait(lateWrites)
	web.wantGone()
	equal(t, "listeners", w.sim.Balancers()[0].Services, nil)
}

func TestLateEnablingOfThePublicInterfaceExposesNoNewPort(t *testing.T) {
	w := start(t, onNetwork)
	web := w.create("web", fixtures.Annotations("lb-public-interface", "false"))
	w.sim.Observe(func(change hetznersim.Change) {
		if _, listens := change.After.Service(5432); listens && !change.After.PrivateOnly {
			t.Errorf("%s made port 5432 public", change.Cause)
		}
	})
	w.delayNext(hetznersim.Ops(hetznersim.OpEnablePublicInterface), 25*time.Second)
	web.edit(fixtures.Annotations("lb-public-interface", "true"))
	web.edit(fixtures.Annotations("lb-public-interface", "false"), fixtures.Ports(80, 5432))
	w.wait(lateWrites)
	web.wantReady()
	web.wantListeners(80, 5432)
}

func TestListThatOmitsABalancerIsNotBelieved(t *testing.T) {
	t.Parallel()
	// The balancer is renamed, so that a second create would not collide with it.
	prepare := func(t *testing.T) (*world, *service) {
		w := start(t)
		web := w.create("web")
		web.tamper(func(b *hetznersim.Balancer) { b.Name = "renamed" })
		w.sim.Inject(hetznersim.Fault{Kind: hetznersim.OmitBalancers, Match: onList, Times: 1})
		return w, web
	}
	t.Run("at a delete", func(t *testing.T) {
		w, web := prepare(t)
		web.delete()
		web.wantGone()
		w.wantBalancers(0)
	})
	t.Run("at an edit", func(t *testing.T) {
		w, web := prepare(t)
		web.force()
		w.wantBalancers(1)
		web.wantNoWarnings()
	})
}
