// Package hetzner is the one client that all Services share. It caches the
// project's lists, turns steps into requests, polls their actions, and sorts
// errors into kinds. What to read and send, and when, is up to package lbsync.
package hetzner

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/utils/clock"

	"robotlb/internal/ratelimit"
)

// DefaultEndpoint is the address of the Hetzner Cloud API.
const DefaultEndpoint = hcloud.Endpoint

// defaultTimeout is needed because hcloud-go sets none.
const defaultTimeout = 15 * time.Second

// Config is what a Client needs. Endpoint, Token and Clock are required.
type Config struct {
	Endpoint string
	// Token is called for every request, so that the token can be rotated.
	Token   func() string
	Version string
	// PrimaryIPSelector says which Primary IPs Services may pick; empty for none.
	PrimaryIPSelector string
	Clock             clock.Clock
	// Pace batches reads. With the zero Pace every read starts at once.
	Pace Pace
	// Timeout limits each request; zero means 15 s.
	Timeout time.Duration
	// Transport replaces the network.
	Transport http.RoundTripper
	// OnRequest is told of each request that left the gate, with status 0 for no answer.
	OnRequest func(operation string, status int)
	// BeforeWrite may delay a write, or fail it. Its error is passed on as it is: no request was made.
	BeforeWrite func(context.Context) error
}

// Client is safe for concurrent use.
type Client struct {
	api     *hcloud.Client
	gate    *ratelimit.Gate
	token   func() string
	clock   clock.Clock
	timeout time.Duration
	seq     atomic.Uint64

	inventory *inventory
	catalogs  catalogs
	actions   *poller

	beforeWrite func(context.Context) error
}

// New returns a Client. It makes no request; RunPoller must run for actions to finish.
func New(config Config) *Client {
	gate := ratelimit.NewGate(newTransport(config), config.Clock)
	c := &Client{
		api: hcloud.NewClient(
			hcloud.WithEndpoint(config.Endpoint),
			hcloud.WithApplication("robotlb", config.Version),
			// Its retries repeat POSTs, and would keep running into a closed gate.
			hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
			hcloud.WithHTTPClient(&http.Client{
				Transport: gate,
				// The transport adds the token to whatever it sends.
				CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			}),
		),
		gate:    gate,
		token:   config.Token,
		clock:   config.Clock,
		timeout: config.Timeout,
		actions: newPoller(),

		beforeWrite: config.BeforeWrite,
	}
	if c.timeout == 0 {
		c.timeout = defaultTimeout
	}
	c.inventory = newInventory(c, config.Pace)
	c.catalogs = newCatalogs(c, config.Pace, config.PrimaryIPSelector)
	return c
}

// Gate returns the rate-limit gate, for its state and the budget.
func (c *Client) Gate() *ratelimit.Gate { return c.gate }

// Seq is a point in the order of the client's reads and writes. Unlike two
// times, no two are equal, so it is always clear whether a read came after a write.
type Seq uint64

// NextSeq returns a Seq that is later than all before it.
func (c *Client) NextSeq() Seq { return Seq(c.seq.Add(1)) }

// request is one call of the API.
type request struct {
	// operation names it in metrics.
	operation string
	method    string
	path      string
}

// send makes a request with a JSON body.
func send[Answer, Body any](ctx context.Context, c *Client, r request, body Body) (Answer, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		var none Answer
		return none, fmt.Errorf("encoding the request to %s: %w", r.operation, err)
	}
	return do[Answer](ctx, c, r, bytes.NewReader(encoded))
}

// call makes a request without a body.
func call[Answer any](ctx context.Context, c *Client, r request) (Answer, error) {
	return do[Answer](ctx, c, r, nil)
}

// do bypasses hcloud-go's resource clients, which fail on the empty
// answer to a delete and treat numeric names as IDs.
func do[Answer any](ctx context.Context, c *Client, r request, body io.Reader) (Answer, error) {
	var answer Answer
	if r.method != http.MethodGet && c.beforeWrite != nil {
		if err := c.beforeWrite(ctx); err != nil {
			return answer, err
		}
	}
	ctx, cancel := context.WithTimeout(withOperation(ctx, r.operation), c.timeout)
	defer cancel()
	httpRequest, err := c.api.NewRequest(ctx, r.method, r.path, body)
	if err != nil {
		return answer, c.classify(r, nil, err)
	}
	var raw bytes.Buffer
	response, err := c.api.Do(httpRequest, &raw)
	switch {
	case err != nil:
	case response.StatusCode >= http.StatusMultipleChoices:
		err = fmt.Errorf("unexpected HTTP status %d", response.StatusCode)
	case response.StatusCode != http.StatusNoContent:
		err = json.Unmarshal(raw.Bytes(), &answer)
	}
	if err != nil {
		return answer, c.classify(r, response, err)
	}
	return answer, nil
}
