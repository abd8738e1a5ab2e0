package annotation

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
	"robotlb/internal/spelling"
)

// Condition is a test of an annotation's value, which is trimmed, in lower case and not empty.
type Condition struct {
	// Text describes the values that pass, for the manual.
	Text  string
	holds func(value string) bool
	// Must and MustNot say the same in patterns, for the admission policy. An empty one asks nothing.
	Must, MustNot string
}

// passes tests a value as it was written.
func (c Condition) passes(text string) bool {
	value := strings.ToLower(strings.TrimSpace(text))
	return value != "" && c.holds(value)
}

var (
	isTrue   = among("`true`", trueWords...)
	isFalse  = among("`false`", falseWords...)
	notTrue  = isTrue.negated()
	notFalse = isFalse.negated()
	anyValue = Condition{Text: "anything", holds: func(string) bool { return true }}

	privateWord    = among("`internal`, `private` or `intranet`", "internal", "private", "intranet")
	privateAddress = Condition{Text: "a private address", holds: HasPrivateAddress, Must: privateAddresses}
	privatePool    = Condition{Text: "a name with the word `internal`, `private` or `intranet`", holds: regexp.MustCompile(privatePools).MatchString, Must: privatePools}
)

func among(text string, words ...string) Condition {
	return Condition{Text: text, holds: func(value string) bool { return slices.Contains(words, value) }, Must: whole(words...)}
}

func equals(word string) Condition { return among("`"+word+"`", word) }

func (c Condition) negated() Condition {
	return Condition{Text: "anything but " + c.Text, holds: func(value string) bool { return !c.holds(value) }, MustNot: c.Must}
}

// HasPrivateAddress reports whether any of a comma-separated list of addresses is one that only a private network routes.
func HasPrivateAddress(list string) bool {
	return slices.ContainsFunc(strings.Split(list, ","), func(text string) bool {
		ip, err := netip.ParseAddr(strings.TrimSpace(text))
		return err == nil && ip.IsGlobalUnicast() && !balancer.IsPublic(ip)
	})
}

// InternalKey is an annotation by which another controller is asked for a private balancer.
type InternalKey struct {
	Provider, Key string
	Private       Condition
}

// InternalKeys drives the search for a wish for privacy, and the manual's table.
var InternalKeys = []InternalKey{
	{"Hetzner", HCCMPrefix + "disable-public-network", notFalse},
	{"Alibaba Cloud", "service.beta.kubernetes.io/alibaba-cloud-loadbalancer-address-type", equals("intranet")},
	{"Alibaba Cloud", "service.beta.kubernetes.io/alicloud-loadbalancer-address-type", equals("intranet")},
	{"AWS", "service.beta.kubernetes.io/aws-load-balancer-scheme", equals("internal")},
	// Older manifests give this key the value 0.0.0.0/0.
	{"AWS", "service.beta.kubernetes.io/aws-load-balancer-internal", notFalse},
	{"Azure", "service.beta.kubernetes.io/azure-load-balancer-internal", isTrue},
	{"Baidu Cloud", "service.beta.kubernetes.io/cce-load-balancer-internal-vpc", isTrue},
	{"Cilium", "lbipam.cilium.io/ips", privateAddress},
	{"Cilium", "io.cilium/lb-ipam-ips", privateAddress},
	{"DigitalOcean", "service.beta.kubernetes.io/do-loadbalancer-network", equals("internal")},
	{"Google Cloud", "networking.gke.io/load-balancer-type", equals("internal")},
	{"Google Cloud", "cloud.google.com/load-balancer-type", equals("internal")},
	{"IBM Cloud", "service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type", equals("private")},
	{"kube-vip", "kube-vip.io/loadbalancerIPs", privateAddress},
	{"MetalLB", "metallb.io/loadBalancerIPs", privateAddress},
	{"MetalLB", "metallb.universe.tf/loadBalancerIPs", privateAddress},
	{"MetalLB", "metallb.io/address-pool", privatePool},
	{"MetalLB", "metallb.universe.tf/address-pool", privatePool},
	{"OpenStack", "service.beta.kubernetes.io/openstack-internal-load-balancer", isTrue},
	{"Oracle Cloud", "service.beta.kubernetes.io/oci-load-balancer-internal", isTrue},
	{"Oracle Cloud", "oci-network-load-balancer.oraclecloud.com/internal", isTrue},
	{"Scaleway", "service.beta.kubernetes.io/scw-loadbalancer-private", isTrue},
	{"STACKIT", "lb.stackit.cloud/internal-lb", isTrue},
	{"Tencent Cloud", "service.kubernetes.io/qcloud-loadbalancer-internal-subnetid", anyValue},
	{"Yandex Cloud", "yandex.cloud/load-balancer-type", equals("internal")},
}

