package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
	"robotlb/internal/testing/traffic/previous"
	"robotlb/internal/testing/traffic/web"
)

const replicas = 2

// release installs or upgrades robotlb.
func (w *world) release(ctx context.Context, chart string, flags ...string) error {
	_, err := w.run(ctx, "helm", append(flags, "upgrade", "--install", "robotlb", chart, "--namespace=robotlb", pointAtSimulator,
		fmt.Sprintf("--set=token.existingSecret=robotlb-token,replicaCount=%d,envs.ROBOTLB_DEFAULT_NETWORK=%s", replicas, rig.Network))...)
	return err
}

// serveTraefik starts the clients, which run until the test ends.
func (w *world) serveTraefik(ctx context.Context) error {
	if err := w.release(ctx, filepath.Join(w.job.PreviousSource, "charts/robotlb"), "--set=image.repository="+repository+",image.tag="+previous.Commit); err != nil {
		return err
	}
	if err := checkApart(w.deployTraefik(ctx, nil)); err != nil {
		return err
	}
	if _, err := w.awaitOperators(ctx, replicas, repository+":"+previous.Commit); err != nil {
		return err
	}
	dial, err := w.awaitAnswers(ctx, "traefik")
	if err != nil {
		return err
	}
	w.clients = web.StartClients(ctx, dial, w.log)
	return w.losingNothing(func(context.Context) error { return nil })(ctx)
}

func (w *world) upgrade(ctx context.Context) error {
	if err := w.release(ctx, w.chart); err != nil {
		return err
	}
	if err := checkApart(w.awaitOperators(ctx, replicas, w.image)); err != nil {
		return err
	}
	return await(ctx, func() error { return w.checkGraceful(ctx) })
}

func checkApart(pods []corev1.Pod, err error) error {
	if err == nil && len(pods) > 1 && pods[0].Spec.NodeName == pods[1].Spec.NodeName {
		return fmt.Errorf("%s and %s are both on %s", pods[0].Name, pods[1].Name, pods[0].Spec.NodeName)
	}
	return err
}

// checkGraceful passes once the new version has moved the health checks of the previous one's balancer, and removed its test listener.
func (w *world) checkGraceful(ctx context.Context) error {
	service, serviceErr := w.Client.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "traefik", metav1.GetOptions{})
	b, balancerErr := w.balancerOf(ctx, "traefik")
	if err := errors.Join(serviceErr, balancerErr); err != nil {
		return err
	}
	checksOtherPort := func(l hetznersim.Service) bool { return l.HealthCheck.Port != int(service.Spec.HealthCheckNodePort) }
	if len(b.Services) != len(service.Spec.Ports) || slices.ContainsFunc(b.Services, checksOtherPort) {
		return fmt.Errorf("the balancer is not in graceful mode: its listeners are %+v", b.Services)
	}
	return nil
}

func (w *world) changeLeader(ctx context.Context) error {
	holder, err := w.kubectl(ctx, "-n robotlb get lease robotlb-leader-election --output=jsonpath={.spec.holderIdentity}")
	if err != nil {
		return err
	}
	leader, _, _ := strings.Cut(holder, "_")
	if _, err := w.kubectl(ctx, "-n robotlb delete pod "+leader+" "+timeoutFlag); err != nil {
		return err
	}
	if err := w.changeAlgorithm(ctx, "traefik"); err != nil {
		return err
	}
	_, err = w.awaitOperators(ctx, replicas, w.image)
	return err
}
