package soak

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"robotlb/internal/controller"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/metrics"
	"robotlb/internal/options"
	"robotlb/internal/testing/fakequeue"
	"robotlb/internal/testing/hetznersim"
)

const (
	clusterID = "11111111-1111-4111-8111-111111111111"
	resync    = 300 * time.Second
	latency   = 30 * time.Millisecond
	// These limits catch an operator that loops forever. No correct history comes near them.
	maxReconciles, maxRequests = 20_000, 20_000
)

var errKilled = errors.New("the process was killed")

// setup is the operator's settings, as the oracle knows them.
type setup struct {
	clusterName string
	staticNodes bool
	// sharing is true in the histories of groups, whose oracle knows fewer settings.
	sharing bool
	// defaults holds the cluster-wide defaults by the name of their annotation.
	defaults map[string]string
	// replacesHCCM is the switch, and hccmDefaults are the defaults of the Services that it applies to.
	replacesHCCM bool
	hccmDefaults map[string]string
	parsed       options.Options
}

func (w *world) chooseSetup() {
	w.setup.clusterName, w.setup.staticNodes, w.setup.defaults = pick(w, "", "prod"), w.oneIn(10) && !w.setup.sharing, map[string]string{}
	environment := []string{
		"ROBOTLB_CLUSTER_NAME=" + w.setup.clusterName,
		"ROBOTLB_DYNAMIC_NODE_SELECTOR=" + when(w.setup.staticNodes, "false"),
		"ROBOTLB_PRIMARY_IP_SELECTOR=pool=services",
	}
	for _, d := range []struct {
		oneIn                       int
		annotation, variable, value string
	}{
		{2, "lb-network", "DEFAULT_NETWORK", "blue"},
		{8, "deletion-policy", "DEFAULT_DELETION_POLICY", "retain"},
		{8, "balancer-type", "DEFAULT_LB_TYPE", "auto"},
		{3, "graceful", "DEFAULT_GRACEFUL", pick(w, "true", "true", "false")},
		{8, "lb-ipv6", "IPV6_INGRESS", "true"},
		{6, "lb-proxy-mode", "DEFAULT_LB_PROXY_MODE_ENABLED", "true"},
	} {
		if w.oneIn(d.oneIn) {
			w.setup.defaults[d.annotation] = d.value
			environment = append(environment, "ROBOTLB_"+d.variable+"="+d.value)
		}
	}
	if w.setup.replacesHCCM {
		environment = append(environment, w.chooseHCCMSetup()...)
	}
	w.configure(environment)
}

func (w *world) configure(environment []string) {
	w.logf("settings %v", environment)
	parsed, err := options.Register(pflag.NewFlagSet("robotlb", pflag.ContinueOnError)).Resolve(environment)
	w.must(err)
	parsed.Settings.Cluster.ID = clusterID
	w.setup.parsed = parsed
}

func (w *world) settings() desired.Settings { return w.setup.parsed.Settings }

// process is one run of the operator, from its start until it is killed.
type process struct {
	// nextInventory is when the balancers are listed even if no Service is served.
	nextInventory time.Time
	ctx           context.Context
	kill          context.CancelFunc
	reconciler    *controller.Reconciler
	cache         *cache
	// queue has no workers: run takes requests from it, in an order that the seed decides.
	queue *fakequeue.Queue
	// errors counts, for each key, the consecutive reconciles that returned an error.
	errors map[key]int
	// current is nil between reconciles.
	current *runningReconcile
}

// runningReconcile records what the operator may have seen of the Service that it is reconciling.
type runningReconcile struct {
	key key
	// versions holds every version of the Service since the reconcile began.
	versions []*corev1.Service
	// rules holds the limits that were in force meanwhile.
	rules []rule
}

func (p *process) dead() bool { return p.ctx.Err() != nil }

func (w *world) polling() bool {
	_, running := w.operator.reconciler.Hetzner.NextPoll()
	return running
}

func (w *world) start() {
	p := &process{queue: fakequeue.New(w.clock), errors: map[key]int{}}
	p.ctx, p.kill = context.WithCancel(w.ctx)
	w.operator = p
	p.cache = w.listCluster()
	p.reconciler = controller.New(controller.Config{
		Settings:      w.settings(),
		Policy:        &w.policy,
		Resync:        resync,
		BudgetReserve: w.setup.parsed.BudgetReserve,
		Instance:      "soak",
		Cache:         p.cache,
		Client:        &operatorClient{Client: w.api, w: w},
		Hetzner: hetzner.New(hetzner.Config{
			Endpoint:          hetznersim.Endpoint,
			Token:             func() string { return hetznersim.DefaultToken },
			PrimaryIPSelector: w.setup.parsed.PrimaryIPSelector,
			Clock:             w.clock,
			Transport:         transport{w},
		}),
		Counters: metrics.NewCounters(),
		Clock:    w.clock,
		Wake:     func(k key) { w.enqueue(k, 0) },
	})
	for _, service := range p.cache.services {
		w.wake(p.reconciler.Triggers().Service(nil, service))
	}
}

func (w *world) wake(keys []key) {
	for _, k := range keys {
		w.enqueue(k, 0)
	}
}

