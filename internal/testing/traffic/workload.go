package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/traffic/cluster"
)

const (
	namespace = metav1.NamespaceDefault
	// delaySeconds is both minReadySeconds and the preStop sleep.
	delaySeconds = 10
)

// workload is a Deployment or a DaemonSet, with the default update strategy.
type workload struct {
	replicas  int32
	daemonSet bool
	// noDelays leaves out minReadySeconds and the preStop sleep.
	noDelays      bool
	proxyProtocol bool
}

func (w workload) create(ctx context.Context, client kubernetes.Interface, name string, nodeNumbers []int) (err error) {
	meta, selector := metav1.ObjectMeta{Name: name}, &metav1.LabelSelector{MatchLabels: labelsOf(name)}
	template, minReady := w.template(name, nodeNumbers), int32(delaySeconds)
	if w.noDelays {
		template.Spec.Containers[0].Lifecycle, minReady = nil, 0
	}
	if w.daemonSet {
		spec := appsv1.DaemonSetSpec{Selector: selector, Template: template, MinReadySeconds: minReady}
		_, err = client.AppsV1().DaemonSets(namespace).Create(ctx, &appsv1.DaemonSet{ObjectMeta: meta, Spec: spec}, metav1.CreateOptions{})
	} else {
		spec := appsv1.DeploymentSpec{Selector: selector, Template: template, MinReadySeconds: minReady, Replicas: &w.replicas}
		_, err = client.AppsV1().Deployments(namespace).Create(ctx, &appsv1.Deployment{ObjectMeta: meta, Spec: spec}, metav1.CreateOptions{})
	}
	return err
}

func (w workload) template(name string, nodeNumbers []int) corev1.PodTemplateSpec {
	var names []string
	for _, number := range nodeNumbers {
		names = append(names, cluster.NodeName(number))
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labelsOf(name), Annotations: map[string]string{
			cluster.NodesAnnotation:         strings.Join(names, ","),
			cluster.ProxyProtocolAnnotation: strconv.FormatBool(w.proxyProtocol),
		}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "web", Image: "web:1",
			Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: delaySeconds}}},
		}}},
	}
}

// update starts a rolling update.
func (w workload) update(ctx context.Context, client kubernetes.Interface, name string) (err error) {
	patch := []byte(`[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "web:2"}]`)
	if w.daemonSet {
		_, err = client.AppsV1().DaemonSets(namespace).Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{})
	} else {
		_, err = client.AppsV1().Deployments(namespace).Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// size is the number of Pods at rest, before any node joins.
func (w workload) size() int {
	if w.daemonSet {
		return nodes
	}
	return int(w.replicas)
}

func labelsOf(name string) map[string]string { return map[string]string{cluster.AppLabel: name} }

func serviceOf(r run, name string, options ...fixtures.ServiceOption) *corev1.Service {
	service := fixtures.Service(namespace, name, options...)
	service.Spec.Selector = labelsOf(name)
	service.Spec.Ports[0].TargetPort = intstr.FromInt(cluster.PodPort)
	if r.Mode != unset {
		fixtures.Annotations("graceful", string(r.Mode))(service)
	}
	if r.RoundRobin {
		roundRobin(service)
	}
	if r.Retries > 0 {
		fixtures.Annotations("lb-retries", fmt.Sprint(r.Retries))(service)
	}
	return service
}
