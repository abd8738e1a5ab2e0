package desired

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/hccm"
	"robotlb/internal/notice"
	"robotlb/internal/slicex"
)

// CloudFinalizer is the finalizer of every cloud controller manager, Hetzner's included.
const CloudFinalizer = "service.kubernetes.io/load-balancer-cleanup"

// HasCloudFinalizer reports whether a cloud controller manager has accepted the Service.
func HasCloudFinalizer(service *corev1.Service) bool {
	return slices.Contains(service.Finalizers, CloudFinalizer)
}

// CleansUpForHCCM reports whether HCCM's finalizer on the Service is robotlb's to remove.
func (s Settings) CleansUpForHCCM(service *corev1.Service) bool {
	return s.ReplaceHCCM && service.Spec.LoadBalancerClass == nil && HasCloudFinalizer(service)
}

// HasLabelledBalancer reports whether a balancer is the Service's by more than HCCM's label.
func (s State) HasLabelledBalancer(all []*balancer.Balancer) bool {
	return s.modeInput.IsOnAny(s.modeInput.identityAs(false), all)
}

// ErrHCCMRuns is the State.Err of a Service on which HCCM has put its finalizer while robotlb serves in its place.
var ErrHCCMRuns = notice.Stop(notice.BalancerConflict,
	"Hetzner's cloud controller manager has put its finalizer on this Service, so it still manages balancers, and robotlb leaves this one to it. "+
		"Set HCLOUD_LOAD_BALANCERS_ENABLED=false on that controller, then change robotlb/reconcile-at. "+
		`To leave the Service to it permanently, set robotlb/ignore: "true".`)

func (b *builder) asHCCM() bool { return b.values.HCCM.Read }

const setHCCMsNetwork = "Set " + annotation.HCCMNetworkVariable + " on robotlb as it was on Hetzner's cloud controller manager, or name one in robotlb/lb-network."

// lacksHCCMsNetwork reports whether neither HCCM's variable nor an annotation says anything of a network.
func (b *builder) lacksHCCMsNetwork() bool {
	return b.asHCCM() && b.values.Origin(annotation.Network).Level == annotation.BuiltIn && !b.values.Broken(annotation.Network)
}

func (b *builder) hccmSettings() hccm.Settings {
	if !b.asHCCM() {
		return hccm.Settings{}
	}
	v := b.values
	settings := hccm.Settings{
		On:              true,
		PicksPrimaryIPs: v.Origin(annotation.PrimaryIP).Level == annotation.HCCM,
		NetworkUnset:    b.lacksHCCMsNetwork(),
		NeedsProviderID: v.Origin(annotation.NodeSelector).Level < annotation.Service,
		Certificate:     hccm.Certificate{Name: v.HCCM.CertificateName, Staging: v.HCCM.Staging},
	}
	if v.Origin(annotation.BalancerName).Level == annotation.HCCM {
		settings.Name = v.Name
	}
	if v.Origin(annotation.CertificateDomains).Level == annotation.HCCM {
		settings.Certificate.Domains = slices.Sorted(slices.Values(v.Domains))
	}
	return settings
}

// unsetParts returns the parts of a listener that HCCM would leave as they are. A setting of robotlb's that
// decides several parts, such as robotlb/graceful, sets them all.
func (b *builder) unsetParts(v annotation.Values, port Port) balancer.Parts {
	kept := v.UnsetParts() & balancer.PartListener
	if b.gracefulMode(v) != notGraceful {
		kept &^= balancer.PartCheckTiming
	}
	if port.ChecksKubeProxy() && port.Check.Port != v.CheckPort.Number {
		kept &^= balancer.PartCheckHTTP
	}
	if v.CheckProtocol == balancer.HTTPS || v.Origin(annotation.CheckProtocol).Level >= annotation.Service {
		kept &^= balancer.PartCheckTLS
	}
	if len(v.Domains) > 0 || !b.settings.wasServed(b.service) {
		kept &^= balancer.PartCertificates
	}
	return kept
}

// hccmCheckProtocol is TCP unless the check's port or timing is set, even for an HTTP listener with a
// path. The nodes behind an HTTPS listener speak plain HTTP.
func hccmCheckProtocol(v annotation.Values) balancer.Protocol {
	if v.HCCM.CustomCheck && v.Protocol != balancer.TCP {
		return balancer.HTTP
	}
	return balancer.TCP
}

// publishAsHCCM sets what HCCM would publish, but for what a robotlb/ annotation decides.
func (b *builder) publishAsHCCM(p *Publishing, ports []Port) {
	v := b.values
	p.hidesPrivate = !v.PublishPrivateIP && v.Origin(annotation.PublicInterface).Level < annotation.Service
	if v.Annotated(annotation.IPModeName) {
		return
	}
	p.mode = annotation.IPModeVIP
	for _, port := range ports {
		switch {
		case port.Kept.Invalid.Has(balancer.PartProxyProtocol):
			p.kept |= balancer.PartIPMode
		case port.ProxyProtocol:
			p.mode = annotation.IPModeProxy
		}
	}
}

// CheckOthers returns an error if HCCM uses the state's balancer, which may be nil, for another Service.
func (s State) CheckOthers(b *balancer.Balancer) error {
	if b == nil || !s.Identity.MayServeAnother(b) {
		return nil
	}
	return s.Identity.CheckOthers(b, slicex.Map(acceptedByCloud(Topology{Peers: s.peers}.services(), s.service), s.settings.Surveyed))
}
