package e2e

import (
	"fmt"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

const (
	viaVIP   = corev1.LoadBalancerIPModeVIP
	viaProxy = corev1.LoadBalancerIPModeProxy
)

func allAddresses(b hetznersim.Balancer) []string {
	return []string{b.IPv4.Addr.String(), b.IPv6.Addr.String(), b.PrivateIP.String()}
}

// The recorded Services are created afresh, so what HCCM made of them is the oracle.
func TestReplaceCreatesWhatHCCMCreated(t *testing.T) {
	t.Parallel()
	for _, name := range []hccmclusters.Name{hccmclusters.Defaults, hccmclusters.RobotPrivate} {
		t.Run(string(name), func(t *testing.T) {
			w := installRecording(t, loadRecording(t, name))
			recorded, statuses := map[*service]hetznersim.Balancer{}, map[*service]corev1.LoadBalancerStatus{}
			for _, s := range w.services {
				recorded[s], statuses[s] = s.hccmBalancer(), s.get().Status.LoadBalancer
				w.must(w.sim.DeleteBalancer(recorded[s].ID))
				s.edit(fixtures.Finalizers())
				s.editStatus(fixtures.Ingress())
			}
			w.replace()
			w.awaitNewTargets()
			for s, want := range recorded {
				got := s.balancer()
				s.wantReplaced()
				equal(t, "status.loadBalancer of "+s.key.Name, s.get().Status.LoadBalancer, readdressed(statuses[s], want, got))
				w.wantState("balancer of "+s.key.Name, withAllocationsOf(got, want))
			}
		})
	}
}

// readdressed returns a status with one balancer's addresses replaced by another's.
func readdressed(status corev1.LoadBalancerStatus, from, to hetznersim.Balancer) corev1.LoadBalancerStatus {
	replacements := map[string]string{}
	for i, address := range allAddresses(from) {
		replacements[address] = allAddresses(to)[i]
	}
	for i, entry := range status.Ingress {
		status.Ingress[i].IP = replacements[entry.IP]
	}
	return status
}

// withAllocationsOf returns b with all that Hetzner chooses for a new balancer taken from another.
func withAllocationsOf(other, b hetznersim.Balancer) hetznersim.Balancer {
	defaultPtr := func(b hetznersim.Balancer) string {
		o := b.IPv4.Addr.As4()
		return fmt.Sprintf("static.%d.%d.%d.%d.clients.your-server.de", o[3], o[2], o[1], o[0])
	}
	if b.IPv4.DNSPtr == defaultPtr(b) {
		b.IPv4.DNSPtr = defaultPtr(other)
	}
	b.ID, b.Created, b.PrivateIP = other.ID, other.Created, other.PrivateIP
	b.IPv4.Addr, b.IPv4.PrimaryIP = other.IPv4.Addr, other.IPv4.PrimaryIP
	b.IPv6.Addr, b.IPv6.PrimaryIP = other.IPv6.Addr, other.IPv6.PrimaryIP
	return b
}

func TestReplaceGivesANewServiceHCCMsDefaults(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults)
	w.replace()
	for name, c := range map[string]struct {
		service fixtures.ServiceOption
		mode    corev1.LoadBalancerIPMode
	}{
		"local":   {fixtures.Local, viaVIP},
		"http":    {hccm("protocol", "HTTP"), viaVIP},
		"proxied": {hccm("uses-proxyprotocol", "true"), viaProxy},
	} {
		s := w.create(name, c.service)
		s.wantReplaced()
		b := s.balancer()
		equal(t, "name", b.Name, s.hccmDefaultName())
		equal(t, "HCCM's label", b.Labels[hccmLabel], string(s.uid))
		equal(t, "algorithm", b.Algorithm, hetznersim.RoundRobin)
		s.wantAllTargets(serverTargets(false, vm0, vm1, vm2)...)
		s.wantIngress(allAddresses(b)...)
		s.wantIPModes(c.mode, c.mode, c.mode)
		s.wantNoWarnings()
		s.delete()
		w.wantBalancers(0)
	}
}

