package hetznersim_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	clocktesting "k8s.io/utils/clock/testing"

	sim "robotlb/internal/testing/hetznersim"
)

const (
	robotIP   = "203.0.113.1"
	vSwitchIP = "10.1.0.5"
)

// project is a simulator with one network, one owned Robot address and a client.
type project struct {
	*sim.Sim
	t       *testing.T
	ctx     context.Context //nolint:containedctx // Lives as long as the test.
	clock   *clocktesting.FakeClock
	api     *hcloud.Client
	lbs     *hcloud.LoadBalancerClient
	network *hcloud.Network
}

func newProject(t *testing.T, switches sim.Switches) *project {
	t.Helper()
	clock := clocktesting.NewFakeClock(time.Unix(1_800_000_000, 0))
	p := &project{Sim: sim.New(sim.Options{Switches: switches, Clock: clock}), t: t, ctx: t.Context(), clock: clock}
	p.api = p.client(sim.DefaultToken)
	p.lbs = &p.api.LoadBalancer
	p.network = &hcloud.Network{ID: must(p.AddNetwork(sim.RobotNetwork("cluster"))).ID}
	p.OwnRobotIPs(netip.MustParseAddr(robotIP))
	return p
}

func (p *project) client(token string) *hcloud.Client {
	return hcloud.NewClient(
		hcloud.WithEndpoint(sim.Endpoint), hcloud.WithHTTPClient(p.Client()), hcloud.WithToken(token),
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
	)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func got[T any](value T, _ *hcloud.Response, err error) T { return must(value, err) }

// codeOf names the outcome of a call: "ok", the API's code, or the error's text.
func codeOf[T any](_ T, _ *hcloud.Response, err error) string { return errorCode(err) }

func errorCode(err error) string {
	if err == nil {
		return "ok"
	}
	if apiErr, ok := errors.AsType[hcloud.Error](err); ok {
		return string(apiErr.Code)
	}
	return err.Error()
}

func equal[T any](t *testing.T, what string, have, want T) {
	t.Helper()
	if diff := cmp.Diff(want, have, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{})); diff != "" {
		t.Errorf("%s (-want +have):\n%s", what, diff)
	}
}

// seed stores a balancer that is attached to the project's network.
func (p *project) seed(b sim.Balancer) *hcloud.LoadBalancer {
	b.Name, b.Network = "web", p.network.ID
	return &hcloud.LoadBalancer{ID: must(p.AddBalancer(b)).ID}
}

func (p *project) read(lb *hcloud.LoadBalancer) *hcloud.LoadBalancer {
	return got(p.lbs.GetByID(p.ctx, lb.ID))
}

func (p *project) state(lb *hcloud.LoadBalancer) sim.Balancer {
	b, _ := p.Balancer(lb.ID)
	return b
}

func (p *project) add(lb *hcloud.LoadBalancer, ip string) (*hcloud.Action, *hcloud.Response, error) {
	return p.lbs.AddIPTarget(p.ctx, lb, hcloud.LoadBalancerAddIPTargetOpts{IP: net.ParseIP(ip)})
}

// poll returns an action's status, or its error code.
func (p *project) poll(a *hcloud.Action) string {
	a = got(p.api.Action.GetByID(p.ctx, a.ID))
	if a.ErrorCode != "" {
		return a.ErrorCode
	}
	return string(a.Status)
}

func (p *project) createOpts(ips ...string) hcloud.LoadBalancerCreateOpts {
	opts := hcloud.LoadBalancerCreateOpts{
		Name: "web", LoadBalancerType: &hcloud.LoadBalancerType{Name: "lb11"},
		Location: &hcloud.Location{Name: "hel1"}, Network: p.network,
	}
	for _, ip := range ips {
		opts.Targets = append(opts.Targets, hcloud.LoadBalancerCreateOptsTarget{
			Type: hcloud.LoadBalancerTargetTypeIP, IP: hcloud.LoadBalancerCreateOptsTargetIP{IP: ip},
		})
	}
	return opts
}

type rawAnswer struct {
	status int
	header http.Header
	body   string
}

// raw sends what hcloud-go would not.
func (p *project) raw(method, path, body string) rawAnswer {
	req := must(http.NewRequestWithContext(p.ctx, method, sim.Endpoint+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+sim.DefaultToken)
	resp, err := p.Client().Do(req)
	if err != nil {
		p.t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	return rawAnswer{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

func (a rawAnswer) expect(t *testing.T, status int, text string) {
	t.Helper()
	if a.status != status || !strings.Contains(a.body, text) {
		t.Errorf("answer is %d %s, want %d with %s", a.status, a.body, status, text)
	}
}

func targets(ips ...string) []sim.Target {
	list := make([]sim.Target, len(ips))
	for i, ip := range ips {
		list[i] = sim.IPTarget(ip)
	}
	return list
}

func listeners(ports ...int) []sim.Service {
	list := make([]sim.Service, len(ports))
	for i, port := range ports {
		list[i] = sim.Service{ListenPort: port, DestinationPort: 30000}
	}
	return list
}
