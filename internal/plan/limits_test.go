package plan_test

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/policy"
	"robotlb/internal/testing/hetznersim"
)

// TestPropertyUnderPolicy has the namespace's rule change while the Service does.
func TestPropertyUnderPolicy(t *testing.T) {
	cases := []string{"targets followed in spite of a violation", "tightened without a violation", "served under a rule"}
	for _, k := range kinds {
		cases = append(cases, "refused: "+string(k), "in violation: "+string(k))
	}
	checkHistories(t, cases, func(t *rapid.T, w *world) {
		for i := range neighbours {
			labels := with(ownerLabels(clusterID, ""), owner.LabelName, fmt.Sprint("gone-", i))
			w.must(w.AddBalancer(hetznersim.Balancer{Name: fmt.Sprint("neighbour-", i), Labels: labels}))
		}
		switch pick(t, "start", "new", "any", "any", "HCCM") {
		case "any":
			w.drawBalancer(t)
		case "HCCM":
			w.drawTakeover(t)
		}
		w.edit(t, true)
		if oneIn(t, 2, "no rule at first") {
			w.tighten(t)
		}
		w.redrawsLimits = true
		w.drawRounds(t, true)
	})
}

// neighbours is the number of balancers that the namespace has retained.
const neighbours = 2

// kind is a kind of limit, in the words by which a denial names it.
type kind string

const (
	aType        kind = "Allowed types"
	aLocation    kind = "Allowed locations"
	aNetwork     kind = "Allowed networks"
	aCertificate kind = "Allowed certificates"
	aDomain      kind = "Allowed domains"
	aPrimaryIP   kind = "Allowed Primary IPs"
	publicness   kind = "a public balancer"
	retention    kind = "delete protection"
	oneMore      kind = "balancer number"
)

// partOf is the part of a balancer that has to change to end a violation.
var partOf = map[kind]balancer.Parts{
	aType: balancer.PartType, aNetwork: balancer.PartNetwork, aCertificate: balancer.PartListener, aDomain: balancer.PartListener, publicness: balancer.PartPublicInterface,
}

var kinds = []kind{aType, aLocation, aNetwork, aCertificate, aDomain, aPrimaryIP, publicness, retention, oneMore}

// thing is something that a rule can deny, under the one name that these tests use for it.
type thing struct {
	kind kind
	name string
}

func the(k kind, name any) thing { return thing{k, fmt.Sprint(name)} }

// limiting is the namespace's rule.
type limiting struct {
	redrawsLimits bool
	// allowed has only the kinds that are limited.
	allowed map[kind][]string
}

// allowance is a list as a rule may spell it, and what it comes to.
type allowance struct{ spelt, means []string }

func uploaded(numbers ...int) (a allowance) {
	for _, n := range numbers {
		id := fmt.Sprint(firstCertificate + n)
		a.spelt, a.means = append(a.spelt, []string{fmt.Sprint("uploaded-", n), id}[n%2]), append(a.means, id)
	}
	return a
}

var allowances = map[kind][]allowance{
	aType:        {{[]string{"LB11"}, []string{"lb11"}}, {[]string{"lb11"}, []string{"lb11"}}, {[]string{"lb21", "lb31"}, []string{"lb21", "lb31"}}},
	aLocation:    {{[]string{"HEL1"}, []string{"hel1"}}, {[]string{"fsn1"}, []string{"fsn1"}}, {[]string{"fsn1", "nbg1", "hel1"}, []string{"fsn1", "nbg1", "hel1"}}},
	aNetwork:     {{}, {[]string{"Main"}, []string{"9001"}}, {[]string{"9001", "twin"}, []string{"9001", "9002"}}},
	aCertificate: {{}, uploaded(0, 1), uploaded(0, 1, 2, 3, 4, 5, 6, 11)},
	aDomain:      {{}, {[]string{"a.example.com", "h.example.com"}, []string{"a.example.com", "h.example.com"}}, {[]string{"*.Example.com"}, ourDomains}},
	aPrimaryIP:   {{}, {}, {[]string{"100.65.0.1", "spare-v6"}, []string{"9301", "9302"}}},
}

