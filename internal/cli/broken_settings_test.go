package cli

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
)

func TestPlanAndStatusAgreeWithTheOperatorOnABrokenSetting(t *testing.T) {
	w := newWorld(t)
	w.addService("invalid")
	w.addService("missing")
	w.operate()
	w.edit("invalid", fixtures.Annotations("lb-retries", "10"))
	w.edit("missing", fixtures.Annotations("lb-network", "nowhere"))
	w.addNode("robot-3", "10.1.0.3", "198.51.100.3")

	w.run("plan").expect(t, exitError, "198.51.100.3", "InvalidAnnotation", "NetworkNotFound")
	wantStates := func() {
		t.Helper()
		got := map[string]state{}
		for _, service := range w.status().Services {
			got[service.Name] = service.State
		}
		if diff := cmp.Diff(map[string]state{"invalid": state(notice.InvalidAnnotation), "missing": state(notice.NetworkNotFound)}, got); diff != "" {
			t.Errorf("states (-want +got):\n%s", diff)
		}
	}
	wantStates()
	planned, count := w.plan().steps()
	if diff := cmp.Diff(planned, w.operate()); diff != "" || count != 2 {
		t.Errorf("of %d steps (-planned +made):\n%s", count, diff)
	}
	wantStates()
}

func TestOfflinePlanFailsOnAWishForPrivacy(t *testing.T) {
	manifest := func(more string) string {
		return `{apiVersion: v1, kind: Service, spec: {type: LoadBalancer, ports: [{port: 5432}]},
  metadata: {name: db, annotations: {service.beta.kubernetes.io/aws-load-balancer-scheme: internal` + more + `}}}`
	}
	offline := func(more string) result {
		return execute(t.Context(), nil, "---\n"+manifest(more), "plan", "--offline", "-f", "-")
	}
	offline("").expect(t, exitError, "ExposureUnconfirmed", "aws-load-balancer-scheme")
	offline(`, robotlb/lb-public-interface: "true"`).expect(t, exitOK)
	offline(`, robotlb/lb-public-interface: "false", robotlb/lb-network: cluster`).expect(t, exitOK)
}
