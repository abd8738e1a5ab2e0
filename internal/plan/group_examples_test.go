package plan_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/policy"
	"robotlb/internal/testing/hetznersim"
)

// groupExample is one history of a group, under the invariants of the property test.
type groupExample struct {
	*groupWorld
	*testing.T
}

func newGroupExample(t *testing.T) groupExample {
	return groupExample{newGroupWorld(newWorld(t, hetznersim.Switches{})), t}
}

// sync has the members take their turns in the given order.
func (e groupExample) sync(order ...string) {
	e.restart()
	e.converge(order...)
}

func (e groupExample) setAll(c connectivity) {
	for _, m := range e.members {
		c.set(m)
	}
}

func (e groupExample) wantPorts(want map[int]string) {
	e.Helper()
	got := map[int]string{}
	for _, listener := range e.shared().Services {
		got[listener.ListenPort] = nameBehind(listener.DestinationPort)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		e.Fatalf("ports (-want +got):\n%s", diff)
	}
}

func TestTheOldestWaitingMemberGetsAPort(t *testing.T) {
	e := newGroupExample(t)
	holder := e.join("a", 443)
	e.join("b", 443)
	e.join("c", 443)
	e.sync("c", "b", "a")
	e.wantPorts(map[int]string{443: "a"})
	holder.delete()
	e.sync("a", "c", "b")
	e.wantPorts(map[int]string{443: "b"})
}

func TestAMemberDoesNotReserveTheRedirectOfAPortThatItLacks(t *testing.T) {
	e := newGroupExample(t)
	e.join("a", 443)
	e.join("b", 443).annotate("lb-protocol", "https", "lb-certificates", "uploaded-0", "lb-redirect-http", "true")
	e.sync()
	e.join("c", 80)
	e.sync()
	e.wantPorts(map[int]string{443: "a", 80: "c"})
}

func TestNoCertificateIsOrderedForAPortWithoutRoom(t *testing.T) {
	e := newGroupExample(t)
	e.join("a", portNumbers[1:5]...)
	e.sync()
	late := e.join("b", 1003, 1004)
	late.annotate("lb-protocol.1004", "https", "lb-certificate-domains.1004", "a.example.com")
	e.sync()
	if !late.warns(notice.TooManyPorts) || len(e.managedCertificates()) > 0 {
		t.Errorf("warnings %v, certificates %v", late.last.Warnings, e.managedCertificates())
	}
	late.annotate("balancer-type", "auto")
	e.sync()
	if b := e.shared(); b.Type != "lb21" || len(listenersOf("b", b)) != 2 {
		t.Errorf("with auto: %s", summary(b))
	}
}

func TestTheSourceCountsForTheTargetsEvenWithoutAPort(t *testing.T) {
	e := newGroupExample(t)
	source := e.join("a", 443)
	e.join("b", 80).annotate("node-selector", "pool=0")
	e.sync()
	source.setPorts(80)
	e.sync()
	e.wantPorts(map[int]string{80: "b"})
}

func TestAGroupMovesToAnotherNetworkAfterItsFounderHasLeft(t *testing.T) {
	for privateTargets, wantPrivate := range map[string]bool{"": true, "false": false} {
		e := newGroupExample(t)
		founder := e.join("a", 443)
		e.join("b", 80)
		e.setAll(connectivity{"main"})
		founder.annotate("lb-private-targets", privateTargets)
		e.sync()
		founder.delete()
		e.sync()
		e.setAll(connectivity{"twin"})
		e.sync()
		isWrong := func(target hetznersim.Target) bool { return balancer.Target(target).Private() != wantPrivate }
		if b := e.shared(); b.Network != sameRangeNetwork || slices.ContainsFunc(b.Targets, isWrong) {
			t.Errorf("with lb-private-targets %q on the founder: %s", privateTargets, summary(b))
		}
	}
}

func TestANewMemberIsNotServedInTheNetworkOfOneThatVanished(t *testing.T) {
	e := newGroupExample(t)
	gone := e.join("a", 443)
	e.setAll(connectivity{"main", "false"})
	e.sync()
	e.remove(gone)
	e.join("b", 80)
	e.setAll(connectivity{"twin", "false"})
	e.sync()
	e.wantPorts(map[int]string{80: "b"})
}

func TestAnotherMemberDoesNotMakeAStalePortPublic(t *testing.T) {
	e := newGroupExample(t)
	source := e.join("a", 443)
	e.join("b", 80)
	e.setAll(connectivity{"main", "false"})
	e.sync()
	e.setAll(connectivity{"main", "true"})
	source.setPorts(8443)
	e.sync("b", "a")
	if e.wantPorts(map[int]string{80: "b", 8443: "a"}); e.shared().PrivateOnly {
		t.Errorf("the balancer is still private")
	}
}

