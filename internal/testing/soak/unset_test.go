package soak

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
)

// A Service loses its healthCheckNodePort with the policy Local, so only the old check shows that it was meant
// for kube-proxy. Few random histories make both edits at once, so this case is written out.
func TestRequestForKubeProxyIsNotKeptForTheApplication(t *testing.T) {
	k := allKeys[0]
	w := newWorld(t.Context(), 0, newMemory(), true)
	w.keys, w.hccmKeys, w.setup.replacesHCCM = []key{k}, []key{k}, true
	w.chooseSetup()
	w.openProject(0)
	w.placePod(k, w.addMachine(false))
	s := fixtures.Service(k.Namespace, k.Name, fixtures.Annotations("graceful", "true"))
	s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	annotateForHCCM(s, "protocol", "http")
	annotateForHCCM(s, "health-check-retries", "2")
	w.submit(s)
	w.start()
	w.run(time.Minute)
	if check := w.balancersOf(k)[0].Services[0].HealthCheck; check.Port != int(w.services[k].Spec.HealthCheckNodePort) {
		t.Fatalf("the check is on port %d, which is not kube-proxy's", check.Port)
	}

	w.editService(k, "is edited", func(s *corev1.Service) {
		unannotate(s, "graceful")
		s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster
	})
	w.run(time.Minute)

	if check := w.balancersOf(k)[0].Services[0].HealthCheck.HTTP; w.err != nil || check == nil || check.Path != "/" {
		t.Fatalf("the application is checked with %+v; %v\n%s", check, w.err, w.trace)
	}
}
