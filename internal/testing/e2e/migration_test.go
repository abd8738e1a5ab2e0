package e2e

import (
	"maps"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// leftByRust gives a Service the balancer and the status that the Rust robotlb would have left it with.
func (s *service) leftByRust(name string, labels map[string]string, targets []string) hetznersim.Balancer {
	s.t.Helper()
	nodePort := s.nodePort(80)
	b := hetznersim.Balancer{
		Name: name, Labels: labels, Algorithm: hetznersim.LeastConnections, Targets: ipTargets(targets),
		Services: []hetznersim.Service{{
			Protocol: hetznersim.TCP, ListenPort: 80, DestinationPort: nodePort,
			HealthCheck: hetznersim.HealthCheck{Protocol: hetznersim.TCP, Port: nodePort, Interval: 15, Timeout: 10, Retries: 3},
		}},
	}
	if len(targets) > 0 && b.Targets[0].Private() {
		b.Network = s.w.networkID
	}
	b = s.w.seed(b)
	s.edit(fixtures.Finalizers(finalizer))
	s.editStatus(fixtures.Ingress(b.IPv4.Addr.String()))
	return b
}

func TestBalancerOfTheNewestRustRobotlbGetsNothingButLabels(t *testing.T) {
	w := newWorld(t)
	web := w.create("web")
	was := web.leftByRust(web.defaultName(), map[string]string{ownerLabel: string(web.uid), "team": "x"}, private(1, 2))
	w.start(onNetwork)

	equal(t, "writes", operations(w.sim.Requests(hetznersim.Writes)), []hetznersim.Op{hetznersim.OpUpdateBalancer})
	now := web.balancer()
	maps.DeleteFunc(now.Labels, func(key, _ string) bool { return key != ownerLabel && strings.HasPrefix(key, "robotlb/") })
	equal(t, "balancer without our new labels", now, was)
	web.wantServed(private(1, 2))
	web.wantNoWarnings()
}

func TestRustsLabelAndNameSufficeWithoutTheStatus(t *testing.T) {
	w := newWorld(t)
	web, gone := w.create("web"), w.create("gone")
	was := web.leftByRust(web.defaultName(), map[string]string{ownerLabel: string(web.uid)}, public(1, 2))
	gone.leftByRust(gone.defaultName(), map[string]string{ownerLabel: string(gone.uid)}, public(1, 2))
	web.editStatus(fixtures.Ingress())
	web.edit(fixtures.Ports(443))
	gone.edit(fixtures.Ports(443), fixtures.Type(corev1.ServiceTypeNodePort))
	w.start()
	w.wait(time.Minute)

	web.wantSameBalancer(was)
	web.wantListeners(443)
	w.wantBalancers(1)
}

func TestUnlabelledBalancerIsAdoptedUnderEachRustNameIfItsAddressIsInTheStatus(t *testing.T) {
	w := newWorld(t)
	bare, namespaced, clustered := w.create("bare"), w.create("namespaced"), w.create("clustered")
	named := w.create("named", fixtures.Annotations("balancer", "custom name"))
	team := map[string]string{"team": "x"}
	// Older releases took only the nodes with a Pod, which may have been none.
	was := map[*service]hetznersim.Balancer{
		bare:       bare.leftByRust("bare", team, public(1)),
		namespaced: namespaced.leftByRust(namespaced.defaultName(), team, nil),
		clustered:  clustered.leftByRust("prod."+clustered.defaultName(), team, public(1, 2)),
		named:      named.leftByRust("custom name", team, public(2)),
	}
	w.start("ROBOTLB_CLUSTER_NAME=prod")

	for s, b := range was {
		s.wantSameBalancer(b)
		s.wantServed(public(1, 2))
		s.wantEvent(notice.BalancerAdopted, b.Name)
		equal(t, "another label", s.balancer().Labels["team"], "x")
	}
	w.wantBalancers(len(was))
}

func TestRustNameAndSharedTargetProveNothing(t *testing.T) {
	w := newWorld(t)
	bare, full := w.create("bare"), w.create("full")
	theirs := []hetznersim.Balancer{w.seed(handMade("bare")), w.seed(handMade(full.defaultName()))}
	w.start()

	bare.wantServed(public(1, 2))
	full.wantFailure(notice.BalancerConflict, "no robotlb labels", "robotlb adopt")
	bare.delete()
	full.delete()
	full.wantGone()
	for _, b := range theirs {
		w.wantUntouched(b)
	}
}

func TestAddressInTheStatusAloneProvesNothing(t *testing.T) {
	w := newWorld(t)
	web := w.create("web")
	theirs := web.leftByRust("api-server", nil, public(1))
	w.start()
	web.wantFailure(notice.BalancerConflict, "api-server", "robotlb adopt")
	web.delete()
	w.wantUntouched(theirs)
	w.wantBalancers(1)
}

func TestOldBalancerThatTwoNamespacesSharedGoesToOnlyOne(t *testing.T) {
	w := newWorld(t)
	first, second := w.create("web"), w.create("web", fixtures.Namespace(w.addNamespace()))
	shared := first.leftByRust("web", nil, public(1, 2))
	second.editStatus(fixtures.Ingress(shared.IPv4.Addr.String()))
	w.start()
	w.wait(resync)

	for _, s := range []*service{first, second} {
		s.wantServed(public(1, 2))
		s.wantListeners(80)
	}
	equal(t, "adoptions", first.times(notice.BalancerAdopted)+second.times(notice.BalancerAdopted), 1)
	w.wantBalancers(2)
}

func TestMigrationDoesNotEmptyTheBalancerOfAControlPlaneOnlyCluster(t *testing.T) {
	w := newWorld(t)
	w.editNode(1, fixtures.Label(exclusionLabel, ""))
	w.editNode(2, fixtures.Label(exclusionLabel, ""))
	web := w.create("web")
	web.leftByRust("web", nil, public(1, 2))
	w.start()
	web.wantTargets(public(1, 2))
	web.wantIngress(web.address())
	web.wantCondition(notice.NoTargets, exclusionLabel)
}

func TestServiceDeletedDuringTheMigrationTakesItsBalancerAlong(t *testing.T) {
	w := newWorld(t)
	newer, older := w.create("newer"), w.create("older")
	newer.leftByRust(newer.defaultName(), map[string]string{ownerLabel: string(newer.uid)}, public(1))
	older.leftByRust("older", nil, public(1))
	newer.delete()
	older.delete()
	w.start()
	newer.wantGone()
	older.wantGone()
	w.wantBalancers(0)
}

func TestServiceRestoredBeforeTheMigrationIsToldHowToKeepItsAddress(t *testing.T) {
	w := start(t)
	old := handMade("web." + w.namespace)
	old.Labels[ownerLabel] = "uid-before-the-restore"
	old = w.seed(old)
	web := w.create("web")
	web.wantFailure(notice.BalancerConflict, "uid-before-the-restore", "robotlb adopt "+web.key.String())
	w.wantUntouched(old)
	w.wantBalancers(1)
}
