package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// violation is a request that the rule of newLimitedWorld denies, and what the denial has to name.
type violation struct {
	name string
	asks []fixtures.ServiceOption
	says []string
}

// newLimitedWorld returns a world whose project has one allowed thing and one other of each kind, and every way to ask for the other.
func newLimitedWorld(t *testing.T, settings ...string) (*world, []violation) {
	t.Helper()
	w := newTenantWorld(t, "types: [lb11]", "locations: [hel1]", "networks: ["+network+"]", "certificates: [ours]",
		`certificateDomains: ["*.apps.example.com"]`, "primaryIPs: [our-ip]", "retain: false")
	w.sim.AddDNSZone("example.com")
	w.uploadCertificate("ours")
	w.addPrimaryIP(hetznersim.PrimaryIP{Name: "our-ip", Labels: openToServices})
	certificate := idText(w.uploadCertificate("theirs"))
	ip := w.addPrimaryIP(hetznersim.PrimaryIP{Name: "their-ip", Labels: openToServices})
	other, err := w.sim.AddNetwork(hetznersim.RobotNetwork("management"))
	w.must(err)
	w.startWithPolicy(append(settings, openPool)...)

	set := func(pairs ...string) []fixtures.ServiceOption { return edits(fixtures.Annotations(pairs...)) }
	return w, []violation{
		{"type", set("balancer-type", "lb31"), []string{`"lb31"`, "Allowed types: lb11"}},
		{"type-in-capitals", set("Balancer-Type", "LB31"), []string{`"lb31"`, "Allowed types: lb11"}},
		{"network", set("lb-network", "management"), []string{`"management"`, "Allowed networks: " + network}},
		{"network-by-id", set("lb-network", idText(other.ID)), []string{idText(other.ID), "Allowed networks: " + network}},
		{"network-that-is-not-there", set("lb-network", "guess"), []string{`"guess"`, "Allowed networks: " + network}},
		{"certificate", set("lb-protocol", "https", "lb-certificates", "ours,theirs"), []string{`"theirs"`, "Allowed certificates: ours"}},
		{"certificate-per-port", set("lb-protocol.443", "https", "lb-certificates.443", certificate), []string{certificate, "Allowed certificates: ours"}},
		{"wildcard", edits(managedFor("*.example.com")), []string{`"*.example.com"`, "Allowed domains: *.apps.example.com"}},
		{"protection", set("lb-delete-protection", "true"), []string{"kept after its Service", "Allowed: delete"}},
		{"retain", set("deletion-policy", "Retain"), []string{"kept after its Service", "Allowed: delete"}},
		{"location", set("lb-location", "fsn1"), []string{`"fsn1"`, "Allowed locations: hel1"}},
		{"zone", set("lb-network-zone", "eu-central"), []string{`"eu-central"`, "Allowed locations: hel1"}},
		{"primary-ip", set("lb-primary-ip", idText(ip.ID)), []string{idText(ip.ID), "Allowed Primary IPs: our-ip"}},
		{"primary-ip-field", edits(askingFor(ip)), []string{ip.Addr.String(), "Allowed Primary IPs: our-ip"}},
	}
}

func (w *world) wantEachDenied(violations []violation) {
	w.t.Helper()
	w.wantNoWrites(func() {
		for _, v := range violations {
			denied := w.create(v.name, append(v.asks, fixtures.Ports(443))...)
			denied.wantDenied(v.says...)
			denied.wantIngress()
		}
	})
}

func TestPolicyDeniesANewServiceHoweverItAsks(t *testing.T) {
	w, violations := newLimitedWorld(t)
	w.wantEachDenied(violations)

	allowed := w.create("allowed", fixtures.Ports(443, 8443), managedFor("shop.apps.example.com"),
		fixtures.Annotations("lb-network", idText(w.networkID), "lb-primary-ip", "our-ip", "lb-protocol.8443", "https", "lb-certificates.8443", "ours"))
	w.wait(issuedAndSeen)
	allowed.wantServed(private(1, 2))
	allowed.wantListeners(443, 8443)

	w.create("no-rule", fixtures.Namespace(w.addNamespace()), fixtures.Annotations("balancer-type", "lb31", "lb-location", "fsn1")).wantReady()
}

