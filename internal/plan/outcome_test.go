package plan_test

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/testing/hetznersim"
)

// outcome compares the simulator's own state with what the Service asks for.
type outcome struct {
	*world
	run
	spec desired.Spec
	// before is the zero value if there was no balancer.
	before, now hetznersim.Balancer
}

// serve takes the Service to its end state, which must be up to date or have a warning that says why not.
func (w *world) serve(forced bool) run {
	before, _ := w.Balancer(w.mine)
	// The preview has to see the same results of the checks as the first plan.
	w.clock.Step(w.pause)
	w.pause = 0
	seq := w.client.NextSeq()
	preview := w.decide(plan.Attempt{AssumeHealthy: true, Forced: forced, Filling: w.filling}, seq, seq)
	r := w.settle(forced)
	now, exists := w.Balancer(w.mine)
	for _, warning := range r.last.Warnings {
		w.t.Logf("  warning: %s: %s", warning.Reason, warning.Message)
		w.reached("warning: " + string(warning.Reason))
	}
	o := outcome{w, r, w.state.Spec, before, now}
	o.keepUnset()
	o.checkDeferrals()
	o.checkDenial()
	switch {
	case r.last.Problem != nil:
		w.t.Logf("  problem: %v", r.last.Problem)
		o.reached("problem: " + string(notice.From(r.last.Problem).Reason))
		o.expect(!o.wasLive(), "a live balancer to go on being served")
		o.checkProblem(notice.From(r.last.Problem).Reason)
	case len(r.last.Avoided) > 0 && !w.switches.DowngradeRefused:
		w.t.Fatalf("steps were given up, though none failed: %q", keys(r.last.Avoided))
	case len(o.spec.Ports) == 0:
		o.expect(now.ID == before.ID && (len(now.Services) == 0 || now.Labels[owner.LabelRetained] != ""), "no new balancer and no listener")
	case !exists:
		w.t.Fatalf("no balancer, and no problem that says why")
	case r.last.Decision.Problem != nil:
		o.checkPrivacy()
		o.checkHeld()
	default:
		o.checkPrivacy()
		o.keepPrivateTargets()
		o.checkSettings()
		o.checkType()
		o.checkNetwork()
		o.checkTargets()
		o.checkListeners()
		o.checkCertificates()
		o.checkWait()
		o.checkPreview(preview)
		o.checkAgainstHCCM()
	}
	return r
}

func (o outcome) expect(met bool, what string, excuses ...notice.Reason) {
	o.t.Helper()
	if slices.Contains(excuses, notice.ChangeHeldBack) {
		o.t.Fatalf("any change may be held back with that reason, so the excuse for %s has to name the deferred part", what)
	}
	if !met && !o.warns(excuses...) {
		o.t.Fatalf("expected %s, or a warning of %v; the balancer: %s", what, excuses, summary(o.now))
	}
}

