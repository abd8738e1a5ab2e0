package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"robotlb/hack/livetest/responder"
	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/traffic/lbmodel"
)

const (
	robotIPv4 = "203.0.113.10"
	robotIPv6 = "2001:db8::1"
	cloudIPv4 = "203.0.113.20"
)

// allFlags let every experiment run.
var allFlags = []string{
	"-yes", "-responder", robotIPv4, "-robot-ipv6", robotIPv6, "-vswitch", "4711",
	"-domain", "example.org", "-server-without-ipv4", "private", "-exhaust-budget",
}

// slow makes actions last long enough to be seen running.
var slow = hetznersim.Switches{ActionDuration: 2 * time.Second, IssuanceDuration: 2 * time.Second}

// world is a simulated project that somebody else uses too, with a model of its balancers' traffic. The responder
// and the balancers are reached without sockets.
type world struct {
	*hetznersim.Sim
	t *testing.T
	outside
	endpoint string
	output   strings.Builder
	// closedPort is one on which the responder cannot be reached.
	closedPort uint16
	// before is what the project held at the start.
	before inventory

	mu      sync.Mutex
	model   *lbmodel.Balancer
	address netip.Addr
	created []hetznersim.Balancer
}

type inventory struct {
	Balancers    []hetznersim.Balancer
	Networks     []hetznersim.Network
	Certificates []hetznersim.Certificate
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// onFakeClock runs a test in which waiting takes no time.
func onFakeClock(t *testing.T, switches hetznersim.Switches, behaviour lbmodel.Behaviour, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		// This lets the model's last checks time out.
		t.Cleanup(func() { time.Sleep(time.Hour) })
		test(newWorld(t, switches, behaviour))
	})
}

func newWorld(t *testing.T, switches hetznersim.Switches, behaviour lbmodel.Behaviour) *world {
	w := &world{Sim: hetznersim.New(hetznersim.Options{Switches: switches}), t: t, endpoint: "http://127.0.0.1/v1"}
	w.outside = outside{token: hetznersim.DefaultToken, in: strings.NewReader(""), out: &w.output, transport: w.Sim, dial: w.dialBalancer}
	w.OwnRobotIPs(netip.MustParseAddr(robotIPv4), netip.MustParseAddr(robotIPv6))
	w.AddDNSZone("example.org")
	must(w.AddServer(hetznersim.Server{Name: "private"}))
	must(w.AddServer(hetznersim.Server{Name: "cloud", IPv4: netip.MustParseAddr(cloudIPv4)}))

	anotherRun := map[string]string{runLabel: "live-test-another2"}
	must(w.AddBalancer(hetznersim.Balancer{Name: "production"}))
	must(w.AddBalancer(hetznersim.Balancer{Name: "live-test-another2-creation", Labels: anotherRun}))
	must(w.AddNetwork(hetznersim.RobotNetwork("production")))
	must(w.AddCertificate(hetznersim.Certificate{Name: "production"}))
	w.before = w.inventory()

	w.RunHealthChecks(func(hetznersim.Balancer, hetznersim.Target, hetznersim.Service) bool {
		return w.closedPort != responder.Port
	})
	behaviour.Dial = w.dialResponder
	w.Observe(w.followBalancers(behaviour))
	return w
}

// followBalancers gives a data plane to each balancer that is to carry traffic, for as long as it exists.
func (w *world) followBalancers(behaviour lbmodel.Behaviour) func(hetznersim.Change) {
	stop := func() {}
	return func(c hetznersim.Change) {
		w.mu.Lock()
		defer w.mu.Unlock()
		switch {
		case c.After == nil:
			stop()
		case c.Before == nil:
			w.created = append(w.created, *c.After)
			// The health of changedListener is left to the simulator, which has the switch for it.
			if slices.ContainsFunc([]string{proxyHeader.name, checkRequest.name, firstCheck.name, removal.name, ".web."}, func(part string) bool { return strings.Contains(c.After.Name, part) }) {
				w.SetHealth(c.After.ID, hetznersim.IPTarget(robotIPv4), hetznersim.Health{Status: hetznersim.HealthUnknown})
				var ctx context.Context
				ctx, stop = context.WithCancel(w.t.Context())
				w.model, w.address = lbmodel.Start(ctx, w.Sim, c.After.Name, listenPort, behaviour, slog.New(slog.DiscardHandler)), c.After.IPv4.Addr
			}
		}
	}
}

func (w *world) dialResponder(_ context.Context, to netip.AddrPort) (net.Conn, error) {
	listening := (to.Port() == responder.Port || to.Port() == responder.OtherPort) && to.Port() != w.closedPort
	if !listening || to.Addr().String() != robotIPv4 && to.Addr().String() != cloudIPv4 {
		return nil, errors.New("connection refused")
	}
	near, far := net.Pipe()
	go responder.Answer(far)
	return near, nil
}

func (w *world) dialBalancer(_ context.Context, _, address string) (net.Conn, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if address != netip.AddrPortFrom(w.address, listenPort).String() {
		w.t.Errorf("dialled %s, which is not the balancer", address)
		return nil, errors.New("connection refused")
	}
	return w.model.Dial(time.Now().Add(time.Minute))
}

func (w *world) inventory() inventory {
	return inventory{w.Balancers(), w.Networks(), w.Certificates()}
}

func (w *world) run(ctx context.Context, args ...string) error {
	w.output.Reset()
	w.args = append([]string{"-endpoint", w.endpoint}, args...)
	return run(ctx, w.outside)
}

// succeed also checks that the run leaves the project as it found it.
func (w *world) succeed(args ...string) {
	w.t.Helper()
	if err := w.run(w.t.Context(), args...); err != nil {
		w.t.Fatalf("%v\n%s", err, &w.output)
	}
	w.wantAsBefore()
}

func (w *world) wantAsBefore() {
	w.t.Helper()
	if diff := cmp.Diff(w.before, w.inventory(), cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{})); diff != "" {
		w.t.Errorf("the project has changed:\n%s\n%s", diff, &w.output)
	}
}

// withoutOperator selects all experiments that can run on a fake clock.
func withoutOperator(args ...string) []string {
	names := slices.DeleteFunc(experimentNames(), func(name string) bool { return name == serviceLife.name })
	return append([]string{"-only", strings.Join(names, ",")}, args...)
}

type printedRow struct{ answer, setting, turnOn string }

// row reads a question's row from the printed table.
func (w *world) row(q question) printedRow {
	w.t.Helper()
	for line := range strings.Lines(w.output.String()) {
		if cells := strings.Split(line, "|"); len(cells) == 5 && strings.TrimSpace(cells[1]) == q.text {
			return printedRow{strings.TrimSpace(cells[2]), strings.TrimSpace(cells[3]), strings.TrimSpace(cells[4])}
		}
	}
	w.t.Fatalf("the table lacks %q:\n%s", q.text, &w.output)
	return printedRow{}
}

func (w *world) wantAnswer(q question, prefix string) {
	w.t.Helper()
	if answer := w.row(q).answer; !strings.HasPrefix(answer, prefix) {
		w.t.Errorf("%s %q, want %q", q.text, answer, prefix)
	}
}

func wantText(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q is missing from:\n%s", part, text)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %q", part)
	}
	wantText(t, err.Error(), part)
}
