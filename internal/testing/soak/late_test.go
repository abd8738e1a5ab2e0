package soak

import (
	"errors"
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

// A write is excused only if no process could know of it. Otherwise the operator must wait for it.
func TestOnlyAForgottenCreateEndsAHistory(t *testing.T) {
	for _, forced := range []bool{true, false} {
		g := newGroupWorld(newWorld(t.Context(), 0, newMemory(), true))
		g.keys = []key{web}
		g.configure(nil)
		g.openProject(0)
		g.addMachine(false)
		g.start()
		g.delayNext(hetznersim.OpCreateBalancer)
		g.submit(member(web, 80, fixtures.Annotations("balancer", "first")))
		g.run(time.Second)
		g.crash()
		if forced {
			g.vanish(web)
			g.add(web, 80)
		}
		g.run(2 * resync)
		if excused := errors.Is(g.err, errStatedLimit); excused != forced || !forced && g.err != nil {
			t.Errorf("deleted by force: %t; the history ends with %v\n%s", forced, g.err, g.trace)
		}
	}
}
