package controller

import (
	"context"
	"time"

	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
)

// decide plans on what is cached. Only if that plan would act, or rests on
// something doubtful, is Hetzner read again; so a pass that changes nothing
// costs nothing, and no write rests on an old read.
func (p *pass) decide(ctx context.Context) (hetzner.Decision, error) {
	var doubts plan.Lists
	var since hetzner.Ticket
	for {
		decision, err := p.Hetzner.Decide(ctx, p.state.Planner(p.rec.attempt.Attempt), p.demands(doubts, since)...)
		if err != nil {
			return decision, err
		}
		needed := p.confirmation(decision)
		if decision.Refresh&^doubts == 0 && decision.Read > needed {
			p.decision = &decision
			return decision, nil
		}
		doubts, since = doubts|decision.Refresh, max(since, needed)
	}
}

func (p *pass) demands(doubts plan.Lists, since hetzner.Ticket) []hetzner.Demand {
	rec, a := p.rec, p.rec.attempt
	patience := rec.patience
	if a.wrote {
		// Or an attempt of many steps would read these lists again for each.
		patience = max(patience, time.Minute)
	}
	doubted := hetzner.Demand{Kinds: doubts, MaxAge: patience}
	if a.cause == newInput {
		doubted = hetzner.Demand{Kinds: doubts, Since: a.began}
	}
	return []hetzner.Demand{
		{Kinds: plan.Balancers, Since: max(since, rec.unsure), MaxAge: p.Resync},
		{Kinds: plan.AllLists, Since: rec.forced},
		{Kinds: rec.awaits, MaxAge: patience},
		doubted,
	}
}

// confirmation returns what the read behind a decision must follow for it to be acted on.
func (p *pass) confirmation(decision hetzner.Decision) hetzner.Ticket {
	a := p.rec.attempt
	if len(decision.Steps) == 0 {
		// Letting a Service go is an act too: a balancer missed now is an orphan.
		if p.state.Role == desired.Release && !decision.Leave {
			return a.began
		}
		return 0
	}
	switch decision.Steps[0].(type) {
	case plan.Create, plan.Delete, plan.SetLabels:
		// These stake the address on the labels, which anyone may have changed since the attempt began.
		return p.began
	}
	// A probe all but surely fails, and reading first would double its cost.
	if p.isProbe(decision) {
		return 0
	}
	return a.began
}

func (p *pass) isProbe(decision hetzner.Decision) bool {
	add, isAdd := decision.Steps[0].(plan.AddTarget)
	return isAdd && plan.RouteTo(add.Target, decision.Balancer.Network) == p.rec.attempt.Probe
}

// reconsiderRefusals reports whether a refused target is to be tried again, which changes the plan.
func (p *pass) reconsiderRefusals(decision hetzner.Decision) bool {
	a := p.rec.attempt
	switch {
	case a.probed:
		return false
	case a.Forced:
		a.probed = true
		p.Hetzner.ForgetRefusals(decision.Refused)
		return len(decision.Refused) > 0
	case len(decision.Steps) > 0 || len(decision.Refused) == 0:
		return false
	}
	var granted bool
	a.probed = true
	a.Probe, granted = p.Hetzner.TakeProbe(decision.Refused)
	return granted
}
