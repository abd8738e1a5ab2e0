package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/testing/hetznersim"
)

// closedPort is a port on which no machine answers.
const closedPort = "8080"

func behind(wall firewall) func(*world) { return func(w *world) { w.firewall = wall } }

func atOnce(w *world) { w.pause = 0 }

// handedOverFrom starts with a balancer that forwards its ports to other nodePorts of other machines.
func handedOverFrom(machines int, ports ...int32) func(*world) {
	return func(w *world) {
		var b hetznersim.Balancer
		for i := range machines {
			_, ip := robotIPs(firstForeignRobot + i)
			b.Targets = append(b.Targets, hetznersim.Target{IP: addr(ip)})
		}
		for _, port := range servicePorts(foreignNodePorts, ports...) {
			b.Services = append(b.Services, hetznersim.Service{Protocol: hetznersim.TCP, ListenPort: int(port.Port), DestinationPort: int(port.NodePort)})
		}
		w.service.Spec.Ports = servicePorts(30000, ports...)
		w.seed(handedOver, b)
	}
}

func TestExamplesOfHealthAndAvailability(t *testing.T) {
	type edits = []func(*world)
	var (
		inMain, one   = set("lb-network", "main"), on(robots(0, 1))
		graceful      = all(local, set("graceful", "true"))
		abrupt        = all(local, set("graceful", "false"))
		heldPrivate   = all(inMain, behind(blocksPrivate))
		heldHandOver  = all(one, handedOverFrom(1, 443), behind(blocksPublic))
		fullHandOver  = all(one, handedOverFrom(1, portNumbers[:5]...))
		servers       = on([]*corev1.Node{cloudNode(9101), cloudNode(9102)})
		newNodePorts  = func(w *world) { w.service.Spec.Ports = servicePorts(31000, 443) }
		manyOnStandby = all(graceful, on(robots(0, 30), "balancer-type", "auto"), are(noPod, 0, 1, 2, 3, 4))
	)
	for name, c := range map[string]struct {
		edits edits
		// steps are those of the last edit, without the adoption.
		steps []string
		// held are words of the warning, if the change is held.
		held string
	}{
		"a NotReady node is not added":       {edits{one, all(on(robots(0, 2)), are(notReady, 1))}, nil, ""},
		"a target that is NotReady stays":    {edits{set(), are(notReady|down, 1)}, nil, ""},
		"a node that is out of service goes": {edits{set(), are(outOfService, 1)}, []string{"remove target 100.64.0.3"}, ""},
		"a NotReady node gets its new address only when it is Ready": {
			edits{set(), all(inMain, are(notReady, 1)), are(0, 1)}, []string{"add target 10.1.0.3"}, "",
		},
		"the only Pod moves": {
			edits{all(abrupt, are(noPod, 1)), all(are(0, 1), are(noPod, 0), atOnce)}, []string{"add target 100.64.0.3", "remove target 100.64.0.2"}, "",
		},
		"a graceful rollout":             {edits{all(graceful, are(noPod, 1)), all(are(0, 1), are(noPod, 0))}, nil, ""},
		"a node without a Pod joins":     {edits{graceful, all(on(robots(0, 3)), are(noPod, 2))}, nil, ""},
		"auto does not grow for standby": {edits{manyOnStandby, all(are(0, 0), are(noPod, 5))}, []string{"remove target 100.64.0.7", "add target 100.64.0.2"}, ""},
		"graceful is turned off":         {edits{all(graceful, are(noPod, 1)), set("graceful", "false")}, []string{"remove target 100.64.0.3", "add listener 65535", "change listener 443", "remove listener 65535"}, ""},
		"graceful breaks while on":       {edits{all(graceful, are(noPod, 1)), set("graceful", invalid)}, nil, ""},
		"graceful breaks while off":      {edits{abrupt, all(set("graceful", invalid), are(noPod, 1))}, []string{"remove target 100.64.0.3"}, ""},

		"private addresses are blocked": {edits{one, heldPrivate}, []string{"add network 9001", "add target 10.1.0.2"}, "TCP port 30443 of the nodes from 10.0.0.2"},
		"the firewall opens":            {edits{one, heldPrivate, behind(open)}, []string{"remove target 100.64.0.2"}, ""},
		"the held change is undone":     {edits{one, heldPrivate, set("lb-network", "")}, []string{"remove target 10.1.0.2", "remove network 9001"}, ""},
		"a node joins meanwhile":        {edits{one, heldPrivate, on(robots(0, 2))}, []string{"add target 10.1.0.3", "add target 100.64.0.3"}, "10.1.0.2, 10.1.0.3"},
		"a Pod goes meanwhile":          {edits{abrupt, heldPrivate, all(are(noPod, 1), atOnce)}, []string{"remove target 100.64.0.3", "remove target 10.1.0.3"}, "10.1.0.2"},
		"the only Pod moves meanwhile": {edits{all(abrupt, are(noPod, 1)), heldPrivate, all(are(0, 1), are(noPod, 0), atOnce)}, []string{
			"add target 10.1.0.3", "add target 100.64.0.3", "remove target 100.64.0.2", "remove target 10.1.0.2",
		}, "10.1.0.3"},
		"the only Pod moves to a node on standby meanwhile": {edits{graceful, all(are(noPod, 0), heldPrivate), all(are(0, 0), are(outOfService, 1), atOnce)}, []string{
			"add target 10.1.0.2", "remove target 100.64.0.3", "remove target 10.1.0.3",
		}, "10.1.0.2"},
		"a full balancer tries one node":  {edits{on(robots(0, 25)), heldPrivate}, []string{"add network 9001", "remove target 100.64.0.2", "add target 10.1.0.2"}, "10.1.0.2"},
		"one server is tried":             {edits{servers, heldPrivate}, []string{"add network 9001", "remove target server 9101", "add target server 9101 (private)"}, "server 9101"},
		"the detour of a move is blocked": {edits{all(one, inMain), all(set("lb-network", "twin"), behind(blocksPublic))}, []string{"add target 100.64.0.2"}, "100.64.0.2"},
		"the same with leave to interrupt": {edits{all(one, inMain), all(set("lb-network", "twin", "allow-interruption", "true"), behind(blocksPublic))}, []string{
			"add target 100.64.0.2", "remove target 10.1.0.2", "remove network 9001", "add network 9002", "add target 10.1.0.2", "remove target 100.64.0.2",
		}, ""},
		"a new nodePort does not end the wait for a new node": {
			edits{one, all(on(robots(1, 1)), are(down, 1), newNodePorts, atOnce)}, []string{"add target 100.64.0.3", "change listener 443"}, "100.64.0.3",
		},

		"a hand-over behind a firewall": {edits{heldHandOver}, []string{"add target 100.64.0.2", "add listener 65535"}, "TCP port 30443"},
		"its firewall opens": {
			edits{heldHandOver, behind(open)}, []string{"change listener 443", "remove target 100.64.0.202", "remove listener 65535", "change listener 443"}, "",
		},
		"its nodePorts change": {edits{heldHandOver, newNodePorts}, []string{"change listener 65535"}, "TCP port 31443"},
		"its PROXY protocol changes": {
			edits{heldHandOver, set("lb-proxy-mode", "true")}, []string{"remove listener 65535", "add listener 65535"}, "TCP port 30443",
		},
		"a hand-over whose own check fails": {
			edits{all(one, handedOverFrom(1, 443), set("lb-check-port", closedPort))}, []string{"add target 100.64.0.2", "add listener 65535"}, "TCP port " + closedPort,
		},
		"a hand-over tests each port": {edits{all(one, handedOverFrom(1, 443, 80), behind(blocksPublic))}, []string{"add target 100.64.0.2", "add listener 65535", "add listener 65534"}, "TCP port"},
		"as far as there is room": {
			edits{all(one, handedOverFrom(1, portNumbers[:4]...), behind(blocksPublic))}, []string{"add target 100.64.0.2", "add listener 65535"}, "TCP port",
		},
		"a hand-over without a free listener":     {edits{fullHandOver}, []string{"add target 100.64.0.2"}, "no free listener"},
		"a hand-over with a broken node selector": {edits{heldHandOver, set("node-selector", invalid)}, nil, "none of the Service's nodes"},
	} {
		t.Run(name, func(t *testing.T) {
			_, r := servedAfter(t, c.edits...)
			steps := slices.DeleteFunc(r.steps, func(step string) bool { return strings.HasPrefix(step, "adopt") || step == "change algorithm" })
			if diff := cmp.Diff(c.steps, steps); diff != "" || r.last.Problem != nil {
				t.Errorf("problem %v, steps (-want +got):\n%s", r.last.Problem, diff)
			}
			says := slices.ContainsFunc(r.last.Warnings, func(n notice.Notice) bool {
				return n.Reason == notice.ChangeHeldBack && strings.Contains(n.Message, c.held)
			})
			if isHeld := c.held != ""; says != isHeld || (r.last.Awaits == plan.FailingChecks) != isHeld {
				t.Errorf("got the wait %d and the warnings %v, want %q", r.last.Awaits, r.last.Warnings, c.held)
			}
		})
	}
}