// nearMiss is a name that people may write for one of robotlb's, as mainLetters reduces it.
type nearMiss struct {
	letters string
	// typos is the edit distance that still counts as this name.
	typos int
	// value tells whether passing over the annotation could do harm.
	value Condition
}

func (m nearMiss) matches(letters, text string) bool {
	return spelling.Within(letters, m.letters, m.typos) && m.value.passes(text)
}

// These are near misses of lb-public-interface.
var (
	misspeltKey = nearMiss{"publicinterface", 3, notTrue}
	nearMisses  = []nearMiss{
		misspeltKey,
		{"disablepublicinterface", 3, notFalse},
		{"disablepublicnetwork", 3, notFalse},
		{"disablepublic", 1, notFalse},
		{"disablepublicip", 0, notFalse},
		{"public", 1, isFalse},
		{"publicip", 0, isFalse},
		{"publicnet", 0, isFalse},
		{"publicnetwork", 2, isFalse},
		{"private", 0, notFalse},
		{"privateonly", 2, notFalse},
		{"internal", 0, notFalse},
		{"internalonly", 2, notFalse},
		{"scheme", 0, privateWord},
		{"type", 0, privateWord},
		{"visibility", 1, privateWord},
	}
)

// ForbidsPublic reports whether the annotations have robotlb/lb-public-interface: "false".
func ForbidsPublic(annotations map[string]string) bool {
	return says(annotations, PublicInterface, isFalse)
}

// PrivacyWish returns the first annotation that robotlb does not obey and that asks for a private balancer.
func PrivacyWish(annotations map[string]string) (Origin, bool) {
	var first Origin
	for key, text := range annotations {
		if (first.Key == "" || key < first.Key) && asksForPrivacy(strings.ToLower(key), text) {
			first = Origin{Level: Service, Key: key, Text: text}
		}
	}
	return first, first.Key != ""
}

func asksForPrivacy(key, text string) bool {
	if internal, found := slicex.Find(InternalKeys, func(k InternalKey) bool { return strings.EqualFold(k.Key, key) }); found {
		return internal.Private.passes(text)
	}
	if condition, found := conventionFor(key); found && condition.passes(text) {
		return true
	}
	name, candidates := nearMissesFor(key)
	for letters := range readings(name) {
		if slices.ContainsFunc(candidates, func(miss nearMiss) bool { return miss.matches(letters, text) }) {
			return true
		}
	}
	return false
}

// conventions cover the providers that are not listed, by the last words that most listed keys have.
var conventions = map[string]Condition{"internal": isTrue, "private": isTrue, "type": privateWord, "scheme": privateWord}

func conventionFor(key string) (Condition, bool) {
	if !strings.Contains(key, "loadbalancer") && !strings.Contains(key, "load-balancer") {
		return Condition{}, false
	}
	condition, found := conventions[key[strings.LastIndexAny(key, "-./")+1:]]
	return condition, found
}

// nearMissesFor returns a key's name, and what to compare it with. Common words
// such as "internal" count only under a prefix that is meant for a Hetzner balancer.
func nearMissesFor(key string) (string, []nearMiss) {
	prefix, name, prefixed := strings.Cut(key, "/")
	switch _, known := byName[Name(name)]; {
	case known && prefix == product:
		return "", nil
	case !prefixed:
		return key, []nearMiss{misspeltKey}
	case isMeantForHetzner(prefix):
		return name, nearMisses
	}
	return "", nil
}

const product = "robotlb"

func isMeantForHetzner(prefix string) bool {
	return strings.Contains(prefix, "hetzner") || strings.Contains(strings.Join(words(prefix), ""), product) || spelling.Within(prefix, product, 2)
}

var (
	fillers   = []string{"default", "lb", "load", "balancer", "loadbalancer", "enable", "enabled"}
	negations = []string{"no", "disable", "disabled"}
)

// mainLetters joins the words of a name that carry its meaning. Any word of negation becomes a leading "disable".
func mainLetters(name string) string {
	var negation, rest string
	for _, word := range words(name) {
		switch {
		case slices.Contains(fillers, word):
		case slices.Contains(negations, word):
			negation = "disable"
		default:
			rest += word
		}
	}
	return negation + strings.TrimPrefix(strings.TrimPrefix(rest, product), "lb")
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r < 'a' || r > 'z' })
}
