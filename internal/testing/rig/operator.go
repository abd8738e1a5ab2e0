package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"robotlb/internal/metrics"
)

// Operator is a running robotlb process.
type Operator struct {
	// Log is the path of the file that takes its output.
	Log string

	cmd     *exec.Cmd
	cancel  context.CancelFunc
	exited  chan struct{}
	metrics string
}

// StartOperator runs the binary, and returns once it serves its metrics. Call Stop to end it.
func (r *Rig) StartOperator(ctx context.Context, binary string, variables ...string) (*Operator, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	log, err := os.CreateTemp(r.Dir, "robotlb-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()

	running, cancel := context.WithCancel(ctx)
	listeners := []string{"ROBOTLB_METRICS_BIND_ADDRESS=" + address, "ROBOTLB_HEALTH_PROBE_BIND_ADDRESS=0"}
	cmd := r.Command(running, slices.Concat(listeners, variables), binary, "run")
	cmd.Stdout, cmd.Stderr = log, log
	// The process gets its own process group so that Ctrl-C does not reach it: with the SIGTERM
	// from Stop, that would be a second signal and make it exit at once.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	if err := cmd.Start(); err != nil {
		cancel()
		return nil, err
	}
	o := &Operator{Log: log.Name(), cmd: cmd, cancel: cancel, exited: make(chan struct{}), metrics: "http://" + address + "/metrics"}
	go func() {
		defer close(o.exited)
		// The error is ignored here, because Stop checks the exit status in the process's state.
		_ = cmd.Wait()
		cancel()
	}()
	if err := Await(running, time.Minute, func() error { _, err := o.Reconciles(ctx); return err }); err != nil {
		return nil, errors.Join(fmt.Errorf("start robotlb: %w", err), o.Stop())
	}
	return o, nil
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// Stop terminates the process as the kubelet would, and fails unless it exits cleanly.
func (o *Operator) Stop() error {
	o.cancel()
	<-o.exited
	if state := o.cmd.ProcessState; !state.Success() {
		return fmt.Errorf("robotlb ended with %s\n%s", state, o.LogTail())
	}
	return nil
}

// PID identifies the process.
func (o *Operator) PID() int { return o.cmd.Process.Pid }

// MetricsURL is where the process serves its metrics.
func (o *Operator) MetricsURL() string { return o.metrics }

// LogTail returns the end of the log, to go with an error.
func (o *Operator) LogTail() string {
	content, err := os.ReadFile(o.Log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	return "The end of robotlb's log:\n" + strings.Join(lines[max(0, len(lines)-15):], "\n")
}

// Reconciles counts reconciles by their result.
type Passes map[metrics.Outcome]int

// Total counts them all.
func (p Passes) Total() int {
	total := 0
	for _, n := range p {
		total += n
	}
	return total
}

func (o *Operator) scrape(ctx context.Context) (map[string]*dto.MetricFamily, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, o.metrics, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		return nil, fmt.Errorf("read robotlb's metrics: %w", err)
	}
	return families, nil
}

// Work is what a process has done so far, beside its requests to Hetzner.
type Work struct {
	// Reads are the GET requests to the API server.
	Reads, Reconciles int
}

// Work reads the metrics of client-go and controller-runtime.
func (o *Operator) Work(ctx context.Context) (Work, error) {
	families, err := o.scrape(ctx)
	var work Work
	for _, series := range families["rest_client_requests_total"].GetMetric() {
		if slices.ContainsFunc(series.GetLabel(), func(label *dto.LabelPair) bool { return label.GetValue() == http.MethodGet }) {
			work.Reads += int(series.GetCounter().GetValue())
		}
	}
	for _, series := range families["controller_runtime_reconcile_total"].GetMetric() {
		work.Reconciles += int(series.GetCounter().GetValue())
	}
	if err == nil && work.Reads == 0 {
		err = errors.New("robotlb's metrics lack rest_client_requests_total")
	}
	return work, err
}

// Reconciles reads robotlb_passes_total.
func (o *Operator) Reconciles(ctx context.Context) (Passes, error) {
	families, err := o.scrape(ctx)
	if err != nil {
		return nil, err
	}
	passes := Passes{}
	for _, series := range families["robotlb_passes_total"].GetMetric() {
		passes[metrics.Outcome(series.GetLabel()[0].GetValue())] = int(series.GetCounter().GetValue())
	}
	if len(passes) == 0 {
		return nil, errors.New("robotlb's metrics lack robotlb_passes_total")
	}
	return passes, nil
}
