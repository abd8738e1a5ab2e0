package soak

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
)

// shortLived begins the name of each Service that comes and goes.
const shortLived = "preview-"

// flapper repeats one edit until its time is up.
type flapper struct {
	next, until time.Time
	every       time.Duration
	edit        func()
	// end is nil if there is nothing to clean up.
	end func()
}

func (w *world) startFlapping() {
	if len(w.flappers) > 1 {
		return
	}
	k := pick(w, w.keys...)
	w.lowerBudget()
	w.flap(pick(w, w.movingPod(k, w.machines), w.forcedReconciles(k), w.comingAndGoing(k.Namespace, w.machines[0])), pick(w, 20*time.Second, time.Minute))
	w.note(flapsAmongFaults, true)
	w.run(pick(w, 0, 10*time.Second, 40*time.Second))
}

func (w *world) lowerBudget() {
	left := min(pick(w, 0, 30, 400, 1200), w.sim.Remaining())
	w.logf("another client leaves %d requests of the budget", left)
	w.sim.SetRemaining(left)
}

func (w *world) flap(f *flapper, lasts time.Duration) {
	f.next, f.until = w.clock.Now(), w.clock.Now().Add(lasts)
	w.flappers = append(w.flappers, f)
}

func (w *world) step(f *flapper) {
	if f.next = w.clock.Now().Add(f.every); w.clock.Now().Before(f.until) {
		f.edit()
		return
	}
	w.flappers = slices.DeleteFunc(w.flappers, func(other *flapper) bool { return other == f })
	if f.end != nil {
		f.end()
	}
}

func (w *world) stopFlapping() {
	for _, f := range slices.Clone(w.flappers) {
		f.until = w.clock.Now()
		w.step(f)
	}
}

func (w *world) placePod(k key, m *machine) {
	w.logf("the Pod of %s is on %s", k, m.name())
	w.setSlice(fixtures.EndpointSlice(k.Namespace, k.Name, "1", fixtures.Endpoint(m.name())))
}

func (w *world) movingPod(k key, among []*machine) *flapper {
	return &flapper{every: pick(w, 2*time.Second, 3*time.Second, 5*time.Second), edit: func() { w.placePod(k, pick(w, among...)) }}
}

func (w *world) forcedReconciles(k key) *flapper {
	return &flapper{every: pick(w, time.Second, 2*time.Second), edit: func() {
		if w.services[k] != nil {
			w.editService(k, "is forced to reconcile", fixtures.Annotations("reconcile-at", strconv.FormatInt(w.clock.Now().UnixMilli(), 10)))
		}
	}}
}

// comingAndGoing replaces a Service by one of a new name.
func (w *world) comingAndGoing(namespace string, host *machine) *flapper {
	var current key
	end := func() {
		if w.services[current] != nil {
			w.deleteService(current)
		}
	}
	return &flapper{every: pick(w, 5*time.Second, 12*time.Second), end: end, edit: func() {
		end()
		current = w.addPlainService(namespace, shortLived+strconv.Itoa(len(w.plainKeys)), host)
	}}
}

// addPlainService creates one that random edits leave alone, and whose only target follows its only Pod.
func (w *world) addPlainService(namespace, name string, host *machine) key {
	k := key{Namespace: namespace, Name: name}
	w.plainKeys = append(w.plainKeys, k)
	w.placePod(k, host)
	s := fixtures.Service(namespace, name, fixtures.ServicePorts(servicePort(80)), fixtures.Annotations("graceful", "false", "deletion-policy", "delete"))
	s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	s.Spec.LoadBalancerClass = w.classFor(k, nil)
	w.submit(s)
	return k
}
