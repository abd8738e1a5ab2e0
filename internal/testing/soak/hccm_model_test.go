package soak

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/hetznersim"
)

const hccmPrefix = "load-balancer.hetzner.cloud/"

// hccmSetting is an annotation of hcloud-cloud-controller-manager (HCCM) that histories use.
type hccmSetting struct {
	theirs, ours string
	// values are in HCCM's spelling, and meanings in robotlb's. meanings is nil where the two agree.
	values, meanings []string
}

var opposite = []string{"false", "true"}

var hccmSettings = []hccmSetting{
	{theirs: "name", ours: "balancer"},
	{theirs: "type", ours: "balancer-type", values: []string{"lb11", "lb21"}},
	{"algorithm-type", "lb-algorithm", []string{"round_robin", "Least_Connections"}, []string{"round-robin", "least-connections"}},
	{theirs: "node-selector", ours: "node-selector", values: []string{"pool=a", "pool in (a,b)"}},
	{theirs: "hostname", ours: "lb-hostname", values: []string{"lb.example.com"}},
	{theirs: "ipv4-rdns", ours: "lb-reverse-dns-ipv4", values: reverseNames},
	{theirs: "ipv6-rdns", ours: "lb-reverse-dns-ipv6", values: reverseNames},
	{"ipv6-disabled", "lb-ipv6", both, opposite},
	{"disable-public-network", "lb-public-interface", both, opposite},
	{"disable-private-ingress", "lb-publish-private-ip", both, opposite},
	{theirs: "use-private-ip", ours: "lb-private-targets", values: both},
	{theirs: "protocol", ours: "lb-protocol", values: []string{"tcp", "http", "https", "https"}},
	{"uses-proxyprotocol", "lb-proxy-mode", []string{"1", "false"}, both},
	{theirs: "http-certificates", ours: "lb-certificates", values: namedCertSets},
	{theirs: "http-managed-certificate-domains", ours: "lb-certificate-domains", values: []string{hccmDomain}},
	{theirs: "http-sticky-sessions", ours: "lb-sticky-sessions", values: both},
	{"health-check-interval", "lb-check-interval", []string{"10s", "0.5m"}, []string{"10", "30"}},
	{theirs: "health-check-retries", ours: "lb-retries", values: []string{"2", "4"}},
}

// hccmDomain is in no robotlb/ annotation, so a certificate for it is always the one that HCCM's annotations ask for.
const hccmDomain = "hccm.example.com"

// asHCCM reports whether the Service is to be served as HCCM would.
func (s serviceModel) asHCCM() bool { return slices.Contains(s.w.hccmKeys, keyOf(s.Service)) }

// hccmAnnotation returns what HCCM's annotations say for a robotlb/ one, in robotlb's spelling.
func (s serviceModel) hccmAnnotation(name string) string {
	i := slices.IndexFunc(hccmSettings, func(setting hccmSetting) bool { return setting.ours == name })
	if i < 0 || !s.asHCCM() || s.overridden(name) {
		return ""
	}
	setting := hccmSettings[i]
	text := s.Annotations[hccmPrefix+setting.theirs]
	if j := slices.Index(setting.values, text); j >= 0 && setting.meanings != nil {
		return setting.meanings[j]
	}
	return text
}

// overridden reports whether another annotation than its own counterpart keeps one of HCCM's from applying.
func (s serviceModel) overridden(name string) bool {
	switch name {
	case "lb-certificates":
		return s.Annotations[prefix+"lb-certificate-domains"] != "" || s.Annotations[hccmPrefix+"certificate-type"] == "managed"
	case "lb-certificate-domains":
		return s.Annotations[prefix+"lb-certificates"] != ""
	case "lb-reverse-dns-ipv4", "lb-reverse-dns-ipv6":
		return s.Annotations[prefix+"lb-reverse-dns"] != ""
	}
	return false
}

func (s serviceModel) annotated(name string) string {
	return cmp.Or(s.Annotations[prefix+name], s.hccmAnnotation(name))
}

// leavesUnset reports whether nothing gives a value to a setting that HCCM then leaves as it is.
func (s serviceModel) leavesUnset(name string) bool {
	return s.asHCCM() && s.annotated(name) == "" && s.w.setup.hccmDefaults[name] == ""
}

