package operator

import (
	"context"
	"errors"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimecontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"robotlb/internal/controller"
)

// Queue is the controller's work queue.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// EventObserver is told of each watch event, once its reconciles are queued.
type EventObserver func(object client.Object, deleted bool)

// watch connects the triggers. No reconcile runs until all three kinds are listed,
// so an empty cache is never taken for a cluster without nodes.
func watch(c runtimecontroller.Controller, shared cache.Cache, triggers controller.Triggers, enqueuer *enqueuer, seen EventObserver) error {
	if seen == nil {
		seen = func(client.Object, bool) {}
	}
	return errors.Join(
		c.Watch(source.Kind(shared, &corev1.Service{}, enqueue(triggers.Service, true, seen))),
		// The first list of Services already queues a reconcile for each.
		c.Watch(source.Kind(shared, &corev1.Node{}, enqueue(triggers.Node, false, seen))),
		c.Watch(source.Kind(shared, &discoveryv1.EndpointSlice{}, enqueue(triggers.Slice, false, seen))),
		c.Watch(source.Func(enqueuer.connect)),
	)
}

func enqueue[T client.Object](trigger func(before, after T) []types.NamespacedName, atStart bool, seen EventObserver) handler.TypedEventHandler[T, reconcile.Request] {
	var none T
	add := func(queue Queue, before, after T) {
		for _, key := range trigger(before, after) {
			queue.Add(reconcile.Request{NamespacedName: key})
		}
	}
	return handler.TypedFuncs[T, reconcile.Request]{
		CreateFunc: func(_ context.Context, e event.TypedCreateEvent[T], queue Queue) {
			if atStart || !e.IsInInitialList {
				add(queue, none, e.Object)
			}
			seen(e.Object, false)
		},
		UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[T], queue Queue) {
			add(queue, e.ObjectOld, e.ObjectNew)
			seen(e.ObjectNew, false)
		},
		DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[T], queue Queue) {
			add(queue, e.Object, none)
			seen(e.Object, true)
		},
	}
}

// enqueuer lets the end of a Hetzner action queue a reconcile.
type enqueuer struct{ queue atomic.Pointer[Queue] }

func (e *enqueuer) connect(_ context.Context, queue Queue) error {
	e.queue.Store(&queue)
	return nil
}

func (e *enqueuer) add(key types.NamespacedName) {
	if queue := e.queue.Load(); queue != nil {
		(*queue).Add(reconcile.Request{NamespacedName: key})
	}
}
