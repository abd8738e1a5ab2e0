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

// Watch reloads the file until ctx ends, and logs to the logger of ctx. Run at most one per Source.
//
// A new policy takes effect only if accept returns nil. A refused one is offered again at each read,
// since the cause may lie outside the file. changed is called once Policy returns the new one.
func (s *Source) Watch(ctx context.Context, clock clock.Clock, accept func(*policy.Policy) error, changed func()) {
	if s == nil {
		return
	}
	log := logr.FromContextOrDiscard(ctx)
	logged := map[string]bool{}
	for wait(ctx, clock) {
		replaced, err := s.reload(accept)
		wasFailing := s.failing.Swap(err != nil)
		if err != nil {
			if !logged[err.Error()] && ctx.Err() == nil {
				log.Error(s.explain(err), "Could not reload the policy; the last good one stays in force")
			}
			logged[err.Error()] = true
			continue
		}
		// An error that comes back after a good read is news again.
		clear(logged)
		if replaced || wasFailing {
			log.Info("Reloaded the policy", "path", s.path, "rules", s.Policy().Len())
		}
		if replaced {
			changed()
		}
	}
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
