// Package operator puts the running operator together: the manager, its
// watches, the Hetzner client and the reconciler.
package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimecontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"robotlb/internal/cluster"
	"robotlb/internal/controller"
	"robotlb/internal/hetzner"
	"robotlb/internal/metrics"
	"robotlb/internal/options"
	"robotlb/internal/policy"
	"robotlb/internal/policyfile"
)

const (
	// workers is how many Services can share one read of the balancers. They mostly wait.
	workers = 64
	// reconcileTimeout ends a reconcile that every other timeout has missed.
	reconcileTimeout = 5 * time.Minute
)

// Config is what the operator runs on.
type Config struct {
	Options options.Options
	Version string
	Logger  logr.Logger

	// The rest is optional, and lets a test run the operator on its own time.

	// Clock drives the backoff, the hash cache, the gate and the action polls.
	Clock clock.Clock
	// NewQueue must make a queue whose delays follow Clock.
	NewQueue func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) Queue
	// OnEvent shows when the watches have caught up.
	OnEvent EventObserver
	// Hetzner adjusts the client's configuration.
	Hetzner func(*hetzner.Config)
	// Registry replaces the one that /metrics serves.
	Registry prometheus.Registerer
}

// Operator is ready to run.
type Operator struct {
	Reconciler *controller.Reconciler
	manager    manager.Manager
}

// New checks the token's form and the RBAC permissions in the cluster, and makes no request to Hetzner.
func New(ctx context.Context, config Config) (*Operator, error) {
	o := &config.Options
	token, err := o.Token()
	if err != nil {
		return nil, err
	}
	restConfig, kubernetes, err := connect(ctx, o)
	if err != nil {
		return nil, err
	}
	mgr, access, err := newManager(restConfig, config)
	if err != nil {
		return nil, err
	}
	cached, err := newInformers(ctx, mgr.GetCache(), o.Settings)
	if err != nil {
		return nil, fmt.Errorf("cannot set up the watches: %w", err)
	}

	config.Clock = cmp.Or[clock.Clock](config.Clock, clock.RealClock{})
	counters, enqueuer := metrics.NewCounters(), &enqueuer{}
	var rules controller.Policy
	if o.PolicyFile != "" {
		live := &livePolicy{Source: policyfile.New(o.PolicyFile), config: config, kubernetes: kubernetes, shared: mgr.GetCache(), services: cached, enqueuer: enqueuer}
		live.Refresh(log.IntoContext(ctx, config.Logger), func(rules *policy.Policy) error { return live.prepare(ctx, rules) })
		if err := mgr.Add(live); err != nil {
			return nil, err
		}
		rules = live
	}
	hostname, _ := os.Hostname()
	reconciler := controller.New(controller.Config{
		Settings:      o.Settings,
		Policy:        rules,
		Resync:        o.Resync,
		BudgetReserve: o.BudgetReserve,
		Instance:      cmp.Or(hostname, "robotlb"),
		Cache:         cached,
		Client:        access.kubernetes,
		Hetzner:       newHetzner(config, token, counters, access.beforeHetznerWrite),
		Counters:      counters,
		Clock:         config.Clock,
		Wake:          enqueuer.add,
	})
	err = errors.Join(
		addController(mgr, config, reconciler, enqueuer),
		mgr.Add(asLeader(config.Logger, reconciler.Hetzner.RunPoller)),
		mgr.Add(asLeader(config.Logger, reconciler.Syncer.RefreshInventory)),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("watches", cached.synced),
		cmp.Or[prometheus.Registerer](config.Registry, runtimemetrics.Registry).Register(counters.Collector(reconciler.Snapshot)),
	)
	if o.TrafficMetrics {
		err = errors.Join(err, mgr.Add(asLeader(config.Logger, func(ctx context.Context) { reconciler.Traffic.Run(ctx, reconciler.InUse) })))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot set up the controller: %w", err)
	}
	return &Operator{Reconciler: reconciler, manager: mgr}, nil
}

// Run blocks until the context ends or the Lease is lost. The process must
// exit as soon as it returns, because the Lease is given up by then.
func (o *Operator) Run(ctx context.Context) error { return o.manager.Start(ctx) }

// connect completes the options with what only the cluster can tell. Its client does not wait for the Lease.
func connect(ctx context.Context, o *options.Options) (*rest.Config, client.Client, error) {
	restConfig, err := cluster.Config(o.Kubernetes)
	if err != nil {
		return nil, nil, err
	}
	kubernetes, err := cluster.NewClient(restConfig)
	if err != nil {
		return nil, nil, err
	}
	if o.Election.Enabled && o.Election.Namespace == "" {
		if o.Election.Namespace, _, err = o.Kubernetes.Namespace(); err != nil {
			return nil, nil, fmt.Errorf("cannot tell the Lease's namespace; set ROBOTLB_LEADER_ELECTION_NAMESPACE: %w", err)
		}
	}
	if err := checkPermissions(ctx, kubernetes, neededPermissions(o.Election)); err != nil {
		return nil, nil, err
	}
	o.Settings.Cluster.ID, err = cluster.ID(ctx, kubernetes)
	return restConfig, kubernetes, err
}

func managerOptions(config Config) manager.Options {
	o := config.Options
	election := o.Election
	return manager.Options{
		Logger:                 config.Logger,
		MapperProvider:         func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return cluster.Mapper(), nil },
		Cache:                  cacheOptions(o.Settings),
		Metrics:                metricsserver.Options{BindAddress: o.MetricsAddress},
		HealthProbeBindAddress: o.ProbeAddress,

		LeaderElection:                election.Enabled,
		LeaderElectionID:              election.LeaseName,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 &election.TTL,
		RenewDeadline:                 new(renewDeadline(election)),
		// A standby polls at up to 2.2 times this, and counts the TTL from when it saw the last renewal.
		RetryPeriod: new(min(election.Interval, election.TTL/3)),
	}
}

func newHetzner(config Config, token func() string, counters *metrics.Counters, beforeWrite func(context.Context) error) *hetzner.Client {
	settings := hetzner.Config{
		Endpoint:          config.Options.Endpoint,
		Token:             token,
		Version:           config.Version,
		PrimaryIPSelector: config.Options.PrimaryIPSelector,
		Clock:             config.Clock,
		Pace:              hetzner.DefaultPace,
		OnRequest:         counters.Request,
		BeforeWrite:       beforeWrite,
	}
	if config.Hetzner != nil {
		config.Hetzner(&settings)
	}
	return hetzner.New(settings)
}

func addController(mgr manager.Manager, config Config, reconciler *controller.Reconciler, enqueuer *enqueuer) error {
	c, err := runtimecontroller.New("service", mgr, runtimecontroller.Options{
		Reconciler:              onOwnStack(reconciler),
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   reconcileTimeout,
		// Only for a panic or a Service that cannot be read; a failed sync has its own backoff.
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](time.Second, time.Minute),
		NewQueue:    config.NewQueue,
		// Names must be unique in a process, and tests start one operator after another.
		SkipNameValidation: new(true),
	})
	if err != nil {
		return err
	}
	return watch(c, mgr.GetCache(), reconciler.Triggers(), enqueuer, config.OnEvent)
}

// asLeader runs a loop on the leader only, which is the manager's default.
func asLeader(logger logr.Logger, loop func(context.Context)) manager.Runnable {
	return manager.RunnableFunc(func(ctx context.Context) error {
		loop(log.IntoContext(ctx, logger))
		return nil
	})
}
