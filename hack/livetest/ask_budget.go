package main

import (
	"context"
	"errors"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"robotlb/internal/testing/rig"
)

var (
	askRetryAfter   = question{"Does a 429 have a Retry-After header?", "SendsRetryAfter"}
	askCost         = question{"Does a 429 cost a request?", "RejectedCostsBudget"}
	exhaustedBudget = experiment{
		name: "budget", questions: []question{askRetryAfter, askCost},
		needs: &need{"-exhaust-budget", func(p *project) bool { return p.cfg.exhaustBudget }},
		run:   (*trial).exhaustedBudget,
	}
)

const (
	// maxDrain is twice the documented budget, which refills while it is drained.
	maxDrain = 7200
	// overdraftTime is long enough for the budget to regain ten requests.
	overdraftTime = 10 * time.Second
)

// spend sends one cheap request, and returns the response if it is a 429.
func (t *trial) spend(ctx context.Context) (rejection *hcloud.Response, err error) {
	_, response, err := t.once.Location.GetByID(ctx, t.home.ID)
	if hcloud.IsError(err, hcloud.ErrorCodeRateLimitExceeded) {
		return response, nil
	}
	return nil, err
}

func (t *trial) drain(ctx context.Context) (*hcloud.Response, error) {
	for range maxDrain {
		if rejection, err := t.spend(ctx); rejection != nil || err != nil {
			return rejection, err
		}
	}
	return nil, errors.New("the budget refills faster than this connection can use it up")
}

// exhaustedBudget keeps asking faster than the budget refills. If rejected requests are free, one a second gets through.
func (t *trial) exhaustedBudget(ctx context.Context) error {
	rejection, err := t.drain(ctx)
	if err != nil {
		return err
	}
	if wait := rejection.Header.Get("Retry-After"); wait != "" {
		t.answer(askRetryAfter, onOff(true), "yes: %s", wait)
	} else {
		t.answer(askRetryAfter, onOff(false), "no")
	}
	sent, accepted := 0, 0
	for began := time.Now(); time.Since(began) < overdraftTime; sent++ {
		rejection, err := t.spend(ctx)
		if err = errors.Join(err, rig.Sleep(ctx, 100*time.Millisecond)); err != nil {
			return err
		}
		if rejection == nil {
			accepted++
		}
	}
	if refilled := int(overdraftTime / time.Second); accepted < refilled/2 {
		t.answer(askCost, onOff(true), "yes: %d of %d got through in %s", accepted, sent, overdraftTime)
	} else {
		t.answer(askCost, onOff(false), "no: %d of %d got through in %s", accepted, sent, overdraftTime)
	}
	return nil
}
