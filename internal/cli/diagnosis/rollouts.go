package diagnosis

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/slicex"
)

// usualDelay is the number of seconds that the manual gives both settings. It covers the default health check under Local.
const usualDelay = 10

// Workload is what decides whether a rollout of a Deployment, a StatefulSet or a DaemonSet loses requests.
type Workload struct {
	// name starts with the kind.
	name                      string
	replicas, minReadySeconds int
	// surges says that a new Pod is available before the only old one stops, and recreates that all old ones stop first.
	surges, recreates bool
	pod               corev1.PodTemplateSpec
}

// FromDeployment returns its Workload.
func FromDeployment(d *appsv1.Deployment) Workload {
	w := Workload{
		name: "Deployment " + d.Name, replicas: int(ptr.Deref(d.Spec.Replicas, 1)), minReadySeconds: int(d.Spec.MinReadySeconds),
		recreates: d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType, pod: d.Spec.Template,
	}
	if rolling := d.Spec.Strategy.RollingUpdate; rolling != nil {
		w.surges = scaled(rolling.MaxUnavailable, false) == 0 && scaled(rolling.MaxSurge, true) > 0
	}
	return w
}

// FromStatefulSet returns its Workload.
func FromStatefulSet(s *appsv1.StatefulSet) Workload {
	return Workload{name: "StatefulSet " + s.Name, replicas: int(ptr.Deref(s.Spec.Replicas, 1)), minReadySeconds: int(s.Spec.MinReadySeconds), pod: s.Spec.Template}
}

// FromDaemonSet returns its Workload.
func FromDaemonSet(d *appsv1.DaemonSet) Workload {
	w := Workload{name: "DaemonSet " + d.Name, replicas: int(d.Status.DesiredNumberScheduled), minReadySeconds: int(d.Spec.MinReadySeconds), pod: d.Spec.Template}
	if rolling := d.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		w.surges = scaled(rolling.MaxSurge, true) > 0
	}
	return w
}

// scaled returns what a number or a percentage comes to for one replica. The API server has checked its form.
func scaled(value *intstr.IntOrString, roundUp bool) int {
	pods, _ := intstr.GetScaledValueFromIntOrPercent(value, 1, roundUp)
	return pods
}

// IsBehind reports whether the workload has Pods that a Service with a selector sends traffic to.
func (w Workload) IsBehind(service *corev1.Service) bool {
	return w.replicas > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(w.pod.Labels))
}

var sleepCommand = regexp.MustCompile(`\bsleep (\d+)(m?)`)

// preStopSleep returns the seconds that the containers with the Service's ports wait, and whether one has a hook of
// another kind than sleep. If none declares such a port, any container counts.
func (w Workload) preStopSleep(service *corev1.Service) (longest int, otherHook bool) {
	containers := slicex.Filter(w.pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(own corev1.ContainerPort) bool {
			return slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
				return port.TargetPort == intstr.FromInt32(own.ContainerPort) || port.TargetPort == intstr.FromString(own.Name)
			})
		})
	})
	if len(containers) == 0 {
		containers = w.pod.Spec.Containers
	}
	for _, c := range containers {
		hook := ptr.Deref(ptr.Deref(c.Lifecycle, corev1.Lifecycle{}).PreStop, corev1.LifecycleHandler{})
		otherHook = otherHook || hook.Exec != nil || hook.HTTPGet != nil
		longest = max(longest, int(ptr.Deref(hook.Sleep, corev1.SleepAction{}).Seconds))
		if match := sleepCommand.FindStringSubmatch(strings.Join(ptr.Deref(hook.Exec, corev1.ExecAction{}).Command, " ")); match != nil {
			seconds, _ := strconv.Atoi(match[1])
			if match[2] == "m" {
				seconds *= 60
			}
			longest = max(longest, seconds)
		}
	}
	return longest, otherHook
}

// adviseOnRollouts says what a rollout or a drain will lose requests for. Without listeners, only a delay that is missing counts, and not a short one.
func adviseOnRollouts(service *corev1.Service, listeners []balancer.Listener, workloads []Workload) []Finding {
	// Under Cluster kube-proxy picks the Pods, and no health check has to notice a change.
	local, checkTime, replicas := desired.IsLocal(service), 0, 0
	for _, l := range listeners {
		if local {
			checkTime = max(checkTime, l.Check.Interval*l.Check.Retries+l.Check.Timeout)
		}
	}
	for _, w := range workloads {
		replicas += w.replicas
	}
	var findings []Finding
	add := func(code Code, message, fix string) {
		findings = append(findings, Finding{Note, code, message, []string{fix}})
	}
	delay := max(usualDelay, checkTime+2)
	for _, w := range workloads {
		switch {
		case w.recreates && len(workloads) == 1:
			add(RecreateStrategy, w.name+" has the strategy Recreate, so every request fails during its rollout.", "Use RollingUpdate.")
		case replicas == 1 && w.surges:
			add(OneReplica, w.name+" has one replica. A rollout starts the new Pod first, but requests fail when the Pod is evicted or deleted.", twoReplicas)
		case replicas == 1:
			add(OneReplica, w.name+" has one replica, which a rollout stops first, so requests fail until the new Pod is ready.", twoReplicas)
		}
		if local && w.minReadySeconds <= checkTime {
			add(NoMinReadySeconds, fmt.Sprintf("%s has %s, so a rollout stops old Pods before the new ones' nodes pass the health check, and loses requests.",
				w.name, tooShort(w.minReadySeconds, "minReadySeconds")), fmt.Sprintf("Set minReadySeconds: %d.", delay))
		}
		if sleep, otherHook := w.preStopSleep(service); sleep <= checkTime {
			add(NoPreStopSleep, fmt.Sprintf("%s has %s. Unless its Pods go on serving after SIGTERM, a rollout loses the requests that still reach them.",
				w.name, tooShort(sleep, "preStop sleep")), sleepFix(delay, otherHook))
		}
	}
	return findings
}

// sleepFix keeps a hook such as ingress-nginx's, since a container can have only one.
func sleepFix(seconds int, otherHook bool) string {
	if otherHook {
		return fmt.Sprintf("Make the container's preStop hook sleep %d s before anything else, within its terminationGracePeriodSeconds.", seconds)
	}
	return fmt.Sprintf("Set lifecycle.preStop.sleep.seconds: %d on the container, within its terminationGracePeriodSeconds.", seconds)
}

const twoReplicas = "Run two replicas on different nodes, with a PodDisruptionBudget."

func tooShort(seconds int, setting string) string {
	if seconds == 0 {
		return "no " + setting
	}
	return fmt.Sprintf("a %s of only %d s", setting, seconds)
}
