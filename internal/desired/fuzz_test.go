package desired_test

import (
	"cmp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	netutils "k8s.io/utils/net"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/testing/hetznersim"
)

// FuzzService sets three annotations of the table to anything, on Services
// that make use of them. What is accepted, Hetzner and Kubernetes must accept too.
func FuzzService(f *testing.F) {
	values := []string{"true", "none", "5s", "http", "10.0.0.5", "10.0.0.0/24", "*.example.com,lb.example.com", "lb.example.com", "a=b,c.d/e=", "2xx,3*", "/a?b", "a in (b),!c"}
	for i, key := range annotation.Table {
		for j, value := range append(values, key.Default) {
			f.Add(uint8(j), uint8(i), value, uint8(i+j), "", uint8(i), "", "443")
		}
	}
	bases := []edit{
		annotated(),
		annotated("lb-protocol=https", "lb-certificates=a", "lb-sticky-sessions=true", "lb-check-protocol=http", "lb-network=net"),
		local(on("a")),
		addPort(80, 30080, ""),
	}
	f.Fuzz(func(t *testing.T, base, row1 uint8, value1 string, row2 uint8, value2 string, row3 uint8, value3, suffix string) {
		var edits []edit
		for i, change := range bases {
			if base>>i&1 == 1 {
				edits = append(edits, change)
			}
		}
		in := build(edits...)
		key := func(row uint8) string { return annotation.Table[int(row)%len(annotation.Table)].Name.Key() }
		in.service.Annotations[key(row3)+"."+suffix] = value3
		in.service.Annotations[key(row2)] = value2
		in.service.Annotations[key(row1)] = value1

		state := in.state()
		for _, n := range messages(state) {
			// Each wrong value gets up to an event's 1024 bytes.
			if len(n.Message) > 3*1024 || !utf8.ValidString(n.Message) || strings.ContainsFunc(n.Message, unicode.IsControl) || n.Reason == notice.UnexpectedError {
				t.Errorf("not one bounded line with a known reason: %+v", n)
			}
		}
		if in.state().Hash != state.Hash {
			t.Error("the hash is not repeatable")
		}
		if state.Err == nil {
			checkWithHetzner(t, state.Spec)
			checkStatus(t, state)
		}
	})
}

func checkWithHetzner(t *testing.T, spec desired.Spec) {
	sim := hetznersim.New(hetznersim.Options{})
	certificate, err := sim.AddCertificate(hetznersim.Certificate{Name: "any"})
	if err != nil {
		t.Fatal(err)
	}
	b := hetznersim.Balancer{
		Name:      cmp.Or(spec.RequestedName, "default"),
		Algorithm: hetznersim.Algorithm(spec.Algorithm),
		Labels:    owner.Marked(owner.Record{Owner: spec.Owner}, owner.Marks{Extra: spec.ExtraLabels}, nil),
	}
	for _, port := range spec.Ports {
		b.Services = append(b.Services, listener(port, certificate.ID))
	}
	stored, err := sim.AddBalancer(b)
	if err != nil {
		t.Fatal(err)
	}
	for _, sent := range b.Services {
		// The simulator takes a zero here for "left out", where the operator would send it.
		if got, _ := stored.Service(sent.ListenPort); got.HealthCheck.Port != sent.HealthCheck.Port || sent.HealthCheck.Timeout*sent.HealthCheck.Retries*sent.HealthCheck.Interval == 0 {
			t.Errorf("the check has a zero: %+v", sent.HealthCheck)
		}
	}
	for key := range spec.ExtraLabels {
		if strings.HasPrefix(key, balancer.LabelPrefix) {
			t.Errorf("an annotation writes the label %s", key)
		}
	}
	for _, name := range []string{spec.ReverseDNS.IPv4, spec.ReverseDNS.IPv6} {
		if name != "" && (len(content.IsDNS1123Subdomain(name)) > 0 || !strings.Contains(name, ".")) {
			t.Errorf("the reverse DNS name %q is no full host name", name)
		}
	}
}

func listener(port desired.Port, certificate int64) hetznersim.Service {
	check, http := port.Check, port.HTTP
	service := hetznersim.Service{
		Protocol: hetznersim.Protocol(port.Protocol), ListenPort: port.Port, DestinationPort: port.NodePort,
		HealthCheck: hetznersim.HealthCheck{Protocol: hetznersim.Protocol(check.Protocol), Port: check.Port, Interval: check.Interval, Timeout: check.Timeout, Retries: check.Retries},
	}
	if c := check.HTTP; check.Protocol == balancer.HTTP {
		service.HealthCheck.HTTP = &hetznersim.HealthCheckHTTP{Domain: c.Host, Path: c.Path, Response: c.Response, StatusCodes: c.StatusCodes, TLS: c.TLS}
	}
	if port.Protocol != balancer.TCP {
		service.HTTP = &hetznersim.ServiceHTTP{CookieName: http.CookieName, CookieLifetime: http.CookieLifetime, TimeoutIdle: http.IdleTimeout, RedirectHTTP: http.Redirect}
	}
	if len(port.Certificates)+len(port.Domains) > 0 {
		service.HTTP.Certificates = []int64{certificate}
	}
	return service
}

// checkStatus applies the API server's rules for status.loadBalancer.
func checkStatus(t *testing.T, state desired.State) {
	ingress, complete := state.Publishing.Ingress(withAddresses(true))
	if !complete || len(ingress) == 0 {
		t.Fatal("nothing is published")
	}
	for _, entry := range ingress {
		switch {
		case entry.Hostname != "":
			if len(content.IsDNS1123Subdomain(entry.Hostname)) > 0 || netutils.ParseIPSloppy(entry.Hostname) != nil || entry.IPMode != nil {
				t.Errorf("Kubernetes refuses %+v", entry)
			}
		case *entry.IPMode != corev1.LoadBalancerIPModeVIP && *entry.IPMode != corev1.LoadBalancerIPModeProxy:
			t.Errorf("Kubernetes refuses the mode %s", *entry.IPMode)
		case !state.Spec.Public && entry.IP != "10.0.0.2":
			t.Errorf("a private-only Service publishes %s", entry.IP)
		}
	}
}