var ourDomains = []string{"*.example.com", "a.example.com", "b.example.com", "c.example.com", "h.example.com", "i.example.com", "old.example.com"}

func (w *world) drawLimits(t *rapid.T) {
	limits := policy.Limits{Applies: true}
	lists := map[kind]*policy.Allowed{
		aType: &limits.Types, aLocation: &limits.Locations, aNetwork: &limits.Networks,
		aCertificate: &limits.Certificates, aDomain: &limits.CertificateDomains, aPrimaryIP: &limits.PrimaryIPs,
	}
	w.allowed = map[kind][]string{}
	// Few balancers have these, so a rule is more likely to be about them where one does.
	likely := slices.Clone(kinds)
	b, _ := w.Balancer(w.mine)
	for _, k := range []kind{aCertificate, aDomain, aPrimaryIP} {
		if slices.ContainsFunc(w.thingsOf(b), func(t thing) bool { return t.kind == k }) {
			likely = append(likely, k, k, k, k, k, k)
		}
	}
	if b.ID == 0 && w.service.Annotations["robotlb/lb-primary-ip"] != "" {
		likely = append(likely, slices.Repeat([]kind{aPrimaryIP}, 6)...)
	}
	// A rule with many limits would hide all but the first that the planner looks at.
	for range pick(t, "limits", 1, 1, 2, 3) {
		k := pick(t, "limit", likely...)
		w.allowed[k] = nil
		if list := lists[k]; list != nil {
			a := pick(t, "allowed", allowances[k]...)
			*list, w.allowed[k] = policy.Allowed{Limited: true, Items: a.spelt}, a.means
		}
	}
	limits.NoPublic, limits.NoRetain, limits.MaxBalancers = w.denies(thing{kind: publicness}), w.denies(thing{kind: retention}), new(neighbours+1)
	if w.denies(thing{kind: oneMore}) {
		limits.MaxBalancers = new(neighbours)
	}
	w.settings = w.settings.Under(&policy.Rule{Limits: limits})
	w.t.Logf("RULE %v", w.allowed)
}

func (w *world) denies(t thing) bool {
	allowed, limited := w.allowed[t.kind]
	return limited && !slices.Contains(allowed, t.name)
}

// deniedOf returns those of the things that the rule denies, but for the exempt ones.
func (w *world) deniedOf(things, exempt []thing) []thing {
	return slices.DeleteFunc(things, func(t thing) bool { return !w.denies(t) || slices.Contains(exempt, t) })
}

// thingsOf lists what a balancer has.
func (w *world) thingsOf(b hetznersim.Balancer) []thing {
	if b.ID == 0 {
		return nil
	}
	things := []thing{{kind: oneMore}, the(aType, b.Type), the(aLocation, b.Location)}
	for t, has := range map[thing]bool{the(aNetwork, b.Network): b.Network != 0, {kind: publicness}: !b.PrivateOnly, {kind: retention}: b.Protected} {
		if has {
			things = append(things, t)
		}
	}
	for _, ip := range primaryIPs {
		if ip.ID == b.IPv4.PrimaryIP || ip.ID == b.IPv6.PrimaryIP {
			things = append(things, the(aPrimaryIP, ip.ID))
		}
	}
	for _, c := range w.Certificates() {
		switch {
		case !slices.Contains(certificatesOf(b), c.ID):
		case c.Managed:
			things = append(things, domainsOf(c.Domains)...)
		default:
			things = append(things, the(aCertificate, c.ID))
		}
	}
	return things
}

func domainsOf(domains []string) (things []thing) {
	for _, domain := range domains {
		things = append(things, the(aDomain, domain))
	}
	return things
}

var primaryIPIDs = map[string]int{"spare": 9301, "100.65.0.1": 9301, "9302": 9302, "2001:db8:ffff::/64": 9302, "elsewhere": 9303}