func TestPolicyDeniesHCCMsAnnotationsToo(t *testing.T) {
	w, _ := newLimitedWorld(t, "ROBOTLB_REPLACE_HCCM=true", "HCLOUD_LOAD_BALANCERS_LOCATION=hel1")
	w.wantEachDenied([]violation{
		{"type", edits(hccm("type", "lb31")), []string{`"lb31"`}},
		{"location", edits(hccm("location", "fsn1")), []string{`"fsn1"`}},
		{"certificate", edits(hccm("protocol", "https", "http-certificates", "theirs")), []string{`"theirs"`}},
		{"domain", edits(hccm("protocol", "https", "certificate-type", "managed", "http-managed-certificate-domains", "*.example.com")), []string{`"*.example.com"`}},
	})
}

func TestPolicyDeniesAnEditAndKeepsTheBalancerWorking(t *testing.T) {
	w, violations := newLimitedWorld(t)
	web := w.create("web", fixtures.Ports(443))
	was := web.balancer()
	// The others ask for what is chosen when a balancer is created.
	for _, v := range violations[:10] {
		w.wantNoWrites(func() { web.edit(v.asks...) })
		web.wantDenied(v.says...)
		web.wantIngress(was.IPv4.Addr.String())
		web.edit(func(s *corev1.Service) { s.Annotations = nil })
		web.wantReady()
	}
	web.edit(violations[0].asks...)
	w.addNode(3)
	web.wantTargets(public(1, 2, 3))
	equal(t, "type", web.balancer().Type, "lb11")
}

func TestPolicyIsTheCeilingOfAuto(t *testing.T) {
	w := startWithRule(t, "types: [lb11, lb21]")
	web := w.create("web", fixtures.Annotations("balancer-type", "auto"), fixtures.Ports(upTo(6)...))
	equal(t, "type for 6 ports", web.balancer().Type, "lb21")
	web.edit(fixtures.Ports(upTo(16)...))
	equal(t, "type for 16 ports", web.balancer().Type, "lb21")
	web.wantCondition(notice.TooManyPorts, "allows these types: lb11, lb21")
}

func TestPolicyKeepsANamespacePrivate(t *testing.T) {
	w := startWithRule(t, `defaults: {lb-public-interface: "false", lb-network: `+network+"}", "public: false")
	w.atEveryStep("no balancer is public", func(b hetznersim.Balancer) bool { return b.PrivateOnly })
	w.create("asks", fixtures.Annotations("lb-public-interface", "true")).wantDenied("a public balancer")

	web := w.create("web")
	web.wantReady()
	web.wantIngress(web.balancer().PrivateIP.String())
	web.edit(fixtures.Annotations("lb-public-interface", "true"))
	web.wantDenied("a public balancer")
	web.wantIngress(web.balancer().PrivateIP.String())
	web.wantTargets(private(1, 2))
}

func TestPolicyShowsATenantNothingOfOthers(t *testing.T) {
	w := startWithRule(t, "public: true")
	other := w.addNamespace()
	theirs := w.create("payments", fixtures.Namespace(other), fixtures.Annotations("balancer", "front", "lb-network", network, "lb-private-ip", "10.0.0.9")).balancer()
	gone := w.create("gone", fixtures.Namespace(other))
	orphan, nodePort := gone.balancer(), int32(gone.nodePort(80))
	w.together(gone.vanish)

	name := w.create("name", fixtures.Annotations("balancer", "front"))
	name.wantFailure(notice.BalancerConflict, `"front" is taken`, "robotlb/shared-balancer")
	address := w.create("address", fixtures.Annotations("lb-network", network, "lb-private-ip", "10.0.0.9"))
	address.wantFailure(notice.NetworkUnusable, "taken")
	port := w.create("port", fixtures.NodePorts(nodePort))
	port.wantEvent(notice.OrphanListenerClosed)
	for _, tenant := range []*service{name, address, port} {
		tenant.wantUnsaid(other, "payments", idText(theirs.ID), theirs.IPv4.Addr.String(), idText(orphan.ID), orphan.IPv4.Addr.String())
	}
}
