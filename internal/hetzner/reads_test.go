package hetzner_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/hetzner"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/testing/hetznersim"
)

func TestDeletionsDuringAPagedReadHideNoBalancer(t *testing.T) {
	f := newFixture(t, 120, hetznersim.Switches{})
	f.sim.BeforeRequest(func(hetznersim.Request) error { return f.sim.DeleteBalancer(f.sim.Balancers()[0].ID) })
	read := f.read()
	for _, alive := range f.sim.Balancers() {
		if !slices.ContainsFunc(read, func(b *balancer.Balancer) bool { return b.ID == alive.ID }) {
			t.Errorf("%s exists, and was not read", alive.Name)
		}
	}
	if len(read) != len(f.sim.Balancers()) {
		t.Errorf("read %d balancers of %d", len(read), len(f.sim.Balancers()))
	}
}

func TestARepeatedReadCostsOneRequestAPage(t *testing.T) {
	for balancers, pages := range map[int]int{0: 1, 50: 1, 51: 2, 200: 4} {
		f := newFixture(t, balancers, hetznersim.Switches{})
		f.read()
		f.sim.ResetRequests()
		if read := f.read(); len(read) != balancers || f.sim.Count() != pages {
			t.Errorf("%d balancers: read %d with %d requests, want %d requests", balancers, len(read), f.sim.Count(), pages)
		}
	}
}

func TestThoseWhoNeedAReadTogetherShareIt(t *testing.T) {
	f := newFixture(t, 3, hetznersim.Switches{})
	f.read()
	f.sim.ResetRequests()
	now := f.client.NextSeq()
	var readers sync.WaitGroup
	for range 30 {
		readers.Go(func() {
			if read, err := f.readWith(t.Context(), now); err != nil || len(read) != 3 {
				t.Errorf("got %d balancers, %v", len(read), err)
			}
		})
	}
	readers.Wait()
	if sent := f.sim.Count(); sent != 1 {
		t.Errorf("30 readers cost %d requests", sent)
	}
}

func TestACancelledReaderDoesNotFailTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 3, hetznersim.Switches{})
		f.sim.Inject(hetznersim.Fault{Kind: hetznersim.Hang, Times: 1})
		first, cancel := context.WithCancel(t.Context())
		var readers sync.WaitGroup
		readers.Go(func() {
			if _, err := f.readWith(first, 0); !errors.Is(err, context.Canceled) {
				t.Errorf("the cancelled reader got %v", err)
			}
		})
		synctest.Wait()
		readers.Go(func() {
			if read, err := f.readWith(t.Context(), 0); err != nil || len(read) != 3 {
				t.Errorf("the other reader got %d balancers, %v", len(read), err)
			}
		})
		synctest.Wait()
		cancel()
		readers.Wait()
	})
}

func TestTheWaitBeforeAReadCanBeCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 1, hetznersim.Switches{}, func(c *hetzner.Config) { c.Pace = hetzner.Pace{Spacing: time.Minute} })
		f.read()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		if _, err := f.readWith(ctx, f.client.NextSeq()); err == nil || time.Since(began) != time.Second {
			t.Errorf("got %v after %v, want an error after a second", err, time.Since(began))
		}
	})
}

// afterAnswer runs a function once, between the simulator's answer and the client's reading of it.
type afterAnswer struct {
	next http.RoundTripper
	once func()
}

func (a *afterAnswer) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := a.next.RoundTrip(request)
	if once := a.once; once != nil {
		a.once = nil
		once()
	}
	return response, err
}

func TestASlowReadDoesNotUndoOurOwnSteps(t *testing.T) {
	slow := &afterAnswer{}
	f := newFixture(t, 2, hetznersim.Switches{}, func(c *hetzner.Config) { slow.next, c.Transport = c.Transport, slow })
	before, step := f.read(), addTarget("203.0.113.7")
	slow.once = func() {
		f.apply(before[0], step)
		f.apply(before[1], plan.Delete{Balancer: before[1]})
	}
	if after := f.read(); len(after) != 1 || !after[0].HasTarget(step.Target) {
		t.Errorf("the inventory went back to %v", after)
	}
}

func TestNoBadAnswerIsTakenForAnEmptyProject(t *testing.T) {
	const token = hetznersim.DefaultToken
	answer := func(status int, contentType, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	tests := map[string]struct {
		handler http.HandlerFunc
		reason  notice.Reason
	}{
		"an empty object": {answer(200, "application/json", `{}`), notice.HetznerUnavailable},
		"a portal page":   {answer(200, "text/html", `<html>`), notice.HetznerUnavailable},
		"no content":      {answer(204, "", ``), notice.HetznerUnavailable},
		"a redirect":      {answer(302, "application/json", `{"load_balancers":[]}`), notice.HetznerUnavailable},
		"a plain 404":     {answer(404, "text/plain", `not found`), notice.HetznerUnavailable},
		"silence":         {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, notice.HetznerUnavailable},
		"the token quoted back": {
			answer(401, "application/json", `{"error":{"code":"unauthorized","message":"bad `+token+` or `+token[:11]+`"}}`),
			notice.TokenRefused,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(test.handler)
			defer server.Close()
			f := newFixture(t, 0, hetznersim.Switches{}, func(c *hetzner.Config) {
				c.Endpoint, c.Transport = server.URL, nil
				if name == "silence" {
					c.Timeout = 50 * time.Millisecond
				}
			})
			_, err := f.tryRead()
			if _, ok := errors.AsType[*hetzner.Error](err); !ok {
				t.Fatalf("got %v", err)
			}
			if got := notice.From(err); got.Reason != test.reason || strings.Contains(got.Message, token[:8]) {
				t.Errorf("got %+v, want reason %s and no token", got, test.reason)
			}
			if _, listed := f.client.Balancers(); listed {
				t.Error("the inventory counts as read")
			}
		})
	}
}
