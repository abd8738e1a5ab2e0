package hetznersim_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	sim "robotlb/internal/testing/hetznersim"
)

func TestRefusedActionsChangeNothing(t *testing.T) {
	tcp := func(rest string) string {
		return `{"protocol":"tcp","listen_port":1,"destination_port":1,` + rest + `}`
	}
	httpCheck := func(rest string) string { return tcp(`"health_check":{"protocol":"http","http":{` + rest + `}}`) }
	ip := func(addr string) string { return `{"type":"ip","ip":{"ip":"` + addr + `"}}` }
	for _, tc := range []struct {
		action, body string
		status       int
		text         string
	}{
		{"add_service", `{`, 400, "json_error"},
		{"add_service", `{"listen_port":"80"}`, 422, "'listen_port'"},
		{"add_service", `{"protocol":"udp","listen_port":1,"destination_port":1}`, 422, "'protocol'"},
		{"add_service", `{"protocol":"tcp","listen_port":1}`, 422, "'destination_port'"},
		{"add_service", `{"protocol":"tcp","listen_port":65536,"destination_port":1}`, 422, "'listen_port'"},
		{"add_service", `{"protocol":"http"}`, 412, "source_port_already_used"},
		{"add_service", `{"protocol":"https"}`, 422, "'http.certificates'"},
		{"add_service", `{"protocol":"https","http":{"certificates":[9]}}`, 422, "certificate 9 not found"},
		{"add_service", `{"protocol":"http","listen_port":1,"http":{"redirect_http":true}}`, 422, "'http.redirect_http'"},
		{"add_service", `{"protocol":"http","listen_port":1,"http":{"cookie_lifetime":29}}`, 422, "'http.cookie_lifetime'"},
		{"add_service", `{"protocol":"http","listen_port":1,"http":{"cookie_name":""}}`, 422, "'http.cookie_name'"},
		{"add_service", `{"protocol":"http","listen_port":1,"http":{"timeout_idle":301}}`, 422, "'http.timeout_idle'"},
		{"add_service", tcp(`"http":{"sticky_sessions":true}`), 422, "'http'"},
		{"add_service", tcp(`"health_check":{"protocol":"https"}`), 422, "'health_check.protocol'"},
		{"add_service", tcp(`"health_check":{"retries":0}`), 422, "healthCheckRetries"},
		{"add_service", tcp(`"health_check":{"interval":2,"timeout":1}`), 422, "'health_check.interval'"},
		{"add_service", tcp(`"health_check":{"http":{"path":"/"}}`), 422, "'health_check.http'"},
		{"add_service", httpCheck(`"path":"/a b"`), 422, "'health_check.http.path'"},
		{"add_service", httpCheck(`"domain":"a%b"`), 422, "'health_check.http.domain'"},
		{"add_service", httpCheck(`"status_codes":["2xx"]`), 422, "'health_check.http.status_codes'"},
		{"add_service", httpCheck(`"response":"` + strings.Repeat("x", 257) + `"`), 422, "'health_check.http.response'"},
		{"update_service", `{"listen_port":81}`, 404, "not_found"},
		{"update_service", `{"listen_port":80,"destination_port":0}`, 422, "'destination_port'"},
		{"delete_service", `{"listen_port":81}`, 404, "not_found"},
		{"add_target", ip(robotIP), 422, "target_already_defined"},
		{"add_target", ip("203.0.113.2"), 422, "ip_not_owned"},
		{"add_target", ip("198.18.0.1"), 422, "cloud_resource_ip_not_allowed"},
		{"add_target", ip("10.0.0.9"), 422, "ip_not_in_vswitch_subnet"},
		{"add_target", ip("<nil>"), 422, "'ip'"},
		{"add_target", `{"type":"server","server":{"id":9}}`, 422, "'server'"},
		{"add_target", `{"type":"label_selector","label_selector":{"selector":"a="}}`, 422, "'label_selector'"},
		{"remove_target", ip(vSwitchIP), 404, "load_balancer_target_not_found"},
		{"attach_to_network", `{"network":9}`, 404, "not_found"},
		{"change_algorithm", `{"type":"random"}`, 422, "'type'"},
		{"change_type", `{"load_balancer_type":"LB21"}`, 422, "'load_balancer_type'"},
		{"change_dns_ptr", `{"ip":"203.0.113.1","dns_ptr":"a.example"}`, 422, "'ip'"},
		{"disable_public_interface", ``, 422, "targets_without_use_private_ip"},
	} {
		t.Run(tc.action+" "+tc.text, func(t *testing.T) {
			p := newProject(t, sim.Switches{})
			lb := p.seed(sim.Balancer{Services: listeners(80), Targets: targets(robotIP)})
			before := p.state(lb)
			p.raw(http.MethodPost, fmt.Sprintf("/load_balancers/%d/actions/%s", lb.ID, tc.action), tc.body).expect(t, tc.status, tc.text)
			equal(t, "balancer", p.state(lb), before)
		})
	}
}

