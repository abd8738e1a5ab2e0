package controller_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimecontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"robotlb/internal/annotation"
	"robotlb/internal/cluster"
	"robotlb/internal/controller"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/metrics"
	"robotlb/internal/owner"
	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// uncached is a controller.Cache that reads Services from the API server.
type uncached struct{ client client.Client }

func (c uncached) Service(key types.NamespacedName) (*corev1.Service, bool) {
	service := &corev1.Service{}
	if c.client.Get(context.Background(), key, service) != nil {
		return nil, false
	}
	return service, true
}

func (uncached) Services() []*corev1.Service                              { return nil }
func (uncached) AllServices() []*corev1.Service                           { return nil }
func (uncached) Slices(types.NamespacedName) []*discoveryv1.EndpointSlice { return nil }

func (uncached) Nodes() []*corev1.Node {
	return []*corev1.Node{fixtures.Node("node", fixtures.ExternalIPs("203.0.113.1"))}
}

// The other tests use a fake queue. This one has controller-runtime's own, with one worker that the test steps.
func TestEditIsReconciledBeforeResyncsThatAreDue(t *testing.T) {
	const services, resync = 5, time.Second
	kube := startCluster(t)
	reconciler := controller.New(controller.Config{
		Settings: desired.Settings{Cluster: owner.Cluster{ID: "this-cluster"}, Class: "robotlb", Defaults: annotation.BuiltInDefaults()},
		Resync:   resync, Instance: "test", Cache: uncached{kube}, Client: kube, Counters: metrics.NewCounters(), Clock: clock.RealClock{},
		Wake: func(types.NamespacedName) {},
		Hetzner: hetzner.New(hetzner.Config{
			Endpoint: hetznersim.Endpoint, Token: func() string { return hetznersim.DefaultToken }, Clock: clock.RealClock{},
			Transport: hetznersim.New(hetznersim.Options{OwnAllIPs: true}),
		}),
	})
	queue, started := startWorker(t, reconciler)

	var last reconcile.Request
	for i := range services {
		service := fixtures.Service("default", fmt.Sprint("web-", i))
		must(t, kube.Create(t.Context(), service))
		last = reconcile.Request{NamespacedName: client.ObjectKeyFromObject(service)}
		queue.Add(last)
		for <-started != last {
		}
	}
	// The worker takes one more item and then waits, while all resyncs fall due behind it.
	time.Sleep(3 * resync)
	edited := &corev1.Service{}
	must(t, kube.Get(t.Context(), last.NamespacedName, edited))
	fixtures.Annotations("lb-algorithm", "round-robin")(edited)
	must(t, kube.Update(t.Context(), edited))
	queue.Add(last)
	for queue.Len() < services-1 {
		time.Sleep(10 * time.Millisecond)
	}

	<-started
	if next := <-started; next != last {
		t.Errorf("%s was reconciled before the edited %s", next, last)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startCluster(t *testing.T) client.Client {
	kube, err := cluster.NewClient(controlplane.StartCluster(t).AdminConfig)
	must(t, err)
	return kube
}

type workQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// startWorker runs a controller whose one worker begins a reconcile only when the test receives from started.
func startWorker(t *testing.T, reconciler reconcile.Reconciler) (workQueue, <-chan reconcile.Request) {
	started, queues := make(chan reconcile.Request), make(chan workQueue, 1)
	c, err := runtimecontroller.NewUnmanaged("test", runtimecontroller.Options{
		SkipNameValidation: new(true),
		Reconciler: reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			select {
			case started <- request:
				return reconciler.Reconcile(ctx, request)
			case <-ctx.Done():
				return reconcile.Result{}, nil
			}
		}),
	})
	must(t, err)
	must(t, c.Watch(source.Func(func(_ context.Context, queue workQueue) error {
		queues <- queue
		return nil
	})))
	var running sync.WaitGroup
	running.Go(func() {
		if err := c.Start(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	return <-queues, started
}
