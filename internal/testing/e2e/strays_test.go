package e2e

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

// freedPort is the nodePort to which the balancers of other clusters forward.
const freedPort = 29998

// database adds a Service that is not robotlb's, and must not be reached through any balancer.
func (w *world) database(nodePort int, options ...fixtures.ServiceOption) *service {
	w.t.Helper()
	return w.create("db", append(edits(fixtures.Type(corev1.ServiceTypeNodePort), fixtures.Ports(5432), fixtures.NodePorts(int32(nodePort))), options...)...)
}

// seedOfCluster adds the balancer that another cluster's robotlb made for a Service named web.
func (w *world) seedOfCluster(cluster string, network int64, targets []hetznersim.Target) hetznersim.Balancer {
	w.t.Helper()
	o := owner.Owner{Cluster: owner.Cluster{ID: cluster}, Namespace: w.namespace, Name: "web", UID: "uid-" + cluster}
	return w.seed(hetznersim.Balancer{
		Name: cluster, Labels: owner.Claimed(owner.Record{Owner: o}), Network: network, Targets: targets,
		Services: []hetznersim.Service{{Protocol: hetznersim.TCP, ListenPort: 80, DestinationPort: freedPort}},
	})
}

// plannedClosings returns what robotlb plan says in its JSON.
func (w *world) plannedClosings(arguments ...string) (found []string) {
	w.t.Helper()
	var report struct {
		Closings []struct {
			Balancer struct{ Name string }
			Port     int
			LeadsTo  string
		}
	}
	w.must(json.Unmarshal([]byte(w.command(append([]string{"plan", "-o", "json"}, arguments...)...)), &report))
	for _, c := range report.Closings {
		found = append(found, fmt.Sprintf("%s:%d -> %s", c.Balancer.Name, c.Port, c.LeadsTo))
	}
	return found
}

func becomesClusterIP(s *corev1.Service) {
	s.Spec.Type, s.Spec.ExternalTrafficPolicy, s.Spec.AllocateLoadBalancerNodePorts = corev1.ServiceTypeClusterIP, "", nil
}

func TestStrayOfAGroupThatOnlyADeniedServiceNames(t *testing.T) {
	w := newTenantWorld(t)
	outsider := w.addNamespace()
	w.writePolicy("rules:\n  - namespaces: [" + w.namespace + "]\n    sharedBalancers: [edge]\n  - namespaces: [" + outsider + "]\n    public: true\n")
	w.startWithPolicy()
	last := w.member("last", 80, sharing("cluster:edge"))
	shared, nodePort := last.balancer(), last.nodePort(80)
	w.member("denied", 81, sharing("cluster:edge"), fixtures.Namespace(outsider)).wantCondition(notice.PolicyDenied)
	last.edit(ignored)
	last.delete()

	db := w.database(nodePort, fixtures.Namespace(outsider))
	w.wantOpenPorts(shared)
	db.wantEvent(notice.OrphanListenerClosed)
	db.wantUnsaid(w.namespace, addressOf(shared))
	equal(t, "suggested deletions", w.suggestedDeletions(), []int64{shared.ID})
}

func TestStrayOfAnIgnoredServiceThatBecameClusterIP(t *testing.T) {
	w := start(t)
	web := w.create("web")
	b, nodePort := web.balancer(), web.nodePort(80)
	web.edit(ignored)
	web.edit(becomesClusterIP)
	equal(t, "suggested deletions", w.suggestedDeletions(), []int64{b.ID})
	equal(t, "orphans", w.metric("robotlb_orphaned_balancers"), 1)

	w.database(nodePort).wantEvent(notice.OrphanListenerClosed, web.key.String())
	w.wantOpenPorts(b)
	web.wantEvent(notice.OrphanListenerClosed, "port 80", "ignored")
}

