package main

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"robotlb/hack/livetest/responder"
)

// The run's network has no servers, so its addresses can be targets without sending traffic to anyone.
var (
	networkRange = netip.MustParsePrefix("10.250.0.0/16")
	cloudRange   = netip.MustParsePrefix("10.250.0.0/24")
	vSwitchRange = netip.MustParsePrefix("10.250.1.0/24")
	inVSwitch    = netip.MustParseAddr("10.250.1.10")
	inNoSubnet   = netip.MustParseAddr("10.250.2.10")
)

const listenPort = 80

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

// ensureNetwork creates the run's network when the first experiment needs it.
func (p *project) ensureNetwork(ctx context.Context) error {
	if p.network != nil {
		return nil
	}
	subnets := []hcloud.NetworkSubnet{{Type: hcloud.NetworkSubnetTypeCloud, IPRange: ipNet(cloudRange), NetworkZone: robotZone}}
	if p.cfg.vSwitch != 0 {
		subnets = append(subnets, hcloud.NetworkSubnet{Type: hcloud.NetworkSubnetTypeVSwitch, IPRange: ipNet(vSwitchRange), NetworkZone: robotZone, VSwitchID: p.cfg.vSwitch})
	}
	return p.creating(ctx, func(ctx context.Context) (err error) {
		p.network, _, err = p.once.Network.Create(ctx, hcloud.NetworkCreateOpts{Name: p.name, Labels: p.labels(), IPRange: ipNet(networkRange), Subnets: subnets})
		if err != nil {
			return fmt.Errorf("create the network: %w", err)
		}
		return nil
	})
}

// order sends the create request for the experiment's balancer, with the type and location that were announced.
func (t *trial) order(ctx context.Context, opts hcloud.LoadBalancerCreateOpts) (*hcloud.Action, error) {
	opts.Name, opts.Labels = t.name+"-"+t.experiment.name, t.labels()
	opts.LoadBalancerType = &hcloud.LoadBalancerType{Name: t.experiment.balancerType}
	opts.Location = &hcloud.Location{Name: t.locationOf(t.experiment).Name}
	var created hcloud.LoadBalancerCreateResult
	err := t.creating(ctx, func(ctx context.Context) (err error) {
		created, _, err = t.once.LoadBalancer.Create(ctx, opts)
		return err
	})
	t.lb = created.LoadBalancer
	return created.Action, err
}

// create returns once the balancer is complete and has been read.
func (t *trial) create(ctx context.Context, opts hcloud.LoadBalancerCreateOpts) error {
	action, err := t.order(ctx, opts)
	if err != nil {
		return err
	}
	if err := t.await(ctx, action); err != nil {
		return err
	}
	return t.read(ctx)
}

// prepare creates a bare balancer and makes changes that no question is about.
func (t *trial) prepare(ctx context.Context, changes ...change) error {
	if err := t.create(ctx, hcloud.LoadBalancerCreateOpts{}); err != nil {
		return fmt.Errorf("create a balancer: %w", err)
	}
	return t.apply(ctx, changes...)
}

// prepareInNetwork is prepare for a balancer in the run's network.
func (t *trial) prepareInNetwork(ctx context.Context, changes ...change) error {
	if err := t.ensureNetwork(ctx); err != nil {
		return err
	}
	return t.prepare(ctx, append([]change{t.attach(cloudRange)}, changes...)...)
}

func (t *trial) read(ctx context.Context) error {
	lb, _, err := t.reads.LoadBalancer.GetByID(ctx, t.lb.ID)
	if err != nil {
		return err
	}
	if lb == nil {
		return fmt.Errorf("balancer %s is gone", t.lb.Name)
	}
	t.lb = lb
	return nil
}

// readUntil reads the balancer until a condition holds.
func (t *trial) readUntil(ctx context.Context, limit time.Duration, holds func() bool) (time.Duration, error) {
	return poll(ctx, limit, func() (bool, error) {
		err := t.read(ctx)
		return err == nil && holds(), err
	})
}

