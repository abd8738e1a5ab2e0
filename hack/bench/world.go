package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/metrics"
	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
)

// waitTimeout is reached only when something is broken.
const waitTimeout = 3 * time.Minute

// world is a cluster, a Hetzner project and the operator between them. Each case brings it to the state that it
// needs, so that any case can run alone.
type world struct {
	size   size
	binary string

	rig     *rig.Rig
	project *rig.Project
	cluster client.Client
	// watched holds the Services of type LoadBalancer, so that looking at them often does not slow the API server.
	watched      cache.Cache
	stopWatching context.CancelFunc

	// operator is nil while none runs; settings are those it has beside the defaults.
	operator *rig.Operator
	settings []string
	// policySetting names the policy file, if the size has one.
	policySetting []string
	// peak is the most memory, in MiB, that any stopped operator had.
	peak float64

	services int
	pool     []int
	nextNode int
	// crowded Services select no pool, so that every node qualifies.
	crowded bool
	// groupSize is how many Services share a balancer, or 0.
	groupSize int
}

func (w *world) open(ctx context.Context) (err error) {
	if w.rig, err = rig.Start(); err != nil {
		return err
	}
	if err := w.replaceProject(); err != nil {
		return err
	}
	config := rest.CopyConfig(w.rig.Config)
	config.QPS = -1
	if w.cluster, err = client.New(config, client.Options{}); err != nil {
		return err
	}
	if err := w.fill(ctx); err != nil {
		return err
	}
	if w.size.shared {
		if err := w.allowSharing(); err != nil {
			return err
		}
	}
	namespaces := map[string]cache.Config{}
	for _, name := range w.size.namespaces() {
		namespaces[name] = cache.Config{}
	}
	w.watched, err = cache.New(config, cache.Options{DefaultNamespaces: namespaces, DefaultUnsafeDisableDeepCopy: new(true)})
	if err != nil {
		return err
	}
	ctx, w.stopWatching = context.WithCancel(ctx)
	// It fails only if started twice.
	go func() { _ = w.watched.Start(ctx) }()
	return rig.Await(ctx, waitTimeout, func() error { _, err := w.list(ctx); return err })
}

// replaceProject gives the world a project without balancers.
func (w *world) replaceProject() (err error) {
	if w.project != nil {
		w.project.Close()
	}
	options := rig.Usual()
	options.Quota = w.size.services
	w.project, err = rig.NewProject(options)
	return err
}

// close undoes as much as open did.
func (w *world) close() error {
	err := w.stopOperator()
	if w.stopWatching != nil {
		w.stopWatching()
	}
	if w.project != nil {
		w.project.Close()
	}
	if w.rig != nil {
		err = errors.Join(err, w.rig.Stop())
	}
	return err
}

func (w *world) list(ctx context.Context) ([]corev1.Service, error) {
	var services corev1.ServiceList
	err := w.watched.List(ctx, &services)
	return services.Items, err
}

func (w *world) logTail() string {
	if w.operator == nil {
		return ""
	}
	return w.operator.LogTail()
}

func (w *world) stopOperator() error {
	if w.operator == nil {
		return nil
	}
	peak, err := peakMemory(w.operator.PID())
	progress("  the process peaked at %.0f MiB", peak)
	err = errors.Join(w.operator.Stop(), err)
	w.operator, w.peak = nil, max(w.peak, peak)
	return err
}

// startOperator returns when a new process has been over every Service.
func (w *world) startOperator(ctx context.Context, settings ...string) (err error) {
	if err := w.stopOperator(); err != nil {
		return err
	}
	requests := w.project.Count()
	if w.operator, err = w.rig.StartOperator(ctx, w.binary, slices.Concat(w.project.Variables(), w.policySetting, settings)...); err != nil {
		return err
	}
	w.settings = settings
	if err := w.awaitReconciles(ctx, metrics.Applied, w.services); err != nil {
		return err
	}
	// With no Service, its first list of the balancers is the sign that it has read the cluster.
	return rig.Await(ctx, waitTimeout, func() error {
		if w.project.Count() == requests {
			return errors.New("robotlb has not read the balancers")
		}
		return nil
	})
}

// awaitReconciles waits until the process has counted so many reconciles with the given outcome.
func (w *world) awaitReconciles(ctx context.Context, outcome metrics.Outcome, total int) error {
	return rig.Await(ctx, waitTimeout, func() error {
		reconciles, err := w.operator.Reconciles(ctx)
		if err != nil || reconciles[outcome] >= total {
			return err
		}
		// Serving the metrics costs the operator time that counts against it.
		return errors.Join(fmt.Errorf("%d reconciles were %s, not %d", reconciles[outcome], outcome, total), rig.Sleep(ctx, 200*time.Millisecond))
	})
}

// served makes sure that every Service has its balancer, and that the operator runs with just these settings.
func (w *world) served(ctx context.Context, settings ...string) error {
	w.project.SetRemaining(hetznersim.RequestsPerHour)
	if w.operator == nil || !slices.Equal(w.settings, settings) {
		if err := w.startOperator(ctx, settings...); err != nil {
			return err
		}
	}
	if w.services == 0 {
		if err := w.createServices(ctx); err != nil {
			return err
		}
	}
	return w.settle(ctx)
}

// atRest is served with a new process. An old one may still read the health checks for an earlier case's change.
func (w *world) atRest(ctx context.Context) error {
	if err := w.served(ctx); err != nil {
		return err
	}
	if err := w.startOperator(ctx); err != nil {
		return err
	}
	return w.settle(ctx)
}

// empty makes sure that there is no Service, and that a new process runs, which has nothing cached or learnt.
func (w *world) empty(ctx context.Context) error {
	if w.services > 0 {
		if err := w.served(ctx); err != nil {
			return err
		}
		if _, err := w.measure(ctx, w.deleteServices); err != nil {
			return err
		}
	}
	return w.startOperator(ctx)
}