// thingsAsked lists what the Service asks for.
func (o outcome) thingsAsked() []thing {
	spec := o.spec
	things := []thing{{kind: oneMore}}
	for t, asked := range map[thing]bool{
		the(aType, spec.Type): spec.Type != balancer.AutoType, the(aNetwork, o.networkAsked()): spec.Network != "",
		{kind: publicness}: spec.Public, {kind: retention}: spec.Protect || spec.Retains,
		the(aLocation, spec.Location): o.now.ID == 0 && spec.Location != "", the(aLocation, "nbg1"): o.now.ID == 0 && spec.Zone != "",
		the(aLocation, "fsn1"): o.now.ID == 0 && (spec.Location == "fsn1" || slices.Contains(spec.PrimaryIPs, "elsewhere")),
	} {
		if asked {
			things = append(things, t)
		}
	}
	for _, reference := range spec.PrimaryIPs {
		things = append(things, the(aPrimaryIP, primaryIPIDs[reference]))
	}
	for _, port := range spec.Ports {
		things = append(things, domainsOf(port.Domains)...)
		for _, reference := range port.Certificates {
			things = append(things, the(aCertificate, certificateID(reference)))
		}
	}
	return things
}

// gaveDenied is the invariant that no step gives a balancer something new that the rule denies.
func (w *world) gaveDenied(before, after *hetznersim.Balancer) string {
	if after == nil || w.allowed == nil {
		return ""
	}
	var had []thing
	if before != nil {
		had = w.thingsOf(*before)
	}
	// A domain is judged when its certificate is ordered.
	given := slices.DeleteFunc(w.deniedOf(w.thingsOf(*after), had), func(t thing) bool { return t.kind == aDomain })
	if len(given) > 0 {
		return fmt.Sprintf("gave the balancer %v, which the rule denies", given)
	}
	return ""
}

func (w *world) checkOrder(step plan.Step) {
	if order, is := step.(plan.OrderCertificate); is && len(w.deniedOf(domainsOf(order.Domains), nil)) > 0 {
		w.t.Fatalf("a certificate is ordered for %v, which the rule denies", order.Domains)
	}
}

// denials returns the messages with the reason PolicyDenied.
func (r run) denials() []string {
	notices := slices.Clone(r.last.Warnings)
	if problem := cmp.Or(r.last.Problem, r.last.Decision.Problem); problem != nil {
		notices = append(notices, notice.From(problem))
	}
	var messages []string
	for _, n := range notices {
		if n.Reason == notice.PolicyDenied {
			messages = append(messages, n.Message)
		}
	}
	return messages
}

// checkDenial expects a cause for each denial, and a denial while the balancer has or lacks something because of the rule.
func (o outcome) checkDenial() {
	if o.allowed == nil || len(o.spec.Ports) == 0 {
		return
	}
	kept := o.deniedOf(o.thingsOf(o.now), nil)
	// Only a new balancer can get a Primary IP.
	refused := slices.DeleteFunc(o.deniedOf(o.thingsAsked(), kept), func(t thing) bool { return t.kind == aPrimaryIP && o.now.ID != 0 })
	for _, denial := range o.denials() {
		isKept, isRefused := o.namesOneOf(denial, kept, "in violation: "), o.namesOneOf(denial, refused, "refused: ")
		o.expect(isKept || isRefused, "a cause for: "+denial)
	}
	problem := cmp.Or(o.last.Problem, o.last.Decision.Problem)
	if problem != nil && notice.From(problem).Reason == notice.PolicyDenied && o.wasLive() {
		o.expect(len(refused) > 0 || !o.attachmentUpToDate(), "nothing to be held for what the balancer has already")
	}
	if problem == nil && len(o.denials()) == 0 {
		if o.isRestrictedOn(o.now) && len(o.now.Services) < len(o.spec.Ports) {
			// A port that a restriction keeps closed asks for no certificate yet.
			refused = slices.DeleteFunc(refused, func(t thing) bool { return t.kind == aDomain || t.kind == aCertificate })
		}
		o.expect(len(refused) == 0 || o.defers(balancer.PartPublicInterface), fmt.Sprint("a denial of ", refused))
		// What is on its way out needs no edit.
		kept = slices.DeleteFunc(kept, func(t thing) bool { return o.defers(partOf[t.kind]) })
		o.expect(len(kept) == 0 || len(o.last.Avoided) > 0, fmt.Sprint("a report of the violation by ", kept))
		o.reached("served under a rule")
	}
	if len(kept) > 0 && o.before.ID != 0 && !slices.Equal(o.before.Targets, o.now.Targets) {
		o.reached("targets followed in spite of a violation")
	}
}

