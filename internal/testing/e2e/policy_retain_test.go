package e2e

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
)

func TestRetainForbiddenIsOnlyForAServiceThatAsks(t *testing.T) {
	w := startWithRule(t, "retain: false")
	web := w.create("web")
	web.wantReady()
	web.wantNoWarnings()
	web.wantUnsaid("Forbidden", "does not allow")

	web.edit(retained)
	conditions := web.get().Status.Conditions
	equal(t, "RetainForbidden", meta.IsStatusConditionTrue(conditions, "robotlb/RetainForbidden"), true)
	equal(t, "DeletedWithService", meta.FindStatusCondition(conditions, "robotlb/DeletedWithService"), nil)
}
