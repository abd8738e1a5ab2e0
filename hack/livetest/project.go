package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"robotlb/internal/testing/rig"
)

const (
	// runLabel marks all that a run creates. Its value is the run's name.
	runLabel = "live-test-run"

	requestTimeout = 30 * time.Second
	// actionTimeout allows for attach_to_network, which has been seen to run for over five minutes.
	actionTimeout = 10 * time.Minute
	pollInterval  = 250 * time.Millisecond
)

// project is a Hetzner project as one run sees it.
type project struct {
	outside
	cfg  config
	name string
	// reads repeats a request that fails. once does not: a repeat would hide the answer that an experiment is
	// after, and could create something twice.
	reads, once *hcloud.Client

	surveyed
	network *hcloud.Network
	// unansweredCreate is when a create was last sent that may still take effect.
	unansweredCreate time.Time
	// cannotDelete stops the run from creating more, and from using up the requests.
	cannotDelete bool
}

func newProject(cfg config, o outside) *project {
	client := func(retries int) *hcloud.Client {
		return hcloud.NewClient(hcloud.WithEndpoint(cfg.endpoint), hcloud.WithToken(cfg.token), hcloud.WithApplication("robotlb-live-test", ""),
			hcloud.WithHTTPClient(&http.Client{Transport: o.transport, Timeout: requestTimeout}), hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: retries}))
	}
	name := cmp.Or(cfg.clean, "live-test-"+strings.ToLower(rand.Text()[:8]))
	return &project{outside: o, cfg: cfg, name: name, reads: client(5), once: client(0)}
}

func (p *project) labels() map[string]string { return map[string]string{runLabel: p.name} }

func (p *project) ownOnly() hcloud.ListOpts {
	return hcloud.ListOpts{LabelSelector: runLabel + "=" + p.name}
}

func (p *project) sayf(format string, args ...any) { fmt.Fprintf(p.out, format+"\n", args...) }

// creating sends a create request. An interrupt does not cancel it, or it could take effect after the clean-up.
func (p *project) creating(ctx context.Context, send func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := send(context.WithoutCancel(ctx))
	if rejected, ok := errors.AsType[hcloud.Error](err); err != nil && (!ok || rejected.Response().StatusCode >= http.StatusInternalServerError) {
		p.unansweredCreate = time.Now()
	}
	return err
}

// errTimeout is the error of a wait that ran out.
var errTimeout = errors.New("timed out")

// poll calls done until it is true, and returns how long that took. It slows down as it goes, to save requests.
func poll(ctx context.Context, limit time.Duration, done func() (bool, error)) (time.Duration, error) {
	for start := time.Now(); ; {
		waited := time.Since(start)
		if ok, err := done(); ok || err != nil {
			return waited, err
		}
		if waited >= limit {
			return waited, fmt.Errorf("%w after %s", errTimeout, limit)
		}
		if err := rig.Sleep(ctx, max(pollInterval, waited/10)); err != nil {
			return waited, err
		}
	}
}

// running asks whether an action still runs. The error of one that failed is an [hcloud.ActionError].
func (p *project) running(ctx context.Context, action *hcloud.Action) (bool, error) {
	if action.Status == hcloud.ActionStatusRunning {
		latest, _, err := p.reads.Action.GetByID(ctx, action.ID)
		if err != nil {
			return false, err
		}
		if latest == nil {
			return false, fmt.Errorf("action %d is unknown to Hetzner", action.ID)
		}
		*action = *latest
	}
	if action.Status == hcloud.ActionStatusError {
		return false, action.Error()
	}
	return action.Status == hcloud.ActionStatusRunning, nil
}

func (p *project) await(ctx context.Context, action *hcloud.Action) error {
	_, err := poll(ctx, actionTimeout, func() (bool, error) {
		running, err := p.running(ctx, action)
		return !running, err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", action.Command, err)
	}
	return nil
}

// change is a request that starts an action.
type change func(context.Context) (*hcloud.Action, *hcloud.Response, error)

// start sends a change, again for as long as the balancer is busy.
func (*project) start(ctx context.Context, send change) (action *hcloud.Action, err error) {
	_, err = poll(ctx, actionTimeout, func() (done bool, err error) {
		if action, _, err = send(ctx); isBusy(err) {
			return false, nil
		}
		return true, err
	})
	return action, err
}

// apply makes the changes in turn, each after the action of the last has ended.
func (p *project) apply(ctx context.Context, changes ...change) error {
	for _, send := range changes {
		action, err := p.start(ctx, send)
		if err != nil {
			return err
		}
		if err := p.await(ctx, action); err != nil {
			return err
		}
	}
	return nil
}

func isBusy(err error) bool {
	return hcloud.IsError(err, hcloud.ErrorCodeLocked, hcloud.ErrorCodeConflict)
}

// refusal returns the code with which Hetzner refused what a request asked for. Any other error is returned as it is,
// since an outage or a quota says nothing about the question.
func refusal(err error) (code string, other error) {
	if failure, ok := errors.AsType[hcloud.ActionError](err); ok && failure.Code != "action_failed" {
		return failure.Code, nil
	}
	if rejected, ok := errors.AsType[hcloud.Error](err); ok && !isBusy(err) && rejected.Code != hcloud.ErrorCodeResourceUnavailable {
		switch rejected.Response().StatusCode {
		case http.StatusBadRequest, http.StatusConflict, http.StatusPreconditionFailed, http.StatusUnprocessableEntity:
			return string(rejected.Code), nil
		}
	}
	return "", err
}