// checkProblem keeps the planner from passing by refusing everything.
func (o outcome) checkProblem(reason notice.Reason) {
	if reason == notice.PolicyDenied && o.allowed != nil || o.state.Spec.Problem != nil && reason == notice.From(o.state.Spec.Problem).Reason {
		return
	}
	spec, isNew := o.spec, o.now.ID == 0
	certificates := o.certificatesAsked()
	leftBehind, _ := o.Balancer(o.foreign)
	networkForgotten := o.asHCCM && o.variables["HCLOUD_NETWORK"] == "" && o.service.Annotations["robotlb/lb-network"] == "" && o.now.Network != 0
	// As with HCCM, a listener keeps its certificates where no annotation lists any.
	keepsTooMany := o.asHCCM && len(certificates) == 0 && len(certificatesOf(o.now)) > capacity["lb11"].Certificates
	namesake, nameTaken := o.BalancerNamed("prod.web.shop")
	o.expect(map[notice.Reason]bool{
		notice.SourceRangesUnsupported: spec.RestrictsSources && (spec.Public || slices.Contains(o.service.Spec.LoadBalancerSourceRanges, narrowRange)),
		notice.ExposureUnconfirmed:     spec.Public && (spec.PrivacyWish != "" || o.now.PrivateOnly && !o.saysPublic()),
		notice.NetworkNotFound:         spec.Network == "missing",
		notice.NetworkUnusable: spec.Network == "far" || spec.Subnet == vSwitches[mainNetwork] ||
			spec.PrivateIP.IsValid() && (spec.PrivateIP.As4()[3] != 7 || spec.PrivateIP == leftBehind.PrivateIP),
		notice.UnknownType:          spec.Type == "lb99",
		notice.UnknownLocation:      isNew && (spec.Location == "ngb1" || spec.Zone == "moon"),
		notice.CertificateNotFound:  certificates["missing"],
		notice.PrimaryIPUnavailable: isNew && slices.ContainsFunc(spec.PrimaryIPs, func(ip string) bool { return ip == "fleeting" || ip == "blocked" || ip == "missing" }),
		notice.ConflictingSettings:  o.lacksKeptCertificate() || networkForgotten || len(certificates) > capacity["lb11"].Certificates || keepsTooMany || isNew && (len(spec.PrimaryIPs) > 1 || len(spec.PrimaryIPs) > 0 && spec.LocationRequested),
		notice.BalancerHandedOver:   isNew && namesake.Labels[owner.LabelClaimedUID] == firstUID && namesake.Labels[owner.LabelServiceUID] == "theirs",
		notice.BalancerConflict:     isNew && nameTaken || o.foreign != o.mine && o.foreign != 0 && leftBehind.Name == o.service.Annotations[hccmPrefix+"name"],
	}[reason], "a cause for "+string(reason))
}

func (o outcome) checkSettings() {
	spec, now := o.spec, o.now
	o.expect(string(now.Algorithm) == string(spec.Algorithm), "the algorithm")
	o.expect(now.Protected == (spec.Protect || o.before.Protected), "the protection")
	o.expect(!now.Protected || !spec.Unprotect, "no protection", notice.ProtectionKept)
	o.expect(!spec.RestrictsSources || !o.isRestrictedOn(now) || o.defers(balancer.PartPublicInterface), "no source ranges", notice.SourceRangesNotEnforced)
	o.expect(spec.PrivacyWish == "" || !spec.Public || o.defers(balancer.PartPublicInterface), "no wish for privacy", notice.PrivacyNotEnforced)
	o.expect(!spec.LocationRequested || now.Location == spec.Location || spec.Zone == "eu-central", "the location", notice.ImmutableSetting)
	if len(spec.PrimaryIPs) > 0 && !now.PrivateOnly {
		isPicked := func(ip hetznersim.PrimaryIP) bool { return ip.ID == now.IPv4.PrimaryIP || ip.ID == now.IPv6.PrimaryIP }
		o.expect(slices.ContainsFunc(primaryIPs, isPicked), "a Primary IP", notice.ImmutableSetting)
	}
	o.checkReverseDNS("ipv4", now.IPv4.DNSPtr)
	o.checkReverseDNS("ipv6", now.IPv6.DNSPtr)
	o.checkLabels()
}

func (o outcome) checkReverseDNS(family, name string) {
	own := o.service.Annotations["robotlb/lb-reverse-dns-"+family]
	wanted := cmp.Or(own, o.service.Annotations["robotlb/lb-reverse-dns"], o.service.Annotations[hccmPrefix+family+"-rdns"])
	if o.now.PrivateOnly {
		return
	}
	if !o.spec.Public {
		wanted = ""
	}
	isReset := !strings.HasSuffix(name, ".example.com")
	o.expect(name == wanted || wanted == "" && (isReset || o.asHCCM), fmt.Sprintf("the %s reverse DNS name %q, not %q", family, wanted, name))
	if own != "" && o.now.IPv4.DNSPtr != o.now.IPv6.DNSPtr {
		o.reached("a reverse DNS name per family")
	}
}