func (w *world) enqueue(k key, after time.Duration) {
	w.operator.queue.AddAfter(reconcile.Request{NamespacedName: k}, after)
}

// run lets the operator work for a time. One that was killed is back for the next run.
func (w *world) run(d time.Duration) {
	end := w.clock.Now().Add(d)
	if w.operator.dead() && d > 0 {
		w.logf("the operator starts again")
		w.tally.restarts++
		w.start()
	}
	for w.err == nil && !w.operator.dead() && w.clock.Now().Before(end) {
		if ready := w.readyWork(); len(ready) > 0 {
			pick(w, ready...)()
		} else {
			w.clock.SetTime(w.nextWork(end))
		}
	}
}

func (w *world) readyWork() []func() {
	p, now := w.operator, w.clock.Now()
	var ready []func()
	for i := range p.cache.watches {
		if watch := &p.cache.watches[i]; len(*watch) > 0 && !(*watch)[0].at.After(now) {
			ready = append(ready, func() { w.wake(watch.deliver()) })
		}
	}
	if at, running := p.reconciler.Hetzner.NextPoll(); running && !at.After(now) {
		ready = append(ready, func() { p.reconciler.Hetzner.Poll(p.ctx) })
	}
	if !p.nextInventory.After(now) {
		ready = append(ready, func() {
			p.nextInventory = now.Add(p.reconciler.Syncer.InventoryInterval())
			p.reconciler.Syncer.ReadInventory(p.ctx)
		})
	}
	for _, f := range w.flappers {
		if !f.next.After(now) {
			ready = append(ready, func() { w.step(f) })
		}
	}
	for _, k := range slices.Concat(w.keys, w.plainKeys, w.squatters) {
		if p.queue.Due(reconcile.Request{NamespacedName: k}) {
			ready = append(ready, func() { w.reconcile(k) })
		}
	}
	return ready
}

func (w *world) nextWork(latest time.Time) time.Time {
	p, times := w.operator, []time.Time{latest, w.operator.nextInventory}
	for _, watch := range p.cache.watches {
		if len(watch) > 0 {
			times = append(times, watch[0].at)
		}
	}
	if at, running := p.reconciler.Hetzner.NextPoll(); running {
		times = append(times, at)
	}
	for _, f := range w.flappers {
		times = append(times, f.next)
	}
	return slices.MinFunc(append(times, p.queue.Deadlines()...), time.Time.Compare)
}

func (w *world) reconcile(k key) {
	p := w.operator
	if w.tally.reconciles++; w.tally.reconciles > maxReconciles {
		w.failf("the reconciles of %s never end", k)
	}
	request := reconcile.Request{NamespacedName: k}
	p.queue.Take(request)
	defer p.queue.Done(request)
	w.logf("  reconcile %s", k)
	p.current = &runningReconcile{key: k, versions: []*corev1.Service{w.services[k]}, rules: []rule{w.policy.limits}}
	w.noteSuccessor("", 0)
	cached := p.cache.services[k]
	untouched := cached.DeepCopy()
	result, err := p.reconciler.Reconcile(p.ctx, request)
	p.current = nil
	if !reflect.DeepEqual(cached, untouched) {
		w.failf("the reconcile of %s changed the cache's own object", k)
	}
	if err != nil {
		w.enqueue(k, time.Second<<min(p.errors[k], 6))
		p.errors[k]++
		return
	}
	delete(p.errors, k)
	w.noteFilled(k)
	if result.RequeueAfter > 0 {
		w.enqueue(k, result.RequeueAfter)
	}
}

// transport sends the operator's requests to the simulator and records their results.
type transport struct{ w *world }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	w := t.w
	w.sent = nil
	response, err := w.sim.RoundTrip(request)
	if w.sent == nil {
		return response, err
	}
	status := 0
	if err == nil {
		status = response.StatusCode
	}
	w.logf("      answer %d", status)
	if status == http.StatusOK && w.sent.Op == hetznersim.OpListBalancers {
		w.noteRead()
		w.noteHealthRead(!w.polling() && w.listsUntilTrusted < 2)
		w.listsUntilTrusted = max(w.listsUntilTrusted-1, 0)
	}
	if status == http.StatusOK && w.sent.Op == hetznersim.OpGetBalancer {
		w.noteHealthRead(false)
	}
	w.noteDelayedOrders()
	if w.sent.Op == hetznersim.OpCreateCertificate {
		w.noteOrder()
	}
	return response, err
}

// beforeHetznerRequest is the simulator's hook.
func (w *world) beforeHetznerRequest(request hetznersim.Request) error {
	w.clock.Step(latency)
	if err := w.interrupt(); err != nil {
		return err
	}
	if w.tally.requests++; w.tally.requests > maxRequests {
		w.failf("the requests never end; the last is %s", request.Op)
	}
	w.sent = &request
	// RunningActions also makes the simulator report the actions that have ended, which must happen before this request is checked.
	idle := w.sim.RunningActions() == 0 && !w.hasDelayedWrite(request.BalancerID)
	w.logDetail(request.Body, "    hetzner %s %s", request.Op, request.Path)
	if request.Write {
		w.writes++
		w.maybeFaultWrite()
		w.checkWrite(request, idle)
	}
	return nil
}
