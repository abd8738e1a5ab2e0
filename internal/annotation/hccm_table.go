package annotation

import "robotlb/internal/balancer"

// The prefixes of the annotations and the variables of hcloud-cloud-controller-manager (HCCM).
const (
	HCCMPrefix         = "load-balancer.hetzner.cloud/"
	HCCMVariablePrefix = "HCLOUD_LOAD_BALANCERS_"
	// HCCMNetworkVariable has no annotation: HCCM attaches every balancer to this network.
	HCCMNetworkVariable = "HCLOUD_NETWORK"
)

// Equivalent maps one annotation of HCCM to ours.
type Equivalent struct {
	// Theirs is the key without its prefix.
	Theirs string
	// Ours is the annotation that wins over it. It is empty where robotlb has none.
	Ours Name
	// Variable, without its prefix, sets HCCM's cluster-wide default. It may be empty.
	Variable string
	// Default is what applies if neither is set, in HCCM's spelling.
	Default string
	// Kept is the part that a live balancer keeps if neither is set.
	Kept balancer.Parts
	// Note says how ours differs, for a user who rewrites the annotation.
	Note string

	// translate turns a value into our spelling, or into "" if it says nothing. It is nil for a key
	// that HCCM never reads, or that only has a meaning together with others.
	translate translation
	// customCheck says that setting the key makes the health check speak the listener's protocol.
	customCheck bool
}

// The keys that other code refers to.
const (
	hccmLocation        = "location"
	hccmZone            = "network-zone"
	hccmPrimaryIPv4     = "public-net-ipv4"
	hccmPrimaryIPv6     = "public-net-ipv6"
	hccmProtocol        = "protocol"
	hccmCertificates    = "http-certificates"
	hccmCertificateType = "certificate-type"
	hccmDomains         = "http-managed-certificate-domains"
	hccmCertificateName = "http-managed-certificate-name"
	hccmStaging         = "http-managed-certificate-acme-staging"
)

const primaryIPNote = "One list names both families, and ROBOTLB_PRIMARY_IP_SELECTOR must match them."

