package annotation

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// HCCMValues are the settings of HCCM that have no robotlb/ annotation.
type HCCMValues struct {
	// Read says that HCCM's annotations apply to the Service.
	Read bool
	// CustomCheck says that a health check speaks its listener's protocol unless it is given one.
	CustomCheck bool
	// CertificateName and Staging are for ordering the managed certificate.
	CertificateName string
	Staging         bool
}

// HCCMDefaults returns the values that hold for a Service that is served as HCCM would, given the
// operator's own defaults and the environment. The error names the variable.
func HCCMDefaults(own Values, variables map[string]string) (Values, error) {
	v := BuiltInDefaults()
	for _, e := range Equivalents {
		if e.Default != "" {
			if err := v.setHCCM(e, Origin{Key: HCCMPrefix + e.Theirs, Text: e.Default}); err != nil {
				panic(fmt.Sprintf("the table's default for %s is invalid: %v", e.Theirs, err))
			}
		}
	}
	v.origins, v.HCCM = nil, HCCMValues{Read: true}
	network := Equivalent{Ours: Network, translate: asWritten}
	if err := v.setHCCMVariable(network, HCCMNetworkVariable, variables); err != nil {
		return v, err
	}
	for _, e := range Equivalents {
		if e.Variable == "" {
			continue
		}
		if err := v.setHCCMVariable(e, HCCMVariablePrefix+e.Variable, variables); err != nil {
			return v, err
		}
	}
	if err := v.CheckPlace(); err != nil {
		return v, err
	}
	v.inherit(own)
	return v, nil
}

func (v *Values) setHCCMVariable(e Equivalent, name string, variables map[string]string) error {
	origin := Origin{Level: Cluster, Key: name, Text: strings.TrimSpace(variables[name])}
	if translated, _ := e.translate(origin.Text); origin.Text == "" || e.customCheck && translated == "0" {
		return nil
	}
	if err := v.setHCCM(e, origin); err != nil {
		return fmt.Errorf("%s is %s: %w", name, notice.Quote(origin.Text), err)
	}
	v.HCCM.CustomCheck = v.HCCM.CustomCheck || e.customCheck
	return nil
}

// inherit takes those of the operator's own defaults that change nothing on a live balancer but its labels.
func (v *Values) inherit(own Values) {
	if v.Origin(Location).Level == BuiltIn && v.Origin(NetworkZone).Level == BuiltIn {
		v.Location, v.Zone = own.Location, own.Zone
		if zone := own.Origin(NetworkZone); zone.Level > BuiltIn {
			v.origins = with(v.origins, NetworkZone, zone)
		}
	}
	v.ExtraLabels, v.DeletionPolicy = own.ExtraLabels, own.DeletionPolicy
	if own.Protect {
		v.DeletionPolicy = Retain
	}
	if v.Origin(PublicInterface).Level == BuiltIn && !own.Public {
		v.Public = false
	}
}

func (v *Values) setHCCM(e Equivalent, origin Origin) error {
	text, err := e.translate(origin.Text)
	if err != nil {
		return err
	}
	return v.setAs(byName[e.Ours], text, origin)
}

// UnsetParts returns the parts that nothing sets, and that HCCM therefore leaves as they are.
func (v Values) UnsetParts() balancer.Parts {
	if !v.HCCM.Read {
		return 0
	}
	var kept balancer.Parts
	for _, e := range Equivalents {
		if v.Origin(e.Ours).Level == BuiltIn {
			kept |= e.Kept
		}
	}
	if !v.Annotated(CheckResponse) {
		kept |= balancer.PartCheckResponse
	}
	// HCCM looks at the subnet only when it attaches a balancer.
	if v.Origin(Subnet).Level < Service {
		kept |= balancer.PartSubnet
	}
	return kept
}

// readHCCM applies HCCM's annotations, but for those over which a robotlb/ annotation wins.
func (p *parser) readHCCM(annotations map[string]string) {
	values, overridden := &p.parsed.Values, overriddenKeys(annotations)
	values.HCCM.CertificateName = strings.TrimSpace(annotations[HCCMPrefix+hccmCertificateName])
	values.HCCM.Staging, _ = strconv.ParseBool(annotations[HCCMPrefix+hccmStaging])
	for _, e := range Equivalents {
		text, written := annotations[HCCMPrefix+e.Theirs]
		if !written || e.translate == nil || !hccmReads(e.Theirs, annotations, *values) {
			continue
		}
		values.HCCM.CustomCheck = values.HCCM.CustomCheck || e.customCheck
		if !slices.Contains(overridden, e.Ours) {
			p.applyHCCM(e, Origin{Level: HCCM, Key: HCCMPrefix + e.Theirs, Text: text})
		}
	}
	if asksForManagedCertificate(annotations) && len(values.Domains) == 0 && !values.Broken(CertificateDomains) && !slices.Contains(overridden, CertificateDomains) {
		p.invalid = append(p.invalid, fmt.Sprintf("Annotation %s asks for a managed certificate, but %s lists no domain", HCCMPrefix+hccmCertificateType, HCCMPrefix+hccmDomains))
		values.markBroken(CertificateDomains, HCCM)
	}
}

func (p *parser) applyHCCM(e Equivalent, origin Origin) {
	values := &p.parsed.Values
	otherFamily := values.PrimaryIPs
	err := values.setHCCM(e, origin)
	switch {
	case err != nil:
		p.reject(values, e.Ours, origin, err)
		if e.customCheck {
			values.markBroken(CheckProtocol, HCCM)
		}
	case e.Ours == PrimaryIP:
		values.PrimaryIPs = slices.Concat(otherFamily, values.PrimaryIPs)
	}
}

// overriddenKeys lists the keys that a robotlb/ annotation decides for the whole balancer.
func overriddenKeys(annotations map[string]string) []Name {
	var names []Name
	for _, written := range Keys(annotations) {
		if key, suffix, known := lookUp(written); known && suffix == "" && strings.TrimSpace(annotations[written]) != "" {
			names = append(names, key.Name)
		}
	}
	switch {
	case slices.Contains(names, Certificates):
		names = append(names, CertificateDomains)
	case slices.Contains(names, CertificateDomains):
		names = append(names, Certificates)
	}
	if slices.Contains(names, ReverseDNS) {
		names = append(names, ReverseDNSIPv4, ReverseDNSIPv6)
	}
	return names
}

// hccmReads reports whether HCCM looks at a key, given the other annotations and the values so far.
func hccmReads(key string, annotations map[string]string, values Values) bool {
	switch key {
	case hccmZone:
		// Any location beats the zone, and an empty annotation cancels the variable.
		location, annotated := annotations[HCCMPrefix+hccmLocation]
		level := values.Origin(Location).Level
		return annotated && location == "" || level != Cluster && level != HCCM
	case hccmCertificates:
		return !asksForManagedCertificate(annotations)
	case hccmDomains:
		return asksForManagedCertificate(annotations)
	}
	return true
}

func asksForManagedCertificate(annotations map[string]string) bool {
	return annotations[HCCMPrefix+hccmCertificateType] == "managed"
}

// IsHCCMVariable reports whether HCCM knows a variable that has HCCMVariablePrefix.
func IsHCCMVariable(name string) bool {
	suffix := strings.TrimPrefix(name, HCCMVariablePrefix)
	return suffix == "ENABLED" || suffix != "" && slices.ContainsFunc(Equivalents, func(e Equivalent) bool { return e.Variable == suffix })
}
