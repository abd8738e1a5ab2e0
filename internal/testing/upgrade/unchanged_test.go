package upgrade

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/testing/hetznersim"
)

// healthCondition is the one thing that an upgrade may add to a Service.
const healthCondition = "robotlb/TargetsHealthy"

func TestUpgradeChangesNothing(t *testing.T) {
	for _, c := range []struct {
		scenario
		retained int
	}{{defaultSettings, 1}, {cloudNodes, 0}, {namedCluster, 1}} {
		t.Run(c.name, func(t *testing.T) {
			forEachFormat(t, c.scenario, func(t *testing.T, stored snapshot) {
				w := load(t, stored)
				balancers, certificates, services := w.sim.Balancers(), w.sim.Certificates(), w.serviceStates()

				op := w.start()
				op.awaitReconciled()
				w.want(same("retained balancers", op.metric("robotlb_retained_balancers"), c.retained))
				w.want(same("orphans", op.metric("robotlb_orphaned_balancers"), 0))
				op.stop()

				w.want(same("writes to Hetzner", w.sim.Requests(hetznersim.Writes), nil))
				w.want(same("balancers", w.sim.Balancers(), balancers))
				w.want(same("certificates", w.sim.Certificates(), certificates))
				w.want(same("Services", w.serviceStates(), services))
				for _, service := range w.services() {
					w.want(same("health of "+service.Name, meta.IsStatusConditionTrue(service.Status.Conditions, healthCondition), true))
				}
				w.want(same("Warning events", w.warnings(), nil))
			})
		})
	}
}

// serviceState is the part of a Service that an upgrade must leave as it is.
type serviceState struct {
	Name       string
	Finalizers []string
	Status     corev1.ServiceStatus
}

func (w *world) serviceStates() []serviceState {
	w.Helper()
	var states []serviceState
	for _, service := range w.services() {
		meta.RemoveStatusCondition(&service.Status.Conditions, healthCondition)
		// A release may reword a message. The transition time stays in, to show a condition that was briefly false.
		for i := range service.Status.Conditions {
			service.Status.Conditions[i].Message = ""
		}
		states = append(states, serviceState{service.Name, service.Finalizers, service.Status})
	}
	return states
}