func TestSourceRangesAreRefusedUntilTheBalancerIsPrivate(t *testing.T) {
	e := newGroupExample(t)
	source := e.join("a", 443)
	e.sync()
	connectivity{"main", "false"}.set(source)
	late := e.join("b", 80)
	late.Spec.LoadBalancerSourceRanges = []string{wideRange}
	e.restart()
	if e.step(late) || notice.From(late.problem()).Reason != notice.SourceRangesUnsupported {
		t.Fatalf("steps %q, problem %v", keys(late.last.Steps), late.problem())
	}
	e.converge()
	e.wantPorts(map[int]string{443: "a", 80: "b"})
}

func TestAMemberWithABrokenSelectorKeepsItsNodesThroughAMove(t *testing.T) {
	e := newGroupExample(t)
	broken := e.join("a", 443)
	e.join("b", 80).annotate("node-selector", "pool=0")
	e.sync()
	broken.annotate("node-selector", invalid)
	e.setAll(connectivity{"main"})
	e.sync("b", "a")
	if b := e.shared(); b.Network != mainNetwork || len(b.Targets) != len(e.nodes) {
		t.Errorf("got %s", summary(b))
	}
}

func TestABalancerIsRetainedForAMemberThatHasLeft(t *testing.T) {
	for _, wish := range [][]string{{"deletion-policy", "retain"}, {"lb-delete-protection", "true"}} {
		e := newGroupExample(t)
		source, other := e.join("a", 443), e.join("b", 80)
		other.annotate(wish...)
		e.everRetained = true
		e.sync()
		address := e.shared().IPv4.Addr
		other.delete()
		source.delete()
		e.sync("b", "a")
		e.join("c", 8443)
		e.sync()
		if e.wantPorts(map[int]string{8443: "c"}); e.shared().IPv4.Addr != address {
			t.Errorf("with %v the address went from %s to %s", wish, address, e.shared().IPv4.Addr)
		}
	}
}

func TestAMemberHearsOfASettingThatAnHeirHasOnlyByDefault(t *testing.T) {
	e := newGroupExample(t)
	founder := e.join("a", 443)
	founder.annotate("lb-algorithm", "round-robin")
	e.join("b", 80)
	other := e.join("c", 8443)
	other.annotate("lb-algorithm", "least-connections")
	e.sync()
	founder.delete()
	e.sync()
	if !other.warns(notice.SharedSettingIgnored) || e.shared().Algorithm != "round_robin" {
		t.Errorf("algorithm %s, warnings %v", e.shared().Algorithm, other.last.Warnings)
	}
}

func TestASoleMemberLeavesItsGroupInPlace(t *testing.T) {
	e := newGroupExample(t)
	m := e.join("a", 443)
	e.sync()
	m.annotate("shared-balancer", "")
	e.sync()
	labels := balancer.Labels(e.shared().Labels)
	if e.wantPorts(map[int]string{443: "a"}); labels[owner.LabelServiceUID] != string(m.UID) || labels.Has(owner.LabelShared) || len(owner.MembershipIn(labels).Members()) > 0 {
		t.Errorf("got the labels %v", labels)
	}
}

func TestAnEarlierHandOverDoesNotExposeAPrivateMember(t *testing.T) {
	e := newGroupExample(t)
	e.join("a", 443)
	earlier := e.join("b", 80)
	e.sync()
	e.must(nil, e.EditBalancer(e.mine, func(b *hetznersim.Balancer) { b.Labels[owner.LabelHandOver] = "1" }))
	e.remove(earlier)
	connectivity{"main", "false"}.set(e.join("b", 80))
	e.sync("a", "b")
	e.wantPorts(map[int]string{443: "a"})
}

func TestOnlyTheSourceHearsThatItsRuleDeniesTheNetwork(t *testing.T) {
	e := newGroupExample(t)
	e.clusterWide = true
	source, other := e.join("a", 443), e.join("b", 80)
	connectivity{"main"}.set(source)
	e.sync()
	e.networks = map[string]policy.Allowed{source.Namespace: {Limited: true, Items: []string{"twin"}}}
	e.sync()
	if !source.warns(notice.PolicyDenied) || other.warns(notice.PolicyDenied) {
		t.Errorf("the source is told %v, and the other member %v", source.last.Warnings, other.last.Warnings)
	}
}

