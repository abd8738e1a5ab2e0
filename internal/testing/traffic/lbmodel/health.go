package lbmodel

import "robotlb/internal/testing/hetznersim"

// health is what the checks so far say about one target.
type health struct {
	// reported is what the API shows. It changes only with the status.
	reported hetznersim.Health
	// streak counts the latest checks in a row that disagree with the status.
	streak int
}

func unchecked() health { return health{reported: hetznersim.Health{Status: hetznersim.HealthUnknown}} }

// after returns the state after one more check. It takes the same number of checks in a row to turn
// unhealthy and to recover. A new target is healthy with the first check that it passes.
func (h health) after(result hetznersim.Health, retries int) health {
	switch {
	case result.Status == h.reported.Status:
		return health{reported: h.reported}
	case h.streak+1 >= retries, h.reported.Status == hetznersim.HealthUnknown && result.Status == hetznersim.Healthy:
		return health{reported: result}
	default:
		return health{reported: h.reported, streak: h.streak + 1}
	}
}

func (h health) takesTraffic(b Behaviour) bool {
	return h.reported.Status == hetznersim.Healthy || h.reported.Status == hetznersim.HealthUnknown && b.TrafficBeforeCheck
}
