package hetznersim_test

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	sim "robotlb/internal/testing/hetznersim"
)

func TestLifeOfABalancer(t *testing.T) {
	p := newProject(t, sim.Switches{})
	opts := p.createOpts(robotIP, vSwitchIP)
	opts.Labels = map[string]string{"robotlb/service-uid": "1", "empty": ""}
	opts.Services = []hcloud.LoadBalancerCreateOptsService{{Protocol: "tcp", ListenPort: new(22), DestinationPort: new(30022)}, {Protocol: "http"}}
	lb := got(p.lbs.Create(p.ctx, opts)).LoadBalancer
	equal(t, "answer",
		[]string{lb.PublicNet.IPv4.IP.String(), lb.PublicNet.IPv6.IP.String(), lb.PrivateNet[0].IP.String(), lb.Targets[1].IP.IP, string(lb.Location.NetworkZone)},
		[]string{"198.18.0.1", "2001:db8:8000:2::1", "10.0.0.2", vSwitchIP, "eu-central"})
	want := []sim.Service{
		{Protocol: sim.TCP, ListenPort: 22, DestinationPort: 30022, HealthCheck: sim.HealthCheck{Protocol: sim.TCP, Port: 30022, Interval: 15, Timeout: 10, Retries: 3}},
		{
			Protocol: sim.HTTP, ListenPort: 80, DestinationPort: 80,
			HTTP: &sim.ServiceHTTP{CookieName: "HCLBSTICKY", CookieLifetime: 300, TimeoutIdle: 50},
			HealthCheck: sim.HealthCheck{
				Protocol: sim.HTTP, Port: 80, Interval: 15, Timeout: 10, Retries: 3,
				HTTP: &sim.HealthCheckHTTP{Path: "/", StatusCodes: []string{"2??", "3??"}},
			},
		},
	}
	equal(t, "defaults", p.state(lb).Services, want)

	got(p.lbs.UpdateService(p.ctx, lb, 22, hcloud.LoadBalancerUpdateServiceOpts{Protocol: "http", DestinationPort: new(31000)}))
	got(p.lbs.DeleteService(p.ctx, lb, 80))
	want[0].Protocol, want[0].DestinationPort, want[0].HTTP = sim.HTTP, 31000, want[1].HTTP
	equal(t, "the health check stays as it was", p.state(lb).Services, want[:1])

	equal(t, "labels after a rename", got(p.lbs.Update(p.ctx, lb, hcloud.LoadBalancerUpdateOpts{Name: "new"})).Labels, opts.Labels)
	replaced := map[string]string{"a": "b"}
	equal(t, "labels after a PUT", got(p.lbs.Update(p.ctx, lb, hcloud.LoadBalancerUpdateOpts{Labels: replaced})).Labels, replaced)

	got(p.lbs.ChangeAlgorithm(p.ctx, lb, hcloud.LoadBalancerChangeAlgorithmOpts{Type: "least_connections"}))
	got(p.lbs.ChangeDNSPtr(p.ctx, lb, "198.18.0.1", new("www.example.org")))
	got(p.lbs.RemoveIPTarget(p.ctx, lb, net.ParseIP(robotIP)))
	got(p.lbs.DisablePublicInterface(p.ctx, lb))
	got(p.lbs.ChangeProtection(p.ctx, lb, hcloud.LoadBalancerChangeProtectionOpts{Delete: new(true)}))
	now := p.read(lb)
	equal(t, "after the actions",
		fmt.Sprintln(now.Name, now.Algorithm.Type, now.PublicNet.IPv4.DNSPtr, len(now.Targets), now.PublicNet.Enabled),
		"new least_connections www.example.org 1 false\n")

	equal(t, "protected delete", codeOf(p.lbs.DeleteWithResult(p.ctx, lb)), "protected")
	got(p.lbs.ChangeProtection(p.ctx, lb, hcloud.LoadBalancerChangeProtectionOpts{Delete: new(false)}))
	equal(t, "delete", p.poll(got(p.lbs.DeleteWithResult(p.ctx, lb)).Action), "success")
	equal(t, "left behind", len(p.Balancers())+len(p.PrimaryIPs()), 0)
}