func TestATestLeavesTheLastListenerToAMemberThatHasYetToOpenItsPort(t *testing.T) {
	e := newGroupExample(t)
	tester := e.join("a", portNumbers[1:5]...)
	e.sync()
	late := e.join("b", 1005)
	tester.annotate("lb-check-path", "/ready")
	e.restart()
	if e.step(late); e.shared().Labels["robotlb/port-1005"] == "" {
		t.Fatalf("the first step left the labels %v", e.shared().Labels)
	}
	for e.step(tester) {
	}
	if b := e.shared(); len(b.Services) != 4 || !tester.warns(notice.ChangeHeldBack) {
		t.Errorf("got %s, with the warnings %v", summary(b), tester.last.Warnings)
	}

	late.delete()
	e.sync()
	if b := e.shared(); len(b.Services) != 4 || tester.warns(notice.ChangeHeldBack) || b.Services[0].HealthCheck.HTTP.Path != "/ready" {
		t.Errorf("once the port is given up: got %s, with the warnings %v", summary(b), tester.last.Warnings)
	}
}

func TestAnotherMemberAttachesAPrivateBalancerWhoseFounderCannot(t *testing.T) {
	for name, drop := range map[string]func(groupExample, *member){
		"deleted": func(_ groupExample, founder *member) { founder.delete() },
		"denied":  func(e groupExample, founder *member) { e.denied[founder.Namespace] = true },
	} {
		e := newGroupExample(t)
		e.clusterWide = true
		founder, private := e.join("a", 443), connectivity{"main", "false", "", "10.0.0.7"}
		e.join("b", 80)
		private.set(founder)
		private.set(e.join("c", 8443))
		e.restart()
		e.step(founder)
		drop(e, founder)
		if e.sync(); e.shared().Network != mainNetwork || !e.shared().PrivateOnly {
			t.Errorf("%s: got %s", name, summary(e.shared()))
		}
	}
}

// Hetzner shows a node that has lost a member's Pod as healthy until its checks have failed.
func TestTheServerWithAMembersOnlyPodStaysWhileThatMemberHasNoOtherNode(t *testing.T) {
	for _, actor := range []string{"a", "b"} {
		e := newGroupExample(t)
		server := cloudNode(9101)
		e.nodes = append(robots(0, 1), server)
		local := e.join("a", 443)
		local.setLocal("robot-0", server.Name)
		e.join("b", 80)
		e.sync()
		e.setAll(connectivity{"main"})
		e.restart()
		for e.step(local) && !slices.Contains(e.shared().Targets, hetznersim.Target{IP: addr("10.1.0.2")}) {
		}
		e.wait()

		local.setLocal(server.Name)
		e.restart()
		for e.step(e.member(actor)) {
		}
		if b := e.shared(); !slices.Contains(b.Targets, hetznersim.Target{Server: 9101}) || !e.member(actor).warns(notice.ChangeHeldBack) {
			t.Errorf("%s left %s, with the warnings %v", actor, summary(b), e.member(actor).last.Warnings)
		}
	}
}

func TestASourceWithoutAPortGivesItsSettingsInSpiteOfABrokenType(t *testing.T) {
	e := newGroupExample(t)
	source := e.join("a", 443)
	e.join("b", 80)
	e.sync()
	source.setPorts(80)
	e.sync()
	source.annotate("balancer-type", "lb99", "lb-algorithm", "round-robin")
	if e.sync(); e.shared().Algorithm != "round_robin" || notice.From(source.problem()).Reason != notice.UnknownType {
		t.Errorf("got the algorithm %s and the problem %v", e.shared().Algorithm, source.problem())
	}
}

func TestAServiceThatAnotherGroupRefusesLosesTheAddressOfTheOneThatItLeft(t *testing.T) {
	e := newGroupExample(t)
	e.join("a", 443)
	leaver := e.join("b", 80)
	e.sync()
	e.must(nil, e.EditBalancer(e.mine, func(b *hetznersim.Balancer) {
		b.Services = listenersOf("a", *b)
		delete(b.Labels, "robotlb/port-80")
	}))
	leaver.annotate("shared-balancer", "core")
	leaver.Spec.LoadBalancerSourceRanges = []string{narrowRange}
	e.restart()
	if e.step(leaver) || leaver.problem() == nil || len(leaver.Status.LoadBalancer.Ingress) > 0 {
		t.Errorf("got the problem %v and the addresses %v", leaver.problem(), leaver.Status.LoadBalancer.Ingress)
	}
}
