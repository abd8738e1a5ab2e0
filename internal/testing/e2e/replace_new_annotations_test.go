package e2e

import (
	"testing"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

// withAndWithoutTheSwitch runs a test among Robot and cloud nodes, where HCCM's variables ask for private targets.
func withAndWithoutTheSwitch(t *testing.T, test func(*testing.T, *recordedWorld)) {
	t.Parallel()
	for name, setting := range map[string]string{"with the switch": replaceHCCM, "without the switch": keepHCCM} {
		t.Run(name, func(t *testing.T) {
			w := newRecordedWorld(t, hccmclusters.RobotPrivate)
			w.replace(setting)
			test(t, w)
		})
	}
}

func TestPublicTargetsOnABalancerInANetwork(t *testing.T) {
	publicOnes := append(ipTargets(public(10, 11, 12)), serverTargets(false, vm0)...)
	privateOnes := append(ipTargets(addresses("10.0.16.%d", []int{10, 11, 12})), serverTargets(true, vm0)...)
	withAndWithoutTheSwitch(t, func(t *testing.T, w *recordedWorld) {
		web := w.create("web", fixtures.Annotations("lb-network", hccmclusters.NetworkName, "lb-private-targets", "false"))
		equal(t, "network", web.balancer().Network, hccmclusters.NetworkID)
		web.wantAllTargets(publicOnes...)
		web.wantEffects(web.balancer().ID, []balancerEdit{
			{"private", edits(fixtures.WithoutAnnotations("lb-private-targets")), func(b *hetznersim.Balancer) { b.Targets = privateOnes }},
			{"public again", edits(fixtures.Annotations("lb-private-targets", "false")), func(b *hetznersim.Balancer) { b.Targets = publicOnes }},
		}...)
		web.wantNoWarnings()
	})
}

func TestReverseDNSNameForEachFamily(t *testing.T) {
	names := func(ipv4, ipv6 string) func(*hetznersim.Balancer) {
		return func(b *hetznersim.Balancer) { b.IPv4.DNSPtr, b.IPv6.DNSPtr = ipv4, ipv6 }
	}
	const four, six, both = "four.example.com", "six.example.com", "both.example.com"
	withAndWithoutTheSwitch(t, func(_ *testing.T, w *recordedWorld) {
		web := w.create("web")
		web.wantEffects(web.balancer().ID, []balancerEdit{
			{"IPv4 alone", edits(fixtures.Annotations("lb-reverse-dns-ipv4", four)), names(four, "")},
			{"the name for both fills the gap", edits(fixtures.Annotations("lb-reverse-dns", both)), names(four, both)},
			{"one for each", edits(fixtures.Annotations("lb-reverse-dns-ipv6", six)), names(four, six)},
			{"IPv4 falls back", edits(fixtures.WithoutAnnotations("lb-reverse-dns-ipv4")), names(both, six)},
		}...)
	})
}
