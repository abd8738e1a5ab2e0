package soak

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	prefix = "robotlb/"
	// contestedName is one that foreign balancers have, and that several Services ask for.
	contestedName = "front-door"
	// invalid is a value that none of the annotations that get it allow.
	invalid = "?!"
)

// choices are an annotation and the values that it is given.
type choices = named[[]string]

var (
	both          = []string{"true", "false"}
	reverseNames  = []string{"a.example.com", "b.example.com"}
	domainLists   = []string{"a.example.com", "a.example.com,b.example.com", "c.example.com"}
	namedCertSets = []string{"old", "new", "old,new"}

	balancerAnnotations = []choices{
		{"balancer", []string{contestedName}},
		{"balancer-type", []string{"lb11", "lb21", "auto"}},
		{"lb-location", []string{"hel1", "fsn1"}},
		{"lb-network-zone", []string{"eu-central"}},
		{"lb-algorithm", []string{"round-robin", "least-connections"}},
		{"lb-labels", []string{"env=prod", "env=test,tier=web"}},
		{"lb-public-interface", both},
		{"lb-publish-private-ip", both},
		{"lb-ipv6", both},
		{"lb-hostname", []string{"www.example.com"}},
		{"lb-reverse-dns", reverseNames},
		{"lb-reverse-dns-ipv4", reverseNames},
		{"lb-reverse-dns-ipv6", reverseNames},
		{"lb-private-targets", both},
		{"ip-mode", []string{"VIP", "Proxy"}},
		{"node-selector", []string{"pool=a", "pool!=a", "pool in (a,b)"}},
		{"lb-delete-protection", both},
		{"allow-interruption", both},
		{"graceful", both},
		{"reconcile-at", []string{"1", "2", "3"}},
	}
	portAnnotations = []choices{
		{"lb-protocol", []string{"tcp", "http", "https"}},
		{"lb-proxy-mode", both},
		{"lb-certificates", namedCertSets},
		{"lb-certificate-domains", domainLists},
		{"lb-redirect-http", both},
		{"lb-sticky-sessions", both},
		{"lb-cookie-name", []string{"session"}},
		{"lb-cookie-lifetime", []string{"600"}},
		{"lb-idle-timeout", []string{"120"}},
		{"lb-check-interval", []string{"5", "30"}},
		{"lb-timeout", []string{"2", "5"}},
		{"lb-retries", []string{"1", "4"}},
		{"lb-check-protocol", []string{"tcp", "http", "https"}},
		{"lb-check-port", []string{"10256", closedPort}},
		{"lb-check-path", []string{"/ready", missingPath}},
		{"lb-check-host", []string{"www.example.com"}},
		{"lb-check-status-codes", []string{"200,204"}},
		{"lb-check-response", []string{"ok"}},
		{"lb-check-tls", both},
		{"lb-check-local-endpoints", both},
	}
)

func annotate(s *corev1.Service, name, value string) {
	metav1.SetMetaDataAnnotation(&s.ObjectMeta, prefix+name, value)
}

// unannotate removes annotations, with any port suffix, and HCCM's for the same settings.
func unannotate(s *corev1.Service, names ...string) {
	for _, setting := range hccmSettings {
		if slices.Contains(names, setting.ours) {
			delete(s.Annotations, hccmPrefix+setting.theirs)
		}
	}
	maps.DeleteFunc(s.Annotations, func(k, _ string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(k, prefix), ".")
		return slices.Contains(names, name)
	})
}

// portSuffix names ports below 1024 by number and the others by name, so that no port has both.
func portSuffix(port corev1.ServicePort) string {
	if port.Port < 1024 {
		return "." + strconv.Itoa(int(port.Port))
	}
	return "." + port.Name
}

func (w *world) anySuffix(s *corev1.Service) string {
	return when(w.oneIn(2), portSuffix(pick(w, s.Spec.Ports...)))
}

func (w *world) annotateAnything(s *corev1.Service) {
	if w.oneIn(2) {
		c := pick(w, balancerAnnotations...)
		annotate(s, c.name, pick(w, c.value...))
		return
	}
	for range 1 + w.rand.IntN(3) {
		c := pick(w, portAnnotations...)
		annotate(s, c.name+w.anySuffix(s), pick(w, c.value...))
	}
}

// feature sets what takes several annotations, or many steps, and so deserves more turns.
type feature func(w *world, s *corev1.Service)

