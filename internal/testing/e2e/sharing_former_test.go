package e2e

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

var noConsent = fixtures.WithoutAnnotations("allow-address-change")

// moveTo moves the Service, takes the consent back as the manual advises, and returns the balancer that it was on.
func (s *service) moveTo(to ...fixtures.ServiceOption) hetznersim.Balancer {
	s.t.Helper()
	old := s.shownBalancer()
	s.edit(append(to, mayMove)...)
	s.w.wait(time.Minute)
	s.edit(noConsent)
	s.wantReady()
	if s.shownBalancer().ID == old.ID {
		s.t.Fatalf("%s has not moved", s.key.Name)
	}
	return old
}

func (s *service) shownBalancer() hetznersim.Balancer {
	s.t.Helper()
	for _, b := range s.w.sim.Balancers() {
		if addressOf(b) == s.ingress()[0] {
			return b
		}
	}
	s.t.Fatalf("no balancer has the address of %s", s.key.Name)
	return hetznersim.Balancer{}
}

func (s *service) wantPortsOn(was hetznersim.Balancer, ports ...int) {
	s.t.Helper()
	now, _ := s.w.sim.Balancer(was.ID)
	equal(s.t, "ports of "+was.Name+" that lead to "+s.key.Name, s.portsOn(now), ports)
}

func (s *service) formerAddresses() string {
	if condition := meta.FindStatusCondition(s.get().Status.Conditions, "robotlb/FormerAddress"); condition != nil {
		return condition.Message
	}
	return ""
}

// movedIntoGroup returns a Service that left its own balancer a minute ago.
func movedIntoGroup(w *world) (web *service, old hetznersim.Balancer) {
	w.member("a", 22)
	web = w.create("web")
	return web, web.moveTo(sharing("edge"))
}

func TestOldAddressWorksForAnHour(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		from, to  fixtures.ServiceOption
		balancers int
	}{
		"into a group":     {unshared, sharing("edge"), 2},
		"out of a group":   {sharing("edge"), unshared, 3},
		"to another group": {sharing("edge"), sharing("other"), 2},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			w.member("a", 22)
			w.member("b", 23, sharing("other"))
			web := w.create("web", c.from)
			end := w.now().Add(time.Hour)
			old := web.moveTo(c.to)
			if text := w.command("plan"); !containsAll(text, []string{web.formerAddresses(), addressOf(old)}) || strings.Contains(text, "listener 80") {
				t.Errorf("want the former address named and left open:\n%s", text)
			}
			w.restart()
			w.addNode(3)
			w.wait(resync)
			w.wantIdleCost()
			old, _ = w.sim.Balancer(old.ID)
			equal(t, "targets of the old balancer", len(old.Targets), 3)

			w.wait(end.Sub(w.now()) - time.Second)
			web.wantPortsOn(old, 80)
			web.wantReady()
			w.wait(time.Minute)
			web.wantPortsOn(old)
			web.wantReady()
			w.wantBalancers(c.balancers)
			equal(t, "former addresses", web.formerAddresses(), "")
		})
	}
}

func TestOldAddressClosesWhenTheServiceIsRestrictedOrDeleted(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*service){
		"deleted": (*service).delete,
		"private": func(s *service) { s.edit(onlyInner) },
		"source ranges": func(s *service) {
			s.edit(func(s *corev1.Service) { s.Spec.LoadBalancerSourceRanges = []string{"10.0.0.0/8"} })
		},
		"private address":                      func(s *service) { s.edit(func(s *corev1.Service) { s.Spec.LoadBalancerIP = "10.0.0.9" }) },
		"another port":                         func(s *service) { s.edit(fixtures.Ports(81)) },
		"private, and its group is unreadable": func(s *service) { s.edit(onlyInner, sharing("not a name")) },
		"the policy":                           func(s *service) { s.w.setRule("public: false") },
	} {
		t.Run(name, func(t *testing.T) {
			w := startWithRule(t)
			web, old := movedIntoGroup(w)
			web.wantPortsOn(old, 80)
			end(web)
			w.wantBalancers(1)
		})
	}
}