func TestPages(t *testing.T) {
	p := newProject(t, sim.Switches{})
	for i := range 120 {
		must(p.AddBalancer(sim.Balancer{Name: fmt.Sprintf("lb-%03d", i)}))
	}
	all := must(p.lbs.AllWithOpts(p.ctx, hcloud.LoadBalancerListOpts{Sort: []string{"name:desc"}}))
	equal(t, "all", fmt.Sprintln(len(all), all[0].Name, all[119].Name, p.Count()), "120 lb-119 lb-000 3\n")
	equal(t, "by name", got(p.lbs.GetByName(p.ctx, "lb-007")).ID, all[112].ID)
	p.raw(http.MethodGet, "/load_balancers?per_page=1000", "").expect(t, 200, `"per_page":50,"previous_page":null,"next_page":2,"last_page":3`)
	p.raw(http.MethodGet, "/load_balancers?per_page=x&page=9", "").expect(t, 200, `[],"meta":{"pagination":{"page":9,"per_page":25,"previous_page":8,"next_page":null`)
	p.raw(http.MethodGet, "/load_balancers?sort=size", "").expect(t, 422, "'sort'")
	p.raw(http.MethodPatch, "/load_balancers", "").expect(t, 405, "method_not_allowed")
	p.raw(http.MethodGet, "/datacenters", "").expect(t, 410, "deprecated_api_endpoint")
}

func TestLabelSelectors(t *testing.T) {
	p := newProject(t, sim.Switches{})
	must(p.AddBalancer(sim.Balancer{Name: "a", Labels: map[string]string{"x/k": "1", "m": "1"}}))
	must(p.AddBalancer(sim.Balancer{Name: "b", Labels: map[string]string{"x/k": "2"}}))
	must(p.AddBalancer(sim.Balancer{Name: "c"}))
	for selector, want := range map[string]string{
		"x/k=1": "a", "x/k==2": "b", "x/k!=1": "b", "x/k": "ab", "!x/k": "c",
		"x/k in (1, 2)": "ab", "x/k notin (1)": "bc", "x/k in (1,2),!m": "b",
	} {
		names := ""
		for _, lb := range must(p.lbs.AllWithOpts(p.ctx, hcloud.LoadBalancerListOpts{ListOpts: hcloud.ListOpts{LabelSelector: selector}})) {
			names += lb.Name
		}
		equal(t, selector, names, want)
	}
	for _, selector := range []string{"k=", "k=1,", "k in (1", "k=a/b", "=1"} {
		p.raw(http.MethodGet, "/load_balancers?label_selector="+url.QueryEscape(selector), "").expect(t, 422, "invalid_input")
	}
}

func TestConsoleAndObserver(t *testing.T) {
	p := newProject(t, sim.Switches{})
	var seen []string
	p.Observe(func(c sim.Change) {
		count := func(b *sim.Balancer) int {
			if b == nil {
				return -1
			}
			return len(b.Targets)
		}
		seen = append(seen, fmt.Sprint(c.Cause, ":", count(c.Before), count(c.After), len(p.Balancers())))
	})
	lb := p.seed(sim.Balancer{Services: listeners(80), Targets: targets(vSwitchIP)})
	got(p.add(lb, robotIP))

	p.state(lb).Services[0].ListenPort = 1
	for _, spoil := range []func(*sim.Balancer){
		func(b *sim.Balancer) { b.Location = "fsn1" },
		func(b *sim.Balancer) { b.Network = 0 },
		func(b *sim.Balancer) { b.Services = listeners(1, 1) },
	} {
		if p.EditBalancer(lb.ID, spoil) == nil {
			t.Errorf("an impossible edit was accepted: %+v", p.state(lb))
		}
	}
	equal(t, "edit", p.EditBalancer(lb.ID, func(b *sim.Balancer) { b.Name = "renamed" }), nil)
	equal(t, "after the edits", fmt.Sprintln(p.read(lb).Name, p.read(lb).Services[0].ListenPort), "renamed 80\n")
	equal(t, "delete network", p.DeleteNetwork(p.network.ID), nil)
	equal(t, "delete", p.DeleteBalancer(lb.ID), nil)
	equal(t, "changes", seen, []string{"console:-1 1 1", "add_target:1 2 1", "console:2 2 1", "console:2 1 1", "console:1 -1 0"})
}

