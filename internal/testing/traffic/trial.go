package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
	"robotlb/internal/testing/traffic/cluster"
	"robotlb/internal/testing/traffic/lbmodel"
	"robotlb/internal/testing/traffic/web"
)

const (
	// stepTimeout is how long any one wait may take.
	stepTimeout = 3 * time.Minute
	// quietTime is how long no request must fail before a trial ends. It covers a download and an action.
	quietTime = web.DownloadTime + actionDuration
	// settleTime is how long after a change a failure is still counted as the change's, and not as one at rest.
	settleTime = 10 * time.Second
)

// trial carries out one run.
type trial struct {
	run      run
	testCase testCase
	workload workload
	world    *world
	name     string
	service  *corev1.Service
	balancer *lbmodel.Balancer
	log      *slog.Logger
	// other is the second member of a shared balancer. It has no row of its own.
	other *trial
	// namesake is the Service of the same name in the second cluster. It has no row of its own either.
	namesake *trial

	// original holds the Pods from before the change.
	original    []corev1.Pod
	clients     *web.Clients
	stopClients context.CancelFunc

	started, acted, ended time.Time
	tally                 web.Tally
	err                   error
}

func newTrial(ctx context.Context, w *world, r run) *trial {
	c := r.testCase()
	trialOf := func(service *corev1.Service) *trial {
		log := w.log.With("run", service.Name)
		return &trial{
			run: r, testCase: c, workload: c.workload, world: w, name: service.Name, service: service, log: log,
			balancer: lbmodel.Start(ctx, w.project.Sim, r.balancerName(), int(service.Spec.Ports[0].Port), r.behaviour(), log),
		}
	}
	t := trialOf(serviceOf(r, r.String(), c.service...))
	if c.sharing != nil {
		// The mode is that of the first Service alone.
		r.Mode = unset
		t.other = trialOf(serviceOf(r, t.name+"-other", append(slices.Clone(c.sharing.other), fixtures.Ports(otherPort))...))
	}
	return t
}

func (t *trial) setUp(ctx context.Context) error {
	if s := t.testCase.sharing; s != nil {
		return s.setUp(t, ctx)
	}
	if t.world.second != nil {
		return t.deployInBothClusters(ctx)
	}
	if t.testCase.createsService {
		return t.createWorkload(ctx)
	}
	return t.deploy(ctx)
}

func (t *trial) deploy(ctx context.Context) error {
	if err := t.createWorkload(ctx); err != nil {
		return err
	}
	return t.createService(ctx)
}

func (t *trial) createWorkload(ctx context.Context) error {
	if err := t.workload.create(ctx, t.world.Client, t.name, t.world.nodeNumbers); err != nil {
		return err
	}
	return t.awaitPods(ctx, func(pods []corev1.Pod) error {
		t.original = pods
		return allReady(pods, t.workload.size())
	})
}

// createService waits until the balancer is at rest.
func (t *trial) createService(ctx context.Context) (err error) {
	if err := t.blockCheckPort(); err != nil {
		return err
	}
	if t.service, err = t.world.Client.CoreV1().Services(namespace).Create(ctx, t.service, metav1.CreateOptions{}); err != nil {
		return err
	}
	serving := nodes
	if t.isLocal() {
		serving = t.workload.size()
	}
	// The Pods become available meanwhile.
	if err := rig.Sleep(ctx, delaySeconds*time.Second); err != nil {
		return err
	}
	check := t.checkIn(t.run.Mode)
	if t.testCase.group == upgrades {
		check = plainCheck
	}
	if err := t.awaitCheck(ctx, check); err != nil {
		return err
	}
	return t.awaitHealthy(ctx, serving)
}

func (t *trial) awaitHealthy(ctx context.Context, serving int) error {
	return await(ctx, func() error {
		targets := t.balancer.Targets()
		if count(targets, hetznersim.Healthy) != serving || count(targets, hetznersim.HealthUnknown) > 0 || t.world.project.RunningActions() > 0 {
			return fmt.Errorf("want %d healthy targets, no unknown one and no running action; the targets are %v", serving, targets)
		}
		return nil
	})
}

func (t *trial) isLocal() bool {
	return t.service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func (t *trial) startClients(ctx context.Context) {
	ctx, t.stopClients = context.WithCancel(ctx)
	t.started, t.clients = time.Now(), web.StartClients(ctx, t.balancer.Dial, t.log)
}

func (t *trial) warmUp(ctx context.Context) error {
	t.startClients(ctx)
	err := rig.Sleep(ctx, warmUp)
	if tally := t.clients.Tally(); len(tally.Failures) > 0 {
		return fmt.Errorf("%d requests failed before the change, the first with: %w", len(tally.Failures), tally.Failures[0].Err)
	}
	return err
}

func (t *trial) act(ctx context.Context) error {
	defer func() { t.acted = time.Now() }()
	return t.testCase.act(t, ctx)
}

// finish waits until every ready Pod has served a client and requests no longer fail, and stops the clients.
func (t *trial) finish(ctx context.Context) error {
	defer t.stopClients()
	if err := rig.Sleep(ctx, quietTime); err != nil {
		return err
	}
	return t.awaitPods(ctx, func(pods []corev1.Pod) error {
		t.tally, t.ended = t.clients.Tally(), time.Now()
		if n := len(t.tally.Failures); n > 0 && time.Since(t.tally.Failures[n-1].Sent) < quietTime {
			return fmt.Errorf("requests still fail: %w", t.tally.Failures[n-1].Err)
		}
		for _, pod := range pods {
			if cluster.IsReady(pod) && t.tally.Answers[pod.Name] == 0 {
				return fmt.Errorf("no request has reached %s on %s", pod.Name, pod.Spec.NodeName)
			}
		}
		return nil
	})
}

func (t *trial) result() result {
	r := summarize(t.tally, t.acted.Add(settleTime))
	r.run, r.Duration = t.run, t.ended.Sub(t.started)
	r.Writes = t.world.project.Count(hetznersim.OnBalancer(t.balancer.ID()), hetznersim.Writes)
	r.GroupRequests, r.GroupRuns = t.world.project.Count(), len(t.world.trials)
	// All trials run in this process, so a stall that one has seen has hit the others too.
	for _, other := range t.world.trials {
		r.LongestStall = max(r.LongestStall, other.tally.LongestStall)
	}
	if t.err != nil {
		r.Error = t.err.Error()
	}
	return r
}

// awaitPods waits until the workload's Pods pass a check.
func (t *trial) awaitPods(ctx context.Context, check func([]corev1.Pod) error) error {
	return await(ctx, func() error {
		pods, err := t.world.Pods(t.name)
		if err != nil {
			return err
		}
		return check(pods)
	})
}

func await(ctx context.Context, check func() error) error { return rig.Await(ctx, stepTimeout, check) }

func allReady(pods []corev1.Pod, want int) error {
	if len(pods) != want {
		return fmt.Errorf("there are %d Pods, not %d", len(pods), want)
	}
	if slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !cluster.IsReady(pod) }) {
		return errors.New("a Pod is not ready")
	}
	return nil
}

func count(targets []lbmodel.Target, status hetznersim.HealthStatus) int {
	return len(slices.DeleteFunc(slices.Clone(targets), func(t lbmodel.Target) bool { return t.Status != status }))
}
