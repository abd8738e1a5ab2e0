package hetznersim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"
)

// Endpoint is the base URL to use with [Sim.Client]. Its host can never resolve.
const Endpoint = "http://hetzner.invalid/v1"

// ErrConnectionDropped is what [Sim.RoundTrip] returns when a fault withholds
// the answer.
var ErrConnectionDropped = errors.New("connection reset by peer")

// Client returns an HTTP client that reaches the simulator without a socket,
// whatever the URL's host.
func (s *Sim) Client() *http.Client { return &http.Client{Transport: s} }

// RoundTrip implements [http.RoundTripper].
func (s *Sim) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer func() { _ = r.Body.Close() }()
	}
	ans, err := s.exchange(r)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		Status:        fmt.Sprintf("%d %s", ans.status, http.StatusText(ans.status)),
		StatusCode:    ans.status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        ans.header,
		Body:          io.NopCloser(bytes.NewReader(ans.body)),
		ContentLength: int64(len(ans.body)),
		Request:       r,
	}, nil
}

// ServeHTTP implements [http.Handler].
func (s *Sim) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ans, err := s.exchange(r)
	if err != nil {
		// This is how net/http lets a handler close the connection unanswered.
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), ans.header)
	w.WriteHeader(ans.status)
	_, _ = w.Write(ans.body) // A client that has left needs no answer.
}

// exchange does all the waiting, which must not hold the lock.
func (s *Sim) exchange(r *http.Request) (answer, error) {
	c, err := readCall(r)
	if err != nil {
		return answer{}, err
	}
	if err := sleep(r.Context(), s.latency); err != nil {
		return answer{}, err
	}
	if hook := s.currentHook(); hook != nil {
		c.Time = s.clock.Now()
		if err := hook(c.Request); err != nil {
			return answer{}, err
		}
	}
	ans := s.serve(c)
	if ans.hangUntil != nil {
		select {
		case <-r.Context().Done():
			return answer{}, r.Context().Err()
		case <-ans.hangUntil:
		}
	}
	if ans.status == 0 {
		return answer{}, ErrConnectionDropped
	}
	return ans, nil
}

func readCall(r *http.Request) (*call, error) {
	c := &call{
		Request: Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.RawQuery, Write: r.Method != http.MethodGet},
		query:   r.URL.Query(),
	}
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		c.token = token
	}
	if r.Body != nil {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, fmt.Errorf("read request body: %w", err)
		}
		c.Body = string(body)
	}
	c.resolve()
	return c, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err()
}
