package soak

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/policy"
	"robotlb/internal/testing/hetznersim"
)

const (
	// tenant is the namespace that gets limits. The other must not notice them.
	tenant        = "shop"
	allowedDomain = "a.example.com"

	deniedWithoutBalancer situation = "rests denied, without a balancer"
	deniedWithBalancer    situation = "rests denied, with a balancer"
	deniedByCount         situation = "rests denied by maxBalancers alone"
	writesUnderLimits     situation = "writes for a tenant that has limits"
	readyUnderLimits      situation = "rests ready under limits"
	followsWhileDenied    situation = "follows the nodes while denied"
)

// limited is a set of the things that a rule can limit.
type limited uint

const (
	largeType limited = 1 << iota
	otherLocation
	otherNetwork
	otherCertificate
	otherDomain
	ownAddress
	publicAddress
	retention
)

var limitLines = []named[limited]{
	{"types: [lb11]", largeType},
	{"locations: [hel1]", otherLocation},
	{"networks: [blue]", otherNetwork},
	{"certificates: [old]", otherCertificate},
	{"certificateDomains: [" + allowedDomain + "]", otherDomain},
	{"primaryIPs: []", ownAddress},
	{"public: false", publicAddress},
	{"retain: false", retention},
}

func (l limited) when(condition bool) limited {
	if condition {
		return l
	}
	return 0
}

// rule is the tenant's limits. The zero value has none.
type rule struct {
	limited
	maxBalancers int
}

func (r rule) lines() []string {
	var lines []string
	for _, line := range limitLines {
		if r.limited&line.value != 0 {
			lines = append(lines, line.name)
		}
	}
	if r.maxBalancers > 0 {
		lines = append(lines, fmt.Sprint("maxBalancers: ", r.maxBalancers))
	}
	return lines
}

// policyFile is the administrator's policy. The operator gets it as text, and the oracle knows it by its fields.
type policyFile struct {
	limits rule
	// grants lists the cluster-wide groups of each namespace.
	grants map[string]string
	parsed *policy.Policy
}

func (p *policyFile) RuleFor(namespace string) (*policy.Rule, bool) {
	return p.parsed.RuleFor(namespace, nil), true
}

func (*policyFile) Failing() bool { return false }

func (w *world) setGrants(grants map[string]string) {
	w.policy.grants = grants
	w.setLimits(w.policy.limits)
}

// setLimits rewrites the policy, which wakes every Service.
func (w *world) setLimits(limits rule) {
	var rules []string
	for _, namespace := range namespaces {
		var lines []string
		if namespace == tenant {
			lines = limits.lines()
		}
		if groups := w.policy.grants[namespace]; groups != "" {
			lines = append(lines, "sharedBalancers: ["+groups+"]")
		}
		if len(lines) > 0 {
			rules = append(rules, fmt.Sprintf("{namespaces: [%s], %s}", namespace, strings.Join(lines, ", ")))
		}
	}
	text := "rules: [" + strings.Join(rules, ", ") + "]"
	w.logf("policy %s", text)
	parsed, err := policy.Parse([]byte(text))
	w.must(err)
	w.policy.limits, w.policy.parsed = limits, parsed
	if w.operator == nil {
		return
	}
	if current := w.operator.current; current != nil {
		current.rules = append(current.rules, limits)
	}
	for _, s := range w.operator.cache.Services() {
		w.enqueue(keyOf(s), 0)
	}
}

func (w *world) changeLimits() {
	limits := rule{maxBalancers: pick(w, 0, 0, 1, 1, 2)}
	for _, line := range limitLines {
		// Most Services are public, so that limit would hide the others.
		limits.limited |= line.value.when(w.oneIn(2) && (line.value != publicAddress || w.oneIn(3)))
	}
	w.setLimits(limits)
}

// maybeLimit gives one history in four a rule that changes. In half of those, the first balancers are made without one.
func (w *world) maybeLimit() {
	if !w.oneIn(4) {
		return
	}
	w.profile.all = append(w.profile.all, operation{60, (*world).changeLimits})
	if w.oneIn(2) {
		w.changeLimits()
	}
}

func deniedDomain(domain string) bool { return domain != allowedDomain }

