package soak

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	gocmp "github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/testing/hetznersim"
)

type limits struct{ listeners, targets int }

var typeLimits = map[string]limits{"lb11": {5, 25}, "lb21": {15, 75}}

func (s serviceModel) ingress(b hetznersim.Balancer) []string {
	if hostname := s.value("lb-hostname"); hostname != "" {
		return []string{hostname}
	}
	if s.asHCCM() {
		return s.hccmIngress(b)
	}
	transforms := slices.ContainsFunc(s.ports(), func(p portModel) bool { return p.on("lb-proxy-mode") || p.protocol() != hetznersim.TCP })
	mode := func(reachesNodesFromIt bool) string {
		return "/" + cmp.Or(s.value("ip-mode"), when(transforms || reachesNodesFromIt, "Proxy"), "VIP")
	}
	private := b.PrivateIP.String() + mode(s.privateTargets())
	if s.privateOnly() {
		return []string{private}
	}
	entries := []string{b.IPv4.Addr.String() + mode(!s.privateTargets())}
	if s.on("lb-ipv6") {
		entries = append(entries, b.IPv6.Addr.String()+mode(false))
	}
	if s.on("lb-publish-private-ip") && s.network() != 0 {
		entries = append(entries, private)
	}
	return entries
}

// view is what the oracle can predict of a served Service and its balancer.
type view struct {
	Type, Algorithm      string
	PrivateOnly          bool
	Attached, Protected  bool
	ReverseDNS           [2]string
	Labels               map[string]string
	Listeners            map[int]hetznersim.Service
	Certificates         []string
	Ingress              []string
	Finalizer, Addressed bool
	// TakenOver says that HCCM's finalizer is gone, and the condition says so.
	TakenOver bool
}

// compare checks a ready Service and its balancer against the oracle.
func (w *world) compare(s serviceModel, b hetznersim.Balancer) {
	w.tally.compared++
	managed, domains := map[string]int64{}, []string(nil)
	for _, certificate := range w.managedCertificates(keyOf(s.Service)) {
		list := strings.Join(certificate.Domains, ",")
		// An earlier Service of this name may have left a balancer behind, which keeps its certificates.
		other, exists := w.sim.Balancer(balancerIDOf(certificate))
		if slices.Contains(certificate.UsedBy, b.ID) || !w.untraceable(certificate) && (!exists || other.ID == b.ID) {
			managed[list], domains = certificate.ID, append(domains, list)
		}
	}
	if id, found := w.hccmCertificate(s.Service); found && slices.Contains(s.domainLists(), hccmDomain) {
		managed[hccmDomain], domains = id, append(domains, hccmDomain)
	}
	got := observe(s, b)
	got.Certificates = slices.Sorted(slices.Values(domains))
	if diff := gocmp.Diff(s.expect(b, managed), got); diff != "" {
		w.failf("%s is ready, but not up to date (-want +got):\n%s", keyOf(s.Service), diff)
	}
	w.compareTargets(s, b)
	w.noteServed(s, b)
}

// expect looks at the balancer only for what Hetzner or earlier events decide.
func (s serviceModel) expect(b hetznersim.Balancer, managed map[string]int64) view {
	want := view{
		Type:         cmp.Or(s.value("balancer-type"), "lb11"),
		Algorithm:    string(s.algorithm()),
		ReverseDNS:   s.reverseDNS(),
		TakenOver:    s.asHCCM(),
		PrivateOnly:  s.privateOnly(),
		Protected:    b.Protected || s.on("lb-delete-protection"),
		Labels:       s.labels(b),
		Listeners:    map[int]hetznersim.Service{},
		Certificates: s.domainLists(),
		Ingress:      s.ingress(b),
		Attached:     true, Finalizer: true, Addressed: true,
	}
	if small := typeLimits["lb11"]; want.Type == "auto" {
		want.Type = cmp.Or(when(b.Type == "lb21" || len(s.ports()) > small.listeners || len(s.targets()) > small.targets, "lb21"), "lb11")
	}
	if s.asHCCM() {
		// HCCM never resets a name.
		for i, name := range reverseDNSOf(b) {
			want.ReverseDNS[i] = cmp.Or(want.ReverseDNS[i], name)
		}
	}
	for _, port := range s.ports() {
		listener := port.keepingUnset(port.listener(managed), b)
		listener.HealthCheck = port.checkAtRest(listener, b)
		want.Listeners[listener.ListenPort] = normalized(listener)
	}
	return want
}

func (s serviceModel) labels(b hetznersim.Balancer) map[string]string {
	if s.w.own[b.ID].foreign {
		return map[string]string{labelHCCM: string(s.UID)}
	}
	labels := map[string]string{labelUID: string(s.UID), labelCluster: clusterID, labelNamespace: s.Namespace, labelName: s.Name}
	if s.asHCCM() {
		labels[labelHCCM], labels[labelAsHCCM] = string(s.UID), "true"
	}
	for pair := range strings.SplitSeq(s.value("lb-labels"), ",") {
		if name, value, found := strings.Cut(pair, "="); found {
			labels[name] = value
		}
	}
	return labels
}

// reverseDNSOf leaves out Hetzner's own names.
func reverseDNSOf(b hetznersim.Balancer) (names [2]string) {
	for i, name := range []string{b.IPv4.DNSPtr, b.IPv6.DNSPtr} {
		names[i] = when(!b.PrivateOnly && slices.Contains(reverseNames, name), name)
	}
	return names
}

func observe(s serviceModel, b hetznersim.Balancer) view {
	got := view{
		Type:        b.Type,
		Algorithm:   string(b.Algorithm),
		PrivateOnly: b.PrivateOnly,
		Attached:    s.attachmentUpToDate(b),
		Protected:   b.Protected,
		Labels:      maps.Clone(b.Labels),
		Listeners:   map[int]hetznersim.Service{},
		Ingress:     ingressOf(s.Service),
		Finalizer:   slices.Contains(s.Finalizers, finalizer),
		Addressed:   !b.AddressPending,
		ReverseDNS:  reverseDNSOf(b),
		TakenOver:   meta.IsStatusConditionTrue(s.Status.Conditions, hccmCondition) && !slices.Contains(s.Finalizers, hccmFinalizer),
	}
	maps.DeleteFunc(got.Labels, func(name, _ string) bool {
		return !slices.Contains([]string{labelUID, labelCluster, labelNamespace, labelName, labelRetained, labelHCCM, labelAsHCCM, "env", "tier"}, name)
	})
	for _, listener := range b.Services {
		got.Listeners[listener.ListenPort] = normalized(listener)
	}
	return got
}

// normalized drops what makes no difference to a listener.
func normalized(listener hetznersim.Service) hetznersim.Service {
	if http := listener.HTTP; http != nil {
		http.Certificates = slices.Sorted(slices.Values(http.Certificates))
		if !http.StickySessions {
			http.CookieName, http.CookieLifetime = "", 0
		}
	}
	return listener
}
