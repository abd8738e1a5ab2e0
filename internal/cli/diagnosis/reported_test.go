package diagnosis

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
)

// reported hides the balancer, and leaves conditions with these reasons.
func reported(ready, health notice.Reason) edit {
	return func(in *Input) {
		in.Balancer, in.BalancerUnseen = nil, true
		for kind, reason := range map[string]notice.Reason{desired.ConditionType: ready, desired.HealthCondition: health} {
			if reason != "" {
				in.Service.Status.Conditions = append(in.Service.Status.Conditions, metav1.Condition{Type: kind, Reason: string(reason), Message: "As reported."})
			}
		}
	}
}

func TestFindingsFromWhatTheOperatorReported(t *testing.T) {
	ready, unpublished := notice.BalancerReady, service(func(s *corev1.Service) { s.Status.LoadBalancer.Ingress = nil })
	hideEndpoints := func(in *Input) { in.Topology.Slices, in.EndpointsUnseen = nil, true }
	for name, c := range map[string]struct {
		edits []edit
		want  []string
	}{
		"well":                       {[]edit{reported(ready, notice.TargetsHealthy)}, nil},
		"paused":                     {[]edit{reported(notice.Paused, notice.TargetsHealthy)}, nil},
		"no healthy target":          {[]edit{reported(ready, notice.NoHealthyTargets)}, []string{"broken check-failed"}},
		"that, for want of Pods":     {[]edit{reported(ready, notice.NoHealthyTargets), endpoints()}, []string{"broken no-endpoints"}},
		"that, with the Pods unseen": {[]edit{reported(ready, notice.NoHealthyTargets), hideEndpoints}, []string{"broken check-failed"}},
		"some unhealthy":             {[]edit{reported(ready, notice.SomeTargetsUnhealthy)}, []string{"degraded check-failed"}},
		"not checked yet":            {[]edit{reported(notice.Progressing, notice.HealthUnknown)}, []string{"note check-pending"}},
		"a port is not granted":      {[]edit{reported(notice.PortNotGranted, notice.TargetsHealthy)}, []string{"broken no-listener"}},
		"no balancer":                {[]edit{reported(notice.QuotaExceeded, ""), unpublished}, []string{"broken not-published"}},
		"an emptied status":          {[]edit{reported(ready, notice.TargetsHealthy), unpublished}, []string{"degraded not-published"}},
		"another controller's":       {[]edit{reported("", "")}, []string{"note not-reported"}},
		"nobody's":                   {[]edit{reported("", ""), unpublished}, []string{"broken not-reported"}},
		"UDP":                        {[]edit{reported(ready, notice.TargetsHealthy), service(fixtures.AddPort("dns", 53, corev1.ProtocolUDP))}, []string{"note no-listener"}},
	} {
		var got []string
		for _, f := range trace(c.edits...).Findings {
			got = append(got, string(f.Severity)+" "+string(f.Code))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
