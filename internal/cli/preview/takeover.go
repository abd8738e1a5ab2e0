package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/desired"
	"robotlb/internal/resolve"
)

// noteTakeOver says what taking a Service over from HCCM does beside the plan's steps.
func (o *Outcome) noteTakeOver(state desired.State, p resolve.Decision) {
	stored := desired.ReadStored(o.Service)
	if !state.AsHCCM() || state.Role != desired.Serve || stored.Takeover == desired.TakenOver || p.Balancer == nil || p.Result == nil {
		return
	}
	note := "robotlb takes it over from Hetzner's cloud controller manager"
	switch ingress, known := state.Ingress(p.Result); {
	case !known:
		note += ", and status.loadBalancer gets an address that is not known yet."
	case stored.Shows(ingress):
		note += ", and status.loadBalancer stays as it is."
	default:
		note += fmt.Sprintf(", and status.loadBalancer changes from %s to %s.", describeIngress(stored.Ingress), describeIngress(ingress))
	}
	o.Notes = append(slices.Clip(o.Notes), note)
	if p.Remember.Whole {
		o.Notes = append(o.Notes, "Another tool seems to have made its balancer, which gets no label and is never deleted.")
	}
}

func describeIngress(ingress []corev1.LoadBalancerIngress) string {
	entries := make([]string, len(ingress))
	for i, entry := range ingress {
		if entries[i] = cmp.Or(entry.IP, entry.Hostname); entry.IPMode != nil {
			entries[i] += fmt.Sprintf(" (%s)", *entry.IPMode)
		}
	}
	return cmp.Or(strings.Join(entries, ", "), "none")
}
