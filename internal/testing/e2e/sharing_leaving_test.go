package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
)

func TestMemberTakesOnlyItsListenersAlong(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(*world, *service){
		"deleted":              func(_ *world, s *service) { s.delete() },
		"no longer a balancer": func(_ *world, s *service) { s.edit(fixtures.Type(corev1.ServiceTypeNodePort)) },
		"without finalizer":    func(w *world, s *service) { w.together(s.vanish) },
		"operator down": func(w *world, s *service) {
			w.stop()
			s.delete()
			w.restart()
		},
		"without finalizer, operator down": func(w *world, s *service) {
			w.stop()
			s.vanish()
			w.restart()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			founder, other := w.member("a", 80), w.member("b", 81)
			b, release := other.balancer(), other.keepsListener(81)
			leave(w, founder)
			w.wantOpenPorts(b, 81)
			equal(t, "the founder is in the labels", founder.isMemberOf(other.balancer()), false)
			other.wantReadyAt(b, 81)
			other.wantNoWarnings()
			equal(t, "orphans", w.metric("robotlb_orphaned_balancers"), 0)

			release()
			other.delete()
			other.wantGone()
			other.wantEvent(notice.BalancerDeleted)
			w.wantBalancers(0)
		})
	}
}

func TestMembersThatGoTogetherLeaveNoBalancer(t *testing.T) {
	w := start(t)
	members := w.members(4)
	w.together(func() {
		for _, member := range members {
			member.delete()
		}
	})
	for _, member := range members {
		member.wantGone()
	}
	w.wantBalancers(0)
}

func TestSharedBalancerIsRetainedIfAnyMemberAsked(t *testing.T) {
	w := start(t)
	w.allowNoTargets()
	plain, careful := w.member("a", 80), w.member("b", 81, fixtures.Annotations("deletion-policy", "retain"))
	b := plain.balancer()
	careful.delete()
	w.restart()
	plain.delete()
	plain.wantGone()
	plain.wantEvent(notice.BalancerRetained, addressOf(b), "edge")
	w.wantOpenPorts(b)
	equal(t, "retained", w.metric("robotlb_retained_balancers"), 1)

	next := w.member("c", 443)
	next.wantReadyAt(b, 443)
	next.wantTargets(public(1, 2))
	equal(t, "retained", w.metric("robotlb_retained_balancers"), 0)
}

func TestDeleteProtectionOfAMemberThatHasLeftRetainsTheBalancer(t *testing.T) {
	w := start(t)
	w.allowNoTargets()
	founder, careful := w.member("a", 80), w.member("b", 81, fixtures.Annotations("lb-delete-protection", "true"))
	careful.delete()
	founder.delete()
	founder.wantGone()
	w.wantBalancers(1)
	equal(t, "retained", w.metric("robotlb_retained_balancers"), 1)
}

func TestWithdrawnWishToRetainDoesNotCount(t *testing.T) {
	w := start(t)
	plain, careful := w.member("a", 80), w.member("b", 81, fixtures.Annotations("deletion-policy", "retain"))
	careful.edit(fixtures.WithoutAnnotations("deletion-policy"))
	careful.delete()
	plain.delete()
	w.wantBalancers(0)
}

func TestSharedBalancerWithoutMembersIsOneOrphan(t *testing.T) {
	w := start(t)
	a, b := w.member("a", 80), w.member("b", 81)
	shared, nodePort := a.balancer(), int32(b.nodePort(81))
	w.together(func() {
		a.vanish()
		b.vanish()
	})
	equal(t, "orphans", w.metric("robotlb_orphaned_balancers"), 1)
	equal(t, "suggested deletions", w.suggestedDeletions(), []int64{shared.ID})

	w.create("internal", fixtures.Type(corev1.ServiceTypeNodePort), fixtures.NodePorts(nodePort))
	w.wantOpenPorts(shared, 80)

	w.member("c", 443).wantReadyAt(shared, 443)
	w.wantOpenPorts(shared, 443)
	equal(t, "orphans", w.metric("robotlb_orphaned_balancers"), 0)
}

func TestPortOfAVanishedMemberLeadsToNoStrangerWhileTheOthersAreIgnored(t *testing.T) {
	w := start(t)
	a, b := w.member("a", 80), w.member("b", 81)
	shared, nodePort := a.balancer(), int32(b.nodePort(81))
	a.edit(fixtures.Annotations("ignore", "true"))
	b.edit(fixtures.Annotations("ignore", "true"))
	b.delete()
	w.wantUntouched(shared)

	internal := w.create("internal", fixtures.Type(corev1.ServiceTypeNodePort), fixtures.NodePorts(nodePort))
	w.wantOpenPorts(shared, 80)
	internal.wantEvent(notice.OrphanListenerClosed, "port 81", "no longer exists")
}

func TestAllMembersFollowAReplacedBalancer(t *testing.T) {
	w := start(t)
	members := w.members(3)
	old := members[0].balancer()
	w.must(w.sim.DeleteBalancer(old.ID))
	w.wait(resync)
	w.wantBalancers(1)
	for i, member := range members {
		member.wantReadyAt(w.sim.Balancers()[0], 8001+i)
		member.wantEvent(notice.AddressChanged, addressOf(old))
	}
}

func TestMemberTakesItsManagedCertificatesAlong(t *testing.T) {
	t.Parallel()
	broken, ignored := fixtures.Annotations("lb-retries", "many"), fixtures.Annotations("ignore", "true")
	for name, c := range map[string]struct {
		other fixtures.ServiceOption
		leave func(*service)
	}{
		"beside a broken member":           {broken, (*service).delete},
		"beside an ignored member":         {ignored, (*service).delete},
		"beside unreadable domains":        {managedFor("not a domain"), (*service).delete},
		"vanished, beside a broken member": {broken, vanishAtOnce},
	} {
		t.Run(name, func(t *testing.T) {
			w := startWithDNS(t)
			other := w.member("a", 443, managedFor("a.example.com"))
			web := w.member("web", 8443, fixtures.Annotations("lb-protocol", "https", "lb-certificate-domains", "old.example.com"))
			w.wait(issuedAndSeen)
			other.keepsListener(443)
			other.edit(c.other)
			web.edit(fixtures.Annotations("lb-certificate-domains", "new.example.com"))
			w.wait(issuedAndSeen)
			c.leave(web)
			web.wantGone()
			equal(t, "certificates", w.certificateDomains(), []string{"a.example.com"})
		})
	}
}

func TestCertificateThatAnotherMemberWaitsForStays(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]fixtures.ServiceOption{
		"broken": fixtures.Annotations("lb-retries", "many"), "broken protocol": fixtures.Annotations("lb-protocol.443", "htps"), "ignored": fixtures.Annotations("ignore", "true"),
	} {
		t.Run(name, func(t *testing.T) {
			w := startWithDNS(t)
			w.member("a", 22)
			web, waits := w.member("web", 80), w.member("waits", 443, managedFor("example.com"))
			waits.wantCondition(notice.CertificatePending)
			waits.edit(edit)
			web.delete()
			w.wait(resync)
			equal(t, "certificates", w.certificateDomains(), []string{"example.com"})
		})
	}
}
