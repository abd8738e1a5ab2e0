package desired

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// podProtocol is what a port's Pods expect in place of plain HTTP/1, as a message names it.
type podProtocol string

const (
	overTLS podProtocol = "TLS"
	http2   podProtocol = "HTTP/2"
	notHTTP podProtocol = "another protocol"
)

// appProtocols holds the usual values of appProtocol that rule out plain HTTP/1. Any other may be carried by it.
var appProtocols = map[string]podProtocol{
	"https": overTLS, "tls": overTLS, "wss": overTLS, "grpcs": overTLS,
	"h2c": http2, "http2": http2, "grpc": http2,
	"amqp": notHTTP, "mongo": notHTTP, "mongodb": notHTTP, "mqtt": notHTTP, "mysql": notHTTP, "postgresql": notHTTP, "redis": notHTTP, "smtp": notHTTP, "ssh": notHTTP,
}

// expectedOn returns what a port says that its Pods expect, or "", and the field that says so.
func expectedOn(port corev1.ServicePort, all []corev1.ServicePort) (expected podProtocol, field string) {
	target := port.TargetPort.String()
	if port.AppProtocol == nil {
		if target != "https" {
			return "", ""
		}
		return overTLS, "targetPort " + notice.Quote(target)
	}
	expected = appProtocols[strings.TrimPrefix(strings.ToLower(*port.AppProtocol), "kubernetes.io/")]
	// Charts such as ingress-nginx's leave appProtocol as it is when port 443 is pointed at the plain port.
	isPlain := func(other corev1.ServicePort) bool {
		return other.TargetPort == port.TargetPort && strings.EqualFold(ptr.Deref(other.AppProtocol, ""), "http")
	}
	if expected == overTLS && (target == "http" || target == "80" || slices.ContainsFunc(all, isPlain)) {
		return "", ""
	}
	return expected, fmt.Sprint("appProtocol ", notice.Quote(*port.AppProtocol))
}

// warnOfMismatch is for a listener or a health check that sends plain HTTP to Pods that expect something else.
// It changes nothing, because the port's fields are only hints.
func (b *builder) warnOfMismatch(servicePort corev1.ServicePort, l balancer.Listener) {
	expected, field := expectedOn(servicePort, b.service.Spec.Ports)
	v := b.portValues[l.Port]
	switch {
	case expected == "" || b.unreadable:
	case l.Protocol != balancer.TCP:
		b.Warn(notice.ProtocolMismatch,
			"%s makes the balancer send plain HTTP to the Pods of port %d, but its %s says that they expect %s. "+
				"Set robotlb/lb-protocol.%[2]d: tcp to pass connections through, or give the port a targetPort for plain HTTP and appProtocol: http.",
			v.Origin(annotation.Protocol), l.Port, field, expected)
	case expected == overTLS && l.Check.Protocol == balancer.HTTP && l.Check.Port == l.NodePort && !l.Check.HTTP.TLS:
		b.Warn(notice.ProtocolMismatch,
			`The health check of port %d sends plain HTTP, but the port's %s says that its Pods expect TLS. Set robotlb/lb-check-tls.%[1]d: "true".`, l.Port, field)
	}
}