func TestStrayOfAPausedServiceThatGaveUpAPort(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Ports(80, 443))
	b, nodePort := web.balancer(), web.nodePort(443)
	web.edit(paused, func(s *corev1.Service) { s.Spec.Ports = s.Spec.Ports[:1] })
	w.stop()
	db := w.database(nodePort, fixtures.Namespace(w.addNamespace()))
	want := []string{b.Name + ":443 -> " + db.key.String()}
	equal(t, "the plan", w.plannedClosings(), want)
	equal(t, "the plan of the holder's namespace", w.plannedClosings("-n", w.namespace), want)
	equal(t, "the plan of another namespace", w.plannedClosings("-n", "default"), nil)

	w.start()
	w.wantOpenPorts(b, 80)
	web.wantEvent(notice.OrphanListenerClosed, "port 443", "paused")
	web.wantUnsaid(db.key.Namespace)
	equal(t, "suggested deletions", w.suggestedDeletions(), nil)
	w.wantIdleCost()
}

func TestStrayOfAnEarlierClusterOnTheseNodes(t *testing.T) {
	w := newWorld(t)
	theirs, err := w.sim.AddNetwork(hetznersim.RobotNetwork("theirs"))
	w.must(err)
	outer, inner := w.seedOfCluster("outer", 0, ipTargets(public(1, 2))), w.seedOfCluster("inner", w.networkID, ipTargets(private(1, 2)))
	twin, apart := w.seedOfCluster("twin", theirs.ID, ipTargets(private(1, 2))), w.seedOfCluster("apart", 0, ipTargets(public(101)))
	db := w.database(freedPort)
	w.settings = []string{onNetwork}
	equal(t, "the plan", w.plannedClosings(), []string{"outer:80 -> " + db.key.String(), "inner:80 -> " + db.key.String()})
	equal(t, "suggested deletions", w.suggestedDeletions(), []int64{outer.ID, inner.ID})

	w.start(onNetwork)
	w.wait(time.Minute)
	w.wantOpenPorts(outer)
	w.wantOpenPorts(inner)
	w.wantUntouched(twin)
	w.wantUntouched(apart)
	db.wantEvent(notice.OrphanListenerClosed, "earlier cluster")
	atMost(t, "requests in an hour", len(w.requests(func() { w.wait(time.Hour) })), 10)
}

func TestStrayOfAnEarlierClusterOnceItsMachineJoins(t *testing.T) {
	w := newWorld(t)
	robot, cloud := w.seedOfCluster("robot", 0, ipTargets(public(3))), w.seedOfCluster("cloud", 0, []hetznersim.Target{{Server: w.addServer("vm", 4)}})
	w.database(freedPort)
	w.start()
	w.wantNoWrites(func() { w.wait(time.Minute) })
	w.addNode(3)
	w.wantOpenPorts(robot)
	w.wantUntouched(cloud)
	w.addAgent(4, "198.51.100.4")
	w.wantOpenPorts(cloud)
}

func TestStraysOfSwappedNodePortsAreMovedAndNotClosed(t *testing.T) {
	w := start(t)
	a, b := w.create("a"), w.create("b")
	first, second := int32(a.nodePort(80)), int32(b.nodePort(80))
	w.stop()
	a.edit(fixtures.NodePorts(freedPort))
	b.edit(fixtures.NodePorts(first))
	a.edit(fixtures.NodePorts(second))
	equal(t, "the plan", w.plannedClosings(), nil)
	w.start()
	w.wait(time.Minute)
	a.wantServed(public(1, 2))
	b.wantServed(public(1, 2))
	equal(t, "removals", w.sim.Count(onDeleteListener), 0)
}

