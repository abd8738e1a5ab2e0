package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	namedProd         = "ROBOTLB_CLUSTER_NAME=prod"
	guestClusterLabel = "robotlb/guest-cluster"
	guestTargetsLabel = "robotlb/guest-targets"
	// controlPlane is a machine that answers on the host's own port, and is no node.
	controlPlane = "203.0.113.200"
)

var guestOfAPI = fixtures.Annotations("guest-of", "api")

// host is a balancer that Terraform made for the API server. It fails the test if robotlb writes anything there but listeners and IP targets.
type host struct {
	w *world
	// owned is the balancer as its owner wants it.
	owned hetznersim.Balancer
}

// startWithHost returns a world with nodes 1 to n, and a host whose targets are the control plane and some of the nodes.
func startWithHost(t *testing.T, nodes int, targets ...int) (*world, *host) {
	t.Helper()
	w := startWithChecks(t, nodes, namedProd)
	w.addForeignMachines([]string{controlPlane}, 6443)
	b := handMade("api")
	b.Targets, b.Labels[guestClusterLabel] = ipTargets(append(public(targets...), controlPlane)), "prod"
	return w, w.addHost(b)
}

func (w *world) addHost(b hetznersim.Balancer) *host {
	w.t.Helper()
	h := &host{w: w, owned: w.seed(b)}
	allowed := []hetznersim.Op{hetznersim.OpConsole, hetznersim.OpAddService, hetznersim.OpUpdateService, hetznersim.OpDeleteService, hetznersim.OpAddTarget, hetznersim.OpRemoveTarget}
	w.sim.Observe(func(change hetznersim.Change) {
		if change.Before != nil && change.Before.ID == h.owned.ID && !slices.Contains(allowed, change.Cause) {
			w.t.Errorf("robotlb made a change of kind %s to the host", change.Cause)
		}
	})
	return h
}

// apply changes the balancer as its owner, who leaves alone the listeners and targets that it did not make.
func (h *host) apply(edit func(*hetznersim.Balancer)) {
	h.w.t.Helper()
	h.owned.Labels = maps.Clone(h.owned.Labels)
	edit(&h.owned)
	h.w.must(h.w.sim.EditBalancer(h.owned.ID, edit))
}

func (h *host) label(key, value string) {
	h.w.t.Helper()
	h.apply(func(b *hetznersim.Balancer) {
		if b.Labels[key] = value; value == "" {
			delete(b.Labels, key)
		}
	})
}

// grant gives ports to a Service of the world's namespace, or to none for "".
func (h *host) grant(name string, ports ...int) {
	h.w.t.Helper()
	if name != "" {
		name = h.w.namespace + "." + name
	}
	for _, port := range ports {
		h.label(fmt.Sprint("robotlb/port-", port), name)
	}
}

// guest grants ports to a new Service, and creates that.
func (h *host) guest(name string, port int, options ...fixtures.ServiceOption) *service {
	h.w.t.Helper()
	h.grant(name, port)
	return h.w.create(name, append([]fixtures.ServiceOption{guestOfAPI, fixtures.Ports(port)}, options...)...)
}

func (h *host) now() hetznersim.Balancer {
	b, _ := h.w.sim.Balancer(h.owned.ID)
	return b
}

// wantPorts checks which ports are open beside the owner's.
func (h *host) wantPorts(want ...int) {
	h.w.t.Helper()
	var got []int
	for _, l := range h.now().Services {
		if owners, is := h.owned.Service(l.ListenPort); is {
			equal(h.w.t, "the owner's listener", l, owners)
		} else {
			got = append(got, l.ListenPort)
		}
	}
	equal(h.w.t, "guests' ports", slices.Sorted(slices.Values(got)), want)
}

// wantAdded checks which targets there are beside the owner's.
func (h *host) wantAdded(want []string) {
	h.w.t.Helper()
	var got []string
	targets := h.now().Targets
	for _, target := range targets {
		if !slices.Contains(h.owned.Targets, target) {
			got = append(got, target.IP.String())
		}
	}
	equal(h.w.t, "added targets", slices.Sorted(slices.Values(got)), want)
	equal(h.w.t, "the owner's targets", len(targets)-len(got), len(h.owned.Targets))
}

func (h *host) wantAsItsOwnerMadeIt() {
	h.w.t.Helper()
	h.w.wantUntouched(h.owned)
}

// wantServed checks that a guest is Ready, shows the host's address, and is where the host's ports lead.
func (h *host) wantServed(s *service, ports ...int) {
	h.w.t.Helper()
	s.wantReady()
	s.wantIngress(addressOf(h.now()))
	for _, port := range ports {
		listener, _ := h.now().Service(port)
		equal(h.w.t, fmt.Sprint("where port ", port, " leads"), listener.DestinationPort, s.nodePort(port))
	}
}