func (o outcome) namesOneOf(denial string, things []thing, tallyAs string) bool {
	i := slices.IndexFunc(things, func(t thing) bool { return strings.Contains(denial, string(t.kind)) })
	if i >= 0 {
		o.reached(tallyAs + string(things[i].kind))
	}
	return i >= 0
}

// atCeiling reports whether the rule allows no larger type than the balancer has.
func (o outcome) atCeiling() bool {
	allowed, limited := o.allowed[aType]
	return limited && slices.Max(allowed) <= o.now.Type
}

func onlyLB11(w *world) {
	w.allowed = map[kind][]string{aType: {"lb11"}}
	w.settings = w.settings.Under(&policy.Rule{Limits: policy.Limits{Applies: true, Types: policy.Allowed{Limited: true, Items: []string{"lb11"}}}})
}

func TestAutoStopsAtTheLargestAllowedType(t *testing.T) {
	w, r := servedAfter(t, all(onlyLB11, set("balancer-type", "auto")), on(robots(0, 30)))
	if b, _ := w.Balancer(w.mine); b.Type != "lb11" || len(b.Targets) != 25 || !r.warns(notice.TooManyTargets) {
		t.Errorf("got %s and the warnings %v", summary(b), r.last.Warnings)
	}
}

func TestARetainedBalancerOfADeniedTypeIsReportedUntilItChanges(t *testing.T) {
	retained := func(w *world) {
		w.seed(origin{"retained", ownerLabels(clusterID, ""), true}, hetznersim.Balancer{Type: "lb21"})
	}
	w, r := servedAfter(t, all(retained, onlyLB11, set("balancer-type", "auto")))
	if slices.Contains(r.steps, "change type") || len(r.denials()) != 1 {
		t.Errorf("got the steps %q and the denials %q", r.steps, r.denials())
	}
	w.annotate("balancer-type", "lb11")
	w.start()
	if r := w.serve(false); !slices.Contains(r.steps, "change type") || len(r.denials()) > 0 {
		t.Errorf("with an allowed type, got the steps %q and the denials %q", r.steps, r.denials())
	}
}

// tighten expects a first rule to change nothing on a balancer that is up to date.
func (w *world) tighten(t *rapid.T) {
	w.start()
	settled := w.serve(false)
	before, exists := w.Balancer(w.mine)
	w.drawLimits(t)
	w.start()
	r := w.serve(false)
	if !exists || settled.last.Problem != nil || settled.last.Decision.Problem != nil || len(settled.last.Avoided) > 0 || settled.warns(notice.ChangeHeldBack) {
		return
	}
	// A new start asks for a refused node again, for which one that gets no traffic may give up its slot.
	if r.warns(notice.TargetRefused) && (settled.warns(notice.TooManyTargets) || usedSlots(before) == capacity[before.Type].Targets) {
		return
	}
	if now, _ := w.Balancer(w.mine); !reflect.DeepEqual(before, now) || r.last.Problem != nil {
		w.t.Fatalf("the rule led to the steps %q, and the problem %v", r.steps, r.last.Problem)
	}
	if len(r.denials()) == 0 {
		w.reached("tightened without a violation")
	}
}