func (o outcome) checkLabels() {
	spec, now := o.spec, o.now
	if now.ID == o.foreign {
		o.reached("served a foreign balancer")
		return
	}
	o.expect(balancer.Labels(now.Labels).Has(owner.LabelAsHCCM) == o.asHCCM, "the label of the mode")
	for key, value := range with(ownerLabels(clusterID, string(o.service.UID)), "robotlb/cluster-name", clusterName) {
		o.expect(now.Labels[key] == value, "the label "+key)
	}
	extra := maps.Clone(now.Labels)
	maps.DeleteFunc(extra, func(key, _ string) bool {
		return key == foreignLabel || key == owner.LabelHCCM || strings.HasPrefix(key, "robotlb/") && key != "robotlb/retained"
	})
	o.expect(maps.Equal(extra, map[string]string(spec.ExtraLabels)), fmt.Sprintf("the extra labels %v, not %v", spec.ExtraLabels, extra))
}

func (o outcome) checkType() {
	if o.spec.Type != balancer.AutoType {
		o.expect(o.now.Type == o.spec.Type || o.switches.DowngradeRefused && len(o.last.Avoided) > 0 || o.defers(balancer.PartType), "type "+o.spec.Type)
		return
	}
	o.expect(o.now.Type >= o.before.Type, "auto never to shrink")
	o.expect(!o.warns(notice.TooManyPorts, notice.TooManyTargets) || o.atCeiling(), "auto to hold everything")
	if smaller := map[string]string{"lb21": "lb11", "lb31": "lb21"}[o.now.Type]; o.now.Type != o.before.Type && smaller != "" && !o.denies(the(aType, smaller)) {
		o.reached("auto grew")
		// Hand-made targets take slots too; one more for each allows for selectors that match nothing.
		load := balancer.Load{Listeners: len(o.spec.Ports), Targets: o.nodesThatNeedSlots(), Certificates: len(o.certificatesAsked())}
		for _, target := range o.before.Targets {
			if !target.IP.IsValid() {
				load.Targets += max(slotsOf(target, o.before), 1)
			}
		}
		limit := capacity[smaller]
		o.expect(load.Listeners > limit.Listeners || load.Targets > limit.Targets || load.Certificates > limit.Certificates, "auto to pick the smallest type")
	}
}

func (o outcome) certificatesAsked() map[string]bool {
	asked := map[string]bool{}
	for _, port := range o.spec.Ports {
		for _, name := range port.Certificates {
			asked[name] = true
		}
		if len(port.Domains) > 0 {
			asked[strings.Join(port.Domains, ",")] = true
		}
	}
	return asked
}

func (o outcome) networkAsked() int64 {
	id, _ := strconv.ParseInt(o.spec.Network, 10, 64)
	return cmp.Or(networkIDs[o.spec.Network], id)
}

func (o outcome) attachmentUpToDate() bool {
	spec, ip := o.spec, o.now.PrivateIP
	return o.now.Network == o.networkAsked() && (!spec.PrivateIP.IsValid() || ip == spec.PrivateIP) && (!spec.Subnet.IsValid() || spec.Subnet.Contains(ip))
}

