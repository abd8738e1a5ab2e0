package e2e

import (
	"strings"
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const reservationTime = 5 * time.Minute

var clusterWide = sharing("cluster:edge")

// startWithTwoTenants returns the option that puts a Service in the second namespace.
func startWithTwoTenants(t *testing.T) (*world, fixtures.ServiceOption) {
	w := newTenantWorld(t)
	second := w.addNamespace()
	w.writePolicy("rules:\n  - namespaces: [" + w.namespace + ", " + second + "]\n    sharedBalancers: [edge]\n")
	w.startWithPolicy()
	return w, fixtures.Namespace(second)
}

func vanishAtOnce(s *service) { s.w.together(s.vanish) }

var waysToGo = map[string]func(*service){
	"deleted": (*service).delete, "vanished": vanishAtOnce,
	"deleted while ignored": func(s *service) {
		s.edit(fixtures.Annotations("ignore", "true"))
		s.delete()
	},
}

func TestMemberThatIsReplacedGetsItsPortBack(t *testing.T) {
	t.Parallel()
	for name, leave := range waysToGo {
		t.Run(name, func(t *testing.T) {
			w, elsewhere := startWithTwoTenants(t)
			web := w.member("web", 80, clusterWide)
			rival := w.member("rival", 80, clusterWide, elsewhere)
			shared, was := web.balancer(), web.get()
			leave(web)
			w.wantOpenPorts(shared)
			w.wait(reservationTime - time.Minute)
			web.restore(was).wantReadyAt(shared, 80)
			w.wait(2 * reservationTime)
			rival.wantCondition(notice.PortTaken, "taken by another Service")
			rival.wantUnsaid(w.namespace + ".web ")
		})
	}
}

func TestWaitingServiceGetsAReservedPortWhenTheTimeIsUp(t *testing.T) {
	t.Parallel()
	for name, leave := range waysToGo {
		t.Run(name, func(t *testing.T) {
			w, elsewhere := startWithTwoTenants(t)
			shared := w.member("a", 22, clusterWide).balancer()
			web := w.member("web", 80, clusterWide)
			rival := w.member("rival", 80, clusterWide, elsewhere)
			end := w.now().Add(reservationTime)
			leave(web)
			rival.wantCondition(notice.PortTaken, "Port 80", "reserved until")
			if text, until := w.command("plan"), strings.Fields(strings.Split(rival.condition().Message, "until ")[1])[0]; !strings.Contains(text, until) {
				t.Errorf("want the port reserved until %s:\n%s", until, text)
			}
			w.wait(2 * time.Minute)
			w.stop()
			w.startWithPolicy()
			w.wantNoWrites(func() { w.wait(end.Sub(w.now()) - time.Second) })
			w.wait(20 * time.Second)
			rival.wantReadyAt(shared, 80)
			rival.wantUnsaid(w.namespace + ".web")
		})
	}
}

func TestOnlyTheDeletedMembersPortGoesToItsNamespaceAtOnce(t *testing.T) {
	w, elsewhere := startWithTwoTenants(t)
	deleted, vanished := w.member("a", 80, clusterWide), w.member("b", 81, clusterWide)
	shared := deleted.balancer()
	w.member("c", 80, clusterWide, elsewhere)
	w.wait(2 * time.Second)
	heir, waits := w.member("z", 80, clusterWide), w.member("y", 81, clusterWide)
	deleted.delete()
	vanishAtOnce(vanished)
	heir.wantReadyAt(shared, 80)
	waits.wantCondition(notice.PortTaken, "reserved until")
}

func TestPortStaysReservedAgainstAServiceWithTheSameNodePort(t *testing.T) {
	w := start(t)
	shared, web := w.member("a", 22).balancer(), w.member("web", 80)
	nodePort := int32(web.nodePort(80))
	w.stop()
	web.vanish()
	rival := w.member("rival", 80, fixtures.NodePorts(nodePort))
	w.restart()
	rival.wantCondition(notice.PortTaken, "reserved until")
	w.wantOpenPorts(shared, 22)
}

func TestPortStaysReservedOnARetainedBalancer(t *testing.T) {
	w, elsewhere := startWithTwoTenants(t)
	w.allowNoTargets()
	web := w.member("web", 80, clusterWide, fixtures.Annotations("deletion-policy", "retain"))
	shared, was := web.balancer(), web.get()
	web.delete()
	w.member("rival", 80, clusterWide, elsewhere).wantCondition(notice.PortTaken, "reserved until")
	web.restore(was).wantReadyAt(shared, 80)
}

func TestEndOfAReservationThatNobodyWaitsForCostsNothing(t *testing.T) {
	w := start(t)
	w.member("a", 22)
	vanishAtOnce(w.member("web", 80))
	equal(t, "writes", len(w.requests(func() { w.wait(3 * reservationTime) }, hetznersim.Writes)), 0)
}
