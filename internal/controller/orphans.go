package controller

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"robotlb/internal/backoff"
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/memo"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/ratelimit"
	"robotlb/internal/summary"
)

// firstListDelay is how often a Service that has no sync of its own looks whether the balancers have been listed.
const firstListDelay = 5 * time.Second

// orphanCloser removes the listeners by which orphans forward to the nodePorts of other Services.
// It works in the reconcile of the Service that holds the nodePort, and makes no request unless the
// cached balancers show such a listener.
type orphanCloser struct {
	Config
	resyncNow func([]balancer.Key)
	backoff   *backoff.Limiter
	// removals holds a *listenerRemoval by holder. Only the holder's reconcile touches it.
	removals sync.Map
}

// listenerRemoval is the last removal that was sent for a holder.
type listenerRemoval struct {
	summary.OrphanListener
	// action is nil if the request or its action has failed.
	action *hetzner.Action
	done   bool
}

// run closes the listeners that lead to one Service, and returns when to run again, or 0.
func (c *orphanCloser) run(ctx context.Context, key types.NamespacedName) time.Duration {
	holder, exists := c.Cache.Service(key)
	if !exists {
		c.forget(key)
		return 0
	}
	if _, listed := c.Hetzner.Balancers(); !listed && c.Settings.Role(holder) == desired.Ignore && len(desired.NodePorts(holder)) > 0 {
		return firstListDelay
	}
	for {
		if wait := c.collect(ctx, holder); wait > 0 {
			return wait
		}
		open := c.find(holder)
		if len(open) == 0 {
			c.forget(key)
			return 0
		}
		if wait, _ := c.backoff.Remaining(key, memo.Hash{}); wait > 0 {
			return wait
		}
		sent, err := c.closeNext(ctx, key)
		if err != nil {
			return c.fail(ctx, holder, open[0], err)
		}
		if !sent {
			// The fresh reads may show that a removal without an answer has happened.
			return c.collect(ctx, holder)
		}
	}
}

func (c *orphanCloser) forget(key types.NamespacedName) {
	c.removals.Delete(key)
	c.backoff.Forget(key)
}

func (c *orphanCloser) lastRemoval(key types.NamespacedName) *listenerRemoval {
	stored, _ := c.removals.Load(key)
	removal, _ := stored.(*listenerRemoval)
	return removal
}

func (c *orphanCloser) find(holder *corev1.Service) []summary.OrphanListener {
	all, _ := c.Hetzner.Balancers()
	return summary.OrphanListeners(c.Settings, holder, c.Cache.Services, all)
}

// closeNext sends one removal, if fresh reads confirm the need: since the cached
// ones, the orphan may have been handed over, or the nodePort given up.
func (c *orphanCloser) closeNext(ctx context.Context, key types.NamespacedName) (sent bool, err error) {
	if _, err := c.Hetzner.Read(ctx, plan.Balancers, hetzner.Freshness{Lists: plan.Balancers, After: c.Hetzner.NextSeq()}); err != nil {
		return false, err
	}
	holder := &corev1.Service{}
	if err := c.Client.Get(ctx, key, holder); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	open := c.find(holder)
	if len(open) == 0 {
		return false, nil
	}
	if last := c.lastRemoval(key); last != nil && last.done && last.Balancer.ID == open[0].Balancer.ID && last.Listener.Port == open[0].Listener.Port {
		c.removals.Delete(key)
		return false, notice.Stop(notice.HetznerRefused, "The listener is there again after its removal. Check whether another tool manages that balancer.")
	}
	removal := &listenerRemoval{OrphanListener: open[0]}
	c.removals.Store(key, removal)
	removal.action, err = c.Hetzner.Apply(ctx, removal.Balancer, plan.RemoveListener{Listener: removal.Listener}, func() { c.Wake(key) })
	return true, err
}

// collect reports the outcome of the last removal, and returns how long to wait before the next.
func (c *orphanCloser) collect(ctx context.Context, holder *corev1.Service) time.Duration {
	key := client.ObjectKeyFromObject(holder)
	removal := c.lastRemoval(key)
	if removal == nil || removal.done {
		return 0
	}
	if removal.action != nil {
		finished, failure := removal.action.Outcome()
		if !finished {
			// The poller wakes the Service sooner. This is in case that is lost.
			return hetzner.ActionDeadline
		}
		if failure != nil {
			removal.action = nil
			return c.fail(ctx, holder, removal.OrphanListener, failure)
		}
	} else if !c.isClosed(removal.OrphanListener) {
		return 0
	}
	removal.done = true
	log.FromContext(ctx).Info("Closed a listener of an orphan", "balancer", removal.Balancer.ID, "port", removal.Listener.Port)
	newEventRecorder(c.Config, holder).emit(ctx, removal.Closed())
	// If the orphan's Service was restored meanwhile, it has to put the listener back.
	c.resyncNow([]balancer.Key{removal.Owner()})
	return 0
}

func (c *orphanCloser) isClosed(o summary.OrphanListener) bool {
	all, _ := c.Hetzner.Balancers()
	return slices.ContainsFunc(all, func(b *balancer.Balancer) bool {
		_, open := b.Listener(o.Listener.Port)
		return b.ID == o.Balancer.ID && !open
	})
}

func (c *orphanCloser) fail(ctx context.Context, holder *corev1.Service, o summary.OrphanListener, err error) time.Duration {
	key := client.ObjectKeyFromObject(holder)
	if closed, gated := errors.AsType[*ratelimit.ClosedError](err); gated {
		return closed.WaitFor(key.String())
	}
	log.FromContext(ctx).Error(err, "Could not close a listener of an orphan", "balancer", o.Balancer.ID, "port", o.Listener.Port)
	newEventRecorder(c.Config, holder).emit(ctx, o.NotClosed(err))
	return c.backoff.Fail(key, memo.Hash{})
}
