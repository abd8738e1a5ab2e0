package lbsync

import (
	"reflect"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/plan"
)

// effect is what a read says of a write whose result is unknown.
type effect struct {
	// shown says that the project is as the write leaves it, and moot that the write can do no harm in any case.
	shown, moot bool
}

func nameTaken(w *write, all []*balancer.Balancer) effect {
	name := w.Step.(plan.Create).Balancer.Name
	return effect{shown: slices.ContainsFunc(all, func(b *balancer.Balancer) bool { return b.Name == name })}
}

func balancerGone(w *write, all []*balancer.Balancer) effect {
	gone := onBalancer(w, all, func(*balancer.Balancer) bool { return false }).moot
	return effect{shown: gone, moot: gone}
}

func asApplied(w *write, all []*balancer.Balancer) effect {
	return onBalancer(w, all, func(b *balancer.Balancer) bool { return reflect.DeepEqual(w.Step.Apply(b), b) })
}

func listenerSet(w *write, all []*balancer.Balancer) effect {
	wanted, _ := listenerOf(w.Step)
	return onBalancer(w, all, func(b *balancer.Balancer) bool {
		listener, exists := b.Listener(wanted.Port)
		return exists && len(listener.Differences(wanted)) == 0
	})
}

// attached leaves out the address, which Hetzner may pick.
func attached(w *write, all []*balancer.Balancer) effect {
	return onBalancer(w, all, func(b *balancer.Balancer) bool { return b.Network == w.Step.(plan.Attach).Network.ID })
}

func neverShown(*write, []*balancer.Balancer) effect { return effect{} }

// harmless is for a write that cannot empty, leak or expose anything.
func harmless(*write, []*balancer.Balancer) effect { return effect{moot: true} }

// onBalancer goes by the ID, because a late adoption concerns a balancer that is not the Service's yet.
func onBalancer(w *write, all []*balancer.Balancer, shows func(*balancer.Balancer) bool) effect {
	for _, b := range all {
		if b.ID == w.balancer.ID {
			return effect{shown: shows(b)}
		}
	}
	return effect{moot: true}
}

// listenerOf returns the listener that a step adds or changes, as the step leaves it.
func listenerOf(step plan.Step) (balancer.Listener, bool) {
	if update, isUpdate := step.(plan.UpdateListener); isUpdate {
		return update.To, true
	}
	add, isAdd := step.(plan.AddListener)
	return add.Listener, isAdd
}
