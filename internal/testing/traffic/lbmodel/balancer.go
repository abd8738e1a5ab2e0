// Package lbmodel is a model of the data plane of one TCP listener of a Hetzner Load Balancer, whose targets
// are addresses or the public side of Cloud servers.
//
// It takes its configuration from the simulator, checks its targets over real connections, and reports their health
// back. Where Hetzner documents nothing, it assumes:
//
//   - A connection that fails is not tried on another target, and with no healthy target all of them fail.
//   - An unhealthy target keeps its connections.
//   - Checks start at a fixed interval, each target's at a random phase.
//   - A new target is healthy with the first check that it passes.
//   - Each listener has its own health and connection counts, and a change to one leaves the others alone.
//
// More unknowns are switches, in [Behaviour].
package lbmodel

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"time"

	"robotlb/internal/testing/hetznersim"
)

// syncInterval is how soon a change in the simulator reaches the data plane.
const syncInterval = 25 * time.Millisecond

// Behaviour selects among what the real balancer might do.
type Behaviour struct {
	// TrafficBeforeCheck gives a new target traffic until it turns unhealthy. Otherwise it gets none until it is healthy.
	TrafficBeforeCheck bool
	// ChecksCarryProxyHeader starts each check of a listener that has PROXY protocol with the header.
	ChecksCarryProxyHeader bool
	// ChecksNameAHost sends the target's address as the Host of an HTTP check that has no domain. Hetzner's specification says that it sends none.
	ChecksNameAHost bool
	// ChecksUseHTTP11 sends HTTP checks as HTTP/1.1. Otherwise they are HTTP/1.0.
	ChecksUseHTTP11 bool
	// RemovalKeepsConnections lets the open connections of a removed target go on. Otherwise they are cut.
	RemovalKeepsConnections bool
	// ServiceChangeResetsHealth makes every target unknown again when the listener changes. Otherwise each keeps its status.
	ServiceChangeResetsHealth bool
	// Dial replaces TCP as the way to the targets, for tests on a fake clock.
	Dial func(context.Context, netip.AddrPort) (net.Conn, error)
}

// Balancer is the data plane of one port of the simulator's balancer of one name. Neither need exist yet.
type Balancer struct {
	sim       *hetznersim.Sim
	name      string
	port      int
	behaviour Behaviour
	log       *slog.Logger

	mu        sync.Mutex
	id        int64
	algorithm hetznersim.Algorithm
	listener  hetznersim.Service
	targets   []*target
	// next is the index at which the search for a target starts.
	next int
}

type target struct {
	Target
	// key is the target as the simulator lists it.
	key    hetznersim.Target
	health health
	open   int
	// listed ends when the target is removed.
	listed     context.Context
	remove     context.CancelFunc
	stopChecks context.CancelFunc
}

// Target is the state of one target.
type Target struct {
	IP     netip.Addr
	Status hetznersim.HealthStatus
	// Connections and FailedChecks are totals since the target was added.
	Connections, FailedChecks int
}

// StartUnknown makes these addresses show as unknown from the moment any balancer lists them. Call it before [Start].
func StartUnknown(sim *hetznersim.Sim, addresses ...netip.Addr) {
	for _, ip := range addresses {
		sim.SetHealth(0, hetznersim.Target{IP: ip}, unchecked().reported)
	}
}

// Start runs a data plane until the context ends.
func Start(ctx context.Context, sim *hetznersim.Sim, name string, port int, behaviour Behaviour, log *slog.Logger) *Balancer {
	b := &Balancer{sim: sim, name: name, port: port, behaviour: behaviour, log: log}
	go every(ctx, 0, syncInterval, func() { b.sync(ctx) })
	return b
}

// Targets returns the present targets.
func (b *Balancer) Targets() []Target {
	b.mu.Lock()
	defer b.mu.Unlock()
	targets := make([]Target, len(b.targets))
	for i, t := range b.targets {
		targets[i] = t.Target
		targets[i].Status = t.health.reported.Status
	}
	return targets
}

// Listener returns the listener as the data plane has it.
func (b *Balancer) Listener() hetznersim.Service {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.listener
}

// ID is zero until the balancer exists.
func (b *Balancer) ID() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.id
}

func (b *Balancer) sync(ctx context.Context) {
	config, _ := b.sim.BalancerNamed(b.name)
	listener, open := config.Service(b.port)
	if !open {
		config.Targets = nil
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	b.targets = slices.DeleteFunc(b.targets, func(t *target) bool {
		gone := config.ID != b.id || !slices.Contains(config.Targets, t.key)
		if gone {
			b.log.Info("target removed", "ip", t.IP, "open", t.open)
			t.remove()
			b.report(t, unchecked().reported)
		}
		return gone
	})
	b.id, b.algorithm = config.ID, config.Algorithm
	if !reflect.DeepEqual(listener, b.listener) {
		b.log.Info("listener changed", "to", listener.DestinationPort, "check", listener.HealthCheck)
		b.listener = listener
		for _, t := range b.targets {
			t.stopChecks()
			if b.behaviour.ServiceChangeResetsHealth {
				t.health = unchecked()
				b.report(t, t.health.reported)
			}
			b.startChecks(t)
		}
	}
	for _, listed := range config.Targets {
		if !slices.ContainsFunc(b.targets, func(t *target) bool { return t.key == listed }) {
			t := &target{Target: Target{IP: b.sim.AddressOf(listed)}, key: listed, health: unchecked()}
			b.log.Info("target added", "ip", t.IP)
			t.listed, t.remove = context.WithCancel(ctx)
			b.targets = append(b.targets, t)
			b.startChecks(t)
		}
	}
}

func (b *Balancer) startChecks(t *target) {
	ctx, stop := context.WithCancel(t.listed)
	t.stopChecks = stop
	settings, proxyHeader := b.listener.HealthCheck, b.listener.ProxyProtocol && b.behaviour.ChecksCarryProxyHeader
	interval := time.Duration(settings.Interval) * time.Second
	go every(ctx, rand.N(interval), interval, func() {
		result := b.behaviour.check(ctx, t.IP, settings, proxyHeader)
		b.mu.Lock()
		defer b.mu.Unlock()
		if ctx.Err() == nil {
			b.record(t, result, settings.Retries)
		}
	})
}

func (b *Balancer) record(t *target, result hetznersim.Health, retries int) {
	if result.Status != hetznersim.Healthy {
		t.FailedChecks++
	}
	before := t.health.reported
	if t.health = t.health.after(result, retries); t.health.reported != before {
		b.log.Info("target "+string(result.Status), "ip", t.IP, "detail", result.Detail)
		b.report(t, t.health.reported)
	}
}

func (b *Balancer) report(t *target, health hetznersim.Health) {
	health.ListenPort = b.port
	b.sim.SetHealth(b.id, t.key, health)
}

func every(ctx context.Context, first, interval time.Duration, do func()) {
	for next := time.Now().Add(first); ; next = next.Add(interval) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(next)):
			do()
		}
	}
}
