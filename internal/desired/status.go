package desired

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
)

// ConditionTypes lists all of robotlb's conditions.
var ConditionTypes = []string{ConditionType, HealthCondition, WritePendingCondition, HCCMCondition, NoRetainCondition, ConsentCondition, PrivateCondition}

// ShowsPendingWrite reports whether the Service has WritePendingCondition.
func ShowsPendingWrite(service *corev1.Service) bool {
	return meta.IsStatusConditionTrue(service.Status.Conditions, WritePendingCondition)
}

// OwnConditions returns those of the Service's conditions that are robotlb's.
func OwnConditions(service *corev1.Service) []metav1.Condition {
	var own []metav1.Condition
	for _, condition := range service.Status.Conditions {
		if slices.Contains(ConditionTypes, condition.Type) {
			own = append(own, condition)
		}
	}
	return own
}

// SameIngress reports whether a status is as writing an ingress would leave it. An API server that
// knows ipMode always fills it in, so where it is missing, the server drops it (before 1.30).
func SameIngress(shown, written []corev1.LoadBalancerIngress) bool {
	return slices.EqualFunc(shown, written, func(shown, written corev1.LoadBalancerIngress) bool {
		if shown.IPMode == nil {
			written.IPMode = nil
		}
		return equality.Semantic.DeepEqual(shown, written)
	})
}

// AddressNote ends the condition's message where the status does not show the balancer's address.
// It is also the only record of that address after a restart, so notedAddress must go on matching it.
func AddressNote(address netip.Addr, current bool) string {
	if current {
		return " Address: " + address.String() + "."
	}
	return " Last known address: " + address.String() + "."
}

var notedAddress = regexp.MustCompile(` [Aa]ddress: ([0-9.]+)\.$`)

// addHistory adds what the Service shows of the balancer that it has had, and of who served it.
func addHistory(identity *balancer.Identity, service *corev1.Service) {
	identity.PublishesHostname = slices.ContainsFunc(service.Status.LoadBalancer.Ingress, func(entry corev1.LoadBalancerIngress) bool { return entry.Hostname != "" })
	if condition := meta.FindStatusCondition(service.Status.Conditions, ConditionType); condition != nil {
		if match := notedAddress.FindStringSubmatch(condition.Message); match != nil {
			identity.LastAddress, _ = netip.ParseAddr(match[1])
		}
	}
	// HCCM never serves a Service that has a class.
	if service.Spec.LoadBalancerClass != nil {
		return
	}
	identity.HCCM.Name = service.Annotations[annotation.ForeignPrefix+"name"]
	for key := range service.Annotations {
		if strings.HasPrefix(key, annotation.ForeignPrefix) {
			identity.HCCM.Accepted = HasCloudFinalizer(service)
		}
	}
}
