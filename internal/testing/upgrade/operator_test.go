package upgrade

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"

	"robotlb/internal/hetzner"
	"robotlb/internal/operator"
	"robotlb/internal/options"
)

// currentOperator is today's code, running in this process.
type currentOperator struct {
	w        *world
	registry *prometheus.Registry
	stop     func()
}

// start runs today's operator until the test ends. The flags override the world's settings.
func (w *world) start(flags ...string) *currentOperator {
	w.Helper()
	set := pflag.NewFlagSet("robotlb", pflag.ContinueOnError)
	registered := options.Register(set)
	w.must(set.Parse(append([]string{"--kubeconfig=" + w.plane.Kubeconfig}, flags...)))
	resolved, err := registered.Resolve(w.environment())
	w.must(err)

	registry := prometheus.NewRegistry()
	op, err := operator.New(w.Context(), operator.Config{
		Options:  resolved,
		Version:  "test",
		Logger:   resolved.Logger(w.logFile()),
		Registry: registry,
		// Pacing saves requests, which are not counted here, and costs time.
		Hetzner: func(config *hetzner.Config) { config.Pace = hetzner.Pace{} },
	})
	w.must(err)
	ctx, cancel := context.WithCancel(w.Context())
	ended := make(chan error, 1)
	go func() { ended <- op.Run(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		w.want(<-ended)
	})
	w.Cleanup(stop)
	return &currentOperator{w: w, registry: registry, stop: stop}
}

// logFile takes an operator's log, which is shown if the test fails.
func (w *world) logFile() *os.File {
	w.Helper()
	file, err := os.Create(filepath.Join(w.TempDir(), "robotlb.log"))
	w.must(err)
	w.Cleanup(func() {
		content, err := os.ReadFile(file.Name())
		w.want(errors.Join(err, file.Close()))
		if w.Failed() {
			w.Logf("The operator's log:\n%s", content)
		}
	})
	return file
}

// awaitReconciled waits until this operator has reconciled every Service, and all but the given ones are ready. Their
// conditions cannot show that, since they were loaded too.
func (op *currentOperator) awaitReconciled(notReady ...string) {
	op.w.Helper()
	var served, wantReady int
	for _, service := range op.w.services() {
		if service.Annotations["robotlb/ignore"] != "true" {
			served++
		}
		if !slices.Contains(notReady, nameOf(service.Namespace, service.Name)) {
			wantReady++
		}
	}
	op.w.await(func() error {
		// The gauge is for each Service but rises before its status is written; the counter rises after that.
		ready, passes := op.metric("robotlb_service_ready"), op.metric("robotlb_passes_total", "applied")
		if len(notReady) > 0 {
			passes += op.metric("robotlb_passes_total", "failed", "waiting")
		}
		if ready != wantReady || passes < served {
			return fmt.Errorf("%d of %d Services were reconciled, and %d of %d are ready; warnings: %q", passes, served, ready, wantReady, op.w.warnings())
		}
		return nil
	})
}

// metric sums a metric's series, or only those whose first label has one of the given values. The metric may be absent.
func (op *currentOperator) metric(name string, labelValues ...string) int {
	op.w.Helper()
	families, err := op.registry.Gather()
	op.w.must(err)
	sum := 0
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == name && (len(labelValues) == 0 || slices.Contains(labelValues, series.GetLabel()[0].GetValue())) {
				sum += int(series.GetCounter().GetValue() + series.GetGauge().GetValue())
			}
		}
	}
	return sum
}
