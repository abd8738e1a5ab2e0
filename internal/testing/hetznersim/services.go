package hetznersim

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
)

const (
	httpPort  = 80
	httpsPort = 443
)

// serviceRequest is a new service or a change to one: what it omits takes the
// default or stays.
type serviceRequest struct {
	Protocol        *Protocol           `json:"protocol"`
	ListenPort      *int                `json:"listen_port"`
	DestinationPort *int                `json:"destination_port"`
	ProxyProtocol   *bool               `json:"proxyprotocol"`
	HTTP            json.RawMessage     `json:"http"`
	HealthCheck     *healthCheckRequest `json:"health_check"`
}

type healthCheckRequest struct {
	Protocol *Protocol       `json:"protocol"`
	Port     *int            `json:"port"`
	Interval *int            `json:"interval"`
	Timeout  *int            `json:"timeout"`
	Retries  *int            `json:"retries"`
	HTTP     json.RawMessage `json:"http"`
}

// withDefaults fills in what a service leaves at zero.
func (svc Service) withDefaults() Service {
	svc.Protocol = cmp.Or(svc.Protocol, TCP)
	checkProtocol := TCP
	if svc.Protocol != TCP {
		checkProtocol = HTTP
		svc.ListenPort = cmp.Or(svc.ListenPort, map[Protocol]int{HTTP: httpPort, HTTPS: httpsPort}[svc.Protocol])
		svc.DestinationPort = cmp.Or(svc.DestinationPort, httpPort)
		svc.HTTP = svc.HTTP.withDefaults()
	}
	check := &svc.HealthCheck
	check.Protocol = cmp.Or(check.Protocol, checkProtocol)
	check.Port = cmp.Or(check.Port, svc.DestinationPort)
	check.Interval = cmp.Or(check.Interval, 15)
	check.Timeout = cmp.Or(check.Timeout, 10)
	check.Retries = cmp.Or(check.Retries, 3)
	if check.Protocol == HTTP {
		check.HTTP = check.HTTP.withDefaults()
	}
	return svc
}

func (given *ServiceHTTP) withDefaults() *ServiceHTTP {
	var settings ServiceHTTP
	assign(&settings, given)
	settings.CookieName = cmp.Or(settings.CookieName, "HCLBSTICKY")
	settings.CookieLifetime = cmp.Or(settings.CookieLifetime, 300)
	settings.TimeoutIdle = cmp.Or(settings.TimeoutIdle, 50)
	settings.Certificates = append([]int64{}, settings.Certificates...)
	return &settings
}

func (given *HealthCheckHTTP) withDefaults() *HealthCheckHTTP {
	var check HealthCheckHTTP
	assign(&check, given)
	check.Path = cmp.Or(check.Path, "/")
	if len(check.StatusCodes) == 0 {
		check.StatusCodes = defaultStatusCodes()
	}
	return &check
}

func defaultStatusCodes() []string { return []string{"2??", "3??"} }

func (req serviceRequest) applyTo(svc *Service) *apiError {
	assign(&svc.Protocol, req.Protocol)
	assign(&svc.ListenPort, req.ListenPort)
	assign(&svc.DestinationPort, req.DestinationPort)
	assign(&svc.ProxyProtocol, req.ProxyProtocol)
	// Settings that the new protocol does not support are dropped with the old protocol. It is an
	// error only if the request sets them.
	switch svc.Protocol {
	case TCP:
		svc.HTTP = nil
	case HTTP:
		svc.HTTP = svc.HTTP.withDefaults()
		svc.HTTP.Certificates, svc.HTTP.RedirectHTTP = []int64{}, false
	default:
		svc.HTTP = svc.HTTP.withDefaults()
	}
	if err := overlay("http", req.HTTP, &svc.HTTP); err != nil {
		return err
	}
	if req.HealthCheck == nil {
		return nil
	}
	return req.HealthCheck.applyTo(&svc.HealthCheck)
}

func (req healthCheckRequest) applyTo(check *HealthCheck) *apiError {
	assign(&check.Protocol, req.Protocol)
	assign(&check.Port, req.Port)
	assign(&check.Interval, req.Interval)
	assign(&check.Timeout, req.Timeout)
	assign(&check.Retries, req.Retries)
	if check.Protocol == TCP {
		check.HTTP = nil
	} else {
		check.HTTP = check.HTTP.withDefaults()
	}
	if err := overlay("health_check.http", req.HTTP, &check.HTTP); err != nil || check.HTTP == nil {
		return err
	}
	if len(check.HTTP.StatusCodes) == 0 {
		check.HTTP.StatusCodes = defaultStatusCodes()
	}
	var given struct {
		Domain json.RawMessage `json:"domain"`
	}
	if json.Unmarshal(req.HTTP, &given) == nil && string(given.Domain) == "null" {
		check.HTTP.Domain = ""
	}
	return nil
}

// overlay sets the fields that a JSON object gives, and leaves the others.
func overlay[T any](field string, given json.RawMessage, settings **T) *apiError {
	if len(given) == 0 || string(given) == "null" {
		return nil
	}
	if err := json.Unmarshal(given, settings); err != nil {
		return invalid(field, "has a value of the wrong type")
	}
	return nil
}

func (s *Sim) addService(b *Balancer, req serviceRequest) *apiError {
	if req.Protocol == nil {
		return invalid("protocol", "is required")
	}
	svc := Service{Protocol: *req.Protocol}
	assign(&svc.DestinationPort, req.DestinationPort)
	svc = svc.withDefaults()
	if err := req.applyTo(&svc); err != nil {
		return err
	}
	if err := cmp.Or(s.checkService(svc), s.checkCertificates(svc, b)); err != nil {
		return err
	}
	b.Services = append(b.Services, svc)
	return cmp.Or(s.checkPorts(b), s.checkLimits(b))
}

func (s *Sim) updateService(b *Balancer, req serviceRequest) *apiError {
	i, err := findService(b, req)
	if err != nil {
		return err
	}
	svc := b.Services[i].clone()
	if err := req.applyTo(&svc); err != nil {
		return err
	}
	if err := cmp.Or(s.checkService(svc), s.checkCertificates(svc, b)); err != nil {
		return err
	}
	b.Services[i] = svc
	if err := s.checkPorts(b); err != nil {
		err.status = http.StatusUnprocessableEntity
		return err
	}
	return s.checkLimits(b)
}

func (*Sim) deleteService(b *Balancer, req serviceRequest) *apiError {
	i, err := findService(b, req)
	if err == nil {
		b.Services = slices.Delete(b.Services, i, i+1)
	}
	return err
}

func findService(b *Balancer, req serviceRequest) (int, *apiError) {
	if req.ListenPort == nil {
		return 0, invalid("listen_port", "is required")
	}
	i := b.serviceIndex(*req.ListenPort)
	if i < 0 {
		return 0, refuse(CodeNotFound, "no service listens on port %d", *req.ListenPort)
	}
	return i, nil
}