func TestRefusedCreateLeavesNothing(t *testing.T) {
	type opts = hcloud.LoadBalancerCreateOpts
	for name, tc := range map[string]struct {
		spoil func(*opts)
		want  string
	}{
		"name taken":       {func(o *opts) { o.Name = "taken" }, "uniqueness_error"},
		"name with space":  {func(o *opts) { o.Name = "web " }, "invalid_input"},
		"long name":        {func(o *opts) { o.Name = strings.Repeat("n", 129) }, "invalid_input"},
		"slash in a value": {func(o *opts) { o.Labels = map[string]string{"a": "b/c"} }, "invalid_input"},
		"long value":       {func(o *opts) { o.Labels = map[string]string{"a": strings.Repeat("v", 64)} }, "invalid_input"},
		"reserved prefix":  {func(o *opts) { o.Labels = map[string]string{"hetzner.cloud/a": ""} }, "invalid_input"},
		"no place":         {func(o *opts) { o.Location = nil }, "invalid_input"},
		"another zone":     {func(o *opts) { o.Location.Name = "ash" }, "no_subnet_available"},
		"no network":       {func(o *opts) { o.Network = nil }, "load_balancer_not_attached_to_network"},
		"private only":     {func(o *opts) { o.PublicInterface = new(false) }, "load_balancer_public_interface_disabled"},
		"target twice":     {func(o *opts) { o.Targets[0] = o.Targets[1] }, "target_already_defined"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, sim.Switches{})
			must(p.AddBalancer(sim.Balancer{Name: "taken"}))
			o := p.createOpts(robotIP, vSwitchIP)
			tc.spoil(&o)
			equal(t, "create", codeOf(p.lbs.Create(p.ctx, o)), tc.want)
			equal(t, "balancers and addresses", []int{len(p.Balancers()), len(p.PrimaryIPs())}, []int{1, 2})
		})
	}
}

func TestLimits(t *testing.T) {
	p := newProject(t, sim.Switches{})
	full := sim.Balancer{Services: listeners(1, 2, 3, 4, 5)}
	for i := range 25 {
		full.Targets = append(full.Targets, sim.IPTarget(fmt.Sprint("10.1.1.", i)))
	}
	lb := p.seed(full)
	toType := func(name string) string {
		return codeOf(p.lbs.ChangeType(p.ctx, lb, hcloud.LoadBalancerChangeTypeOpts{LoadBalancerType: &hcloud.LoadBalancerType{Name: name}}))
	}
	equal(t, "26th target", codeOf(p.add(lb, robotIP)), "resource_limit_exceeded")
	equal(t, "6th service", codeOf(p.lbs.AddService(p.ctx, lb, hcloud.LoadBalancerAddServiceOpts{Protocol: "http"})), "resource_limit_exceeded")
	equal(t, "upgrade", toType("lb21"), "ok")
	equal(t, "26th target of lb21", codeOf(p.add(lb, robotIP)), "ok")
	equal(t, "downgrade", toType("lb11"), "invalid_load_balancer_type")

	p.SetQuota(1)
	opts := p.createOpts()
	opts.Name = "second"
	equal(t, "create past the quota", codeOf(p.lbs.Create(p.ctx, opts)), "resource_limit_exceeded")
}

func TestAttach(t *testing.T) {
	for body, want := range map[string]string{
		``:                          "10.0.0.3",
		`,"ip":"10.0.0.9"`:          "10.0.0.9",
		`,"ip_range":"10.2.0.0/24"`: "10.2.0.1",
		`,"ip":"10.0.0.1"`:          "ip_not_available",
		`,"ip":"10.0.0.2"`:          "ip_not_available",
		`,"ip":"10.9.0.1"`:          "no_subnet_available",
		`,"ip_range":"10.9.0.0/24"`: "service_error",

		`,"ip":"10.0.0.9","ip_range":"10.2.0.0/24"`: "service_error",
	} {
		t.Run(body, func(t *testing.T) {
			p := newProject(t, sim.Switches{})
			equal(t, "add subnet", p.AddSubnet(p.network.ID, sim.Subnet{Range: netip.MustParsePrefix("10.2.0.0/24")}), nil)
			p.seed(sim.Balancer{})
			lb := &hcloud.LoadBalancer{ID: must(p.AddBalancer(sim.Balancer{Name: "new"})).ID}
			attach := func() rawAnswer {
				return p.raw(http.MethodPost, fmt.Sprintf("/load_balancers/%d/actions/attach_to_network", lb.ID), fmt.Sprintf(`{"network":%d%s}`, p.network.ID, body))
			}
			if !strings.HasPrefix(want, "10.") {
				attach().expect(t, 422, want)
				return
			}
			attach().expect(t, 201, `"type":"network"`)
			equal(t, "address", p.read(lb).PrivateNet[0].IP.String(), want)
			attach().expect(t, 422, "load_balancer_already_attached")
		})
	}
}
