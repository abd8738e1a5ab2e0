package plan_test

import (
	"fmt"
	"slices"

	"robotlb/internal/notice"
	"robotlb/internal/testing/hetznersim"
)

// wideRange covers every network of the project, and narrowRange none.
const wideRange, narrowRange = "10.0.0.0/8", "192.0.2.0/24"

// saysPublic and saysPrivate go by the Service's own annotations, in robotlb's words or in HCCM's.
func (w *world) saysPublic() bool  { return w.publicInterface() == "true" }
func (w *world) saysPrivate() bool { return w.publicInterface() == "false" }

func (w *world) publicInterface() string {
	if own := w.service.Annotations["robotlb/lb-public-interface"]; own != "" || !w.asHCCM {
		return own
	}
	return map[string]string{"true": "false", "false": "true"}[w.service.Annotations[hccmPrefix+"disable-public-network"]]
}

// isRestrictedOn reports whether the balancer lets in clients that the Service wants to keep out.
func (w *world) isRestrictedOn(b hetznersim.Balancer) bool {
	spec := w.state.Spec
	if b.PrivateOnly {
		return spec.RestrictsSources && !slices.Contains(w.service.Spec.LoadBalancerSourceRanges, wideRange)
	}
	return spec.RestrictsSources || spec.PrivacyWish != ""
}

func (w *world) brokePrivacy(before, after hetznersim.Balancer) string {
	if before.ID != 0 && before.PrivateOnly && !after.PrivateOnly && !w.saysPublic() {
		return "made a private balancer public, although the Service does not ask for that"
	}
	for _, listener := range after.Services {
		if _, wasOpen := before.Service(listener.ListenPort); !wasOpen && !isTest(listener) && w.isRestrictedOn(after) {
			return fmt.Sprintf("opened port %d in spite of a restriction", listener.ListenPort)
		}
	}
	return ""
}

// checkPrivacy allows no excuse: neither a warning nor a broken setting keeps such a Service public or Ready.
func (o outcome) checkPrivacy() {
	open := slices.ContainsFunc(o.now.Services, func(l hetznersim.Service) bool { return !isTest(l) })
	switch {
	case o.saysPrivate() && !o.now.PrivateOnly:
		o.expect(!open, "public access to have ended")
		o.reached("closed the ports of a balancer that cannot turn private")
	case open && o.isRestrictedOn(o.now) && o.last.Decision.Problem == nil:
		_, degraded := notice.FirstDegrading(o.last.Warnings)
		o.expect(degraded, "a restriction that is not enforced to end readiness")
	case o.before.PrivateOnly && o.spec.Public && !o.saysPublic():
		o.reached("stayed private although the default is public")
	}
}
