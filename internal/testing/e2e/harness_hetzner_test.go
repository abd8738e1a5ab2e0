package e2e

import (
	"fmt"
	"net/netip"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

var (
	onList      = hetznersim.Ops(hetznersim.OpListBalancers)
	onCreate    = hetznersim.Ops(hetznersim.OpCreateBalancer)
	onDelete    = hetznersim.Ops(hetznersim.OpDeleteBalancer)
	onAddTarget = hetznersim.Ops(hetznersim.OpAddTarget)
)

// answerWith makes Hetzner answer the matching requests (nil for all) with an error, until it is lifted.
func (w *world) answerWith(code hetznersim.Code, match hetznersim.Match) (lift func()) {
	return w.sim.Inject(hetznersim.Fault{Code: code, Match: match})
}

// answerOnceWith is answerWith for the next matching request only.
func (w *world) answerOnceWith(code hetznersim.Code, match hetznersim.Match) {
	w.sim.Inject(hetznersim.Fault{Code: code, Match: match, Times: 1})
}

func (w *world) refuseTarget(ips []string, code hetznersim.Code) {
	for _, ip := range ips {
		w.sim.RefuseTarget(netip.MustParseAddr(ip), code)
	}
}

func (w *world) acceptTarget(ips []string) {
	for _, ip := range ips {
		w.sim.AllowTarget(netip.MustParseAddr(ip))
	}
}

// seed puts a balancer in the project that robotlb did not make.
func (w *world) seed(b hetznersim.Balancer) hetznersim.Balancer {
	w.t.Helper()
	b, err := w.sim.AddBalancer(b)
	w.must(err)
	return b
}

// handMade is a balancer as Terraform might make it, with one of our nodes as its target.
func handMade(name string) hetznersim.Balancer {
	return hetznersim.Balancer{
		Name:     name,
		Labels:   map[string]string{"team": "x"},
		Services: []hetznersim.Service{{Protocol: hetznersim.TCP, ListenPort: 6443, DestinationPort: 6443}},
		Targets:  ipTargets(public(1)),
	}
}

func ipTargets(ips []string) []hetznersim.Target {
	var targets []hetznersim.Target
	for _, ip := range ips {
		targets = append(targets, hetznersim.IPTarget(ip))
	}
	return targets
}

// wantUntouched checks that a balancer is still exactly as it was.
func (w *world) wantUntouched(was hetznersim.Balancer) {
	w.t.Helper()
	now, _ := w.sim.Balancer(was.ID)
	equal(w.t, "balancer "+was.Name, now, was)
}

// wantSameBalancer checks that the Service has this balancer, under the name and with the addresses that it had.
func (s *service) wantSameBalancer(was hetznersim.Balancer) {
	s.t.Helper()
	identity := func(b hetznersim.Balancer) string { return fmt.Sprintln(b.ID, b.Name, b.IPv4.Addr, b.IPv6.Addr) }
	equal(s.t, "balancer of "+s.key.Name, identity(s.balancer()), identity(was))
}

// createMany adds Services named web-1 and so on, all at once.
func (w *world) createMany(count int, changes ...fixtures.ServiceOption) []*service {
	w.t.Helper()
	var all []*service
	w.together(func() {
		for _, n := range upTo(count) {
			all = append(all, w.create(fmt.Sprint("web-", n), changes...))
		}
	})
	return all
}

// vanish deletes the Service and gives robotlb no chance to clean up, as removing the finalizer by hand does.
func (s *service) vanish() {
	s.t.Helper()
	s.edit(fixtures.Finalizers())
	s.delete()
}

// secondsBetween returns the time from each request to the next.
func secondsBetween(requests []hetznersim.Request) []float64 {
	var gaps []float64
	for i := 1; i < len(requests); i++ {
		gaps = append(gaps, requests[i].Time.Sub(requests[i-1].Time).Seconds())
	}
	return gaps
}