func (t *trial) hasAddress() bool { return t.lb.PublicNet.IPv4.IP != nil }

func (t *trial) attach(subnet netip.Prefix) change {
	return func(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
		return t.once.LoadBalancer.AttachToNetwork(ctx, t.lb, hcloud.LoadBalancerAttachToNetworkOpts{Network: t.network, IPRange: ipNet(subnet)})
	}
}

func (t *trial) detach(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
	return t.once.LoadBalancer.DetachFromNetwork(ctx, t.lb, hcloud.LoadBalancerDetachFromNetworkOpts{Network: t.network})
}

func (t *trial) turnPrivate(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
	return t.once.LoadBalancer.DisablePublicInterface(ctx, t.lb)
}

func (t *trial) addAddress(addr netip.Addr) change {
	return func(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
		return t.once.LoadBalancer.AddIPTarget(ctx, t.lb, hcloud.LoadBalancerAddIPTargetOpts{IP: addr.AsSlice()})
	}
}

func (t *trial) addServer(server *hcloud.Server) change {
	return func(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
		return t.once.LoadBalancer.AddServerTarget(ctx, t.lb, hcloud.LoadBalancerAddServerTargetOpts{Server: server, UsePrivateIP: new(false)})
	}
}

// addResponder adds a Cloud server by its ID, since Hetzner refuses its address.
func (t *trial) addResponder(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
	if t.responderServer != nil {
		return t.addServer(t.responderServer)(ctx)
	}
	return t.addAddress(t.cfg.responder)(ctx)
}

func (t *trial) removeResponder(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
	if t.responderServer != nil {
		return t.once.LoadBalancer.RemoveServerTarget(ctx, t.lb, t.responderServer)
	}
	return t.once.LoadBalancer.RemoveIPTarget(ctx, t.lb, t.cfg.responder.AsSlice())
}

func (t *trial) addListener(opts hcloud.LoadBalancerAddServiceOpts) change {
	return func(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
		return t.once.LoadBalancer.AddService(ctx, t.lb, opts)
	}
}

func tcpListener(port int) hcloud.LoadBalancerAddServiceOpts {
	return hcloud.LoadBalancerAddServiceOpts{Protocol: hcloud.LoadBalancerServiceProtocolTCP, ListenPort: &port, DestinationPort: new(responder.Port)}
}

// check is an HTTP health check of the responder. Its domain is sent empty, as robotlb sends one that is not set.
type check struct {
	port              int
	path              string
	interval, timeout time.Duration
	retries           int
}

// quickCheck is the fastest that Hetzner allows.
func quickCheck(port int, path string) check {
	return check{port, path, 3 * time.Second, 2 * time.Second, 1}
}

func checkedListener(c check) hcloud.LoadBalancerAddServiceOpts {
	opts := tcpListener(listenPort)
	opts.HealthCheck = &hcloud.LoadBalancerAddServiceOptsHealthCheck{
		Protocol: hcloud.LoadBalancerServiceProtocolHTTP, Port: &c.port, Interval: &c.interval, Timeout: &c.timeout, Retries: &c.retries,
		HTTP: &hcloud.LoadBalancerAddServiceOptsHealthCheckHTTP{Path: &c.path, Domain: new("")},
	}
	return opts
}

func (t *trial) setCheck(c check) change {
	return func(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
		return t.once.LoadBalancer.UpdateService(ctx, t.lb, listenPort, hcloud.LoadBalancerUpdateServiceOpts{
			HealthCheck: &hcloud.LoadBalancerUpdateServiceOptsHealthCheck{
				Protocol: hcloud.LoadBalancerServiceProtocolHTTP, Port: &c.port, Interval: &c.interval, Timeout: &c.timeout, Retries: &c.retries,
				HTTP: &hcloud.LoadBalancerUpdateServiceOptsHealthCheckHTTP{Path: &c.path, Domain: new("")},
			},
		})
	}
}
