package plan_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/testing/hetznersim"
)

const ownersPort = 6443

// TestPropertyOfGuests has Services come, change and go on another tool's balancer, whose owner applies its labels and
// settings at random. Their plans take turns step by step, and some steps fail.
func TestPropertyOfGuests(t *testing.T) {
	cases := []string{
		"injected failure", "served a guest", "closed a port whose grant was withdrawn", "kept a target that serves the owner", "left the host as it was",
		"step: plan.AddListener", "step: plan.UpdateListener", "step: plan.AddTarget", "step: plan.RemoveTarget",
		"warning: PortNotGranted", "warning: NoTargets", "warning: TooManyPorts", "problem: SharingRefused", "problem: ConflictingSettings",
	}
	checkHistories(t, cases, func(t *rapid.T, w *world) {
		h := &guestHistory{groupHistory: &groupHistory{groupWorld: newGroupWorld(w), T: t}, granted: map[int]string{}}
		h.drawNodes()
		h.drawHost()
		for range rapid.IntRange(2, 7).Draw(t, "rounds") {
			for range pick(t, "events", 1, 2, 3) {
				h.drawEvent()
			}
			h.sync()
		}
		h.dissolve()
	})
}

// guestHistory borrows the drawing of Services from the history of a group.
type guestHistory struct {
	*groupHistory
	// owned is the host as its owner made it, and granted has the name of the Service for each port.
	owned            hetznersim.Balancer
	granted          map[int]string
	invited, targets bool
	// promoted are the targets that have come to serve the owner's port.
	promoted []hetznersim.Target
}

func (h *guestHistory) drawHost() {
	internal, external := robotIPs(pick(h.T, "the owner's node", 0, 1, 3))
	b := pick(h.T, "host",
		hetznersim.Balancer{Targets: []hetznersim.Target{hetznersim.IPTarget(external)}},
		hetznersim.Balancer{Network: mainNetwork, Targets: []hetznersim.Target{hetznersim.IPTarget(internal)}},
		hetznersim.Balancer{Network: mainNetwork, Targets: []hetznersim.Target{{Selector: "role=legacy", UsePrivateIP: true}}},
		hetznersim.Balancer{Network: mainNetwork, PrivateOnly: true, Targets: []hetznersim.Target{{Server: 9111, UsePrivateIP: true}}},
	)
	b.Name, b.Services = "api", []hetznersim.Service{{ListenPort: ownersPort, DestinationPort: ownersPort}}
	var err error
	h.owned, err = h.AddBalancer(b)
	h.must(nil, err)
	h.mine, h.invited, h.targets = h.owned.ID, true, oneIn(h.T, 2, "guest-targets")
	h.apply(func(*hetznersim.Balancer) {})
}

// apply replaces all labels, as Terraform does. Hetzner may refuse the change of a setting.
func (h *guestHistory) apply(change func(*hetznersim.Balancer)) {
	labels := map[string]string{foreignLabel: "x", "robotlb/guest-targets": fmt.Sprint(h.targets)}
	if h.invited {
		labels["robotlb/guest-cluster"] = clusterName
	}
	for port, name := range h.granted {
		labels[fmt.Sprint("robotlb/port-", port)] = "shop." + name
	}
	h.Logf("the owner applies %v", labels)
	_ = h.EditBalancer(h.owned.ID, change)
	h.must(nil, h.EditBalancer(h.owned.ID, func(b *hetznersim.Balancer) { b.Labels = labels }))
	services, targets := h.owned.Services, h.owned.Targets
	h.owned = h.shared()
	h.owned.Services, h.owned.Targets = services, targets
}

func (h *guestHistory) drawEvent() {
	name := pick(h.T, "Service", memberNames[:3]...)
	m, keep := h.member(name), func(*hetznersim.Balancer) {}
	switch event := pick(h.T, "event", "edit", "edit", "edit", "grant", "grant", "withdraw", "delete", "nodes", "promote", "invite", "targets", "settings"); {
	case m == nil:
		m = h.join(name)
		m.annotate("shared-balancer", "", "guest-of", "api")
		h.drawMemberPorts(m)
		h.drawMember(m, 4)
		fallthrough
	case event == "grant":
		for _, port := range portsOf(m) {
			h.granted[port] = name
		}
	case event == "edit":
		h.drawMember(m, 4)
	case event == "withdraw":
		delete(h.granted, int(pick(h.T, "port", portNumbers[:8]...)))
	case event == "delete":
		m.delete()
	case event == "nodes":
		h.drawNodes()
	case event == "promote" && len(h.added()) > 0:
		h.promoted = append(h.promoted, h.added()[0])
		h.SetHealth(0, h.added()[0], hetznersim.Health{ListenPort: ownersPort, Status: hetznersim.Healthy})
	case event == "invite":
		h.invited = !h.invited
	case event == "targets":
		h.targets = !h.targets
	default:
		size, private := pick(h.T, "type", "lb11", "lb21"), oneIn(h.T, 3, "private")
		keep = func(b *hetznersim.Balancer) { b.Type, b.PrivateOnly, b.Protected = size, private, !b.Protected }
	}
	h.apply(keep)
}