func oneOf(name string, values ...string) feature {
	return func(w *world, s *corev1.Service) { annotate(s, name, pick(w, values...)) }
}

// listening sets a protocol and what goes with it, for one port or for all.
func listening(protocol string, others ...choices) feature {
	return func(w *world, s *corev1.Service) {
		suffix := w.anySuffix(s)
		annotate(s, "lb-protocol"+suffix, protocol)
		for _, c := range others {
			annotate(s, c.name+suffix, pick(w, c.value...))
		}
	}
}

var features = []feature{
	oneOf("lb-network", "blue", "green", "none"),
	oneOf("lb-network", "blue", "green", "none"),
	oneOf("lb-subnet", "10.0.0.0/24", "10.0.1.0/24"),
	func(w *world, s *corev1.Service) {
		unannotate(s, "lb-subnet")
		// No two Services ask for one address, and Hetzner gives out low ones.
		annotate(s, "lb-private-ip", fmt.Sprintf("10.0.%d.%d", w.rand.IntN(2), 240+slices.Index(allKeys, keyOf(s))))
	},
	func(w *world, s *corev1.Service) {
		if w.modelOf(s).network() == 0 {
			annotate(s, "lb-network", pick(w, networkNames...))
		}
		annotate(s, "lb-public-interface", strconv.FormatBool(w.modelOf(s).privateOnly()))
	},
	listening("https", choices{"lb-certificates", namedCertSets}, choices{"lb-redirect-http", both}),
	listening("https", choices{"lb-certificate-domains", domainLists}),
	listening("https", choices{"lb-certificate-domains", domainLists}),
	listening("http", choices{"lb-sticky-sessions", both}),
	oneOf("deletion-policy", "retain", "retain", "delete"),
	oneOf("balancer-type", "lb11", "lb21", "auto"),
	oneOf("lb-reverse-dns", reverseNames...),
	func(w *world, s *corev1.Service) {
		annotate(s, "lb-reverse-dns"+pick(w, "", "-ipv4", "-ipv6"), pick(w, reverseNames...))
	},
	func(w *world, s *corev1.Service) {
		if w.modelOf(s).network() == 0 {
			annotate(s, "lb-network", pick(w, networkNames...))
		}
		annotate(s, "lb-private-targets", strconv.FormatBool(!w.modelOf(s).privateTargets()))
	},
	oneOf("allow-interruption", both...),
	switchGraceful,
	switchGraceful,
	switchCheck,
	oneOf("graceful", both...),
	oneOf("lb-proxy-mode", both...),
	func(_ *world, s *corev1.Service) {
		annotate(s, "graceful", "true")
		annotate(s, "lb-check-port", strconv.Itoa(kubeProxyPort))
		annotate(s, "lb-check-path", "/healthz")
	},
}

// switchGraceful also makes the Service Local, where the switch matters most.
func switchGraceful(w *world, s *corev1.Service) {
	toggle(s, "graceful", pick(w, "true", "true", "false"))
	if s.Spec.Type != corev1.ServiceTypeClusterIP {
		s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	}
}

// switchCheck asks for a check that may fail, or takes that back.
func switchCheck(w *world, s *corev1.Service) {
	toggle(s, "lb-check-path", pick(w, "/ready", missingPath))
}

func (w *world) annotateFeature(s *corev1.Service) { pick(w, w.profile.features...)(w, s) }

func (w *world) pickPrimaryIP(s *corev1.Service) {
	if address := pick(w, primaryIPs...); w.oneIn(2) {
		s.Spec.LoadBalancerIP = address
	} else {
		annotate(s, "lb-primary-ip", address)
	}
}

func (w *world) annotateInvalid(s *corev1.Service) {
	annotate(s, pick(w, "lb-retries", "lb-algorithm", "lb-public-interface", "node-selector", "deletion-policy", "graceful", "lb-private-targets"), invalid)
}

// removeAnnotation takes the invalid ones first.
func (w *world) removeAnnotation(s *corev1.Service) {
	before := len(s.Annotations)
	if removeInvalid(s); len(s.Annotations) < before || before == 0 {
		return
	}
	if w.oneIn(5) {
		clear(s.Annotations)
		return
	}
	delete(s.Annotations, pick(w, slices.Sorted(maps.Keys(s.Annotations))...))
}

func removeInvalid(s *corev1.Service) {
	maps.DeleteFunc(s.Annotations, func(_, value string) bool { return value == invalid })
}