// gainedBy returns the limited things that a write would give to the tenant.
func (w *world) gainedBy(r write) limited {
	gained := otherDomain.when(w.operator.current.key.Namespace == tenant && slices.ContainsFunc(r.body.Domains, deniedDomain))
	for _, l := range r.listeners() {
		holder, denied := w.holderOf(l.NodePort), w.certificates["new"]
		gained |= otherCertificate.when(holder != nil && holder.Namespace == tenant && slices.Contains(l.HTTP.Certificates, denied) && !w.hasPresentedNew[r.balancer.ID])
	}
	// A balancer across namespaces is no tenant's.
	if r.balancer.Labels[labelNamespace] == "" && r.balancer.Labels[labelShared] != "" || r.body.Labels[labelShared] != "" && r.body.Labels[labelNamespace] == "" ||
		w.operator.current.key.Namespace != tenant {
		return gained
	}
	return gained | w.gainedForBalancer(r)
}

func (w *world) gainedForBalancer(r write) limited {
	return largeType.when(r.body.Type == "lb21" && r.balancer.Type != "lb21") |
		otherLocation.when(r.body.Location == "fsn1" || r.body.Zone != "") |
		otherNetwork.when(r.Op != hetznersim.OpDetachFromNetwork && r.body.Network == w.networks["green"]) |
		ownAddress.when(r.body.PublicNet.IPv4 != 0) |
		publicAddress.when(r.createsPublic() || r.Op == hetznersim.OpEnablePublicInterface) |
		retention.when(r.Op == hetznersim.OpChangeProtection)
}

// tenantsBalancers counts retained and orphaned ones too. It leaves out the one of a name, which a create may be repeating,
// and one whose delete was answered with 204 and is still queued, which no client can see.
func (w *world) tenantsBalancers(except string) int {
	return len(slices.DeleteFunc(w.sim.Balancers(), func(b hetznersim.Balancer) bool {
		queued := w.switches.DeleteAnswers204 && w.invariants.isDeleting(b.ID) && w.sim.RunningActions() > 0
		return b.Labels[labelCluster] != clusterID || b.Labels[labelNamespace] != tenant || b.Name == except || queued
	}))
}

// checkWithinLimits requires that a write keeps to some rule that was in force during its reconcile.
func (w *world) checkWithinLimits(r write) {
	gained, count := w.gainedBy(r), 0
	if r.Op == hetznersim.OpCreateBalancer && r.body.Labels[labelNamespace] == tenant {
		count = w.tenantsBalancers(r.body.Name) + 1
	}
	current := w.operator.current
	w.note(writesUnderLimits, current.key.Namespace == tenant && current.rules[0] != rule{})
	if !slices.ContainsFunc(current.rules, func(l rule) bool { return l.limited&gained == 0 && (l.maxBalancers == 0 || count <= l.maxBalancers) }) {
		w.failf("%s was sent for %s, against the rule %v", r.Op, current.key, current.rules[0].lines())
	}
}

// notePresented remembers the balancers that have had the denied certificate, since a stricter rule takes nothing away.
func (w *world) notePresented(b *hetznersim.Balancer) {
	if b != nil && w.presentsNew(*b) {
		w.hasPresentedNew[b.ID] = true
	}
}

func (w *world) presentsNew(b hetznersim.Balancer) bool {
	return slices.ContainsFunc(b.Services, func(l hetznersim.Service) bool {
		return l.HTTP != nil && slices.Contains(l.HTTP.Certificates, w.certificates["new"])
	})
}

// askedOfListeners returns the limited things that the Service's own ports ask for.
func (s serviceModel) askedOfListeners() (asked limited) {
	for _, p := range s.ports() {
		asked |= otherCertificate.when(p.protocol() == hetznersim.HTTPS && strings.Contains(p.value("lb-certificates"), "new")) |
			otherDomain.when(p.domains() != "" && p.domains() != allowedDomain)
	}
	return asked
}

func (s serviceModel) askedOfBalancer() limited {
	return largeType.when(s.value("balancer-type") == "lb21") |
		otherLocation.when(s.value("lb-location") == "fsn1" || s.value("lb-network-zone") != "") |
		otherNetwork.when(s.value("lb-network") == "green") |
		ownAddress.when(s.primaryIP() != "") |
		publicAddress.when(!s.privateOnly()) |
		retention.when(s.retains() || s.on("lb-delete-protection"))
}

// keptBy returns the limited things that a balancer has, apart from its listeners.
func (w *world) keptBy(b hetznersim.Balancer) limited {
	return largeType.when(b.Type != "lb11") | otherLocation.when(b.Location != "hel1") | otherNetwork.when(b.Network == w.networks["green"]) |
		ownAddress.when(slices.Contains(primaryIPs, b.IPv4.Addr.String())) | publicAddress.when(!b.PrivateOnly) | retention.when(b.Protected)
}