func (h *guestHistory) added() []hetznersim.Target {
	return slices.DeleteFunc(h.shared().Targets, func(t hetznersim.Target) bool { return slices.Contains(h.owned.Targets, t) })
}

func (h *guestHistory) gives(port int, name string) bool { return h.invited && h.granted[port] == name }

// sync lets the guests take steps in any order among failures, and then lets them finish.
func (h *guestHistory) sync() {
	h.restart()
	for range pick(h.T, "faults", 0, 1, 3) {
		h.Inject(hetznersim.Fault{Kind: pick(h.T, "how", hetznersim.FailRequest, hetznersim.LoseAnswer), Match: hetznersim.Ops(pick(h.T, "failing request", writes[:7]...)), Times: 1})
	}
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(h.T, "turns"), 0))
	for range pick(h.T, "steps", 0, 3, 12) {
		if len(h.members) > 0 {
			h.step(h.members[random.IntN(len(h.members))])
		}
	}
	h.ClearFaults()
	for round, quiet := 0, false; !quiet; round++ {
		if round == maxWaits {
			h.Fatalf("the guests' plans do not converge")
		}
		h.wait()
		quiet = true
		for _, m := range h.members {
			before, failed := m.Status.DeepCopy(), len(m.attempt.Failed) > 0
			for h.step(m) {
				quiet = false
			}
			quiet = quiet && !failed && m.last.Awaits != plan.PendingChecks && reflect.DeepEqual(before, &m.Status)
		}
	}
	for _, m := range h.members {
		h.checkGuest(m)
	}
}

// step takes the first step of a guest's plan. If there is none, it ends the attempt, and reports false.
func (h *guestHistory) step(m *member) bool {
	var state desired.State
	state, m.last = h.decideFor(m)
	h.filling, m.attempt.FailedChecks = m.last.Filling, m.last.FailedChecks
	stored := desired.ReadStored(m.Service).Externals()
	if len(m.last.Steps) == 0 {
		if state.Role == desired.Release && len(m.last.Avoided) == 0 {
			h.remove(m)
		} else if state.Role == desired.Serve {
			h.publish(m, state)
		}
		if len(m.last.Avoided) == 0 {
			stored = stored.Without(m.last.Remember.BalancerID)
		}
		store(m, stored.With(m.last.Remember))
		m.attempt = newAttempt()
		m.attempt.FailedChecks = m.last.FailedChecks
		return false
	}
	store(m, stored.With(m.last.Remember))
	step := m.last.Steps[0]
	h.Logf(" for %s:", m.Name)
	if h.world.apply(m.last.Balancer, step) != nil {
		m.attempt.Failed[plan.KeyOf(step)] = true
	} else {
		m.attempt.Done[plan.KeyOf(step)]++
		h.reached(fmt.Sprintf("step: %T", step))
	}
	if h.staleSince = h.client.NextSeq(); plan.StartsChecks(step) {
		h.checksStarted = h.clock.Now()
	}
	// An action whose answer was lost takes effect at the next look, and must be judged as this guest's, under these labels.
	h.shared()
	for _, change := range h.changes {
		h.checkChange(m, change)
	}
	h.changes = nil
	return true
}

func store(m *member, externals owner.Externals) {
	m.Status.Conditions = []metav1.Condition{{Type: desired.ExternalCondition, Message: desired.ExternalsNote(externals)}}
}

// withoutGuests returns what is left of a balancer without the listeners and targets that its owner did not make.
func (h *guestHistory) withoutGuests(b hetznersim.Balancer) hetznersim.Balancer {
	b.Services = slices.DeleteFunc(slices.Clone(b.Services), func(l hetznersim.Service) bool { return l.ListenPort != ownersPort })
	b.Targets = slices.DeleteFunc(slices.Clone(b.Targets), func(t hetznersim.Target) bool { return !slices.Contains(h.owned.Targets, t) })
	return b
}

func (h *guestHistory) checkChange(m *member, change hetznersim.Change) {
	before, after := change.Before, change.After
	if before == nil || after == nil || !reflect.DeepEqual(h.withoutGuests(*after), h.owned) {
		h.Fatalf("%s changed what is the owner's, or another balancer", change.Cause)
	}
	for _, l := range after.Services {
		if old, _ := before.Service(l.ListenPort); !reflect.DeepEqual(old, l) && nameBehind(l.DestinationPort) != "" {
			h.checkOpening(m, l, old, *after)
		}
	}
	for _, l := range before.Services {
		name := nameBehind(l.DestinationPort)
		if _, stays := after.Service(l.ListenPort); stays || name == "" {
			continue
		}
		if !h.gives(l.ListenPort, name) {
			h.reached("closed a port whose grant was withdrawn")
		} else if name != m.Name {
			h.Fatalf("%s closed port %d of %s", m.Name, l.ListenPort, name)
		}
	}
	if change.Cause == hetznersim.OpAddTarget && (!h.invited || !h.targets) {
		h.Fatalf("a target was added without the grant")
	}
	if slices.ContainsFunc(h.promoted, func(t hetznersim.Target) bool { return !slices.Contains(after.Targets, t) }) {
		h.Fatalf("a target was removed that serves the owner")
	}
}

