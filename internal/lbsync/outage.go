package lbsync

import (
	"context"
	"errors"

	"robotlb/internal/backoff"
	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
)

// APIAnswers reports whether the balancers can be read. That takes one request while they cannot.
func (s *Syncer) APIAnswers(ctx context.Context) bool {
	// A 429 would hold up the retries that this read is for.
	if s.Hetzner.Gate().UntilRefilled() > 0 {
		return false
	}
	_, err := s.Hetzner.Read(ctx, plan.Balancers, hetzner.Freshness{Lists: plan.Balancers, After: s.Hetzner.NextSeq()})
	return err == nil
}

func unansweredIn(err error) backoff.Unanswered {
	switch failure, ok := errors.AsType[*hetzner.Error](err); {
	case !ok || failure.Kind != hetzner.Unavailable:
		return backoff.None
	case failure.Write:
		return backoff.Write
	}
	return backoff.Read
}
