package annotation

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"robotlb/internal/notice"
	"robotlb/internal/slicex"
)

// The annotations of load balancer controllers other than HCCM. All patterns are for a key in lower case.
var (
	// foreignPrefixes lists those controllers, because a key alone does not tell them from an ingress controller or a DNS tool.
	foreignPrefixes = []string{
		"metallb.io/", "metallb.universe.tf/", "kube-vip.io/", "lbipam.cilium.io/", "io.cilium/lb-ipam-",
		"purelb.io/", "loxilb.io/", "eip.openelb.kubesphere.io/", "protocol.openelb.kubesphere.io/", "kubernetes.civo.com/",
		"service.beta.kubernetes.io/", "service.kubernetes.io/ibm-load-balancer-", "service.kubernetes.io/qcloud-loadbalancer-", "kubernetes.io/elb.",
		"networking.gke.io/load-balancer-", "networking.gke.io/internal-load-balancer-", "cloud.google.com/load-balancer-", "cloud.google.com/l4-",
		"loadbalancer.openstack.org/", "oci.oraclecloud.com/", "oci-network-load-balancer.oraclecloud.com/", "lb.stackit.cloud/", "yandex.cloud/load-balancer-",
	}
	// notAWish is what a controller writes itself, what only keeps it away, and the one key that robotlb reads.
	notAWish = regexp.MustCompile(`/ip-allocated-from-pool$|^kube-vip\.io/(viphost|hwaddr|requestedip|active-endpoint.*|ignore)$` +
		`|/(scw|vultr|exoscale)-loadbalancer-id$|\.openstack\.org/load-balancer-(id|address)$|/load-balancer-source-ranges$` +
		`|^purelb\.io/(allocated|announcing)-|\.civo\.com/(loadbalancer|cluster)-id$`)
)

// foreignAdvice goes by the words that the controllers have in common. The first row that matches applies.
var foreignAdvice = []struct {
	key  *regexp.Regexp
	ours Name
	// private replaces ours if the value is a private address, and note is for a row without either.
	private Name
	note    string
}{
	{key: regexp.MustCompile(`allow-shared-ip$|sharing-`), ours: SharedBalancer},
	{key: regexp.MustCompile(`(loadbalancer|/|-)ips$|load-balancer-ipv[46]$|ip(v4)?-addresses$|eip-allocations$|pip-name$`), ours: PrimaryIP, private: PrivateIP},
	{key: regexp.MustCompile(`ip-address-type$`), ours: PublishIPv6},
	{key: regexp.MustCompile(`address-pool$|(internal|private|scheme)$|internal-(load-balancer|lb|vpc|subnetid)$|(address|ip)-type$|/load-balancer-type$|do-loadbalancer-network$`), ours: PublicInterface},
	{key: regexp.MustCompile(`(allow|deny)-rules$|allowed-|security-groups$|firewall|-acls?\b`),
		note: "A Hetzner balancer cannot filter its clients: filter in the application, or make it private with " + PublicInterface.Key() + "."},
	{key: regexp.MustCompile(`proxy-?protocol`), ours: ProxyMode},
	{key: regexp.MustCompile(`(health|probe).*path$`), ours: CheckPath},
	{key: regexp.MustCompile(`(health|probe).*port$`), ours: CheckPort},
	{key: regexp.MustCompile(`(health|probe).*protocol$`), ours: CheckProtocol},
	{key: regexp.MustCompile(`(health|probe).*interval`), ours: CheckInterval},
	{key: regexp.MustCompile(`(health|probe).*timeout`), ours: CheckTimeout},
	{key: regexp.MustCompile(`(health|probe).*(threshold|retries|num-of-probe)`), ours: CheckRetries},
	{key: regexp.MustCompile(`ssl-cert$|cert(ificate)?-(ids?|name)$`), ours: Certificates},
	{key: regexp.MustCompile(`protocol$|(ssl|tls|https?)-ports$`), ours: Protocol},
	{key: regexp.MustCompile(`redirect-http`), ours: RedirectHTTP},
	{key: regexp.MustCompile(`sticky-sessions`), ours: StickySessions},
	{key: regexp.MustCompile(`(http|connection)-idle-timeout`), ours: IdleTimeout},
	{key: regexp.MustCompile(`algorithm$`), ours: Algorithm},
	{key: regexp.MustCompile(`hostname$`), ours: Hostname},
	{key: regexp.MustCompile(`load-?balancer-name$`), ours: BalancerName},
	{key: regexp.MustCompile(`target-node-labels$|node-selector$`), ours: NodeSelector},
}

// foreignWarnings has one warning for each kind of advice, which bounds the events that a Service can cause.
func foreignWarnings(annotations map[string]string) []notice.Notice {
	keys := map[string][]string{}
	for key := range annotations {
		if advice := adviceOnForeign(key, annotations); advice != "" {
			keys[advice] = append(keys[advice], notice.Quote(key))
		}
	}
	return slicex.Map(slices.Sorted(maps.Keys(keys)), func(advice string) notice.Notice {
		slices.Sort(keys[advice])
		return notice.New(notice.ForeignAnnotation, "robotlb does not read another controller's annotation %s. %s", notice.List(keys[advice]), advice)
	})
}

// adviceOnForeign returns "" for a key that needs no warning. A manifest for several clusters may well have robotlb's annotation beside it.
func adviceOnForeign(written string, annotations map[string]string) string {
	key, text := strings.ToLower(written), annotations[written]
	if !slices.ContainsFunc(foreignPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) || notAWish.MatchString(key) {
		return ""
	}
	for _, row := range foreignAdvice {
		if !row.key.MatchString(key) {
			continue
		}
		ours := row.ours
		if HasPrivateAddress(text) {
			ours = cmp.Or(row.private, ours)
		}
		switch {
		case ours == "":
			return row.note
		// A wish for privacy is not passed over: it keeps the Service from a public balancer.
		case isWritten(ours, annotations), ours == PublicInterface && asksForPrivacy(key, text):
			return ""
		}
		return "The closest robotlb annotation is " + ours.Key() + "."
	}
	return "Remove it, or look for its equivalent among robotlb's annotations."
}

// isWritten reports whether an annotation is there, for the Service or for a port.
func isWritten(name Name, annotations map[string]string) bool {
	return slices.ContainsFunc(Keys(annotations), func(written string) bool {
		key, _, known := lookUp(written)
		return known && key.Name == name
	})
}
