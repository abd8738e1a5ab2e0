package soak

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/hetznersim"
)

// The names that outlive every release are spelt out, so that a change of one fails here.
const (
	finalizer       = "robotlb/finalizer"
	healthCondition = "robotlb/TargetsHealthy"
	labelUID        = "robotlb/service-uid"
	labelCluster    = "robotlb/cluster-id"
	labelNamespace  = "robotlb/service-namespace"
	labelName       = "robotlb/service-name"
	labelRetained   = "robotlb/retained"
	// labelByHand is somebody else's label, which must be kept.
	labelByHand = "team"
)

// Two Primary IPs that no Service may get.
const (
	unselectedIP = "198.51.100.203"
	autoDeleteIP = "198.51.100.204"
)

var (
	networkNames = []string{"blue", "green"}
	primaryIPs   = []string{"198.51.100.201", "198.51.100.202", unselectedIP, autoDeleteIP}
)

// project is the Hetzner side.
type project struct {
	sim          *hetznersim.Sim
	switches     hetznersim.Switches
	networks     map[string]int64
	certificates map[string]int64
	// hasPresentedNew holds the balancers that have ever had the certificate "new".
	hasPresentedNew map[int64]bool
	// sent is the request that is on its way.
	sent *hetznersim.Request
}

func (w *world) openProject(seed uint64) {
	w.switches = w.chooseSwitches(seed)
	w.sim = hetznersim.New(hetznersim.Options{Switches: w.switches, Clock: w.clock, OwnAllIPs: true})
	w.sim.AddDNSZone("example.com")
	w.networks, w.certificates, w.hasPresentedNew = map[string]int64{}, map[string]int64{}, map[int64]bool{}
	// The networks are alike, so an address says nothing of which one it is in.
	for _, name := range networkNames {
		network, err := w.sim.AddNetwork(hetznersim.Network{Name: name, Range: netip.MustParsePrefix("10.0.0.0/8"), Subnets: []hetznersim.Subnet{
			{Range: netip.MustParsePrefix("10.0.0.0/24")},
			{Range: netip.MustParsePrefix("10.0.1.0/24")},
			{Range: netip.MustParsePrefix("10.1.0.0/16"), Type: hetznersim.SubnetVSwitch},
		}})
		w.must(err)
		w.networks[name] = network.ID
	}
	for _, name := range []string{"old", "new"} {
		certificate, err := w.sim.AddCertificate(hetznersim.Certificate{Name: name, Domains: []string{name + ".example.com"}})
		w.must(err)
		w.certificates[name] = certificate.ID
	}
	for _, address := range primaryIPs {
		_, err := w.sim.AddPrimaryIP(hetznersim.PrimaryIP{
			Name:       "ip-" + address,
			Addr:       netip.MustParseAddr(address),
			Labels:     map[string]string{"pool": when(address != unselectedIP, "services")},
			AutoDelete: address == autoDeleteIP,
		})
		w.must(err)
	}
	w.sim.BeforeRequest(w.beforeHetznerRequest)
	w.sim.Observe(w.observe)
}

// chooseSwitches takes the variants in turn: in one round alone, in the next with three others.
func (w *world) chooseSwitches(seed uint64) hetznersim.Switches {
	variants := hetznersim.Variants(pick(w, time.Second, time.Second, 3*time.Second, 10*time.Second))
	count := uint64(len(variants))
	chosen := []hetznersim.Variant{variants[seed%count]}
	if seed/count%2 == 1 {
		chosen = append(chosen, pick(w, variants...), pick(w, variants...), pick(w, variants...))
	}
	var switches hetznersim.Switches
	for _, variant := range chosen {
		w.logf("variant %s", variant.Name)
		for field, value := range reflect.ValueOf(variant.Switches).Fields() {
			if !value.IsZero() {
				reflect.ValueOf(&switches).Elem().FieldByIndex(field.Index).Set(value)
			}
		}
	}
	return switches
}

func (w *world) defaultName(k key) string {
	return when(w.setup.clusterName != "", w.setup.clusterName+".") + k.Name + "." + k.Namespace
}

func (w *world) addBalancer(name string, labels map[string]string) hetznersim.Balancer {
	b := hetznersim.Balancer{Name: name, Labels: labels}
	if labels[labelRetained] == "" {
		b.Services = []hetznersim.Service{{ListenPort: 80, DestinationPort: 19080}}
		b.Targets = []hetznersim.Target{{IP: w.machines[0].externalIP()}}
	}
	b, err := w.sim.AddBalancer(b)
	w.must(err)
	w.logDetail(fmt.Sprint(labels), "balancer %d was there before, named %s", b.ID, name)
	return b
}