func (o outcome) checkNetwork() {
	o.expect(o.before.ID != 0 || len(o.last.Deferred) == 0, "nothing to be held back on a new balancer")
	o.expect(o.attachmentUpToDate() || o.defers(balancer.PartNetwork), "the network and the address in it")
	o.expect(o.now.PrivateOnly != o.spec.Public || o.defers(balancer.PartPublicInterface), "an up-to-date public interface")
	if o.spec.Public && (o.saysPublic() || !o.before.PrivateOnly) && !o.spec.RestrictsSources && o.spec.PrivacyWish == "" && !slices.ContainsFunc(o.now.Services, o.leadsToPreviousOwner) && !o.staysPrivateForHandOver() {
		o.expect(!o.now.PrivateOnly, "a public balancer")
	}
	if o.now.Network != 0 && !o.now.PrivateOnly && o.service.Annotations["robotlb/lb-private-targets"] == "false" {
		o.expect(o.spec.PublicTargets, "the Service to ask for public targets")
		if slices.ContainsFunc(o.before.Targets, isPrivateNodeTarget) && !slices.ContainsFunc(o.now.Targets, isPrivateNodeTarget) {
			o.reached("turned to public targets in a network")
		}
	}
	if usedSlots(o.before) > 0 {
		// Only a refusal that could not be known makes an interruption last.
		o.expect(usedSlots(o.now) > 0 || len(o.last.Refused) > 0, "targets after the interruption")
	}
}

func (o outcome) checkListeners() {
	for _, listener := range o.now.Services {
		_, wanted := o.port(listener.ListenPort)
		o.expect(wanted || o.stillTests(listener), fmt.Sprint("no listener on ", listener.ListenPort))
	}
	for _, port := range o.spec.Ports {
		listener, open := o.now.Service(port.Port)
		want, issued := o.listenerFor(port)
		want = o.withKeptFields(want, listener)
		if want.HTTP != nil && listener.HTTP != nil && o.isRestrictedOn(o.now) {
			// A redirect opens port 80.
			want.HTTP.RedirectHTTP = want.HTTP.RedirectHTTP && listener.HTTP.RedirectHTTP
		}
		want.HealthCheck.Timeout = min(want.HealthCheck.Timeout, want.HealthCheck.Interval)
		want = o.withPossibleCheck(port, want, listener)
		switch {
		case !open && o.isRestrictedOn(o.now):
			o.reached("kept a new port closed for a restriction")
		case !issued:
			o.expect(false, fmt.Sprint("a certificate for ", port.Domains), notice.CertificateFailed)
		case !open:
			o.expect(o.defersPort(port.Port), fmt.Sprint("a listener on ", port.Port), notice.TooManyPorts)
		case !reflect.DeepEqual(want, listener):
			diff := gocmp.Diff(want, listener, cmpopts.EquateEmpty(), cmpopts.SortSlices(cmp.Less[int64]))
			o.expect(diff == "" || o.defersPort(port.Port), "an up-to-date listener (-want +got):\n"+diff)
		}
	}
	if o.warns(notice.TooManyPorts) {
		o.expect(len(o.now.Services) == capacity[o.now.Type].Listeners || len(o.last.Avoided) > 0 || o.defers(balancer.PartListener), "every listener in use", notice.CertificateFailed)
	}
}

// listenerFor reports false if the port's managed certificate is not issued.
func (o outcome) listenerFor(port desired.Port) (want hetznersim.Service, issued bool) {
	check, http := port.Check, port.HTTP
	want = hetznersim.Service{
		Protocol: hetznersim.Protocol(port.Protocol), ListenPort: port.Port, DestinationPort: port.NodePort, ProxyProtocol: port.ProxyProtocol,
		HealthCheck: hetznersim.HealthCheck{Protocol: hetznersim.Protocol(check.Protocol), Port: check.Port, Interval: check.Interval, Timeout: check.Timeout, Retries: check.Retries},
	}
	if c := check.HTTP; check.Protocol == balancer.HTTP {
		want.HealthCheck.HTTP = &hetznersim.HealthCheckHTTP{Domain: c.Host, Path: c.Path, Response: c.Response, StatusCodes: c.StatusCodes, TLS: c.TLS}
	}
	if port.Protocol == balancer.TCP {
		return want, true
	}
	want.HTTP = &hetznersim.ServiceHTTP{
		StickySessions: http.Sticky, CookieName: http.CookieName, CookieLifetime: http.CookieLifetime, TimeoutIdle: http.IdleTimeout, RedirectHTTP: http.Redirect,
	}
	for _, reference := range port.Certificates {
		want.HTTP.Certificates = append(want.HTTP.Certificates, certificateID(reference))
	}
	managed := o.managedFor(port)
	if managed != 0 {
		want.HTTP.Certificates = append(want.HTTP.Certificates, managed)
	}
	return want, managed != 0 || len(port.Domains) == 0
}

