package hetznersim

import "slices"

// HealthStatus is the outcome of a target's health checks.
type HealthStatus string

// The outcomes.
const (
	Healthy       HealthStatus = "healthy"
	Unhealthy     HealthStatus = "unhealthy"
	HealthUnknown HealthStatus = "unknown"
)

// Health is the state of a target for one service.
type Health struct {
	ListenPort int          `json:"listen_port"`
	Status     HealthStatus `json:"status"`
	// Detail is Hetzner's reason, such as layer4_no_connection.
	Detail         string `json:"detail,omitempty"`
	HTTPStatusCode int    `json:"http_status_code,omitempty"`
}

type healthRule struct {
	balancer int64
	target   Target
	health   Health
}

// SetHealth sets what the API reports for a target, which is otherwise healthy.
// A zero balancer ID or listen port means all; the latest call wins.
func (s *Sim) SetHealth(balancerID int64, target Target, health Health) {
	s.lock()
	defer s.unlock()
	s.health = append(s.health, healthRule{balancerID, target, health})
}

func (s *Sim) healthOf(b *Balancer, t Target, port int) Health {
	for _, rule := range slices.Backward(s.health) {
		onBalancer := rule.balancer == 0 || rule.balancer == b.ID
		onPort := rule.health.ListenPort == 0 || rule.health.ListenPort == port
		if onBalancer && onPort && rule.target.same(t) {
			rule.health.ListenPort = port
			return rule.health
		}
	}
	return Health{ListenPort: port, Status: Healthy}
}