func TestReplaceTakesDefaultsFromHCCMsVariables(t *testing.T) {
	const prefix = "HCLOUD_LOAD_BALANCERS_"
	w := newRecordedWorld(t, hccmclusters.Defaults)
	w.replace(
		fmt.Sprint("HCLOUD_NETWORK=", hccmclusters.NetworkID), prefix+"LOCATION=nbg1", prefix+"TYPE=lb21", prefix+"ALGORITHM_TYPE=least_connections",
		prefix+"USE_PRIVATE_IP=true", prefix+"USES_PROXYPROTOCOL=true", prefix+"DISABLE_IPV6=true", prefix+"DISABLE_PRIVATE_INGRESS=true",
		prefix+"HEALTH_CHECK_INTERVAL=5s", prefix+"HEALTH_CHECK_TIMEOUT=4s", prefix+"HEALTH_CHECK_RETRIES=2",
	)
	settingsOf := func(s *service) string {
		b := s.balancer()
		return fmt.Sprintf("%s in %s, network %d, %s, PROXY %t, %s", b.Type, b.Location, b.Network, b.Algorithm, s.listener(80).ProxyProtocol, s.check(80))
	}

	web := w.create("web")
	equal(t, "from the variables", settingsOf(web), "lb21 in nbg1, network 77, least_connections, PROXY true, tcp nodePort every 5 s, timeout 4 s, 2 retries")
	web.wantAllTargets(serverTargets(true, vm0, vm1, vm2)...)
	web.wantIngress(web.address())
	web.wantIPModes(viaProxy)

	api := w.create("api", hccm(
		"location", "hel1", "type", "lb11", "algorithm-type", "round_robin", "use-private-ip", "false", "uses-proxyprotocol", "false",
		"ipv6-disabled", "false", "disable-private-ingress", "false", "health-check-interval", "9s",
	))
	equal(t, "from the annotations", settingsOf(api), "lb11 in hel1, network 77, round_robin, PROXY false, tcp nodePort every 9 s, timeout 4 s, 2 retries")
	api.wantAllTargets(serverTargets(false, vm0, vm1, vm2)...)
	api.wantIngress(allAddresses(api.balancer())...)
}

func TestReplacePlacesANewBalancerAsHCCMWould(t *testing.T) {
	const prefix = "HCLOUD_LOAD_BALANCERS_"
	w := newRecordedWorld(t, hccmclusters.Defaults)
	w.must(w.sim.AddSubnet(hccmclusters.NetworkID, hetznersim.Subnet{Range: netip.MustParsePrefix("10.0.8.0/24")}))
	w.replace(openPool, prefix+"LOCATION=nbg1", prefix+"DISABLE_PUBLIC_NETWORK=true", prefix+"USE_PRIVATE_IP=true", prefix+"PRIVATE_SUBNET_IP_RANGE=10.0.8.0/24")

	internal := w.create("internal", hccm("name", "inside", "network-zone", "eu-central"))
	b := internal.balancer()
	equal(t, "name, location and privacy", []any{b.Name, b.Location, b.PrivateOnly}, []any{"inside", "nbg1", true})
	wantWithin(t, b.PrivateIP, "10.0.8.0/24")
	internal.wantIngress(b.PrivateIP.String())

	own := w.addPrimaryIP(hetznersim.PrimaryIP{Name: "mail", Location: "nbg1", Labels: openToServices})
	mail := w.create("mail", hccm("disable-public-network", "false", "public-net-ipv4", idText(own.ID), "private-subnet-ip-range", "10.0.0.0/22"))
	equal(t, "address", mail.address(), own.Addr.String())
	wantWithin(t, mail.balancer().PrivateIP, "10.0.0.0/22")
}