func certificatesOf(b hetznersim.Balancer) []int64 {
	var ids []int64
	for _, listener := range b.Services {
		if listener.HTTP != nil {
			ids = append(ids, listener.HTTP.Certificates...)
		}
	}
	return ids
}

func (o outcome) checkCertificates() {
	asked := o.certificatesAsked()
	if slices.Contains(certificatesOf(o.now), o.theirCertificate) {
		o.reached("presented HCCM's certificate")
	}
	for _, c := range o.managedCertificates() {
		domains := strings.Join(c.Domains, ",")
		if c.Labels[owner.LabelHCCM] != "" {
			o.reached("ordered a certificate as HCCM")
		}
		o.expect(asked[domains] || o.isRestrictedOn(o.now) || len(c.UsedBy) > 0, "no unused or second certificate for "+domains)
		delete(asked, domains)
	}
}

// managedCertificates also checks that all of the project's own things are still there.
func (w *world) managedCertificates() []hetznersim.Certificate {
	all := w.Certificates()
	if i := slices.IndexFunc(all, func(c hetznersim.Certificate) bool { return c.ID == w.theirCertificate }); i >= 0 {
		all = slices.Delete(all, i, i+1)
	} else if w.theirCertificate != 0 {
		w.t.Fatalf("HCCM's certificate was deleted")
	}
	managed := slices.DeleteFunc(slices.Clone(all), func(c hetznersim.Certificate) bool { return !c.Managed })
	if len(all)-len(managed) != uploadedCertificates {
		w.t.Fatalf("an uploaded certificate was deleted")
	}
	if ips := slices.DeleteFunc(w.PrimaryIPs(), func(ip hetznersim.PrimaryIP) bool { return ip.Labels["pool"] == "" }); len(ips) != len(primaryIPs) {
		w.t.Fatalf("a Primary IP was deleted")
	}
	return managed
}

// release releases the Service, which may affect only a balancer that is provably its own.
func (w *world) release(before hetznersim.Balancer) {
	uid, labelled := before.Labels[owner.LabelServiceUID]
	proven := uid == string(w.service.UID) || before.ID != 0 && !labelled && before.Labels[owner.LabelClusterID] == ""
	unclaimed := before.Labels[owner.LabelClusterID] != "" && before.Labels[owner.LabelClaimedUID] != uid
	r := w.settle(false)
	now, _ := w.Balancer(before.ID)
	o := outcome{world: w, run: r, before: before, now: now}
	o.expect(r.last.Problem == nil && len(r.last.Avoided) == 0 && !r.last.Leave, "the Service to be released")
	switch managed := w.managedCertificates(); {
	case !proven:
		w.reached("released without a balancer of its own")
		o.expect(reflect.DeepEqual(before, now), "no change")
	case before.ID == w.foreign:
		o.checkEmptied()
		o.expect(len(managed) == 0, "no managed certificate")
	case w.state.Release.Retain || before.Protected || unclaimed:
		w.reached("retained")
		o.expect(now.IPv4 == before.IPv4 && len(now.Services)+len(now.Targets) == 0, "an empty balancer with its address")
		for key, value := range with(ownerLabels(clusterID, ""), owner.LabelServiceUID, "") {
			o.expect(now.Labels[key] == value, fmt.Sprintf("the label %s=%q", key, value))
		}
	default:
		o.expect(now.ID == 0 && len(managed) == 0, "no balancer and no managed certificate")
	}
}
