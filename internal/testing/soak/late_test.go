package soak

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// Hetzner lets a change of labels overtake a running action. That matters in only one random
// history in thousands, so these cases are written out.
func TestActionLandsAfterItsReasonIsGone(t *testing.T) {
	k := allKeys[0]
	edit := func(change func(*corev1.Service)) func(*world) {
		return func(w *world) { w.editService(k, "is edited", change) }
	}
	for name, c := range map[string]struct{ ask, takeBack func(*world) }{
		"server target": {
			func(w *world) { w.addMachine(true) },
			func(w *world) {
				w.machines[1].joined = false
				w.publishMachine(w.machines[1])
			},
		},
		"reverse DNS": {edit(fixtures.Annotations("lb-reverse-dns", reverseNames[0])), edit(without("lb-reverse-dns"))},
		"target of a retained balancer": {
			func(w *world) {
				// Anything left to remove would run into the lock, and so wait for the action.
				id := w.balancersOf(k)[0].ID
				w.must(w.sim.EditBalancer(id, func(b *hetznersim.Balancer) { b.Services, b.Targets = nil, nil }))
				// Emptying it by hand must not excuse what it holds in the end.
				w.own[id].edited = false
				w.addMachine(false)
			},
			func(w *world) { w.deleteService(k) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t.Context(), 0, newMemory(), true)
			w.keys = []key{k}
			w.chooseSetup()
			w.openProject(0)
			w.addMachine(false)
			w.submit(fixtures.Service(k.Namespace, k.Name, fixtures.Annotations("deletion-policy", "retain")))
			w.start()
			w.run(time.Minute)

			w.sim.Inject(hetznersim.Fault{Kind: hetznersim.StickAction, Times: 1})
			c.ask(w)
			w.run(time.Second)
			if w.sim.RunningActions() != 1 {
				t.Fatalf("no action is stuck\n%s", w.trace)
			}
			w.crash()
			c.takeBack(w)
			w.run(time.Minute)

			if w.checkEnding(); w.err != nil {
				t.Fatalf("%v\n%s", w.err, w.trace)
			}
		})
	}
}
