package e2e

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"robotlb/internal/hetzner"
	"robotlb/internal/operator"
	"robotlb/internal/options"
	"robotlb/internal/testing/fakequeue"
	"robotlb/internal/testing/hetznersim"
)

type runningOperator struct {
	*operator.Operator
	queue    *fakequeue.Queue
	handled  *handled
	registry *prometheus.Registry
	// drained is the number of reconciles whose writes the watches are known to have seen.
	drained int
	// loops counts the goroutines that sleep on the clock: the action poller, the periodic survey of
	// balancers and, if they are on, the readers of the policy file and of the traffic.
	loops int
	stop  func() error
}

// environment is what an operator or a command needs to reach this world, followed by the test's settings.
func (w *world) environment() []string {
	return slices.Concat([]string{
		"ROBOTLB_HCLOUD_TOKEN=" + hetznersim.DefaultToken,
		"ROBOTLB_HCLOUD_ENDPOINT=" + w.endpoint,
		"ROBOTLB_METRICS_BIND_ADDRESS=0",
		"ROBOTLB_HEALTH_PROBE_BIND_ADDRESS=0",
		"ROBOTLB_LOG_LEVEL=debug",
	}, w.settings)
}

// start runs an operator with settings, each a NAME=value or a --flag=value, and settles.
func (w *world) start(settings ...string) {
	w.t.Helper()
	w.launch(settings...)
	w.together(func() {})
}

// restart replaces the operator by one that remembers nothing. It has the same settings, and then the given ones.
func (w *world) restart(settings ...string) {
	w.t.Helper()
	w.stop()
	w.start(slices.Concat(w.settings, settings)...)
}

// stop ends the operator wherever it is. Until the next start, edits and time pass unseen.
func (w *world) stop() {
	w.t.Helper()
	if op := w.op; op != nil {
		w.op = nil
		if err := op.stop(); err != nil {
			w.t.Errorf("the operator ended with an error: %v", err)
		}
	}
}

func (w *world) launch(settings ...string) {
	w.t.Helper()
	w.settings = settings
	set := pflag.NewFlagSet("robotlb", pflag.ContinueOnError)
	flags := options.Register(set)
	w.must(set.Parse(append([]string{"--kubeconfig=" + w.plane.Kubeconfig}, settings...)))
	resolved, err := flags.Resolve(w.environment())
	w.must(err)
	resolved.Kubernetes = observedKubeconfig{resolved.Kubernetes, w.live}

	op := &runningOperator{queue: fakequeue.New(w.clock), handled: &handled{kinds: map[string]versions{}}, registry: prometheus.NewRegistry()}
	if op.loops = 2; resolved.PolicyFile != "" {
		op.loops++
	}
	if resolved.TrafficMetrics {
		op.loops++
	}
	op.queue.Pause()
	op.Operator, err = operator.New(w.ctx, operator.Config{
		Options:  resolved,
		Version:  "test",
		Logger:   resolved.Logger(&w.log),
		Clock:    w.clock,
		NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) operator.Queue { return op.queue },
		OnEvent:  op.handled.note,
		Registry: op.registry,
		Hetzner: func(config *hetzner.Config) {
			config.Pace, config.Timeout = w.pace, w.timeout
			// On a reused connection net/http repeats a dropped GET by itself, which would hide the fault.
			config.Transport = &http.Transport{DisableKeepAlives: true}
		},
	})
	w.must(err)

	ctx, cancel := context.WithCancel(w.ctx)
	ended := make(chan error, 1)
	go func() { ended <- op.Run(ctx) }()
	op.stop = func() error {
		cancel()
		return <-ended
	}
	w.op = op
}

// reconciles counts the reconciles that the running operator has begun, whatever came of them.
func (w *world) reconciles() int {
	return w.op.queue.State().Started
}

// metric sums the series of a metric that have all the given label values.
func (w *world) metric(name string, labelValues ...string) float64 {
	w.t.Helper()
	var sum float64
	for _, value := range w.series(name, labelValues...) {
		sum += value
	}
	return sum
}

// series returns the value of each series of a metric that has all the given label values.
func (w *world) series(name string, labelValues ...string) []float64 {
	w.t.Helper()
	families, err := w.op.registry.Gather()
	w.must(err)
	var found []float64
	for _, family := range families {
		for _, series := range family.GetMetric() {
			missing := slices.Clone(labelValues)
			for _, label := range series.GetLabel() {
				missing = slices.DeleteFunc(missing, func(value string) bool { return value == label.GetValue() })
			}
			if family.GetName() == name && len(missing) == 0 {
				found = append(found, series.GetCounter().GetValue()+series.GetGauge().GetValue())
			}
		}
	}
	return found
}

// logs returns all that this world's operators have logged, as JSON lines.
func (w *world) logs() string {
	w.log.mu.Lock()
	defer w.log.mu.Unlock()
	return w.log.text.String()
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}
