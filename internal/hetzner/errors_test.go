package hetzner_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"robotlb/internal/balancer"
	"robotlb/internal/hetzner"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/testing/hetznersim"
)

// cannedAnswer is a transport that answers one request.
type cannedAnswer struct {
	status int
	length int64
	body   io.Reader
}

func (a cannedAnswer) RoundTrip(request *http.Request) (*http.Response, error) {
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: a.status, Header: header, ContentLength: a.length, Body: io.NopCloser(a.body), Request: request}, nil
}

func explainAnswer(t *testing.T, answer cannedAnswer) notice.Notice {
	t.Helper()
	_, err := newFixture(t, 0, hetznersim.Switches{}, func(c *hetzner.Config) { c.Transport = answer }).tryRead()
	if err == nil {
		t.Fatal("the read succeeded")
	}
	return notice.From(err)
}

func TestEachLimitGetsItsOwnAdvice(t *testing.T) {
	f := newFixture(t, 1, hetznersim.Switches{})
	b := f.read()[0]
	f.sim.Inject(hetznersim.Fault{Code: hetznersim.CodeResourceLimitExceeded})
	for _, c := range []struct {
		step           plan.Step
		want, unwanted string
	}{
		{plan.Create{Balancer: b}, "Delete unused balancers", "robotlb/balancer-type"},
		{plan.OrderCertificate{Name: "shop", Domains: []string{"example.com"}}, "Delete unused certificates", "balancers"},
		{addTarget("203.0.113.1"), "robotlb/node-selector", "Delete unused"},
		{plan.AddListener{Listener: balancer.Listener{Port: 80}}, "fewer ports or certificates", "Delete unused"},
		{plan.UpdateListener{To: balancer.Listener{Port: 80}}, "fewer ports or certificates", "Delete unused"},
		{plan.Attach{}, "higher limit", "Delete unused"},
	} {
		_, err := f.client.Apply(t.Context(), b, c.step, func() {})
		if got := notice.From(err); got.Reason != notice.QuotaExceeded || !strings.Contains(got.Message, c.want) || strings.Contains(got.Message, c.unwanted) {
			t.Errorf("%T: got %v, want %q and not %q", c.step, got, c.want, c.unwanted)
		}
	}
}

func TestControlCharactersInAnErrorAreEscaped(t *testing.T) {
	body := `{"error":{"code":"odd\u0007","message":"a\u001b[2J\u009b\u202e\u0000\nb \"ü\""}}`
	got := explainAnswer(t, cannedAnswer{http.StatusUnprocessableEntity, -1, strings.NewReader(body)})
	if want := `a\x1b[2J\u009b\u202e\x00 b "ü" (odd\a)`; !strings.Contains(got.Message, want) {
		t.Errorf("got %q, want it to hold %q", got.Message, want)
	}
}

type spaces struct{}

func (spaces) Read(buffer []byte) (int, error) {
	for i := range buffer {
		buffer[i] = ' '
	}
	return len(buffer), nil
}

func TestHugeAnswerIsRefusedAtTheLimit(t *testing.T) {
	const size = 200 << 20
	for name, c := range map[string]struct{ length, mayRead int64 }{"announced": {size, 0}, "streamed": {-1, 32<<20 + 1}} {
		body := &io.LimitedReader{R: spaces{}, N: size}
		got := explainAnswer(t, cannedAnswer{http.StatusOK, c.length, body})
		if got.Reason != notice.HetznerUnavailable || !strings.Contains(got.Message, "32 MiB") || size-body.N > c.mayRead {
			t.Errorf("%s: got %v after %d bytes", name, got, size-body.N)
		}
	}
}

func TestARefusedTargetIsExplainedWithItsOwnFix(t *testing.T) {
	failure := hetzner.Error{Kind: hetzner.TargetRefused, Code: "invalid_input", Message: "server 7 not found", TargetFix: "check the project"}
	if got := failure.Explain().Message; !strings.Contains(got, failure.Message) || !strings.Contains(got, failure.TargetFix) {
		t.Errorf("got %q", got)
	}
}
