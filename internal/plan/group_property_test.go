package plan_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"robotlb/internal/owner"
	"robotlb/internal/testing/hetznersim"
)

// TestPropertyOfGroups has Services join, change and leave one shared balancer, while their plans
// take turns step by step, and some steps fail.
func TestPropertyOfGroups(t *testing.T) {
	cases := []string{
		"created for several members", "founded in place", "closed the port of a vanished member", "deleted with the last member",
		"retained for a member that had left", "changed the address as all had asked", "gave up a node for want of slots", "injected failure",
		"step: plan.ChangeType", "step: plan.SetPublic", "step: plan.Detach", "step: plan.DeleteCertificate",
		"warning: PortTaken", "warning: TooManyPorts", "warning: TooManyTargets", "warning: SharedSettingIgnored",
		"problem: SharingRefused", "problem: PolicyDenied", "problem: SourceRangesUnsupported", "problem: InvalidAnnotation", "problem: CertificateNotFound",
	}
	checkHistories(t, cases, func(t *rapid.T, w *world) {
		h := &groupHistory{groupWorld: newGroupWorld(w), T: t}
		h.clusterWide, h.connectivity = oneIn(t, 2, "cluster-wide"), pick(t, "connectivity", connectivities...)
		h.drawNodes()
		inPlace := oneIn(t, 3, "a live founder")
		if inPlace {
			h.serveFounderAlone()
		}
		for range pick(t, "members", 1, 2, 3, 4) {
			h.drawJoin()
		}
		if h.sync(); inPlace {
			// If the founder left before that, the group would rightly get a second balancer.
			h.converge()
			h.reached("founded in place")
		}
		for range rapid.IntRange(1, 6).Draw(t, "rounds") {
			for range pick(t, "events", 1, 1, 2, 3) {
				h.drawEvent()
			}
			h.sync()
		}
		h.dissolve()
	})
}

// connectivity is the values of lb-network, lb-public-interface, lb-private-targets and lb-private-ip.
type connectivity [4]string

var connectivities = []connectivity{
	{}, {}, {}, {"none", "true"}, {"main"}, {"main", "true"}, {"main", "true", "false"}, {"main", "false"}, {"main", "false"},
	{"twin", "true"}, {"twin", "false"}, {"main", "false", "", "10.0.0.7"},
}

func (c connectivity) set(m *member) {
	m.annotate("lb-network", c[0], "lb-public-interface", c[1], "lb-private-targets", c[2], "lb-private-ip", c[3])
}

// groupHistory draws what happens to a group.
type groupHistory struct {
	*groupWorld
	*rapid.T
	// connectivity is what most members ask for.
	connectivity connectivity
}

func (h *groupHistory) serveFounderAlone() {
	founder := h.join(memberNames[0], 443, 1001)
	founder.annotate("shared-balancer", "")
	h.connectivity.set(founder)
	h.restart()
	h.converge()
	founder.annotate("shared-balancer", h.annotationValue())
}

func (h *groupHistory) drawEvent() {
	if len(h.members) == 0 {
		h.drawJoin()
		return
	}
	m := h.members[pick(h.T, "member", 0, 0, 1, 2, 3, 4)%len(h.members)]
	switch pick(h.T, "event", "join", "join", "join", "edit", "edit", "edit", "edit", "rollout", "delete", "delete", "vanish", "ignore", "deny", "nodes", "agree", "agree") {
	case "join":
		h.drawJoin()
	case "edit":
		h.drawMember(m, 4)
	case "rollout":
		h.drawPods(m)
	case "delete":
		m.delete()
	case "vanish":
		h.remove(m)
	case "ignore":
		m.annotate("ignore", pick(h.T, "ignore", "true", "true", ""))
	case "deny":
		h.denied[m.Namespace] = h.clusterWide && !h.denied[m.Namespace]
	case "nodes":
		h.drawNodes()
	case "agree":
		h.connectivity = pick(h.T, "connectivity", connectivities...)
		for _, m := range h.members {
			h.connectivity.set(m)
		}
		// What one member changes at the same time must not be exposed in its old form.
		pick(h.T, "and also", h.drawMemberPorts, h.drawListeners, h.drawBreakage)(m)
	}
}

func (h *groupHistory) drawNodes() {
	h.setNodes(pick(h.T, "first node", 0, 0, 1, 3), pick(h.T, "nodes", 1, 2, 4, 4, 4, 6, 6, 28))
}

func (h *groupHistory) drawJoin() {
	free := slices.DeleteFunc(slices.Clone(memberNames), func(name string) bool { return h.member(name) != nil })
	if len(free) == 0 {
		return
	}
	m := h.join(pick(h.T, "name", free...))
	h.connectivity.set(m)
	h.drawMemberPorts(m)
	h.drawMember(m, 3)
}

// drawMember redraws each aspect of a Service with a chance of one in n.
func (h *groupHistory) drawMember(m *member, n int) {
	for _, redraw := range []func(*member){h.drawMemberPorts, h.drawPods, h.drawListeners, h.drawExposure, h.drawSettings, h.drawRetention, h.drawBreakage} {
		if oneIn(h.T, n, "redraw") {
			redraw(m)
		}
	}
	// A Service that no longer asks to retain the balancer takes back the wish that is stored under its
	// name. One wish is stored at a time, so that of a member which has vanished meanwhile is lost with it.
	if !m.retains() && h.everRetained {
		withdraws := h.retainers[m.Name] || h.shared().Labels["robotlb/retain-for"] == string(owner.HolderFor(m.key()))
		maps.DeleteFunc(h.retainers, func(string, bool) bool { return withdraws })
	}
}

