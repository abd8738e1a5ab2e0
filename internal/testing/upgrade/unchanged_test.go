package upgrade

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/testing/hetznersim"
)

// These conditions are all that an upgrade may add to a Service.
const healthCondition, privateCondition, externalCondition = "robotlb/TargetsHealthy", "robotlb/Private", "robotlb/ExternalBalancer"

func TestUpgradeChangesNothing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		scenario
		retained int
		// Only the Services in these two lists may get a warning.
		notReady, warned []string
	}{
		{scenario: defaultSettings, retained: 1},
		{scenario: cloudNodes},
		{scenario: namedCluster, retained: 1},
		{scenario: sharedBalancers, retained: 1, notReady: []string{"clash"}},
		{scenario: moves, notReady: []string{"held", "moving"}},
		{scenario: heldHandOver, notReady: []string{"heir"}},
		{scenario: leftAlone, notReady: []string{"ignored", "paused"}},
		{scenario: underPolicy, notReady: []string{"denied-type", "retains-in-time", "retains-too-late"}, warned: []string{"blog/public-before"}},
		{scenario: privateCluster},
		{scenario: hccmDefaults},
		{scenario: hccmRobot},
		{scenario: hccmTerraform},
	} {
		t.Run(c.name, func(t *testing.T) {
			forEachFormat(t, c.scenario, func(t *testing.T, stored snapshot) {
				w := load(t, stored)
				balancers, certificates, services := w.sim.Balancers(), w.sim.Certificates(), w.serviceStates()

				op := w.start()
				op.awaitReconciled(c.notReady...)
				w.want(same("retained balancers", op.metric("robotlb_retained_balancers"), c.retained))
				w.want(same("orphans", op.metric("robotlb_orphaned_balancers"), 0))
				op.stop()

				w.want(same("writes to Hetzner", w.sim.Requests(hetznersim.Writes), nil))
				w.want(same("balancers", w.sim.Balancers(), balancers))
				w.want(same("certificates", w.sim.Certificates(), certificates))
				w.want(same("Services", w.serviceStates(), services))
				for _, service := range w.services() {
					if name := nameOf(service.Namespace, service.Name); !slices.Contains(c.notReady, name) {
						w.want(same("health of "+name, meta.IsStatusConditionTrue(service.Status.Conditions, healthCondition), true))
					}
				}
				w.want(same("Warning events", w.warnings(slices.Concat(c.notReady, c.warned)...), nil))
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
		meta.RemoveStatusCondition(&service.Status.Conditions, privateCondition)
		meta.RemoveStatusCondition(&service.Status.Conditions, externalCondition)
		// A release may reword a message. The transition time stays in, to show a condition that was briefly false.
		for i := range service.Status.Conditions {
			service.Status.Conditions[i].Message = ""
		}
		states = append(states, serviceState{service.Name, service.Finalizers, service.Status})
	}
	return states
}
