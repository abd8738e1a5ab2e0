package desired

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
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
