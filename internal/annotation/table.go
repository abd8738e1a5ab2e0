package annotation

import (
	"net/netip"

	"k8s.io/apimachinery/pkg/labels"

	"robotlb/internal/balancer"
)

// Prefix starts every annotation that robotlb reads.
const Prefix = "robotlb/"

// Name is an annotation's key without the prefix.
type Name string

// Key returns the key as it is written on a Service.
func (n Name) Key() string { return Prefix + string(n) }

// The names. The uneven use of "lb-" is the Rust robotlb's.
const (
	BalancerName       Name = "balancer"
	BalancerType       Name = "balancer-type"
	SharedBalancer     Name = "shared-balancer"
	GuestOf            Name = "guest-of"
	Location           Name = "lb-location"
	NetworkZone        Name = "lb-network-zone"
	Algorithm          Name = "lb-algorithm"
	ExtraLabels        Name = "lb-labels"
	Network            Name = "lb-network"
	Subnet             Name = "lb-subnet"
	PrivateIP          Name = "lb-private-ip"
	PrivateTargets     Name = "lb-private-targets"
	PublicInterface    Name = "lb-public-interface"
	PublishPrivateIP   Name = "lb-publish-private-ip"
	PublishIPv6        Name = "lb-ipv6"
	Hostname           Name = "lb-hostname"
	ReverseDNS         Name = "lb-reverse-dns"
	ReverseDNSIPv4     Name = "lb-reverse-dns-ipv4"
	ReverseDNSIPv6     Name = "lb-reverse-dns-ipv6"
	PrimaryIP          Name = "lb-primary-ip"
	IPModeName         Name = "ip-mode"
	NodeSelector       Name = "node-selector"
	Graceful           Name = "graceful"
	DeletionPolicyName Name = "deletion-policy"
	DeleteProtection   Name = "lb-delete-protection"
	IgnoreSourceRanges Name = "ignore-source-ranges"
	AllowInterruption  Name = "allow-interruption"
	AllowAddressChange Name = "allow-address-change"
	Ignore             Name = "ignore"
	Paused             Name = "paused"
	ReconcileAt        Name = "reconcile-at"

	Protocol           Name = "lb-protocol"
	ProxyMode          Name = "lb-proxy-mode"
	Certificates       Name = "lb-certificates"
	CertificateDomains Name = "lb-certificate-domains"
	RedirectHTTP       Name = "lb-redirect-http"
	StickySessions     Name = "lb-sticky-sessions"
	CookieName         Name = "lb-cookie-name"
	CookieLifetime     Name = "lb-cookie-lifetime"
	IdleTimeout        Name = "lb-idle-timeout"

	CheckInterval       Name = "lb-check-interval"
	CheckTimeout        Name = "lb-timeout"
	CheckRetries        Name = "lb-retries"
	CheckProtocol       Name = "lb-check-protocol"
	CheckPort           Name = "lb-check-port"
	CheckPath           Name = "lb-check-path"
	CheckHost           Name = "lb-check-host"
	CheckStatusCodes    Name = "lb-check-status-codes"
	CheckResponse       Name = "lb-check-response"
	CheckTLS            Name = "lb-check-tls"
	CheckLocalEndpoints Name = "lb-check-local-endpoints"
)

// Group is a heading of the reference page.
type Group string

// The groups.
const (
	GroupBalancer  Group = "Balancer"
	GroupAddresses Group = "Network and addresses"
	GroupTargets   Group = "Targets"
	GroupSafety    Group = "Safety"
	GroupListeners Group = "Listeners"
	GroupChecks    Group = "Health checks"
)

// Key is one row of the table.
type Key struct {
	Name  Name
	Group Group
	// Part is what stays as it is on a live balancer while the key's value is broken.
	Part balancer.Parts
	// Default is the built-in value, as a user would write it.
	Default string
	// Variable, without ROBOTLB_, sets a cluster-wide default. It may be empty.
	Variable string
	// Flag is set only where it is not the variable in lower case.
	Flag    string
	Meaning string

	field field
}

// PerPort reports whether the key takes a port's number or name as a suffix.
func (k Key) PerPort() bool { return k.Group == GroupListeners || k.Group == GroupChecks }

// Allowed describes the values that the key takes.
func (k Key) Allowed() string { return k.field.allowed }

// IsSwitch reports whether the key is a boolean.
func (k Key) IsSwitch() bool { return k.field.allowed == boolean.allowed }

