package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Pool lets tests run in parallel although an operator sees every Node and Service of its cluster. It starts a
// cluster only when none is free, so a single test needs only one.
type Pool struct {
	// turns has a value for each test that holds a cluster.
	turns chan struct{}

	mu   sync.Mutex
	free []Cluster
}

// NewPool returns a pool of at most size clusters, whatever -parallel says. Each takes seconds to start, and some
// hundred megabytes of memory.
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