func (h *guestHistory) checkOpening(m *member, l, old hetznersim.Service, b hetznersim.Balancer) {
	restricted := len(m.Spec.LoadBalancerSourceRanges) > 0 || m.annotation("lb-public-interface") == "false"
	switch {
	case nameBehind(l.DestinationPort) != m.Name || !h.gives(l.ListenPort, m.Name):
		h.Fatalf("%s wrote port %d, which is not granted to it", m.Name, l.ListenPort)
	case l.HTTP != nil && l.HTTP.RedirectHTTP && !h.gives(80, m.Name):
		h.Fatalf("%s has a redirect on port 80, which is not granted to it", m.Name)
	case restricted && !b.PrivateOnly && old.DestinationPort != l.DestinationPort:
		h.Fatalf("%s is restricted, and got the public port %d", m.Name, l.ListenPort)
	}
}

// checkGuest is for a guest at rest.
func (h *guestHistory) checkGuest(m *member) {
	b := h.shared()
	for _, l := range b.Services {
		if nameBehind(l.DestinationPort) == m.Name && (!h.gives(l.ListenPort, m.Name) || !b.PrivateOnly && m.annotation("lb-public-interface") == "false") {
			h.Fatalf("port %d still leads to %s", l.ListenPort, m.Name)
		}
	}
	if m.problem() != nil || len(m.Spec.LoadBalancerSourceRanges) > 0 {
		return
	}
	for _, port := range m.Spec.Ports {
		switch l, _ := b.Service(int(port.Port)); {
		case !h.gives(int(port.Port), m.Name):
			if !m.warns(notice.PortNotGranted) {
				h.Fatalf("%s is not told that port %d is not granted", m.Name, port.Port)
			}
		case l.DestinationPort == int(port.NodePort):
			h.reached("served a guest")
		// Either of these names the room that the type lacks.
		case !m.warns(notice.TooManyPorts, notice.ChangeHeldBack):
			h.Fatalf("port %d is granted to %s, and not served", port.Port, m.Name)
		}
	}
	if added := h.added(); (!h.targets || !h.invited) && len(added) > len(h.promoted) {
		h.Fatalf("targets stay without the grant: %v", added)
	}
}

// dissolve has all guests leave, or the owner withdraw its consent.
func (h *guestHistory) dissolve() {
	if h.invited = oneIn(h.T, 2, "the guests are deleted"); h.invited {
		for _, m := range h.members {
			m.delete()
		}
	}
	h.apply(func(*hetznersim.Balancer) {})
	h.sync()
	b := h.shared()
	if len(h.promoted) > 0 {
		h.reached("kept a target that serves the owner")
		b.Targets = slices.DeleteFunc(b.Targets, func(t hetznersim.Target) bool { return slices.Contains(h.promoted, t) })
	}
	if h.reached("left the host as it was"); !reflect.DeepEqual(b, h.owned) {
		h.Fatalf("the host is %s, and its owner made %s", summary(b), summary(h.owned))
	}
}

// The cache may not show yet that the other guest has stored the listener.
func TestAGuestThatFindsAnotherServicesListenerIsNotTakenForARestoredOne(t *testing.T) {
	for name, wantTargets := range map[string]int{"a": 0, "c": 1} {
		e := newGroupExample(t)
		e.join("a", 443).annotate("shared-balancer", "", "guest-of", "api")
		guest := e.join("b", 443)
		guest.annotate("shared-balancer", "", "guest-of", "api")
		nodePort := firstNodePort + nodePortsPerName*slices.Index(memberNames, name) + int(e.member("a").Spec.Ports[0].NodePort)%nodePortsPerName
		_, node := robotIPs(0)
		e.must(e.AddBalancer(hetznersim.Balancer{
			Name: "api", Targets: []hetznersim.Target{hetznersim.IPTarget(node)}, Services: []hetznersim.Service{{ListenPort: 443, DestinationPort: nodePort}},
			Labels: map[string]string{"robotlb/guest-cluster": clusterName, "robotlb/guest-targets": "true", "robotlb/port-443": "shop.b"},
		}))
		e.restart()
		if _, d := e.decideFor(guest); len(d.Remember.Targets) != wantTargets {
			t.Errorf("beside a listener for %s, it takes the targets %v for its own", name, d.Remember.Targets)
		}
	}
}
