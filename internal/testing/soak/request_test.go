package soak

import (
	"encoding/json"

	"robotlb/internal/testing/hetznersim"
)

// write is a request to Hetzner, with what it would change.
type write struct {
	hetznersim.Request
	body requestBody
	// balancer is the zero value for a create, a certificate, or a balancer that is gone.
	balancer hetznersim.Balancer
}

// requestBody has the fields of all kinds of write that the invariants look at.
type requestBody struct {
	requestedListener
	Services []requestedListener

	Name, Location  string
	Labels          map[string]string
	Type            string `json:"load_balancer_type"`
	Zone            string `json:"network_zone"`
	Network         int64
	PublicInterface *bool                `json:"public_interface"`
	PublicNet       struct{ IPv4 int64 } `json:"public_net"`
	Domains         []string             `json:"domain_names"`
}

type requestedListener struct {
	Port          int `json:"listen_port"`
	NodePort      int `json:"destination_port"`
	ProxyProtocol bool
	Check         requestedCheck `json:"health_check"`
	HTTP          struct{ Certificates []int64 }
}

type requestedCheck struct {
	Protocol hetznersim.Protocol
	Port     int
	HTTP     struct {
		Domain, Path, Response string
		StatusCodes            []string `json:"status_codes"`
		TLS                    bool
	}
}

func (l requestedListener) listener() hetznersim.Service {
	check := hetznersim.HealthCheck{Protocol: l.Check.Protocol, Port: l.Check.Port}
	if http := l.Check.HTTP; check.Protocol == hetznersim.HTTP {
		check.HTTP = &hetznersim.HealthCheckHTTP{Domain: http.Domain, Path: http.Path, Response: http.Response, StatusCodes: http.StatusCodes, TLS: http.TLS}
	}
	return hetznersim.Service{ListenPort: l.Port, DestinationPort: l.NodePort, ProxyProtocol: l.ProxyProtocol, HealthCheck: check}
}

func (w *world) decode(request hetznersim.Request) write {
	decoded := write{Request: request}
	decoded.balancer, _ = w.sim.Balancer(request.BalancerID)
	if request.Body != "" {
		w.must(json.Unmarshal([]byte(request.Body), &decoded.body))
	}
	return decoded
}

// listeners returns those that the write opens or changes.
func (r write) listeners() []requestedListener {
	if r.Op == hetznersim.OpAddService || r.Op == hetznersim.OpUpdateService {
		return []requestedListener{r.body.requestedListener}
	}
	return r.body.Services
}

func (r write) createsPublic() bool {
	return r.Op == hetznersim.OpCreateBalancer && (r.body.PublicInterface == nil || *r.body.PublicInterface)
}

// checkWrite checks what holds in every kind of history, and then what holds in this one.
func (w *world) checkWrite(request hetznersim.Request, idle bool) {
	decoded := w.decode(request)
	w.noteSuccessor(request.Op, request.BalancerID)
	w.checkExposure(decoded)
	w.checkNotPaused(decoded)
	w.checkWithinLimits(decoded)
	w.checkTakesTraffic(decoded)
	w.checkReplacement(decoded)
	if !w.checkForSquatter(decoded) && !w.closesPortLeftBehind(decoded) {
		w.invariants.checkRequest(request, idle)
	}
}