func TestAFullBalancerMovesItsListenersBeforeItLosesMoreOldTargets(t *testing.T) {
	_, r := servedAfter(t, all(on(robots(0, 25)), handedOverFrom(25, 443)))
	before := r.steps[:slices.Index(r.steps, "change listener 443")]
	if removals := slices.DeleteFunc(before, func(step string) bool { return !strings.HasPrefix(step, "remove target") }); len(removals) != 1 {
		t.Errorf("%q came first", removals)
	}
}

func TestAHandOverThatCannotBeTestedWaitsForLeaveToInterrupt(t *testing.T) {
	privateHandOver := all(on(robots(0, 1), "lb-public-interface", "true"), func(w *world) {
		ip, _ := robotIPs(firstForeignRobot)
		w.seed(handedOver, hetznersim.Balancer{
			PrivateOnly: true, Network: mainNetwork, Targets: []hetznersim.Target{{IP: addr(ip)}},
			Services: []hetznersim.Service{{Protocol: hetznersim.TCP, ListenPort: 443, DestinationPort: foreignNodePorts}},
		})
	})
	for allowed, nodePort := range map[string]int{"": foreignNodePorts, "true": 30443} {
		w, r := servedAfter(t, privateHandOver, set("allow-interruption", allowed))
		b, _ := w.Balancer(w.mine)
		if held := allowed == ""; b.Services[0].DestinationPort != nodePort || b.PrivateOnly != held || r.warns(notice.ChangeHeldBack) != held {
			t.Errorf("with %q: got %s, nodePort %d and %v", allowed, summary(b), b.Services[0].DestinationPort, r.last.Warnings)
		}
	}
}

