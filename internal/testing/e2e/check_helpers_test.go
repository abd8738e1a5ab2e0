package e2e

import (
	"slices"
	"time"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// gracefulOff gives a Local Service the check and the targets of the releases before graceful mode was the default.
const gracefulOff = "ROBOTLB_DEFAULT_GRACEFUL=false"

var (
	onAddTest = hetznersim.Match(func(r hetznersim.Request) bool {
		return r.Op == hetznersim.OpAddService && writesWith(`"destination_port":9,`)(r)
	})
	withProxy     = fixtures.Annotations("lb-proxy-mode", "true")
	checksUp      = fixtures.Annotations("lb-check-path", "/up")
	upCheck       = "http nodePort/up every 15 s, timeout 10 s, 3 retries"
	twoPorts      = fixtures.Ports(80, 443)
	everyListener = fixtures.Ports(80, 81, 82, 83, 84)
)

func (s *service) healthCheckNodePort() int { return int(s.get().Spec.HealthCheckNodePort) }

// blockPort is a firewall for one port of the nodes.
func (w *world) blockPort(port int, nodes ...int) {
	w.t.Helper()
	w.firewall(func(target hetznersim.Target, asked int) bool {
		return asked == port && targetsAt(public(nodes...))(target, asked)
	})
}

// refuseChecks makes the health checks of some listeners fail although their port is open.
func (w *world) refuseChecks(refuses func(hetznersim.Service) bool) {
	w.t.Helper()
	w.updateMachines(func(m *machines) { m.refuses = refuses })
}

func httpChecks(l hetznersim.Service) bool { return l.HealthCheck.Protocol == hetznersim.HTTP }

// upgrade starts an operator with no settings, and leaves the clock alone.
func (w *world) upgrade() {
	w.t.Helper()
	w.stop()
	w.launch()
	w.instantly(func() {})
}

// downtime lets d pass, and returns for how long some port of the balancer had no healthy target that answers.
func (w *world) downtime(id int64, d time.Duration) time.Duration {
	w.t.Helper()
	var down time.Duration
	for range d / time.Second {
		b, _ := w.sim.Balancer(id)
		if slices.ContainsFunc(b.Services, func(l hetznersim.Service) bool { return !isTestListener(l) && !w.serves(b, l) }) {
			down += time.Second
		}
		w.advance(time.Second)
	}
	w.settle()
	return down
}

func (w *world) serves(b hetznersim.Balancer, l hetznersim.Service) bool {
	return slices.ContainsFunc(b.Targets, func(target hetznersim.Target) bool {
		return w.sim.HealthOf(b.ID, target, l.ListenPort) == hetznersim.Healthy && w.machines.Load().answers(target, l.DestinationPort)
	})
}

// wantNoDowntime lets the time pass that a test takes, and that the default check would take to fail after it.
func (w *world) wantNoDowntime(id int64) {
	w.t.Helper()
	equal(w.t, "time without a healthy target", w.downtime(id, 2*time.Minute), 0)
}

// editSafely makes an edit that must cause no downtime.
func (s *service) editSafely(changes ...fixtures.ServiceOption) {
	s.t.Helper()
	id := s.balancer().ID
	s.w.instantly(func() { s.edit(changes...) })
	s.w.wantNoDowntime(id)
}

// wantCheck checks that these are all the balancer's listeners, so that no test is left, and that each has the check.
func (s *service) wantCheck(check string, ports ...int) {
	s.t.Helper()
	s.wantListeners(ports...)
	for _, port := range ports {
		equal(s.t, "check of "+s.key.Name, s.check(port), check)
	}
}

// wantTests checks how many test listeners have been added so far.
func (w *world) wantTests(when string, count int) {
	w.t.Helper()
	equal(w.t, "test listeners added "+when, w.sim.Count(onAddTest), count)
}

// wantHeldCost is wantIdleCost while a change is held back.
func (w *world) wantHeldCost() {
	w.t.Helper()
	w.wantNoWrites(func() { w.wantCost("a quarter of an hour on hold", heldCost/4, func() { w.wait(time.Hour / 4) }) })
}
