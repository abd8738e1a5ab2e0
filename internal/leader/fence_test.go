package leader_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"robotlb/internal/leader"
)

const validFor = 10 * time.Second

type record = resourcelock.LeaderElectionRecord

var mine = record{HolderIdentity: "me"}

// lease is a lock in memory. Package failover uses a real one.
type lease struct {
	resourcelock.Interface
	stored  *record
	latency time.Duration
	err     error
}

func (*lease) Identity() string { return mine.HolderIdentity }

func (l *lease) Get(context.Context) (*record, []byte, error) {
	if l.stored == nil {
		return nil, nil, apierrors.NewNotFound(schema.GroupResource{}, "lease")
	}
	return l.stored, nil, l.err
}

func (l *lease) Create(ctx context.Context, r record) error { return l.Update(ctx, r) }

func (l *lease) Update(_ context.Context, r record) error {
	if l.err == nil {
		l.stored = &r
	}
	time.Sleep(l.latency)
	return l.err
}

type replica struct {
	*testing.T
	fence *leader.Fence
	lease *lease
}

func run(t *testing.T, name string, test func(replica)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := replica{t, leader.NewFence(validFor), &lease{}}
			r.fence.Interface = r.lease
			test(r)
		})
	})
}

// renew reads and then writes, as the elector does. The tests judge it by its effect.
func (r replica) renew() {
	if _, _, err := r.fence.Get(r.Context()); apierrors.IsNotFound(err) {
		_ = r.fence.Create(r.Context(), mine)
	} else {
		_ = r.fence.Update(r.Context(), mine)
	}
}

func (r replica) wantOpen(want bool, when string) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), time.Millisecond)
	defer cancel()
	if err := r.fence.Wait(ctx); (err == nil) != want {
		r.Errorf("%s: got %v, want an open fence: %v", when, err, want)
	}
}

func TestWritesNeedARecentRenewal(t *testing.T) {
	run(t, "a standby takes over", func(r replica) {
		r.wantOpen(false, "at the start")
		r.lease.stored = &record{HolderIdentity: "other"}
		r.renew()
		time.Sleep(validFor - time.Second)
		r.wantOpen(true, "within the time")
		time.Sleep(time.Second)
		r.wantOpen(false, "after it")
	})
	run(t, "the answer to a renewal comes late", func(r replica) {
		r.lease.latency = validFor
		r.renew()
		r.wantOpen(false, "right after the answer")
	})
	run(t, "the API server is down for a while", func(r replica) {
		r.renew()
		r.lease.err = errors.New("down")
		time.Sleep(validFor)
		r.renew()
		r.wantOpen(false, "after a failed renewal")

		waited := make(chan error)
		go func() { waited <- r.fence.Wait(r.Context()) }()
		synctest.Wait()
		r.lease.err = nil
		r.renew()
		if err := <-waited; err != nil {
			r.Errorf("the waiting write got %v", err)
		}
	})
	run(t, "a release gets no answer", func(r replica) {
		r.renew()
		r.lease.err = errors.New("no answer")
		_ = r.fence.Update(r.Context(), record{})
		r.wantOpen(false, "after the release")
	})
}

func TestADeposedLeaderStaysDeposed(t *testing.T) {
	for name, found := range map[string]*record{"taken": {HolderIdentity: "other"}, "taken and released": {}, "deleted": nil} {
		run(t, name, func(r replica) {
			r.renew()
			r.lease.stored = found
			r.renew()
			r.wantOpen(false, "after it saw the Lease")
			if err := r.fence.Update(r.Context(), record{}); err == nil || r.lease.stored != found {
				r.Errorf("it changed the Lease to %v, with %v", r.lease.stored, err)
			}
		})
	}
}

type server struct{ requests int }

func (s *server) RoundTrip(*http.Request) (*http.Response, error) {
	s.requests++
	return httptest.NewRecorder().Result(), nil
}

func TestOnlyReadsPassAClosedFence(t *testing.T) {
	for method, want := range map[string]int{http.MethodGet: 1, http.MethodPost: 0, http.MethodPatch: 0} {
		run(t, method, func(r replica) {
			ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
			defer cancel()
			var s server
			response, err := r.fence.Transport(&s).RoundTrip(httptest.NewRequestWithContext(ctx, method, "/", nil))
			if err == nil {
				defer response.Body.Close()
			}
			if s.requests != want || (err == nil) != (want == 1) {
				r.Errorf("%d requests arrived, with %v", s.requests, err)
			}
		})
	}
}
