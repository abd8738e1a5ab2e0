package balancer

// Kept lists, by cause, the parts that keep the values that the balancer has, whatever values are
// asked for. Keeping works alike for all causes. They differ in what happens where there is no value to keep.
type Kept struct {
	// Invalid parts have a setting that is broken, cannot be resolved or is denied, or cannot change while another
	// part is kept. A balancer that is not live is left alone, and a port that is not open stays closed.
	Invalid Parts
	// Unset parts have no setting, and HCCM would not touch them. A new balancer or listener gets the default.
	Unset Parts
	// Shared parts are not for this member of a shared balancer to change, or not for it alone.
	Shared Parts
}

// All returns the parts that are kept for any cause.
func (k Kept) All() Parts { return k.Invalid | k.Unset | k.Shared }

// Keep sets a wanted value to the current one if its part is among the kept ones.
func Keep[T any](kept, part Parts, wanted *T, current T) {
	if kept.Has(part) {
		*wanted = current
	}
}

// Keeping returns the listener with some parts as the current one has them.
func (l Listener) Keeping(parts Parts, current Listener) Listener {
	if parts.Has(partScheme) {
		// Session values belong to the protocol.
		l.Protocol, parts = current.Protocol, parts|PartSessions
	}
	Keep(parts, PartProxyProtocol, &l.ProxyProtocol, current.ProxyProtocol)

	http, now := &l.HTTP, current.HTTP
	Keep(parts, PartCertificates, &http.Certificates, now.Certificates)
	Keep(parts, PartRedirect, &http.Redirect, now.Redirect)
	Keep(parts, PartSticky, &http.Sticky, now.Sticky)
	Keep(parts, PartCookieName, &http.CookieName, now.CookieName)
	Keep(parts, PartCookieLifetime, &http.CookieLifetime, now.CookieLifetime)
	Keep(parts, PartIdleTimeout, &http.IdleTimeout, now.IdleTimeout)

	if current.Check.Port == current.NodePort {
		// A check of the nodePort moves with it.
		current.Check.Port = l.NodePort
	}
	l.Check = l.Check.keeping(parts, current.Check)
	return l
}

func (c HealthCheck) keeping(parts Parts, now HealthCheck) HealthCheck {
	Keep(parts, PartCheckInterval, &c.Interval, now.Interval)
	Keep(parts, PartCheckTimeout, &c.Timeout, now.Timeout)
	Keep(parts, PartCheckRetries, &c.Retries, now.Retries)
	Keep(parts, partCheckEndpoint, &c.Protocol, now.Protocol)
	Keep(parts, partCheckEndpoint, &c.Port, now.Port)
	Keep(parts, PartCheckHost, &c.HTTP.Host, now.HTTP.Host)
	Keep(parts, PartCheckPath, &c.HTTP.Path, now.HTTP.Path)
	Keep(parts, PartCheckResponse, &c.HTTP.Response, now.HTTP.Response)
	Keep(parts, PartCheckStatusCodes, &c.HTTP.StatusCodes, now.HTTP.StatusCodes)
	Keep(parts, PartCheckTLS, &c.HTTP.TLS, now.HTTP.TLS)
	return c
}
