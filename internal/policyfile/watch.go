package policyfile

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"robotlb/internal/policy"
)

// Interval is the time between reads. The file is polled by its path, because the kubelet updates a
// ConfigMap by swapping a symlink above it, which a watch on the file would miss.
const Interval = 10 * time.Second

// Watch calls Refresh until ctx ends, with the logger of ctx, and then changed if there is a new policy. Run at most one per Source.
func (s *Source) Watch(ctx context.Context, clock clock.Clock, accept func(*policy.Policy) error, changed func()) {
	for s != nil && wait(ctx, clock) {
		if s.Refresh(ctx, accept) {
			changed()
		}
	}
}

// Refresh reads the file, logs the outcome to the logger of ctx, and reports whether there is a new policy. That takes effect only
// if accept returns nil. A refused one is offered again at each read, since the cause may lie outside the file. Calls must not overlap.
func (s *Source) Refresh(ctx context.Context, accept func(*policy.Policy) error) (replaced bool) {
	log := logr.FromContextOrDiscard(ctx)
	replaced, err := s.reload(accept)
	wasFailing := s.failing.Swap(err != nil)
	if err == nil {
		// An error that comes back after a good read is news again.
		if clear(s.logged); replaced || wasFailing {
			log.Info("Loaded the policy", "path", s.path, "rules", s.Policy().Len())
		}
		return replaced
	}
	consequence := "the last good one stays in force"
	if s.Policy() == policy.Unusable {
		consequence = "until it is corrected, robotlb only follows the nodes"
	}
	if !s.logged[err.Error()] && ctx.Err() == nil {
		log.Error(s.explain(err), "Could not load the policy; "+consequence)
	}
	s.logged[err.Error()] = true
	return false
}

// wait reports whether an interval passed before ctx ended.
func wait(ctx context.Context, clock clock.Clock) bool {
	timer := clock.NewTimer(Interval)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C():
		return true
	}
}