func TestStrayOfAServiceWhoseSyncIsStuckIsClosedAndOpensAgain(t *testing.T) {
	w := start(t)
	web := w.create("web")
	b, nodePort := web.balancer(), web.nodePort(80)
	lift := w.answerWith(hetznersim.CodeInvalidInput, hetznersim.Ops(hetznersim.OpUpdateService))
	web.edit(fixtures.NodePorts(freedPort))
	w.database(nodePort)
	w.wait(35 * time.Second)
	equal(t, "removals", w.sim.Count(onDeleteListener), 1)
	web.wantEvent(notice.OrphanListenerClosed, "port 80")
	lift()
	w.wait(resync)
	web.wantReadyAt(b, 80)
	equal(t, "removals", w.sim.Count(onDeleteListener), 1)
}

func TestStrayIsNoListenerThatAHandOverHolds(t *testing.T) {
	w := startWithChecks(t, 2)
	old, heir := w.createRunning("old", []int{1}), w.createRunning("heir", []int{2})
	production, nodePort, blocked := old.balancer(), old.nodePort(80), heir.nodePort(80)
	w.must(w.sim.DeleteBalancer(heir.balancer().ID))
	w.firewall(func(_ hetznersim.Target, port int) bool { return port == blocked })
	w.handOver(production, heir)
	w.wait(2 * resync)
	heir.edit(paused)
	w.wait(2 * resync)
	equal(t, "nodePort while held", heir.listener(80).DestinationPort, nodePort)

	w.firewall(nil)
	heir.edit(resumed)
	w.wait(resync)
	heir.wantReadyAt(production, 80)
	heir.edit(paused, becomesClusterIP)
	w.database(blocked)
	w.wantOpenPorts(production)
}

func TestStrayOnAnotherToolsBalancerIsClosedOnlyWhileRobotlbManagesThat(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		edit     fixtures.ServiceOption
		removals int
	}{"paused": {paused, 1}, "ignored": {ignored, 0}} {
		t.Run(name, func(t *testing.T) {
			w, traefik := takenOver(t, hccmclusters.TerraformMade, "traefik")
			nodePort := w.sim.Balancers()[0].Services[0].DestinationPort
			traefik.edit(c.edit)
			traefik.edit(fixtures.Ports(8080), fixtures.NodePorts(freedPort))
			w.database(nodePort)
			w.wait(resync)
			equal(t, "removals", w.sim.Count(onDeleteListener), c.removals)
			equal(t, "suggested deletions", w.suggestedDeletions(), nil)
		})
	}
}

func TestStrayThatOnlyAStaleCacheShowsStaysOpen(t *testing.T) {
	w := newWorld(t)
	relay := w.newRelay()
	w.start(relay.setting)
	web, db := w.create("web"), w.database(freedPort)
	relay.withStaleServices(func() {
		db.edit(becomesClusterIP)
		web.edit(fixtures.NodePorts(freedPort))
		w.wait(3 * resync)
		equal(t, "nodePort", web.listener(80).DestinationPort, freedPort)
	})
	equal(t, "removals", w.sim.Count(onDeleteListener), 0)
}

func TestStrayOnASharedBalancerShowsNoTenantTheOther(t *testing.T) {
	w := newTenantWorld(t)
	second := w.addNamespace()
	w.writePolicy("rules:\n  - namespaces: [" + w.namespace + ", " + second + "]\n    sharedBalancers: [edge]\n")
	w.startWithPolicy()
	wide := sharing("cluster:edge")
	a, b := w.member("a", 80, wide), w.member("b", 81, wide, fixtures.Namespace(second))
	shared, nodePort := a.balancer(), int32(a.nodePort(80))
	a.edit(paused, fixtures.NodePorts(freedPort))
	b.edit(fixtures.NodePorts(nodePort))
	w.wait(time.Minute)
	w.wantOpenPorts(shared, 81)
	b.wantEvent(notice.OrphanListenerClosed, "port 80")
	b.wantUnsaid(w.namespace)
	a.wantEvent(notice.OrphanListenerClosed, "port 80")
	a.wantUnsaid(second)

	a.edit(resumed)
	w.wait(time.Minute)
	a.wantReadyAt(shared, 80)
	b.wantReadyAt(shared, 81)
}
