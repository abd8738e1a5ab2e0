package hetznersim_test

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	sim "robotlb/internal/testing/hetznersim"
)

// defaultCheckTime is the default interval of 15 s times the default 3 retries.
const defaultCheckTime = 45 * time.Second

func always(passes bool) sim.Answers {
	return func(sim.Balancer, sim.Target, sim.Service) bool { return passes }
}

// healthAfter lets time pass, and lists what the API shows for each target and listener.
func (p *project) healthAfter(d time.Duration, lb *hcloud.LoadBalancer) []string {
	p.clock.Step(d)
	var shown []string
	for _, target := range p.read(lb).Targets {
		for _, checked := range append(target.Targets, target) {
			for _, health := range checked.HealthStatus {
				shown = append(shown, string(health.Status))
			}
		}
	}
	return shown
}

func TestHealthTakesTheIntervalTimesTheRetriesBothWays(t *testing.T) {
	p := newProject(t, sim.Switches{})
	lb := p.seed(sim.Balancer{Services: listeners(80), Targets: targets(robotIP)})
	for _, step := range []struct {
		passes        bool
		before, after string
	}{{true, "unknown", "healthy"}, {false, "healthy", "unhealthy"}, {true, "unhealthy", "healthy"}} {
		p.RunHealthChecks(always(step.passes))
		equal(t, "a second early", p.healthAfter(defaultCheckTime-time.Second, lb), []string{step.before})
		// The same answers must not restart the count.
		p.RunHealthChecks(always(step.passes))
		equal(t, "on time", p.healthAfter(time.Second, lb), []string{step.after})
		equal(t, "without a request", string(p.HealthOf(lb.ID, sim.IPTarget(robotIP), 80)), step.after)
	}
}

func TestShortOutagesDoNotAddUp(t *testing.T) {
	p := newProject(t, sim.Switches{})
	lb := p.seed(sim.Balancer{Services: listeners(80), Targets: targets(robotIP)})
	p.RunHealthChecks(always(true))
	p.clock.Step(defaultCheckTime)
	for range 3 {
		p.RunHealthChecks(always(false))
		equal(t, "during an outage", p.healthAfter(30*time.Second, lb), []string{"healthy"})
		p.RunHealthChecks(always(true))
		equal(t, "after it", p.healthAfter(15*time.Second, lb), []string{"healthy"})
	}
}

func TestChecksOfATargetBeginWhenItIsInPlace(t *testing.T) {
	p := newProject(t, sim.Switches{ActionDuration: 5 * time.Second, EffectAtEnd: true})
	lb := p.seed(sim.Balancer{Services: listeners(80), Targets: targets(vSwitchIP)})
	p.RunHealthChecks(always(true))
	p.clock.Step(defaultCheckTime)
	for _, round := range []string{"added", "added again"} {
		got(p.add(lb, robotIP))
		equal(t, round, p.healthAfter(defaultCheckTime+4*time.Second, lb), []string{"healthy", "unknown"})
		equal(t, round+" and checked", p.healthAfter(time.Second, lb), []string{"healthy", "healthy"})
		got(p.lbs.RemoveIPTarget(p.ctx, lb, net.ParseIP(robotIP)))
		p.clock.Step(5 * time.Second)
	}
}

func TestEachListenerHasItsOwnCheck(t *testing.T) {
	p := newProject(t, sim.Switches{})
	lb := p.seed(sim.Balancer{Services: listeners(80, 443), Targets: targets(robotIP)})
	p.RunHealthChecks(func(_ sim.Balancer, _ sim.Target, svc sim.Service) bool { return svc.HealthCheck.Port == 30000 })
	p.clock.Step(defaultCheckTime)
	got(p.lbs.UpdateService(p.ctx, lb, 443, hcloud.LoadBalancerUpdateServiceOpts{HealthCheck: &hcloud.LoadBalancerUpdateServiceOptsHealthCheck{
		Port: new(30001), Interval: new(3 * time.Second), Timeout: new(2 * time.Second), Retries: new(2),
	}}))
	equal(t, "before the second failed check", p.healthAfter(5*time.Second, lb), []string{"healthy", "healthy"})
	equal(t, "after it", p.healthAfter(time.Second, lb), []string{"healthy", "unhealthy"})

	p.SetHealth(lb.ID, sim.IPTarget(robotIP), sim.Health{ListenPort: 443, Status: sim.Healthy})
	equal(t, "SetHealth wins", p.healthAfter(0, lb), []string{"healthy", "healthy"})
}

func TestServersOfALabelSelectorAreChecked(t *testing.T) {
	p := newProject(t, sim.Switches{})
	addServer := func(id byte) {
		must(p.AddServer(sim.Server{ID: int64(id), Labels: map[string]string{"role": "web"}, IPv4: netip.AddrFrom4([4]byte{192, 0, 2, id})}))
	}
	addServer(7)
	lb := p.seed(sim.Balancer{Services: listeners(80), Targets: []sim.Target{{Selector: "role=web"}}})
	p.RunHealthChecks(func(_ sim.Balancer, target sim.Target, _ sim.Service) bool { return target.Server == 8 })
	equal(t, "a server that fails", p.healthAfter(defaultCheckTime, lb), []string{"unhealthy"})
	addServer(8)
	equal(t, "a new server", p.healthAfter(0, lb), []string{"unhealthy", "unknown"})
	equal(t, "once checked", p.healthAfter(defaultCheckTime, lb), []string{"unhealthy", "healthy"})
}
