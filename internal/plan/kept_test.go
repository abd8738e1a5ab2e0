package plan_test

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/testing/hetznersim"
)

// keptField is a field of a listener that HCCM leaves as it is while its key is unset.
type keptField struct {
	theirs string
	// setBy are the other annotations that decide it.
	setBy []string
	// in returns a pointer to the field, or nil if the listener does not have it.
	in func(*hetznersim.Service) any
}

func ofHTTP(field func(*hetznersim.ServiceHTTP) any) func(*hetznersim.Service) any {
	return func(l *hetznersim.Service) any {
		if l.HTTP == nil {
			return nil
		}
		return field(l.HTTP)
	}
}

func ofHTTPS(field func(*hetznersim.ServiceHTTP) any) func(*hetznersim.Service) any {
	return func(l *hetznersim.Service) any {
		if l.Protocol != hetznersim.HTTPS {
			return nil
		}
		return field(l.HTTP)
	}
}

// isChosen recognises the checks that robotlb makes up.
func isChosen(check hetznersim.HealthCheck) bool {
	return check.Port == healthCheckNodePort || check.Port == kubeProxyPort && check.HTTP != nil && check.HTTP.Path == "/healthz" && slices.Equal(check.HTTP.StatusCodes, []string{"200"})
}

func ofCheck(field func(*hetznersim.HealthCheckHTTP) any) func(*hetznersim.Service) any {
	return func(l *hetznersim.Service) any {
		if l.HealthCheck.HTTP == nil || isChosen(l.HealthCheck) {
			return nil
		}
		return field(l.HealthCheck.HTTP)
	}
}

var keptFields = []keptField{
	{"uses-proxyprotocol", []string{"lb-proxy-mode"}, func(l *hetznersim.Service) any { return &l.ProxyProtocol }},
	{"http-sticky-sessions", []string{"lb-sticky-sessions"}, ofHTTP(func(h *hetznersim.ServiceHTTP) any { return &h.StickySessions })},
	{"http-cookie-name", []string{"lb-cookie-name"}, ofHTTP(func(h *hetznersim.ServiceHTTP) any { return &h.CookieName })},
	{"http-cookie-lifetime", []string{"lb-cookie-lifetime"}, ofHTTP(func(h *hetznersim.ServiceHTTP) any { return &h.CookieLifetime })},
	{"http-timeout-idle", []string{"lb-idle-timeout"}, ofHTTP(func(h *hetznersim.ServiceHTTP) any { return &h.TimeoutIdle })},
	{"http-redirect-http", []string{"lb-redirect-http"}, ofHTTPS(func(h *hetznersim.ServiceHTTP) any { return &h.RedirectHTTP })},
	{"http-certificates", []string{"lb-certificates", "lb-certificate-domains"}, ofHTTPS(func(h *hetznersim.ServiceHTTP) any { return &h.Certificates })},
	{"health-check-interval", []string{"lb-check-interval", "graceful"}, func(l *hetznersim.Service) any { return &l.HealthCheck.Interval }},
	{"health-check-timeout", []string{"lb-timeout", "graceful"}, func(l *hetznersim.Service) any { return &l.HealthCheck.Timeout }},
	{"health-check-retries", []string{"lb-retries", "graceful"}, func(l *hetznersim.Service) any { return &l.HealthCheck.Retries }},
	{"health-check-http-domain", []string{"lb-check-host"}, ofCheck(func(c *hetznersim.HealthCheckHTTP) any { return &c.Domain })},
	{"health-check-http-path", []string{"lb-check-path"}, ofCheck(func(c *hetznersim.HealthCheckHTTP) any { return &c.Path })},
	{"health-check-http-validate-certificate", []string{"lb-check-tls"}, ofCheck(func(c *hetznersim.HealthCheckHTTP) any { return &c.TLS })},
	{"http-status-codes", []string{"lb-check-status-codes"}, ofCheck(func(c *hetznersim.HealthCheckHTTP) any { return &c.StatusCodes })},
	{"the expected response", []string{"lb-check-response"}, ofCheck(func(c *hetznersim.HealthCheckHTTP) any { return &c.Response })},
}

