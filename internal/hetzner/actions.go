package hetzner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"robotlb/internal/ratelimit"
)

// ActionDeadline is how long an action is waited for. An attachment can report
// "running" for many minutes after it has taken effect.
const ActionDeadline = time.Minute

const (
	// firstPoll is just past the second or so that most actions take.
	firstPoll = 1250 * time.Millisecond
	// pollSpacing lets actions that began close together share a poll.
	pollSpacing = 500 * time.Millisecond
	idsPerPoll  = 25
)

// Action is a step that Hetzner has accepted.
type Action struct {
	// TargetsRefused is Hetzner's objection, if a Create went through only without its targets.
	TargetsRefused *Error

	record func(*Error)
	onDone func()
	// turn is the one that sent the step. A shared poll counts for the action that made it due.
	turn *ratelimit.Turn

	// The schedule belongs to the poller.
	id           int64
	started, due time.Time

	mu       sync.Mutex
	finished bool
	failure  *Error
}

// Outcome reports whether the action has ended and, if it did not succeed, why.
func (a *Action) Outcome() (finished bool, failure *Error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.finished, a.failure
}

func (a *Action) finish(failure *Error) {
	a.record(failure)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.finished, a.failure = true, failure
}

// poller holds the running actions of all Services, which share their polls.
type poller struct {
	mu        sync.Mutex
	running   map[int64]*Action
	notBefore time.Time
	added     chan struct{}
}

func newPoller() *poller {
	return &poller{running: map[int64]*Action{}, added: make(chan struct{}, 1)}
}

// track finishes an action that needs no polling, and hands any other to the poller.
func (c *Client) track(action *Action, raw *schema.Action) {
	if raw == nil {
		action.finish(nil)
		return
	}
	if ended, failure := c.outcomeOf(*raw); ended {
		action.finish(failure)
		return
	}
	now := c.clock.Now()
	action.id, action.started, action.due = raw.ID, now, now.Add(firstPoll)
	c.actions.mu.Lock()
	defer c.actions.mu.Unlock()
	c.actions.running[raw.ID] = action
	select {
	case c.actions.added <- struct{}{}:
	default:
	}
}

// outcomeOf goes by the status alone: Hetzner's examples show successes with an error filled in.
func (c *Client) outcomeOf(raw schema.Action) (ended bool, failure *Error) {
	switch raw.Status {
	case "success":
		return true, nil
	case "error":
		failure = &Error{Kind: Failed, Late: true, Message: "Hetzner accepted the change, and then its action failed"}
		if raw.Error != nil {
			failure.Code = c.sanitize(raw.Error.Code)
			failure.Message += ": " + c.sanitize(raw.Error.Message)
		}
		return true, failure
	default:
		return false, nil
	}
}

// NextPoll returns when Poll next has work. It reports false while no action runs.
func (c *Client) NextPoll() (time.Time, bool) {
	c.actions.mu.Lock()
	defer c.actions.mu.Unlock()
	running := c.actions.byDue()
	if len(running) == 0 {
		return time.Time{}, false
	}
	return later(running[0].due, c.actions.notBefore), true
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (p *poller) byDue() []*Action {
	return slices.SortedFunc(maps.Values(p.running), func(a, b *Action) int { return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.id, b.id)) })
}

// RunPoller polls the running actions until the context ends.
func (c *Client) RunPoller(ctx context.Context) {
	for ctx.Err() == nil {
		c.Poll(ctx)
		wait := maxCacheAge
		if next, running := c.NextPoll(); running {
			wait = next.Sub(c.clock.Now())
		}
		if wait <= 0 {
			continue
		}
		timer := c.clock.NewTimer(wait)
		select {
		case <-ctx.Done():
		case <-c.actions.added:
		case <-timer.C():
		}
		timer.Stop()
	}
}

// Poll asks about the actions that are due. A request that has room includes others too.
func (c *Client) Poll(ctx context.Context) {
	now := c.clock.Now()
	c.actions.mu.Lock()
	running := c.actions.byDue()
	if len(running) == 0 || running[0].due.After(now) || c.actions.notBefore.After(now) {
		c.actions.mu.Unlock()
		return
	}
	c.actions.notBefore = now.Add(pollSpacing)
	c.actions.mu.Unlock()

	for batch := range slices.Chunk(running, idsPerPoll) {
		if batch[0].due.After(now) {
			return
		}
		if wait := c.gate.UntilRefilled(); wait > 0 {
			c.delayPolls(wait)
			return
		}
		c.pollBatch(ratelimit.WithTurn(ctx, batch[0].turn), batch)
	}
}

func (c *Client) delayPolls(wait time.Duration) {
	c.actions.mu.Lock()
	defer c.actions.mu.Unlock()
	c.actions.notBefore = c.clock.Now().Add(wait)
}

func (c *Client) pollBatch(ctx context.Context, batch []*Action) {
	query := url.Values{}
	for _, action := range batch {
		query.Add("id", strconv.FormatInt(action.id, 10))
	}
	answer, err := call[schema.ActionListResponse](ctx, c, request{"list_actions", http.MethodGet, "/actions?" + query.Encode()})
	now := c.clock.Now()
	if closed, ok := errors.AsType[*ratelimit.ClosedError](err); ok {
		// The deadline waits too: nothing else could be done before the gate opens.
		c.delayPolls(closed.Wait)
		return
	}
	if err != nil && ctx.Err() == nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Could not poll Hetzner's actions", "actions", len(batch))
	}
	for _, action := range batch {
		if ended, failure := c.outcomeAfterPoll(action, answer.Actions, err, now); ended {
			c.end(action, failure)
		} else {
			c.postpone(action, now)
		}
	}
}

// outcomeAfterPoll also ends an action that is past its deadline, or that Hetzner does not know.
func (c *Client) outcomeAfterPoll(action *Action, reported []schema.Action, pollErr error, now time.Time) (ended bool, failure *Error) {
	overdue := now.Sub(action.started) >= ActionDeadline
	i := slices.IndexFunc(reported, func(raw schema.Action) bool { return raw.ID == action.id })
	if i < 0 {
		failure = &Error{Kind: Lost, Late: true, Message: "Hetzner accepted the change, but did not say how it ended"}
		if cause, ok := errors.AsType[*Error](pollErr); ok {
			failure.Message += ": " + cause.cause()
		}
		return overdue || pollErr == nil, failure
	}
	if ended, failure := c.outcomeOf(reported[i]); ended {
		return true, failure
	}
	return overdue, &Error{Kind: Stuck, Late: true, Message: fmt.Sprintf("Hetzner's action was still running after %.0f s", ActionDeadline.Seconds())}
}

func (c *Client) end(action *Action, failure *Error) {
	c.actions.mu.Lock()
	delete(c.actions.running, action.id)
	c.actions.mu.Unlock()
	action.finish(failure)
	action.onDone()
}

// postpone polls less often as an action gets older, and for the last time at its deadline.
func (c *Client) postpone(action *Action, now time.Time) {
	c.actions.mu.Lock()
	defer c.actions.mu.Unlock()
	if age := now.Sub(action.started); !action.due.After(now) {
		action.due = now.Add(min(max(age/2, time.Second), ActionDeadline-age))
	}
}
