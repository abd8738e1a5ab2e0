// Package controller reconciles Services. It is the only package that writes to
// Kubernetes; the work on a balancer is package lbsync's.
package controller

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"robotlb/internal/backoff"
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/lbsync"
	"robotlb/internal/memo"
	"robotlb/internal/metrics"
	"robotlb/internal/owner"
	"robotlb/internal/summary"
)

// Cache is the cluster as the watches last saw it. What it returns is shared,
// trimmed and possibly stale, and must not be changed.
type Cache interface {
	Service(key types.NamespacedName) (*corev1.Service, bool)
	// Services lists those that may own a balancer.
	Services() []*corev1.Service
	// AllServices lists those of every type and class, in a new slice.
	AllServices() []*corev1.Service
	Nodes() []*corev1.Node
	Slices(service types.NamespacedName) []*discoveryv1.EndpointSlice
}

// Config is what a Reconciler needs. Every field but Policy is required.
type Config struct {
	Settings desired.Settings
	Policy   Policy
	// Resync and BudgetReserve are those of lbsync.Config.
	Resync        time.Duration
	BudgetReserve int
	// Instance names this replica in events.
	Instance string

	Cache Cache
	// Client must not read from a cache.
	Client   client.Client
	Hetzner  *hetzner.Client
	Counters *metrics.Counters
	Clock    clock.Clock
	// Wake queues a reconcile. It must not block.
	Wake func(types.NamespacedName)
}

// Reconciler keeps Services and their balancers in step.
type Reconciler struct {
	Config
	Syncer *lbsync.Syncer
	// Traffic has nothing to export unless it is run.
	Traffic *metrics.TrafficReader

	hashes   *memo.Memo
	backoff  *backoff.Limiter
	services *tracker
	// closingBackoff is for closing the listeners that lead astray, which must not delay a Service's own sync.
	closingBackoff *backoff.Limiter
	prober         prober
	takeOver       sync.Once
}

// New returns a Reconciler that remembers nothing yet.
func New(config Config) *Reconciler {
	return &Reconciler{
		Config:   config,
		Syncer:   lbsync.New(lbsync.Config{Hetzner: config.Hetzner, Clock: config.Clock, Resync: config.Resync, BudgetReserve: config.BudgetReserve}),
		Traffic:  metrics.NewTrafficReader(config.Hetzner, config.Clock, config.Resync),
		hashes:   memo.New(config.Clock),
		backoff:  backoff.New(config.Clock),
		services: newTracker(),

		closingBackoff: backoff.New(config.Clock),
	}
}

// Reconcile may run for several Services at once, but not twice for one.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (next reconcile.Result, err error) {
	r.takeOver.Do(func() { r.Syncer.Inherit(withPendingWrite(r.Cache.Services())) })
	key, started := request.NamespacedName, r.Hetzner.NextSeq()
	defer r.Syncer.EndReconcile(balancer.Key(key))
	defer func() { next = sooner(next, r.probeAPI(ctx, key), err) }()
	// However it ends, and whoever serves the Service: no other Service's listener may lead to it.
	defer func() { next = sooner(next, r.closeStrays(ctx, key), err) }()

	cached, _ := r.Cache.Service(key)
	if !r.needsReconcile(key, cached) {
		return reconcile.Result{}, nil
	}
	nodeChange := r.services.takeNodeChange(key)

	// 1. Work out the desired state, and its hash, from the informers' cache.
	state := r.desiredState(key, cached)
	defer func() { next = sooner(next, r.untilExpiry(state), err) }()
	if wait := r.staysAway(ctx, cached, state); wait > 0 {
		return lookAgain(wait), nil
	}
	r.restoreEmptiedStatus(ctx, cached, state)

	// 2. Stop if the hash cache or the backoff says that Hetzner need not be asked now.
	if reason, wait := r.checkHashAndBackoff(cached, state); reason != notSkipped {
		return r.skip(ctx, cached, state, reason, wait)
	}

	// 3. Read the live Service. A stale one could have a balancer created for a
	// Service that is gone, or deleted for one that wants it.
	service, err := r.liveServiceToSync(ctx, key)
	if service == nil {
		return reconcile.Result{}, err
	}
	if cached == nil || cached.ResourceVersion != service.ResourceVersion {
		state = r.desiredState(key, service.Service)
		if reason, wait := r.checkHashAndBackoff(service.Service, state); reason != notSkipped {
			return r.skip(ctx, service.Service, state, reason, wait)
		}
	}
	if state.Title.LeftAlone() {
		return r.leaveToOther(ctx, service, state)
	}
	if changed, err := r.settleWithHCCM(ctx, service, cached, state); err != nil {
		state.Err = err
	} else if changed {
		state = r.desiredState(key, service.Service)
	}

	// 4. Read, plan and apply.
	result := r.sync(ctx, service, state, started, nodeChange)

	// 5. Decide what to tell the user. 6. Write that, and update the hash cache and the backoff.
	return r.record(ctx, service, state, result, summary.Summarize(state, result))
}

