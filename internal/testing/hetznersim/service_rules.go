package hetznersim

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

var statusCodePattern = regexp.MustCompile(`^([0-9?]{3}|[0-9?]{0,2}\*[0-9?]{0,2})$`)

func (s *Sim) checkService(svc Service) *apiError {
	if !slices.Contains([]Protocol{TCP, HTTP, HTTPS}, svc.Protocol) {
		return invalid("protocol", "must be tcp, http or https")
	}
	return cmp.Or(
		inRange("listen_port", svc.ListenPort, 1, math.MaxUint16),
		inRange("destination_port", svc.DestinationPort, 1, math.MaxUint16),
		checkServiceHTTP(svc.Protocol, svc.HTTP),
		s.checkHealthCheck(svc.HealthCheck),
	)
}

func checkServiceHTTP(protocol Protocol, settings *ServiceHTTP) *apiError {
	switch {
	case settings == nil:
		return nil
	case protocol == TCP:
		return invalid("http", "is not allowed for protocol tcp")
	case protocol == HTTP && len(settings.Certificates) > 0:
		return invalid("http.certificates", "need protocol https")
	case protocol == HTTP && settings.RedirectHTTP:
		return invalid("http.redirect_http", "needs protocol https")
	case protocol == HTTPS && len(settings.Certificates) == 0:
		return invalid("http.certificates", "are required for protocol https")
	}
	return cmp.Or(
		lengthInRange("http.cookie_name", settings.CookieName, 1, 100),
		inRange("http.cookie_lifetime", settings.CookieLifetime, 30, 86400),
		inRange("http.timeout_idle", settings.TimeoutIdle, 30, 300),
	)
}

func (s *Sim) checkHealthCheck(check HealthCheck) *apiError {
	err := cmp.Or(
		inRange("health_check.port", check.Port, 1, math.MaxUint16),
		inRange("health_check.interval", check.Interval, 3, 60),
		inRange("health_check.timeout", check.Timeout, 1, 60),
		// The live API leaks this internal field name in its error.
		inRange("health_check.healthCheckRetries", check.Retries, 1, 5),
	)
	switch {
	case err != nil:
		return err
	case check.Protocol != TCP && check.Protocol != HTTP:
		return invalid("health_check.protocol", "must be tcp or http")
	case check.Timeout > check.Interval && !s.switches.TimeoutAboveIntervalAccepted:
		return invalid("health_check.timeout", "must not exceed the interval")
	case check.HTTP == nil:
		return nil
	case check.Protocol == TCP:
		return invalid("health_check.http", "is not allowed for protocol tcp")
	default:
		return checkHealthCheckHTTP(check.HTTP)
	}
}

func checkHealthCheckHTTP(check *HealthCheckHTTP) *apiError {
	switch {
	case strings.ContainsAny(check.Domain, ` %\`):
		return invalid("health_check.http.domain", "must have no space, percent sign or backslash")
	case strings.Contains(check.Path, " "):
		return invalid("health_check.http.path", "must have no space")
	case len(check.StatusCodes) > 20:
		return invalid("health_check.http.status_codes", "must be at most 20")
	case slices.ContainsFunc(check.StatusCodes, func(code string) bool { return !statusCodePattern.MatchString(code) }):
		return invalid("health_check.http.status_codes", "must be status codes, with ? and * as wildcards")
	}
	return cmp.Or(
		lengthInRange("health_check.http.domain", check.Domain, 0, 128),
		lengthInRange("health_check.http.path", check.Path, 1, 256),
		lengthInRange("health_check.http.response", check.Response, 0, 256),
	)
}

func lengthInRange(field, text string, shortest, longest int) *apiError {
	if n := utf8.RuneCountInString(text); n < shortest || n > longest {
		return invalid(field, "must be %d to %d characters long", shortest, longest)
	}
	return nil
}

// checkCertificates validates the certificates that a service adds to a balancer.
func (s *Sim) checkCertificates(svc Service, b *Balancer) *apiError {
	if svc.HTTP == nil {
		return nil
	}
	for _, id := range svc.HTTP.Certificates {
		cert := s.certificates[id]
		if cert == nil {
			return invalid("http.certificates", "certificate %d not found", id)
		}
		if s.switches.PendingCertificateRefused && !cert.issued() && !slices.Contains(b.certificates(), id) {
			return invalid("http.certificates", "certificate %d is not issued", id)
		}
	}
	return nil
}

func (s *Sim) checkPorts(b *Balancer) *apiError {
	var ports []int
	for _, svc := range b.Services {
		claimed := []int{svc.ListenPort}
		if svc.HTTP != nil && svc.HTTP.RedirectHTTP && !s.switches.RedirectSharesPort80 {
			claimed = append(claimed, httpPort)
		}
		for _, port := range claimed {
			if slices.Contains(ports, port) {
				return refuse(CodeSourcePortAlreadyUsed, "source port %d is already used", port)
			}
			ports = append(ports, port)
		}
	}
	return nil
}
