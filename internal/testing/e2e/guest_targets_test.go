package e2e

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

func TestAGuestIsToldWhenNoTargetCanServeIt(t *testing.T) {
	w, h := startWithHost(t, 2)
	web := h.guest("web", 443)
	w.wait(time.Minute)
	web.wantCondition(notice.NoTargets, "node-1", guestTargetsLabel)
	h.wantAdded(nil)

	h.label(guestTargetsLabel, "true")
	w.wait(resync + time.Minute)
	h.wantServed(web, 443)
	h.wantAdded(public(1, 2))

	h.label(guestTargetsLabel, "")
	w.wait(resync + time.Minute)
	h.wantAdded(nil)
	h.wantPorts(443)
}

func TestGuestTargetsFollowTheNodesAndSpareTheOwners(t *testing.T) {
	w, h := startWithHost(t, 3, 1)
	h.label(guestTargetsLabel, "true")
	web := h.guest("web", 443)
	w.addNode(4)
	h.wantAdded(public(2, 3, 4))

	// The control plane reboots, the owner's node goes, and node 2 has become part of the control plane.
	w.firewall(targetsAt([]string{controlPlane}))
	w.sim.SetHealth(h.owned.ID, hetznersim.IPTarget(public(2)[0]), hetznersim.Health{ListenPort: 6443, Status: hetznersim.Healthy})
	w.wait(resync)
	for _, n := range []int{1, 2, 3} {
		w.deleteNode(n)
	}
	w.wait(resync)
	h.wantAdded(public(2, 4))
	web.delete()
	web.wantGone()
	h.wantAdded(public(2))
}

func TestGuestTargetsGoWithTheLastGuest(t *testing.T) {
	w, h := startWithHost(t, 2)
	h.label(guestTargetsLabel, "true")
	first, second := h.guest("first", 80), h.guest("second", 443)
	w.addNode(3)
	first.delete()
	h.wantAdded(public(1, 2, 3))
	w.restart(namedProd)
	second.delete()
	h.wantAsItsOwnerMadeIt()
}

func TestARestoredGuestFindsItsListenerAndTargets(t *testing.T) {
	w, h := startWithHost(t, 2)
	h.label(guestTargetsLabel, "true")
	web := h.guest("web", 443)
	w.stop()
	web.vanish()
	web = h.guest("web", 443)
	w.start(namedProd)
	w.wait(time.Minute)
	h.wantServed(web, 443)
	web.delete()
	h.wantAsItsOwnerMadeIt()
}

// startWithSelector returns a world whose nodes 1 to 3 are cloud servers, which a host picks by their label.
func startWithSelector(t *testing.T) (*world, *host) {
	t.Helper()
	w := startWithChecks(t, 3, namedProd)
	for _, n := range upTo(3) {
		server, err := w.sim.AddServer(hetznersim.Server{Name: nodeName(n), Labels: map[string]string{"role": "agent"}, IPv4: netip.MustParseAddr(public(n)[0])})
		w.must(err)
		w.editNode(n, fixtures.ProviderID(fmt.Sprint("hcloud://", server.ID)))
	}
	b := handMade("api")
	b.Targets, b.Labels[guestClusterLabel] = []hetznersim.Target{{Selector: "role=agent"}}, "prod"
	return w, w.addHost(b)
}

func TestALocalGuestIsGracefulBehindALabelSelector(t *testing.T) {
	w, h := startWithSelector(t)
	web := h.guest("web", 80, fixtures.Local, fixtures.Annotations("lb-proxy-mode", "true"))
	web.runsOn(1)
	w.wait(2 * time.Minute)
	listener, _ := h.now().Service(80)
	equal(t, "checked port", listener.HealthCheck.Port, web.healthCheckNodePort())
	h.wantPorts(80)
	h.wantServed(web, 80)
	web.wantHealth(notice.TargetsHealthy)
	w.wantNoWrites(func() { web.rollTo(1, 2) })
}

func TestALocalGuestFallsBackBehindALabelSelector(t *testing.T) {
	w, h := startWithSelector(t)
	web := h.guest("web", 80, fixtures.Local)
	checked := web.healthCheckNodePort()
	w.firewall(func(_ hetznersim.Target, port int) bool { return port == checked })
	web.runsOn(1)
	w.wait(2 * time.Minute)
	listener, _ := h.now().Service(80)
	equal(t, "checked port", listener.HealthCheck.Port, web.nodePort(80))
	web.wantEvent(notice.HealthCheckFallback)
}

func TestABalancerFromHCCMBecomesAHostWithItsAddress(t *testing.T) {
	w, traefik := takenOver(t, hccmclusters.TerraformMade, "traefik")
	theirs := traefik.hccmBalancer()
	w.replace(namedProd)
	w.must(w.sim.EditBalancer(theirs.ID, func(b *hetznersim.Balancer) {
		b.Labels = map[string]string{guestClusterLabel: "prod", "robotlb/port-443": w.namespace + ".traefik"}
		b.Services = append(b.Services, hetznersim.Service{Protocol: hetznersim.TCP, ListenPort: 6443, DestinationPort: 6443})
	}))
	traefik.edit(fixtures.Annotations("guest-of", theirs.Name))
	w.wait(resync)
	traefik.wantCondition(notice.PortNotGranted, "port 80")
	equal(t, "address", traefik.ingress()[0], theirs.IPv4.Addr.String())
	now, _ := w.sim.Balancer(theirs.ID)
	was, _ := theirs.Service(443)
	equal(t, "listeners", now.Services, []hetznersim.Service{was, now.Services[1]})
	equal(t, "the owner's port", now.Services[1].ListenPort, 6443)
	equal(t, "targets", now.Targets, theirs.Targets)
}

func TestABalancerThatOneServiceHasWholeTakesNoGuests(t *testing.T) {
	w, traefik := takenOver(t, hccmclusters.TerraformMade, "traefik")
	theirs := traefik.hccmBalancer()
	w.replace(namedProd)
	w.must(w.sim.EditBalancer(theirs.ID, func(b *hetznersim.Balancer) {
		b.Labels = map[string]string{guestClusterLabel: "prod", "robotlb/port-22": w.namespace + ".git"}
	}))
	var git *service
	w.wantNoWrites(func() {
		git = w.create("git", fixtures.Annotations("guest-of", theirs.Name), fixtures.Ports(22))
		w.wait(2 * resync)
	})
	git.wantCondition(notice.SharingRefused, "all its ports")

	w.must(w.sim.EditBalancer(theirs.ID, func(b *hetznersim.Balancer) { b.Labels["robotlb/port-443"] = w.namespace + ".traefik" }))
	traefik.edit(fixtures.Annotations("guest-of", theirs.Name))
	w.wait(2 * resync)
	equal(t, "address", git.ingress()[0], theirs.IPv4.Addr.String())
}