// checkLimitedRest requires that a Service says PolicyDenied only for a cause, and is not ready in spite of one.
func (w *world) checkLimitedRest(k key) {
	service, limits := w.services[k], w.policy.limits
	if !wantsBalancer(service) || k.Namespace != tenant {
		if wantsBalancer(service) && reasonOf(service) == "PolicyDenied" && !denied(service) {
			w.failf("%s has no limits, and says PolicyDenied: %s", k, conditionOf(service).Message)
		}
		return
	}
	s := w.modelOf(service)
	if reasonOf(service) == "PolicyDenied" {
		w.checkDenial(s)
	}
	if !isReady(service) || limits == (rule{}) {
		return
	}
	w.note(readyUnderLimits, true)
	has := s.askedOfListeners()
	for _, b := range w.sim.Balancers() {
		if listensFor(b, service) && placeOf(b) == placeAskedBy(service) && placeOf(b).Namespace == tenant {
			kept := w.keptBy(b)
			if w.neighbourAnswersFor(b, k) {
				// Each member is still told of a public address.
				kept &= publicAddress
			}
			has |= kept
		}
	}
	if over := (rule{limited: has & limits.limited}); over.limited != 0 {
		w.failf("%s is ready, against %v", k, over.lines())
	}
}

// neighbourAnswersFor reports whether a shared balancer has the settings of another member, which is not ready. Only that one is told of their limits.
func (w *world) neighbourAnswersFor(b hetznersim.Balancer, k key) bool {
	return slices.ContainsFunc(w.keys, func(other key) bool {
		return other != k && b.Labels[labelSettingsFrom] == other.Namespace+"."+other.Name && wantsBalancer(w.services[other]) && !isReady(w.services[other])
	})
}

func (w *world) checkDenial(s serviceModel) {
	k, limits, own := keyOf(s.Service), w.policy.limits, w.balancersOf(keyOf(s.Service))
	causes, count, live := s.askedOfListeners()|s.askedOfBalancer(), w.tenantsBalancers(""), false
	for _, b := range w.sim.Balancers() {
		// Another tool's balancer never gets robotlb's labels, and counts for the Service that uses it.
		if b.Labels[labelCluster] == "" && slices.ContainsFunc(w.keys, func(other key) bool { return other.Namespace == tenant && w.proves(b, w.services[other]) }) {
			count++
		}
		isOwn := len(own) > 0 && own[0].ID == b.ID
		if isOwn || isLabelledFor(b, k) || placeOf(b) == placeAskedBy(s.Service) {
			causes |= w.keptBy(b) | otherCertificate.when(w.presentsNew(b)) | otherDomain.when(w.presentsDeniedDomain(b))
			live = live || listensFor(b, s.Service)
		}
	}
	full := limits.maxBalancers > 0 && count >= limits.maxBalancers
	if causes&limits.limited == 0 && !full {
		w.failf("%s has no cause to say PolicyDenied: %s", k, conditionOf(s.Service).Message)
	}
	w.note(deniedByCount, causes&limits.limited == 0)
	w.note(deniedWithBalancer, live)
	w.note(deniedWithoutBalancer, !live)
	if len(own) > 0 && !s.broken() && own[0].PrivateOnly == s.privateOnly() {
		w.checkFollowsWhileDenied(s, own[0])
	}
}

func (w *world) presentsDeniedDomain(b hetznersim.Balancer) bool {
	return slices.ContainsFunc(w.sim.Certificates(), func(c hetznersim.Certificate) bool {
		return c.Managed && slices.Contains(c.UsedBy, b.ID) && slices.ContainsFunc(c.Domains, deniedDomain)
	})
}

func (w *world) checkFollowsWhileDenied(s serviceModel, b hetznersim.Balancer) {
	if s.askedOfBalancer()&w.policy.limits.limited&otherNetwork != 0 {
		s = s.inNetworkOf(b)
	}
	before := w.tally.comparedBroken
	w.checkTargetsFollow(s, b)
	w.note(followsWhileDenied, w.tally.comparedBroken > before)
}

// mayNotRetain reports whether the Service was told that its wish to retain came too late for the rule.
func (w *world) mayNotRetain(s *corev1.Service) bool {
	told := meta.IsStatusConditionTrue(s.Status.Conditions, "robotlb/RetainForbidden") || meta.IsStatusConditionTrue(s.Status.Conditions, "robotlb/DeletedWithService")
	return s.Namespace == tenant && told &&
		slices.ContainsFunc(w.operator.current.rules, func(l rule) bool { return l.limited&retention != 0 })
}