// addForeignBalancer makes a balancer that looks as much like a Service's as one can without being it.
func (w *world) addForeignBalancer(k key) {
	const otherUID = "22222222-2222-4222-8222-222222222222"
	labels := map[string]string{labelCluster: "33333333-3333-4333-8333-333333333333", labelNamespace: k.Namespace, labelName: k.Name}
	if name := pick(w, "", "staging", w.setup.clusterName); name != "" {
		labels["robotlb/cluster-name"] = name
	}
	switch w.rand.IntN(5) {
	case 0:
		labels = nil
	case 1:
		labels = map[string]string{labelUID: otherUID}
	case 2:
		labels[labelRetained] = "true"
	default:
		labels[labelUID], labels["robotlb/claimed-uid"] = otherUID, otherUID
	}
	name := pick(w, w.defaultName(k), w.defaultName(k), k.Name, contestedName)
	if _, taken := w.sim.BalancerNamed(name); taken {
		return
	}
	b := w.addBalancer(name, labels)
	// A cluster of the same name may adopt a retained balancer.
	if w.setup.clusterName != "" && labels["robotlb/cluster-name"] == w.setup.clusterName && labels[labelRetained] != "" {
		w.own[b.ID] = newOwnedBalancer(k, b)
	}
}

// inheritFromRust leaves a Service and its balancer as one of the Rust robotlb's releases did.
func (w *world) inheritFromRust(k key) {
	w.createService(k)
	w.editService(k, "has the Rust robotlb's finalizer", func(s *corev1.Service) { s.Finalizers = append(s.Finalizers, finalizer) })
	labels := map[string]string{labelByHand: "ops"}
	if w.oneIn(2) {
		labels[labelUID] = string(w.services[k].UID)
	}
	name := pick(w, w.defaultName(k), k.Name)
	if _, taken := w.sim.BalancerNamed(name); taken {
		name = w.defaultName(k)
	}
	b := w.addBalancer(name, labels)
	w.setIngress(k, b.IPv4.Addr.String())
	w.own[b.ID] = newOwnedBalancer(k, b)
}

var consoleOperations = []operation{
	{2, (*world).deleteByHand},
	{2, byHand("removes a target", func(_ *world, b *hetznersim.Balancer) {
		// A label selector stays, since it may be the only sign that another tool made the balancer.
		if i := slices.IndexFunc(b.Targets, func(t hetznersim.Target) bool { return !isSelector(t) }); i >= 0 {
			b.Targets = slices.Delete(b.Targets, i, i+1)
		}
	})},
	{1, byHand("adds a target", func(_ *world, b *hetznersim.Balancer) {
		b.Targets = append(b.Targets, hetznersim.IPTarget("203.0.113.250"))
	})},
	{1, byHand("removes a listener", func(_ *world, b *hetznersim.Balancer) { b.Services = b.Services[min(1, len(b.Services)):] })},
	{1, byHand("adds a listener", func(w *world, b *hetznersim.Balancer) {
		b.Services = append(b.Services, hetznersim.Service{ListenPort: pick(w, 80, 9000), DestinationPort: 9000})
	})},
	{1, byHand("changes the listeners and the algorithm", func(_ *world, b *hetznersim.Balancer) {
		b.Algorithm = hetznersim.RoundRobin
		for i := range b.Services {
			b.Services[i].ProxyProtocol, b.Services[i].HealthCheck.Retries = true, 5
		}
	})},
	{1, byHand("changes the type", func(w *world, b *hetznersim.Balancer) { b.Type = pick(w, "lb11", "lb21") })},
	{1, byHand("adds a label", func(_ *world, b *hetznersim.Balancer) { b.Labels[labelByHand] = "ops" })},
	{1, byHand("switches the protection", func(_ *world, b *hetznersim.Balancer) { b.Protected = !b.Protected })},
	{1, byHand("renames it", func(w *world, b *hetznersim.Balancer) {
		// The name is all that stops a create that is still on its way. docs/safety.md states this limit.
		if !w.hasDelayedWrite(0) {
			b.Name = "renamed-" + b.IPv4.Addr.String()
		}
	})},
	{1, byHand("makes it public, and detaches it", func(_ *world, b *hetznersim.Balancer) {
		b.PrivateOnly, b.Network, b.PrivateIP = false, 0, netip.Addr{}
		b.Targets = slices.DeleteFunc(b.Targets, hetznersim.Target.Private)
	})},
}

// inUse picks a balancer that the operator has labelled for a Service, or that another tool made for one.
func (w *world) inUse() (hetznersim.Balancer, bool) {
	candidates := slices.DeleteFunc(w.sim.Balancers(), func(b hetznersim.Balancer) bool {
		if h := w.own[b.ID]; h != nil && h.foreign {
			return !w.proves(b, w.services[h.owner]) || !wantsBalancer(w.services[h.owner])
		}
		return b.Labels[labelCluster] != clusterID || b.Labels[labelRetained] != ""
	})
	if len(candidates) == 0 {
		return hetznersim.Balancer{}, false
	}
	return pick(w, candidates...), true
}

func byHand(what string, edit func(*world, *hetznersim.Balancer)) func(*world) {
	return func(w *world) {
		if b, found := w.inUse(); found {
			w.logf("by hand: somebody %s on %d", what, b.ID)
			if err := w.sim.EditBalancer(b.ID, func(b *hetznersim.Balancer) { edit(w, b) }); err != nil {
				w.logf("      which Hetzner refuses")
			}
		}
	}
}

func (w *world) deleteByHand() {
	// Once its balancer is gone, a Service from before the switch may count as a new one.
	if b, found := w.inUse(); found && !slices.Contains(w.servedBefore, b.ID) {
		w.logf("by hand: somebody deletes %d", b.ID)
		w.must(w.sim.DeleteBalancer(b.ID))
	}
}