func (h *groupHistory) drawMemberPorts(m *member) {
	m.setPorts(portNumbers[pick(h.T, "first port", 0, 0, 1, 2, 3, 4, 5, 6, 7):][:pick(h.T, "ports", 1, 1, 1, 1, 2, 2, 3, 6, 0)]...)
}

func (h *groupHistory) drawPods(m *member) {
	m.Spec.ExternalTrafficPolicy, m.Spec.HealthCheckNodePort, m.pods = corev1.ServiceExternalTrafficPolicyCluster, 0, nil
	if !oneIn(h.T, 3, "Cluster") {
		var pods []string
		for _, node := range robots(pick(h.T, "first Pod", 0, 1, 2, 3, 5, 26), pick(h.T, "Pods", 1, 1, 1, 2, 30, 0)) {
			pods = append(pods, node.Name)
		}
		m.setLocal(pods...)
	}
	m.annotate("node-selector", pick(h.T, "selector", "", "", "", "pool=0", "pool=1"))
}

func (h *groupHistory) drawListeners(m *member) {
	m.annotate("lb-protocol", "", "lb-certificates", "", "lb-certificate-domains", "", "lb-redirect-http", "", "lb-proxy-mode", pick(h.T, "proxy", "", "true"))
	switch pick(h.T, "TLS", "none", "uploaded", "managed") {
	case "uploaded":
		var names []string
		first := pick(h.T, "first certificate", 0, 6)
		for i := range pick(h.T, "certificates", 1, 6, 6) {
			names = append(names, fmt.Sprint("uploaded-", first+i))
		}
		m.annotate("lb-certificates", pick(h.T, "names", strings.Join(names, ","), strings.Join(names, ","), strings.Join(names, ","), "missing"))
	case "managed":
		m.annotate("lb-certificate-domains", pick(h.T, "domains", "a.example.com", "b.example.com"))
	default:
		return
	}
	m.annotate("lb-protocol", "https", "lb-redirect-http", pick(h.T, "redirect", "", "true"))
}

func (h *groupHistory) drawExposure(m *member) {
	pick(h.T, "connectivity", slices.Concat(connectivities, slices.Repeat([]connectivity{h.connectivity}, 4))...).set(m)
	m.Spec.LoadBalancerSourceRanges = pick(h.T, "source ranges", nil, nil, nil, nil, nil, nil, []string{narrowRange}, []string{wideRange})
}

func (h *groupHistory) drawSettings(m *member) {
	m.annotate("balancer-type", pick(h.T, "type", "", "", "lb11", "lb21", "auto", "auto"), "lb-algorithm", pick(h.T, "algorithm", "", "round-robin", "least-connections"),
		"lb-labels", pick(h.T, "labels", "", "env=prod", "env=test"), "lb-reverse-dns", pick(h.T, "reverse DNS", "", "", m.Name+".example.com"))
}

func (h *groupHistory) drawRetention(m *member) {
	m.annotate("deletion-policy", pick(h.T, "policy", "", "retain"), "lb-delete-protection", pick(h.T, "protection", "", "", "", "", "", "true"))
	h.everRetained = h.everRetained || m.retains()
}

// drawBreakage mends the Service, and may break one of its settings.
func (h *groupHistory) drawBreakage(m *member) {
	maps.DeleteFunc(m.Annotations, func(_, value string) bool { return value == invalid || value == "missing" || value == "lb99" })
	if oneIn(h.T, 2, "broken") {
		m.annotate(pick(h.T, "what", [][]string{
			{"node-selector", invalid}, {"lb-algorithm", invalid}, {"lb-public-interface", invalid}, {"lb-protocol", invalid}, {"lb-proxy-mode", invalid},
			{"lb-check-interval", invalid}, {"lb-private-targets", invalid}, {"lb-network", "missing"}, {"balancer-type", "lb99"},
		}...)...)
	}
}

// sync lets the members take steps in any order, and then mostly lets them finish.
func (h *groupHistory) sync() {
	h.restart()
	for range pick(h.T, "faults", 0, 0, 1, 2, 4) {
		op, kind := pick(h.T, "failing request", writes...), pick(h.T, "how", hetznersim.FailRequest, hetznersim.LoseAnswer, hetznersim.FailAction)
		if op == hetznersim.OpCreateCertificate && kind == hetznersim.FailAction {
			kind = hetznersim.FailRequest
		}
		h.Inject(hetznersim.Fault{Kind: kind, Match: hetznersim.Ops(op), Times: pick(h.T, "times", 1, 0)})
	}
	// One seed stands for a draw for each turn, which would make a history too long to shrink.
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(h.T, "turns"), 0))
	for range pick(h.T, "steps", 0, 2, 5, 12, 30) {
		if random.IntN(8) == 0 {
			h.wait()
		}
		if len(h.members) > 0 {
			h.step(h.members[random.IntN(len(h.members))])
		}
	}
	h.ClearFaults()
	h.Logf("the faults stop")
	for _, m := range h.members {
		m.attempt = newAttempt()
	}
	if oneIn(h.T, 4, "changed again at once") {
		return
	}
	order := slices.Clone(memberNames)
	random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	h.converge(order...)
}

// dissolve deletes all members, after which the balancer must be gone or retained.
func (h *groupHistory) dissolve() {
	// If all the members that it names have vanished, nobody is left to release the balancer.
	inUse := len(h.listening(h.shared())) > 0
	for _, m := range h.members {
		m.delete()
		m.annotate("ignore", "")
	}
	h.sync()
	h.converge()
	if b := h.shared(); inUse && b.ID != 0 && b.Labels["robotlb/retained"] == "" {
		h.Fatalf("the balancer has outlived its members: %s, %v", summary(b), b.Labels)
	}
	if left := h.managedCertificates(); inUse && h.mine == 0 && len(left) > 0 {
		h.Fatalf("certificates have outlived the balancer: %v", left)
	}
}