// Table lists every annotation.
var Table = []Key{
	{
		Name: BalancerName, Group: GroupBalancer, Part: balancer.PartCreation,
		Meaning: "Name of a new balancer; otherwise `[<cluster>.]<service>.<namespace>`. It never renames a balancer and never claims one.",
		field:   into(balancerName, func(v *Values) *string { return &v.Name }),
	},
	{
		Name: SharedBalancer, Group: GroupBalancer, Part: balancer.PartCreation,
		Meaning: "[Share one balancer](sharing.md) with the Services that give the same name.",
		field:   into(groupName, func(v *Values) *string { return &v.SharedBalancer }),
	},
	{
		Name: GuestOf, Group: GroupBalancer, Part: balancer.PartCreation,
		Meaning: "The name or ID of another tool's balancer, on which the Service is to be a [guest](guests.md).",
		field:   into(balancerName, func(v *Values) *string { return &v.GuestOf }),
	},
	{
		Name: BalancerType, Group: GroupBalancer, Part: balancer.PartType, Default: "lb11", Variable: "DEFAULT_LB_TYPE", Flag: "default-balancer-type",
		Meaning: "The balancer's size, which is changed in place. `auto` picks the smallest type that holds the ports and targets, and grows but never shrinks; larger types cost more.",
		field:   into(word("a type such as lb11, lb21 or lb31, or auto"), func(v *Values) *string { return &v.Type }),
	},
	{
		Name: Location, Group: GroupBalancer, Part: balancer.PartCreation, Default: "hel1", Variable: "DEFAULT_LB_LOCATION",
		Meaning: "Where a new balancer is created. It cannot change afterwards.",
		field:   into(word("a location such as fsn1, nbg1 or hel1"), func(v *Values) *string { return &v.Location }),
	},
	{
		Name: NetworkZone, Group: GroupBalancer, Part: balancer.PartCreation, Variable: "DEFAULT_LB_NETWORK_ZONE",
		Meaning: "Instead of a location: Hetzner picks one in this network zone.",
		field:   into(word("a network zone such as eu-central"), func(v *Values) *string { return &v.Zone }),
	},
	{
		Name: Algorithm, Group: GroupBalancer, Part: balancer.PartAlgorithm, Default: "least-connections", Variable: "DEFAULT_LB_ALGORITHM",
		Meaning: "How the balancer picks a target.",
		field:   into(algorithm, func(v *Values) *balancer.Algorithm { return &v.Algorithm }),
	},
	{
		Name: ExtraLabels, Group: GroupBalancer, Part: balancer.PartLabels, Variable: "DEFAULT_LB_LABELS",
		Meaning: "Extra Hetzner labels. The annotation replaces the default's list. Labels that others set are kept. Keys that start with `robotlb/`, `hetzner.cloud/`, `hcloud-ccm/` or `caph-cluster-` are refused.",
		field:   into(orNone(extraLabels), func(v *Values) *balancer.Labels { return &v.ExtraLabels }),
	},

	{
		Name: Network, Group: GroupAddresses, Part: balancer.PartNetwork, Variable: "DEFAULT_NETWORK",
		Meaning: "Private network through which the balancer reaches the nodes. Without one, it uses their public addresses.",
		field:   into(orNone(reference("a network's name or ID")), func(v *Values) *string { return &v.Network }),
	},
	{
		Name: Subnet, Group: GroupAddresses, Part: balancer.PartNetwork, Variable: "DEFAULT_LB_SUBNET",
		Meaning: "Cloud subnet of the network in which the balancer gets its private address.",
		field:   into(orNone(subnet), func(v *Values) *netip.Prefix { return &v.Subnet }),
	},
	{
		Name: PrivateIP, Group: GroupAddresses, Part: balancer.PartNetwork,
		Meaning: "The balancer's address in the network.",
		field:   into(privateIP, func(v *Values) *netip.Addr { return &v.PrivateIP }),
	},
	{
		Name: PrivateTargets, Group: GroupAddresses, Part: balancer.PartTargetAddresses, Default: "true", Variable: "DEFAULT_LB_PRIVATE_TARGETS",
		Meaning: "`false` reaches the nodes by their public addresses although the balancer is in a network. It needs the public interface.",
		field:   into(boolean, func(v *Values) *bool { return &v.PrivateTargets }),
	},
	{
		Name: PublicInterface, Group: GroupAddresses, Part: balancer.PartPublicInterface, Default: "true", Variable: "DEFAULT_LB_PUBLIC_INTERFACE",
		Meaning: "`false` makes a private-only balancer and publishes its private address. It needs a network, and [always ends public access](safety.md#nothing-is-exposed-by-surprise). Only `true` on the Service, and no default, makes a private balancer public.",
		field:   into(boolean, func(v *Values) *bool { return &v.Public }),
	},
	{
		Name: PublishPrivateIP, Group: GroupAddresses, Part: balancer.PartPublished, Default: "false", Variable: "DEFAULT_LB_PUBLISH_PRIVATE_IP",
		Meaning: "Publish the private address after the public ones. external-dns would put it in DNS too.",
		field:   into(boolean, func(v *Values) *bool { return &v.PublishPrivateIP }),
	},
	{
		Name: PublishIPv6, Group: GroupAddresses, Part: balancer.PartPublished, Default: "false", Variable: "IPV6_INGRESS",
		Meaning: "Publish the public IPv6 address after the IPv4 one. The balancer answers on it either way. If nothing sets this, it is true for a Service whose only family is IPv6.",
		field:   into(boolean, func(v *Values) *bool { return &v.PublishIPv6 }),
	},
	{
		Name: Hostname, Group: GroupAddresses, Part: balancer.PartPublished,
		Meaning: "Publish this name in place of the addresses. You point it at the balancer.",
		field:   into(hostname, func(v *Values) *string { return &v.Hostname }),
	},
	{
		Name: ReverseDNS, Group: GroupAddresses, Part: balancer.PartReverseDNS,
		Meaning: "Reverse DNS name of both public addresses.",
		field:   into(fullHostname, func(v *Values) *string { return &v.ReverseDNS }),
	},
	{
		Name: ReverseDNSIPv4, Group: GroupAddresses, Part: balancer.PartReverseDNS,
		Meaning: "Reverse DNS name of the IPv4 address. It wins over `robotlb/lb-reverse-dns`.",
		field:   into(fullHostname, func(v *Values) *string { return &v.ReverseDNSIPv4 }),
	},
	{
		Name: ReverseDNSIPv6, Group: GroupAddresses, Part: balancer.PartReverseDNS,
		Meaning: "The same for the IPv6 address.",
		field:   into(fullHostname, func(v *Values) *string { return &v.ReverseDNSIPv6 }),
	},
	{
		Name: PrimaryIP, Group: GroupAddresses, Part: balancer.PartCreation,
		Meaning: "Unassigned Primary IPs, one per family, that a new balancer takes as its addresses; like `spec.loadBalancerIP`. They must match `ROBOTLB_PRIMARY_IP_SELECTOR`. Unless the Service names a location, the balancer is created in theirs.",
		field:   into(list(reference("a Primary IP's address, name or ID"), 2), func(v *Values) *[]string { return &v.PrimaryIPs }),
	},
	{
		Name: IPModeName, Group: GroupAddresses, Part: balancer.PartIPMode, Default: "auto", Variable: "DEFAULT_IP_MODE",
		Meaning: "`ipMode` in [the status](services.md#the-status).",
		field:   into(ipMode, func(v *Values) *IPMode { return &v.IPMode }),
	},

	{
		Name: NodeSelector, Group: GroupTargets, Part: balancer.PartTargets,
		Meaning: "Only nodes with these labels become targets.",
		field:   into(selector, func(v *Values) *labels.Selector { return &v.NodeSelector }),
	},
	{
		Name: Graceful, Group: GroupTargets, Part: balancer.PartStandby | balancer.PartCheckTiming | balancer.PartCheckRequest, Variable: "DEFAULT_GRACEFUL",
		Meaning: "[Let health checks steer traffic](rollouts.md#graceful-mode). If unset, it is on under `externalTrafficPolicy: Local`. `true` also overrides the cluster-wide defaults for health checks, and under `Cluster` checks kube-proxy's port 10256.",
		field:   into(boolean, func(v *Values) *bool { return &v.Graceful }),
	},

	{
		Name: DeletionPolicyName, Group: GroupSafety, Part: balancer.NoPart, Default: "delete", Variable: "DEFAULT_DELETION_POLICY",
		Meaning: "`retain` keeps the emptied balancer, and so its address, for the next Service of this namespace and name. It is still billed.",
		field:   into(deletionPolicy, func(v *Values) *DeletionPolicy { return &v.DeletionPolicy }),
	},
	{
		Name: DeleteProtection, Group: GroupSafety, Part: balancer.PartProtection, Default: "false", Variable: "DEFAULT_LB_DELETE_PROTECTION",
		Meaning: "Turn on Hetzner's delete protection, which also has the effect of `retain`. robotlb never turns it off, not even when the annotation is removed.",
		field:   into(boolean, func(v *Values) *bool { return &v.Protect }),
	},
	{
		Name: IgnoreSourceRanges, Group: GroupSafety, Part: balancer.NoPart, Default: "false",
		Meaning: "Accept that `loadBalancerSourceRanges` is not enforced, and get the balancer and its ports anyway.",
		field:   into(boolean, func(v *Values) *bool { return &v.IgnoreSourceRanges }),
	},
	{
		Name: AllowInterruption, Group: GroupSafety, Part: balancer.NoPart, Default: "false",
		Meaning: "Permit a change of network that leaves no target for some seconds, a health check that cannot be tested, and a hand-over that cannot be tested or must close a port.",
		field:   into(boolean, func(v *Values) *bool { return &v.AllowInterruption }),
	},
	{
		Name: AllowAddressChange, Group: GroupSafety, Part: balancer.NoPart, Default: "false",
		Meaning: "Permit a live Service to [move to or from a shared or another tool's balancer](sharing.md#moving-a-live-service), which gives it another address, or to get a new balancer after [a hand-over](addresses.md#the-previous-owner). It also confirms that [missing balancers](troubleshooting.md#all-balancers-are-missing) are gone.",
		field:   into(boolean, func(v *Values) *bool { return &v.AllowAddressChange }),
	},
	{
		Name: Paused, Group: GroupSafety, Part: balancer.NoPart, Default: "false",
		Meaning: "[Stop all writes to the balancer](safety.md#pausing-a-service), so that it can be changed by hand. Deleting the Service waits.",
		field:   into(boolean, func(v *Values) *bool { return &v.Paused }),
	},
	{
		Name: Ignore, Group: GroupSafety, Part: balancer.NoPart, Default: "false",
		Meaning: "[Leave the Service and its balancer alone](safety.md#leaving-a-service-alone).",
		field:   into(boolean, func(v *Values) *bool { return &v.Ignore }),
	},
	{
		Name: ReconcileAt, Group: GroupSafety, Part: balancer.NoPart,
		Meaning: "Change it to make robotlb read the balancer and retry at once, including refused targets and failed certificates.",
		field:   ignored,
	},

	{
		Name: Protocol, Group: GroupListeners, Part: balancer.PartProtocol, Default: "tcp", Variable: "DEFAULT_LB_PROTOCOL",
		Meaning: "With `https` the balancer terminates TLS and sends plain HTTP to the nodes. `none` gives the port no listener.",
		field:   into(orNone(protocol), func(v *Values) *balancer.Protocol { return &v.Protocol }),
	},
	{
		Name: ProxyMode, Group: GroupListeners, Part: balancer.PartProxyProtocol, Default: "false", Variable: "DEFAULT_LB_PROXY_MODE_ENABLED",
		Meaning: "Send the PROXY protocol header. The application must expect it.",
		field:   into(boolean, func(v *Values) *bool { return &v.ProxyProtocol }),
	},
	{
		Name: Certificates, Group: GroupListeners, Part: balancer.PartProtocol, Variable: "DEFAULT_LB_CERTIFICATES",
		Meaning: "Certificates of the project that an `https` listener presents.",
		field:   into(orNone(list(reference("a certificate's name or ID"), MaxListLength)), func(v *Values) *[]string { return &v.Certificates }),
	},
	{
		Name: CertificateDomains, Group: GroupListeners, Part: balancer.PartProtocol,
		Meaning: "Order one managed (Let's Encrypt) certificate for these domains, which must be in Hetzner DNS. It is replaced without a gap when the list changes, and deleted with the balancer.",
		field:   into(orNone(list(domain, MaxListLength)), func(v *Values) *[]string { return &v.Domains }),
	},
	{
		Name: RedirectHTTP, Group: GroupListeners, Part: balancer.PartProtocol, Default: "false", Variable: "DEFAULT_LB_REDIRECT_HTTP",
		Meaning: "Redirect port 80 to this `https` listener (to 443, or else the lowest, if several have it). The Service cannot have a listener on port 80. Hetzner documents the redirect only for port 443.",
		field:   into(boolean, func(v *Values) *bool { return &v.Redirect }),
	},
	{
		Name: StickySessions, Group: GroupListeners, Part: balancer.PartSessions, Default: "false", Variable: "DEFAULT_LB_STICKY_SESSIONS",
		Meaning: "Keep a client on one node with a cookie. For `http` and `https`.",
		field:   into(boolean, func(v *Values) *bool { return &v.Sticky }),
	},
	{
		Name: CookieName, Group: GroupListeners, Part: balancer.PartSessions, Default: "HCLBSTICKY", Variable: "DEFAULT_LB_COOKIE_NAME",
		Meaning: "Name of the sticky-session cookie.",
		field:   into(cookieName, func(v *Values) *string { return &v.CookieName }),
	},
	{
		Name: CookieLifetime, Group: GroupListeners, Part: balancer.PartSessions, Default: "300", Variable: "DEFAULT_LB_COOKIE_LIFETIME",
		Meaning: "Lifetime of that cookie.",
		field:   into(seconds(30, 86400), func(v *Values) *int { return &v.CookieLifetime }),
	},
	{
		Name: IdleTimeout, Group: GroupListeners, Part: balancer.PartSessions, Default: "50", Variable: "DEFAULT_LB_IDLE_TIMEOUT",
		Meaning: "How long an idle connection stays open. For `http` and `https`.",
		field:   into(seconds(30, 300), func(v *Values) *int { return &v.IdleTimeout }),
	},

	{
		Name: CheckInterval, Group: GroupChecks, Part: balancer.PartCheckTiming, Default: "15", Variable: "DEFAULT_LB_INTERVAL",
		Meaning: "Time between checks.",
		field:   into(seconds(3, 60), func(v *Values) *int { return &v.CheckInterval }),
	},
	{
		Name: CheckTimeout, Group: GroupChecks, Part: balancer.PartCheckTiming, Default: "10", Variable: "DEFAULT_LB_TIMEOUT",
		Meaning: "Timeout of a health check, at most the interval. The default is lowered to fit a shorter interval.",
		field:   into(seconds(1, 60), func(v *Values) *int { return &v.CheckTimeout }),
	},
	{
		Name: CheckRetries, Group: GroupChecks, Part: balancer.PartCheckTiming, Default: "3", Variable: "DEFAULT_LB_RETRIES",
		Meaning: "Number of health checks in a row that make a target unhealthy, or healthy again.",
		field:   into(number(1, 5), func(v *Values) *int { return &v.CheckRetries }),
	},
	{
		Name: CheckProtocol, Group: GroupChecks, Part: balancer.PartCheckRequest, Variable: "DEFAULT_LB_CHECK_PROTOCOL",
		Meaning: "`https` is `http` with TLS. If unset: `http` when the Service sets a path, host, status codes, response or TLS, else `tcp`.",
		field:   into(protocol, func(v *Values) *balancer.Protocol { return &v.CheckProtocol }),
	},
	{
		Name: CheckPort, Group: GroupChecks, Part: balancer.PartCheckRequest,
		Meaning: "Port for the health check, instead of the listener's nodePort. A name means the nodePort of that port of the Service; a number is a port on the node.",
		field:   into(nodePort, func(v *Values) *NodePort { return &v.CheckPort }),
	},
	{
		Name: CheckPath, Group: GroupChecks, Part: balancer.PartCheckRequest, Default: "/", Variable: "DEFAULT_LB_CHECK_PATH",
		Meaning: "Path that an HTTP check asks for.",
		field:   into(checkPath, func(v *Values) *string { return &v.CheckPath }),
	},
	{
		Name: CheckHost, Group: GroupChecks, Part: balancer.PartCheckRequest,
		Meaning: "Host header of an HTTP health check.",
		field:   into(checkHost, func(v *Values) *string { return &v.CheckHost }),
	},
	{
		Name: CheckStatusCodes, Group: GroupChecks, Part: balancer.PartCheckRequest, Default: "2??,3??", Variable: "DEFAULT_LB_CHECK_STATUS_CODES",
		Meaning: "Statuses that count as healthy.",
		field:   into(list(statusCode, 20), func(v *Values) *[]string { return &v.CheckStatusCodes }),
	},
	{
		Name: CheckResponse, Group: GroupChecks, Part: balancer.PartCheckRequest,
		Meaning: "Text that a healthy response contains.",
		field:   into(checkResponse, func(v *Values) *string { return &v.CheckResponse }),
	},
	{
		Name: CheckTLS, Group: GroupChecks, Part: balancer.PartCheckRequest, Default: "false",
		Meaning: "Make the HTTP check over TLS.",
		field:   into(boolean, func(v *Values) *bool { return &v.CheckTLS }),
	},
	{
		Name: CheckLocalEndpoints, Group: GroupChecks, Part: balancer.PartCheckRequest, Variable: "DEFAULT_LB_CHECK_LOCAL_ENDPOINTS",
		Meaning: "Under `externalTrafficPolicy: Local`, `true` checks the `healthCheckNodePort` with no fallback, and `false` checks the nodePort.",
		field:   into(boolean, func(v *Values) *bool { return &v.CheckLocalEndpoints }),
	},
}

var byName = func() map[Name]Key {
	keys := make(map[Name]Key, len(Table))
	for _, key := range Table {
		keys[key.Name] = key
	}
	return keys
}()
