package balancer

// Parts is a bit set of the parts of a balancer. Each setting decides some.
type Parts uint64

// The parts of the balancer as a whole.
const (
	// PartCreation is what matters only when a balancer is created: its name, location and addresses.
	PartCreation Parts = 1 << iota
	PartType
	PartAlgorithm
	PartLabels
	// PartNetwork includes the subnet and the private address. PartSubnet is the subnet alone.
	PartNetwork
	PartSubnet
	// PartTargetAddresses is whether a balancer in a network reaches the nodes through it.
	PartTargetAddresses
	PartPublicInterface
	PartReverseDNS
	PartProtection
	PartTargets
	// PartStandby is whether nodes that get no new connections stay targets.
	PartStandby
	// PartPublished is which addresses, or which hostname, the Service's status shows.
	PartPublished
	PartIPMode

	// The parts of one listener follow.

	partScheme
	PartCertificates
	PartRedirect
	PartProxyProtocol
	PartSticky
	PartCookieName
	PartCookieLifetime
	PartIdleTimeout
	PartCheckInterval
	PartCheckTimeout
	PartCheckRetries
	// partCheckEndpoint is the health check's protocol and port.
	partCheckEndpoint
	PartCheckHost
	PartCheckPath
	PartCheckResponse
	PartCheckStatusCodes
	PartCheckTLS
)

// The sets of parts that have a name.
const (
	// NoPart is for a setting that permits something, or matters only when the Service goes.
	NoPart Parts = 0

	PartProtocol     = partScheme | PartCertificates | PartRedirect
	PartSessions     = PartSticky | PartCookieName | PartCookieLifetime | PartIdleTimeout
	PartCheckTiming  = PartCheckInterval | PartCheckTimeout | PartCheckRetries
	PartCheckHTTP    = PartCheckHost | PartCheckPath | PartCheckResponse | PartCheckStatusCodes | PartCheckTLS
	PartCheckRequest = partCheckEndpoint | PartCheckHTTP
	PartListener     = PartProtocol | PartProxyProtocol | PartSessions | PartCheckTiming | PartCheckRequest

	// SharedParts are those that all Services on a shared balancer have in common, but for the targets.
	SharedParts = PartCreation | PartType | PartAlgorithm | PartLabels | PartNetwork | PartTargetAddresses | PartPublicInterface | PartReverseDNS | PartProtection
)

// Has reports whether the set has any of the parts.
func (p Parts) Has(parts Parts) bool { return p&parts != 0 }
