package failover

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// relay stands between one replica and both APIs. It records the replica's writes, and can delay its answers.
type relay struct {
	mu     sync.Mutex
	writes []string
	// resume is set while answers are held, and closed to deliver them.
	resume    chan struct{}
	held      int
	lastHeld  time.Time
	lastLease time.Time
	leaseDown bool
}

func (r *relay) to(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		isLease := strings.Contains(request.URL.Path, "/leases")
		// The elector reports on the Lease through the core API. Events on Services go to events.k8s.io.
		isLeaseEvent := strings.HasPrefix(request.URL.Path, "/api/v1/") && strings.Contains(request.URL.Path, "/events")
		switch {
		case isLease && r.isLeaseDown():
			http.Error(w, "unavailable", http.StatusServiceUnavailable)
		case isLease:
			r.noteLeaseRequest()
			api.ServeHTTP(w, request)
		case isLeaseEvent || request.URL.Query().Has("watch"):
			api.ServeHTTP(w, request)
		default:
			r.forward(api, w, request)
		}
	})
}

func (r *relay) forward(api http.Handler, w http.ResponseWriter, request *http.Request) {
	if request.Method != http.MethodGet && !strings.HasSuffix(request.URL.Path, "/selfsubjectaccessreviews") {
		r.mu.Lock()
		r.writes = append(r.writes, request.Method+" "+request.URL.Path)
		r.mu.Unlock()
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	answer := httptest.NewRecorder()
	api.ServeHTTP(answer, request)

	r.mu.Lock()
	resume := r.resume
	if resume != nil {
		r.held, r.lastHeld = r.held+1, time.Now()
	}
	r.mu.Unlock()
	if resume != nil {
		select {
		case <-resume:
		case <-request.Context().Done():
		}
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // fails only if the replica has gone
}

// holdAnswers stops each reconcile at its next request, which is carried out but not answered until deliver is called.
func (r *relay) holdAnswers() (deliver func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resume, r.held = make(chan struct{}), 0
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		close(r.resume)
		r.resume = nil
	}
}

// stalled reports whether several requests wait for their answers, and no other has followed for a while.
// That is measured up to a renewal of the Lease, because a replica that gets no CPU is silent too.
func (r *relay) stalled() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.held >= 2 && r.lastLease.Sub(r.lastHeld) > 500*time.Millisecond
}

func (r *relay) noteLeaseRequest() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastLease = time.Now()
}

func (r *relay) setLeaseDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leaseDown = down
}

func (r *relay) isLeaseDown() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.leaseDown
}

// written lists the requests that would change anything but the Lease.
func (r *relay) written() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.writes)
}
