package desired

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

func (b *builder) privacyWish() string {
	if b.values.Annotated(annotation.PublicInterface) || b.values.Broken(annotation.PublicInterface) {
		return ""
	}
	if wish, found := annotation.PrivacyWish(b.service.Annotations); found {
		return wish.String()
	}
	if ip := b.service.Spec.LoadBalancerIP; annotation.HasPrivateAddress(ip) {
		return "spec.loadBalancerIP " + notice.Quote(ip)
	}
	return ""
}

// sourceRanges returns the IPv4 ranges that may connect, and whether the Service keeps anybody out.
// As in Kubernetes, the field wins over the older annotation.
func sourceRanges(service *corev1.Service) (ranges []netip.Prefix, restricts bool) {
	written := service.Spec.LoadBalancerSourceRanges
	if older := strings.TrimSpace(service.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey]); len(written) == 0 && older != "" {
		written = strings.Split(older, ",")
	}
	for _, text := range written {
		if prefix, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil && prefix.Addr().Is4() {
			ranges = append(ranges, prefix.Masked())
		}
	}
	return ranges, len(written) > 0 && !slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Bits() == 0 })
}

// wasPrivate goes by the address that robotlb last wrote. The health condition shows that the one
// in the status is robotlb's, and not that of a controller which served the Service before.
func wasPrivate(service *corev1.Service, id balancer.Identity) bool {
	last := id.LastAddress
	if !last.IsValid() && len(id.Published) > 0 && meta.FindStatusCondition(service.Status.Conditions, HealthCondition) != nil {
		last = id.Published[0]
	}
	return last.IsPrivate()
}
