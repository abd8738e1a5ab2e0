package preview

import (
	"context"
	"slices"

	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
)

// joinPlanned replaces a create that an earlier member's plan has too by this member's part of it.
func (f *future) joinPlanned(subject *Subject, state desired.State, p resolve.Decision) resolve.Decision {
	i := slices.IndexFunc(p.Steps, func(step plan.Step) bool {
		_, creates := step.(plan.Create)
		return creates
	})
	if i < 0 || state.Group.IsZero() {
		return p
	}
	first, planned := f.founders[state.Group]
	if !planned {
		f.founders[state.Group] = subject.Key()
		return p
	}
	p.Steps = nil
	for _, listener := range owner.PartOf(p.Result, state.Key).Listeners {
		p.Steps = append(p.Steps, plan.AddListener{Listener: listener})
	}
	subject.Notes = append(slices.Clip(subject.Notes), "Shared balancer "+state.Group.String()+" is created in the plan of "+first.String()+".")
	return p
}

// addMove adds the steps on the second balancer of a Service that moves.
func (r *run) addMove(ctx context.Context, subject *Subject, state desired.State, result *lbsync.Result) error {
	if len(state.Formers) > 0 {
		subject.Notes = append(slices.Clip(subject.Notes), desired.FormersNote(state.Formers))
	}
	if state.Other == nil {
		return nil
	}
	other, err := r.previewState(ctx, subject, *state.Other)
	if result.Phase == lbsync.Failed || err != nil {
		return err
	}
	other = other.AsOther(*state.Other)
	result.Other = &other
	if other.Phase != lbsync.Failed {
		result.Plan.Steps = slices.Concat(result.Plan.Steps, other.Plan.Steps)
	}
	result.Plan.Warnings = slices.Concat(result.Plan.Warnings, other.Plan.Warnings)
	if other.Phase == lbsync.Failed || other.Phase == lbsync.Pending {
		result.Phase, result.Err = other.Phase, other.Err
	}
	if state.Move() == owner.Joining {
		subject.Notes = append(slices.Clip(subject.Notes), "It is moving: once its ports work on the new balancer, it gets that address, and leaves this one an hour later.")
	}
	return nil
}