// leavesUnset reports whether a Service that is served as HCCM would has neither HCCM's key nor any of robotlb's.
func (w *world) leavesUnset(theirs string, ours ...string) bool {
	m := hccmModel{service: w.service, variables: w.variables}
	if !w.asHCCM || m.get(theirs) != "" || theirs == "http-certificates" && m.get("certificate-type") == "managed" {
		return false
	}
	return !slices.ContainsFunc(ours, func(name string) bool {
		value := w.service.Annotations["robotlb/"+name]
		return value != "" && (name != "graceful" || value != "false")
	})
}

func (w *world) keeps(field keptField, port int) bool {
	ours := slices.Clone(field.setBy)
	for _, name := range field.setBy {
		ours = append(ours, fmt.Sprint(name, ".", port))
	}
	return w.leavesUnset(field.theirs, ours...)
}

func (w *world) changedKeptField(before, after hetznersim.Balancer) string {
	switch {
	case before.Type != after.Type && w.leavesUnset("type", "balancer-type"):
		return "changed the type, which nothing sets"
	case before.Algorithm != after.Algorithm && w.leavesUnset("algorithm-type", "lb-algorithm"):
		return "changed the algorithm, which nothing sets"
	case before.PrivateOnly != after.PrivateOnly && w.leavesUnset("disable-public-network", "lb-public-interface"):
		return "changed the public interface, which nothing sets"
	case before.PrivateOnly != after.PrivateOnly:
	case before.IPv4.DNSPtr != after.IPv4.DNSPtr && w.leavesUnset("ipv4-rdns", "lb-reverse-dns", "lb-reverse-dns-ipv4"),
		before.IPv6.DNSPtr != after.IPv6.DNSPtr && w.leavesUnset("ipv6-rdns", "lb-reverse-dns", "lb-reverse-dns-ipv6"):
		return "changed a reverse DNS name that nothing sets"
	}
	return w.changedKeptListener(before, after)
}

func (w *world) changedKeptListener(before, after hetznersim.Balancer) string {
	for _, old := range before.Services {
		now, open := after.Service(old.ListenPort)
		if !open || reflect.DeepEqual(old, now) {
			continue
		}
		// A timeout is cut to an interval that is shorter.
		old.HealthCheck.Timeout = min(old.HealthCheck.Timeout, now.HealthCheck.Interval)
		for _, field := range keptFields {
			was, is := field.in(&old), field.in(&now)
			if was == nil || is == nil || !w.keeps(field, old.ListenPort) {
				continue
			}
			if diff := listenerDiff(was, is); diff != "" {
				return fmt.Sprintf("changed listener %d in what %s would set:\n%s", old.ListenPort, field.theirs, diff)
			}
			w.reached("kept: " + field.theirs)
		}
	}
	return ""
}

// withKeptFields takes the fields that nothing sets from the listener as it is. The invariants see to it that they never changed.
func (w *world) withKeptFields(want, actual hetznersim.Service) hetznersim.Service {
	for _, field := range keptFields {
		if to, from := field.in(&want), field.in(&actual); to != nil && from != nil && w.keeps(field, want.ListenPort) {
			reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem())
		}
	}
	return want
}

// keepUnset is withKeptFields for the balancer as a whole.
func (o *outcome) keepUnset() {
	if o.now.ID != 0 && o.leavesUnset("type", "balancer-type") {
		o.spec.Type = o.now.Type
	}
	if o.now.ID != 0 && o.leavesUnset("algorithm-type", "lb-algorithm") {
		o.spec.Algorithm = balancer.Algorithm(o.now.Algorithm)
	}
	o.spec = o.withoutKeptSubnet(o.spec, o.now)
}

// withoutKeptSubnet drops HCCM's subnet, which never moves a balancer that is in the network.
func (w *world) withoutKeptSubnet(spec desired.Spec, b hetznersim.Balancer) desired.Spec {
	if w.asHCCM && w.service.Annotations["robotlb/lb-subnet"] == "" && b.Network == (outcome{spec: spec}).networkAsked() {
		spec.Subnet = netip.Prefix{}
	}
	return spec
}

// lacksKeptCertificate reports whether an HTTPS port names no certificate, and has none to keep.
func (o outcome) lacksKeptCertificate() bool {
	return o.asHCCM && slices.ContainsFunc(o.spec.Ports, func(port desired.Port) bool {
		listener, _ := o.now.Service(port.Port)
		return port.Protocol == balancer.HTTPS && len(port.Certificates)+len(port.Domains) == 0 && listener.Protocol != hetznersim.HTTPS
	})
}