// Equivalents drives the translation of HCCM's annotations and variables, the warnings about those
// that are not read, and the manual's table.
var Equivalents = []Equivalent{
	{Theirs: "name", Ours: BalancerName, translate: asWritten, Note: "It names a new balancer, and does not adopt an existing one."},
	{Theirs: "type", Ours: BalancerType, Variable: "TYPE", Default: "lb11", Kept: balancer.PartType, translate: asWritten},
	{Theirs: hccmLocation, Ours: Location, Variable: "LOCATION", translate: asWritten},
	{Theirs: hccmZone, Ours: NetworkZone, Variable: "NETWORK_ZONE", translate: asWritten},
	{
		Theirs: "algorithm-type", Ours: Algorithm, Variable: "ALGORITHM_TYPE", Default: "round_robin", Kept: balancer.PartAlgorithm,
		translate: oneOf("round_robin", "least_connections"),
	},
	{Theirs: "node-selector", Ours: NodeSelector, translate: asWritten},
	{Theirs: "hostname", Ours: Hostname, translate: asWritten},
	{Theirs: "ipv4-rdns", Ours: ReverseDNSIPv4, translate: asWritten},
	{Theirs: "ipv6-rdns", Ours: ReverseDNSIPv6, translate: asWritten},
	{
		Theirs: "ipv6-disabled", Ours: PublishIPv6, Variable: "DISABLE_IPV6", Default: "false", translate: negated,
		Note: "Its meaning is the opposite, and IPv6 is not published by default.",
	},
	{
		Theirs: "disable-public-network", Ours: PublicInterface, Variable: "DISABLE_PUBLIC_NETWORK", Default: "false", Kept: balancer.PartPublicInterface,
		translate: negated, Note: "Its meaning is the opposite.",
	},
	{
		Theirs: "disable-private-ingress", Ours: PublishPrivateIP, Variable: "DISABLE_PRIVATE_INGRESS", Default: "false", translate: negated,
		Note: "Its meaning is the opposite, and the private address is not published by default.",
	},
	{
		Theirs: "use-private-ip", Ours: PrivateTargets, Variable: "USE_PRIVATE_IP", Default: "false", translate: strictBool,
		Note: "It is on by default, and needs robotlb/lb-network.",
	},
	{Theirs: "private-ipv4", Ours: PrivateIP, translate: asWritten},
	{Theirs: "private-subnet-ip-range", Ours: Subnet, Variable: "PRIVATE_SUBNET_IP_RANGE", translate: asWritten},
	{Theirs: hccmPrimaryIPv4, Ours: PrimaryIP, translate: wholeNumber, Note: primaryIPNote},
	{Theirs: hccmPrimaryIPv6, Ours: PrimaryIP, translate: wholeNumber, Note: primaryIPNote},

	{Theirs: hccmProtocol, Ours: Protocol, Default: "tcp", translate: oneOf("tcp", "http", "https")},
	{Theirs: "uses-proxyprotocol", Ours: ProxyMode, Variable: "USES_PROXYPROTOCOL", Default: "false", Kept: balancer.PartProxyProtocol, translate: strictBool},
	{Theirs: hccmCertificates, Ours: Certificates, Kept: balancer.PartCertificates, translate: asWritten},
	{Theirs: hccmCertificateType, Ours: CertificateDomains, Note: "A managed certificate is ordered whenever domains are listed."},
	{Theirs: hccmDomains, Ours: CertificateDomains, translate: asWritten},
	{Theirs: hccmCertificateName, Note: "robotlb names its certificates itself."},
	{Theirs: hccmStaging, Note: "robotlb orders only real certificates."},
	{Theirs: "http-redirect-http", Ours: RedirectHTTP, Default: "false", Kept: balancer.PartRedirect, translate: strictBool},
	{Theirs: "http-sticky-sessions", Ours: StickySessions, Default: "false", Kept: balancer.PartSticky, translate: strictBool},
	{Theirs: "http-cookie-name", Ours: CookieName, Default: "HCLBSTICKY", Kept: balancer.PartCookieName, translate: asWritten},
	{Theirs: "http-cookie-lifetime", Ours: CookieLifetime, Default: "300s", Kept: balancer.PartCookieLifetime, translate: duration},
	{Theirs: "http-timeout-idle", Ours: IdleTimeout, Default: "50s", Kept: balancer.PartIdleTimeout, translate: duration},

	{Theirs: "health-check-protocol", Ours: CheckProtocol, translate: oneOf("tcp", "http", "https"), customCheck: true},
	{Theirs: "health-check-port", Ours: CheckPort, translate: wholeNumber, customCheck: true},
	{
		Theirs: "health-check-interval", Ours: CheckInterval, Variable: "HEALTH_CHECK_INTERVAL", Default: "15s", Kept: balancer.PartCheckInterval,
		translate: duration, customCheck: true,
	},
	{
		Theirs: "health-check-timeout", Ours: CheckTimeout, Variable: "HEALTH_CHECK_TIMEOUT", Default: "10s", Kept: balancer.PartCheckTimeout,
		translate: duration, customCheck: true,
	},
	{
		Theirs: "health-check-retries", Ours: CheckRetries, Variable: "HEALTH_CHECK_RETRIES", Default: "3", Kept: balancer.PartCheckRetries,
		translate: wholeNumber, customCheck: true,
	},
	{Theirs: "health-check-http-domain", Ours: CheckHost, Kept: balancer.PartCheckHost, translate: asWritten},
	{Theirs: "health-check-http-path", Ours: CheckPath, Default: "/", Kept: balancer.PartCheckPath, translate: asWritten},
	{Theirs: "health-check-http-validate-certificate", Ours: CheckTLS, Default: "false", Kept: balancer.PartCheckTLS, translate: strictBool},
	{Theirs: "http-status-codes", Ours: CheckStatusCodes, Default: "2??,3??", Kept: balancer.PartCheckStatusCodes, translate: asWritten},

	{Theirs: "id", Note: "robotlb status shows the balancer."},
	{Theirs: "ipv4", Note: "The address is in the Service's status."},
	{Theirs: "ipv6", Note: "The address is in the Service's status."},
}
