package diagnosis

import (
	"fmt"

	"robotlb/internal/desired"
	"robotlb/internal/notice"
)

// findInReport takes the balancer's side of the path from the Service's conditions.
func (t *tracer) findInReport() {
	stored := desired.ReadStored(t.Service)
	switch {
	case !stored.Reported() && len(t.Published) > 0:
		t.add(Note, NotReported, "robotlb has reported nothing on this Service, so its address is another controller's.")
		return
	case !stored.Reported():
		t.add(Broken, NotReported, "The Service has no address, and robotlb has reported nothing on it.", t.operatorFix())
	case len(t.Published) == 0 && stored.Health == "":
		t.add(Broken, NotPublished, "The Service has no address.", t.operatorFix())
	case len(t.Published) == 0:
		t.add(Degraded, NotPublished, unpublished, t.operatorFix())
	}
	t.findInListeners()
	if code, breaks := breakingReasons[stored.Ready.Reason]; breaks {
		t.add(Broken, code, fmt.Sprintf("The operator reports %s, which leaves clients without an answer.", stored.Ready.Reason), "Follow that warning.")
	}
	switch health := desired.HealthMessage(t.Service); {
	case stored.Health == notice.NoHealthyTargets && t.checksCanPass():
		t.add(Broken, CheckFailed, health)
	case stored.Health == notice.SomeTargetsUnhealthy:
		t.add(Degraded, CheckFailed, health)
	case stored.Health == notice.HealthUnknown:
		t.add(Note, CheckPending, health)
	}
}

// breakingReasons are those of robotlb/Ready that mean by themselves that some port cannot be reached.
var breakingReasons = map[notice.Reason]Code{
	notice.TooManyPorts: NoListener, notice.PortTaken: NoListener, notice.PortNotGranted: NoListener, notice.AddressBlocked: AddressBlocked,
}