// sync writes nothing to Hetzner without the finalizer.
func (r *Reconciler) sync(ctx context.Context, service *liveService, state desired.State, started, nodeChange hetzner.Seq) lbsync.Result {
	key := client.ObjectKeyFromObject(service)
	if state.Err == nil && r.getsFinalizerBeforePlan(service.Service, state) {
		state.Err = r.ensureFinalizer(ctx, service, state)
	}
	result := r.Syncer.Sync(ctx, lbsync.Request{
		State: state, Trigger: r.trigger(key, service.UID, state.Hash), RetryDelay: r.backoff.Delay(key), Started: started, NodeChange: nodeChange,
		ReadOnly: !isReadyForWrites(service.Service, state), WritePending: hasPendingWrite(service.Service), ShowsHealthy: desired.ReadStored(service.Service).WasHealthy(),
		Announce: func() error { return service.announceWrite(ctx, r.Clock.Now()) }, Wake: func() { r.Wake(key) },
		Remember:       func(external owner.External) error { return service.remember(ctx, external, r.Clock.Now()) },
		AnnounceDelete: func() { service.announceDelete(ctx, r.Clock.Now()) },
		ConfirmMember:  func(member owner.Holder, named bool) (bool, error) { return r.confirmMember(ctx, member, named) },
	})
	switch {
	case result.Phase == lbsync.Outdated:
		r.Wake(key)
	case awaitsTakeOver(service.Service, state, result):
		result.Phase, result.Err = lbsync.Pending, nil
	}
	return result
}

// checkHashAndBackoff returns why a reconcile needs no sync, and for how long.
func (r *Reconciler) checkHashAndBackoff(service *corev1.Service, state desired.State) (skipReason, time.Duration) {
	if state.Role == desired.Ignore {
		return notSkipped, 0
	}
	// A half-applied change must be finished, even if the edit is reverted to a hash that is known.
	if wait, unfinished := r.Syncer.Unfinished(state); wait > 0 {
		return waitingForHetzner, wait
	} else if unfinished {
		return notSkipped, 0
	}
	// A finalizer that was removed by hand has to be put back, although it is not in the hash.
	if untilResync, same := r.hashes.Remaining(service.UID, state.Hash); same && isReadyForWrites(service, state) {
		if untilResync > 0 {
			return unchanged, untilResync
		}
		if wait := r.Syncer.ResyncDelay(state); wait > 0 {
			return budgetLow, wait
		}
	}
	if untilRetry, same := r.backoff.Remaining(client.ObjectKeyFromObject(service), state.Hash); same {
		if wait := r.untilNextSync(state, untilRetry); wait > 0 {
			return backingOff, wait
		}
	}
	return notSkipped, 0
}

// untilNextSync shortens a backoff's wait to the next read of health, which a broken setting must not delay.
func (r *Reconciler) untilNextSync(state desired.State, untilRetry time.Duration) time.Duration {
	if untilRead, due := r.Syncer.UntilHealthRead(state); due {
		return min(untilRetry, untilRead)
	}
	return untilRetry
}

// untilExpiry returns when time alone changes the state's hash, or 0.
func (r *Reconciler) untilExpiry(state desired.State) time.Duration {
	if expires := state.Expires(); !expires.IsZero() {
		return max(expires.Sub(r.Clock.Now()), time.Millisecond)
	}
	return 0
}

func (r *Reconciler) trigger(key types.NamespacedName, uid types.UID, hash memo.Hash) lbsync.Trigger {
	if _, same := r.hashes.Remaining(uid, hash); same {
		return lbsync.Resync
	}
	if _, same := r.backoff.Remaining(key, hash); same {
		return lbsync.Retry
	}
	return lbsync.Changed
}

// desiredState has the role Ignore for a Service that is nil.
func (r *Reconciler) desiredState(key types.NamespacedName, service *corev1.Service) (state desired.State) {
	if tracked := r.services.get(key); tracked != nil {
		tracked.seen.Store(nil)
		tracked.queued.Store(false)
		defer func() { tracked.seen.Store(state.Seen()) }()
	}
	if service == nil {
		return desired.State{}
	}
	settings, known := r.settingsFor(key.Namespace)
	all, listed := r.Hetzner.Balancers()
	topology := desired.Topology{Nodes: r.Cache.Nodes(), Slices: r.Cache.Slices(key), Balancers: all, Unlisted: !listed, Peers: peers{r}}
	state = r.Syncer.Observe(settings.For(service, topology))
	if !known && !state.Title.LeftAlone() {
		state.Warnings, state.Err = nil, errRuleUnknown
	}
	return state
}