func TestServerTargetsAndHealth(t *testing.T) {
	p := newProject(t, sim.Switches{})
	lb := p.seed(sim.Balancer{Services: listeners(80, 443)})
	must(p.AddServer(sim.Server{ID: 7, Labels: map[string]string{"role": "web"}, PrivateNet: []sim.ServerNetwork{{
		Network: p.network.ID, IP: netip.MustParseAddr("10.0.0.7"), AliasIPs: []netip.Addr{netip.MustParseAddr("10.0.0.8")},
	}}}))
	must(p.AddServer(sim.Server{ID: 8, IPv4: netip.MustParseAddr("192.0.2.8")}))
	servers := must(p.api.Server.All(p.ctx))
	equal(t, "addresses", fmt.Sprint(servers[0].PrivateNet[0].Aliases, servers[1].PublicNet.IPv4.IP), "[10.0.0.8] 192.0.2.8")
	add := func(server *hcloud.Server, private bool) string {
		return codeOf(p.lbs.AddServerTarget(p.ctx, lb, hcloud.LoadBalancerAddServerTargetOpts{Server: server, UsePrivateIP: &private}))
	}
	equal(t, "outcomes",
		[]string{add(servers[0], false), add(servers[1], true), codeOf(p.add(lb, "10.0.0.8")), add(servers[1], false)},
		[]string{"resolve_cloud_public_targets_error", "resolve_cloud_private_targets_error", "cloud_resource_ip_not_allowed", "ok"})
	got(p.lbs.AddLabelSelectorTarget(p.ctx, lb, hcloud.LoadBalancerAddLabelSelectorTargetOpts{Selector: "role=web", UsePrivateIP: new(true)}))
	equal(t, "selected server", p.read(lb).Targets[1].Targets[0].Server.Server.ID, 7)

	p.SetHealth(0, sim.Target{Server: 8}, sim.Health{ListenPort: 443, Status: sim.Unhealthy, Detail: "layer4_timeout"})
	p.raw(http.MethodGet, "/load_balancers", "").expect(t, 200,
		`{"id":8},"health_status":[{"listen_port":80,"status":"healthy"},{"listen_port":443,"status":"unhealthy","detail":"layer4_timeout"}]`)
	equal(t, "delete server", p.DeleteServer(8), nil)
	equal(t, "targets", p.state(lb).Targets, []sim.Target{{Selector: "role=web", UsePrivateIP: true}})
}

func TestPrimaryIPs(t *testing.T) {
	p := newProject(t, sim.Switches{})
	create := func(ip sim.PrimaryIP) (hcloud.LoadBalancerCreateResult, *hcloud.Response, error) {
		opts := p.createOpts()
		opts.PublicNet = &hcloud.LoadBalancerCreateOptsPublicNet{IPv4: &hcloud.PrimaryIP{ID: must(p.AddPrimaryIP(ip)).ID}}
		return p.lbs.Create(p.ctx, opts)
	}
	equal(t, "assigned", codeOf(create(sim.PrimaryIP{AssigneeID: 1})), "primary_ip_assigned")
	equal(t, "blocked", codeOf(create(sim.PrimaryIP{Blocked: true})), "primary_ip_blocked")
	equal(t, "elsewhere", codeOf(create(sim.PrimaryIP{Location: "fsn1"})), "primary_ip_location_mismatch")
	equal(t, "IPv6", codeOf(create(sim.PrimaryIP{Addr: netip.MustParseAddr("2001:db8::")})), "primary_ip_version_mismatch")

	lb := got(create(sim.PrimaryIP{Addr: netip.MustParseAddr("192.0.2.1"), Labels: map[string]string{"pool": "a"}})).LoadBalancer
	pool := func() *hcloud.PrimaryIP {
		return must(p.api.PrimaryIP.AllWithOpts(p.ctx, hcloud.PrimaryIPListOpts{ListOpts: hcloud.ListOpts{LabelSelector: "pool"}}))[0]
	}
	equal(t, "address", lb.PublicNet.IPv4.IP.String(), "192.0.2.1")
	equal(t, "assignee", pool().AssigneeID, lb.ID)
	got(p.lbs.DeleteWithResult(p.ctx, lb))
	equal(t, "assignee after the delete", pool().AssigneeID, 0)
}

func TestCatalog(t *testing.T) {
	p := newProject(t, sim.Switches{})
	kind := got(p.api.LoadBalancerType.GetByName(p.ctx, "lb21"))
	equal(t, "lb21", []int{kind.MaxServices, kind.MaxTargets, kind.MaxAssignedCertificates, len(kind.Pricings)}, []int{15, 75, 25, 6})
	equal(t, "zone", got(p.api.Location.GetByID(p.ctx, 4)).NetworkZone, "us-east")
	subnet := got(p.api.Network.GetByName(p.ctx, "cluster")).Subnets[1]
	equal(t, "subnet", fmt.Sprintln(subnet.Type, subnet.IPRange, subnet.Gateway), "vswitch 10.1.0.0/16 10.1.0.1\n")
	equal(t, "overlap is refused", p.AddSubnet(p.network.ID, sim.Subnet{Range: netip.MustParsePrefix("10.1.2.0/24")}) != nil, true)

	cloudOnly := sim.RobotNetwork("cloud")
	cloudOnly.Subnets = cloudOnly.Subnets[:1]
	p.network.ID = must(p.AddNetwork(cloudOnly)).ID
	equal(t, "private target", codeOf(p.add(p.seed(sim.Balancer{}), vSwitchIP)), "network_has_no_vswitch_subnet")
}
