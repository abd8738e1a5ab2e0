package plan_test

import (
	"testing"

	"robotlb/internal/balancer"
	"robotlb/internal/plan"
)

func TestKeysDoNotDependOnDisplayText(t *testing.T) {
	web, renamed := &balancer.Balancer{ID: 7, Name: "web"}, &balancer.Balancer{ID: 7, Name: "shop"}
	certificate := func(id int64) balancer.Certificate {
		return balancer.Certificate{ID: id, Domains: []string{"example.com"}}
	}
	for name, c := range map[string]struct {
		a, b plan.Step
		same bool
	}{
		"a delete before and after a rename": {plan.Delete{Balancer: web}, plan.Delete{Balancer: renamed}, true},
		"an adoption before and after a rename": {
			plan.SetLabels{Balancer: web, Purpose: plan.ToAdopt}, plan.SetLabels{Balancer: renamed, Purpose: plan.ToAdopt}, true,
		},
		"two updates of one port": {
			plan.UpdateListener{To: balancer.Listener{Port: 80, NodePort: 30080}}, plan.UpdateListener{To: balancer.Listener{Port: 80, NodePort: 31080}}, true,
		},
		"updates of two ports":                         {plan.UpdateListener{To: balancer.Listener{Port: 80}}, plan.UpdateListener{To: balancer.Listener{Port: 443}}, false},
		"the first and the last label write of a plan": {plan.SetLabels{Balancer: web}, plan.SetLabels{Balancer: web, Final: true}, false},
		"retries of two certificates for the same domains": {
			plan.RetryCertificate{Certificate: certificate(1)}, plan.RetryCertificate{Certificate: certificate(2)}, false,
		},
		"adding and removing one target": {plan.AddTarget{Target: balancer.Target{Server: 1}}, plan.RemoveTarget{Target: balancer.Target{Server: 1}}, false},
	} {
		if same := plan.KeyOf(c.a) == plan.KeyOf(c.b); same != c.same {
			t.Errorf("%s: same key is %t, want %t", name, same, c.same)
		}
	}
}