func TestOldBalancerGetsNothingNew(t *testing.T) {
	t.Parallel()
	for name, from := range map[string]fixtures.ServiceOption{"its own": unshared, "shared": sharing("old")} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			w.member("a", 22, fixtures.Annotations("lb-network", network))
			web := w.create("web", from)
			old := web.moveTo(sharing("edge"))
			web.edit(fixtures.Ports(80, 81), fixtures.Annotations("lb-network", network, "balancer-type", "auto", "lb-labels", "team=web"))
			w.wait(time.Minute)
			web.wantPortsOn(web.shownBalancer(), 80, 81)
			w.wantUntouched(old)
		})
	}
}

func TestOldListenerFollowsItsNodePort(t *testing.T) {
	w := start(t)
	web, old := movedIntoGroup(w)
	web.edit(fixtures.NodePorts(31999))
	web.wantPortsOn(old, 80)
}

func TestFounderThatHasMovedOutGivesNoMoreSettings(t *testing.T) {
	w := start(t)
	web := w.member("a", 80)
	stays := w.member("b", 22)
	old := web.moveTo(unshared)
	stays.edit(fixtures.Annotations("balancer-type", "lb21"))
	equal(t, "type", stays.balancer().Type, "lb21")
	web.wantPortsOn(old, 80)
}

func TestEachMoveHasItsOwnHour(t *testing.T) {
	w := start(t)
	w.member("b", 23, sharing("other"))
	web, first := movedIntoGroup(w)
	w.wait(30 * time.Minute)
	second := web.moveTo(sharing("other"))
	web.wantPortsOn(first, 80)
	w.wait(30 * time.Minute)
	w.wantBalancers(2)
	web.wantPortsOn(second, 80)

	third := web.moveTo(sharing("edge"))
	w.wait(30 * time.Minute)
	web.wantReadyAt(second, 80)
	web.wantPortsOn(third, 80)
}

func TestHourOfTheOldAddressOutlasts(t *testing.T) {
	t.Parallel()
	for name, disturb := range map[string]func(*service){
		"robotlb/ignore": func(s *service) {
			s.edit(fixtures.Annotations("ignore", "true"))
			s.edit(fixtures.WithoutAnnotations("ignore"))
		},
		"another controller's address": func(s *service) { s.editStatus(fixtures.Ingress("192.0.2.7")) },
		"an emptied status":            func(s *service) { s.editStatus(func(s *corev1.Service) { s.Status = corev1.ServiceStatus{} }) },
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			web, old := movedIntoGroup(w)
			shared := web.shownBalancer()
			disturb(web)
			w.wait(2 * resync)
			web.wantReadyAt(shared, 80)
			web.wantPortsOn(old, 80)
		})
	}
}

func TestPauseKeepsTheOldAddressBeyondItsHour(t *testing.T) {
	w := start(t)
	stays, web := w.member("a", 22), w.member("web", 80)
	old := web.moveTo(unshared)
	stays.edit(fixtures.Annotations("paused", "true"))
	web.wantReady()
	w.wait(time.Hour)
	web.wantCondition(notice.Paused, "Service a")
	web.wantPortsOn(old, 80)
	stays.edit(fixtures.WithoutAnnotations("paused"))
	web.wantReady()
	web.wantPortsOn(old)
}

func TestAddressFromHCCMWorksForAnHourAfterAMove(t *testing.T) {
	w, db := takenOver(t, hccmclusters.RobotPrivate, "postgres")
	own := db.balancer()
	w.member("a", 80, fixtures.Class("robotlb"), fixtures.Annotations("lb-network", idText(own.Network), "lb-public-interface", "false"))
	old := db.moveTo(sharing("edge"), withoutHCCM("private-ipv4"))
	w.wait(50 * time.Minute)
	db.wantPortsOn(old, 5432)
	w.wait(10 * time.Minute)
	db.wantPortsOn(old)
	db.wantReady()
}
