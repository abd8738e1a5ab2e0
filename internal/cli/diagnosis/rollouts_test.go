package diagnosis

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"robotlb/internal/balancer"
	"robotlb/internal/testing/fixtures"
)

// safeDeployment is the manual's, with the API server's defaults.
func safeDeployment(edits ...func(*appsv1.DeploymentSpec)) Workload {
	quarter := new(intstr.FromString("25%"))
	d := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(2)), MinReadySeconds: 10,
		Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: quarter, MaxUnavailable: quarter}},
	}}
	d.Name, d.Spec.Template.Spec.Containers = "web", []corev1.Container{{Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 10}}}}}
	for _, edit := range edits {
		edit(&d.Spec)
	}
	return FromDeployment(d)
}

func preStop(command ...string) func(*appsv1.DeploymentSpec) {
	return func(s *appsv1.DeploymentSpec) {
		s.Template.Spec.Containers[0].Lifecycle.PreStop = &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}
	}
}

func TestRolloutAdvice(t *testing.T) {
	type spec = appsv1.DeploymentSpec
	one, atOnce := func(s *spec) { s.Replicas = new(int32(1)) }, func(s *spec) { s.MinReadySeconds = 0 }
	noHook := func(s *spec) { s.Template.Spec.Containers[0].Lifecycle = nil }
	quick := []balancer.Listener{{Check: balancer.HealthCheck{Interval: 3, Retries: 2, Timeout: 2}}}
	slow := []balancer.Listener{{Check: balancer.HealthCheck{Interval: 15, Retries: 3, Timeout: 10}}}
	for name, c := range map[string]struct {
		cluster   bool
		listeners []balancer.Listener
		workloads []Workload
		// want has a part of each finding's code, message and fix.
		want []string
	}{
		"the manual's":        {false, quick, []Workload{safeDeployment()}, nil},
		"a sleep in a shell":  {false, quick, []Workload{safeDeployment(preStop("sh", "-c", "sleep 10 && /wait-shutdown"))}, nil},
		"a sleep as argument": {false, quick, []Workload{safeDeployment(preStop("/bin/sleep", "15"))}, nil},
		"a sleep in minutes":  {false, quick, []Workload{safeDeployment(preStop("sleep", "1m"))}, nil},
		"another hook":        {false, quick, []Workload{safeDeployment(preStop("/wait-shutdown"))}, []string{"Make the container's preStop hook sleep 10 s before"}},
		"a short sleep":       {false, quick, []Workload{safeDeployment(preStop("sleep", "5"))}, []string{"a preStop sleep of only 5 s"}},
		"only a sidecar sleeps": {false, quick, []Workload{safeDeployment(func(s *spec) {
			s.Template.Spec.Containers = append(s.Template.Spec.Containers, corev1.Container{Ports: []corev1.ContainerPort{{ContainerPort: 8080}}})
		})}, []string{"no preStop sleep"}},
		"no minReadySeconds":              {false, quick, []Workload{safeDeployment(atOnce)}, []string{"Set minReadySeconds: 10."}},
		"a slow check":                    {false, slow, []Workload{safeDeployment()}, []string{"Set minReadySeconds: 57.", "sleep.seconds: 57"}},
		"an unseen check":                 {false, nil, []Workload{safeDeployment(atOnce, preStop("sleep", "5"))}, []string{"no minReadySeconds"}},
		"Cluster waits for no check":      {true, slow, []Workload{safeDeployment(atOnce)}, nil},
		"Cluster needs a sleep":           {true, slow, []Workload{safeDeployment(noHook)}, []string{"sleep.seconds: 10"}},
		"one replica":                     {false, quick, []Workload{safeDeployment(one)}, []string{"one-replica Deployment web has one replica. A rollout starts the new Pod first"}},
		"one replica of each of two":      {false, quick, []Workload{safeDeployment(one), safeDeployment(one)}, nil},
		"one replica that is unavailable": {false, quick, []Workload{safeDeployment(one, func(s *spec) { s.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt32(1)) })}, []string{"stops first"}},
		"Recreate":                        {true, quick, []Workload{safeDeployment(func(s *spec) { s.Strategy = appsv1.DeploymentStrategy{Type: "Recreate"} })}, []string{"recreate-strategy"}},
		"a StatefulSet":                   {true, quick, []Workload{FromStatefulSet(&appsv1.StatefulSet{})}, []string{"stops first", "no preStop sleep"}},
		"a DaemonSet":                     {false, quick, []Workload{FromDaemonSet(&appsv1.DaemonSet{Status: appsv1.DaemonSetStatus{DesiredNumberScheduled: 3}})}, []string{"no minReadySeconds", "no preStop sleep"}},
	} {
		service := fixtures.Service("shop", "web", func(s *corev1.Service) { s.Spec.Ports[0].TargetPort = intstr.FromInt32(8080) })
		if !c.cluster {
			fixtures.Local(service)
		}
		findings := adviseOnRollouts(service, c.listeners, c.workloads)
		if len(findings) != len(c.want) {
			t.Errorf("%s: got %v, want %q", name, findings, c.want)
			continue
		}
		for i, f := range findings {
			if text := string(f.Code) + " " + f.Message + " " + f.Fixes[0]; f.Severity != Note || !strings.Contains(text, c.want[i]) {
				t.Errorf("%s: got the %s %q, want a note with %q", name, f.Severity, text, c.want[i])
			}
		}
	}
}