// hccmDefault returns the value of a setting that has no annotation. Some are whatever the balancer has.
func (s serviceModel) hccmDefault(name string) string {
	if value := s.w.setup.hccmDefaults[name]; value != "" || !slices.Contains([]string{"balancer-type", "lb-algorithm", "lb-public-interface"}, name) {
		return value
	}
	b := hetznersim.Balancer{Type: "lb11", Algorithm: hetznersim.RoundRobin}
	if own := s.w.balancersOf(keyOf(s.Service)); len(own) > 0 {
		b = own[0]
	}
	switch name {
	case "balancer-type":
		return b.Type
	case "lb-algorithm":
		return strings.ReplaceAll(string(b.Algorithm), "_", "-")
	}
	return strconv.FormatBool(!b.PrivateOnly)
}

func (s serviceModel) hccmIngress(b hetznersim.Balancer) []string {
	proxies := slices.ContainsFunc(s.ports(), func(p portModel) bool { return p.on("lb-proxy-mode") })
	mode := "/" + cmp.Or(s.value("ip-mode"), when(proxies, "Proxy"), "VIP")
	var entries []string
	if !s.privateOnly() {
		entries = append(entries, b.IPv4.Addr.String()+mode)
	}
	if !s.privateOnly() && s.on("lb-ipv6") {
		entries = append(entries, b.IPv6.Addr.String()+mode)
	}
	if s.network() != 0 && s.on("lb-publish-private-ip") || s.Annotations[prefix+"lb-public-interface"] == "false" {
		entries = append(entries, b.PrivateIP.String()+mode)
	}
	return entries
}

// checksAsItListens is HCCM's rule that a check with a timing of its own speaks the listener's protocol.
func (p portModel) checksAsItListens() bool {
	s := p.service
	timed := s.Annotations[hccmPrefix+"health-check-interval"]+s.Annotations[hccmPrefix+"health-check-retries"] != ""
	return s.asHCCM() && timed && p.protocol() != hetznersim.TCP && (!s.on("graceful") || p.rank("lb-check-port") > 0)
}

func keepUnless[T any](set string, want *T, has T) {
	if set == "" {
		*want = has
	}
}

// keepingUnset gives a listener's unset fields the values that the balancer has.
func (p portModel) keepingUnset(want hetznersim.Service, b hetznersim.Balancer) hetznersim.Service {
	i := slices.IndexFunc(b.Services, func(listener hetznersim.Service) bool { return listener.ListenPort == want.ListenPort })
	if i < 0 || !p.service.asHCCM() {
		return want
	}
	has := b.Services[i]
	keepUnless(p.value("lb-proxy-mode"), &want.ProxyProtocol, has.ProxyProtocol)
	if want.HTTP != nil && has.HTTP != nil {
		keepUnless(p.value("lb-sticky-sessions"), &want.HTTP.StickySessions, has.HTTP.StickySessions)
		keepUnless(p.value("lb-idle-timeout"), &want.HTTP.TimeoutIdle, has.HTTP.TimeoutIdle)
		want.HTTP.CookieName, want.HTTP.CookieLifetime = has.HTTP.CookieName, has.HTTP.CookieLifetime
	}
	check, now := &want.HealthCheck, has.HealthCheck
	if !p.service.on("graceful") {
		keepUnless(p.value("lb-check-interval"), &check.Interval, now.Interval)
		keepUnless(p.value("lb-retries"), &check.Retries, now.Retries)
		check.Timeout = now.Timeout
	}
	if check.HTTP != nil && now.HTTP != nil && !p.hasFallback() {
		keepUnless(p.value("lb-check-path"), &check.HTTP.Path, now.HTTP.Path)
		// docs/from-hccm.md marks the status codes as kept. Only a graceful check has had others, and those stay only on its port.
		if check.Port == kubeProxyPort {
			check.HTTP.StatusCodes = now.HTTP.StatusCodes
		}
	}
	return want
}

// unknownAsHCCM are the annotations whose interplay with what HCCM leaves unset the oracle does not know.
var unknownAsHCCM = []string{
	"lb-redirect-http", "lb-cookie-name", "lb-cookie-lifetime", "lb-timeout", "lb-check-protocol",
	"lb-check-host", "lb-check-status-codes", "lb-check-response", "lb-check-tls", "lb-check-local-endpoints",
}

// keepToModel limits a Service that is served as HCCM would to what the oracle knows.
func (w *world) keepToModel(service *corev1.Service) {
	s := w.modelOf(service)
	if !s.asHCCM() {
		return
	}
	unannotate(service, unknownAsHCCM...)
	delete(s.Annotations, hccmPrefix+"certificate-type")
	if s.Annotations[hccmPrefix+"http-managed-certificate-domains"] != "" {
		annotateForHCCM(service, "certificate-type", "managed")
	}
	// Without a certificate, a listener would keep whichever it has.
	if slices.ContainsFunc(s.ports(), portModel.lacksCertificate) {
		annotateForHCCM(service, "http-certificates", "old")
	}
}