func TestNoTargetOfTheOldKindComesBackForAPortThatNothingServes(t *testing.T) {
	twoPorts := func(w *world) { w.service.Spec.Ports = servicePorts(30000, 443, 80) }
	w, _ := servedAfter(t, all(twoPorts, set("lb-network", "main", "lb-check-port.80", closedPort)))
	w.must(nil, w.EditBalancer(w.mine, func(b *hetznersim.Balancer) {
		b.Targets = append(b.Targets, hetznersim.Target{Selector: legacySelector, UsePrivateIP: true}, hetznersim.Target{IP: addr("100.64.0.2")})
	}))
	all(behind(blocksPublic), set("lb-private-targets", "false"))(w)
	w.start()
	if r := w.settle(false); slices.Contains(r.steps, "add target 10.1.0.2") || slices.Contains(r.steps, "add target 10.1.0.3") {
		t.Errorf("got the steps %q", r.steps)
	}
}

// Hetzner shows the machine of a deleted node as healthy until its checks have failed.
func TestTheOnlyServerDoesNotRelyOnADeletedNodeToChangeItsAddress(t *testing.T) {
	server := cloudNode(9101)
	w, _ := servedAfter(t, on(append(robots(0, 1), server)))
	on([]*corev1.Node{server}, "lb-network", "main")(w)
	w.start()
	if r := w.settle(false); slices.Contains(r.steps, "remove target server 9101") || !r.warns(notice.ChangeHeldBack) {
		t.Errorf("got the steps %q and the warnings %v", r.steps, r.last.Warnings)
	}
}

func TestARestartRemovesNoOldTargetWhileAServerWaitsToChangeItsAddress(t *testing.T) {
	nodes := append(robots(0, 1), cloudNode(9101), cloudNode(9102))
	w, _ := servedAfter(t, all(local, on(nodes)), all(on(nodes, "lb-network", "main"), behind(blocksPrivate)))
	are(noPod, 0)(w)
	w.start()
	if r := w.settle(false); slices.Contains(r.steps, "remove target 100.64.0.2") || r.last.Awaits != plan.FailingChecks {
		t.Errorf("got the steps %q", r.steps)
	}
}
