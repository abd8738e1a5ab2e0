package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// ownService is the one that the API server makes for itself.
var ownService = client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}

// Cluster is a control plane that one test has to itself.
type Cluster struct {
	*ControlPlane
	// Admin has every RBAC permission, no cache and no rate limit.
	Admin       client.Client
	AdminConfig *rest.Config
}

// Pool lets tests run in parallel although an operator sees every Node and Service of its cluster. It starts a
// cluster only when none is free, so a single test needs only one.
type Pool struct {
	// turns has a value for each test that holds a cluster.
	turns chan struct{}

	mu   sync.Mutex
	free []Cluster
}

// NewPool returns a pool of at most size clusters, whatever -parallel says. Each takes seconds to start, and about
// 300 MB of memory.
func NewPool(size int) *Pool { return &Pool{turns: make(chan struct{}, size)} }

// Main is the body of TestMain. It runs the tests, and then stops the clusters.
func (p *Pool) Main(m *testing.M) {
	log.SetLogger(logr.Discard())
	m.Run()
	failures := make([]error, len(p.free))
	var stopping sync.WaitGroup
	for i, cluster := range p.free {
		stopping.Go(func() { failures[i] = cluster.Stop() })
	}
	stopping.Wait()
	if err := errors.Join(failures...); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Borrow makes the test parallel, and lends it a cluster without Nodes, Services and EndpointSlices until it ends.
// Other objects, such as namespaces and events, may be left from earlier tests.
func (p *Pool) Borrow(t *testing.T) Cluster {
	t.Helper()
	t.Parallel()
	p.turns <- struct{}{}
	t.Cleanup(func() { <-p.turns })
	cluster, err := p.take(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.giveBack(cluster); err != nil {
			t.Error(err)
		}
	})
	return cluster
}

func (p *Pool) take(ctx context.Context) (Cluster, error) {
	p.mu.Lock()
	if len(p.free) == 0 {
		p.mu.Unlock()
		return startCluster(ctx)
	}
	defer p.mu.Unlock()
	cluster := p.free[0]
	p.free = p.free[1:]
	return cluster, nil
}

// giveBack stops a cluster that cannot be emptied, so that it fails no other test.
func (p *Pool) giveBack(cluster Cluster) error {
	if err := cluster.empty(context.Background()); err != nil {
		return errors.Join(fmt.Errorf("empty the cluster: %w", err), cluster.Stop())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, cluster)
	return nil
}

func startCluster(ctx context.Context) (Cluster, error) {
	plane, err := Start()
	if err != nil {
		return Cluster{}, err
	}
	config := rest.CopyConfig(plane.Config)
	config.QPS, config.WarningHandlerWithContext = -1, rest.NoWarnings{}
	admin, err := client.New(config, client.Options{FieldOwner: "user"})
	if err == nil {
		// The API server creates these some time after it begins to answer.
		err = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
			err := admin.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &corev1.Namespace{})
			if err == nil {
				err = admin.Get(ctx, ownService, &corev1.Service{})
			}
			return err == nil, client.IgnoreNotFound(err)
		})
	}
	if err != nil {
		return Cluster{}, errors.Join(err, plane.Stop())
	}
	return Cluster{plane, admin, config}, nil
}

func (c Cluster) empty(ctx context.Context) error {
	for _, list := range []client.ObjectList{&corev1.ServiceList{}, &corev1.NodeList{}, &discoveryv1.EndpointSliceList{}} {
		if err := c.Admin.List(ctx, list); err != nil {
			return err
		}
		if err := meta.EachListItem(list, func(item runtime.Object) error { return c.remove(ctx, item.(client.Object)) }); err != nil {
			return err
		}
	}
	return nil
}

func (c Cluster) remove(ctx context.Context, object client.Object) error {
	// The API server would create it again, in the middle of a later test.
	if client.ObjectKeyFromObject(object) == ownService {
		return nil
	}
	if len(object.GetFinalizers()) > 0 {
		if err := c.Admin.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))); err != nil {
			return err
		}
	}
	return client.IgnoreNotFound(c.Admin.Delete(ctx, object))
}
