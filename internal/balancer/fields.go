package balancer

// Fields is a bit set of the settings that HCCM leaves as they are unless it is given a value. A
// spec's value for a kept field applies only to a new balancer or a new listener.
type Fields uint32

// The fields of the balancer as a whole.
const (
	FieldType Fields = 1 << iota
	FieldAlgorithm
	FieldPublicInterface
	FieldSubnet

	// The fields of one listener follow.

	FieldProxyProtocol
	FieldCertificates
	FieldRedirect
	FieldSticky
	FieldCookieName
	FieldCookieLifetime
	FieldIdleTimeout
	FieldCheckInterval
	FieldCheckTimeout
	FieldCheckRetries
	FieldCheckHost
	FieldCheckPath
	FieldCheckResponse
	FieldCheckStatusCodes
	FieldCheckTLS

	CheckTimingFields  = FieldCheckInterval | FieldCheckTimeout | FieldCheckRetries
	CheckRequestFields = FieldCheckHost | FieldCheckPath | FieldCheckResponse | FieldCheckStatusCodes | FieldCheckTLS
)

// Has reports whether the set has any of the fields.
func (f Fields) Has(fields Fields) bool { return f&fields != 0 }
